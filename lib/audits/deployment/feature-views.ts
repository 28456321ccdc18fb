import { type Features, getRowWidth } from '../../features/features.ts';

/** Returns a view of `features` with `values` as an additional last column, which is constant over a sequence. */
export function appendColumn(features: Features, name: string, values: ArrayLike<number>): Features {
  const { timeStepCount } = features;
  const width = features.columns.length;
  const rowBuffer = new Float32Array(timeStepCount * (width + 1));
  return {
    rowCount: features.rowCount,
    timeStepCount,
    columns: [...features.columns, { name, variable: name, role: 'value', centre: 0, scale: 1 }],
    row(index) {
      const row = features.row(index);
      for (let step = 0; step < timeStepCount; step++) {
        rowBuffer.set(row.subarray(step * width, (step + 1) * width), step * (width + 1));
        rowBuffer[step * (width + 1) + width] = values[index];
      }
      return rowBuffer;
    },
  };
}

/** Returns a view in which each missing value is the training mean, which is encoded as 0. */
export function fillMissingValues(features: Features): Features {
  const rowBuffer = new Float32Array(getRowWidth(features));
  const getRow = (index: number): Float32Array => {
    const values = features.row(index);
    for (let column = 0; column < rowBuffer.length; column++) rowBuffer[column] = values[column] || 0;
    return rowBuffer;
  };
  return {
    rowCount: features.rowCount,
    timeStepCount: features.timeStepCount,
    columns: features.columns,
    row: getRow,
  };
}
