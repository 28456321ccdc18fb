// Traces an ONNX model's outputs back through its graph, to find its classes and the operator that computes its scores.
import {
  ELEMENT_TYPES,
  type Graph,
  type GraphNode,
  type Model,
  readAttributeValues,
  readTensorValues,
} from './protobuf.ts';

export interface ScoreOutput {
  readonly name: string;
  /** The tensor to fetch. It has a column for each class, or a single column. */
  readonly tensorName: string;
  /** Set if the output is one column of that tensor, as with skl2onnx's `zipmap='columns'`. */
  readonly columnIndex?: number;
  /** The label of each column. Undefined if the file has no labels. */
  readonly classes?: readonly string[];
  /** The last node that changes the tensor's values. */
  readonly sourceNode?: GraphNode;
}

export interface GraphOutputs {
  readonly scoreOutputs: readonly ScoreOutput[];
  /** The output that holds each record's predicted class. */
  readonly labelOutputName?: string;
  /** The name of each class in the model's metadata, for a graph that has only class indices. */
  readonly metadataClasses?: readonly string[];
  readonly operators: ReadonlySet<string>;
}

const VALUE_PRESERVING_OPERATORS = ['Identity', 'Cast', 'Reshape', 'Flatten', 'Squeeze', 'Unsqueeze'];

function findSourceNode(graph: Graph, tensorName: string): GraphNode | undefined {
  // Nodes are in topological order, so one backward pass follows the whole chain.
  let name = tensorName;
  for (const node of graph.nodes.toReversed()) {
    if (!node.outputs.includes(name)) continue;
    const isCopy = node.operator === 'Concat' && node.inputs.length === 1;
    if (!isCopy && !VALUE_PRESERVING_OPERATORS.includes(node.operator)) return node;
    name = node.inputs[0];
  }
  return undefined;
}

function readConstant(graph: Graph, name: string): string[] | undefined {
  const initializer = graph.initializers.find((candidate) => candidate.name === name);
  if (initializer) return readTensorValues(initializer);
  const node = findSourceNode(graph, name);
  return node?.operator === 'Constant' ? readAttributeValues(node, 'value') : undefined;
}

/** Returns the label that the tensor `name` holds for each class index. Undefined if it holds the index itself. */
function traceClasses(graph: Graph, name: string, depth = 0): string[] | undefined {
  const node = findSourceNode(graph, name);
  if (!node || depth > graph.nodes.length) return undefined;
  if (['ArrayFeatureExtractor', 'Gather'].includes(node.operator)) return readConstant(graph, node.inputs[0]);
  const isMapper = node.operator === 'CategoryMapper';
  if (!isMapper && node.operator !== 'LabelEncoder') return readAttributeValues(node, 'classlabels_');
  const keys = readAttributeValues(node, isMapper ? 'cats_int64s' : 'keys_') ?? [];
  const values =
    readAttributeValues(node, isMapper ? 'cats_strings' : 'values_') ??
    readAttributeValues(node, 'classes_') ??
    [];
  if (keys.length === 0) return values;
  const inputClasses = traceClasses(graph, node.inputs[0], depth + 1) ?? keys.map((_, index) => `${index}`);
  return inputClasses.map((label) => values[keys.indexOf(label)] ?? label);
}

/** For a model whose label output was removed. In an ensemble, the last node with labels holds the model's classes. */
function findUnusedClasses(graph: Graph): string[] | undefined {
  const node = graph.nodes.findLast(({ attributes }) =>
    attributes.some(({ name }) => name.startsWith('classlabels_')),
  );
  return readConstant(graph, 'classes') ?? (node && readAttributeValues(node, 'classlabels_'));
}

/** Whether the tensor `name` depends on no input of the model, like the output of `output_class_labels=True`. */
function isConstant(graph: Graph, name: string): boolean {
  const constantNames = new Set(graph.initializers.map((initializer) => initializer.name));
  for (const { inputs, outputs } of graph.nodes)
    if (inputs.every((input) => constantNames.has(input)))
      for (const output of outputs) constantNames.add(output);
  return constantNames.has(name);
}

/** Accepts a JSON list, a Python list and comma-separated names. */
const readMetadataClasses = (metadata: Model['metadata']): string[] | undefined =>
  metadata
    .find(({ key }) => /^(classes_?|labels|class[ _]?(names|labels))$/i.test(key))
    ?.value.split(',')
    .map((text) => text.replace(/^[\s["']+|[\s\]"']+$/g, ''));

export function describeOutputs({ graph, metadata }: Model): GraphOutputs {
  const outputs = graph.outputs
    .filter(({ name }) => !isConstant(graph, name))
    .map(({ name, type }) => {
      const sourceNode = findSourceNode(graph, name);
      const isFloat = [ELEMENT_TYPES.float32, ELEMENT_TYPES.float64].includes(type?.tensor?.elementType ?? 0);
      return {
        name,
        sourceNode,
        isTensor: Boolean(type?.tensor),
        hasScores: isFloat || sourceNode?.operator === 'ZipMap',
      };
    });
  const labelOutputs = outputs.filter(({ hasScores, isTensor }) => isTensor && !hasScores);
  // Other integer outputs, such as leaf indices, are not labels.
  const labelOutputName = (
    labelOutputs.find(({ name }) => traceClasses(graph, name)) ??
    labelOutputs.find(
      ({ name, sourceNode }) => sourceNode?.operator === 'ArgMax' || /label|class/i.test(name),
    )
  )?.name;
  const classes =
    (labelOutputName ? traceClasses(graph, labelOutputName) : undefined) ?? findUnusedClasses(graph);
  const scoreOutputs = outputs.filter(({ hasScores }) => hasScores);
  const hasOutputPerClass =
    scoreOutputs.length === classes?.length &&
    scoreOutputs.every(
      ({ sourceNode }) =>
        sourceNode?.operator === 'Slice' && sourceNode.inputs[0] === scoreOutputs[0].sourceNode?.inputs[0],
    );
  return {
    labelOutputName,
    metadataClasses: readMetadataClasses(metadata),
    operators: new Set(graph.nodes.map(({ operator }) => operator)),
    scoreOutputs: scoreOutputs.map(({ name, sourceNode: node }): ScoreOutput => {
      if (!node || (node.operator !== 'ZipMap' && !hasOutputPerClass))
        return { name, tensorName: name, classes, sourceNode: node };
      return {
        name,
        tensorName: node.inputs[0],
        columnIndex: hasOutputPerClass ? Number(readConstant(graph, node.inputs[1])?.[0]) : undefined,
        classes: readAttributeValues(node, 'classlabels_') ?? classes,
        sourceNode: findSourceNode(graph, node.inputs[0]),
      };
    }),
  };
}
