// The score CUSUM chart of calibration (Feng et al., arXiv 2211.09781), in weekly batches. It is replayed from the
// reference period at each audit, and a week's statistic and limit depend on no later week.
import { greatestIndex, groups, sum } from 'd3-array';
import jStat from 'jstat';
import { DAYS_PER_YEAR } from '../../statistics/alarm-budget.ts';
import { createRandomStream, type Seed } from '../../statistics/random.ts';
import {
  computeLogisticRisk,
  fitLogisticCalibration,
  type LogisticCoefficients,
} from '../../statistics/recalibration.ts';
import { countEvents, countRecords, poolBins, type ScoreBin, WEEK_MS, type WeeklyBin } from './batches.ts';
import {
  ControlLimitSimulator,
  CusumCharts,
  computeInformation,
  type FittedBin,
  type Gradient,
  MAX_START_COUNT,
} from './simulated-charts.ts';

const WEEKS_PER_YEAR = DAYS_PER_YEAR / 7;
/** The reference period is extended until it has this many events, and as many records without one. */
export const MIN_REFERENCE_EVENTS = 20;
/** The covariate's standard deviation. Below 1, the chart is more sensitive to the intercept than to the slope. */
const COVARIATE_SCALE = 0.5;
export const DETECTION_POWER = 0.9;
/** The increase in the critical z value from testing each week and each start. bench/cases/monitoring.ts checks it. */
const SEQUENTIAL_PENALTY = 0.6;
const [SHIFT_STEP, MAX_SHIFT] = [0.01, 5];

export interface ChartPoint {
  readonly week: number;
  readonly statistic: number;
  readonly limit: number;
  readonly records: number;
  readonly events: number;
  /** The events that the calibration of all earlier weeks predicts, and their variance. */
  readonly expected: number;
  readonly variance: number;
}

export interface CusumChart {
  readonly points: readonly ChartPoint[];
  /** The first week above the limit, and the estimated first week of the change. */
  readonly alarm?: { readonly week: number; readonly changeWeek: number };
  /** The rise in log odds that the next year detects with probability `DETECTION_POWER`. */
  readonly detectableShift?: number;
}

const fitCoefficients = (bins: readonly ScoreBin[]): LogisticCoefficients =>
  fitLogisticCalibration(
    Float64Array.from(bins, ({ score }) => score),
    Float64Array.from(bins, ({ events, records }) => events / records),
    { weights: Float64Array.from(bins, ({ records }) => records) },
  );

const isSufficientReference = (bins: readonly ScoreBin[]): boolean =>
  Math.min(countEvents(bins), countRecords(bins) - countEvents(bins)) >= MIN_REFERENCE_EVENTS &&
  Number.isFinite(fitCoefficients(bins).slope);

type BinFitter = (bins: readonly ScoreBin[], coefficients: LogisticCoefficients) => FittedBin[];

/** The covariate is standardized on `reference`, so that the chart does not depend on the score's scale. */
function createBinFitter(reference: readonly ScoreBin[]): BinFitter {
  const fitBins =
    (center: number, scale: number): BinFitter =>
    (bins, coefficients) =>
      bins.map(({ score, records, events }) => ({
        covariate: (score - center) * scale,
        risk: computeLogisticRisk(coefficients, score),
        records,
        events,
      }));
  const [weight, scoreSum, squareSum] = computeInformation(
    fitBins(0, 1)(reference, fitCoefficients(reference)),
  );
  const center = scoreSum / weight;
  return fitBins(center, COVARIATE_SCALE / Math.sqrt(squareSum / weight - center ** 2));
}

const computeGradient = (bins: readonly FittedBin[]): Gradient => [
  sum(bins, ({ events, records, risk }) => events - records * risk),
  sum(bins, ({ events, records, risk, covariate }) => (events - records * risk) * covariate),
];

/** Returns the start whose sum of `gradients` is largest relative to its standard deviation. */
function estimateChangeWeek(points: readonly ChartPoint[], gradients: readonly Gradient[]): number {
  const candidates = points.slice(-MAX_START_COUNT).reverse();
  let [intercept, slope, variance] = [0, 0, 0];
  const standardizedSums = candidates.map((point, age) => {
    intercept += gradients[points.length - 1 - age][0];
    slope += gradients[points.length - 1 - age][1];
    variance += point.variance;
    return (intercept ** 2 + slope ** 2) / variance;
  });
  return candidates[greatestIndex(standardizedSums) ?? 0].week;
}

/** Approximates the chart's power by a normal test. `recentBins` cover `weekCount` weeks. */
function computeDetectableShift(
  recentBins: readonly FittedBin[],
  weekCount: number,
  pastVariance: number,
  yearlyAlarmRate: number,
): number | undefined {
  const yearScale = WEEKS_PER_YEAR / weekCount;
  const variance = yearScale * computeInformation(recentBins)[0];
  const criticalValue = jStat.normal.inv(1 - yearlyAlarmRate / 2, 0, 1) + SEQUENTIAL_PENALTY;
  // Refitting the coefficients each week absorbs part of a change.
  const retainedFraction = (pastVariance / variance) * Math.log1p(variance / pastVariance);
  for (let shift = SHIFT_STEP; shift < MAX_SHIFT; shift += SHIFT_STEP) {
    const shiftedBins = recentBins.map((bin) => ({
      ...bin,
      risk: 1 / (1 + Math.exp(-shift) * (1 / bin.risk - 1)),
    }));
    const excessEvents =
      yearScale * sum(shiftedBins, ({ records, risk }, index) => records * (risk - recentBins[index].risk));
    const requiredExcess =
      criticalValue * Math.sqrt(variance) +
      jStat.normal.inv(DETECTION_POWER, 0, 1) * Math.sqrt(yearScale * computeInformation(shiftedBins)[0]);
    if (retainedFraction * excessEvents >= requiredExcess) return shift;
  }
  return undefined;
}

/**
 * Charts the weeks of `monitored` against the calibration of `reference`. Both are sorted by week. Returns undefined
 * if together they have too few events, or too few distinct scores, to fit a calibration.
 */
export function computeCusumChart(
  reference: readonly WeeklyBin[],
  monitored: readonly WeeklyBin[],
  { yearlyAlarmRate, seed }: { yearlyAlarmRate: number; seed: Seed },
): CusumChart | undefined {
  const batches = groups(monitored, ({ week }) => week);
  let pastBins = poolBins(reference);
  while (!isSufficientReference(pastBins)) {
    const batch = batches.shift();
    if (!batch) return undefined;
    pastBins = poolBins([...pastBins, ...batch[1]]);
  }
  const fitBins = createBinFitter(pastBins);
  let coefficients = fitCoefficients(pastBins);
  const simulator = new ControlLimitSimulator(
    fitBins(pastBins, coefficients),
    yearlyAlarmRate / WEEKS_PER_YEAR,
    createRandomStream(...seed, 'cusum', 'reference'),
  );
  const observedChart = new CusumCharts(1);
  const [points, gradients]: [ChartPoint[], Gradient[]] = [[], []];
  let alarm: CusumChart['alarm'];
  for (const [week, bins] of batches) {
    const fittedBins = fitBins(bins, coefficients);
    const gradient = computeGradient(fittedBins);
    const [statistic] = observedChart.addBatch(gradient);
    const limit = simulator.computeLimit(fittedBins, createRandomStream(...seed, 'cusum', week));
    const [records, events] = [countRecords(bins), countEvents(bins)];
    const [variance] = computeInformation(fittedBins);
    points.push({ week, statistic, limit, records, events, expected: events - gradient[0], variance });
    gradients.push(gradient);
    if (statistic > limit) alarm ??= { week, changeWeek: estimateChangeWeek(points, gradients) };
    pastBins = poolBins([...pastBins, ...bins]);
    const refitted = fitCoefficients(pastBins);
    if (Number.isFinite(refitted.slope)) coefficients = refitted;
  }

  const allBins = [...reference, ...monitored];
  const lastWeek = allBins[allBins.length - 1].week;
  const recentBins = allBins.filter(({ week }) => lastWeek - week < 52 * WEEK_MS);
  const detectableShift = computeDetectableShift(
    fitBins(poolBins(recentBins), coefficients),
    1 + (lastWeek - recentBins[0].week) / WEEK_MS,
    computeInformation(fitBins(pastBins, coefficients))[0],
    yearlyAlarmRate,
  );
  return { points, alarm, detectableShift };
}
