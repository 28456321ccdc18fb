// Converts a Frame to the tensors that an ONNX model declares, and its output to one row per record.
import { type InferenceSession, Tensor } from 'onnxruntime-web';
import { InputError } from '../../errors.ts';
import { type Frame, fillMatrix, getCell } from '../frame.ts';

type InputMetadata = InferenceSession.TensorValueMetadata;

/** How one of the model's inputs is filled. */
export interface Feed {
  readonly metadata: InputMetadata;
  /** The start of the range of the Frame's columns that this input receives. */
  readonly firstColumnIndex: number;
  readonly columnCount: number;
  /** Whether the time axis precedes the batch axis, as in PyTorch's recurrent layers by default. */
  readonly isTimeMajor: boolean;
  /** The required number of records per call; undefined if the batch axis is dynamic. */
  readonly batchSize?: number;
}

/** Returns undefined for a dynamic axis, which has a name or the size −1 (unsigned in the runtime). */
const getStaticSize = (size: string | number | undefined): number | undefined =>
  typeof size === 'number' && size > 0 && size < 2 ** 31 ? size : undefined;

/** Whether each input is a single column, as in a pipeline exported from a data frame. */
export const hasNamedColumnInputs = (inputs: readonly InputMetadata[]): boolean =>
  inputs.length > 1 && inputs.every(({ shape }) => shape.length < 2 || getStaticSize(shape.at(-1)) === 1);

/** Assigns consecutive ranges of `columns` to `inputs`, in order. */
export function planFeeds(
  inputs: readonly InputMetadata[],
  columns: readonly string[],
  timeStepCount: number,
  batchAxis?: number,
): Feed[] {
  let assignedColumnCount = 0;
  const feeds = inputs.map((metadata): Feed => {
    const { shape } = metadata;
    const isSequence = timeStepCount > 1 && shape.length === 3;
    const isTimeMajor =
      isSequence &&
      (batchAxis === undefined ? shape[0] === timeStepCount && shape[1] !== timeStepCount : batchAxis === 1);
    const declaredStepCount = isSequence
      ? (getStaticSize(shape[isTimeMajor ? 0 : 1]) ?? timeStepCount)
      : timeStepCount;
    if (
      declaredStepCount !== timeStepCount ||
      (timeStepCount === 1 && shape.slice(1, -1).some((size) => size !== 1))
    ) {
      throw new InputError(
        `The model's input \`${metadata.name}\` has shape [${shape.map((size) => getStaticSize(size) ?? 'any').join(', ')}], which does not fit ` +
          (timeStepCount === 1
            ? 'one row per record. If it takes a time series, set `input: grid`.'
            : `${timeStepCount} hours per record. Check the cohort's \`window\` and \`batch_axis\`.`),
      );
    }
    const lastAxisSize = shape.length === 1 && inputs.length > 1 ? 1 : getStaticSize(shape.at(-1));
    const columnCount =
      lastAxisSize === undefined ? columns.length : lastAxisSize / (isSequence ? 1 : timeStepCount);
    assignedColumnCount += columnCount;
    // A rank-1 input with several columns is one record, without a batch axis.
    const batchSize = shape.length === 1 && columnCount > 1 ? 1 : getStaticSize(shape[isTimeMajor ? 1 : 0]);
    return {
      metadata,
      firstColumnIndex: assignedColumnCount - columnCount,
      columnCount,
      isTimeMajor,
      batchSize,
    };
  });
  if (assignedColumnCount !== columns.length) {
    throw new InputError(
      `The model takes ${assignedColumnCount} columns, but receives ${columns.length} (${columns.slice(0, 12).join(', ')}` +
        `${columns.length > 12 ? ', …' : ''}). List its inputs in \`columns\`, and check \`input\`.`,
    );
  }
  return feeds;
}

/** Returns `rowCount` records from index `start`, padded by repeating the last record of `frame`. */
export function sliceFrame(frame: Frame, start: number, rowCount: number): Frame {
  if (start === 0 && rowCount === frame.rowCount) return frame;
  const { timeStepCount } = frame;
  const getSourceIndex = (index: number): number =>
    Math.min(start + Math.floor(index / timeStepCount), frame.rowCount - 1) * timeStepCount +
    (index % timeStepCount);
  const columns = frame.columns.map((column) => ({
    ...column,
    values: new Float64Array(rowCount * timeStepCount).map(
      (_, index) => column.values[getSourceIndex(index)],
    ),
  }));
  return { rowCount, timeStepCount, columns };
}

function convertToTimeMajor(frame: Frame): Frame {
  const { rowCount, timeStepCount } = frame;
  const transposeValues = (values: Float64Array): Float64Array =>
    values.map((_, index) => values[(index % rowCount) * timeStepCount + Math.floor(index / rowCount)]);
  return {
    ...frame,
    columns: frame.columns.map((column) => ({ ...column, values: transposeValues(column.values) })),
  };
}

function createIntegerMatrix(frame: Frame): Float64Array {
  const matrix = fillMatrix(Float64Array, frame);
  const invalidIndex = matrix.findIndex((value) => !Number.isInteger(value));
  if (invalidIndex < 0) return matrix;
  throw new InputError(
    `The model takes integers for \`${frame.columns[invalidIndex % frame.columns.length].name}\`, which has a fractional ` +
      'or missing value. Set its value in `missing`, or export the model with that column as floats.',
  );
}

function createTensorData({ name, type }: InputMetadata, frame: Frame): Tensor.DataType {
  const { rowCount, timeStepCount, columns } = frame;
  if (type === 'float32') return fillMatrix(Float32Array, frame);
  if (type === 'float64') return fillMatrix(Float64Array, frame);
  if (type === 'int64') return BigInt64Array.from(createIntegerMatrix(frame), BigInt);
  if (type === 'int32') return Int32Array.from(createIntegerMatrix(frame));
  if (type === 'bool') return Uint8Array.from(createIntegerMatrix(frame));
  if (type !== 'string')
    throw new InputError(`The model's input \`${name}\` is ${type}. Export it as float32.`);
  // An exported imputer treats the empty string as a missing category.
  return Array.from({ length: rowCount * timeStepCount * columns.length }, (_, index) =>
    String(getCell(columns[index % columns.length], Math.floor(index / columns.length)) ?? ''),
  );
}

export function createFeedTensor(
  { metadata, firstColumnIndex, columnCount, isTimeMajor }: Feed,
  frame: Frame,
): Tensor {
  const { rowCount, timeStepCount } = frame;
  const feedFrame = {
    rowCount,
    timeStepCount,
    columns: frame.columns.slice(firstColumnIndex, firstColumnIndex + columnCount),
  };
  const shapesByRank = [
    [rowCount * timeStepCount * columnCount],
    [rowCount, timeStepCount * columnCount],
    isTimeMajor ? [timeStepCount, rowCount, columnCount] : [rowCount, timeStepCount, columnCount],
  ];
  const data = createTensorData(metadata, isTimeMajor ? convertToTimeMajor(feedFrame) : feedFrame);
  return new Tensor(
    metadata.type,
    data,
    shapesByRank[metadata.shape.length - 1] ?? shapesByRank[timeStepCount > 1 ? 2 : 1],
  );
}

/** Returns the outputs in record order. For a model with an output per time step, returns only the last step's. */
export function selectFinalOutputs(
  { data, dims }: Tensor,
  { rowCount, timeStepCount }: Pick<Frame, 'rowCount' | 'timeStepCount'>,
  isTimeMajor: boolean,
): ArrayLike<number> {
  const values = data as Float32Array;
  const hasOutputPerStep =
    timeStepCount > 2 &&
    dims[isTimeMajor ? 0 : 1] === timeStepCount &&
    values.length % (rowCount * timeStepCount) === 0;
  if (!hasOutputPerStep) return values;
  const outputCount = values.length / (rowCount * timeStepCount);
  if (isTimeMajor) return values.subarray(values.length - rowCount * outputCount);
  return values.filter((_, index) => Math.floor(index / outputCount) % timeStepCount === timeStepCount - 1);
}
