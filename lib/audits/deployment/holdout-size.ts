import jStat from 'jstat';
import type { TableRow } from '../../storage/tables.ts';
import type { deploymentHoldoutTable } from './tables.ts';

/** Expected counts over the whole time that a model is live. */
export interface LiveTotals {
  readonly patients: number;
  /** Alerted patients who would have the outcome if nothing were done. */
  readonly alertedEvents: number;
  /** The alerted events that acting on the alert can avert. */
  readonly preventable: number;
}

const NORMAL_QUANTILE = 1.959964;

/** Computes the cost and the statistical power of withholding `holdoutFraction` of scores. Assumes Poisson event counts. */
export function evaluateHoldoutSize(
  { patients, alertedEvents, preventable }: LiveTotals,
  rate: number,
  holdoutFraction: number,
): Omit<TableRow<typeof deploymentHoldoutTable>, 'scenario'> {
  const relativeRisk = 1 - (rate * preventable) / alertedEvents;
  const [withheldEvents, shownEvents] = [holdoutFraction, (1 - holdoutFraction) * relativeRisk].map(
    (fraction) => fraction * alertedEvents,
  );
  const logStandardError = Math.sqrt(1 / withheldEvents + 1 / shownEvents);
  return {
    rate,
    share: holdoutFraction,
    withheld: holdoutFraction * patients,
    outcomes_not_averted: holdoutFraction * rate * preventable,
    rate_margin: NORMAL_QUANTILE * relativeRisk * logStandardError,
    power: jStat.normal.cdf(-Math.log(relativeRisk) / logStandardError - NORMAL_QUANTILE, 0, 1),
  };
}
