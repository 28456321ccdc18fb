// Computes the hourly grid or the window statistics for an imported model, in source units and double precision.
import { matchRecordSchema } from '../cohort/align.ts';
import type { RecordBatch } from '../cohort/records.ts';
import { createChannelWriter } from '../features/channel-encoder.ts';
import type { Encoder } from '../features/encoder.ts';
import { createGridEncoders } from '../features/hourly-grid.ts';
import { createWindowEncoders } from '../features/window-statistics.ts';
import { convertToSourceUnit } from './columns.ts';

/** Returns the values of each of `encoder.columns`, ordered by record and then by time step. */
export function encodeChannelColumns(encoder: Encoder, batch: RecordBatch): Float64Array[] {
  const { layout, timeStepCount, encoding } = encoder;
  const channelEncoders =
    encoding.shape === 'sequence'
      ? createGridEncoders(layout, encoder.columns)
      : createWindowEncoders(layout, encoder.columns, Number.NaN, Float64Array);
  const writers = matchRecordSchema(batch.layout, layout).channels.map((match, channelIndex) => {
    const channel = batch.layout.channels[match.index];
    const convert = channel?.source ? (value: number) => convertToSourceUnit(value, channel) : match.convert;
    return createChannelWriter(
      channelEncoders[channelIndex],
      batch.records,
      { ...match, convert },
      Float64Array,
    );
  });
  const rowCount = batch.records.length;
  const columns = encoder.columns.map(() => new Float64Array(rowCount * timeStepCount));
  const row = new Float64Array(timeStepCount * columns.length);
  for (let rowIndex = 0; rowIndex < rowCount; rowIndex++) {
    for (const writeRow of writers) writeRow(rowIndex, row);
    columns.forEach((column, index) => {
      for (let timeStep = 0; timeStep < timeStepCount; timeStep++)
        column[rowIndex * timeStepCount + timeStep] = row[timeStep * columns.length + index];
    });
  }
  return columns;
}
