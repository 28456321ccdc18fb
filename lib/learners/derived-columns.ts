// Wraps a model that reads columns derived from the encoder's columns, as a monotone repair requires.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { type Column, columnRoles, type Features } from '../features/features.ts';
import { defineJsonFile } from '../storage/json-file.ts';
import type { Model } from './learner.ts';

export interface DerivedColumn {
  readonly column: Column;
  /** Indices of the encoded columns that are summed. */
  readonly sources: readonly number[];
  /** If present, the column's value is `max(0, side * (sum - knot))` instead of the sum. */
  readonly hinge?: { readonly knot: number; readonly side: 1 | -1 };
  /** If present, the model's output is constrained never to decrease with the column's value. */
  readonly rising?: true;
}

const derivedColumnSchema = z.strictObject({
  column: z.strictObject({
    name: z.string(),
    variable: z.string(),
    role: z.enum(columnRoles),
    category: z.string().optional(),
    centre: z.number(),
    scale: z.number(),
  }),
  sources: z.array(z.int().min(0)),
  hinge: z.strictObject({ knot: z.number(), side: z.literal([1, -1]) }).optional(),
  rising: z.literal(true).optional(),
});

export const derivedColumnsFile = defineJsonFile(
  'derived-columns.json',
  1,
  z.strictObject({ derived: z.array(derivedColumnSchema) }),
);

/** Returns a view of `features` with the `derived` columns. Missing values propagate. */
export function deriveFeatures(features: Features, derived: readonly DerivedColumn[]): Features {
  const values = new Float32Array(derived.length);
  const firstSources = Int32Array.from(derived, ({ sources }) => sources[0]);
  const computedColumns = [...derived.entries()].filter(
    ([, { sources, hinge }]) => hinge || sources.length > 1,
  );
  function readRow(rowIndex: number): Float32Array {
    const sourceRow = features.row(rowIndex);
    for (let columnIndex = 0; columnIndex < firstSources.length; columnIndex++)
      values[columnIndex] = sourceRow[firstSources[columnIndex]];
    for (const [columnIndex, { sources, hinge }] of computedColumns) {
      for (let sourceIndex = 1; sourceIndex < sources.length; sourceIndex++)
        values[columnIndex] += sourceRow[sources[sourceIndex]];
      if (hinge) values[columnIndex] = Math.max(0, hinge.side * (values[columnIndex] - hinge.knot));
    }
    return values;
  }
  return {
    rowCount: features.rowCount,
    timeStepCount: 1,
    columns: derived.map(({ column }) => column),
    row: readRow,
  };
}

/** Adapts a `model` that was fitted on the `derived` columns, so that it takes the encoder's columns. */
export const wrapWithDerivedColumns = (model: Model, derived: readonly DerivedColumn[]): Model => ({
  predictProba: (features) => model.predictProba(deriveFeatures(features, derived)),
  async save(directory) {
    await model.save(directory);
    await derivedColumnsFile.write(directory, { derived });
  },
});

/** Wraps `model` with the derived columns saved in `directory`, if there are any. */
export async function applySavedDerivedColumns(directory: string, model: Model): Promise<Model> {
  if (!existsSync(join(directory, derivedColumnsFile.fileName))) return model;
  return wrapWithDerivedColumns(model, (await derivedColumnsFile.read(directory)).derived);
}
