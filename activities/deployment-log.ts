// The activities for a cohort whose extract logs a live model.
import { mean } from 'd3-array';
import { z } from 'zod';
import {
  type AuditedPredictions,
  type CorrectionInput,
  estimateCorrectedPerformance,
} from '../lib/audits/deployment/corrected-performance.ts';
import { gatherValues, selectLogRows } from '../lib/audits/deployment/log.ts';
import { mitigations } from '../lib/audits/deployment/mitigations/index.ts';
import type { MitigationInput } from '../lib/audits/deployment/mitigations/mitigation.ts';
import { readDeploymentLog } from '../lib/audits/deployment/read-log.ts';
import { correctedPerformanceTable } from '../lib/audits/deployment/tables.ts';
import { windowsFile } from '../lib/audits/hourly/training-windows.ts';
import { type Cohort, selectCensoringWeights } from '../lib/cohort/cohort.ts';
import { type ActivityContext, defineActivity } from '../lib/dag/activity.ts';
import type { LogColumns } from '../lib/data-sources/tabular/log-columns.ts';
import { InputError } from '../lib/errors.ts';
import { predictRows } from '../lib/evaluation/predict-rows.ts';
import { fitEncoder } from '../lib/features/encoders.ts';
import type { Dataset, Learner } from '../lib/learners/learner.ts';
import { defineJsonFile } from '../lib/storage/json-file.ts';
import { writeTable } from '../lib/storage/tables.ts';
import { NO_ROWS, openCohort, openCohortAndSplit, splitFile, withPredictor } from './inputs.ts';

export const RESAMPLE_COUNT = 400;
const numbers = z.array(z.number());

/** Indexed by cohort row. `reliability` multiplies the weights in training, if the learner takes weights. */
export const adjustmentFile = defineJsonFile(
  'adjustment.json',
  1,
  z.strictObject({ targets: numbers, weights: numbers, reliability: numbers }),
);

/**
 * Opens a model's training targets: the recorded outcomes, or those that a mitigation wrote to `directory`. The
 * sample weights include the censoring weights, scaled to a mean of 1 so that they do not weaken regularization.
 */
export async function openTargets(
  cohort: Cohort,
  directory: string | undefined,
  { capabilities }: Learner,
): Promise<(rows: Int32Array, splitName: 'train' | 'validation') => Omit<Dataset, 'features'>> {
  const adjustment = directory ? await adjustmentFile.read(directory) : undefined;
  return (rows, splitName) => {
    const targets = Float64Array.from(rows, (row) => (adjustment?.targets ?? cohort.labels)[row]);
    const censoringWeights = selectCensoringWeights(cohort, rows);
    const meanWeight = mean(censoringWeights ?? []) ?? 1;
    const sampleWeights = censoringWeights?.map((weight) => weight / meanWeight);
    if (!adjustment || !capabilities.includes('weights')) return { targets, sampleWeights };
    const { weights, reliability } = adjustment;
    const getWeight = (row: number, index: number): number =>
      weights[row] * (splitName === 'train' ? reliability[row] : 1) * (sampleWeights?.[index] ?? 1);
    return { targets, sampleWeights: Float64Array.from(rows, getWeight) };
  };
}

export function createMitigationInput(
  cohort: Cohort,
  columns: LogColumns,
  rows: Int32Array,
  seed: number,
): MitigationInput {
  const batch = cohort.batch(rows);
  return {
    log: selectLogRows(readDeploymentLog(cohort, columns), rows),
    features: fitEncoder(batch, { shape: 'table', imputation: 'mean' }).encode(batch),
    times: gatherValues(cohort.admitted, rows),
    patients: gatherValues(cohort.patients, rows),
    seed: [seed, 'log'],
  };
}

/** Returns the log of the whole cohort, from which the effect of treatment is estimated. */
export const createCorrectionInput = (
  cohort: Cohort,
  columns: LogColumns,
  seed: number,
): CorrectionInput => ({
  ...createMitigationInput(cohort, columns, Int32Array.from(cohort.labels.keys()), seed),
  censoringWeights: cohort.censoring?.weights,
});

/** Scores `rows` with the predictor in `directory`. */
export function predictWithThreshold(
  directory: string,
  cohort: Cohort,
  rows: Int32Array,
  { reportProgress, signal }: Pick<ActivityContext, 'reportProgress' | 'signal'>,
): Promise<AuditedPredictions> {
  return withPredictor(directory, signal, async (predictor) => {
    const predictions = await predictRows(predictor, cohort, rows, (count) =>
      reportProgress(count / rows.length),
    );
    return { ...predictions, threshold: predictor.threshold, inPoints: predictor.inPoints, rows };
  });
}

/** It writes nothing: it lets `check` reject an invalid log. */
export const checkLogActivity = defineActivity<LogColumns>()({
  name: 'checkLog',
  stage: 'prepare',
  version: 1,
  inputs: { cohort: 'one' },
  validatesInput: true,
  async run({ params, inputs }) {
    readDeploymentLog(await openCohort(inputs.cohort), params);
  },
});

/** Its artifact is also a split, without the rows that the mitigation excludes. With `windows`, the rows are those windows. */
export const adjustOutcomesActivity = defineActivity<{ log: LogColumns; mitigation: string; seed: number }>()(
  {
    name: 'adjustOutcomes',
    stage: 'train',
    version: 2,
    inputs: { cohort: 'one', split: 'one', windows: 'optional' },
    async run({ params: { log, mitigation, seed }, inputs, outputDirectory }) {
      const { cohort, split } = await openCohortAndSplit(inputs);
      const rows = Int32Array.from([...split.train, ...split.validation]);
      const adjustment = await mitigations
        .get(mitigation)
        .adjust(createMitigationInput(cohort, log, rows, seed));
      if (adjustment.flag)
        throw new InputError(
          `The mitigation ${mitigation} returns \`flag\`, which a model's \`mitigation\` does not support. List it under \`deployment.mitigations\` instead.`,
        );
      // A window takes the weight of its stay, and keeps its own label.
      const windows = inputs.windows ? await windowsFile.read(inputs.windows) : undefined;
      if (windows && adjustment.targets)
        throw new InputError(
          `The mitigation ${mitigation} changes labels, so it cannot run under \`prediction\`.`,
        );
      const scatterValues = (
        values: Float64Array | undefined,
        getDefault: (row: number) => number,
      ): number[] => {
        const valuesByRow = Array.from({ length: cohort.size }, (_, row) => getDefault(row));
        for (const [index, value] of values?.entries() ?? []) valuesByRow[rows[index]] = value;
        return windows?.rows.map((row) => valuesByRow[row]) ?? valuesByRow;
      };
      const targets = windows?.labels ?? scatterValues(adjustment.targets, (row) => cohort.labels[row]);
      const weights = scatterValues(adjustment.weights, () => 1);
      const reliability = scatterValues(adjustment.reliability, () => 1);
      await adjustmentFile.write(outputDirectory, { targets, weights, reliability });
      const hasWeight = (row: number): boolean => weights[row] > 0;
      const { train, validation } = inputs.windows ? await splitFile.read(inputs.windows) : split;
      await splitFile.write(outputDirectory, {
        train: train.filter(hasWeight),
        validation: validation.filter(hasWeight),
        test: NO_ROWS,
      });
    },
  },
);

export const correctPerformanceActivity = defineActivity<{ log: LogColumns; seed: number }>()({
  name: 'correctPerformance',
  stage: 'evaluate',
  version: 2,
  inputs: { cohort: 'one', split: 'one', predictor: 'one' },
  tables: [correctedPerformanceTable],
  async run({ params: { log, seed }, inputs, outputDirectory, reportProgress, signal }) {
    const { cohort, split } = await openCohortAndSplit(inputs);
    const predictions = await predictWithThreshold(inputs.predictor, cohort, split.test, {
      reportProgress: () => reportProgress(0),
      signal,
    });
    const input = createCorrectionInput(cohort, log, seed);
    const settings = { resamples: RESAMPLE_COUNT, confidence: 0.95, seed: input.seed, reportProgress };
    const rows = await estimateCorrectedPerformance(input, log, predictions, settings);
    await writeTable(outputDirectory, correctedPerformanceTable, rows);
  },
});
