// Shareable performance metrics: means over instances, with small-cell suppression.
import { groups, maxIndex, range, zip } from 'd3-array';
import { formatPatientFraction, SUPPRESSED_LABEL } from '../../rendering/format.ts';
import type { Measure, SubgroupMeasure } from '../../rendering/measure.ts';
import type { Results } from '../../rendering/results.ts';
import { filterRows, listDistinct, selectColumns } from '../../rendering/section.ts';
import {
  dependsOnSmallCount,
  extendMaskOverMargins,
  getGroupSuppressionMask,
  isMetricSuppressed,
  isSmallCount,
  revealsSmallCount,
} from '../../rendering/small-counts.ts';
import type { Estimate } from '../../rendering/table.ts';
import { hasSmallClass, type PatientCounts, patientCountColumns } from '../patient-counts.ts';
import { performanceTable, predictionsTable } from '../performance.ts';
import { POOLED_SUFFIX } from '../pool-subgroups.ts';
import { INTERSECTION_SEPARATOR } from '../subgroups.ts';
import { intervalsTable, subgroupPerformanceTable } from '../tables.ts';

/** The size of a model's test set. */
export interface TestSetCounts extends Partial<PatientCounts> {
  readonly model: string;
  readonly records: number;
  readonly events: number;
}

interface MetricRow extends TestSetCounts {
  readonly metric: string;
  readonly value: number;
  readonly lower?: number;
  readonly upper?: number;
  readonly reason?: string;
}

const getMetricValue = (rows: readonly MetricRow[], metric: string): number =>
  filterRows(rows, { metric })[0]?.value ?? Number.NaN;

/** An hourly model reports `event-sensitivity` instead of `sensitivity`. */
const getSensitivity = (rows: readonly MetricRow[]): number =>
  rows.find(({ metric }) => /^(event-)?sensitivity$/.test(metric))?.value ?? Number.NaN;

/** Returns the estimate that findings evaluate. The worst results, such as five events caught, are often suppressed. */
export const getUnsuppressedEstimate = (measure: Measure): Estimate & { value: number } =>
  measure.suppressedEstimate ?? measure;

const getEventCells = (row: MetricRow): number[] => [
  row.true_positive_patients || 0,
  row.false_negative_patients || 0,
];
const getNonEventCells = (row: MetricRow): number[] => [
  row.true_negative_patients || 0,
  row.false_positive_patients || 0,
];

function toMeasure(row: MetricRow, hidden?: string): Measure {
  const { model, metric, value, lower, upper, reason, events } = row;
  const estimate = { value, low: lower, high: upper };
  // Even `reason` can reveal the outcomes of a small group.
  if (hidden && hasSmallClass(row)) return { model, metric, value: Number.NaN, hidden };
  if (hidden && !Number.isNaN(value))
    return { model, metric, value: Number.NaN, hidden, suppressedEstimate: estimate, eventCount: events };
  return { model, metric, ...estimate, reason, eventCount: events };
}

/** Applies suppression to `rows`, the metrics of one model on one set of patients. */
function suppressMeasures(rows: readonly MetricRow[]): Measure[] {
  const { events, records } = rows[0];
  const rates = { sensitivity: getSensitivity(rows), specificity: getMetricValue(rows, 'specificity') };
  const denominators: Record<string, number> = {
    sensitivity: events,
    'event-sensitivity': events,
    'news2-event-sensitivity': events,
    specificity: records - events,
  };
  const [isSmallAmongEvents, isSmallAmongNonEvents] = [getEventCells, getNonEventCells].map((getCells) =>
    getCells(rows[0]).some(isSmallCount),
  );
  return rows.map((row) => {
    // A class of few records is handled below, where the other class's rate can still have a bound.
    if (row.metric !== 'threshold' && hasSmallClass(row) && !hasSmallClass({ records, events }))
      return toMeasure(row, SUPPRESSED_LABEL);
    const isRevealing =
      (row.metric in denominators && revealsSmallCount(row.value, denominators[row.metric])) ||
      dependsOnSmallCount(row.metric, isSmallAmongEvents, isSmallAmongNonEvents);
    if (!isRevealing && !isMetricSuppressed(row.metric, { events, nonEvents: records - events, ...rates }))
      return toMeasure(row);
    const bound =
      row.metric in denominators ? formatPatientFraction(row.value, denominators[row.metric]) : '';
    return toMeasure(row, /^[≤≥]/.test(bound) ? bound : SUPPRESSED_LABEL);
  });
}

/** Reads the record, event and patient counts of each model's test split. */
export async function readTestSetCounts(results: Results): Promise<TestSetCounts[]> {
  const intervals = await results.readTable(intervalsTable, "split = 'test'");
  const recordCounts = await results.queryTable<TestSetCounts>(
    predictionsTable,
    `SELECT model, max(records) AS records, max(events) AS events FROM (
       SELECT model, count(*) AS records, count(*) FILTER (label = 1) AS events FROM predictions
       WHERE cohort = $cohort AND variant = $variant AND split = 'test' GROUP BY model, instance) GROUP BY model`,
  );
  const patientColumns = Object.keys(patientCountColumns) as (keyof PatientCounts)[];
  return recordCounts.map((counts) => ({
    ...selectColumns(filterRows(intervals, { model: counts.model }), ...patientColumns)[0],
    ...counts,
  }));
}

/** Reads each model's metrics on the test split, with intervals if the study computed them. */
export async function readTestMeasures(results: Results): Promise<Measure[]> {
  const testSetCounts = await readTestSetCounts(results);
  const intervals = await results.readTable(intervalsTable, "split = 'test'");
  const metricRows = (await results.readTable(performanceTable, "split = 'test'")).map((row): MetricRow => {
    const { model, metric } = row;
    const [counts = { records: Number.NaN, events: Number.NaN }] = filterRows(testSetCounts, { model });
    return { ...counts, ...filterRows(intervals, { model, metric })[0], ...row };
  });
  return groups(metricRows, ({ model }) => model).flatMap(([, rows]) => suppressMeasures(rows));
}

/** A rate over this many records, rounded to a whole percentage, is consistent with at least three counts. */
const MIN_ROUNDED_DENOMINATOR = 300;

const roundToPercent = (fraction = Number.NaN): number => Math.round(100 * fraction) / 100;

/**
 * Decides how to show one rate, given as each subgroup's `totals`, `rates` and `patientCells`. If subtraction would reveal a small
 * count, the largest subgroup's rate is rounded. Only if that subgroup is too small are further rates suppressed.
 */
function getRateDisclosure(
  totals: readonly number[],
  rates: readonly number[],
  patientCells: readonly number[][],
): { mask: boolean[]; roundedIndex?: number } {
  const counts = totals.map((total, index) => [...splitByRate(total, rates[index]), ...patientCells[index]]);
  const primaryMask = counts.map((cells) => cells.some(isSmallCount));
  const mask = getGroupSuppressionMask(counts);
  const roundedIndex = maxIndex(totals, (total, index) => (primaryMask[index] ? undefined : total));
  const roundedRate = roundToPercent(rates[roundedIndex]);
  const canRound = totals[roundedIndex] >= MIN_ROUNDED_DENOMINATOR && roundedRate > 0 && roundedRate < 1;
  const hasComplementarySuppression = mask.some((isSuppressed, index) => isSuppressed && !primaryMask[index]);
  return hasComplementarySuppression && canRound
    ? { mask: primaryMask.with(roundedIndex, true), roundedIndex }
    : { mask };
}

function toRoundedMeasure(row: MetricRow): Measure {
  const [value, lower, upper] = [row.value, row.lower, row.upper].map((fraction) => roundToPercent(fraction));
  return { ...toMeasure({ ...row, value, lower, upper }), isRounded: true };
}

type SubgroupRow = MetricRow & { grouping: string; subgroup: string };

/** For an intersection, lists each subgroup of one of its columns in `modelRows`, with the indices of its members. */
function listMargins(
  subgroups: readonly SubgroupRow[][],
  modelRows: readonly SubgroupRow[],
): { rows: SubgroupRow[]; indices: number[] }[] {
  const splitName = (name: string): string[] => name.replace(POOLED_SUFFIX, '').split(INTERSECTION_SEPARATOR);
  const columns = splitName(subgroups[0][0].grouping);
  if (columns.length < 2) return [];
  return columns.flatMap((grouping, columnIndex) =>
    groups(filterRows(modelRows, { grouping }), ({ subgroup }) => splitName(subgroup)[0]).map(
      ([name, rows]) => ({
        rows,
        indices: range(subgroups.length).filter(
          (index) => splitName(subgroups[index][0].subgroup)[columnIndex] === name,
        ),
      }),
    ),
  );
}

/** Splits a class of `total` records by `rate`. */
const splitByRate = (total: number, rate: number): number[] => [
  total * (rate || 0),
  total * (1 - (rate || 0)),
];

/** Applies suppression to one model's metrics for one grouping, whose subgroups add up to the published totals. */
function suppressGrouping(
  rows: readonly SubgroupRow[],
  modelRows: readonly SubgroupRow[],
): SubgroupMeasure[] {
  const subgroups = listDistinct(rows, 'subgroup').map((subgroup) => filterRows(rows, { subgroup }));
  const eventCounts = subgroups.map(([{ events }]) => events);
  const nonEventCounts = subgroups.map(([{ records, events }]) => records - events);
  const sizeMask = getGroupSuppressionMask(zip(eventCounts, nonEventCounts));
  const sensitivity = getRateDisclosure(
    eventCounts,
    subgroups.map(getSensitivity),
    subgroups.map(([row]) => getEventCells(row)),
  );
  const specificity = getRateDisclosure(
    nonEventCounts,
    subgroups.map((subgroupRows) => getMetricValue(subgroupRows, 'specificity')),
    subgroups.map(([row]) => getNonEventCells(row)),
  );
  const margins = listMargins(subgroups, modelRows);
  const protectMargins = (mask: boolean[], getCounts: (subgroupRows: SubgroupRow[]) => number[]): void => {
    if (margins.length === 0) return;
    const totals = margins.map(({ rows: marginRows, indices }) => ({
      counts: getCounts(marginRows),
      indices,
    }));
    extendMaskOverMargins(mask, subgroups.map(getCounts), totals);
  };
  protectMargins(sizeMask, ([{ records, events }]) => [events, records - events]);
  protectMargins(sensitivity.mask, (subgroupRows) =>
    splitByRate(subgroupRows[0].events, getSensitivity(subgroupRows)),
  );
  protectMargins(specificity.mask, (subgroupRows) =>
    splitByRate(
      subgroupRows[0].records - subgroupRows[0].events,
      getMetricValue(subgroupRows, 'specificity'),
    ),
  );
  const roundedIndexByMetric: Record<string, number | undefined> = {
    sensitivity: sensitivity.roundedIndex,
    'event-sensitivity': sensitivity.roundedIndex,
    specificity: specificity.roundedIndex,
  };
  return subgroups.flatMap((subgroupRows, subgroupIndex) => {
    const { grouping, subgroup } = subgroupRows[0];
    const { records, events } = sizeMask[subgroupIndex]
      ? { records: Number.NaN, events: Number.NaN }
      : subgroupRows[0];
    return subgroupRows.map((row) => {
      const isSuppressed =
        sizeMask[subgroupIndex] ||
        dependsOnSmallCount(row.metric, sensitivity.mask[subgroupIndex], specificity.mask[subgroupIndex]);
      const isRounded = !sizeMask[subgroupIndex] && roundedIndexByMetric[row.metric] === subgroupIndex;
      return {
        ...(isRounded ? toRoundedMeasure(row) : toMeasure(row, isSuppressed ? SUPPRESSED_LABEL : undefined)),
        grouping,
        subgroup,
        records,
        events,
      };
    });
  });
}

export async function readSubgroupPerformance(results: Results): Promise<SubgroupMeasure[]> {
  const rows = (await results.readTable(subgroupPerformanceTable)).toSorted(
    (a, b) => a.position - b.position,
  );
  return groups(rows, ({ model }) => model).flatMap(([, modelRows]) =>
    groups(modelRows, ({ grouping }) => grouping).flatMap(([, groupingRows]) =>
      suppressGrouping(groupingRows, modelRows),
    ),
  );
}
