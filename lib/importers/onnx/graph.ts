// Reads what ONNX Runtime does not expose: a model's classes, ZipMap inputs and external weight files.
import { readFile } from 'node:fs/promises';
import { dirname, isAbsolute, join, normalize } from 'node:path';
import { InputError } from '../../errors.ts';
import type { ColumnReferenceValues } from '../column-order.ts';
import { describeOutputs, type GraphOutputs } from './graph-outputs.ts';
import { type Graph, getAttribute, type Model, modelType } from './protobuf.ts';

export interface OnnxFile extends GraphOutputs {
  /** The model, with the tensor of each of `scoreOutputs` as an output. */
  readonly bytes: Uint8Array;
  /** Maps the name of each external weight file, as the model references it, to its path. */
  readonly weightFiles: ReadonlyMap<string, string>;
  /** The category strings in the model's encoders. */
  readonly categories: ReadonlySet<string>;
  getColumnReferenceValues(inputName: string): ColumnReferenceValues;
}

/** The split points or the scaler's means of a node that reads the input directly. */
function getColumnReferenceValues({ nodes }: Graph, inputName: string): ColumnReferenceValues {
  const consumers = nodes.filter(({ inputs }) => inputs[0] === inputName);
  const scaler = consumers.find(({ operator }) => operator === 'Scaler');
  if (scaler) return getAttribute(scaler, 'offset').floats.map((value, column) => ({ column, value }));
  const trees = consumers.find(({ operator }) => operator.startsWith('TreeEnsemble'));
  if (!trees) return [];
  const [modes, columns] = [
    getAttribute(trees, 'nodes_modes').strings,
    getAttribute(trees, 'nodes_featureids').ints,
  ];
  return getAttribute(trees, 'nodes_values')
    .floats.map((value, nodeIndex) => ({ value, column: columns[nodeIndex] }))
    .filter((_, nodeIndex) => modes[nodeIndex] !== 'LEAF');
}

function decodeModel(bytes: Uint8Array, path: string): Model {
  try {
    const model = modelType.decode(bytes) as unknown as Model;
    if (model.graph.outputs.length > 0) return model;
  } catch {
    // Reported below.
  }
  throw new InputError(`${path} is not an ONNX model, or is truncated. Export it again.`);
}

/** Resolves the weight file `name`, which must be inside the model's directory. */
function resolveWeightPath(modelPath: string, name: string): string {
  if (isAbsolute(name) || normalize(name).startsWith('..'))
    throw new InputError(
      `${modelPath} references weights outside its directory. Export it again, with the weights in the same directory.`,
    );
  return join(dirname(modelPath), name);
}

function listWeightFiles({ initializers }: Graph, path: string): Map<string, string> {
  const locations = initializers.flatMap(({ external }) => external.filter(({ key }) => key === 'location'));
  return new Map(locations.map(({ value }) => [value, resolveWeightPath(path, value)]));
}

export async function readOnnx(path: string): Promise<OnnxFile> {
  const originalBytes = await readFile(path);
  const model = decodeModel(originalBytes, path);
  const { graph } = model;
  const outputs = describeOutputs(model);
  // The runtime cannot return a ZipMap's maps. Concatenated protobuf messages merge, so appending adds outputs.
  const extraOutputs = new Set(outputs.scoreOutputs.map(({ tensorName }) => tensorName)).difference(
    new Set(graph.outputs.map(({ name }) => name)),
  );
  const bytes = Buffer.concat([
    originalBytes,
    modelType.encode({ graph: { outputs: Array.from(extraOutputs, (name) => ({ name })) } }).finish(),
  ]);
  return {
    ...outputs,
    bytes,
    weightFiles: listWeightFiles(graph, path),
    categories: new Set(
      graph.nodes.flatMap((node) =>
        ['cats_strings', 'keys_strings'].flatMap((name) => getAttribute(node, name).strings),
      ),
    ),
    getColumnReferenceValues: (inputName) => getColumnReferenceValues(graph, inputName),
  };
}
