// Computes NEWS2 through the audited stays. The scores equal those of the `news2` kind, but no window is extracted
// for each score, which for a large log would take longer than the rest of the audit.
import type { Cohort } from '../../cohort/cohort.ts';
import { computeGcsTotal, gcsComponents } from '../../cohort/glasgow-coma-scale.ts';
import { findBand, news2Parameters } from '../../cohort/news2.ts';
import type { PatientRecord, RecordSchema } from '../../cohort/records.ts';
import { findAttribute, toClinicalValue, type VariableRef } from '../../cohort/variables.ts';
import { TIME_TOLERANCE } from './options.ts';
import { listDueHours, type ScoredStay } from './stays.ts';

/** Calls `visit` with the latest value within `windowHours` before each of `dueHours`, if there is one. */
function visitLatestValues(
  { series }: PatientRecord,
  { index, variable }: VariableRef,
  dueHours: Float64Array,
  windowHours: number,
  visit: (timeIndex: number, value: number, hour: number) => void,
): void {
  const { hours, values } = series[index];
  let nextIndex = 0;
  for (let timeIndex = 0; timeIndex < dueHours.length; timeIndex++) {
    while (nextIndex < hours.length && hours[nextIndex] <= dueHours[timeIndex] + TIME_TOLERANCE) nextIndex++;
    if (nextIndex > 0 && hours[nextIndex - 1] > dueHours[timeIndex] - windowHours + TIME_TOLERANCE)
      visit(timeIndex, toClinicalValue(variable, values[nextIndex - 1]), hours[nextIndex - 1]);
  }
}

function findChannels(layout: RecordSchema, attributes: readonly string[]): VariableRef[] {
  return attributes
    .flatMap((attribute) => findAttribute(layout, attribute) ?? [])
    .filter(({ kind }) => kind === 'channel');
}

function getNews2Points(attribute: string, value: number): number {
  const { bands, resolution } = news2Parameters[attribute];
  return Number.isNaN(value) ? 0 : findBand(bands, value, resolution).points;
}

/** Returns the Glasgow Coma Scale total at each of `dueHours`, or NaN. */
function computeGcsTotals(record: PatientRecord, layout: RecordSchema, dueHours: Float64Array): Float64Array {
  const [total, ...components] = ['gcs-total', ...gcsComponents].map((attribute) => {
    const latest = {
      values: dueHours.map(() => Number.NaN),
      hours: dueHours.map(() => Number.NEGATIVE_INFINITY),
    };
    for (const channel of findChannels(layout, [attribute])) {
      visitLatestValues(record, channel, dueHours, layout.hours, (timeIndex, value, hour) => {
        latest.values[timeIndex] = value;
        latest.hours[timeIndex] = hour;
      });
    }
    return latest;
  });
  return dueHours.map((_, timeIndex) =>
    computeGcsTotal(
      total.values[timeIndex],
      components.map(({ values }) => values[timeIndex]),
      components.some(({ hours }) => hours[timeIndex] > total.hours[timeIndex]),
    ),
  );
}

/** The fraction of due hours that must have vitals. With fewer, NEWS2 would be an unfairly weak comparator. */
const MIN_COVERAGE = 0.5;

/** Returns `stays` with NEWS2 as their scores, or undefined if vitals cover less than `MIN_COVERAGE` of the due hours. */
export function scoreStaysWithNews2(
  cohort: Cohort,
  stays: readonly ScoredStay[],
  every: number,
): ScoredStay[] | undefined {
  const { layout } = cohort;
  const vitals = findChannels(layout, Object.keys(news2Parameters));
  if (vitals.length === 0) return undefined;
  const hasGcsComponents = findChannels(layout, gcsComponents).length > 0;
  let [dueCount, coveredCount] = [0, 0];
  const scoredStays = stays.map((stay) => {
    const [record] = cohort.batch([stay.row]).records;
    const hours = listDueHours(stay, every);
    const values = new Float64Array(hours.length);
    const hasVitals = new Uint8Array(hours.length);
    for (const channel of vitals) {
      const attribute = channel.variable.attribute as string;
      const isScoredFromComponents = hasGcsComponents && attribute === 'gcs-total';
      visitLatestValues(record, channel, hours, layout.hours, (timeIndex, value) => {
        if (!isScoredFromComponents) values[timeIndex] += getNews2Points(attribute, value);
        hasVitals[timeIndex] = 1;
      });
    }
    if (hasGcsComponents) {
      for (const [timeIndex, score] of computeGcsTotals(record, layout, hours).entries())
        values[timeIndex] += getNews2Points('gcs-total', score);
    }
    dueCount += hours.length;
    for (const flag of hasVitals) coveredCount += flag;
    return { ...stay, hours, values };
  });
  return coveredCount >= MIN_COVERAGE * dueCount ? scoredStays : undefined;
}

/** Every possible NEWS2 total. Threshold 0 alerts on every score, which bounds any model's alert rate. */
export const news2Thresholds = Array.from({ length: 21 }, (_, total) => total);
