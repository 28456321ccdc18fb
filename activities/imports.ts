import {
  selectValidationRecords,
  type WindowSamplingOptions,
} from '../lib/audits/hourly/training-windows.ts';
import { defineActivity } from '../lib/dag/activity.ts';
import { measureScoreCoverage, scoreCoverageTable } from '../lib/evaluation/score-coverage.ts';
import type { Grouping } from '../lib/evaluation/subgroups.ts';
import { importedModelsTable } from '../lib/evaluation/tables.ts';
import { type FeedSettings, importedInputsTable } from '../lib/importers/feed.ts';
import { type ImportedModel, importers } from '../lib/importers/index.ts';
import { storeImport } from '../lib/importers/stored-import.ts';
import { selectAuditedRows, validateImportedModel } from '../lib/importers/validation.ts';
import { writeTable } from '../lib/storage/tables.ts';
import { splitAlertRate } from '../lib/study/model-options.ts';
import { NO_ROWS, openCohortAndSplit, splitFile } from './inputs.ts';

/** Its artifact is a predictor, and also a split whose test rows are the only ones that may evaluate the model. */
export const importModelActivity = defineActivity<{
  model: ImportedModel;
  eventLabel?: string;
  feed?: FeedSettings;
  /** The subgroups in which unscored records are counted. */
  groupings?: readonly Grouping[];
  sampling?: WindowSamplingOptions;
}>()({
  name: 'importModel',
  stage: 'train',
  version: 2,
  inputs: { cohort: 'one', split: 'one' },
  tables: [importedModelsTable, importedInputsTable, scoreCoverageTable],
  validatesInput: true,
  async run({
    params: { model: entry, eventLabel, feed, groupings = [], sampling },
    inputs,
    outputDirectory,
    signal,
  }) {
    const { cohort, split } = await openCohortAndSplit(inputs);
    const { model, alertRate } = splitAlertRate(entry);
    const context = { layout: cohort.layout, eventLabel };
    const scorer = await importers.get(model.kind).open(model, { ...context, signal });
    const validation = await validateImportedModel(
      scorer,
      { ...model, alertRate },
      cohort,
      split,
      feed,
      (rows) => selectValidationRecords(cohort, rows, sampling),
    ).finally(() => scorer.close?.());

    await storeImport(outputDirectory, { ...model, threshold: validation.threshold }, context, validation);
    await splitFile.write(outputDirectory, { ...validation.split, train: NO_ROWS });
    await writeTable(
      outputDirectory,
      importedInputsTable,
      validation.feed.map((row) => ({ ...row, unscored: validation.unscoredRecordCount })),
    );
    const scoredRows = [...validation.split.validation, ...validation.split.test];
    await writeTable(
      outputDirectory,
      scoreCoverageTable,
      measureScoreCoverage(
        cohort,
        selectAuditedRows(cohort, { ...model, alertRate }, split),
        scoredRows,
        groupings,
      ),
    );
    await writeTable(outputDirectory, importedModelsTable, [
      {
        kind: model.kind,
        scale: model.scale,
        recalibrated: model.recalibrate,
        records: validation.split.test.length,
        records_before_cutoff: validation.preCutoffRecordCount,
        reference_rows: validation.reference?.rows ?? 0,
        largest_reference_gap: validation.reference?.maxAbsoluteError ?? null,
      },
    ]);
  },
});
