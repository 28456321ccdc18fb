// The request and response bodies of an `http` model: MLflow's, KServe's V2 protocol, or the study's own template.
import { range } from 'd3-array';
import { z } from 'zod';
import { InputError } from '../errors.ts';
import { formatSuggestion } from '../suggestions.ts';
import type { Cell, CellType } from './frame.ts';
import type { PredictionSelector, RequestRows } from './remote-scorer.ts';

export const payloadOptions = z.strictObject({
  payload: z
    .enum(['dataframe_split', 'inputs', 'kserve-v2', 'kserve-v2-columns'])
    .optional()
    .describe(
      "The request's format: one of MLflow's two, or KServe's V2 protocol with one tensor or with a tensor for each column. Default: `inputs` for the hourly grid, otherwise `dataframe_split`.",
    ),
  params: z
    .record(z.string(), z.json())
    .optional()
    .describe("Passed on as the request's `params`, or as `parameters` in KServe's protocol."),
  tensor: z
    .strictObject({
      name: z.string().default('input-0').describe('The name of the single input tensor.'),
      datatype: z.enum(['FP32', 'FP64']).default('FP64').describe('The type of numeric tensors.'),
    })
    .optional()
    .describe("The input tensor of KServe's protocol, as the model's metadata declares it."),
  request: z
    .json()
    .optional()
    .describe(
      'A template of the request body, instead of `payload`. The strings `{{records}}`, `{{rows}}` and `{{columns}}` are replaced by a batch. With `{{record}}`, `{{row}}` or `{{record.NAME}}`, each request holds one record.',
    ),
  score_path: z
    .string()
    .min(1)
    .optional()
    .describe('The path to the scores in the response, such as `results[*].risk` or `data.scores`.'),
});
type PayloadOptions = z.output<typeof payloadOptions> & {
  readonly input: string;
  readonly output?: string;
  readonly columns?: string[];
};

export interface PayloadCodec {
  /** The options that the payload determines. */
  readonly overrides?: { readonly batch_size?: number; readonly columns?: string[] };
  createBody(rows: RequestRows, types: readonly CellType[]): unknown;
  /** Default: as in MLflow's response. */
  readonly selectPredictions?: PredictionSelector;
}

const PLACEHOLDER_PATTERN = /^\{\{\s*(records|rows|columns|row|record(?:\..+?)?)\s*\}\}$/;

/** Returns `template` with each placeholder replaced by the result of `getValue`. */
const fillTemplate = (template: unknown, getValue: (placeholder: string) => unknown): unknown =>
  JSON.parse(JSON.stringify(template), (_, value) => {
    if (typeof value !== 'string' || !value.includes('{{')) return value;
    const placeholder = PLACEHOLDER_PATTERN.exec(value)?.[1];
    if (placeholder) return getValue(placeholder);
    throw new InputError(
      `\`request\` has the invalid placeholder "${value}". A placeholder is a whole string: {{records}}, {{rows}}, {{columns}}, {{record}}, {{row}} or {{record.NAME}}.`,
    );
  });

function createTemplateCodec({ request, columns: configuredColumns, input }: PayloadOptions): PayloadCodec {
  const placeholders: string[] = [];
  fillTemplate(request, (placeholder) => placeholders.push(placeholder));
  const fieldNames = placeholders.flatMap((placeholder) => /^record\.(.+)/.exec(placeholder)?.[1] ?? []);
  const hasWholeRecord = placeholders.includes('record') || placeholders.includes('row');
  const isSingleRecord = hasWholeRecord || fieldNames.length > 0;
  if (isSingleRecord === (placeholders.includes('records') || placeholders.includes('rows')))
    throw new InputError(
      '`request` must contain either a batch ("{{records}}" or "{{rows}}") or one record ("{{record}}", "{{row}}" or "{{record.NAME}}"). In YAML, put each placeholder in quotes.',
    );
  const readsOnlyFields = isSingleRecord && !hasWholeRecord;
  return {
    overrides: {
      ...(isSingleRecord && { batch_size: 1 }),
      ...(readsOnlyFields && !configuredColumns && { columns: [...new Set(fieldNames)] }),
    },
    createBody({ columns, data }) {
      const getField = (row: (typeof data)[number], index: number): unknown =>
        input === 'grid' ? (row as Cell[][]).map((cells) => cells[index]) : row[index];
      const records = data.map((row) =>
        Object.fromEntries(columns.map((name, index) => [name, getField(row, index)])),
      );
      const values: Record<string, unknown> = {
        records,
        rows: data,
        columns,
        record: records[0],
        row: data[0],
      };
      return fillTemplate(request, (placeholder) => {
        if (placeholder in values) return values[placeholder];
        const name = placeholder.slice('record.'.length);
        if (columns.includes(name)) return records[0][name];
        throw new InputError(
          `\`request\` reads \`${name}\`, which is not in the model's \`columns\`. ${formatSuggestion(name, columns)}`,
        );
      });
    },
  };
}

/** Follows `keys` into `value`. The key `*` maps the remaining keys over a list. */
function followPath(value: unknown, [key, ...remainingKeys]: readonly string[]): unknown {
  if (key === undefined) return value;
  if (key === '*' && Array.isArray(value)) return value.map((item) => followPath(item, remainingKeys));
  if (typeof value === 'object' && value !== null && Object.hasOwn(value, key))
    return followPath((value as Record<string, unknown>)[key], remainingKeys);
  throw new InputError(
    `The model's response has no "${key}" where \`score_path\` expects it. Correct \`score_path\`.`,
  );
}

function selectByPath(body: unknown, path: string, recordCount: number): unknown {
  const value = followPath(body, path.replace(/^\$/, '').match(/[^.[\]]+/g) ?? []);
  // The response for one record can be its prediction, without an enclosing list.
  return recordCount === 1 && !(Array.isArray(value) && value.length === 1) ? [value] : value;
}

const kserveResponse = z.object({
  outputs: z.array(z.object({ name: z.string(), shape: z.array(z.int()), data: z.array(z.unknown()) })),
});

function selectKserveOutput(body: unknown, recordCount: number, output?: string): unknown {
  const outputs = kserveResponse.safeParse(body).data?.outputs;
  if (!outputs)
    throw new InputError(
      "The model's response has no `outputs` in KServe's V2 format. Check `url` and `payload`.",
    );
  const [tensor, secondTensor] = outputs.filter(({ name }) => name === (output ?? name));
  if (!tensor || secondTensor)
    throw new InputError(
      `Set \`output\` to the tensor that holds the risk, among the response's outputs (${outputs.map(({ name }) => name).join(', ')}).`,
    );
  const values = tensor.data.flat(Number.POSITIVE_INFINITY);
  const width = values.length / recordCount;
  if (tensor.shape[0] !== recordCount || !Number.isInteger(width))
    throw new InputError(
      `The model returned a tensor of shape [${tensor.shape}] with ${values.length} values for ${recordCount} records. Its first axis must be the batch.`,
    );
  return range(recordCount).map((row) => values.slice(row * width, (row + 1) * width));
}

function createKserveCodec({ payload, tensor, params, output, input }: PayloadOptions): PayloadCodec {
  const { name: tensorName, datatype } = payloadOptions.shape.tensor.unwrap().parse(tensor ?? {});
  const hasColumnTensors = payload === 'kserve-v2-columns';
  return {
    createBody({ columns, data }, types) {
      const cells = data.flat(2) as Cell[];
      const shape = input === 'grid' ? [data.length, data[0].length] : [data.length];
      const textColumn = columns[types.indexOf('string')];
      if (!hasColumnTensors && textColumn !== undefined)
        throw new InputError(
          `\`${textColumn}\` is text, and a single tensor holds only numbers. Give it \`codes\`, or use \`payload: kserve-v2-columns\`.`,
        );
      const inputs = hasColumnTensors
        ? columns.map((name, column) => ({
            name,
            shape: [...shape, 1],
            datatype: { number: datatype, string: 'BYTES', boolean: 'BOOL' }[types[column]],
            ...(types[column] === 'string' && { parameters: { content_type: 'str' } }),
            data: range(column, cells.length, columns.length).map((index) => cells[index]),
          }))
        : [
            {
              name: tensorName,
              shape: [...shape, columns.length],
              datatype,
              data: cells.map((cell) => (cell === null ? null : Number(cell))),
            },
          ];
      return {
        inputs,
        parameters: hasColumnTensors ? { content_type: 'pd', ...params } : params,
        outputs: output === undefined ? undefined : [{ name: output }],
      };
    },
    selectPredictions: (body, recordCount) => selectKserveOutput(body, recordCount, output),
  };
}

function createRequestCodec(options: PayloadOptions): PayloadCodec {
  const { request, params, input, payload = input === 'grid' ? 'inputs' : 'dataframe_split' } = options;
  if (request !== undefined && (options.payload || params))
    throw new InputError('`request` is the whole request body. Remove `payload` and `params`.');
  if (request !== undefined) return createTemplateCodec(options);
  if (payload.startsWith('kserve')) return createKserveCodec(options);
  return {
    createBody: ({ columns, data }) => ({
      [payload]: payload === 'inputs' ? data : { columns, data },
      params,
    }),
  };
}

export function createPayloadCodec(options: PayloadOptions): PayloadCodec {
  const { score_path: path } = options;
  const codec = createRequestCodec(options);
  return path
    ? { ...codec, selectPredictions: (body, recordCount) => selectByPath(body, path, recordCount) }
    : codec;
}
