import { createDenseFeatures } from '#lib/features/features.ts';
import { createRandomStream } from '#lib/statistics/random.ts';

/** Returns the columns of channels with `widths`, in the sequence encoder's order: all values, then all masks. */
export function createChannelColumns(widths) {
  const createColumn = (channel, role, index) => ({
    name: `${channel}|${role}|${index}`,
    variable: `channel-${channel}`,
    role,
    centre: 0,
    scale: 1,
  });
  return [
    ...widths.flatMap((width, channel) =>
      Array.from({ length: width }, (_, index) => createColumn(channel, 'value', index)),
    ),
    ...widths.map((_, channel) => createColumn(channel, 'mask', 0)),
  ];
}

/** Generates rows in which half of the values are zero. The target depends on the mean of the first column. */
export function generateDataset(rowCount, timeStepCount, columns, seed = 'examples') {
  const random = createRandomStream(seed);
  const rowWidth = timeStepCount * columns.length;
  const values = new Float32Array(rowCount * rowWidth).map(() =>
    random.uniform() < 0.5 ? 0 : random.normal(),
  );
  const targets = new Float64Array(rowCount).map((_, rowIndex) => {
    const severity = random.normal();
    for (let offset = 0; offset < rowWidth; offset += columns.length)
      values[rowIndex * rowWidth + offset] = severity + 0.3 * random.normal();
    return +(3 * severity + random.normal() > 1);
  });
  return { features: createDenseFeatures(values, columns, timeStepCount), targets, values };
}
