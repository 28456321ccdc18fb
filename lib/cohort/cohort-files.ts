// The files of a stored cohort.

import { open, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { defineJsonFile } from '../storage/json-file.ts';
import type { Cohort } from './cohort.ts';
import type { PackedSeries } from './packed-series.ts';
import { allocateRawValues, type RawValues } from './raw-values.ts';
import { recordSchemaCodec, storedRecordSchema } from './stored-record-schema.ts';

export interface CohortSummary
  extends Pick<Cohort, 'layout' | 'size' | 'outcome' | 'horizon' | 'timeOrder' | 'checks'> {
  /** The outcome names. The `outcome` column of outcomes.parquet is an index into this list. */
  readonly outcomes: readonly string[];
  readonly observations: number;
  /** The lengths of `CohortValues.raw`, if cleaning changed any value. */
  readonly raw?: { readonly series: number; readonly observations: number };
}

export const cohortSummaryFile = defineJsonFile(
  'cohort.json',
  1,
  z.strictObject({
    layout: storedRecordSchema,
    size: z.int().nonnegative(),
    outcome: z.string(),
    horizon: z.number().optional(),
    timeOrder: z.enum(['dates', 'years', 'estimated-dates', 'record-order']),
    outcomes: z.array(z.string()),
    observations: z.int().nonnegative(),
    checks: z
      .strictObject({
        isZoned: z.boolean(),
        timeColumns: z
          .strictObject({
            file: z.string(),
            admissions: z.string().optional(),
            events: z.string().optional(),
            discharges: z.string().optional(),
          })
          .optional(),
        declaredTimes: z.array(z.string()).readonly(),
        dateOnlyError: z.string(),
        startDateError: z.string(),
        recurrenceError: z.string(),
      })
      .partial()
      .optional(),
    raw: z.strictObject({ series: z.int().positive(), observations: z.int().nonnegative() }).optional(),
  }),
  {
    encode: (summary: CohortSummary) => ({ ...summary, layout: recordSchemaCodec.encode(summary.layout) }),
    decode: (stored): CohortSummary => ({ ...stored, layout: recordSchemaCodec.decode(stored.layout) }),
  },
);

/**
 * The columns of each table, where `row` is the record's index in the cohort:
 * - records: row, id, patient, label, admitted, stay_hours, split (an index into `splitNames`, or NULL)
 * - outcomes: row, outcome, occurred, hour
 * - censoring: weight, patient, time, censored, stratum and the covariates, in the order of `Censoring`
 */
export const getCohortTablePath = (directory: string, table: 'records' | 'outcomes' | 'censoring'): string =>
  join(directory, `${table}.parquet`);

/** Series and static features, ordered by record and then by variable. */
export interface CohortValues extends PackedSeries {
  readonly staticFeatures: Float64Array;
  readonly raw?: RawValues;
}

/** Node.js reads and writes at most 2 GB at a time. */
const CHUNK_BYTES = 1 << 26;

/** Nearly every activity loads the values, so they are stored as raw typed arrays, which load ten times faster than Parquet. */
function* getByteChunks({ starts, hours, values, staticFeatures, raw }: CohortValues): Generator<Uint8Array> {
  const rawArrays = raw ? [raw.rows, raw.variableIndices, raw.starts, raw.hours, raw.values] : [];
  for (const { buffer, byteOffset, byteLength } of [starts, hours, values, staticFeatures, ...rawArrays]) {
    for (let start = 0; start < byteLength; start += CHUNK_BYTES)
      yield new Uint8Array(buffer, byteOffset + start, Math.min(CHUNK_BYTES, byteLength - start));
  }
}

const getValuesPath = (directory: string): string => join(directory, 'values.bin');

export const writeCohortValues = (directory: string, values: CohortValues): Promise<void> =>
  writeFile(getValuesPath(directory), getByteChunks(values));

export async function readCohortValues(
  directory: string,
  { layout, size, observations, raw }: CohortSummary,
): Promise<CohortValues> {
  const values = {
    starts: new Int32Array(size * layout.channels.length + 1),
    hours: new Float64Array(observations),
    values: new Float64Array(observations),
    staticFeatures: new Float64Array(size * layout.staticFeatures.length),
    raw: raw && allocateRawValues(raw.series, raw.observations),
  };
  await using file = await open(getValuesPath(directory));
  for (const chunk of getByteChunks(values)) {
    const { bytesRead } = await file.read(chunk, 0, chunk.length, null);
    if (bytesRead < chunk.length)
      throw new Error(`${getValuesPath(directory)} is truncated. Run "crashcart verify".`);
  }
  return values;
}
