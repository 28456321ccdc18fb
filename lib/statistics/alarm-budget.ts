// One yearly false-alarm budget for a series of re-audits. Each monitor gets a fixed fraction, so that by the union
// bound the probability of any false alarm in a year is at most the budget.

export const DAYS_PER_YEAR = 365.25;

const BUDGET_FRACTIONS = { feed: 0.3, chart: 0.4, change: 0.3 } as const;

/** The feed checks, the calibration chart, or the `change_from` rules. Each divides its fraction among its own tests. */
export type MonitorName = keyof typeof BUDGET_FRACTIONS;

/** Returns the yearly false-alarm probability of `monitor`, given the series' `yearlyBudget`. */
export const getYearlyAlarmRate = (yearlyBudget: number, monitor: MonitorName): number =>
  yearlyBudget * BUDGET_FRACTIONS[monitor];

/**
 * Returns the false-alarm probability of `monitor` in one audit. It is proportional to `elapsedDays` since the previous
 * audit, clamped to between a day and a year, so a year's audits sum to the yearly rate on any schedule up to daily.
 */
export const getAuditAlarmRate = (yearlyBudget: number, monitor: MonitorName, elapsedDays: number): number =>
  getYearlyAlarmRate(yearlyBudget, monitor) * Math.min(1, Math.max(1, elapsedDays) / DAYS_PER_YEAR);
