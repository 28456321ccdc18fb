// The MIMIC-III benchmark's discretizer and normalizer (Harutyunyan et al. 2019), with one-hour bins.
import { mean, mode } from 'd3-array';
import type { RecordSchema, Series, Variable } from '../cohort/records.ts';
import { type ChannelEncoder, findWindowEnd, findWindowStart, HOUR_TOLERANCE } from './channel-encoder.ts';
import { type Column, computeColumnOffsets, createCategoryColumns } from './features.ts';
import { identityScaling, StandardScaler } from './scaling.ts';

export const countGridSteps = (hours: number): number => Math.trunc(hours + 1 - HOUR_TOLERANCE);

/**
 * Fills `lastIndices` with the index of the last measurement up to the end of each hour, or −1 if there is none. Hour k
 * is (k, k + 1], and time 0 belongs to hour 0.
 */
function findLastMeasurements(series: Series, windowHours: number, lastIndices: Int32Array): void {
  const { hours } = series;
  const [start, end] = [findWindowStart(series), findWindowEnd(series, windowHours)];
  let nextIndex = start;
  for (let step = 0; step < lastIndices.length; step++) {
    while (
      nextIndex < end &&
      (hours[nextIndex] - HOUR_TOLERANCE < step + 1 || step === lastIndices.length - 1)
    )
      nextIndex++;
    lastIndices[step] = nextIndex > start ? nextIndex - 1 : -1;
  }
}

/** Returns `channel` with `normal` set. If none is published, it is the mean or mode of `trainingSeries`. */
export function fillNormalValue(
  channel: Variable,
  trainingSeries: readonly Series[],
  hours: number,
): Variable {
  if (channel.normal !== undefined) return channel;
  const values = trainingSeries.flatMap((series) =>
    Array.from(series.values.subarray(findWindowStart(series), findWindowEnd(series, hours))),
  );
  return { ...channel, normal: (channel.categories ? mode(values) : mean(values)) ?? 0 };
}

function fitValueColumns(channel: Variable, trainingSeries: readonly Series[], hours: number): Column[] {
  if (channel.categories) return createCategoryColumns(channel);
  const lastIndices = new Int32Array(countGridSteps(hours));
  const scaler = new StandardScaler();
  for (const series of trainingSeries) {
    findLastMeasurements(series, hours, lastIndices);
    for (const index of lastIndices) scaler.add(index < 0 ? (channel.normal ?? 0) : series.values[index]);
  }
  return [{ name: channel.name, variable: channel.name, role: 'value', ...scaler.getScaling(1) }];
}

/** Every channel's value columns, then every channel's mask. `trainingSeries` holds each channel's series. */
export function fitGridColumns(
  { channels, hours }: RecordSchema,
  trainingSeries: readonly Series[][],
): Column[] {
  return [
    ...channels.flatMap((channel, index) => fitValueColumns(channel, trainingSeries[index], hours)),
    ...channels.map(
      ({ name }): Column => ({ name: `${name}|mask`, variable: name, role: 'mask', ...identityScaling }),
    ),
  ];
}

export function createGridEncoders(
  { channels, hours }: RecordSchema,
  columns: readonly Column[],
): ChannelEncoder[] {
  const timeStepCount = countGridSteps(hours);
  const width = columns.length;
  const lastIndices = new Int32Array(timeStepCount);
  // Consecutive test cases share one `hours` array, so `lastIndices` stays valid for them.
  let indexedHours: Float64Array | undefined;
  const { offsets, end: firstMaskColumn } = computeColumnOffsets(channels, 0);
  return channels.map(({ categories, normal = 0 }, index) => {
    const [firstColumn, maskColumn] = [offsets[index], firstMaskColumn + index];
    const { centre, scale } = columns[firstColumn];
    return {
      blockLength: 2 * timeStepCount,
      encodeSeries(series, blocks, start) {
        if (series.hours !== indexedHours) findLastMeasurements(series, hours, lastIndices);
        indexedHours = series.hours;
        // The last measurement of an hour is carried forward; hours before the first measurement get `normal`.
        for (let step = 0, previousIndex = -1; step < timeStepCount; previousIndex = lastIndices[step++]) {
          const lastIndex = lastIndices[step];
          blocks[start + step] = ((lastIndex < 0 ? normal : series.values[lastIndex]) - centre) / scale;
          blocks[start + timeStepCount + step] = lastIndex > previousIndex ? 1 : 0;
        }
      },
      writeBlock(blocks, start, previousStart, row) {
        for (let step = 0, stepOffset = 0; step < timeStepCount; step++, stepOffset += width) {
          row[stepOffset + maskColumn] = blocks[start + timeStepCount + step];
          if (categories) {
            if (previousStart >= 0) row[stepOffset + firstColumn + (blocks[previousStart + step] | 0)] = 0;
            row[stepOffset + firstColumn + (blocks[start + step] | 0)] = 1;
          } else {
            row[stepOffset + firstColumn] = blocks[start + step];
          }
        }
      },
    };
  });
}
