// The activities that several audits of test cases share.
import { defineActivity } from '../lib/dag/activity.ts';
import { subgroupResponsivenessTable } from '../lib/evaluation/tables.ts';
import { selectEligibleRows } from '../lib/importers/validation.ts';
import type { InputPath } from '../lib/storage/input-path.ts';
import { readTable, writeTable } from '../lib/storage/tables.ts';
import { saveCaseSet } from '../lib/test-cases/case-set.ts';
import { readCountedZones } from '../lib/test-cases/cohort-zones.ts';
import { designCases } from '../lib/test-cases/design.ts';
import type { ResponsivenessOptions } from '../lib/test-cases/options.ts';
import type { BaseRecordResult } from '../lib/test-cases/score.ts';
import { createSubgroupEvaluator } from '../lib/test-cases/subgroups.ts';
import { baseRecordFlowTable, baseRecordResultsTable } from '../lib/test-cases/tables.ts';
import { openCohort, openCohortAndSplit } from './inputs.ts';
import { subgroupsFile } from './subgroups.ts';

export const readBaseRecordResults = (directory: string): Promise<BaseRecordResult[]> =>
  readTable(directory, baseRecordResultsTable) as Promise<BaseRecordResult[]>;

export const generateCasesActivity = defineActivity<{
  options: ResponsivenessOptions;
  seed: number;
  paper: boolean;
  /** No base record may be one on which an imported model was trained. */
  trainedUntil?: string;
  /** Whether base records come from every split, instead of the test split. */
  usesAllRecords?: boolean;
  /** The baseline audit's results database, and the key that stands for its content. */
  baseline?: { database: InputPath; key?: string };
}>()({
  name: 'generateCases',
  stage: 'cases',
  version: 2,
  inputs: { cohort: 'one', split: 'one' },
  tables: [baseRecordFlowTable],
  async run({
    params: { options, trainedUntil, usesAllRecords, baseline, ...settings },
    inputs,
    outputDirectory,
    ...context
  }) {
    const { cohort, split } = await openCohortAndSplit(inputs);
    const eligibleRows = new Set(selectEligibleRows(cohort, { trained_until: trainedUntil }));
    const test = usesAllRecords
      ? Int32Array.from(eligibleRows)
      : split.test.filter((row) => eligibleRows.has(row));
    const { cases, flow } = await designCases(cohort, { ...split, test }, options, {
      ...settings,
      baselineZones: baseline && (await readCountedZones(baseline.database.location)),
      ...context,
    });
    await saveCaseSet(outputDirectory, cases);
    const allRecordsSource = trainedUntil ? `records after ${trainedUntil}` : 'all records';
    const source = usesAllRecords ? allRecordsSource : 'split';
    const flowRows = flow.map((step) => ({
      ...step,
      source,
      ...(usesAllRecords && step.criterion === 'in the test split' && { criterion: 'in any split' }),
    }));
    await writeTable(outputDirectory, baseRecordFlowTable, flowRows);
  },
});

export const summarizeBySubgroupActivity = defineActivity<{ seed: number }>()({
  name: 'summariseResponsivenessBySubgroup',
  stage: 'responsiveness',
  version: 2,
  inputs: { cohort: 'one', subgroups: 'one', scored: 'one' },
  tables: [subgroupResponsivenessTable],
  async run({ params: { seed }, inputs, outputDirectory }) {
    const { ids, patients } = await openCohort(inputs.cohort);
    const evaluateSubgroup = createSubgroupEvaluator(await readBaseRecordResults(inputs.scored), seed);
    const { subgroups } = await subgroupsFile.read(inputs.subgroups);
    const subgroupRows = subgroups.map(({ rows, ...subgroup }) => ({
      ...subgroup,
      ...evaluateSubgroup(new Map(rows.map((row) => [ids[row], patients[row]]))),
    }));
    await writeTable(outputDirectory, subgroupResponsivenessTable, subgroupRows);
  },
});
