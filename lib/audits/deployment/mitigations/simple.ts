// The mitigations that estimate nothing.
import { noOptions } from '../../../registry.ts';
import type { Mitigation } from './mitigation.ts';

const invertFlags = (flags: Uint8Array): Float64Array => new Float64Array(flags).map((flag) => 1 - flag);

/** Retrains on the recorded outcomes, unchanged. */
export const none: Mitigation = {
  name: 'none',
  version: 1,
  options: noOptions,
  requiredCapabilities: [],
  logRequirements: [],
  adjust: () => ({}),
};

/** The paper's first mitigation: adds a feature that marks the treated patients. */
export const feature: Mitigation = {
  name: 'feature',
  version: 1,
  options: noOptions,
  requiredCapabilities: [],
  logRequirements: [],
  adjust: ({ log }) => (log.acted.includes(1) ? { flag: log.acted } : {}),
};

/** The paper's second mitigation: excludes the treated patients, and with them most high-risk patients. */
export const drop: Mitigation = {
  name: 'drop',
  version: 1,
  options: noOptions,
  requiredCapabilities: [],
  logRequirements: [],
  adjust: ({ log }) => ({ weights: invertFlags(log.acted) }),
};

/** Keeps only patients whose score was not shown: the withheld, and those admitted before the model went live. */
export const holdout: Mitigation = {
  name: 'holdout',
  version: 1,
  options: noOptions,
  requiredCapabilities: [],
  logRequirements: ['withheld-patients'],
  adjust: ({ log }) => ({ weights: invertFlags(log.shown) }),
};
