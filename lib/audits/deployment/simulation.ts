// The setup, checkpointing and evaluation that the three scenarios have in common.
import type { Cohort } from '../../cohort/cohort.ts';
import { createCheckpointCallback } from '../../learners/fitting.ts';
import type { ExecutionContext } from '../../storage/execution-context.ts';
import { type Arm, evaluateArm, type Finding } from './findings.ts';
import { getFollowUpDays } from './follow-up.ts';
import { InterventionSimulator, type PotentialOutcomes, type ThresholdedRisks } from './intervention.ts';
import { createEmptyLog, type DeploymentLog, gatherValues } from './log.ts';
import type { OperatingPoint } from './matched-metrics.ts';
import { mitigations } from './mitigations/index.ts';
import type { Mitigation } from './mitigations/mitigation.ts';
import { none } from './mitigations/simple.ts';
import { type Conditions, PAPER_FEATURE_HOURS, type ScenarioName } from './options.ts';
import { buildTimeline, type Timeline } from './timeline.ts';
import type { Trainer } from './trainer.ts';
import { catchInputError, type TrainedModel, type TrainingConfig, TrainingRound } from './training-round.ts';
import type { TrialOptions } from './trial/options.ts';
import { computeResponseShifts } from './ward.ts';

/** The arm that keeps the model from before deployment. */
export const NEVER_RETRAINED = 'never-retrained';

/** The arm that retrains without a mitigation, and keeps the alert rate of the reference model. */
export const FIXED_ALERT_RATE = 'fixed-alert-rate';

/** One replicate of a scenario. */
export interface Simulation {
  readonly cohort: Cohort;
  readonly trainer: Trainer;
  readonly conditions: Conditions;
  /** The study's seed. */
  readonly seed: number;
  readonly replicate: number;
  readonly rates: readonly number[];
  /** Names of mitigations, `never-retrained` or `fixed-alert-rate`. The `concurrent` scenario ignores this. */
  readonly arms: readonly string[];
  /** An imported model's risks by cohort row: the `never-retrained` arm, or the upstream model of `future-model`. */
  readonly imported?: ThresholdedRisks;
  /** The randomised trial whose outcomes `retraining` replays. */
  readonly trial?: TrialOptions;
}

export function getFeatureHours(cohort: Cohort, conditions: Conditions, scenario: ScenarioName): number {
  const defaultHours = scenario === 'retraining' ? cohort.layout.hours : PAPER_FEATURE_HOURS;
  return Math.min(cohort.layout.hours, conditions.feature_hours ?? defaultHours);
}

/** The predicate accepts a cohort row whose `outcome` is recorded and did not occur within `featureHours`. */
export function createAtRiskPredicate(
  cohort: Cohort,
  outcome: string,
  featureHours: number,
): (row: number) => boolean {
  if (outcome === cohort.outcome) return () => true;
  const { occurred, hour } = cohort.outcomes[outcome];
  return (row) =>
    occurred[row] === 0 || (occurred[row] === 1 && !(featureHours > 0 && hour[row] <= featureHours));
}

/** Runs one replicate's cells (combinations of round, rate and arm) in order, with checkpoints. */
export class Replicate {
  private readonly simulation: Simulation;
  private readonly context: ExecutionContext;
  readonly timeline: Timeline;
  readonly config: TrainingConfig;
  /** The cohort's outcome at each timeline index. */
  readonly untreated: Uint8Array;
  readonly imported?: ThresholdedRisks;
  private progressFraction = 0;

  constructor(simulation: Simulation, scenario: ScenarioName, context: ExecutionContext) {
    this.simulation = simulation;
    this.context = context;
    const { cohort, trainer, conditions, imported } = simulation;
    const seed = [simulation.seed, 'deployment', simulation.replicate];
    const featureHours = getFeatureHours(cohort, conditions, scenario);
    const responseShifts = conditions.ward && computeResponseShifts(cohort, conditions.ward, featureHours);
    this.timeline = buildTimeline(cohort, seed, conditions.shuffle_times, responseShifts);
    const { cohortRows } = this.timeline;
    this.untreated = gatherValues(cohort.labels, cohortRows);
    this.imported = imported && {
      ...imported,
      risks: gatherValues(imported.risks, cohortRows),
      priorities: imported.priorities && gatherValues(imported.priorities, cohortRows),
      scores: imported.scores && gatherValues(imported.scores, cohortRows),
    };
    this.config = {
      cohort,
      timeline: this.timeline,
      trainer,
      seed,
      featureHours,
      followUpDays: getFollowUpDays(cohort, conditions),
      thresholdRule: conditions.threshold,
      heldOutFraction: conditions.held_out,
      reuseHeldOut: conditions.reuse_held_out,
      balance: conditions.balance,
      throwIfCancelled: () => context.reportProgress?.(this.progressFraction),
    };
  }

  /** Calls `runCell` for each unfinished cell. It may mutate `state`, which is checkpointed every few seconds. */
  async runCells<Cell, State>(
    cells: readonly Cell[],
    state: State,
    runCell: (cell: Cell, state: State) => Promise<Finding[]>,
  ): Promise<Finding[]> {
    const initialProgress = { done: 0, findings: [] as Finding[], state };
    const progress = (await this.context.checkpoint?.load<typeof initialProgress>()) ?? initialProgress;
    const saveCheckpoint = createCheckpointCallback(this.context);
    while (progress.done < cells.length) {
      progress.findings.push(...(await runCell(cells[progress.done], progress.state)));
      this.progressFraction = ++progress.done / cells.length;
      await saveCheckpoint(this.progressFraction, () => progress);
    }
    return progress.findings;
  }

  /** Returns an outcome's labels by timeline index, and a predicate for the indices at which it can be predicted. */
  getOutcome(name: string): { labels: Uint8Array; isEligible: (index: number) => boolean } {
    const { cohort, featureHours, timeline } = this.config;
    const isAtRisk = createAtRiskPredicate(cohort, name, featureHours);
    const labels =
      name === cohort.outcome
        ? this.untreated
        : new Uint8Array(gatherValues(cohort.outcomes[name].occurred, timeline.cohortRows));
    return { labels, isEligible: (index) => isAtRisk(timeline.cohortRows[index]) };
  }

  /** Trains on the admissions before `endIndex`, when no model was live. On failure, `model` is the reason. */
  async trainInitialModel(
    name: string,
    endIndex: number,
  ): Promise<{ model: ThresholdedRisks | string; trainingRound: TrainingRound }> {
    const { labels, isEligible } = this.getOutcome(name);
    const followUpDays = getFollowUpDays(this.config.cohort, this.simulation.conditions, name);
    const trainingRound = new TrainingRound({ ...this.config, followUpDays }, endIndex, isEligible);
    const model = await catchInputError(trainingRound.trainModel(createEmptyLog(labels), none));
    return { model: typeof model === 'string' ? model : freezeModel(model), trainingRound };
  }

  /** Returns one arm's mitigation, and a simulator that withholds scores if the mitigation requires it. */
  createArm(
    name: string,
    rate: number,
    potentialOutcomes: PotentialOutcomes,
  ): { mitigation: Mitigation; simulator: InterventionSimulator } {
    const { effectiveness, neglect, holdout, ward } = this.simulation.conditions;
    const mitigation = [NEVER_RETRAINED, FIXED_ALERT_RATE].includes(name) ? none : mitigations.get(name);
    const holdoutFraction = mitigation.logRequirements.includes('withheld-patients') ? holdout : 0;
    const parameters = { rate, effectiveness, neglect, holdout: holdoutFraction, ward };
    return { mitigation, simulator: new InterventionSimulator(this.timeline, potentialOutcomes, parameters) };
  }
}

/** Drops `weights` and `estimates`, which apply only to the round in which the model was trained. */
export const freezeModel = ({ risks, threshold }: ThresholdedRisks): ThresholdedRisks => ({
  risks,
  threshold,
});

export interface DeploymentState {
  readonly mitigation: Mitigation;
  readonly simulator: InterventionSimulator;
  readonly log: DeploymentLog;
  readonly trainingRound: TrainingRound;
  readonly withCalibration: boolean;
  /** The operating point of a model that was trained on untreated outcomes, at which all arms are compared. */
  readonly reference?: OperatingPoint;
}

/** Trains the model of the arm called `name`. On failure, resolves to the reason. */
export async function trainArmModel(
  name: string,
  {
    mitigation,
    log,
    trainingRound,
    reference,
  }: Pick<DeploymentState, 'mitigation' | 'log' | 'trainingRound' | 'reference'>,
): Promise<TrainedModel | string> {
  const model = await catchInputError(trainingRound.trainModel(log, mitigation));
  if (name !== FIXED_ALERT_RATE || !reference || typeof model === 'string') return model;
  return trainingRound.applyAlertRate(model, reference.alertRate);
}

/** Evaluates `model`, and adds the counts of interventions before and after the end of its training period. */
export function evaluateDeployedArm(
  arm: Arm,
  model: TrainedModel | string,
  { mitigation, simulator, log, trainingRound, withCalibration, reference }: DeploymentState,
): Finding[] {
  const modelEstimates = typeof model === 'string' ? undefined : model.estimates;
  const estimates = Object.fromEntries(
    mitigation.estimates?.map((name) => [name, modelEstimates?.[name] ?? Number.NaN]) ?? [],
  );
  return evaluateArm(arm, model, {
    periodIndices: trainingRound,
    labels: { recorded: log.recorded, untreated: simulator.potentialOutcomes.untreated },
    getCounts: (period) =>
      period === 'current'
        ? { ...simulator.countOutcomes(log, 0, trainingRound.endIndex), ...estimates }
        : simulator.countOutcomes(log, trainingRound.endIndex, log.recorded.length),
    withCalibration,
    reference,
  });
}
