// The parts of a repair that follow training. `activities/repair.ts` measures what a repair changed.

import { cp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { mean } from 'd3-array';
import {
  selectValidationRecords,
  type WindowSamplingOptions,
} from '../lib/audits/hourly/training-windows.ts';
import { selectCensoringWeights } from '../lib/cohort/cohort.ts';
import { defineActivity } from '../lib/dag/activity.ts';
import { guardFile } from '../lib/learners/guard.ts';
import { offsetFile } from '../lib/learners/offset.ts';
import { getUnrepairedDirectory } from '../lib/learners/trained-predictor.ts';
import { createGuard, createSeverityScale, selectRepairedAttributes } from '../lib/repair/attributes.ts';
import { fitOffset, repairFrontierTable } from '../lib/repair/frontier.ts';
import type { CasesRepair, GuardRepair, OffsetRepair } from '../lib/repair/options.ts';
import { findAlertRateThreshold } from '../lib/statistics/alert-rate.ts';
import { computeAlertRate, computeConfusionMatrix } from '../lib/statistics/confusion.ts';
import { writeTable } from '../lib/storage/tables.ts';
import { loadCohortZones } from '../lib/test-cases/cohort-zones.ts';
import type { ZoneSettings } from '../lib/test-cases/zones.ts';
import { openCohortAndSplit, splitFile, withPredictor } from './inputs.ts';
import { thresholdsFile, validationFile } from './training.ts';

/** Sets a repaired model's thresholds to the baseline model's alert rate plus `extra_alerts`. */
export const keepAlertRateActivity = defineActivity<Pick<CasesRepair, 'extra_alerts'>>()({
  name: 'keepAlertRate',
  stage: 'train',
  version: 2,
  inputs: { calibrated: 'many', unrepaired: 'many', unrepairedThresholds: 'one' },
  async run({ params, inputs, outputDirectory }) {
    const { byInstance: baselineThresholds } = await thresholdsFile.read(inputs.unrepairedThresholds);
    const baselineAlertRates = (await Promise.all(inputs.unrepaired.map(validationFile.read))).map(
      ({ scores, targets, weights }, index) =>
        computeAlertRate(computeConfusionMatrix(baselineThresholds[index], scores, targets, weights)),
    );
    const maxAlertRate = (mean(baselineAlertRates) as number) + params.extra_alerts;
    const byInstance = (await Promise.all(inputs.calibrated.map(validationFile.read))).map(
      ({ scores, weights }) => findAlertRateThreshold(scores, maxAlertRate, weights),
    );
    await thresholdsFile.write(outputDirectory, { byInstance });
  },
});

/** Copies a predictor's artifact without its table parts, which the original publishes. */
async function copyPredictor(sourceDirectory: string, outputDirectory: string): Promise<void> {
  await cp(sourceDirectory, outputDirectory, { recursive: true });
  await rm(join(outputDirectory, 'tables'), { recursive: true, force: true });
}

export const addGuardActivity = defineActivity<{ repair: GuardRepair; zones: ZoneSettings }>()({
  name: 'addGuard',
  stage: 'train',
  version: 2,
  inputs: { cohort: 'one', split: 'one', predictor: 'one' },
  async run({ params: { repair, zones: zoneSettings }, inputs, outputDirectory }) {
    const { cohort, split } = await openCohortAndSplit(inputs);
    const zones = loadCohortZones(zoneSettings, cohort, split.train);
    await copyPredictor(inputs.predictor, outputDirectory);
    await guardFile.write(outputDirectory, createGuard(repair, zones, cohort.layout));
  },
});

/** Selects an offset's strength and threshold on the validation rows of `modelSplit`. Its artifact is not a predictor. */
export const fitOffsetActivity = defineActivity<{
  repair: OffsetRepair;
  zones: ZoneSettings;
  sampling?: WindowSamplingOptions;
}>()({
  name: 'fitOffset',
  stage: 'train',
  version: 1,
  inputs: { cohort: 'one', split: 'one', modelSplit: 'one', predictor: 'one' },
  tables: [repairFrontierTable],
  async run({ params: { repair, zones: zoneSettings, sampling }, inputs, outputDirectory, signal }) {
    const { cohort: sourceCohort, split } = await openCohortAndSplit(inputs);
    const modelSplit = await splitFile.read(inputs.modelSplit);
    const { cohort, rows } = selectValidationRecords(sourceCohort, modelSplit.validation, sampling);
    const attributes = selectRepairedAttributes(
      repair,
      loadCohortZones(zoneSettings, sourceCohort, split.train),
      cohort.layout,
    );
    const validation = {
      batch: cohort.batch(rows),
      labels: rows.map((row) => cohort.labels[row]),
      weights: selectCensoringWeights(cohort, rows),
    };
    const scale = createSeverityScale(attributes, validation.batch, repair.readings);
    const { offset, frontier } = await withPredictor(inputs.predictor, signal, (predictor) =>
      fitOffset(predictor, validation, scale, repair),
    );
    await offsetFile.write(outputDirectory, offset);
    await writeTable(outputDirectory, repairFrontierTable, frontier);
  },
});

export const addOffsetActivity = defineActivity()({
  name: 'addOffset',
  stage: 'train',
  version: 1,
  inputs: { predictor: 'one', offset: 'one' },
  async run({ inputs, outputDirectory }) {
    await copyPredictor(inputs.predictor, outputDirectory);
    await offsetFile.write(outputDirectory, await offsetFile.read(inputs.offset));
  },
});

/** Training on cases raises a model's scores above the true risk, so the unrepaired model continues to state the risk. */
export const addUnrepairedRiskActivity = defineActivity()({
  name: 'addUnrepairedRisk',
  stage: 'train',
  version: 1,
  inputs: { predictor: 'one', unrepaired: 'one' },
  async run({ inputs, outputDirectory }) {
    await copyPredictor(inputs.predictor, outputDirectory);
    await copyPredictor(inputs.unrepaired, getUnrepairedDirectory(outputDirectory));
  },
});
