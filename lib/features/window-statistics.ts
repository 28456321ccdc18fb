// The MIMIC-III benchmark's features for models that take a table: 6 statistics over 7 windows of a channel.

import { convertSeries, getCategoryNumber } from '../cohort/align.ts';
import type { RecordSchema, Series, Variable } from '../cohort/records.ts';
import {
  type ChannelEncoder,
  type FloatArray,
  type FloatArrayType,
  findWindowEnd,
  findWindowStart,
  HOUR_TOLERANCE,
} from './channel-encoder.ts';
import type { Column } from './features.ts';
import { computeRecencyStatistics, recencyColumns } from './recency-statistics.ts';
import { StandardScaler } from './scaling.ts';

const statistics = ['min', 'max', 'mean', 'sd', 'skew', 'count'] as const;
const windows = ['all', 'first-10%', 'first-25%', 'first-50%', 'last-10%', 'last-25%', 'last-50%'];
const windowColumns = windows.flatMap((window) =>
  statistics.map((role) => ({ suffix: `${window}|${role}`, role })),
);

/** The indices of the window statistics that accompany the recency statistics. The others cost time and add no AUROC. */
const retainedIndices = [
  'all|min',
  'all|max',
  'all|mean',
  'all|sd',
  'all|count',
  'first-25%|mean',
  'last-25%|mean',
  'last-50%|mean',
].map((name) => windowColumns.findIndex(({ suffix }) => suffix === name));

const listBlockColumns = (hasRecency: boolean): typeof recencyColumns =>
  hasRecency ? [...retainedIndices.map((index) => windowColumns[index]), ...recencyColumns] : windowColumns;

/**
 * Nested windows from one end of a series: their lengths as percentages of its span, and their indices in
 * `windows`.
 */
const forwardSweep = { direction: 1, percents: [10, 25, 50, 100], windowIndices: [1, 2, 3, 0] };
const backwardSweep = { direction: -1, percents: [10, 25, 50], windowIndices: [4, 5, 6] };

/**
 * Each window contains the previous one, so one pass from `startIndex` computes them all. Powers are summed about
 * the value at `startIndex`, which is in every window: the loss of precision is negligible, and constant data gives
 * exact zeros.
 */
function computeWindowStatistics(
  { hours, values }: Series,
  startIndex: number,
  endIndex: number,
  { direction, percents, windowIndices }: typeof forwardSweep,
  block: FloatArray,
): void {
  const span = Math.abs(hours[endIndex] - hours[startIndex]);
  const [origin, originHour, stop] = [values[startIndex], hours[startIndex], endIndex + direction];
  let min = origin;
  let max = origin;
  let sum = 0;
  let sumOfSquares = 0;
  let sumOfCubes = 0;
  let index = startIndex;
  for (let window = 0; window < percents.length; window++) {
    const windowHours = (span * percents[window]) / 100 + HOUR_TOLERANCE;
    for (; index !== stop && Math.abs(hours[index] - originHour) < windowHours; index += direction) {
      const value = values[index];
      const deviation = value - origin;
      if (value < min) min = value;
      if (value > max) max = value;
      sum += deviation;
      sumOfSquares += deviation * deviation;
      sumOfCubes += deviation * deviation * deviation;
    }
    const count = Math.abs(index - startIndex);
    const meanDeviation = sum / count;
    const variance = Math.max(0, sumOfSquares / count - meanDeviation * meanDeviation);
    const sd = Math.sqrt(variance);
    const thirdMoment = sumOfCubes / count - meanDeviation * (3 * variance + meanDeviation * meanDeviation);
    const skew = variance > 0 ? thirdMoment / (variance * sd) : 0;
    const offset = windowIndices[window] * statistics.length;
    block[offset] = min;
    block[offset + 1] = max;
    block[offset + 2] = origin + meanDeviation;
    block[offset + 3] = sd;
    // Symmetric data would otherwise show rounding error, which scaling could magnify into a signal.
    block[offset + 4] = Math.abs(skew) < 1e-9 ? 0 : skew;
    block[offset + 5] = count;
  }
}

/** Creates a function that returns a series' statistics in clinical units, in a reused array; all NaN if it is empty. */
function createStatisticsCalculator(
  { categories }: Variable,
  hours: number,
  ArrayType: FloatArrayType = Float32Array,
  hasRecency = false,
): (series: Series) => FloatArray {
  const block = new ArrayType(listBlockColumns(hasRecency).length);
  const windowBlock = hasRecency ? new ArrayType(windowColumns.length) : block;
  const categoryScores = categories?.map(getCategoryNumber);
  const isOrdinal = categoryScores && !categoryScores.includes(Number.NaN);
  const toNumber = isOrdinal ? (categoryIndex: number): number => categoryScores[categoryIndex] : undefined;
  return (storedSeries) => {
    const [first, last] = [findWindowStart(storedSeries), findWindowEnd(storedSeries, hours) - 1];
    if (last < first) return block.fill(Number.NaN);
    const series = convertSeries(storedSeries, toNumber);
    computeWindowStatistics(series, first, last, forwardSweep, windowBlock);
    computeWindowStatistics(series, last, first, backwardSweep, windowBlock);
    if (!hasRecency) return block;
    for (let offset = 0; offset < retainedIndices.length; offset++)
      block[offset] = windowBlock[retainedIndices[offset]];
    computeRecencyStatistics(series, first, last, hours, block, retainedIndices.length);
    return block;
  };
}

/** 42 columns for each channel, or 13 with `hasRecency`. `trainingSeries` holds each channel's series. */
export function fitWindowColumns(
  { channels, hours }: RecordSchema,
  trainingSeries: readonly Series[][],
  hasRecency = false,
): Column[] {
  const blockColumns = listBlockColumns(hasRecency);
  return channels.flatMap((channel, index) => {
    const computeStatistics = createStatisticsCalculator(channel, hours, Float32Array, hasRecency);
    const scalers = blockColumns.map(() => new StandardScaler());
    for (const series of trainingSeries[index]) {
      const block = computeStatistics(series);
      for (let offset = 0; offset < block.length; offset++) scalers[offset].add(block[offset]);
    }
    return blockColumns.map(({ suffix, role }, offset) => ({
      name: `${channel.name}|${suffix}`,
      variable: channel.name,
      role,
      ...scalers[offset].getScaling(),
    }));
  });
}

/** `missingValue` is the encoded value of a channel with no measurement in the window. */
export function createWindowEncoders(
  layout: RecordSchema,
  columns: readonly Column[],
  missingValue: number,
  ArrayType?: FloatArrayType,
  hasRecency = false,
): ChannelEncoder[] {
  const blockLength = listBlockColumns(hasRecency).length;
  return layout.channels.map((channel, index) => {
    const computeStatistics = createStatisticsCalculator(channel, layout.hours, ArrayType, hasRecency);
    const firstColumn = index * blockLength;
    const channelColumns = columns.slice(firstColumn, firstColumn + blockLength);
    const centres = Float64Array.from(channelColumns, ({ centre }) => centre);
    const scales = Float64Array.from(channelColumns, ({ scale }) => scale);
    return {
      blockLength,
      encodeSeries(series, blocks, start) {
        const block = computeStatistics(series);
        if (Number.isNaN(block[0])) blocks.fill(missingValue, start, start + blockLength);
        else
          for (let offset = 0; offset < blockLength; offset++)
            blocks[start + offset] = (block[offset] - centres[offset]) / scales[offset];
      },
      writeBlock(blocks, start, _previousStart, row) {
        for (let offset = 0; offset < blockLength; offset++)
          row[firstColumn + offset] = blocks[start + offset];
      },
    };
  });
}
