import { convertSeries, emptySeries, type VariableMatch } from '../cohort/align.ts';
import type { PatientRecord, Series } from '../cohort/records.ts';

/** Measurements this close to a boundary, in hours, count as on it. */
export const HOUR_TOLERANCE = 1e-6;

/** Trained models read single precision, and imported models double precision. */
export type FloatArray = Float32Array | Float64Array;
export type FloatArrayType = new (length: number) => FloatArray;

/**
 * Encodes one channel in two phases: `encodeSeries` computes a block of numbers, and `writeBlock` copies it to a
 * row.
 */
export interface ChannelEncoder {
  readonly blockLength: number;
  encodeSeries(series: Series, blocks: FloatArray, start: number): void;
  /**
   * Writes the block at `start` to `row`. `previousStart` is the block that `row` currently holds, or −1 for none.
   */
  writeBlock(blocks: FloatArray, start: number, previousStart: number, row: FloatArray): void;
}

/** Updates a reused `row` buffer with the values of the record at `index`. */
export type RowWriter<Row = Float32Array> = (index: number, row: Row) => void;

/**
 * Test cases differ from their base record in one or two channels. A series that consecutive records have in common
 * is therefore encoded once, and a row is rewritten only where it differs from the last one read.
 */
export function createChannelWriter(
  encoder: ChannelEncoder,
  records: readonly PatientRecord[],
  match: VariableMatch,
  ArrayType: FloatArrayType = Float32Array,
): RowWriter<FloatArray> {
  const blockStarts = new Int32Array(records.length);
  const distinctSeries = [emptySeries];
  for (let index = 0; index < records.length; index++) {
    const series = match.index < 0 ? emptySeries : records[index].series[match.index];
    if (series === emptySeries) continue;
    if (series !== distinctSeries[distinctSeries.length - 1]) distinctSeries.push(series);
    blockStarts[index] = (distinctSeries.length - 1) * encoder.blockLength;
  }
  const blocks = new ArrayType(distinctSeries.length * encoder.blockLength);
  for (let block = 0; block < distinctSeries.length; block++)
    encoder.encodeSeries(
      convertSeries(distinctSeries[block], match.convert),
      blocks,
      block * encoder.blockLength,
    );
  return createBlockWriter(encoder, blocks, blockStarts);
}

/** A separate function, so that the returned closure does not retain the series. */
function createBlockWriter(
  encoder: ChannelEncoder,
  blocks: FloatArray,
  blockStarts: Int32Array,
): RowWriter<FloatArray> {
  let writtenStart = -1;
  return (index, row) => {
    if (blockStarts[index] === writtenStart) return;
    encoder.writeBlock(blocks, blockStarts[index], writtenStart, row);
    writtenStart = blockStarts[index];
  };
}

/** Returns the index of the first measurement inside the window. */
export function findWindowStart({ hours }: Series): number {
  let first = 0;
  while (first < hours.length && hours[first] < -HOUR_TOLERANCE) first++;
  return first;
}

/** Returns the index after the last measurement within `windowHours`. */
export function findWindowEnd({ hours }: Series, windowHours: number): number {
  let end = hours.length;
  while (end > 0 && hours[end - 1] > windowHours + HOUR_TOLERANCE) end--;
  return end;
}
