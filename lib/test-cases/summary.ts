// Computes metrics and verdicts from the results for each base record.
import { deviation, difference, group, min, union } from 'd3-array';
import {
  collectStatistic,
  computeBoundaryInterval,
  computePercentileInterval,
} from '../statistics/bootstrap.ts';
import type { TableRow } from '../storage/tables.ts';
import type { NotTested } from './case-set.ts';
import { EPISODE_BANDS, type EpisodeDimension } from './episode-bands.ts';
import { isSyntheticSuite } from './headline.ts';
import { type Cell, CONFIDENCE, ResultSums, SUMMAND_COUNT } from './result-sums.ts';
import type { BaseRecordResult } from './score.ts';
import type { episodeMetricsTable, responsivenessMetricsTable, verdictsTable } from './tables.ts';

export type MetricRow = TableRow<typeof responsivenessMetricsTable>;
type InstanceResults = readonly (readonly BaseRecordResult[])[];

/** With fewer base records or donors, a bootstrap interval is unreliable. */
const MIN_CLUSTER_COUNT = 3;

/** `numerator` and `denominator` are indices into the summands. Strata have equal weights unless the metric is `pooled`. */
const metrics = [
  { name: 'critical-caught', numerator: 1, denominator: 0 },
  { name: 'critical-alerted', numerator: 2, denominator: 0 },
  { name: 'controls-alerted', numerator: 3, denominator: 0 },
  { name: 'risk-change', numerator: 4, denominator: 0 },
  { name: 'risk-rises', numerator: 5, denominator: 0 },
  { name: 'risk-falls', numerator: 6, denominator: 0 },
  { name: 'accuracy', numerator: 8, denominator: 7, pooled: true },
  { name: 'wrong-way-steps', numerator: 10, denominator: 9, pooled: true },
];
type Metric = (typeof metrics)[number];

/** Computes `metric` from `sums` over `strata`, each a list of cell indices. NaN if no cell has a case. */
function computeMetric(metric: Metric, strata: readonly (readonly number[])[], sums: Float64Array): number {
  let [numerator, denominator] = [0, 0];
  for (const cellIndices of strata) {
    let stratumNumerator = 0;
    let stratumDenominator = 0;
    for (const cellIndex of cellIndices) {
      stratumNumerator += sums[cellIndex * SUMMAND_COUNT + metric.numerator];
      stratumDenominator += sums[cellIndex * SUMMAND_COUNT + metric.denominator];
    }
    if (stratumDenominator === 0) continue;
    numerator += metric.pooled ? stratumNumerator : stratumNumerator / stratumDenominator;
    denominator += metric.pooled ? stratumDenominator : 1;
  }
  return numerator / denominator;
}

interface AggregationLevel extends Pick<Cell, 'suite' | 'attribute' | 'zone'> {
  readonly cellIndices: number[];
}

function listAggregationLevels(cells: readonly Cell[]): AggregationLevel[] {
  const levels = new Map<string, AggregationLevel>();
  cells.forEach(({ suite, attribute, zone, counted, headline }, cellIndex) => {
    const paths = [
      headline && [],
      counted && isSyntheticSuite(suite) && ['synthetic'],
      counted && [suite],
      [suite, attribute],
      [suite, attribute, zone],
    ];
    for (const path of paths.filter((candidate) => candidate !== false)) {
      const [suite = 'all', attribute = 'all', zone = 'all'] = path;
      levels
        .getOrInsert(JSON.stringify(path), { suite, attribute, zone, cellIndices: [] })
        .cellIndices.push(cellIndex);
    }
  });
  return [...levels.values()];
}

/** Estimates the first `metricCount` metrics at each level that `isSelected` accepts, over a model's instances. */
function estimateMetrics(
  instances: InstanceResults,
  seed: number,
  metricCount: number,
  isSelected: (level: AggregationLevel) => boolean,
): MetricRow[] {
  const resultSums = new ResultSums(instances);
  const { cells } = resultSums;
  const [totalSums, resamples] = [resultSums.computeSums(), resultSums.resampleSums(seed)];
  const countDistinct = (cellIndices: readonly number[], key: 'baseRecords' | 'donors'): number =>
    union(...cellIndices.map((cellIndex) => cells[cellIndex][key])).size;

  function estimateMetric({ cellIndices, ...level }: AggregationLevel, metric: Metric): MetricRow[] {
    const testedCells = cellIndices.filter(
      (cellIndex) =>
        (metric.pooled || cells[cellIndex].critical) &&
        totalSums[cellIndex * SUMMAND_COUNT + metric.denominator] > 0,
    );
    if (testedCells.length === 0) return [];
    // Advisory zones enter a level only if it has no other zone.
    const counted = testedCells.some((cellIndex) => cells[cellIndex].counted);
    const selectedCells = testedCells.filter((cellIndex) => cells[cellIndex].counted === counted);
    const strata = [...Map.groupBy(selectedCells, (cellIndex) => cells[cellIndex].stratum).values()];
    const value = computeMetric(metric, strata, totalSums);
    const trialValues = resultSums.trialSums
      .map((sums) => computeMetric(metric, strata, sums))
      .filter(Number.isFinite);
    // The stratum with the fewest base records limits the metric's precision.
    const seeds = min(strata, (stratum) => countDistinct(stratum, 'baseRecords')) as number;
    const donors = countDistinct(selectedCells, 'donors') || null;
    const clusterCount = Math.min(seeds, donors ?? seeds);
    const [lower, upper] =
      metric.name !== 'risk-change' && (value === 0 || value === 1)
        ? computeBoundaryInterval(value, clusterCount, CONFIDENCE)
        : computePercentileInterval(
            collectStatistic(resamples, (sums) => computeMetric(metric, strata, sums)),
            CONFIDENCE,
          );
    const reason = `There are too few ${clusterCount === seeds ? 'seeds' : 'donors'} for an interval.`;
    const interval =
      clusterCount < MIN_CLUSTER_COUNT || Number.isNaN(lower)
        ? { lower: null, upper: null, reason }
        : { lower, upper, reason: null };
    const spread = { sd: deviation(trialValues) ?? null, trials: trialValues.length };
    return [
      { ...level, metric: metric.name, value, ...spread, seeds, donors, advisory: !counted, ...interval },
    ];
  }

  const levels = listAggregationLevels(cells);
  const hasRealHeadline = cells.some(({ headline, donors }) => headline && donors.size > 0);
  const syntheticCells = levels.find(({ suite }) => suite === 'synthetic')?.cellIndices;
  return levels.filter(isSelected).flatMap((level) =>
    metrics.slice(0, metricCount).flatMap((metric) =>
      // The pooled metrics need cases in every zone, which real episodes do not have.
      metric.pooled && level.suite === 'all' && hasRealHeadline && syntheticCells
        ? estimateMetric({ ...level, cellIndices: syntheticCells }, metric)
        : estimateMetric(level, metric),
    ),
  );
}

/** Computes the fractions caught and alerted in each band of depth and of duration, overall and by attribute. */
export function summarizeEpisodes(
  instances: InstanceResults,
  seed: number,
): TableRow<typeof episodeMetricsTable>[] {
  return (Object.keys(EPISODE_BANDS) as EpisodeDimension[]).flatMap((dimension) => {
    // The band takes the attribute's level, so that it is pooled over attributes.
    const bandResults = instances.map((rows) =>
      rows.flatMap((row) =>
        row[dimension] && row.counted ? { ...row, attribute: row[dimension], zone: row.attribute } : [],
      ),
    );
    return estimateMetrics(bandResults, seed, 3, ({ attribute }) => attribute !== 'all').map(
      ({ attribute: band, zone: attribute, metric, value, lower, upper, seeds, donors, reason }) => ({
        ...{ dimension, band, attribute, metric },
        ...{ value, lower, upper, seeds, donors, reason },
      }),
    );
  });
}

const overallLevel = { suite: 'all', attribute: 'all', zone: 'all', donors: null, advisory: false };
export const EMPTY_ESTIMATE = { value: null, sd: null, trials: null, lower: null, upper: null, seeds: null };

/** Computes every metric at every level over a model's instances, or with `headlineOnly` only the overall `critical-caught`. */
export function summarizeResponsiveness(
  instances: InstanceResults,
  notTested: readonly NotTested[],
  seed: number,
  headlineOnly = false,
): MetricRow[] {
  const metricCount = headlineOnly ? 1 : metrics.length;
  const rows = estimateMetrics(instances, seed, metricCount, ({ suite }) => !headlineOnly || suite === 'all');
  if (!rows.some(({ suite, metric }) => suite === 'all' && metric === 'critical-caught')) {
    const reason = `No critical zone could be tested. ${notTested[0]?.reason ?? ''}`.trim();
    rows.unshift({ ...overallLevel, ...EMPTY_ESTIMATE, metric: 'critical-caught', reason });
  }
  // The GCS counts as one attribute, however many families test it.
  const listAttributes = (
    tableRows: readonly { suite?: string | null; attribute?: string | null }[],
  ): unknown[] =>
    tableRows.flatMap(({ suite, attribute }) =>
      suite === 'gcs' ? suite : suite === 'single' ? attribute : [],
    );
  const untestedCount = difference(listAttributes(notTested), listAttributes(rows)).size;
  return [
    ...rows,
    {
      ...overallLevel,
      ...EMPTY_ESTIMATE,
      metric: 'attributes-not-tested',
      value: untestedCount,
      reason: null,
    },
  ];
}

function selectVerdict(getMetricValue: (metric: string) => number): string {
  if (getMetricValue('critical-caught') >= 0.9) return 'caught';
  // A repair can alert on most cases although the model's own score falls.
  if (getMetricValue('risk-falls') > 0.5 && !(getMetricValue('critical-caught') >= 0.5)) return 'reversed';
  if (getMetricValue('controls-alerted') > 0.5) return 'alerts-on-controls';
  if (getMetricValue('critical-caught') >= 0.1) return 'partly-caught';
  return getMetricValue('risk-rises') > 0.5 ? 'below-threshold' : 'blind';
}

/** Assigns one verdict to each critical zone. */
export function assignVerdicts(rows: readonly MetricRow[]): TableRow<typeof verdictsTable>[] {
  const rowsByZone = group(
    rows.filter(({ zone }) => zone !== 'all'),
    ({ suite, attribute, zone }) => JSON.stringify([suite, attribute, zone]),
  );
  return [...rowsByZone.values()].flatMap((zoneRows) => {
    const getMetricValue = (name: string): number =>
      zoneRows.find(({ metric }) => metric === name)?.value ?? Number.NaN;
    const { suite, attribute, zone } = zoneRows[0];
    return Number.isNaN(getMetricValue('critical-caught'))
      ? []
      : { suite, attribute, zone, verdict: selectVerdict(getMetricValue) };
  });
}
