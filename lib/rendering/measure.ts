import type { Estimate } from './table.ts';

/** One metric of one model, after small-cell suppression. */
export interface Measure extends Estimate {
  readonly model: string;
  readonly metric: string;
  /** NaN if it is suppressed or undefined. */
  readonly value: number;
  /** Set if the value is suppressed: the text to show instead, such as a bound. summary.json stores this key. */
  readonly hidden?: string;
  /** The suppressed estimate, for evaluating findings. Never render it. Undefined if the whole group is small. */
  readonly suppressedEstimate?: Estimate & { readonly value: number };
  /** Set if the estimate is rounded to a whole percentage, so that subtraction reveals no small count. */
  readonly isRounded?: boolean;
  /** The number of events in the estimate, for ranking findings. Never render it. */
  readonly eventCount?: number;
  /** Why the value or its interval is undefined. */
  readonly reason?: string;
}

export interface SubgroupMeasure extends Measure {
  readonly grouping: string;
  readonly subgroup: string;
  /** This count and `events` are NaN if they are suppressed or do not apply. */
  readonly records: number;
  readonly events: number;
}
