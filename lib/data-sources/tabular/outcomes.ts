// Outcomes in a user's file: a status, or a status and a time with a horizon.
import { groups } from 'd3-array';
import { z } from 'zod';
import type { CohortBuilder } from '../../cohort/builder.ts';
import { type FileColumn, normalizeValue } from '../../io/column.ts';
import type { FileTable } from '../../io/table.ts';
import { queryRows, quoteLiteral } from '../../storage/database.ts';
import type { RecordTimes } from './record-times.ts';
import { columnNameSchema, getColumnSettings, type VariableOptions } from './variables.ts';

export const hoursPerUnit = {
  seconds: 1 / 3600,
  minutes: 1 / 60,
  hours: 1,
  days: 24,
  months: 730.5,
  years: 8766,
};
export const timeUnitSchema = z.enum(['seconds', 'minutes', 'hours', 'days', 'months', 'years']);

/** Up to this fraction of non-event records may lack a time. Those records are excluded. */
const MAX_UNTIMED_FRACTION = 0.1;

const statusValueSchema = z.union([z.string(), z.number(), z.boolean()]);
const statusValuesSchema = z.union([statusValueSchema, z.array(statusValueSchema).min(1)]);

export const outcomeOptions = z
  .strictObject({
    column: columnNameSchema.describe('The column that says whether the event happened.'),
    name: z
      .string()
      .min(1)
      .optional()
      .describe("The outcome's name in the results. Default: the column name."),
    event: statusValuesSchema
      .optional()
      .describe('The value or values that mean the adverse event. Default: 1, true or yes.'),
    no_event: statusValuesSchema
      .optional()
      .describe('The values that mean no event, or `others`. Needed only if there are several.'),
    competing: z
      .union([statusValueSchema, z.array(statusValueSchema)])
      .optional()
      .describe(
        'The values that rule out the event, such as death from another cause. They are non-events, and never censored.',
      ),
    time: columnNameSchema
      .optional()
      .describe(
        "The column with the time of the event or of the last follow-up: elapsed since the record's start, or a date.",
      ),
    censoring_time: columnNameSchema
      .optional()
      .describe(
        'The column with the time of the last follow-up, if `time` is blank for records without the event.',
      ),
    time_unit: timeUnitSchema.default('hours').describe('The unit of an elapsed time, and of the horizon.'),
    horizon: z
      .number()
      .positive()
      .optional()
      .describe(
        'Only events before this time count. A record with shorter follow-up and no event is censored.',
      ),
    complete_follow_up: z
      .boolean()
      .optional()
      .describe('Assume that a record with no event and no time was followed to the horizon.'),
  })
  .refine(({ time, horizon }) => horizon === undefined || time !== undefined, {
    error: 'A horizon needs a `time` column',
    path: ['horizon'],
  });

export type OutcomeOptions = z.output<typeof outcomeOptions>;

const toValueKeySet = (values: z.output<typeof statusValuesSchema>): Set<string> =>
  new Set([values].flat().map(normalizeValue));

/** Returns SQL for 1 (event) or 0. A third value, such as "Unknown", is an error unless `no_event` covers it. */
export async function getEventStatusSql(
  column: FileColumn,
  { event, no_event, competing = [] }: Partial<OutcomeOptions>,
): Promise<string> {
  const valueCounts = await column.countNonMissingValues();
  const eventKeys = toValueKeySet(event ?? [1, true, 'yes', 'y', 't']);
  const competingKeys = toValueKeySet(competing);
  if (!eventKeys.isDisjointFrom(competingKeys))
    throw column.createError('a value is listed under both `event` and `competing`. Remove it from one.');
  const otherGroups = groups(
    valueCounts.filter(
      ({ text }) => !eventKeys.has(normalizeValue(text)) && !competingKeys.has(normalizeValue(text)),
    ),
    ({ text }) => normalizeValue(text),
  );
  const defaultNonEvents = event === undefined ? [0, false, 'no', 'n', 'f'] : (otherGroups[0]?.[0] ?? []);
  const nonEventKeys = toValueKeySet(no_event ?? defaultNonEvents);
  const unlistedGroups = nonEventKeys.has('others')
    ? []
    : otherGroups.filter(([key]) => !nonEventKeys.has(key));
  if (event !== undefined && !valueCounts.some(({ text }) => eventKeys.has(normalizeValue(text)))) {
    throw column.createError(
      `the outcome has one class, because no row has the value ${[event].flat().join(' or ')}. Set \`event\` to the value that means the adverse event.`,
    );
  }
  if (unlistedGroups.length > 0) {
    throw column.createError(
      'this value is neither an event nor a non-event. List it under `event`, `no_event`, `competing` or `missing`.',
      unlistedGroups.flatMap(([, group]) => group),
    );
  }
  return column.createLookupSql(valueCounts, (text) => Number(eventKeys.has(normalizeValue(text))));
}

/** Throws if many non-events have no time. A date of death is blank for survivors, and excluding them would leave only deaths. */
async function requireFollowUp(builder: CohortBuilder, timeColumn: FileColumn): Promise<void> {
  const [untimed] = await queryRows<{ firstRow: number; rowCount: number; fraction: number }>(
    builder.database,
    `SELECT min(record) FILTER (time IS NULL) AS firstRow, count(*) - count(time) AS rowCount, rowCount / count(*) AS fraction
     FROM follow_up WHERE event = 0`,
  );
  if (!(untimed.fraction > MAX_UNTIMED_FRACTION)) return;
  throw timeColumn.createError(
    'this record has no event and no time of last follow-up. Fill that in, name its column as `censoring_time` or, if all such records were followed to the horizon, set `complete_follow_up: true` in the outcome.',
    [untimed],
  );
}

/** Returns SQL for whether `column` has one of `values`. */
export async function getValueMatchSql(
  column: FileColumn,
  values: z.output<typeof statusValuesSchema>,
): Promise<string> {
  const keys = toValueKeySet(values);
  if (keys.size === 0) return 'false';
  const lookupSql = await column.createLookupSql(await column.countNonMissingValues(), (text) =>
    Number(keys.has(normalizeValue(text))),
  );
  return `coalesce(${lookupSql} = 1, false)`;
}

/** Throws if there are several non-event values and follow-up ends early, which could be censoring or a competing event. */
async function requireCompetingSetting(
  builder: CohortBuilder,
  statusColumn: FileColumn,
  horizon: number,
): Promise<void> {
  if ((await builder.countRows(`follow_up WHERE event = 0 AND time < ${horizon}`)) === 0) return;
  const valueCounts = await statusColumn.countNonMissingValues(
    'row IN (SELECT record FROM follow_up WHERE event = 0)',
  );
  if (new Set(valueCounts.map(({ text }) => normalizeValue(text))).size < 2) return;
  throw statusColumn.createError(
    "several values mean no event, and some such records end before the horizon. List the values that rule out the event, such as death from another cause, under the outcome's `competing`. If all mean that follow-up just ended, set `competing: []`.",
  );
}

/** Inserts `outcome` for each row of `table` into the builder's `outcomes`, and writes its times to the table `follow_up`. */
export async function insertOutcome(
  builder: CohortBuilder,
  table: FileTable,
  outcome: OutcomeOptions & { name: string; predicted: boolean; censoring?: string; competingSql?: string },
  { times, columns }: { times: RecordTimes; columns: VariableOptions['columns'] },
): Promise<void> {
  const { name, time, time_unit, horizon, predicted } = outcome;
  const getColumn = (columnName: string): FileColumn =>
    table.getColumn(columnName, getColumnSettings(columns, columnName).missing);
  const statusSql = await getEventStatusSql(getColumn(outcome.column), outcome);
  const getTimeSql = async (columnName?: string): Promise<string> =>
    columnName
      ? times.getElapsedSql(getColumn(columnName), hoursPerUnit[time_unit], horizon)
      : 'NULL::DOUBLE';
  const elapsedSql = outcome.censoring_time
    ? `coalesce(${await getTimeSql(time)}, CASE WHEN ${statusSql} = 0 THEN ${await getTimeSql(outcome.censoring_time)} END)`
    : await getTimeSql(time);
  const followUpSql =
    outcome.complete_follow_up && horizon
      ? `coalesce(${elapsedSql}, CASE WHEN ${statusSql} = 0 THEN ${horizon} END)`
      : elapsedSql;
  const competingSql =
    outcome.competingSql ?? (await getValueMatchSql(getColumn(outcome.column), outcome.competing ?? []));
  const occurredSql =
    horizon === undefined
      ? 'event'
      : `CASE WHEN time >= ${horizon} THEN 0 WHEN event = 1 AND time >= 0 THEN 1 WHEN competing AND time >= 0 THEN 0 END`;
  await builder.database.run(`
    CREATE OR REPLACE TABLE follow_up AS SELECT row AS record, ${statusSql} AS event, ${followUpSql} AS time,
      ${statusSql} = 0 AND ${competingSql} AS competing FROM ${table.from};
    INSERT INTO outcomes SELECT record, ${quoteLiteral(name)}, ${occurredSql}, time * ${hoursPerUnit[time_unit]} FROM follow_up`);
  if (time && horizon) await requireFollowUp(builder, getColumn(time));
  if (
    !predicted &&
    horizon &&
    (await builder.countRows(`follow_up WHERE event = 0 AND NOT competing AND time < ${horizon}`)) > 0
  )
    builder.addNote(
      'outcome',
      `Some records were censored before the horizon of "${name}". Only the predicted outcome has censoring weights, so a deployment scenario that uses "${name}" can overestimate its rate.`,
    );
  if (!predicted || !time) return;
  if (horizon && outcome.censoring !== 'exclude' && outcome.competing === undefined && !outcome.competingSql)
    await requireCompetingSetting(builder, getColumn(outcome.column), horizon);
  await builder.excludeRecordsIfAny(
    'Outcome dated before the start',
    'record IN (SELECT record FROM follow_up WHERE time < 0)',
  );
}

/** Returns the horizon of the predicted `outcome` in hours, or 0 if it has none. */
export const getHorizonHours = ({ outcome }: { outcome: OutcomeOptions }): number =>
  (outcome.horizon ?? 0) * hoursPerUnit[outcome.time_unit];
