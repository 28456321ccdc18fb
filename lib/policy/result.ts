import type { RuleEstimate } from './estimates.ts';

/** One row of the `policy` table: a rule's verdict on one estimate. */
export interface RuleResult extends RuleEstimate {
  /** The rule's number in the policy, from 1. */
  readonly rule: number;
  readonly metric: string;
  readonly min: number | null;
  readonly max: number | null;
  readonly passed: boolean;
  /** Whether it passes only by the rule's exception. */
  readonly excepted: boolean;
  readonly inconclusive: boolean;
}
