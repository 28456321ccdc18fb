// Scenario I: a model is live, and is retrained after each interval on outcomes that it has changed.
import { cross, range } from 'd3-array';
import type { ExecutionContext } from '../../storage/execution-context.ts';
import type { Finding } from './findings.ts';
import { createEmptyLog } from './log.ts';
import type { OperatingPoint } from './matched-metrics.ts';
import {
  evaluateDeployedArm,
  freezeModel,
  NEVER_RETRAINED,
  Replicate,
  type Simulation,
  trainArmModel,
} from './simulation.ts';
import { type TrainedModel, TrainingRound } from './training-round.ts';
import { readTrialArms } from './trial/arms.ts';
import { createFixedOutcomes, TrialReplay } from './trial/replay.ts';

export function simulateRetraining(
  simulation: Simulation,
  context: ExecutionContext = {},
): Promise<Finding[]> {
  const { intervals } = simulation.conditions;
  const replicate = new Replicate(simulation, 'retraining', context);
  const { timeline, untreated, config } = replicate;
  const replay =
    simulation.trial && new TrialReplay(timeline, readTrialArms(config.cohort, simulation.trial));
  const potentialOutcomes = replay
    ? createFixedOutcomes(untreated)
    : {
        untreated,
        preventable: untreated,
        neglectable: untreated.map((label) => 1 - label),
      };
  const boundaries = range(intervals + 1).map((interval) =>
    timeline.getIndexAtTimeFraction(interval / intervals),
  );
  const arms = cross(simulation.rates, simulation.arms);
  // Each deployment writes the log to the end of the timeline, so the previous model stays live if a round fails.
  // `kept` is the frozen model of the `never-retrained` arm, and `reference` is the operating point of the arm's
  // first model, which precedes any deployment and so is equal in all arms. These keys are stored in checkpoints.
  const armStates = arms.map(([, name]) => ({
    log: createEmptyLog(untreated),
    kept: name === NEVER_RETRAINED ? replicate.imported : undefined,
    reference: undefined as OperatingPoint | undefined,
  }));

  let trainingRound: TrainingRound | undefined;
  const cells = cross(range(1, intervals), range(arms.length));
  return replicate.runCells(cells, armStates, async ([round, armIndex], checkpointedStates) => {
    if (trainingRound?.endIndex !== boundaries[round])
      trainingRound = new TrainingRound(config, boundaries[round]);
    const [[rate, name], armState] = [arms[armIndex], checkpointedStates[armIndex]];
    const { log } = armState;
    const { mitigation, simulator } = replicate.createArm(name, rate, potentialOutcomes);
    const weightedMitigation =
      replay?.wrapMitigation(mitigation, log, trainingRound.mitigationIndices) ?? mitigation;
    const model: TrainedModel | string =
      armState.kept ??
      (await trainArmModel(name, {
        mitigation: weightedMitigation,
        log,
        trainingRound,
        reference: armState.reference,
      }));
    if (typeof model !== 'string') {
      armState.reference ??= model.operatingPoint;
      simulator.deployModel(log, model, round, boundaries.slice(round));
      if (name === NEVER_RETRAINED) armState.kept ??= freezeModel(model);
    }
    const arm = { outcome: config.cohort.outcome, mitigation: name, rate, round };
    const isFinalRound = round === intervals - 1;
    // An imported model has no `operatingPoint`.
    const reference = checkpointedStates.find((state) => state.reference)?.reference;
    const state = {
      mitigation,
      simulator,
      log,
      trainingRound,
      withCalibration: isFinalRound,
      reference: isFinalRound ? reference : undefined,
    };
    return replay ? replay.evaluateArm(arm, model, state) : evaluateDeployedArm(arm, model, state);
  });
}
