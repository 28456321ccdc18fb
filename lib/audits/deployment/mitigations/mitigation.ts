import type { Features } from '../../../features/features.ts';
import type { Capability } from '../../../learners/learner.ts';
import type { RegistryEntry } from '../../../registry.ts';
import type { Seed } from '../../../statistics/random.ts';
import type { DeploymentLog } from '../log.ts';

/** Contains neither the true rate nor the untreated outcomes, because a hospital cannot observe them. */
export interface MitigationInput {
  readonly log: DeploymentLog;
  /** The model's input features for the same records. */
  readonly features: Features;
  /** Each record's admission time, in any unit. */
  readonly times?: Float64Array;
  /** An integer that identifies each record's patient. */
  readonly patients: Int32Array;
  readonly seed: Seed;
}

/** How to use each logged record, in training and in choosing a threshold. */
export interface Adjustment {
  /** Default: the recorded outcomes. */
  readonly targets?: Float64Array;
  /** The number of patients that each record represents; 0 excludes it. Default: 1. */
  readonly weights?: Float64Array;
  /** Additional training weights, lower for noisier targets. Ignored if the learner does not accept weights. */
  readonly reliability?: Float64Array;
  /** An additional binary feature, which is 0 for future patients. */
  readonly flag?: Uint8Array;
  /** Intermediate estimates to report, by metric name. */
  readonly estimates?: Readonly<Record<string, number>>;
}

export interface Mitigation extends RegistryEntry {
  /** The capabilities that the learner must have. */
  readonly requiredCapabilities: readonly Capability[];
  /** What the log must contain. */
  readonly logRequirements: readonly ('withheld-patients' | 'ignored-alerts' | 'unaverted-outcomes')[];
  /** The metric names in `Adjustment.estimates`. */
  readonly estimates?: readonly string[];
  /** Throws an InputError if the log has too few usable records. A simulation stores the message and continues. */
  adjust(input: MitigationInput): Adjustment | Promise<Adjustment>;
}
