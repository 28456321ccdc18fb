import { z } from 'zod';
import type { ThresholdedRisks } from '../lib/audits/deployment/intervention.ts';
import { listScenarioNotes } from '../lib/audits/deployment/notes.ts';
import { type Conditions, type ScenarioName, scenarioNames } from '../lib/audits/deployment/options.ts';
import { getSkipReason } from '../lib/audits/deployment/preconditions.ts';
import { scenarioSimulators, writeFindings } from '../lib/audits/deployment/scenarios.ts';
import { getFeatureHours } from '../lib/audits/deployment/simulation.ts';
import { summarizeScenario } from '../lib/audits/deployment/summary.ts';
import {
  deploymentCalibrationTable,
  deploymentHoldoutTable,
  deploymentIntervalsTable,
  deploymentNotesTable,
  deploymentTable,
} from '../lib/audits/deployment/tables.ts';
import { createTrainer, type TrainerOptions } from '../lib/audits/deployment/trainer.ts';
import type { TrialOptions } from '../lib/audits/deployment/trial/options.ts';
import { validateWardOptions } from '../lib/audits/deployment/ward.ts';
import { type ActivityDefinition, defineActivity } from '../lib/dag/activity.ts';
import { InputError } from '../lib/errors.ts';
import { openTaskLearner } from '../lib/learners/configure.ts';
import { defineJsonFile } from '../lib/storage/json-file.ts';
import { writeTable } from '../lib/storage/tables.ts';
import { predictWithThreshold } from './deployment-log.ts';
import { openCohort, openCohortAndSplit } from './inputs.ts';

export { adjustOutcomesActivity, checkLogActivity, correctPerformanceActivity } from './deployment-log.ts';
export { checkTrialActivity } from './deployment-trial.ts';

export const liveModelFile = defineJsonFile(
  'live-model.json',
  1,
  z.strictObject({
    rows: z.array(z.int()),
    scores: z.array(z.number()),
    risks: z.array(z.number()),
    priorities: z.array(z.number()).optional(),
    threshold: z.number(),
    inPoints: z.boolean().optional(),
  }),
);

/** Rows that the model did not score are NaN. */
async function openLiveModel(directory: string, cohortSize: number): Promise<ThresholdedRisks> {
  const { rows, scores, risks, priorities, ...alertRule } = await liveModelFile.read(directory);
  const scatterToCohort = (values: readonly number[]): Float64Array => {
    const valuesByRow = new Float64Array(cohortSize).fill(Number.NaN);
    for (const [index, row] of rows.entries()) valuesByRow[row] = values[index];
    return valuesByRow;
  };
  return {
    scores: scatterToCohort(scores),
    risks: scatterToCohort(risks),
    priorities: priorities && scatterToCohort(priorities),
    ...alertRule,
  };
}

export const checkScenariosActivity = defineActivity<{
  /** Absent unless the study names them. */
  scenarios?: readonly ScenarioName[];
  conditions: Conditions;
  alreadyLive: boolean;
  readsSequences?: true;
}>()({
  name: 'checkScenarios',
  stage: 'prepare',
  version: 2,
  inputs: { cohort: 'one' },
  tables: [deploymentNotesTable],
  validatesInput: true,
  async run({ params: { scenarios, conditions, alreadyLive, readsSequences }, inputs, outputDirectory }) {
    const cohort = await openCohort(inputs.cohort);
    if (readsSequences && !cohort.layout.channels.some(({ input }) => input))
      throw new InputError(
        '`deployment.model` reads measurements over time, and this cohort has one row per record. Choose a kind that takes a table, such as mlp or gradient-boosting.',
      );
    const notes = (scenarios ?? scenarioNames).flatMap((scenario) => {
      const skipReason = getSkipReason(scenario, cohort, conditions);
      if (skipReason && scenarios)
        throw new InputError(`The ${scenario} scenario cannot run on this cohort. ${skipReason}`);
      if (conditions.ward && !skipReason)
        validateWardOptions(cohort, conditions.ward, getFeatureHours(cohort, conditions, scenario));
      return listScenarioNotes(scenario, cohort, { skipped: skipReason, alreadyLive, conditions });
    });
    await writeTable(outputDirectory, deploymentNotesTable, notes);
  },
});

export const scoreLiveModelActivity = defineActivity()({
  name: 'scoreLiveModel',
  stage: 'train',
  version: 1,
  inputs: { cohort: 'one', split: 'one', predictor: 'one' },
  async run({ inputs, outputDirectory, ...context }) {
    const { cohort, split } = await openCohortAndSplit(inputs);
    const { score, risk, priority, threshold, inPoints } = await predictWithThreshold(
      inputs.predictor,
      cohort,
      split.test,
      context,
    );
    await liveModelFile.write(outputDirectory, {
      rows: [...split.test],
      scores: [...score],
      risks: [...risk],
      priorities: priority && [...priority],
      threshold,
      inPoints,
    });
  },
});

interface SimulationParams {
  readonly trainer: TrainerOptions;
  readonly conditions: Conditions;
  readonly seed: number;
  readonly replicate: number;
  readonly rates: readonly number[];
  readonly arms: readonly string[];
  readonly trial?: TrialOptions;
  readonly engine?: string;
}

const defineSimulation = (
  scenario: ScenarioName,
  name: string,
): ActivityDefinition<SimulationParams, { cohort: 'one'; imported: 'optional' }> => ({
  name,
  stage: scenario,
  version: 2,
  inputs: { cohort: 'one', imported: 'optional' },
  tables: [deploymentTable],
  async run({ params, inputs, outputDirectory, reportProgress, checkpoint }) {
    const cohort = await openCohort(inputs.cohort);
    const imported = inputs.imported ? await openLiveModel(inputs.imported, cohort.size) : undefined;
    openTaskLearner({ ...params.trainer, engine: params.engine });
    const simulation = { ...params, cohort, imported, trainer: createTrainer(params.trainer) };
    // `checkScenarios` reports the reason for a skipped scenario.
    const findings = getSkipReason(scenario, cohort, params.conditions)
      ? []
      : await scenarioSimulators[scenario](simulation, { reportProgress, checkpoint });
    await writeFindings(outputDirectory, scenario, params.replicate, findings);
  },
});

const defineSummary = (
  scenario: ScenarioName,
  name: string,
): ActivityDefinition<{ rates: readonly number[]; replicates: number }, { parts: 'many' }> => ({
  name,
  stage: scenario,
  version: 2,
  inputs: { parts: 'many' },
  tables: [deploymentIntervalsTable, deploymentCalibrationTable, deploymentHoldoutTable],
  run: ({ params, inputs, outputDirectory, tempDirectory, signal }) =>
    summarizeScenario(inputs.parts, outputDirectory, { scenario, ...params }, { tempDirectory, signal }),
});

export const simulateRetrainingActivity = defineSimulation('retraining', 'simulateRetraining');
export const summarizeRetrainingActivity = defineSummary('retraining', 'summariseRetraining');

export const simulateFutureModelActivity = defineSimulation('future-model', 'simulateFutureModel');
export const summarizeFutureModelActivity = defineSummary('future-model', 'summariseFutureModel');

export const simulateConcurrentModelsActivity = defineSimulation('concurrent', 'simulateConcurrentModels');
export const summarizeConcurrentModelsActivity = defineSummary('concurrent', 'summariseConcurrentModels');
