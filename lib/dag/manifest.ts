import { join } from 'node:path';
import { z } from 'zod';
import { defineJsonFile, type Stored } from '../storage/json-file.ts';
import { stages } from './activity.ts';

const studyKeys = z.record(z.string(), z.unknown());

const manifestSchema = z.strictObject({
  name: z.string(),
  /** False if table `missing` has rows. */
  complete: z.boolean(),
  /** The date of a re-audit. */
  asOf: z.string().optional(),
  /** The audit that a re-audit measured change from, and the key of its results. */
  baseline: z.strictObject({ asOf: z.string(), key: z.string().optional() }).optional(),
  /** The study with every default filled in, and paths relative to its file. A matrix gives its first variant. */
  study: studyKeys,
  /** For a matrix, by each variant's name: its `models`, `prediction` and, under `transfer`, `trained_on`. */
  variants: z.record(z.string(), studyKeys).optional(),
  /** The names of the metrics that the study's plug-ins add, and the hash of the plug-ins' files and options. */
  plugins: z.strictObject({ metrics: z.array(z.string()), hash: z.string() }).optional(),
  /** For each task that read the user's files: their count, and the SHA-256 of their names and content. */
  inputs: z.array(z.strictObject({ title: z.string(), files: z.int(), hash: z.string() })),
  /** The versions of crashcart, Node.js and the libraries that compute results. */
  versions: z.record(z.string(), z.string()),
  /** The DAG. `step` is the activity's name, and `needs` holds the keys of the task's dependencies. */
  plan: z.array(
    z.strictObject({
      key: z.string(),
      step: z.string(),
      stage: z.enum(stages),
      title: z.string(),
      needs: z.array(z.string()),
    }),
  ),
});

/** What produced a results directory. It holds no timestamp, so the same study gives the same bytes. */
export type Manifest = Stored<typeof manifestSchema>;

/** Its format number is also that of `results.duckdb`. */
export const manifestFile = defineJsonFile('manifest.json', 1, manifestSchema);

export const getResultsDatabasePath = (directory: string): string => join(directory, 'results.duckdb');
