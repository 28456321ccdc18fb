import { z } from 'zod';
import { InputError } from '../errors.ts';
import type { Predictor } from '../learners/predictor.ts';
import { defineCategory } from '../registry.ts';
import { commandImporter } from './command.ts';
import { formulaImporter } from './formula/importer.ts';
import { httpImporter } from './http.ts';
import type { AuditOptions, ImportContext, Importer } from './importer.ts';
import { lightgbmImporter } from './lightgbm/importer.ts';
import { news2Importer } from './news2.ts';
import { onnxImporter } from './onnx/importer.ts';
import { createImportedPredictor } from './predictor.ts';
import { scoreColumnImporter } from './score-column.ts';
import { scoreLogImporter } from './score-log.ts';
import { scoresImporter } from './scores.ts';
import { tfjsImporter } from './tfjs/importer.ts';
import { xgboostImporter } from './xgboost.ts';

/** Every kind of model that crashcart audits without training it. */
export const importers = defineCategory<Importer>('importer');

importers.register(
  onnxImporter,
  xgboostImporter,
  lightgbmImporter,
  tfjsImporter,
  formulaImporter,
  news2Importer,
  commandImporter,
  httpImporter,
  scoresImporter,
  scoreColumnImporter,
  scoreLogImporter,
);

/** An imported model's entry in a study, including the options of its `kind`. */
export type ImportedModel = AuditOptions & { readonly kind: string; readonly name?: string } & Readonly<
    Record<string, unknown>
  >;

/**
 * Opens a model that was trained elsewhere as a `Predictor`, without a study or a Temporal server.
 *
 * @param entry - The model's `kind` and options, as in a study's `models` list. Paths are relative to the working
 *   directory. `reference` and `recalibrate` are not supported, because they require a study's cohort.
 * @param context - The `layout` of the records to score and, optionally, the cohort's `eventLabel` and an abort `signal`.
 * @returns The predictor. Call its `close` method, if it has one, to release its process or session.
 * @throws InputError if the options are invalid or the model's inputs do not match `context.layout`.
 * @example
 * ```ts
 * const entry = { kind: 'onnx', path: 'model.onnx', threshold: 0.3 };
 * const model = await importModel(entry, { layout: cohort.layout });
 * const { risk } = await model.predict(cohort.batch());
 * await model.close?.();
 * ```
 */
export async function importModel(
  entry: { readonly kind: string; readonly [option: string]: unknown },
  context: ImportContext,
): Promise<Predictor> {
  const { kind, name: _, ...options } = entry;
  const importer = importers.get(kind);
  const { data, error } = importer.options.safeParse(options);
  if (!data) throw new InputError(z.prettifyError(error));
  if (data.reference || data.recalibrate)
    throw new InputError('`reference` and `recalibrate` require a cohort. Use them in a study.');
  return createImportedPredictor(await importer.open(data, context), data as AuditOptions);
}
