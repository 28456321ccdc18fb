// Trains models on the admissions before a time cut-off, as each arm of a scenario does.
import { createHash } from 'node:crypto';
import type { Cohort } from '../../cohort/cohort.ts';
import { InputError } from '../../errors.ts';
import { chooseThreshold, type ThresholdRule } from '../../evaluation/threshold.ts';
import type { Encoding } from '../../features/encoder.ts';
import { type Features, selectRows } from '../../features/features.ts';
import { refitAndEncodeRows } from '../../features/refitting.ts';
import { LearnerError } from '../../learners/fitting.ts';
import type { Dataset } from '../../learners/learner.ts';
import { findAlertRateThreshold } from '../../statistics/alert-rate.ts';
import { computeConfusionMatrix, computeSensitivity } from '../../statistics/confusion.ts';
import type { Seed } from '../../statistics/random.ts';
import { appendColumn } from './feature-views.ts';
import type { ThresholdedRisks } from './intervention.ts';
import { checkEventCount, type DeploymentLog, filterIndices, gatherValues, selectLogRows } from './log.ts';
import type { OperatingPoint } from './matched-metrics.ts';
import type { Adjustment, Mitigation } from './mitigations/mitigation.ts';
import { selectByPriority, type Timeline } from './timeline.ts';
import type { Trainer } from './trainer.ts';

/** The settings for every model of one replicate. */
export interface TrainingConfig {
  readonly cohort: Cohort;
  readonly timeline: Timeline;
  readonly trainer: Trainer;
  readonly seed: Seed;
  /** The hours of each record that models read. */
  readonly featureHours: number;
  /** The days after admission from which an outcome is known. */
  readonly followUpDays: number;
  readonly thresholdRule: ThresholdRule;
  /** The fraction of patients on whom `current` performance is measured. An equal fraction sets the threshold. */
  readonly heldOutFraction: number;
  /** Whether the held-out patients also set the threshold, as in the paper. */
  readonly reuseHeldOut: boolean;
  /** Whether to undersample non-events to the number of events. */
  readonly balance: boolean;
  /** Called frequently during a fit. */
  throwIfCancelled(): void;
}

export interface TrainedModel extends ThresholdedRisks {
  /** The mitigation's weights by timeline index. Set under `reuseHeldOut`, to weight the `current` evaluation. */
  readonly weights?: Float64Array;
  readonly operatingPoint?: OperatingPoint;
  readonly estimates?: Adjustment['estimates'];
}

/** An `Adjustment` by timeline index, with its defaults applied. */
interface TrainingTargets {
  readonly labels: Uint8Array;
  readonly targets: Float64Array;
  readonly weights: Float64Array;
  readonly trainingWeights: Float64Array;
  readonly flag?: Uint8Array;
}

/** The data splits and the fitted models at one time cut-off, `endIndex`. */
export class TrainingRound {
  private readonly config: TrainingConfig;
  readonly endIndex: number;
  /** The held-out indices whose follow-up is complete at `endIndex`. */
  readonly current: Int32Array;
  /** The indices from `endIndex` on, except readmissions of patients in the training or tuning split. */
  readonly prospective: Int32Array;
  private readonly trainingIndices: Int32Array;
  private readonly tuningIndices: Int32Array;
  /** The training and tuning indices, which are all that a mitigation receives. */
  readonly mitigationIndices: Int32Array;
  /** The indices for which a model predicts a risk. */
  private readonly scoredIndices: Int32Array;
  private readonly featuresByShape = new Map<Encoding['shape'], Features>();
  private precomputedFeatures?: Features;
  private readonly fitCache = new Map<string, Promise<TrainedModel>>();

  /** Indices for which `isEligible` is false are scored, but excluded from training and evaluation. */
  constructor(config: TrainingConfig, endIndex: number, isEligible: (index: number) => boolean = () => true) {
    this.config = config;
    this.endIndex = endIndex;
    const { size, patientDraws, firstAdmission } = config.timeline;
    const [tuningStart, trainingStart] = (config.reuseHeldOut ? [0, 1] : [1, 2]).map(
      (multiple) => multiple * config.heldOutFraction,
    );
    const followedCount = config.timeline.countFollowedAdmissions(endIndex, config.followUpDays);
    const selectByDraw = (minDraw: number, maxDraw: number): Int32Array =>
      filterIndices(
        0,
        followedCount,
        (index) =>
          isEligible(index) && patientDraws.split[index] >= minDraw && patientDraws.split[index] < maxDraw,
      );
    this.current = selectByDraw(0, config.heldOutFraction);
    this.tuningIndices = selectByDraw(tuningStart, trainingStart);
    this.trainingIndices = selectByDraw(trainingStart, 1);
    this.mitigationIndices = selectByDraw(tuningStart, 1);
    this.scoredIndices = filterIndices(
      0,
      size,
      (index) => index >= endIndex || patientDraws.split[index] < trainingStart,
    );
    const isUnseenPatient = (index: number): boolean =>
      firstAdmission[index] >= endIndex || patientDraws.split[index] < tuningStart;
    this.prospective = filterIndices(endIndex, size, (index) => isEligible(index) && isUnseenPatient(index));
  }

  /** Trains a model and sets its threshold. Arms with equal targets, weights and flags reuse one fit. */
  async trainModel(log: DeploymentLog, mitigation: Mitigation): Promise<TrainedModel> {
    this.assertEnoughEvents(log.recorded);
    const { encoding } = this.config.trainer;
    // A mitigation's own regressions read a table, also if the model reads sequences.
    const table = this.getFeatures(
      encoding.shape === 'table' ? encoding : { shape: 'table', imputation: 'mean' },
    );
    const { estimates, ...adjustment } = await mitigation.adjust({
      log: selectLogRows(log, this.mitigationIndices),
      features: selectRows(table, this.mitigationIndices),
      times: Float64Array.from(this.mitigationIndices),
      patients: gatherValues(this.config.timeline.firstAdmission, this.mitigationIndices),
      seed: this.config.seed,
    });
    const trainingTargets = this.buildTrainingTargets(log, adjustment);
    const hash = createHash('sha256');
    for (const values of [
      trainingTargets.targets,
      trainingTargets.weights,
      trainingTargets.trainingWeights,
      trainingTargets.flag,
    ])
      hash.update(values ?? '');
    const cacheKey = hash.digest('hex');
    const fit = this.fitCache.getOrInsertComputed(cacheKey, () => this.fitModel(trainingTargets));
    return { ...(await fit), estimates };
  }

  /** Returns `model` with the threshold at which the fraction `alertRate` of the tuning rows alerts. */
  applyAlertRate(model: TrainedModel, alertRate: number): TrainedModel {
    return {
      ...model,
      threshold: findAlertRateThreshold(gatherValues(model.risks, this.tuningIndices), alertRate),
    };
  }

  private assertEnoughEvents(labels: Uint8Array, weights?: Float64Array): void {
    const checkIndices = (description: string, indices: Int32Array): string | undefined =>
      checkEventCount(description, gatherValues(labels, indices), weights && gatherValues(weights, indices));
    const reason =
      checkIndices('the training rows', this.trainingIndices) ??
      checkIndices('the rows that set the threshold', this.tuningIndices);
    if (reason) throw new InputError(reason);
  }

  private buildTrainingTargets({ recorded }: DeploymentLog, adjustment: Adjustment): TrainingTargets {
    const { mitigationIndices, config } = this;
    const allocateArray = (): Float64Array => new Float64Array(config.timeline.size);
    const [targets, weights, trainingWeights] = [allocateArray(), allocateArray(), allocateArray()];
    const flag = adjustment.flag && new Uint8Array(config.timeline.size);
    const reliability = config.trainer.learner.capabilities.includes('weights')
      ? adjustment.reliability
      : undefined;
    mitigationIndices.forEach((index, row) => {
      targets[index] = adjustment.targets?.[row] ?? recorded[index];
      weights[index] = adjustment.weights?.[row] ?? 1;
      trainingWeights[index] = weights[index] * (reliability?.[row] ?? 1);
      if (flag) flag[index] = adjustment.flag[row];
    });
    return { labels: recorded, targets, weights, trainingWeights, flag };
  }

  /** Returns the features of the whole timeline, from an encoder that is fitted on the training rows only. */
  private getFeatures(encoding = this.config.trainer.encoding): Features {
    const { cohort, timeline, featureHours } = this.config;
    const { cohortRows } = timeline;
    return this.featuresByShape.getOrInsertComputed(encoding.shape, () =>
      refitAndEncodeRows(
        cohort,
        { hours: featureHours, training: gatherValues(cohortRows, this.trainingIndices), rows: cohortRows },
        encoding,
      ),
    );
  }

  private prepareFeatures(flag?: Uint8Array): Features {
    const precomputeFeatures = (features: Features): Features =>
      this.config.trainer.learner.precomputeFeatures?.(features, this.trainingIndices) ?? features;
    if (flag) return precomputeFeatures(appendColumn(this.getFeatures(), 'acted-on', flag));
    this.precomputedFeatures ??= precomputeFeatures(this.getFeatures());
    return this.precomputedFeatures;
  }

  private selectTrainingIndices({ labels, weights }: TrainingTargets): Int32Array {
    const indices = this.trainingIndices.filter((index) => weights[index] > 0);
    if (!this.config.balance) return indices;
    const [nonEvents, events] = [0, 1].map((label) => indices.filter((index) => labels[index] === label));
    const sampledNonEvents = selectByPriority(
      this.config.timeline.priorities.sample,
      nonEvents,
      events.length,
    );
    return Int32Array.from([...events, ...sampledNonEvents]).sort();
  }

  private async fitModel(trainingTargets: TrainingTargets): Promise<TrainedModel> {
    const { trainer, seed, timeline, reuseHeldOut } = this.config;
    this.assertEnoughEvents(trainingTargets.labels, trainingTargets.weights);
    const features = this.prepareFeatures(trainingTargets.flag);
    const indices = this.selectTrainingIndices(trainingTargets);
    const tuningIndices = this.tuningIndices.filter((index) => trainingTargets.weights[index] > 0);
    const selectDataset = (rowIndices: Int32Array): Dataset => {
      const weights = gatherValues(trainingTargets.trainingWeights, rowIndices);
      return {
        features: selectRows(features, rowIndices),
        targets: gatherValues(trainingTargets.targets, rowIndices),
        sampleWeights: weights.some((weight) => weight !== 1) ? weights : undefined,
      };
    };
    // Under `reuseHeldOut` the tuning rows also evaluate the model, so they must not select its epoch.
    const validation = reuseHeldOut ? undefined : selectDataset(tuningIndices);
    const task = {
      train: selectDataset(indices),
      validation,
      seed: [...seed, this.endIndex],
      reportProgress: this.config.throwIfCancelled,
    };
    const model = await trainer.fit(task, gatherValues(timeline.firstAdmission, indices));
    using _model = { [Symbol.dispose]: () => model.close?.() };

    const risks = new Float64Array(timeline.size).fill(Number.NaN);
    model.predictProba(selectRows(features, this.scoredIndices)).forEach((risk, row) => {
      risks[this.scoredIndices[row]] = risk;
    });
    const [tuningRisks, tuningTargets, tuningWeights] = [
      risks,
      trainingTargets.targets,
      trainingTargets.weights,
    ].map((values) => gatherValues(values, tuningIndices));
    const threshold = chooseThreshold(this.config.thresholdRule, tuningRisks, tuningTargets, tuningWeights);
    if (Number.isNaN(threshold))
      throw new InputError('The adjusted labels hold no events to set a threshold on.');
    const operatingPoint = {
      sensitivity: computeSensitivity(
        computeConfusionMatrix(threshold, tuningRisks, tuningTargets, tuningWeights),
      ),
      alertRate: tuningRisks.filter((risk) => risk >= threshold).length / tuningRisks.length,
    };
    return { risks, threshold, operatingPoint, weights: reuseHeldOut ? trainingTargets.weights : undefined };
  }
}

/** Resolves to the result of `promise`, or to the message of its InputError, which is stored as a `reason`. */
export async function catchInputError<Result>(promise: Promise<Result>): Promise<Result | string> {
  try {
    return await promise;
  } catch (error) {
    // Options were validated when the study was read, so an InputError here is caused by this arm's rows.
    if (error instanceof InputError && !(error instanceof LearnerError)) return error.message;
    throw error;
  }
}
