// KDIGO staging of acute kidney injury by creatinine, urine output and dialysis, for every ICU data source.
import { minIndex } from 'd3-array';
import type { CohortBuilder } from '../../cohort/builder.ts';
import { getCleaningBounds } from '../../cohort/clean.ts';
import { getSeries, packSeries } from '../../cohort/packed-series.ts';
import type { RecordSchema, Series } from '../../cohort/records.ts';
import { appendColumns } from '../../storage/columns.ts';
import { markerChannels } from './items.ts';
import { findChannelIndex } from './record-schema.ts';
import { TIME_TOLERANCE_HOURS } from './stays.ts';

/** In floating point, 1.4 − 1.1 falls short of 0.3. */
const ROUNDING_TOLERANCE = 1e-6;
/** A lower recorded weight is implausible for an adult, and is ignored. */
const MIN_ADULT_WEIGHT_KG = 20;

/** Called for each `hour` at which a stage can be assessed. Stage 0 means no injury. */
type StageCallback = (hour: number, stage: number) => void;

/** Returns the sum and the count of the values at each distinct time. */
function aggregateByTime({ hours, values }: Series): { times: number[]; totals: number[]; counts: number[] } {
  const [times, totals, counts]: number[][] = [[], [], []];
  for (let index = 0; index < hours.length; index++) {
    if (hours[index] === times[times.length - 1]) {
      totals[totals.length - 1] += values[index];
      counts[counts.length - 1]++;
    } else {
      times.push(hours[index]);
      totals.push(values[index]);
      counts.push(1);
    }
  }
  return { times, totals, counts };
}

/**
 * Stages each creatinine level, in mg/dL, against the minima of the preceding 48 hours and 7 days. A level with no
 * earlier value in 7 days is not staged.
 */
export function computeCreatinineStages(creatinine: Series, onStage: StageCallback): void {
  const { times, totals, counts } = aggregateByTime(creatinine);
  const levels = totals.map((total, index) => total / counts[index]);
  const getMinPriorLevel = (timeIndex: number, spanHours: number): number => {
    let minLevel = Number.POSITIVE_INFINITY;
    for (
      let index = timeIndex - 1;
      index >= 0 && times[timeIndex] - times[index] <= spanHours + TIME_TOLERANCE_HOURS;
      index--
    )
      minLevel = Math.min(minLevel, levels[index]);
    return minLevel;
  };
  levels.forEach((level, timeIndex) => {
    const baseline = getMinPriorLevel(timeIndex, 168);
    if (!Number.isFinite(baseline)) return;
    const ratio = level / baseline + ROUNDING_TOLERANCE;
    const hasAcuteRise = ratio >= 1.5 || level - getMinPriorLevel(timeIndex, 48) + ROUNDING_TOLERANCE >= 0.3;
    onStage(
      times[timeIndex],
      ratio >= 3 || (hasAcuteRise && level >= 4) ? 3 : ratio >= 2 ? 2 : Number(hasAcuteRise),
    );
  });
}

/**
 * Each volume, in mL, covers the time since the previous one, or one hour if it is the first. The rate over a span
 * requires volumes that cover at least the span and less than twice it: a longer interval indicates missing
 * charting.
 */
export function computeUrineStages(urine: Series, weight: number, onStage: StageCallback): void {
  const { times, totals } = aggregateByTime(urine);
  // A negative total is instilled irrigant, so the urine volume is unknown both then and at the next time.
  const volumes = totals.map((total, index) => (total < 0 || totals[index - 1] < 0 ? Number.NaN : total));
  /** In mL/kg/h, or NaN. */
  const computeRate = (timeIndex: number, spanHours: number): number => {
    let volume = 0;
    let priorIndex = timeIndex;
    for (
      ;
      priorIndex >= 0 && times[timeIndex] - times[priorIndex] < spanHours - TIME_TOLERANCE_HOURS;
      priorIndex--
    )
      volume += volumes[priorIndex];
    const coveredHours = times[timeIndex] - (priorIndex < 0 ? times[0] - 1 : times[priorIndex]);
    return coveredHours >= spanHours - TIME_TOLERANCE_HOURS &&
      coveredHours < 2 * spanHours - TIME_TOLERANCE_HOURS
      ? volume / coveredHours / weight
      : Number.NaN;
  };
  times.forEach((hour, timeIndex) => {
    const sixHourRate = computeRate(timeIndex, 6);
    if (hour < 6 || Number.isNaN(sixHourRate)) return;
    const twelveHourRate = computeRate(timeIndex, 12);
    const oliguriaThreshold = 0.5 - ROUNDING_TOLERANCE;
    onStage(
      hour,
      computeRate(timeIndex, 24) < 0.3 - ROUNDING_TOLERANCE || twelveHourRate === 0
        ? 3
        : twelveHourRate < oliguriaThreshold
          ? 2
          : Number(sixHourRate < oliguriaThreshold),
    );
  });
}

/**
 * Creates the table `kdigo (record, by_urine, hour, stage)`. Impossible values are ignored even if `clean` is
 * false. The first dialysis of a patient who is not on chronic dialysis is stage 3.
 */
export async function createKdigoTable(
  builder: CohortBuilder,
  layout: RecordSchema,
  usesUrine: boolean,
): Promise<void> {
  const attributeNames = ['creatinine', 'urine-output', 'weight'];
  const kindCases = attributeNames.map((attribute, kind) => {
    const channel = findChannelIndex(layout, attribute);
    if (channel < 0 || (kind > 0 && !usesUrine)) return `WHEN false THEN ${kind}`;
    const [, , low, high] = getCleaningBounds(layout.channels[channel]);
    return `WHEN channel = ${channel} AND value BETWEEN ${[low, -high, MIN_ADULT_WEIGHT_KG][kind]} AND ${high} THEN ${kind}`;
  });
  const stayCount = await builder.countRows('records');
  const channels = `observations WHERE channel IN (${attributeNames.map((attribute) => findChannelIndex(layout, attribute))})`;
  // `packSeries` scans its source twice, and a table of only these channels has a tenth as many vectors.
  await builder.database.run(`
    CREATE TABLE kidneys AS
    FROM (SELECT record, hour, value, CASE ${kindCases.join(' ')} END AS kind FROM ${channels}) WHERE kind >= 0 AND isfinite(hour)`);
  const packed = await packSeries(builder.database, '3 * record + kind', 'kidneys', 3 * stayCount);
  const [records, criteria, hours, stages]: number[][] = [[], [], [], []];
  for (let record = 0; record < stayCount; record++) {
    const [creatinine, urine, weights] = [0, 1, 2].map((kind) => getSeries(packed, 3 * record + kind));
    const createStageCollector =
      (criterion: number): StageCallback =>
      (hour, stage) => {
        records.push(record);
        criteria.push(criterion);
        hours.push(hour);
        stages.push(stage);
      };
    computeCreatinineStages(creatinine, createStageCollector(0));
    const { times, totals, counts } = aggregateByTime(weights);
    const admissionIndex = minIndex(times, Math.abs);
    if (admissionIndex >= 0)
      computeUrineStages(urine, totals[admissionIndex] / counts[admissionIndex], createStageCollector(1));
  }
  await appendColumns(builder.database, 'kdigo', [
    ['record', new Int32Array(records)],
    ['by_urine', new Uint8Array(criteria)],
    ['hour', new Float64Array(hours)],
    ['stage', new Uint8Array(stages)],
  ]);
  await builder.database.run(`
    INSERT INTO kdigo SELECT record, 0, min(hour), 3 FROM observations
    WHERE channel = ${markerChannels.dialysis} AND hour >= 0
      AND record NOT IN (SELECT record FROM observations WHERE channel = ${markerChannels['chronic-dialysis']} AND value = 1)
    GROUP BY record`);
}
