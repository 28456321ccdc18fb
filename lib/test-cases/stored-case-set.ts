// The stored format of cases.json. Family ids are hashes of these stored forms, so a key cannot be renamed here.
import { z } from 'zod';
import { storedRecordSchema } from '../cohort/stored-record-schema.ts';

const numbers = z.array(z.number());
const interval = z.tuple([z.number(), z.number()]);

const storedAttribute = z.strictObject({
  name: z.string(),
  group: z.enum(['vital', 'consciousness', 'cancer', 'laboratory']),
  normal: z.number(),
  range: interval,
  resolution: z.number(),
  noise: z.number(),
  one_sided: z.boolean(),
  zones: z.array(
    z.strictObject({
      name: z.string(),
      up_to: z.number().optional(),
      low: z.number(),
      high: z.number(),
      critical: z.boolean(),
      advisory: z.literal(true).optional(),
      normal: z.boolean(),
      expected: z.boolean().nullable(),
      source: z.string(),
    }),
  ),
});

export const storedRecord = z.strictObject({
  /** The hours and the values of each channel. */
  series: z.array(z.tuple([numbers, numbers])),
  /** The static features. A missing value is null. */
  facts: z.array(z.number().nullable()),
});

export const storedBaseRecord = z.strictObject({
  id: z.string(),
  ...storedRecord.shape,
  /** The record before range cleaning, if cleaning changed it. */
  raw: storedRecord.optional(),
});

const storedTargets = z.record(
  z.string(),
  z.union([
    z.number(),
    z.strictObject({ between: interval }),
    z.strictObject({ hours: numbers, values: numbers }),
  ]),
);

const storedCaseSpec = z.strictObject({
  zone: z.string(),
  critical: z.boolean(),
  advisory: z.literal(true).optional(),
  expected: z.boolean().nullable(),
  targets: storedTargets,
  ramp: z.strictObject({ shape: z.string(), from: z.number(), to: z.number() }).optional(),
  episode: z
    .strictObject({
      donor: z.string(),
      depth: z.number(),
      hours: z.number().optional(),
      donorPoolIndex: z.int().optional(),
      control: storedTargets,
    })
    .optional(),
  at: numbers.optional(),
  inward: z.literal([-1, 1]).optional(),
});

export const storedFamily = z.strictObject({
  id: z.string(),
  suite: z.string(),
  name: z.string(),
  needs: z.array(z.union([z.string(), z.array(z.string())])),
  points: z.array(storedCaseSpec),
  control: storedTargets,
  pool: z.enum(['healthy', 'whole-split', 'gradient', 'stable']).optional(),
  seed: z.int().optional(),
  noise: z.strictObject({ sd: z.record(z.string(), z.number()), width: z.number() }).optional(),
  verbatim: z.boolean().optional(),
  timed: z.boolean().optional(),
  continuedAttributes: z.array(z.string()).optional(),
  drawCount: z.int().optional(),
});

export const storedNotTested = z.strictObject({
  suite: z.string().nullable(),
  attribute: z.string().nullable(),
  reason: z.string().nullable(),
});

const indices = z.array(z.int());

export const storedCaseSet = z.strictObject({
  seed: z.number(),
  paper: z.boolean(),
  coherent: z.boolean(),
  site: z.enum(['breast', 'lung']),
  layout: storedRecordSchema,
  unmeasured: z.array(z.string()),
  attributes: z.array(storedAttribute),
  testSets: z.int(),
  deviations: z.record(z.string(), z.number().optional()),
  seeds: z.array(storedBaseRecord),
  pools: z.strictObject({
    healthy: indices,
    gradient: indices,
    'whole-split': indices,
    stable: indices.optional(),
  }),
  families: z.array(storedFamily),
  notTested: z.array(storedNotTested),
});
