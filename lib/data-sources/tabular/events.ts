import { sum } from 'd3-array';
import { z } from 'zod';
import type { CohortBuilder } from '../../cohort/builder.ts';
import type { Variable } from '../../cohort/records.ts';
import { InputError } from '../../errors.ts';
import { fileOptions } from '../../io/options.ts';
import type { FileTable } from '../../io/table.ts';
import { requireReadableFiles } from '../../io/text-stream.ts';
import { queryRows, quoteLiteral } from '../../storage/database.ts';
import { tablePathSchema } from '../../storage/input-path.ts';
import { cohortKeys, defineDataSource } from '../data-source.ts';
import { type MeasurementTimeCheck, queryRecordStarts } from './measurement-times.ts';
import {
  type MeasurementColumns,
  measurementFileOptions,
  type RecordLookup,
  readMeasurements,
} from './measurements.ts';
import { getHorizonHours } from './outcomes.ts';
import {
  checkRecords,
  getEventRowSql,
  insertOutcomes,
  insertRecords,
  insertStaticFeatures,
  loadRecordFile,
  type RecordTiming,
  readStaticFeatures,
  recordDroppedRows,
  recordKeys,
  validateDeclaredVariables,
} from './record-file.ts';
import { assertSeriesOutlastWindow } from './truncated-series.ts';
import {
  columnNameSchema,
  createNumericVariable,
  declareVariables,
  type MonitoringOptions,
  readVariable,
  type VariableDeclaration,
  variableKeys,
} from './variables.ts';

const eventsOptions = z.strictObject({
  format: z
    .literal('events')
    .describe('Your own measurements over time, and a file with the outcome of each record.'),
  ...cohortKeys,
  path: tablePathSchema.describe(
    'The file with one row per record: its id, its outcome and its static features.',
  ),
  measurements: z
    .union([measurementFileOptions, z.array(measurementFileOptions).min(1)])
    .describe('The file or files of measurements.'),
  window: z
    .int()
    .min(1)
    .max(720)
    .default(48)
    .describe("The hours of measurements that models see, from each record's start."),
  whole_window: z
    .boolean()
    .default(true)
    .describe(
      'Exclude records whose stay ends, or whose event happens, inside the window, because their measurements would reveal the outcome. It is off under `prediction`.',
    ),
  ...recordKeys,
  id: columnNameSchema.describe('The column with the record id, in every file.'),
  ...variableKeys,
  ...fileOptions,
});

export type EventsOptions = z.output<typeof eventsOptions>;

async function queryRecordLookup(
  table: FileTable,
  { times: { start } }: RecordTiming,
  window: number,
): Promise<RecordLookup> {
  const rows = await queryRows<{ id: string; record: number }>(
    table.database,
    'SELECT id, record FROM records ORDER BY record',
  );
  return {
    ids: rows.map(({ id }) => id),
    recordNumbers: rows.map(({ record }) => record),
    starts: start && (await queryRecordStarts(table, start)),
    window,
  };
}

async function insertChannel(
  builder: CohortBuilder,
  channelIndex: number,
  declaration: VariableDeclaration,
  { values, units }: MeasurementColumns,
): Promise<Variable> {
  const { dropped, from } = values.source;
  const previousDroppedCount = dropped.length;
  const { variable, sql, limitCount = 0 } = await readVariable(values, { ...declaration, units });
  builder.limitCounts.set(variable.name, limitCount);
  const { rowsChanged } = await builder.database.run(`
    INSERT INTO observations
    FROM (SELECT record, ${channelIndex}, hour, ${sql} AS value FROM ${from}) WHERE value IS NOT NULL`);
  const rowCount =
    (await builder.countRows(from)) -
    rowsChanged -
    sum(dropped.slice(previousDroppedCount), (entry) => entry.rows);
  values.recordDropped('No value, or a code for none', [{ rowCount }]);
  return variable;
}

/** Inserts into the builder's `observations` table, and returns the channels in the study's order. */
async function insertChannels(
  builder: CohortBuilder,
  options: EventsOptions & MonitoringOptions,
  declarations: readonly VariableDeclaration[],
  recordTable: FileTable,
  records: RecordLookup,
): Promise<{ channels: Variable[]; timeCheck: MeasurementTimeCheck }> {
  const { columnsByVariable, tables, timeCheck } = await readMeasurements(
    builder.database,
    [options.measurements].flat(),
    declarations.map(({ name }) => name),
    records,
    { ...options, tempDirectory: builder.tempDirectory },
  );
  const channels: Variable[] = [];
  for (const declaration of declarations) {
    builder.executionContext.reportProgress?.(0.3);
    const columns = columnsByVariable.get(declaration.name);
    if (columns) channels.push(await insertChannel(builder, channels.length, declaration, columns));
    else if (options.allowsAbsentChannels && !recordTable.hasColumn(declaration.name))
      channels.push(createNumericVariable(declaration));
  }
  for (const [index, table] of tables.entries())
    recordDroppedRows(builder, tables.length > 1 ? `measurements ${index + 1}` : 'measurements', table);
  return { channels, timeCheck };
}

async function excludeIncompleteRecords(
  builder: CohortBuilder,
  { window, whole_window, end, outcome: { column } }: EventsOptions,
  outcome: string,
  recordTable: FileTable,
): Promise<void> {
  const eventsSql = `outcomes WHERE outcome = ${quoteLiteral(outcome)} AND occurred = 1`;
  if (whole_window) {
    await builder.excludeRecordsIfAny(
      `Event in the first ${window} hours`,
      `record IN (SELECT record FROM ${eventsSql} AND hour <= ${window})`,
    );
    await builder.excludeRecordsIfAny(`Stay shorter than ${window} hours`, `stay_hours < ${window}`);
    const lateRowCount = await builder.countRows(`observations WHERE hour > ${window}`);
    builder.recordDropped('measurements', `After the first ${window} hours`, lateRowCount);
  }
  const hourCondition = whole_window ? `hour BETWEEN 0 AND ${window}` : 'hour >= 0';
  const noMeasurementCondition = `record NOT IN (SELECT DISTINCT record FROM observations WHERE ${hourCondition})`;
  if ((await builder.countRows(`observations WHERE ${hourCondition}`)) === 0) {
    throw new InputError(
      `No measurement falls in the first ${window} hours of its record. Check \`time\` and \`time_unit\`.`,
    );
  }
  await builder.excludeRecords(
    whole_window ? 'No measurement in the window' : 'No measurement',
    noMeasurementCondition,
  );
  if (whole_window && (await builder.countRows(`${eventsSql} AND hour IS NULL`)) > 0) {
    await assertSeriesOutlastWindow(builder, outcome, recordTable.getColumn(column), window);
    builder.addNote(
      'window',
      `Some events have no time. Their records' measurements do not stop early, so they are assumed to happen ${end ? 'at the end of the stay' : 'after the window'}.`,
    );
  }
}

export const eventsDataSource = defineDataSource({
  version: 1,
  options: eventsOptions,

  listFiles: ({ path, measurements }) =>
    requireReadableFiles(path.location, ...[measurements].flat().map((file) => file.path.location)),

  getHorizonHours,

  async loadTables(builder, options) {
    const declarations = declareVariables(options);
    validateDeclaredVariables(options, declarations);
    const recordTable = await loadRecordFile(
      builder,
      options.path.location,
      options,
      [],
      declarations.map(({ name }) => name),
    );
    const timing = await insertRecords(builder, recordTable, options);
    const metadata = await insertOutcomes(builder, recordTable, options, timing);
    const { channels, timeCheck } = await insertChannels(
      builder,
      options,
      declarations,
      recordTable,
      await queryRecordLookup(recordTable, timing, options.window),
    );
    const staticDeclarations = declarations.filter(
      ({ name }) => !channels.some((channel) => channel.name === name),
    );
    const missingNames = staticDeclarations
      .filter(({ name }) => !recordTable.hasColumn(name))
      .map(({ name }) => `"${name}"`);
    if (missingNames.length > 0) {
      throw new InputError(
        `Neither the measurements nor ${recordTable.file.header.fileName} have ${missingNames.join(', ')}. Check the spelling under \`features\`.`,
      );
    }
    const staticFeatures = await insertStaticFeatures(
      builder,
      recordTable,
      readStaticFeatures(recordTable, staticDeclarations),
    );
    recordDroppedRows(builder, 'records', recordTable);
    const { outcome } = metadata;
    if (options.whole_window)
      await timing.times.assertWindowExclusions(
        options,
        options.window,
        getEventRowSql(outcome),
        timeCheck.isStartExact,
      );
    await excludeIncompleteRecords(builder, options, outcome, recordTable);
    const checks = await checkRecords(recordTable, options, timing, outcome, staticDeclarations);
    builder.checks = { ...checks, dateOnlyError: timeCheck.dateOnlyError ?? checks.dateOnlyError };
    return { ...metadata, layout: { channels, staticFeatures, hours: options.window } };
  },
});
