// The CUSUM statistic, and the charts simulated under the null hypothesis that give its control limits.
import { randomBinomial } from 'd3-random';
import type { Random } from '../../statistics/random.ts';

/** A change is sought among this many recent batches, which bounds the cost of a long series. */
export const MAX_START_COUNT = 104;

/** The expected number of simulated charts above each batch's limit. */
const EXCEEDANCES_PER_BATCH = 4;
const [MIN_CHART_COUNT, MAX_CHART_COUNT] = [2000, 20_000];
/** Below this probability of no event, the binomial's CDF is too long to search. */
const MIN_ZERO_PROBABILITY = 1e-12;

/** A gradient of the log likelihood: for the intercept, and for the slope. */
export type Gradient = readonly [number, number];

/** A symmetric Fisher information matrix: the sums of v, v·z and v·z² for the variance v and covariate z. */
export type Information = readonly [number, number, number];

/** A bin under the fitted calibration model. */
export interface FittedBin {
  readonly covariate: number;
  readonly risk: number;
  readonly records: number;
  readonly events: number;
}

export function computeInformation(bins: readonly FittedBin[]): Information {
  const information: [number, number, number] = [0, 0, 0];
  for (const { covariate, risk, records } of bins)
    for (const power of [0, 1, 2]) information[power] += records * risk * (1 - risk) * covariate ** power;
  return information;
}

/** Holds the cumulative gradients of `chartCount` charts at each of the last `MAX_START_COUNT` starts. */
export class CusumCharts {
  private readonly totals: Float64Array;
  private readonly startTotals: Float64Array[] = [];

  constructor(chartCount: number) {
    this.totals = new Float64Array(2 * chartCount);
  }

  /** Adds a batch's interleaved `gradients`. Returns each chart's largest norm of the sum since any start. */
  addBatch(gradients: ArrayLike<number>): Float64Array {
    const { totals, startTotals } = this;
    if (startTotals.push(totals.slice()) > MAX_START_COUNT) startTotals.shift();
    for (let index = 0; index < totals.length; index++) totals[index] += gradients[index];
    const squaredNorms = new Float64Array(totals.length / 2);
    for (const start of startTotals) {
      for (let chart = 0; chart < squaredNorms.length; chart++) {
        const intercept = totals[2 * chart] - start[2 * chart];
        const slope = totals[2 * chart + 1] - start[2 * chart + 1];
        const squaredNorm = intercept * intercept + slope * slope;
        if (squaredNorm > squaredNorms[chart]) squaredNorms[chart] = squaredNorm;
      }
    }
    return squaredNorms.map(Math.sqrt);
  }
}

function createBinomialSampler({ records, risk }: FittedBin, { uniform }: Random): () => number {
  let probability = (1 - risk) ** records;
  if (probability < MIN_ZERO_PROBABILITY) return randomBinomial.source(uniform)(records, risk);
  // Inversion needs one uniform draw, and is several times faster than d3's sampler.
  const cdf = [probability];
  for (let count = 1; count <= records && cdf[count - 1] < 1 - 1e-12; count++) {
    probability *= ((records - count + 1) / count) * (risk / (1 - risk));
    cdf.push(cdf[count - 1] + probability);
  }
  return () => {
    const draw = uniform();
    let count = 0;
    while (count < cdf.length - 1 && draw >= cdf[count]) count++;
    return count;
  };
}

/** Computes dynamic control limits, at which each batch has the false-alarm probability `batchAlarmRate`. */
export class ControlLimitSimulator {
  private readonly batchAlarmRate: number;
  private readonly chartCount: number;
  private readonly charts: CusumCharts;
  /** Each chart's simulated gradient over the reference and all earlier batches. */
  private readonly pastGradients: Float64Array;
  private pastInformation: Information;
  /** The indices of the charts that have not exceeded a limit. */
  private survivors: number[];
  /** The fractional part of the number of exceedances, carried to the next batch. */
  private exceedanceRemainder = 0;

  constructor(reference: readonly FittedBin[], batchAlarmRate: number, random: Random) {
    this.batchAlarmRate = batchAlarmRate;
    const requiredCount = Math.ceil(EXCEEDANCES_PER_BATCH / batchAlarmRate);
    this.chartCount = Math.min(MAX_CHART_COUNT, Math.max(MIN_CHART_COUNT, requiredCount));
    this.charts = new CusumCharts(this.chartCount);
    this.pastGradients = this.simulateGradients(reference, random);
    this.pastInformation = computeInformation(reference);
    this.survivors = Array.from({ length: this.chartCount }, (_, chart) => chart);
  }

  private simulateGradients(bins: readonly FittedBin[], random: Random): Float64Array {
    const gradients = new Float64Array(2 * this.chartCount);
    for (const bin of bins) {
      const sampleEventCount = createBinomialSampler(bin, random);
      for (let chart = 0; chart < this.chartCount; chart++) {
        const residual = sampleEventCount() - bin.records * bin.risk;
        gradients[2 * chart] += residual;
        gradients[2 * chart + 1] += residual * bin.covariate;
      }
    }
    return gradients;
  }

  /** Simulates the next batch, and returns its limit. The limit is infinite if the batch has no budget. */
  computeLimit(bins: readonly FittedBin[], random: Random): number {
    const gradients = this.simulateGradients(bins, random);
    const [batch, past, pastGradients] = [computeInformation(bins), this.pastInformation, this.pastGradients];
    const determinant = past[0] * past[2] - past[1] ** 2;
    for (let index = 0; index < gradients.length; index += 2) {
      // The error that this chart's own estimate of the coefficients would have.
      const interceptError =
        (past[2] * pastGradients[index] - past[1] * pastGradients[index + 1]) / determinant;
      const slopeError = (past[0] * pastGradients[index + 1] - past[1] * pastGradients[index]) / determinant;
      pastGradients[index] += gradients[index];
      pastGradients[index + 1] += gradients[index + 1];
      gradients[index] -= batch[0] * interceptError + batch[1] * slopeError;
      gradients[index + 1] -= batch[1] * interceptError + batch[2] * slopeError;
    }
    this.pastInformation = [past[0] + batch[0], past[1] + batch[1], past[2] + batch[2]];

    const statistics = this.charts.addBatch(gradients);
    // One more chart exceeds the k-th largest of n with probability k / (n + 1).
    this.exceedanceRemainder += this.batchAlarmRate * (this.survivors.length + 1);
    const exceedanceCount = Math.floor(this.exceedanceRemainder);
    this.exceedanceRemainder -= exceedanceCount;
    if (exceedanceCount === 0) return Number.POSITIVE_INFINITY;
    const sortedStatistics = new Float64Array(this.survivors.map((chart) => statistics[chart])).sort();
    const limit = sortedStatistics[sortedStatistics.length - exceedanceCount];
    this.survivors = this.survivors.filter((chart) => statistics[chart] < limit);
    return limit;
  }
}
