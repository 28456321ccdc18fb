// The JSON protocol that the `command` and `http` importers share.
import { z } from 'zod';
import type { RecordBatch } from '../cohort/records.ts';
import { InputError } from '../errors.ts';
import { type Cell, type CellType, convertToCellRows, inferCellType } from './frame.ts';
import { auditOptions, eventClassOption, type ImportContext, type Scorer } from './importer.ts';
import { createModelInputs, inputOptions } from './inputs.ts';
import { extractEventScores, getEventClassIndex, isEventClassAssumed } from './outputs.ts';

export const remoteModelOptions = auditOptions.extend({
  ...inputOptions.shape,
  output: z.string().optional().describe('The field that holds the risk, if each prediction has several.'),
  event_class: eventClassOption,
  batch_size: z.int().min(1).max(1024).default(256).describe('The maximum number of records in one request.'),
  timeout: z.number().positive().max(86_400).default(60).describe('The timeout for one request, in seconds.'),
});
type RemoteModelOptions = z.output<typeof remoteModelOptions>;

/** Records in the shape of pandas's `split` orientation. */
export interface RequestRows {
  readonly columns: readonly string[];
  readonly data: Cell[][] | Cell[][][];
}

/** Extracts the list with each record's prediction from a response body. */
export type PredictionSelector = (body: unknown, recordCount: number) => unknown;

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

function selectOutputField(value: unknown, output?: string): unknown {
  if (!isObject(value)) return value;
  const names = Object.keys(value);
  const name = output ?? (names.length === 1 ? names[0] : undefined);
  if (name !== undefined && names.includes(name)) return value[name];
  throw new InputError(
    `The model's response has ${names.length} fields. Set \`output\` to the field that holds the risk.`,
  );
}

function parseResponse(response: string): unknown {
  try {
    // Python's `json` module writes NaN and Infinity, which are not valid JSON.
    return JSON.parse(response.replace(/-?\b(NaN|Infinity)\b/g, 'null'));
  } catch {
    throw new InputError("The model's response is not JSON. It must contain only a list of scores.");
  }
}

function readResponseScores(
  response: string,
  recordCount: number,
  eventClassIndex: number,
  { output, scale }: RemoteModelOptions,
  selectPredictions?: PredictionSelector,
): Float64Array {
  const body = parseResponse(response);
  const predictions = selectOutputField(
    selectPredictions
      ? selectPredictions(body, recordCount)
      : isObject(body) && 'predictions' in body
        ? body.predictions
        : body,
    output,
  );
  if (!Array.isArray(predictions) || predictions.length !== recordCount) {
    const received = Array.isArray(predictions) ? `${predictions.length} scores` : 'no list of scores';
    throw new InputError(
      `The model returned ${received} for ${recordCount} records. It must return one score per record, in order.`,
    );
  }
  const rows = predictions.map((prediction) => [selectOutputField(prediction, output)].flat());
  const outputs = rows.flat();
  const outputCount = rows[0].length;
  if (
    outputCount === 0 ||
    rows.some((row) => row.length !== outputCount) ||
    outputs.some((value) => value !== null && typeof value !== 'number')
  ) {
    throw new InputError(
      'The model returned non-numeric values, such as class labels. It must return probabilities or scores.',
    );
  }
  return extractEventScores(
    outputs.map((value) => (value ?? Number.NaN) as number),
    outputCount,
    eventClassIndex,
    scale,
  );
}

/** Creates a Scorer that passes at most `batch_size` records to each call of `sendRequest`. */
export async function createRemoteScorer(
  options: RemoteModelOptions,
  { layout, eventLabel }: ImportContext,
  sendRequest: (rows: RequestRows, types: readonly CellType[]) => Promise<string>,
  selectPredictions?: PredictionSelector,
): Promise<Scorer> {
  const inputs = await createModelInputs(layout, options);
  const eventClassIndex = getEventClassIndex(options, eventLabel);
  const columns = inputs.columns.map(({ name }) => name);
  async function scoreBatch(batch: RecordBatch): Promise<Float64Array> {
    const scores = new Float64Array(batch.records.length);
    for (let start = 0; start < scores.length; start += options.batch_size) {
      const records = batch.records.slice(start, start + options.batch_size);
      const frame = inputs.readFrame({ layout: batch.layout, records });
      const response = await sendRequest(
        { columns, data: convertToCellRows(frame, true) },
        frame.columns.map((column) => inferCellType(column, true)),
      );
      scores.set(
        readResponseScores(response, records.length, eventClassIndex, options, selectPredictions),
        start,
      );
    }
    return scores;
  }
  return {
    inputs: inputs.variables,
    score: scoreBatch,
    isEventClassAssumed: isEventClassAssumed(options, eventLabel),
  };
}
