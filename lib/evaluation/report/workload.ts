// Converts an alert rate to alerts a day.
import { censoringTopics } from '../../cohort/censoring.ts';
import { cohortFlow, cohortNotes, cohortPeriod } from '../../cohort/tables.ts';
import { MS_PER_HOUR } from '../../io/times.ts';
import { formatInteger, formatPercent } from '../../rendering/format.ts';
import type { Results } from '../../rendering/results.ts';

/** A shorter period gives no reliable rate of admissions. */
const MIN_PERIOD_DAYS = 7;

/** Returns undefined unless the model card states it, or the cohort has exact dates and keeps every admission. */
export async function readAdmissionsPerDay(results: Results): Promise<number | undefined> {
  const statedRate = (results.study.model_card as { admissions_per_day?: number } | undefined)
    ?.admissions_per_day;
  if (statedRate) return statedRate;
  const [period] = await results.readTable(cohortPeriod);
  const notes = await results.readTable(cohortNotes);
  if (!period || notes.some(({ topic }) => topic === 'time-order' || topic === censoringTopics.weight))
    return undefined;
  const dayCount =
    1 + (Date.parse(period.last_admitted) - Date.parse(period.first_admitted)) / (24 * MS_PER_HOUR);
  const recordCount = (await results.readTable(cohortFlow)).at(-1)?.records ?? 0;
  return dayCount >= MIN_PERIOD_DAYS ? recordCount / dayCount : undefined;
}

const formatDailyRate = (rate: number): string =>
  rate >= 10 ? formatInteger(rate) : String(Number(rate.toPrecision(2)));

export const describeWorkload = (alertRate: number, admissionsPerDay?: number): string =>
  admissionsPerDay
    ? `About ${formatDailyRate(alertRate * admissionsPerDay)} alerts a day, at ${formatDailyRate(admissionsPerDay)} admissions a day.`
    : `${formatPercent(alertRate)} of admissions raise an alert. The number of admissions a day is not known.`;
