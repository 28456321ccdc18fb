// Finds the type of each input column of an ONNX model, and the categories that its encoders list for that column.
import { readFile } from 'node:fs/promises';
import type { DeclaredInput } from '../../cohort/declared-inputs.ts';
import type { OnnxOptions } from './options.ts';
import { ELEMENT_TYPES, type Graph, modelType, readTensorValues } from './protobuf.ts';

export interface InputColumn {
  /** The name of the input tensor that holds this column. */
  readonly inputName: string;
  /** Undefined unless the column is text. */
  readonly categories?: string[];
}

function readIndices({ initializers }: Graph, name: string): number[] | undefined {
  const constant = initializers.find((candidate) => candidate.name === name);
  return constant && readTensorValues(constant).map(Number);
}

/** Follows the text columns of `columnsByTensor` through the graph, whose nodes are in topological order. */
function collectCategories(graph: Graph, columnsByTensor: Map<string, InputColumn[]>): void {
  for (const { operator, inputs, outputs, attributes } of graph.nodes) {
    const columns = inputs.flatMap((name) => columnsByTensor.get(name) ?? []);
    if (columns.length === 0) continue;
    if (operator.endsWith('Encoder') || operator === 'CategoryMapper') {
      const texts = attributes.flatMap(({ name, strings }) =>
        /^(cats|keys)_strings$/.test(name) ? strings : [],
      );
      for (const { categories } of columns) categories?.push(...texts);
      continue;
    }
    const indices = ['Gather', 'ArrayFeatureExtractor'].includes(operator)
      ? readIndices(graph, inputs[1])
      : undefined;
    for (const output of outputs)
      columnsByTensor.set(output, indices?.flatMap((index) => columns.at(index) ?? []) ?? columns);
  }
}

/** Lists the model's input columns in order. An input of dynamic width has `defaultWidth`. An invalid file has none. */
export async function readInputColumns(path: string, defaultWidth: number): Promise<InputColumn[]> {
  // Opening the model reports a file that is missing or cannot be decoded.
  const graph = await readFile(path)
    .then((bytes) => (modelType.decode(bytes) as unknown as { graph: Graph | null }).graph)
    .catch(() => null);
  if (!graph) return [];
  const inputs = graph.inputs.filter(
    ({ name }) => !graph.initializers.some((constant) => constant.name === name),
  );
  const columnsByInput = inputs.map(({ name, type }): [string, InputColumn[]] => {
    const axes = type?.tensor?.shape?.axes ?? [];
    const size = axes.length < 2 && inputs.length > 1 ? 1 : (axes.at(-1)?.size ?? 0);
    const isText = type?.tensor?.elementType === ELEMENT_TYPES.string;
    const createColumn = (): InputColumn => ({ inputName: name, categories: isText ? [] : undefined });
    return [name, Array.from({ length: size > 0 ? size : defaultWidth }, createColumn)];
  });
  collectCategories(graph, new Map(columnsByInput.filter(([, [column]]) => column?.categories)));
  return columnsByInput.flatMap(([, columns]) => columns);
}

export async function declareOnnxInputs(
  options: OnnxOptions,
  features: readonly string[],
): Promise<DeclaredInput[]> {
  const columns = await readInputColumns(options.path.location, (options.columns ?? features).length);
  const inputNames = columns.map(({ inputName }) => inputName);
  const hasNamedColumns = columns.length > 1 && new Set(inputNames).size === columns.length;
  const names = options.columns ?? (hasNamedColumns ? inputNames : features);
  if (names.length !== columns.length) return [];
  return columns.map(({ categories }, index) =>
    categories
      ? { name: names[index], type: 'category', categories }
      : { name: names[index], type: 'number' },
  );
}
