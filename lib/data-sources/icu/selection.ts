// The processing common to the data sources of clinical databases, before and after they read their events.
import { z } from 'zod';
import type { CohortBuilder } from '../../cohort/builder.ts';
import { checkCohortSize } from '../../cohort/limits.ts';
import type { RecordSchema, Variable } from '../../cohort/records.ts';
import { InputError } from '../../errors.ts';
import { queryRows, quoteLiteral } from '../../storage/database.ts';
import { type CohortMetadata, cohortKeys } from '../data-source.ts';
import { createItemsTable, type Extraction, type Item, isMarker } from './items.ts';
import { createKdigoTable } from './kdigo.ts';
import { applyReportTimes, deleteRevisedResults, selectArterialGases } from './laboratory.ts';
import { listNamedFeatures, type StayOptions, stayKeys, unreadableRowsOption } from './options.ts';
import { deriveOutcomes, FOLLOW_UP_HOURS } from './outcomes.ts';
import { createIcuSchema, findChannelIndex } from './record-schema.ts';
import { setStayAnchors, TIME_TOLERANCE_HOURS } from './stays.ts';

export const databaseKeys = {
  ...cohortKeys,
  ...stayKeys,
  selection: z
    .enum(['benchmark', 'first-stay'])
    .optional()
    .describe(
      "Which adults' stays count: those that the database's benchmark keeps, or the first of each hospital admission. " +
        'Default: benchmark for hospital death, otherwise first-stay.',
    ),
  extraction: z
    .enum(['corrected', 'published'])
    .default('corrected')
    .describe(
      "`corrected` dates laboratory results to their report, and drops venous blood gases. `published` reads them, and chooses items, as the database's benchmark does. `protocol: paper` sets it.",
    ),
  unreadable: unreadableRowsOption,
};

export interface IcuDatabaseOptions extends StayOptions {
  readonly selection?: 'benchmark' | 'first-stay';
  readonly extraction: Extraction;
  readonly unreadable?: 'stop' | 'skip';
}

export const usesBenchmarkSelection = ({ selection, outcome }: IcuDatabaseOptions): boolean =>
  selection ? selection === 'benchmark' : outcome === 'hospital-death';

/** Returns a SQL predicate for a stay whose value of `column` also occurs in another included stay. */
export const getDuplicateValueSql = (column: string): string =>
  `${column} IN (SELECT ${column} FROM records WHERE excluded IS NULL GROUP BY ALL HAVING count(*) > 1)`;

const categoricalColumns = { ethnicity: 'ethnicity', 'care-unit': 'care_unit' };

/** Sets `builder.staticFeatures` from the columns of `records`. Returns the variables that are not attributes. */
async function defineStaticFeatures(builder: CohortBuilder): Promise<Omit<Variable, 'input'>[]> {
  const variables: Omit<Variable, 'input'>[] = [];
  const values = ['age', "CASE upper(sex[1]) WHEN 'F' THEN 0 WHEN 'M' THEN 1 END"];
  for (const [name, column] of Object.entries(categoricalColumns)) {
    const categories = await queryRows<{ label: string }>(
      builder.database,
      `SELECT DISTINCT ${column} AS label FROM records WHERE excluded IS NULL AND ${column} IS NOT NULL ORDER BY 1`,
    );
    if (categories.length === 0) continue;
    variables.push({ name, categories });
    values.push(`list_position([${categories.map(({ label }) => quoteLiteral(label))}], ${column}) - 1`);
  }
  builder.staticFeatures = { from: 'records', values };
  return variables;
}

/**
 * Applies the exclusion criteria to `records`, and creates the table `items` for `readEvents`.
 * `benchmarkExclusions` maps each label to its SQL condition, for `selection: benchmark`.
 */
export async function selectStays(
  builder: CohortBuilder,
  items: readonly Item[],
  options: IcuDatabaseOptions,
  benchmarkExclusions: Readonly<Record<string, string>>,
): Promise<RecordSchema> {
  await builder.checkUniqueIds();
  await builder.excludeRecords(
    'Id, admission or times not known',
    'id IS NULL OR admission + entered + stay_hours IS NULL',
  );
  if (usesBenchmarkSelection(options)) {
    for (const [label, condition] of Object.entries(benchmarkExclusions))
      await builder.excludeRecords(label, condition);
  } else if (options.stays !== 'hospital') {
    await builder.excludeRecords(
      'Not the first ICU stay of its admission',
      'record NOT IN (SELECT first(record ORDER BY visit, record) FROM records GROUP BY admission)',
    );
  }
  await builder.excludeRecords('Younger than 18', 'age < 18');
  await setStayAnchors(builder, options);
  const layout = createIcuSchema(
    items.map(({ attribute }) => attribute).filter((name) => !isMarker(name)),
    ['age', 'sex', ...(await defineStaticFeatures(builder))],
    options,
  );
  if (!layout.channels.some(({ input }) => input))
    throw new InputError(
      'None of the measurements is one of the benchmark\'s channels. List the inputs under "features".',
    );
  checkCohortSize(layout, await builder.countRows('records WHERE excluded IS NULL'));
  await createItemsTable(builder.database, layout, items);
  await builder.database.run('ALTER TABLE observations ADD COLUMN reported DOUBLE');
  return layout;
}

/** Returns a SQL predicate for an observation of a channel that is a model input. */
export const getInputChannelSql = ({ channels }: RecordSchema): string =>
  `channel IN (-1${channels.map(({ input }, channel) => (input ? `, ${channel}` : '')).join('')})`;

/** Derives the outcomes after the events are read. A channel that was never measured is no longer an input. */
export async function finalizeStays(
  builder: CohortBuilder,
  layout: RecordSchema,
  options: IcuDatabaseOptions,
  timeOrder: CohortMetadata['timeOrder'],
): Promise<CohortMetadata> {
  // Sum simultaneous urine volumes, so that several catheters give one output and instilled irrigant is subtracted.
  const urine = `observations WHERE channel = ${findChannelIndex(layout, 'urine-output')} AND value IS NOT NULL`;
  await builder.database.run(`
    CREATE TABLE urine AS SELECT record, channel, hour, sum(value) AS value FROM ${urine} GROUP BY ALL;
    DELETE FROM ${urine};
    INSERT INTO observations BY NAME FROM urine;
    DROP TABLE urine`);
  await selectArterialGases(builder);
  await deleteRevisedResults(builder);
  // An injury begins when its sample is taken, however late the result is reported.
  await createKdigoTable(builder, layout, options.aki.urine);
  await applyReportTimes(builder);
  await builder.database.run(
    'DELETE FROM observations WHERE channel < 0; ALTER TABLE observations DROP COLUMN reported',
  );
  await deriveOutcomes(builder, layout, options);
  const inputsInWindowSql = `observations WHERE ${getInputChannelSql(layout)} AND hour BETWEEN 0 AND ${layout.hours + TIME_TOLERANCE_HOURS}`;
  if (options.whole_window !== false)
    await builder.excludeRecords(
      'Nothing measured in the window',
      `record NOT IN (SELECT DISTINCT record FROM ${inputsInWindowSql})`,
    );
  const measuredChannels = await queryRows<{ channel: number }>(
    builder.database,
    `SELECT DISTINCT channel FROM ${inputsInWindowSql}`,
  );
  const channels = layout.channels.map((variable, channelIndex) => ({
    ...variable,
    input:
      listNamedFeatures(options).includes(variable.name) ||
      measuredChannels.some(({ channel }) => channel === channelIndex),
  }));
  const { outcome } = options;
  const horizon = outcome === 'hospital-death' ? undefined : layout.hours + FOLLOW_UP_HOURS;
  return { layout: { ...layout, channels }, outcome, horizon, timeOrder, keepsMaxPerTimestamp: true };
}

/** Adds a cohort note that lists the disabled tables. */
export function noteSkippedTables(builder: CohortBuilder, tables: Readonly<Record<string, unknown>>): void {
  const skippedTables = Object.keys(tables).filter((name) => tables[name] === false);
  if (skippedTables.length > 0)
    builder.addNote(
      'tables',
      `These tables were not read, so their measurements are missing: ${skippedTables.join(', ')}.`,
    );
}
