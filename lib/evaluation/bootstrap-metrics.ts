// Computes one model's metrics under many weightings of the same records. Sorting and calibration fitting happen
// once, so that each resample costs one pass over the records.

import { getPriorities, getRankingScores, type Predictions } from '../learners/predictor.ts';
import type { ConfusionMatrix } from '../statistics/confusion.ts';
import { countOutcomesByScore, type NumericArray, rankScores } from '../statistics/discrimination.ts';
import {
  computeLogisticRisk,
  computeNewtonStep,
  fitLogisticCalibration,
  toClippedLogit,
} from '../statistics/recalibration.ts';
import type { Resampler, UnitWeights } from './evaluation-set.ts';
import { listBootstrapMetrics } from './metrics.ts';

/** A model's predictions for a set of records, with its alert threshold. */
export interface ThresholdedPredictions extends Predictions {
  readonly threshold: number;
  /** True if `risk` holds points and not probabilities, so that calibration has no meaning. */
  readonly inPoints?: boolean;
}

export interface ResampleMetrics {
  /** In the order of `listBootstrapMetrics`; NaN where undefined. An array is faster to fill than a record. */
  readonly values: readonly number[];
  readonly confusion: ConfusionMatrix;
  /** The weighted record and event counts of each calibration bin. */
  readonly bins: readonly { readonly records: number; readonly events: number }[];
}

export interface MetricEvaluator {
  /** Each record's calibration bin, from 0. */
  readonly binIndices: Int32Array;
  /** Computes the metrics with each record weighted by its unit's entry in `unitWeights`. */
  evaluate(unitWeights: UnitWeights): ResampleMetrics;
}

const BIN_COUNT = 10;

/** Returns each record's decile of `risk`. Equal risks fall in the same bin, so there may be fewer than ten. */
function assignRiskBins(risk: Float64Array): Int32Array {
  const sorted = risk.slice().sort();
  const deciles = Array.from(
    { length: BIN_COUNT },
    (_, bin) => sorted[Math.ceil(((bin + 1) * sorted.length) / BIN_COUNT) - 1],
  );
  const upperBounds = [...new Set(deciles)];
  return Int32Array.from(risk, (value) => upperBounds.findIndex((upperBound) => value <= upperBound));
}

/** Returns each record's ROC point. Consecutive scores without an event merge into one point, which changes no area. */
function assignCurvePoints(score: Float64Array, labels: NumericArray): { points: Int32Array; count: number } {
  const ranking = rankScores(score);
  const { events } = countOutcomesByScore(ranking, labels);
  let count = 0;
  const pointByRank = Int32Array.from(events, (eventCount, rank) =>
    rank > 0 && !eventCount && !events[rank - 1] ? count - 1 : count++,
  );
  return { points: ranking.ranks.map((rank) => pointByRank[rank]), count };
}

/** The values stored per record: its risk, its logit, and its risk under each of the two calibration fits. */
const TERM_COUNT = 4;

type CountArray = Int32Array | Float64Array;

interface PreparedRecords {
  readonly units: Int32Array;
  /** Each record's index into `pointCounts`: 2 * ROC point + label. */
  readonly pointSlots: Int32Array;
  /** Each record's index into `cellCounts`: 4 * bin + 2 * alert + label. */
  readonly cellSlots: Uint8Array;
  readonly terms: Float64Array;
}

/** The per-resample pass. Adds to `pointCounts` and `cellCounts`, and returns the sums that calibration needs. */
function accumulateRecords(
  { units, pointSlots, cellSlots, terms }: PreparedRecords,
  unitWeights: UnitWeights,
  pointCounts: CountArray,
  cellCounts: CountArray,
): number[] {
  let predictedEventCount = 0;
  let squaredError = 0;
  let interceptGradient = 0;
  let slopeGradient = 0;
  let interceptCurvature = 0;
  let crossCurvature = 0;
  let slopeCurvature = 0;
  let shiftGradient = 0;
  let shiftCurvature = 0;
  for (let row = 0, offset = 0; row < units.length; row++, offset += TERM_COUNT) {
    const weight = unitWeights[units[row]];
    const label = cellSlots[row] & 1;
    pointCounts[pointSlots[row]] += weight;
    cellCounts[cellSlots[row]] += weight;
    const risk = terms[offset];
    const logit = terms[offset + 1];
    const slopeFitRisk = terms[offset + 2];
    const interceptFitRisk = terms[offset + 3];
    const residual = weight * (label - slopeFitRisk);
    const variance = weight * slopeFitRisk * (1 - slopeFitRisk);
    predictedEventCount += weight * risk;
    squaredError += weight * (label - risk) * (label - risk);
    interceptGradient += residual;
    slopeGradient += residual * logit;
    interceptCurvature += variance;
    crossCurvature += variance * logit;
    slopeCurvature += variance * logit * logit;
    shiftGradient += weight * (label - interceptFitRisk);
    shiftCurvature += weight * interceptFitRisk * (1 - interceptFitRisk);
  }
  return [
    predictedEventCount,
    squaredError,
    interceptGradient,
    slopeGradient,
    interceptCurvature,
    crossCurvature,
    slopeCurvature,
    shiftGradient,
    shiftCurvature,
  ];
}

function sumConfusionMatrix(cellCounts: CountArray): ConfusionMatrix {
  const [trueNegatives, falseNegatives, falsePositives, truePositives] = [0, 1, 2, 3].map((cell) =>
    (cellCounts as Float64Array).reduce((sum, count, slot) => (slot % 4 === cell ? sum + count : sum), 0),
  );
  return { truePositives, falsePositives, falseNegatives, trueNegatives };
}

export function createMetricEvaluator(
  predictions: ThresholdedPredictions,
  labels: NumericArray,
  { units, fullSampleWeights }: Omit<Resampler, 'generateWeights'>,
): MetricEvaluator {
  const { risk, threshold, inPoints } = predictions;
  const priorities = getPriorities(predictions);
  const { points, count: pointCount } = assignCurvePoints(getRankingScores(predictions), labels);
  const binIndices = assignRiskBins(risk);
  const logits = risk.map(toClippedLogit);
  const weights = logits.map((_, row) => fullSampleWeights[units[row]]);
  const [slopeFit, interceptFit] = [
    fitLogisticCalibration(logits, labels, { weights }),
    fitLogisticCalibration(logits, labels, { weights, isSlopeFixed: true }),
  ];
  const terms = new Float64Array(TERM_COUNT * logits.length);
  for (const [row, logit] of logits.entries())
    terms.set(
      [risk[row], logit, computeLogisticRisk(slopeFit, logit), computeLogisticRisk(interceptFit, logit)],
      TERM_COUNT * row,
    );
  const prepared = {
    units,
    terms,
    pointSlots: points.map((point, row) => 2 * point + labels[row]),
    cellSlots: Uint8Array.from(
      binIndices,
      (bin, row) => 4 * bin + (priorities[row] >= threshold ? 2 : 0) + labels[row],
    ),
  };
  // Integer counts are faster to accumulate.
  const Counts = fullSampleWeights instanceof Uint8Array ? Int32Array : Float64Array;
  const [pointCounts, cellCounts] = [new Counts(2 * pointCount), new Counts(4 * BIN_COUNT)];
  const [truePositives, falsePositives] = [new Float64Array(pointCount), new Float64Array(pointCount)];
  const bootstrapMetrics = listBootstrapMetrics();

  function evaluate(unitWeights: UnitWeights): ResampleMetrics {
    const [
      predictedEventCount,
      squaredError,
      interceptGradient,
      slopeGradient,
      interceptCurvature,
      crossCurvature,
      slopeCurvature,
      shiftGradient,
      shiftCurvature,
    ] = accumulateRecords(prepared, unitWeights, pointCounts.fill(0), cellCounts.fill(0));
    let [events, nonEvents] = [0, 0];
    for (let point = 0; point < pointCount; point++) {
      falsePositives[point] = nonEvents += pointCounts[2 * point];
      truePositives[point] = events += pointCounts[2 * point + 1];
    }
    const curve = { thresholds: truePositives, truePositives, falsePositives, events, nonEvents };
    const confusion = sumConfusionMatrix(cellCounts);
    const hasBothClasses = events > 0 && nonEvents > 0;
    // One Newton step from the fit to all records approximates a new fit to the resample.
    const newtonStep = computeNewtonStep([
      interceptGradient,
      slopeGradient,
      interceptCurvature,
      crossCurvature,
      slopeCurvature,
    ]);
    const statistics = {
      curve,
      confusion,
      threshold,
      brierScore: squaredError / (events + nonEvents),
      calibrationSlope: hasBothClasses ? slopeFit.slope + newtonStep.slope : Number.NaN,
      calibrationIntercept: hasBothClasses
        ? interceptFit.intercept + shiftGradient / shiftCurvature
        : Number.NaN,
      predictedEventCount,
    };
    const values = bootstrapMetrics.map((metric) =>
      inPoints && metric.requiresProbability ? Number.NaN : metric.compute(statistics),
    );
    const bins = Array.from({ length: BIN_COUNT }, (_, bin) => {
      const events = cellCounts[4 * bin + 1] + cellCounts[4 * bin + 3];
      return { events, records: events + cellCounts[4 * bin] + cellCounts[4 * bin + 2] };
    });
    return { values, confusion, bins };
  }
  return { binIndices, evaluate };
}
