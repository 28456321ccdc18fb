// Simulates the effect of a live model on outcomes. Mitigations receive only the log that the simulator writes.
import { pairs } from 'd3-array';
import { type DeploymentLog, filterIndices } from './log.ts';
import { selectByPriority, type Timeline } from './timeline.ts';
import { hasAdherenceLimits, listUnservedAlerts } from './ward.ts';
import type { WardOptions } from './ward-options.ts';

/** The outcomes that each admission can have, by timeline index. */
export interface PotentialOutcomes {
  /** The outcome had no model been live. */
  readonly untreated: Uint8Array;
  /** 1 where acting on an alert can avert the outcome. */
  readonly preventable: Uint8Array;
  /** 1 where false reassurance can cause the outcome. */
  readonly neglectable: Uint8Array;
  /** 1 where an alert is true. Default: `untreated`. */
  readonly alertTargets?: Uint8Array;
}

/** How clinicians respond to scores. */
export interface InterventionParameters {
  /** The fraction of preventable outcomes that are averted when their alert is shown. */
  readonly rate: number;
  /** The fraction of actions on a preventable outcome that succeed. */
  readonly effectiveness: number;
  /** The fraction of neglectable patients who have the outcome when a score below the threshold is shown. */
  readonly neglect: number;
  /** The fraction of patients whose score is never shown. */
  readonly holdout: number;
  readonly ward?: WardOptions;
}

/** A model's risk for each admission (NaN if it is not scored), and its alert threshold. */
export interface ThresholdedRisks {
  readonly risks: Float64Array;
  readonly threshold: number;
  /** Uncalibrated scores, for ranking without the ties that calibration adds. Default: `risks`. */
  readonly scores?: Float64Array;
  /** For a model with an offset or a guard, the values by which admissions rank and alert. */
  readonly priorities?: Float64Array;
  /** Whether risks are an imported score's points, and not probabilities. */
  readonly inPoints?: boolean;
}

/** Returns the fraction of shown alerts that are acted on. */
export const computeAdherence = ({
  rate,
  effectiveness,
}: Pick<InterventionParameters, 'rate' | 'effectiveness'>): number => Math.min(1, rate / effectiveness);

/** Rounds `fraction * count` half to even, as the paper's counts do, which avoids an upward bias. */
export function computeRoundedCount(fraction: number, count: number): number {
  const expectedCount = fraction * count;
  return expectedCount % 1 === 0.5 ? 2 * Math.round(expectedCount / 2) : Math.round(expectedCount);
}

/** An expected patient count below this is rounded stochastically. */
const STOCHASTIC_ROUNDING_LIMIT = 5;

export class InterventionSimulator {
  private readonly timeline: Timeline;
  readonly potentialOutcomes: PotentialOutcomes;
  private readonly parameters: InterventionParameters;

  constructor(timeline: Timeline, potentialOutcomes: PotentialOutcomes, parameters: InterventionParameters) {
    this.timeline = timeline;
    this.potentialOutcomes = potentialOutcomes;
    this.parameters = parameters;
  }

  /** Deploys `model` in the periods between consecutive `boundaries`, and overwrites their entries in `log`. */
  deployModel(
    log: DeploymentLog,
    model: ThresholdedRisks,
    release: number,
    boundaries: readonly number[],
  ): void {
    for (const [startIndex, endIndex] of pairs(boundaries)) {
      for (let index = startIndex; index < endIndex; index++) {
        if (Number.isNaN(model.risks[index])) continue;
        log.release[index] = release;
        log.score[index] = (model.priorities ?? model.scores ?? model.risks)[index];
        log.alert[index] = +((model.priorities ?? model.risks)[index] >= model.threshold);
        log.shown[index] = +(this.timeline.patientDraws.holdout[index] >= this.parameters.holdout);
        log.acted[index] = 0;
        log.recorded[index] = this.potentialOutcomes.untreated[index];
      }
      // As in the paper, an unused model (rate 0) also causes no neglect.
      if (this.parameters.rate === 0) continue;
      this.applyTreatment(log, startIndex, endIndex);
      this.applyNeglect(log, startIndex, endIndex);
    }
  }

  /**
   * Applies stochastic rounding when `fraction * count < 5`, so that small rates do not always round to 0.
   * All arms use the same random number.
   */
  private drawPatientCount(fraction: number, count: number, startIndex: number): number {
    const expectedCount = fraction * count;
    return expectedCount < STOCHASTIC_ROUNDING_LIMIT
      ? Math.floor(expectedCount + this.timeline.roundingDraws[startIndex])
      : computeRoundedCount(fraction, count);
  }

  private applyTreatment(log: DeploymentLog, startIndex: number, endIndex: number): void {
    const { priorities, isConfounded } = this.timeline;
    const { preventable } = this.potentialOutcomes;
    const alerts = filterIndices(startIndex, endIndex, (index) => log.shown[index] && log.alert[index]);
    const trueAlerts = alerts.filter((index) => preventable[index]);
    // Without confounding, equal fractions of true and false alerts are acted on, so treatment is independent of the outcome.
    const groups = isConfounded ? [alerts] : [trueAlerts, alerts.filter((index) => !preventable[index])];
    for (const group of groups) {
      const count = this.drawPatientCount(computeAdherence(this.parameters), group.length, startIndex);
      for (const index of selectByPriority(priorities.action, group, count)) log.acted[index] = 1;
    }
    const treated = trueAlerts.filter((index) => log.acted[index]);
    const avertedCount = this.drawPatientCount(this.parameters.rate, trueAlerts.length, startIndex);
    for (const index of selectByPriority(priorities.response, treated, avertedCount)) log.recorded[index] = 0;
    if (this.parameters.ward) this.applyWard(this.parameters.ward, log, alerts, startIndex);
  }

  /** Reverts the actions that `ward` does not allow, then applies the harm of the remaining actions on false alerts. */
  private applyWard(ward: WardOptions, log: DeploymentLog, alerts: Int32Array, startIndex: number): void {
    const { untreated, alertTargets = untreated } = this.potentialOutcomes;
    const falseAlerts = alerts.filter((index) => !alertTargets[index]);
    for (const index of listUnservedAlerts(
      ward,
      this.timeline,
      log,
      alerts,
      falseAlerts.length / alerts.length,
    )) {
      log.acted[index] = 0;
      log.recorded[index] = untreated[index];
    }
    const exposedIndices = falseAlerts.filter((index) => log.acted[index] && !untreated[index]);
    const harmedCount = this.drawPatientCount(ward.false_alert_harm, exposedIndices.length, startIndex);
    for (const index of selectByPriority(this.timeline.priorities.harm, exposedIndices, harmedCount))
      log.recorded[index] = 1;
  }

  private applyNeglect(log: DeploymentLog, startIndex: number, endIndex: number): void {
    const { neglectable } = this.potentialOutcomes;
    const reassuredIndices = filterIndices(
      startIndex,
      endIndex,
      (index) => log.shown[index] && !log.alert[index] && neglectable[index],
    );
    const harmedCount = this.drawPatientCount(this.parameters.neglect, reassuredIndices.length, startIndex);
    for (const index of selectByPriority(this.timeline.priorities.neglect, reassuredIndices, harmedCount))
      log.recorded[index] = 1;
  }

  /** Counts the interventions and changed outcomes in [`startIndex`, `endIndex`). Keyed by metric name. */
  countOutcomes(log: DeploymentLog, startIndex: number, endIndex: number): Record<string, number> {
    const { untreated, preventable } = this.potentialOutcomes;
    let [averted, caused, acted, scored, withheld, alertedEvents, shownAlerts] = [0, 0, 0, 0, 0, 0, 0];
    // Indexed by `log.shown`.
    const trueAlertCounts = [0, 0];
    for (let index = startIndex; index < endIndex; index++) {
      if (log.release[index] === 0) continue;
      scored++;
      averted += +(log.recorded[index] < untreated[index]);
      caused += +(log.recorded[index] > untreated[index]);
      acted += log.acted[index];
      shownAlerts += log.alert[index] & log.shown[index];
      withheld += 1 - log.shown[index];
      alertedEvents += log.alert[index] & untreated[index];
      trueAlertCounts[log.shown[index]] += log.alert[index] & preventable[index];
    }
    const { rate, ward } = this.parameters;
    const achievedRate = ward && hasAdherenceLimits(ward) ? averted / Math.max(1, trueAlertCounts[1]) : rate;
    return {
      inversions: averted + caused,
      'outcomes-averted': averted,
      'outcomes-caused': caused,
      'outcomes-not-averted': achievedRate * trueAlertCounts[0],
      preventable: trueAlertCounts[1],
      'alerted-events': alertedEvents,
      'alerts-raised': shownAlerts,
      'acted-on': acted,
      scored,
      withheld,
    };
  }
}
