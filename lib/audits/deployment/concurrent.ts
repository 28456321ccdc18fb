// Scenario III: several models score each patient at once, and acting on one invalidates the others' predictions.
import { cross, range } from 'd3-array';
import type { Cohort } from '../../cohort/cohort.ts';
import { createRandomStream } from '../../statistics/random.ts';
import type { ExecutionContext } from '../../storage/execution-context.ts';
import { evaluateArm, type Finding, type Period } from './findings.ts';
import type { ThresholdedRisks } from './intervention.ts';
import { filterIndices } from './log.ts';
import type { Conditions } from './options.ts';
import { Replicate, type Simulation } from './simulation.ts';

export interface LiveModel extends ThresholdedRisks {
  readonly labels: Uint8Array;
  /** Uniform draws. Predictions whose draw is below the rate are acted on, in ascending order of the draw. */
  readonly actionDraws: Float64Array;
}

export interface ActionPolicy {
  /** The fraction of predictions that are acted on. */
  readonly rate: number;
  readonly falseAlertsChangeState: boolean;
  /** Whether each action is followed by reissuing the patient's outstanding predictions. */
  readonly rescore: boolean;
}

/** Counts the predictions of `model` at `indices` that actions on `otherModels` invalidate. Keyed by metric name. */
export function computeConcurrencyMetrics(
  model: LiveModel,
  otherModels: readonly LiveModel[],
  indices: Int32Array,
  { rate, falseAlertsChangeState, rescore }: ActionPolicy,
): Record<string, number> {
  let [invalidCount, correctCount, rescoreCount] = [0, 0, 0];
  for (const index of indices) {
    let earlierActionCount = 0;
    for (const { risks, threshold, labels, actionDraws } of otherModels) {
      const changesState = risks[index] >= threshold && (falseAlertsChangeState || labels[index] === 1);
      if (changesState && actionDraws[index] < Math.min(rate, model.actionDraws[index])) earlierActionCount++;
    }
    if (rescore) rescoreCount += earlierActionCount;
    // As in the paper, a stale prediction that nobody acts on does no harm.
    if (!rescore && earlierActionCount > 0 && model.actionDraws[index] < rate) invalidCount++;
    else if (+(model.risks[index] >= model.threshold) === model.labels[index]) correctCount++;
  }
  return {
    predictions: indices.length,
    'invalid-predictions': invalidCount,
    'invalid-share': invalidCount / indices.length,
    'effective-accuracy': correctCount / indices.length,
    rescores: rescoreCount,
  };
}

export const listConcurrentOutcomes = (cohort: Cohort, { concurrent, future_model }: Conditions): string[] =>
  concurrent.outcomes ?? [...new Set([future_model.upstream, cohort.outcome])];

interface ConcurrentModel {
  readonly outcome: string;
  readonly model: LiveModel | string;
  readonly labels: Uint8Array;
  readonly periodIndices: Readonly<Record<Period, Int32Array>>;
}

async function createConcurrentModels(
  replicate: Replicate,
  conditions: Conditions,
): Promise<ConcurrentModel[]> {
  const { timeline, config } = replicate;
  const goLiveIndex = timeline.getIndexAtTimeFraction(conditions.training_share);
  const drawUniform = (...identity: string[]): Float64Array =>
    new Float64Array(timeline.size).map(createRandomStream(...config.seed, ...identity).uniform);
  const models: ConcurrentModel[] = [];
  for (const outcome of listConcurrentOutcomes(config.cohort, conditions)) {
    const { labels, isEligible } = replicate.getOutcome(outcome);
    const { model, trainingRound } = await replicate.trainInitialModel(outcome, goLiveIndex);
    const createLiveModel = ({ risks, threshold }: ThresholdedRisks): LiveModel => ({
      risks: risks.map((risk, index) => (isEligible(index) ? risk : Number.NaN)),
      threshold,
      labels,
      actionDraws: drawUniform('turn', outcome),
    });
    const { current, prospective } = trainingRound;
    models.push({
      outcome,
      labels,
      periodIndices: { current, prospective },
      model: typeof model === 'string' ? model : createLiveModel(model),
    });
  }
  const periodIndices = {
    current: filterIndices(
      0,
      goLiveIndex,
      (index) => timeline.patientDraws.split[index] < config.heldOutFraction,
    ),
    prospective: filterIndices(goLiveIndex, timeline.size, () => true),
  };
  for (const coinFlipNumber of range(1, conditions.concurrent.coin_flips + 1)) {
    const outcome = `coin-flip-${coinFlipNumber}`;
    const labels = new Uint8Array(drawUniform('truth', outcome).map(Math.round));
    const model = {
      risks: drawUniform('risk', outcome),
      threshold: 0.5,
      labels,
      actionDraws: drawUniform('turn', outcome),
    };
    models.push({ outcome, labels, periodIndices, model });
  }
  return models;
}

export async function simulateConcurrent(
  simulation: Simulation,
  context: ExecutionContext = {},
): Promise<Finding[]> {
  const { conditions } = simulation;
  const replicate = new Replicate(simulation, 'concurrent', context);
  const concurrentModels = await createConcurrentModels(replicate, conditions);
  const liveModels = concurrentModels.flatMap(({ model }) => (typeof model === 'string' ? [] : model));
  const failedModel = concurrentModels.find(({ model }) => typeof model === 'string');
  const falseAlertsChangeState = conditions.concurrent.false_alerts_change_state;

  const cells = cross(simulation.rates, cross(['none', 'rescore'], concurrentModels));
  return replicate.runCells(
    cells,
    null,
    async ([rate, [mitigation, { outcome, model, labels, periodIndices }]]) => {
      const actionPolicy = { rate, falseAlertsChangeState, rescore: mitigation === 'rescore' };
      const otherModels = liveModels.filter((other) => other !== model);
      // If any model failed to train, none is evaluated: the interference between the rest would be understated.
      const modelOrReason = failedModel
        ? `There is no model of ${failedModel.outcome}. ${failedModel.model}`
        : model;
      return evaluateArm({ outcome, mitigation, rate, round: 1 }, modelOrReason, {
        periodIndices,
        labels: { recorded: labels, untreated: labels },
        getCounts: (period) =>
          typeof modelOrReason === 'string'
            ? undefinedMetrics
            : computeConcurrencyMetrics(modelOrReason, otherModels, periodIndices[period], actionPolicy),
        withCalibration: false,
      });
    },
  );
}

const undefinedMetrics = Object.fromEntries(
  ['predictions', 'invalid-predictions', 'invalid-share', 'effective-accuracy', 'rescores'].map((metric) => [
    metric,
    Number.NaN,
  ]),
);
