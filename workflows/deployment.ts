import { range } from 'd3-array';
import {
  checkScenariosActivity,
  checkTrialActivity,
  scoreLiveModelActivity,
  simulateConcurrentModelsActivity,
  simulateFutureModelActivity,
  simulateRetrainingActivity,
  summarizeConcurrentModelsActivity,
  summarizeFutureModelActivity,
  summarizeRetrainingActivity,
} from '../activities/deployment.ts';
import { mitigations } from '../lib/audits/deployment/mitigations/index.ts';
import type { ScenarioName } from '../lib/audits/deployment/options.ts';
import { FIXED_ALERT_RATE, NEVER_RETRAINED } from '../lib/audits/deployment/simulation.ts';
import { type DeploymentOptions, resolveSweep, type Sweep } from '../lib/audits/deployment/study-options.ts';
import type { DagNode } from '../lib/dag/builder.ts';
import { InputError } from '../lib/errors.ts';
import { configureLearner, createFileLister } from '../lib/learners/configure.ts';
import type { DagContext, ModelNodes } from './context.ts';
import { getLogColumns } from './deployment-log.ts';

// The scenarios train their own models, so `pipeline.ts` adds them once for each cohort. This part audits the study's.
export { addCorrectedPerformance as defineDag } from './deployment-log.ts';

/** `liveModelKey` is the option that names an imported model as the scenario's live model. */
const scenarios = {
  retraining: {
    simulate: simulateRetrainingActivity,
    summarize: summarizeRetrainingActivity,
    liveModelKey: 'frozen_model',
  },
  'future-model': {
    simulate: simulateFutureModelActivity,
    summarize: summarizeFutureModelActivity,
    liveModelKey: 'upstream_model',
  },
  concurrent: {
    simulate: simulateConcurrentModelsActivity,
    summarize: summarizeConcurrentModelsActivity,
    liveModelKey: undefined,
  },
} as const;

/** A cell is one arm's model in one round of one replicate, and gives about 85 result rows. */
const MAX_CELL_COUNT = 500_000;
const MAX_TASK_SECONDS = 8;

interface DeploymentContext extends DagContext {
  readonly models: readonly ModelNodes[];
  readonly options: DeploymentOptions;
  readonly sweep: Sweep;
}

/** Resolves the `deployment` section, if there is one, and adds the check of its scenarios against the cohort. */
export function prepareDeployment(
  context: DagContext,
  models: readonly ModelNodes[],
): DeploymentContext | undefined {
  const { dag, study, cohort } = context;
  if (!study.deployment) return undefined;
  const sweep = resolveSweep(study.deployment, study.protocol);
  const { trial } = study.deployment;
  const options: DeploymentOptions = trial
    ? { ...study.deployment, scenarios: ['retraining'] }
    : study.deployment;
  if (trial)
    dag.add(checkTrialActivity, {
      title: 'check the arms of the trial',
      params: trial,
      inputs: { cohort },
      cost: 0.2,
    });
  const alreadyLive = options.already_live || getLogColumns(study) !== undefined;
  const readsSequences =
    configureLearner(sweep.trainer.kind, sweep.trainer.options ?? {}).input === 'sequence';
  dag.add(checkScenariosActivity, {
    title: 'check the deployment scenarios',
    params: {
      scenarios: options.scenarios,
      conditions: sweep.conditions,
      alreadyLive,
      readsSequences: readsSequences || undefined,
    },
    inputs: { cohort },
    labels: { model: sweep.name },
    cost: 0.2,
  });
  return { ...context, models, options, sweep };
}

/** Adds an imported model's risks for the records that it was not trained on. */
function addLiveModel({ dag, cohort, models }: DeploymentContext, name: string): DagNode {
  const { instances, options } = models.find((model) => model.name === name) ?? {};
  const { predictor, split } = instances?.[0] ?? {};
  if (!predictor || !split)
    throw new InputError(`deployment: no imported model is called "${name}". Add it to \`models\`.`);
  // The patients used for recalibration would get no score, and so no treatment.
  if (options?.recalibrate)
    throw new InputError(`deployment: "${name}" goes live as it was deployed. Remove its \`recalibrate\`.`);
  if (options?.trained_on_split)
    throw new InputError(
      `deployment: "${name}" has \`trained_on_split\`, so it cannot go live for most of the cohort. Train it on the earliest records, and give \`trained_until\`.`,
    );
  return dag.add(scoreLiveModelActivity, {
    title: `score ${name} as a live model`,
    params: null,
    inputs: { cohort, split, predictor },
    labels: { model: name },
  });
}

/** Adds a scenario's replicates and their summary, unless `deployment.scenarios` omits it. */
export function addScenario(context: DeploymentContext, scenario: ScenarioName): void {
  const { dag, study, cohort, options, sweep } = context;
  if (options.scenarios && !options.scenarios.includes(scenario)) return;
  const { simulate, summarize, liveModelKey } = scenarios[scenario];
  const liveModelName = liveModelKey && options[liveModelKey];
  const imported = liveModelName ? addLiveModel(context, liveModelName) : undefined;
  const { trainer, conditions, rates } = sweep;
  const { replicates, trial } = options;
  const labels = { model: sweep.name };
  const baselineArms = study.protocol === 'paper' ? [NEVER_RETRAINED] : [NEVER_RETRAINED, FIXED_ALERT_RATE];
  const arms = scenario === 'concurrent' ? [] : [...sweep.mitigations, ...baselineArms];
  const roundCount = scenario === 'retraining' ? conditions.intervals - 1 : 1;
  const cellCount = replicates * rates.length * arms.length * roundCount;
  if (cellCount > MAX_CELL_COUNT) {
    throw new InputError(
      `deployment: ${scenario} would have ${cellCount} cells, and the limit is ${MAX_CELL_COUNT}. Use fewer replicates, rates or intervals.`,
    );
  }
  const learnerOptions = trainer.options ?? {};
  const learner = configureLearner(trainer.kind, learnerOptions);
  const engine = learner.resolveEngine?.(learnerOptions);
  const fitSeconds = learner.estimateFitSeconds?.(learnerOptions) ?? 0.5;
  // A fit uses about a third of the cohort.
  const estimateSeconds = (rateBatch: readonly number[]): number =>
    0.5 + (fitSeconds * Math.max(2, rateBatch.length * arms.length * roundCount)) / 3;
  // The arms of a task share each round's encoder, bins and equal fits, so only long work is split by rate.
  const isSplitByRate = scenario === 'retraining' && estimateSeconds(rates) > MAX_TASK_SECONDS;
  const rateBatches = isSplitByRate ? rates.map((rate) => [rate]) : [rates];
  const parts = range(1, replicates + 1).flatMap((replicate) =>
    rateBatches.map((rateBatch) =>
      dag.add(simulate, {
        title: `${scenario} ${replicate}${rateBatch.length === 1 ? ` at rate ${rateBatch[0]}` : ''}`,
        params: {
          trainer,
          conditions,
          seed: study.seed,
          replicate,
          rates: rateBatch,
          arms,
          ...(trial && { trial }),
          engine,
        },
        inputs: { cohort, imported },
        entries: [learner, ...sweep.mitigations.map(mitigations.get)],
        listFiles: createFileLister(learner, learnerOptions, conditions),
        labels,
        cost: estimateSeconds(rateBatch),
      }),
    ),
  );
  dag.add(summarize, {
    title: `summarise ${scenario}`,
    params: { rates, replicates },
    inputs: { parts },
    labels,
  });
}
