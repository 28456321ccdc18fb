// Converts an ONNX model's output to the score of the adverse event, and checks that against the model's own labels.
import { maxIndex, mean } from 'd3-array';
import { InputError } from '../../errors.ts';
import { extractEventScores, getEventClassIndex, isEventClassAssumed, normalizeLabel } from '../outputs.ts';
import type { GraphOutputs, ScoreOutput } from './graph-outputs.ts';
import type { OnnxOptions } from './options.ts';
import { type GraphNode, getAttribute } from './protobuf.ts';

/** One record's score for each class, and its predicted class if the model has a label output. */
export interface OutputSample {
  readonly outputs: readonly number[];
  readonly label?: string;
}

export interface ScoreReader {
  readonly outputName: string;
  readonly isEventClassAssumed: boolean;
  readScores(outputs: ArrayLike<number>, rowCount: number): Float64Array;
  /** Throws if `samples` contradict `scale` or the class order. */
  checkSamples(samples: readonly OutputSample[]): void;
}

/** The outputs of a dense layer are inputs to a softmax, even if their weights happen to be opposite. */
const DENSE_OPERATORS = ['Gemm', 'MatMul', 'Add'];

function selectScoreOutput({ scoreOutputs }: GraphOutputs, requestedName?: string): ScoreOutput {
  const matches = scoreOutputs.filter(({ name }) => requestedName === undefined || name === requestedName);
  if (new Set(matches.map(({ tensorName }) => tensorName)).size === 1)
    return requestedName === undefined ? { ...matches[0], columnIndex: undefined } : matches[0];
  throw new InputError(
    scoreOutputs.length === 0
      ? 'The model has no output of scores, only labels. Export it with its probabilities.'
      : `Set \`output\` to the output that holds the risk: ${scoreOutputs.map(({ name }) => name).join(', ')}.`,
  );
}

/** Prefers the metadata's names to class indices, if they include `eventName`. */
function selectClasses(
  graphClasses: ScoreOutput['classes'],
  metadataClasses: ScoreOutput['classes'],
  eventName: unknown,
): ScoreOutput['classes'] {
  const hasOnlyIndices = graphClasses?.every((label, index) => label === `${index}`) ?? true;
  const namesEvent = metadataClasses?.map(normalizeLabel).includes(normalizeLabel(eventName));
  return hasOnlyIndices && namesEvent ? metadataClasses : graphClasses;
}

/** ONNX Runtime writes a binary support vector machine's margin for the second class in the first column. */
const hasReversedColumns = (node?: GraphNode): boolean =>
  node?.operator === 'SVMClassifier' &&
  getAttribute(node, 'vectors_per_class').ints.length === 2 &&
  getAttribute(node, 'prob_a').floats.length === 0;

/** skl2onnx exports a binary discriminant analysis as a softmax of -z and z, which doubles its log odds. */
function hasDoubledLogOdds(node?: GraphNode): boolean {
  if (node?.operator !== 'LinearClassifier' || getAttribute(node, 'post_transform').text !== 'SOFTMAX')
    return false;
  const [intercepts, coefficients] = ['intercepts', 'coefficients'].map(
    (name) => getAttribute(node, name).floats,
  );
  const columnCount = coefficients.length / 2;
  return (
    intercepts.length === 2 &&
    coefficients.slice(columnCount).every((value, index) => value === -coefficients[index])
  );
}

/** scikit-learn's one-vs-rest, boosted and support vector classifiers do not apply a softmax to their margins. */
const hasUnknownLink = ({ operators }: GraphOutputs, node?: GraphNode): boolean =>
  (operators.has('ArrayFeatureExtractor') || operators.has('SVMClassifier')) &&
  !['LinearClassifier', 'TreeEnsembleClassifier'].includes(node?.operator ?? '');

const isDistribution = (outputs: readonly number[]): boolean =>
  outputs.every((value) => value >= -1e-5) &&
  Math.abs(outputs.reduce((total, value) => total + value) - 1) < 1e-4;

/** Whether records labelled as the event score lower than the others. The label's threshold can be any value. */
function contradictsLabels(
  samples: readonly OutputSample[],
  scores: Float64Array,
  eventLabel: string,
  eventColumnIndex: number,
): boolean {
  const isEvent = samples.map(({ label }) => normalizeLabel(label) === eventLabel);
  const [eventMean, otherMean] = [true, false].map((group) =>
    mean(scores.filter((_, index) => isEvent[index] === group)),
  );
  if (eventMean !== undefined && otherMean !== undefined) return eventMean < otherMean;
  // With one predicted class, only each record's largest output is evidence.
  return samples.every(
    ({ outputs }, index) => outputs.length > 1 && (maxIndex(outputs) === eventColumnIndex) !== isEvent[index],
  );
}

export function createScoreReader(
  file: GraphOutputs,
  options: OnnxOptions,
  eventLabel?: string,
): ScoreReader {
  const { scale, path } = options;
  const { name, tensorName, columnIndex, sourceNode, ...output } = selectScoreOutput(file, options.output);
  const classes = selectClasses(output.classes, file.metadataClasses, options.event_class ?? eventLabel);
  const isAssumed = isEventClassAssumed(options, eventLabel, classes);
  const selectsColumn =
    columnIndex !== undefined && options.event_class === undefined && (isAssumed || eventLabel === undefined);
  const eventClassIndex = selectsColumn ? columnIndex : getEventClassIndex(options, eventLabel, classes);
  const eventColumnIndex = hasReversedColumns(sourceNode) ? 1 - eventClassIndex : eventClassIndex;
  const isDenseOutput = DENSE_OPERATORS.includes(sourceNode?.operator ?? '');
  const createError = (problem: string): InputError =>
    new InputError(`The output \`${name}\` of ${path.location} ${problem}`);

  function readScores(outputs: ArrayLike<number>, rowCount: number): Float64Array {
    const outputCount = outputs.length / rowCount;
    if (classes && outputCount > 1 && outputCount !== classes.length)
      throw createError(
        `has ${outputCount} columns for ${classes.length} classes. Export the model with its probabilities, or wrap it as a \`command\`.`,
      );
    const scores = extractEventScores(
      outputs,
      outputCount,
      outputCount > 1 ? eventColumnIndex : eventClassIndex,
      scale,
    );
    if (scale !== 'logit' || outputCount !== 2 || isDenseOutput) return scores;
    // A binary classifier writes its one margin z as the pair -z, z. Its log odds are z, and not the difference 2z.
    return scores.map((score, rowIndex) =>
      outputs[2 * rowIndex] === -outputs[2 * rowIndex + 1] ? score / 2 : score,
    );
  }

  function checkSamples(samples: readonly OutputSample[]): void {
    if (scale === 'logit' && samples.every(({ outputs }) => outputs.length > 1 && isDistribution(outputs)))
      throw createError('holds probabilities that add up to 1. Remove `scale: logit`.');
    if (scale === 'logit' && samples[0].outputs.length > 2 && hasUnknownLink(file, sourceNode))
      throw createError(
        'holds a margin for each class, and the file does not say how they become probabilities. Export the model without `raw_scores`, set `scale: points`, or give `reference` rows.',
      );
    if (scale !== 'points' && hasDoubledLogOdds(sourceNode))
      throw createError(
        "is a softmax of -z and z, which doubles the log odds of scikit-learn's LinearDiscriminantAnalysis. Export the model with `raw_scores=True` and set `scale: logit`, or give `reference` rows if the file is correct.",
      );
    if (samples.some(({ label }) => label === undefined)) return;
    const scores = readScores(
      samples.flatMap(({ outputs }) => outputs),
      samples.length,
    );
    // A label output can hold class indices, even if a ZipMap has the labels.
    const indexLabels = Array.from(
      { length: Math.max(2, samples[0].outputs.length) },
      (_, index) => `${index}`,
    );
    const labels = [classes?.map(normalizeLabel) ?? [], indexLabels].find((candidates) =>
      samples.every(({ label }) => candidates.includes(normalizeLabel(label))),
    );
    // If the graph computes other labels, only the cohort's label can identify the event among them.
    const eventName = labels?.[eventClassIndex] ?? normalizeLabel(eventLabel);
    const predictedLabels = new Set(samples.map(({ label }) => normalizeLabel(label)));
    if (!labels && (!predictedLabels.has(eventName) || predictedLabels.size > indexLabels.length)) return;
    if (contradictsLabels(samples, scores, eventName, eventColumnIndex))
      throw createError(
        `contradicts the model's own labels in \`${file.labelOutputName}\`. ` +
          (labels
            ? 'Give `reference` rows, which replace this check, or wrap the original model as a `command`.'
            : "Set `event_class` to the index of the event's column."),
      );
  }

  return {
    outputName: tensorName,
    isEventClassAssumed: isAssumed && !selectsColumn,
    readScores,
    checkSamples,
  };
}
