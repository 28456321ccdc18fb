// Finds the column with the time that belongs to a status column, and proposes a horizon.
import { max } from 'd3-array';
import { filterNamesByPatterns, normalizeWords } from '../../io/header.ts';
import { getNumberSql } from '../../io/numbers.ts';
import type { FileTable } from '../../io/table.ts';
import { getEventStatusSql, hoursPerUnit, type OutcomeOptions } from '../tabular/outcomes.ts';
import { catchInputError } from './inferred-config.ts';

type TimeUnit = keyof typeof hoursPerUnit;

const timeWordPattern = /\b(time|hours|days|months|years)\b/;
const genericTimePatterns = [
  /^(follow ?up|fu) ?(time|days|months|years)\b|^(time|days|months|years) to event$/,
  /^(time|days|months|years)$/,
];
const deathTimePattern =
  /^(overall survival|survival|surv|os|d) ?(time|days|months|years)\b|^(time|hours|days|months|years) to death$|^death days to$/;
const recurrencePattern = /relapse|recur|progress|disease free|\b(rfs|dfs|pfs|pfi|dfi)\b/;
const recurrenceTimePattern = /^(r|rfs|dfs) ?(time|days|months|years)\b/;
const lastContactPattern = /last (follow ?up|contact|known alive)/;
/** A status such as `hospdead` or `death_30d` has its own period, to which the cohort's follow-up does not apply. */
const boundedStatusPattern = /hosp|icu|disch|\d/;

/** Returns the words of `name` that identify an endpoint, so that "OS_MONTHS" and "OS_STATUS" are equal. */
const getEndpointKey = (name: string): string =>
  normalizeWords(name)
    .replace(/\b(status|event|flag|indicator|time|hours|days|months|years|to|until|of|in)\b/g, '')
    .replaceAll(' ', '');

function listTimeCandidates(columns: readonly string[], statusName: string): string[] {
  const statusWords = normalizeWords(statusName);
  const key = getEndpointKey(statusName);
  const ownTimes = filterNamesByPatterns(columns, timeWordPattern).filter(
    (name) => key && getEndpointKey(name) === key,
  );
  const endpointPattern = recurrencePattern.test(statusWords) ? recurrenceTimePattern : deathTimePattern;
  const sharedTimes = boundedStatusPattern.test(statusWords)
    ? []
    : filterNamesByPatterns(columns, endpointPattern, ...genericTimePatterns);
  return [...ownTimes, ...sharedTimes].filter((name) => name !== statusName);
}

async function readFirstNumericColumn(
  table: FileTable,
  names: readonly string[],
): Promise<{ name: string; times: Float64Array } | undefined> {
  for (const name of names) {
    const sql = await catchInputError(Promise.try(() => getNumberSql(table.getColumn(name))));
    if (typeof sql === 'string') return { name, times: await table.queryNumbers(sql) };
  }
  return undefined;
}

const getUnitInName = (name: string): TimeUnit | undefined =>
  /hours|days|months|years/.exec(normalizeWords(name))?.[0] as TimeUnit | undefined;

/** Returns the time settings of `outcome`. The horizon is the longest usual one that follow-up exceeds. */
export async function inferFollowUp(
  table: FileTable,
  outcome: Partial<OutcomeOptions> & { column: string; missing?: string[] },
): Promise<Partial<OutcomeOptions>> {
  const { columns } = table.file.header;
  const eventTime = await readFirstNumericColumn(table, listTimeCandidates(columns, outcome.column));
  if (!eventTime) return {};
  const { name: time, times } = eventTime;
  const labels = await table.queryNumbers(
    await getEventStatusSql(table.getColumn(outcome.column, outcome.missing), outcome),
  );
  const nonEventTimes = times.filter((_, row) => labels[row] === 0);
  const isEventOnly = nonEventTimes.filter(Number.isNaN).length > nonEventTimes.length / 2;
  const unitInName = getUnitInName(time);
  const lastContact = isEventOnly
    ? await readFirstNumericColumn(
        table,
        filterNamesByPatterns(columns, lastContactPattern).filter(
          (name) => getUnitInName(name) === unitInName,
        ),
      )
    : undefined;
  if (isEventOnly && !lastContact) return unitInName ? { time, time_unit: unitInName } : {};

  const maxTime = max(lastContact?.times ?? times) ?? 0;
  const time_unit = unitInName ?? (maxTime > 250 ? 'days' : maxTime > 25 ? 'months' : 'years');
  // A short time with a name as vague as `days` is more often a length of stay than a follow-up.
  const horizonYears = genericTimePatterns[1].test(normalizeWords(time))
    ? [5, 1]
    : [5, 1, 90 / 365, 30 / 365];
  const horizon = horizonYears
    .map((years) => Math.round((years * hoursPerUnit.years) / hoursPerUnit[time_unit]))
    .find((length) => length > 0 && maxTime > 1.2 * length);
  return horizon
    ? { time, ...(lastContact && { censoring_time: lastContact.name }), time_unit, horizon }
    : {};
}
