import { type InputBin, profileInputs } from '../lib/audits/drift/drift.ts';
import { inputBinsTable, inputMetricsTable } from '../lib/audits/drift/tables.ts';
import { defineActivity } from '../lib/dag/activity.ts';
import { queryRows, withDatabase } from '../lib/storage/database.ts';
import type { InputPath } from '../lib/storage/input-path.ts';
import { writeTable } from '../lib/storage/tables.ts';
import { openCohort, withPredictors } from './inputs.ts';

/** `baseline` is the baseline audit's results database, and `baselineKey` stands for its content. */
export const measureInputDriftActivity = defineActivity<{ baseline?: InputPath; baselineKey?: string }>()({
  name: 'measureInputDrift',
  stage: 'evaluate',
  version: 2,
  inputs: { cohort: 'one', imported: 'many' },
  tables: [inputBinsTable, inputMetricsTable],
  isModelIndependent: true,
  async run({ params: { baseline }, inputs, outputDirectory, signal }) {
    const baselineBins =
      baseline &&
      (await withDatabase({ file: baseline.location, readOnly: true }, (database) =>
        queryRows<InputBin>(database, `FROM ${inputBinsTable.name} ORDER BY variable, bin`),
      ));
    const importedInputs = await withPredictors(inputs.imported, signal, async (predictors) =>
      predictors.flatMap((predictor) => predictor.inputs),
    );
    const cohort = await openCohort(inputs.cohort);
    const { bins, metrics } = profileInputs(cohort.batch(), baselineBins, importedInputs, cohort.patients);
    await writeTable(outputDirectory, inputBinsTable, bins);
    await writeTable(outputDirectory, inputMetricsTable, metrics);
  },
});
