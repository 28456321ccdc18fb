import { readFile } from 'node:fs/promises';
import { env, InferenceSession, Tensor } from 'onnxruntime-web';
import { getErrorMessage, InputError } from '../../errors.ts';
import { MISSING_CATEGORY_SPELLINGS } from '../categories.ts';
import { checkColumnOrder } from '../column-order.ts';
import type { Frame } from '../frame.ts';
import type { ImportContext, Scorer } from '../importer.ts';
import { createModelInputs } from '../inputs.ts';
import { type OnnxFile, readOnnx } from './graph.ts';
import { readInputColumns } from './input-columns.ts';
import type { OnnxOptions } from './options.ts';
import { createScoreReader, type OutputSample } from './scores.ts';
import {
  createFeedTensor,
  type Feed,
  hasNamedColumnInputs,
  planFeeds,
  selectFinalOutputs,
  sliceFrame,
} from './tensors.ts';

// Activities already use every core, and the runtime's log would quote patient values.
env.wasm.numThreads = 1;
env.logLevel = 'fatal';
const FATAL_LOGS_ONLY = { logSeverityLevel: 4 } as const;

async function createSession(file: OnnxFile, path: string): Promise<InferenceSession> {
  const externalData = await Promise.all(
    [...file.weightFiles].map(async ([name, location]) => ({ path: name, data: await readFile(location) })),
  );
  return InferenceSession.create(file.bytes, { ...FATAL_LOGS_ONLY, externalData }).catch((error) => {
    throw new InputError(
      `ONNX Runtime cannot load ${path}: ${getErrorMessage(error)}. Export it again, or wrap it as a \`command\`.`,
    );
  });
}

/** An encoder may silently ignore unknown categories, and the model then scores as if the column were absent. */
function checkStringCategories({ categories }: OnnxFile, feed: Feed, frame: Frame): void {
  if (feed.metadata.type !== 'string' || categories.size === 0) return;
  const texts = (createFeedTensor(feed, frame).data as string[]).filter(
    (text) => !MISSING_CATEGORY_SPELLINGS.includes(text),
  );
  if (texts.length === 0 || texts.some((text) => categories.has(text))) return;
  throw new InputError(
    `The model takes \`${feed.metadata.name}\` as text, and none of the column's values is among its categories. Spell them as in its training data, ` +
      'and set no `codes` for it. If they are correct, set `reference`, which replaces this check.',
  );
}

export async function openOnnx(options: OnnxOptions, { layout, eventLabel }: ImportContext): Promise<Scorer> {
  const file = await readOnnx(options.path.location);
  const session = await createSession(file, options.path.location);
  const inputMetadata = session.inputMetadata.filter((input) => input.isTensor);
  const declaredNames = hasNamedColumnInputs(inputMetadata)
    ? inputMetadata.map(({ name }) => name)
    : undefined;
  // The exporter writes `size (mm)` as `size__mm_`.
  const variableNames = [...layout.staticFeatures, ...layout.channels].map(({ name }) => name);
  const resolveVariableName = (inputName: string): string =>
    variableNames.includes(inputName)
      ? inputName
      : (variableNames.find((name) => name.replace(/[^\p{L}\p{N}_]/gu, '_') === inputName) ?? inputName);
  const inputColumns = await readInputColumns(
    options.path.location,
    options.columns?.length ?? variableNames.length,
  );
  const declaredCategories = inputColumns.map(({ categories }) => categories);
  const inputs = await createModelInputs(
    layout,
    { ...options, declaredCategories },
    declaredNames?.map(resolveVariableName),
  );
  const feeds = planFeeds(
    inputMetadata,
    inputs.columns.map(({ name }) => name),
    inputs.timeStepCount,
    options.batch_axis,
  );
  const scoreReader = createScoreReader(file, options, eventLabel);
  const { outputName } = scoreReader;

  const runSession = (
    tensors: Record<string, Tensor>,
    outputNames: string[],
  ): Promise<InferenceSession.ReturnType> =>
    session.run(tensors, outputNames, FATAL_LOGS_ONLY).catch((error) => {
      const operator = /running (\w+) node/.exec(getErrorMessage(error))?.[1] ?? 'first';
      throw new InputError(
        `The model failed in its ${operator} node. Check \`columns\`, and that it was trained on every category; ` +
          'if it does not accept missing values, set `missing`.',
      );
    });

  function readOutputs(results: InferenceSession.ReturnType, rowCount: number): ArrayLike<number> {
    const outputs = selectFinalOutputs(
      results[outputName] as Tensor,
      { rowCount, timeStepCount: inputs.timeStepCount },
      feeds[0].isTimeMajor,
    );
    if (outputs.length > 0 && outputs.length % rowCount === 0) return outputs;
    throw new InputError(
      `The model's output \`${outputName}\` does not have a row for each record. Choose another \`output\`.`,
    );
  }

  const runTensors = async (tensors: Record<string, Tensor>, rowCount: number): Promise<Float64Array> =>
    scoreReader.readScores(readOutputs(await runSession(tensors, [outputName]), rowCount), rowCount);
  const createFeedTensors = (frame: Frame): Record<string, Tensor> =>
    Object.fromEntries(feeds.map((feed) => [feed.metadata.name, createFeedTensor(feed, frame)]));
  const runFrame = (frame: Frame): Promise<Float64Array> =>
    runTensors(createFeedTensors(frame), frame.rowCount);

  async function runInBatches(frame: Frame, batchSize: number): Promise<Float64Array> {
    const scores = new Float64Array(frame.rowCount);
    for (let start = 0; start < frame.rowCount; start += batchSize)
      scores.set(
        (await runFrame(sliceFrame(frame, start, batchSize))).subarray(0, frame.rowCount - start),
        start,
      );
    return scores;
  }

  /** A model traced with batch size 1 can declare a dynamic batch axis, and then fail or mix records on a batch. */
  async function supportsBatching(frame: Frame): Promise<boolean> {
    const sample = sliceFrame(frame, 0, Math.min(frame.rowCount, 5));
    const singleScores = await runInBatches(sample, 1);
    const batchScores = await runFrame(sample).catch(() => undefined);
    return singleScores.every(
      (score, rowIndex) =>
        batchScores && !(Math.abs(score - batchScores[rowIndex]) > 1e-5 * (1 + Math.abs(score))),
    );
  }

  let fixedBatchSize = feeds.find((feed) => feed.batchSize)?.batchSize;
  let isBatchSizeKnown = fixedBatchSize !== undefined;
  const [{ name, type, shape }] = inputMetadata;
  const hasMatrixInput = inputMetadata.length === 1 && type === 'float32' && shape.length === 2;
  return {
    inputs: inputs.variables,
    async score(batch) {
      const matrix = hasMatrixInput && isBatchSizeKnown && !fixedBatchSize && inputs.readPlainMatrix(batch);
      const rowCount = batch.records.length;
      if (matrix)
        return runTensors({ [name]: new Tensor(matrix, [rowCount, inputs.columns.length]) }, rowCount);
      const frame = inputs.readFrame(batch);
      if (!isBatchSizeKnown && frame.rowCount > 1)
        [fixedBatchSize, isBatchSizeKnown] = [(await supportsBatching(frame)) ? undefined : 1, true];
      return fixedBatchSize ? runInBatches(frame, fixedBatchSize) : runFrame(frame);
    },
    isEventClassAssumed: scoreReader.isEventClassAssumed,
    async checkOutputs(batch) {
      const frame = inputs.readFrame(batch);
      const { labelOutputName } = file;
      const batchSize = fixedBatchSize ?? (isBatchSizeKnown ? frame.rowCount : 1);
      const samples: OutputSample[] = [];
      for (let start = 0; start < frame.rowCount; start += batchSize) {
        const tensors = createFeedTensors(sliceFrame(frame, start, batchSize));
        const results = await runSession(tensors, [outputName, labelOutputName ?? []].flat());
        const outputs = Array.from(readOutputs(results, batchSize));
        const labels = (labelOutputName && (results[labelOutputName] as Tensor).data) || [];
        const outputCount = outputs.length / batchSize;
        for (let rowIndex = 0; rowIndex < batchSize; rowIndex++)
          samples.push({
            outputs: outputs.slice(rowIndex * outputCount, (rowIndex + 1) * outputCount),
            label: labels.length === batchSize ? String(labels[rowIndex]) : undefined,
          });
      }
      scoreReader.checkSamples(samples);
    },
    checkColumnOrder(batch) {
      const frame = inputs.readFrame(batch);
      checkColumnOrder(declaredNames ? [] : file.getColumnReferenceValues(inputMetadata[0].name), frame);
      for (const feed of feeds) checkStringCategories(file, feed, frame);
    },
    close: () => session.release(),
  };
}
