// The stored form of a RecordSchema, which the files of cohorts, encoders, cases and imported models contain.
import { z } from 'zod';
import { type Codec, renameKeys, type Stored } from '../storage/json-file.ts';
import type { RecordSchema } from './records.ts';

export const storedVariable = z.strictObject({
  name: z.string(),
  attribute: z.string().optional(),
  unit: z.string().optional(),
  categories: z
    .array(
      z.strictObject({ label: z.string(), spelling: z.string().optional(), score: z.number().optional() }),
    )
    .optional(),
  normal: z.number().optional(),
  input: z.boolean(),
  source: z.strictObject({ unit: z.string(), scale: z.number(), offset: z.number() }).optional(),
  mixedUnits: z.literal(true).optional(),
});

export const storedRecordSchema = z.strictObject({
  channels: z.array(storedVariable),
  facts: z.array(storedVariable),
  hours: z.number(),
});

export const recordSchemaCodec: Codec<RecordSchema, Stored<typeof storedRecordSchema>> = {
  encode: (schema) => renameKeys(schema, { staticFeatures: 'facts' }),
  decode: (stored) => renameKeys(stored, { facts: 'staticFeatures' }),
};
