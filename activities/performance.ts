import { computeCaseMixGaps } from '../lib/audits/performance/case-mix.ts';
import { computeDecisionCurve } from '../lib/audits/performance/decision-curve.ts';
import { measureImportance } from '../lib/audits/performance/importance.ts';
import { computeOperatingCurve } from '../lib/audits/performance/operating-curve.ts';
import {
  decisionCurveTable,
  importanceTable,
  operatingCurveTable,
} from '../lib/audits/performance/tables.ts';
import { computeCharacteristics } from '../lib/cohort/characteristics.ts';
import { type SplitName, selectCensoringWeights } from '../lib/cohort/cohort.ts';
import { cohortSummaryFile, readCohortValues } from '../lib/cohort/cohort-files.ts';
import { cohortCharacteristics } from '../lib/cohort/tables.ts';
import { defineActivity } from '../lib/dag/activity.ts';
import { createEvaluationSet } from '../lib/evaluation/evaluation-set.ts';
import { bootstrapSamples, comparePerformance } from '../lib/evaluation/intervals.ts';
import { listBootstrapOnlyMetricNames } from '../lib/evaluation/metrics.ts';
import { measurePerformance, performanceTable, predictionsTable } from '../lib/evaluation/performance.ts';
import { predictRows } from '../lib/evaluation/predict-rows.ts';
import {
  calibrationTable,
  caseMixTable,
  comparisonsTable,
  intervalsTable,
  subgroupPerformanceTable,
} from '../lib/evaluation/tables.ts';
import {
  filterTestScores,
  readPairedScores,
  readTestScores,
  testRowsFile,
} from '../lib/evaluation/test-scores.ts';
import type { BootstrapSettings } from '../lib/statistics/bootstrap.ts';
import { type TableRow, writeTable } from '../lib/storage/tables.ts';
import { openCohort, openCohortAndSplit, withPredictor } from './inputs.ts';
import { subgroupsFile } from './subgroups.ts';

export { compareCorrectedModelsActivity, correctEstimatesActivity } from './corrected-estimates.ts';

type BootstrapParams = Omit<BootstrapSettings, 'reportProgress'>;

export const scorePatientsActivity = defineActivity<{ splits: readonly SplitName[] }>()({
  name: 'scorePatients',
  stage: 'evaluate',
  version: 3,
  inputs: { cohort: 'one', split: 'one', predictor: 'one' },
  tables: [predictionsTable, performanceTable],
  async run({ params, inputs, outputDirectory, reportProgress, signal }) {
    const { cohort, split: rowsBySplit } = await openCohortAndSplit(inputs);
    const predictions: TableRow<typeof predictionsTable>[] = [];
    const performance: TableRow<typeof performanceTable>[] = [];
    await withPredictor(inputs.predictor, signal, async (predictor) => {
      const { threshold, inPoints } = predictor;
      let hasPriority: true | undefined;
      for (const split of params.splits) {
        const rows = rowsBySplit[split];
        const { score, risk, priority } = await predictRows(predictor, cohort, rows, (scoredCount) =>
          reportProgress((predictions.length + scoredCount) / cohort.size),
        );
        if (priority) hasPriority = true;
        const labels = rows.map((row) => cohort.labels[row]);
        const weights = selectCensoringWeights(cohort, rows);
        for (const [index, row] of rows.entries()) {
          const record = cohort.ids[row];
          predictions.push({
            record,
            split,
            label: labels[index],
            weight: weights?.[index] ?? null,
            score: score[index],
            risk: risk[index],
            priority: (priority ?? risk)[index],
          });
        }
        const metrics = measurePerformance({ score, risk, priority, inPoints }, labels, threshold, weights);
        for (const [metric, value] of Object.entries(metrics)) performance.push({ split, metric, value });
      }
      await testRowsFile.write(outputDirectory, {
        threshold,
        inPoints,
        hasPriority,
        rows: [...rowsBySplit.test],
      });
    });
    await writeTable(outputDirectory, predictionsTable, predictions);
    await writeTable(outputDirectory, performanceTable, performance);
  },
});

export const bootstrapPerformanceActivity = defineActivity<BootstrapParams>()({
  name: 'bootstrapPerformance',
  stage: 'evaluate',
  version: 2,
  inputs: { cohort: 'one', subgroups: 'one', scored: 'one' },
  tables: [
    performanceTable,
    intervalsTable,
    calibrationTable,
    decisionCurveTable,
    operatingCurveTable,
    caseMixTable,
    subgroupPerformanceTable,
  ],
  async run({ params, inputs, outputDirectory, reportProgress }) {
    const cohort = await openCohort(inputs.cohort);
    const testScores = await readTestScores(inputs.scored);
    const { subgroups } = await subgroupsFile.read(inputs.subgroups);
    const scoredSubgroups = subgroups
      .map(({ rows, ...subgroup }) => ({ subgroup, scores: filterTestScores(testScores, rows) }))
      .filter(({ scores }) => scores.rows.length > 0);
    const samples = [testScores, ...scoredSubgroups.map(({ scores }) => scores)].map((predictions) => ({
      predictions,
      evaluationSet: createEvaluationSet(cohort, predictions.rows),
    }));
    const [{ estimates, calibration }, ...subgroupResults] = bootstrapSamples(samples, {
      ...params,
      reportProgress,
    });
    const intervals = estimates.map((estimate) => ({ split: 'test', ...estimate }));
    await writeTable(outputDirectory, intervalsTable, intervals);
    await writeTable(
      outputDirectory,
      performanceTable,
      intervals.filter(({ metric }) => listBootstrapOnlyMetricNames().includes(metric)),
    );
    await writeTable(outputDirectory, calibrationTable, calibration);
    const { labels, patients } = samples[0].evaluationSet;
    const weights = selectCensoringWeights(cohort, testScores.rows);
    await writeTable(
      outputDirectory,
      decisionCurveTable,
      computeDecisionCurve(testScores, labels, weights, patients),
    );
    const indexByRow = new Map(testScores.rows.map((row, index) => [row, index]));
    const testSubgroups = scoredSubgroups.map(({ subgroup, scores }) => ({
      ...subgroup,
      indices: scores.rows.map((row) => indexByRow.get(row) as number),
    }));
    const curve = computeOperatingCurve(testScores, { labels, patients }, testSubgroups, weights);
    await writeTable(outputDirectory, operatingCurveTable, curve);
    await writeTable(
      outputDirectory,
      caseMixTable,
      computeCaseMixGaps(testScores, labels, testSubgroups, weights),
    );
    const subgroupRows = scoredSubgroups.flatMap(({ subgroup }, index) =>
      subgroupResults[index].estimates.map((estimate) => ({ ...subgroup, ...estimate })),
    );
    await writeTable(outputDirectory, subgroupPerformanceTable, subgroupRows);
  },
});

/** `scored` and `other` hold the instances of two models, which are compared on the rows that both scored. */
export const compareModelsActivity = defineActivity<BootstrapParams>()({
  name: 'compareModels',
  stage: 'evaluate',
  version: 2,
  inputs: { cohort: 'one', scored: 'many', other: 'many' },
  tables: [comparisonsTable],
  async run({ params, inputs, outputDirectory, reportProgress }) {
    const cohort = await openCohort(inputs.cohort);
    const [scores, otherScores] = await readPairedScores(inputs.scored, inputs.other);
    const evaluationSet = createEvaluationSet(cohort, scores[0].rows);
    const comparisons = comparePerformance(scores, otherScores, evaluationSet, { ...params, reportProgress });
    await writeTable(outputDirectory, comparisonsTable, comparisons);
  },
});

export const measureImportanceActivity = defineActivity<{ seed: number }>()({
  name: 'measureImportance',
  stage: 'evaluate',
  version: 1,
  inputs: { cohort: 'one', split: 'one', predictor: 'one' },
  tables: [importanceTable],
  async run({ params, inputs, outputDirectory, reportProgress, signal }) {
    const { cohort, split } = await openCohortAndSplit(inputs);
    const rows = await withPredictor(inputs.predictor, signal, (predictor) =>
      measureImportance(predictor, cohort, split.test, params.seed, { reportProgress }),
    );
    await writeTable(outputDirectory, importanceTable, rows);
  },
});

export const summarizeCharacteristicsActivity = defineActivity()({
  name: 'summarizeCharacteristics',
  stage: 'evaluate',
  version: 1,
  inputs: { cohort: 'one' },
  tables: [cohortCharacteristics],
  isModelIndependent: true,
  async run({ inputs, outputDirectory }) {
    const values = await readCohortValues(inputs.cohort, await cohortSummaryFile.read(inputs.cohort));
    await writeTable(
      outputDirectory,
      cohortCharacteristics,
      computeCharacteristics(await openCohort(inputs.cohort), values),
    );
  },
});
