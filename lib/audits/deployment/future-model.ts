// Scenario II: a model of one outcome is live, and a new model is then built for an outcome that follows it.
import { cross } from 'd3-array';
import type { ExecutionContext } from '../../storage/execution-context.ts';
import type { Finding } from './findings.ts';
import type { PotentialOutcomes } from './intervention.ts';
import { createEmptyLog } from './log.ts';
import { none } from './mitigations/simple.ts';
import type { Conditions } from './options.ts';
import {
  evaluateDeployedArm,
  NEVER_RETRAINED,
  Replicate,
  type Simulation,
  trainArmModel,
} from './simulation.ts';
import { TrainingRound } from './training-round.ts';

/** Averting the upstream event averts an outcome that follows within `link_hours`. Missing it can cause the outcome. */
function buildCascadeOutcomes(
  replicate: Replicate,
  { upstream, link_hours }: Conditions['future_model'],
): PotentialOutcomes {
  const { untreated, timeline, config } = replicate;
  const { outcomes, outcome } = config.cohort;
  const { labels, isEligible } = replicate.getOutcome(upstream);
  const isLinked = (row: number): boolean => {
    const gapHours = outcomes[outcome].hour[row] - outcomes[upstream].hour[row];
    return link_hours === 'any' ? !(gapHours < 0) : gapHours >= 0 && gapHours <= link_hours;
  };
  const upstreamEvents = labels.map((label, index) => label & +isEligible(index));
  return {
    untreated,
    preventable: upstreamEvents.map(
      (event, index) => event & untreated[index] & +isLinked(timeline.cohortRows[index]),
    ),
    alertTargets: labels,
    neglectable: upstreamEvents.map((event, index) => event & (1 - untreated[index])),
  };
}

export async function simulateFutureModel(
  simulation: Simulation,
  context: ExecutionContext = {},
): Promise<Finding[]> {
  const { training_share, future_model } = simulation.conditions;
  const replicate = new Replicate(simulation, 'future-model', context);
  const { timeline, untreated, config } = replicate;
  const { outcome } = config.cohort;
  const potentialOutcomes = buildCascadeOutcomes(replicate, future_model);
  const boundaries = [training_share, 1 - future_model.prospective_share, 1].map(
    timeline.getIndexAtTimeFraction,
  );
  const upstreamModel =
    replicate.imported ?? (await replicate.trainInitialModel(future_model.upstream, boundaries[0])).model;
  const trainingRound = new TrainingRound(config, boundaries[1]);
  // The baseline arm reuses this fit.
  const untreatedModel = await trainArmModel(none.name, {
    mitigation: none,
    log: createEmptyLog(untreated),
    trainingRound,
  });
  const reference = typeof untreatedModel === 'string' ? undefined : untreatedModel.operatingPoint;

  let initialFit: ReturnType<Replicate['trainInitialModel']> | undefined;
  const findings = await replicate.runCells(
    cross(simulation.rates, simulation.arms),
    null,
    async ([rate, name]) => {
      const { mitigation, simulator } = replicate.createArm(name, rate, potentialOutcomes);
      const log = createEmptyLog(untreated);
      const arm = { outcome, mitigation: name, rate, round: 1 };
      const deploymentState = { mitigation, simulator, log, trainingRound, withCalibration: true, reference };
      if (typeof upstreamModel === 'string')
        return evaluateDeployedArm(arm, `There is no upstream model. ${upstreamModel}`, deploymentState);
      simulator.deployModel(log, upstreamModel, 1, boundaries);
      if (name !== NEVER_RETRAINED)
        return evaluateDeployedArm(arm, await trainArmModel(name, deploymentState), deploymentState);
      initialFit ??= replicate.trainInitialModel(outcome, boundaries[0]);
      return evaluateDeployedArm(arm, (await initialFit).model, deploymentState);
    },
  );
  return findings.filter(({ period }) => period === 'current' || future_model.prospective_share > 0);
}
