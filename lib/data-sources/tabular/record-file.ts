// The file with one row per record: the only file of the `table` format, and the outcomes file of `events`.

import { z } from 'zod';
import type { CohortBuilder } from '../../cohort/builder.ts';
import type { SourceChecks } from '../../cohort/cohort.ts';
import { checkLimit, cohortLimits } from '../../cohort/limits.ts';
import type { Variable } from '../../cohort/records.ts';
import { InputError } from '../../errors.ts';
import type { FileColumn } from '../../io/column.ts';
import { normalizeColumnName } from '../../io/header.ts';
import type { FileOptions } from '../../io/options.ts';
import { type FileTable, loadTable } from '../../io/table.ts';
import { parseTimeColumn } from '../../io/times.ts';
import { queryRows, quoteLiteral } from '../../storage/database.ts';
import type { CohortMetadata } from '../data-source.ts';
import { censoringOption, handleCensoring } from './censoring.ts';
import { getHorizonHours, insertOutcome, outcomeOptions } from './outcomes.ts';
import { RecordTimes } from './record-times.ts';
import { findRecurrenceError, listIdentifierColumns } from './recurring-patients.ts';
import {
  columnNameSchema,
  createNumericVariable,
  getColumnSettings,
  type ParsedVariable,
  readVariable,
  type VariableDeclaration,
  type VariableOptions,
} from './variables.ts';

export const recordKeys = {
  id: columnNameSchema
    .optional()
    .describe('The column with the id of each record. Default: the row number, from 1.'),
  patient: columnNameSchema
    .optional()
    .describe("The column with the patient id, so that all of one patient's records are in one split."),
  distinct_patients: z
    .boolean()
    .optional()
    .describe('Declare that no patient has several records, although rows or identifiers repeat.'),
  time: columnNameSchema
    .optional()
    .describe(
      'The column with the date, or the year, on which each record starts. Default: rows are in time order.',
    ),
  end: columnNameSchema
    .optional()
    .describe('The column with the end of each stay: a date, or hours since its start.'),
  outcome: outcomeOptions.describe('The outcome that models predict.'),
  censoring: censoringOption,
  outcomes: z
    .record(z.string(), outcomeOptions)
    .default({})
    .describe('Further outcomes by name, for deployment scenarios with several models.'),
};

export type RecordOptions = z.output<z.ZodObject<typeof recordKeys>> &
  Pick<VariableOptions, 'columns'> &
  FileOptions;

const listOutcomeColumns = ({ outcome, outcomes }: RecordOptions): (string | undefined)[] =>
  [outcome, ...Object.values(outcomes)].flatMap(({ column, time, censoring_time }) => [
    column,
    time,
    censoring_time,
  ]);

/** Lists the id, time and outcome columns. */
const listRecordColumns = (options: RecordOptions): string[] =>
  [options.id, options.patient, options.time, options.end, ...listOutcomeColumns(options)].filter(
    (name) => name !== undefined,
  );

/** Throws if a model input is an outcome column, or if `options.columns` has settings for a column that is not read. */
export function validateDeclaredVariables(
  options: RecordOptions,
  declarations: readonly VariableDeclaration[],
  otherColumns: readonly string[] = [],
): void {
  const outcomeKeys = new Set(
    [options.outcome.column, options.outcome.time, options.outcome.censoring_time, options.end].map((name) =>
      normalizeColumnName(name ?? ''),
    ),
  );
  const leakingFeature = declarations.find(
    ({ name, input }) => input && outcomeKeys.has(normalizeColumnName(name)),
  );
  if (leakingFeature)
    throw new InputError(
      `"${leakingFeature.name}" reveals the outcome (target leakage), so a model cannot read it. Remove it from \`features\`.`,
    );
  const usedKeys = new Set(
    [...declarations.map(({ name }) => name), ...listRecordColumns(options), ...otherColumns].map(
      normalizeColumnName,
    ),
  );
  const unusedName = Object.keys(options.columns).find((name) => !usedKeys.has(normalizeColumnName(name)));
  if (unusedName)
    throw new InputError(
      `\`columns\` has settings for "${unusedName}", which the study does not read. Check its spelling, or list it under \`features\` or \`keep\`.`,
    );
}

/** Loads the record file. Throws as soon as it exceeds the `records` or `cells` limit. */
export async function loadRecordFile(
  builder: CohortBuilder,
  path: string,
  options: RecordOptions,
  required: readonly string[],
  optional: readonly string[] = [],
): Promise<FileTable> {
  const maxRecordCount = Math.min(
    cohortLimits.records,
    Math.floor(cohortLimits.cells / (required.length || 1)),
  );
  const table = await loadTable(builder.database, path, {
    ...options,
    tempDirectory: builder.tempDirectory,
    required: [...listRecordColumns(options), ...required],
    optional: (columns) => [...optional, ...listIdentifierColumns(columns)],
    maxRows: maxRecordCount + 1,
  });
  if (table.isTruncated) {
    const subject = `The start of ${table.file.header.fileName}`;
    checkLimit('records', maxRecordCount + 1, subject);
    checkLimit('cells', (maxRecordCount + 1) * required.length, subject);
  }
  return table;
}

/** Returns SQL for the record ids, which must be present and unique. Without a column `name`, they are the row numbers. */
export async function getRecordIdSql(table: FileTable, name: string | undefined): Promise<string> {
  if (!name) return '(row_number() OVER (ORDER BY row))::VARCHAR';
  const column = table.getColumn(name);
  const idSql = await column.getIdSql();
  const [invalidId] = await queryRows<{
    blank: boolean;
    firstRow: number;
    lastRow: number;
    rowCount: number;
  }>(
    column.source.database,
    `SELECT id IS NULL AS blank, min(row) AS firstRow, max(row) AS lastRow, count(*) AS rowCount
     FROM (SELECT row, ${idSql} AS id FROM ${column.source.from}) GROUP BY id HAVING rowCount > 1 OR blank ORDER BY firstRow LIMIT 1`,
  );
  if (invalidId?.blank)
    throw column.createError('the id is missing. Fill it in, or remove the row.', [invalidId]);
  if (!invalidId) return idSql;
  throw column.createError(
    `this id is a duplicate of the one in row ${invalidId.firstRow + 1}. Remove duplicate rows or, if the column identifies patients with several records, set it as \`patient\` instead of \`id\`.`,
    [{ firstRow: invalidId.lastRow, rowCount: 1 }],
  );
}

/** How records are ordered in time. */
export interface RecordTiming extends Pick<CohortMetadata, 'timeOrder'> {
  readonly times: RecordTimes;
}

/** In the result, `admitted` is SQL for the order of records. A year without a date becomes 1 July. */
async function parseRecordTiming(
  column: FileColumn | undefined,
): Promise<RecordTiming & { admitted: string }> {
  if (!column)
    return {
      timeOrder: 'record-order',
      times: new RecordTimes(),
      admitted: 'row_number() OVER (ORDER BY row) - 1',
    };
  const start = await parseTimeColumn(column, 'first');
  const { sql } = start;
  if (start.kind === 'date') return { timeOrder: 'dates', times: new RecordTimes(start), admitted: sql };
  const nonYearValues = await column.countNonMissingValues(
    `${sql} NOT BETWEEN 1900 AND 2300 OR ${sql} % 1 <> 0`,
    1000,
  );
  if (nonYearValues.length > 0) {
    throw column.createError(
      'this is a number, not a date or a year. Format the column as dates and export it again.',
      nonYearValues,
    );
  }
  return {
    timeOrder: 'years',
    times: new RecordTimes(),
    admitted: `epoch_ms(make_date((${sql})::INTEGER, 7, 1)::TIMESTAMP)::DOUBLE`,
  };
}

/** Inserts into the builder's `records` table. The `record` number is the row index in `table`. */
export async function insertRecords(
  builder: CohortBuilder,
  table: FileTable,
  options: RecordOptions,
): Promise<RecordTiming> {
  const { id, patient, time, end, columns } = options;
  const getColumn = (name: string): FileColumn =>
    table.getColumn(name, getColumnSettings(columns, name).missing);
  const { admitted, ...timing } = await parseRecordTiming(time ? getColumn(time) : undefined);
  await builder.database.run(`
    INSERT INTO records BY NAME
    SELECT row AS record, ${await getRecordIdSql(table, id)} AS id,
      ${patient ? await getColumn(patient).getIdSql() : 'NULL'} AS patient, ${admitted} AS admitted,
      ${end ? await timing.times.getStayHoursSql(getColumn(end)) : 'NULL'} AS stay_hours
    FROM ${table.from}`);
  await builder.excludeRecordsIfAny('Start not known', 'admitted IS NULL');
  return timing;
}

export async function insertOutcomes(
  builder: CohortBuilder,
  table: FileTable,
  { outcome, outcomes, columns, censoring }: RecordOptions,
  { times, timeOrder }: RecordTiming,
): Promise<Omit<CohortMetadata, 'layout'>> {
  const predictedName = outcome.name ?? outcome.column;
  if (Object.hasOwn(outcomes, predictedName))
    throw new InputError(`Two outcomes are named "${predictedName}". Rename the one under \`outcomes\`.`);
  for (const [name, options] of [...Object.entries(outcomes), [predictedName, outcome] as const]) {
    await insertOutcome(
      builder,
      table,
      { ...options, name, predicted: name === predictedName, censoring },
      { times, columns },
    );
  }
  if (outcome.horizon === undefined) return { outcome: predictedName, timeOrder };
  const horizon = getHorizonHours({ outcome });
  return {
    outcome: predictedName,
    timeOrder,
    horizon,
    handleCensoring: (layout, outputDirectory) =>
      handleCensoring(builder, { layout, timeOrder }, outputDirectory, outcome, censoring),
  };
}

/** Returns SQL for whether the record file's `row` has the event `outcome`. */
export const getEventRowSql = (outcome: string): string =>
  `row IN (SELECT record FROM outcomes WHERE outcome = ${quoteLiteral(outcome)} AND occurred = 1)`;

/** Returns the `SourceChecks` of the included records. `declarations` are the variables that are columns of `table`. */
export async function checkRecords(
  table: FileTable,
  options: RecordOptions,
  { times }: RecordTiming,
  outcome: string,
  declarations: readonly VariableDeclaration[],
): Promise<SourceChecks> {
  const features = declarations.flatMap(({ name, input }) => (input && table.hasColumn(name) ? [name] : []));
  return {
    ...(await times.describeTimes(options, getEventRowSql(outcome))),
    recurrenceError: await findRecurrenceError(table, options, outcome, features),
  };
}

export async function* readStaticFeatures(
  table: FileTable,
  declarations: readonly VariableDeclaration[],
): AsyncGenerator<ParsedVariable> {
  for (const declaration of declarations) {
    const { name, missing, deferredReadErrors } = declaration;
    if (deferredReadErrors && !table.hasColumn(name)) {
      deferredReadErrors.set(name, 'absent');
      yield { variable: createNumericVariable(declaration), sql: 'NULL::DOUBLE' };
    } else yield readVariable(table.getColumn(name, missing), declaration);
  }
}

/** Sets `builder.staticFeatures` from `variables`, which are columns of `table`. */
export async function insertStaticFeatures(
  builder: CohortBuilder,
  table: FileTable,
  variables: AsyncIterable<ParsedVariable>,
): Promise<Variable[]> {
  const staticFeatures: ParsedVariable[] = [];
  for await (const feature of variables) {
    builder.executionContext.reportProgress?.(0.3);
    staticFeatures.push(feature);
    builder.limitCounts.set(feature.variable.name, feature.limitCount ?? 0);
  }
  builder.staticFeatures = {
    from: `(SELECT *, row AS record FROM ${table.from})`,
    values: staticFeatures.map(({ sql }) => sql),
  };
  return staticFeatures.map(({ variable }) => variable);
}

export function recordDroppedRows(
  builder: CohortBuilder,
  source: string,
  table: Pick<FileTable, 'dropped'>,
): void {
  for (const { reason, rows } of table.dropped) builder.recordDropped(source, reason, rows);
}
