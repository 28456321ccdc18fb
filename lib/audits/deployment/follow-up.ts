// The delay between an admission and the time at which its outcome can enter training.
import { max } from 'd3-array';
import type { Cohort } from '../../cohort/cohort.ts';
import type { Conditions } from './options.ts';

const DEFAULT_FOLLOW_UP_DAYS = 30;

/** Under `timeOrder: 'years'`, an admission can be this much later in its year than the first one that is scored. */
const YEAR_RESOLUTION_DAYS = 364;

/**
 * Returns the days after admission from which a record's `outcome` is known. It is equal for events and non-events,
 * and at least the longest time to an event, so no fit reads an event that is later than the fit.
 */
export function getFollowUpDays(cohort: Cohort, conditions: Conditions, outcome = cohort.outcome): number {
  if (!conditions.hasFollowUp || cohort.timeOrder === 'record-order') return 0;
  const { occurred, hour } = cohort.outcomes[outcome];
  const lastEventHour = max(hour, (eventHour, row) => (occurred[row] === 1 ? eventHour : 0)) ?? 0;
  const requiredDays = Math.max(cohort.horizon ?? 0, cohort.layout.hours, lastEventHour) / 24;
  const configuredDays = conditions.follow_up_days ?? (cohort.horizon ? 0 : DEFAULT_FOLLOW_UP_DAYS);
  return Math.max(requiredDays, configuredDays) + (cohort.timeOrder === 'years' ? YEAR_RESOLUTION_DAYS : 0);
}
