// Replays retraining on a randomised trial. A patient is kept only if the randomised arm matches the simulated care,
// so every outcome is real.
import { mean, min } from 'd3-array';
import { selectRows } from '../../../features/features.ts';
import { type Arm, evaluateArm, type Finding, truths } from '../findings.ts';
import type { PotentialOutcomes } from '../intervention.ts';
import { type DeploymentLog, filterIndices, gatherValues, selectLogRows } from '../log.ts';
import type { Mitigation } from '../mitigations/mitigation.ts';
import { replicateByWeight } from '../replication.ts';
import type { DeploymentState } from '../simulation.ts';
import type { Timeline } from '../timeline.ts';
import type { TrainedModel } from '../training-round.ts';
import { CONTROL, EXCLUDED, TREATED } from './arms.ts';
import { estimateRiskReduction } from './effect.ts';

/** Returns outcomes that the simulator cannot change, so that it decides only who is acted on. */
export const createFixedOutcomes = (labels: Uint8Array): PotentialOutcomes => ({
  untreated: labels,
  preventable: new Uint8Array(labels.length),
  neglectable: new Uint8Array(labels.length),
});

export class TrialReplay {
  /** The arm code at each timeline index. */
  private readonly arms: Uint8Array;
  private readonly patients: Int32Array;
  /** The inverse of the allocation probability, by arm code, scaled so that the larger arm has 1. */
  private readonly armWeights: readonly number[];

  constructor({ cohortRows, firstAdmission }: Timeline, armsByRow: Uint8Array) {
    this.arms = gatherValues(armsByRow, cohortRows);
    this.patients = firstAdmission;
    const armSizes = [CONTROL, TREATED].map((code) => this.arms.filter((arm) => arm === code).length);
    this.armWeights = armSizes.map((size) => Math.max(...armSizes) / size);
  }

  /** Returns the weight of each timeline index in the replayed hospital, which is 0 unless the arm matches `log.acted`. */
  private computeWeights({ acted }: DeploymentLog): Float64Array {
    return new Float64Array(this.arms).map((arm, index) => (arm === acted[index] ? this.armWeights[arm] : 0));
  }

  /** Returns those of `indices` whose outcome is the untreated one. */
  private selectControls(indices: Int32Array): Int32Array {
    return indices.filter((index) => this.arms[index] === CONTROL);
  }

  /** Evaluates `model` on the control arm (`untreated`), and on the kept patients by their weights (`recorded`). */
  evaluateArm(
    arm: Arm,
    model: TrainedModel | string,
    { mitigation, log, trainingRound, withCalibration, reference }: DeploymentState,
  ): Finding[] {
    const { endIndex, current, prospective } = trainingRound;
    const modelEstimates = typeof model === 'string' ? undefined : model.estimates;
    const estimates = mitigation.estimates?.map((name) => [name, modelEstimates?.[name] ?? Number.NaN]) ?? [];
    const counts = {
      current: { ...this.measureEffects(log, 0, endIndex), ...Object.fromEntries(estimates) },
      prospective: this.measureEffects(log, endIndex, log.recorded.length),
    };
    const weights = this.computeWeights(log);
    return truths.flatMap((truth) => {
      const selectIndices = (indices: Int32Array): Int32Array =>
        truth === 'untreated' ? this.selectControls(indices) : replicateByWeight(indices, weights);
      // The model's training weights exclude the control patients who were acted on, so they must not apply here.
      return evaluateArm(arm, typeof model === 'string' ? model : { ...model, weights: undefined }, {
        periodIndices: { current: selectIndices(current), prospective: selectIndices(prospective) },
        labels: { recorded: log.recorded, untreated: log.recorded },
        reference,
        getCounts: (period) => counts[period],
        // A curve over repeated rows would overstate its counts of patients.
        withCalibration: withCalibration && truth === 'untreated',
      }).filter((finding) => finding.truth === truth);
    });
  }

  /** Returns `mitigation` restricted to the kept patients, with their weights. It must be called on `indices`. */
  wrapMitigation(mitigation: Mitigation, log: DeploymentLog, indices: Int32Array): Mitigation {
    const weights = gatherValues(this.computeWeights(log), indices);
    const keptWeights = weights.filter((weight) => weight > 0);
    const [minWeight = 1, meanWeight = 1] = [min(keptWeights), mean(keptWeights)];
    // A mitigation takes no weights, so its estimates come from repeated rows.
    const rows = replicateByWeight(
      Int32Array.from(weights.keys()),
      weights.map((weight) => weight / minWeight),
    );
    const copyByRow = new Int32Array(weights.length);
    for (const [copy, row] of rows.entries()) copyByRow[row] = copy;
    return {
      ...mitigation,
      async adjust(input) {
        const adjustment = await mitigation.adjust({
          ...input,
          log: selectLogRows(input.log, rows),
          features: selectRows(input.features, rows),
          patients: gatherValues(input.patients, rows),
          times: input.times && gatherValues(input.times, rows),
        });
        const { targets, reliability, flag } = adjustment;
        return {
          ...adjustment,
          targets: targets && gatherValues(targets, copyByRow),
          reliability: reliability && gatherValues(reliability, copyByRow),
          flag: flag && gatherValues(flag, copyByRow),
          // A mean weight of 1 leaves the strength of regularization unchanged.
          weights: weights.map(
            (weight, row) => (weight / meanWeight) * (adjustment.weights?.[copyByRow[row]] ?? 1),
          ),
        };
      },
    };
  }

  /** Counts the care, and estimates its effect among alerts, in [`startIndex`, `endIndex`). Keyed by metric name. */
  private measureEffects(log: DeploymentLog, startIndex: number, endIndex: number): Record<string, number> {
    const { arms, patients } = this;
    const scored = filterIndices(
      startIndex,
      endIndex,
      (index) => log.release[index] && arms[index] !== EXCLUDED,
    );
    const alerts = scored.filter((index) => log.alert[index]);
    const actedOn = alerts.filter((index) => log.acted[index]);
    const splitByArm = (indices: Int32Array): [Int32Array, Int32Array] => [
      indices.filter((index) => arms[index] === TREATED),
      this.selectControls(indices),
    ];
    const estimateEffect = (name: string, indices: Int32Array): Record<string, number> => {
      const { value, low, high } = estimateRiskReduction(log.recorded, patients, ...splitByArm(indices));
      return { [name]: value, [`${name}-low`]: low, [`${name}-high`]: high };
    };
    const [treatedRisk = Number.NaN, controlRisk = Number.NaN] = splitByArm(alerts).map((indices) =>
      mean(indices, (index) => log.recorded[index]),
    );
    return {
      scored: scored.length,
      withheld: scored.filter((index) => !log.shown[index]).length,
      'alerts-raised': alerts.filter((index) => log.shown[index]).length,
      'acted-on': actedOn.length,
      'outcomes-averted': actedOn.length && actedOn.length * (controlRisk - treatedRisk),
      ...estimateEffect('trial-effect', alerts),
      ...estimateEffect(
        'estimated-effect',
        alerts.filter((index) => arms[index] === log.acted[index]),
      ),
    };
  }
}
