import type { RecordBatch } from '../cohort/records.ts';
import { type ConformanceCheck, predictorChecks } from '../learners/conformance/predictor-checks.ts';
import { generateSampleRecords } from '../learners/conformance/sample-records.ts';
import type { Predictor } from '../learners/predictor.ts';
import type { AuditOptions, Importer } from './importer.ts';
import { createImportedPredictor } from './predictor.ts';

/**
 * Creates the `predictorChecks` for a model that an importer opens. The importer need not be registered.
 *
 * @param importer - The importer under test.
 * @param options - The model's keys in a study, without `kind`.
 * @param batch - Records that the model can score. Default: synthetic records with `heart-rate` and `age`.
 * @returns Named checks for any test runner.
 * @example
 * ```ts
 * for (const { name, run } of importerChecks(myImporter, { path: 'model.json', threshold: 0.3 })) it(name, run);
 * ```
 */
export function importerChecks(
  importer: Importer,
  options: object,
  batch: RecordBatch = generateSampleRecords('test', 100).batch,
): ConformanceCheck[] {
  async function open(): Promise<Predictor> {
    const parsed = importer.options.parse(options);
    return createImportedPredictor(
      await importer.open(parsed, { layout: batch.layout }),
      parsed as AuditOptions,
    );
  }
  return predictorChecks({ open, batch });
}
