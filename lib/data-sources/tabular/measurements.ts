// A file of measurements over time: long (a row for each value) or wide (a row for each time).
import { z } from 'zod';
import { InputError } from '../../errors.ts';
import { createUniqueName, type FileColumn } from '../../io/column.ts';
import { normalizeColumnName } from '../../io/header.ts';
import { fileOptions, type ReadOptions } from '../../io/options.ts';
import { openFile } from '../../io/scan.ts';
import { type FileTable, loadTable } from '../../io/table.ts';
import { type Database, queryRows } from '../../storage/database.ts';
import { tablePathSchema } from '../../storage/input-path.ts';
import { checkMeasurementCount } from './measurement-count.ts';
import {
  checkMeasurementTimes,
  type DatedMeasurements,
  getNumberAtIndexSql,
  type MeasurementTimeCheck,
  parseMeasurementTimes,
  type RecordStarts,
  selectResultedRows,
} from './measurement-times.ts';
import { hoursPerUnit, timeUnitSchema } from './outcomes.ts';
import { columnNameSchema, getColumnSettings, type VariableOptions } from './variables.ts';

export const measurementFileOptions = z
  .strictObject({
    path: tablePathSchema.describe('A CSV, TSV, Parquet or xlsx file of measurements.'),
    id: columnNameSchema.optional().describe("The column with the record id. Default: the cohort's `id`."),
    time: columnNameSchema.describe(
      "The column with each measurement's time: a date, or the time since the record's start.",
    ),
    result_time: columnNameSchema
      .optional()
      .describe(
        'The column with the time at which each result became available, if `time` is when it was sampled. No model reads a value before then.',
      ),
    time_unit: timeUnitSchema.default('hours').describe('The unit of a time since the start.'),
    variable: columnNameSchema
      .optional()
      .describe(
        'In a long file, the column that says what was measured. A wide file has a column for each variable.',
      ),
    value: columnNameSchema.optional().describe('In a long file, the column with the value.'),
    unit: columnNameSchema.optional().describe("In a long file, the column with each value's unit."),
    ...fileOptions,
  })
  .refine(({ variable, value, unit }) => !variable === !value && (!unit || !!value), {
    error: 'A long file needs both `variable` and `value`; a wide one has neither, and no `unit`',
  });

export type MeasurementFile = z.output<typeof measurementFileOptions>;

/** The records that measurements belong to, in order. */
export interface RecordLookup {
  readonly ids: readonly string[];
  readonly recordNumbers: ArrayLike<number>;
  /** Set if the records have dates. */
  readonly starts?: RecordStarts;
  /** The hours of measurements that models see. */
  readonly window: number;
}

/** One variable's columns. Their source also has the columns `record` and `hour`; `hour` is NULL if it is unknown. */
export interface MeasurementColumns {
  readonly values: FileColumn;
  readonly units?: FileColumn;
}

/** Returns SQL for the index of each row's id in `ids`. Throws if none matches, unless `hasOtherMatches` says that ids elsewhere do. */
export async function getRecordIndexSql(
  column: FileColumn,
  { ids }: Pick<RecordLookup, 'ids'>,
  hasOtherMatches = false,
): Promise<string> {
  const indexById = new Map(ids.map((id, index) => [id, index]));
  const getIndex = (text: string): number =>
    indexById.get(text.trim()) ?? indexById.get(text.trim().replace(/^(\d+)\.0$/, '$1')) ?? Number.NaN;
  const valueCounts = await column.countNonMissingValues();
  const unmatchedIds = valueCounts.filter(({ text }) => Number.isNaN(getIndex(text)));
  const normalizeId = (id: string): string => id.trim().replace(/^0+/, '').toLowerCase();
  const normalizedIds = new Set(unmatchedIds.length > 0 ? ids.map(normalizeId) : []);
  const nearMatches = unmatchedIds.filter(({ text }) => normalizedIds.has(normalizeId(text)));
  if (nearMatches.length > 0) {
    throw column.createError(
      "this id matches a record's only if leading zeros and case are ignored. Export the ids of both files as text, in the same format.",
      nearMatches,
    );
  }
  if (unmatchedIds.length === valueCounts.length && !hasOtherMatches) {
    throw column.createError(
      'none of these ids matches a record. Set `id` to the column that is common to both files.',
    );
  }
  return `(${await column.createLookupSql(valueCounts, getIndex)})::INTEGER`;
}

/** Returns SQL for the index in `names` of each row's variable, or −1. "NA" can be sodium here, so no value is missing. */
async function getVariableIndexSql(column: FileColumn, names: readonly string[]): Promise<string> {
  const valueCounts = await column.countValues();
  const keys = names.map(normalizeColumnName);
  const getIndex = (text: string): number =>
    keys.indexOf(normalizeColumnName(text.replace(/^(\d+)\.0$/, '$1')));
  return `coalesce(${await column.createLookupSql(valueCounts, getIndex)}, -1)::INTEGER`;
}

type MeasurementOptions = ReadOptions & Partial<Pick<VariableOptions, 'columns'>> & { readonly id: string };

async function loadMeasurements(
  database: Database,
  file: MeasurementFile,
  names: readonly string[],
  { ids }: RecordLookup,
  options: MeasurementOptions,
): Promise<FileTable> {
  const { id = options.id, time, result_time, variable, value, unit } = file;
  // `sheet`, `header_line`, `delimiter` and `time_of_day` are specific to each file, so they are not inherited.
  const { sheet, header_line, delimiter, time_of_day, ...inheritedOptions } = options;
  const loadOptions = {
    ...inheritedOptions,
    ...file,
    required: [id, time, result_time, variable, value, unit].filter((name) => name !== undefined),
    optional: variable ? [] : names,
  };
  const openedFile = await openFile(database, file.path.location, loadOptions);
  await checkMeasurementCount(database, openedFile, { id, variable, value }, names, ids);
  return loadTable(database, openedFile, loadOptions);
}

/**
 * Returns the columns of each of `names` that `table` has, and frees `table`'s own rows. Rows of other records and
 * variables are counted as dropped.
 */
async function splitMeasurements(
  table: FileTable,
  file: MeasurementFile,
  names: readonly string[],
  records: RecordLookup,
  { id, columns = {} }: MeasurementOptions,
): Promise<{ fileColumns: Map<string, MeasurementColumns>; dated: DatedMeasurements }> {
  const { database } = table;
  const measurementTable = createUniqueName('timed');
  // A missing-value code such as 999 must not apply to record 999 or minute 999.
  const getRawColumn = (name: string): FileColumn => table.getColumn(name).withMissingCodes([]);
  const [recordIndexSql, hours, variableIndexSql] = [
    await getRecordIndexSql(getRawColumn(file.id ?? id), records),
    await parseMeasurementTimes(
      [file.time, file.result_time].filter((name) => name !== undefined).map(getRawColumn),
      hoursPerUnit[file.time_unit],
      records.starts,
    ),
    file.variable ? await getVariableIndexSql(table.getColumn(file.variable), names) : '0',
  ];
  const valueColumnNames = file.value
    ? [file.value, file.unit ?? file.value]
    : names.filter((name) => table.hasColumn(name));
  const selectedColumns = new Set(valueColumnNames.map((name) => table.getColumn(name).sql));
  await database.run(`
    CREATE TABLE ${measurementTable} AS
    SELECT ${['row', ...selectedColumns]}, ${getNumberAtIndexSql(records.recordNumbers, 'record_index')}::INTEGER AS record, ${hours.selectSql}, ${variableIndexSql} AS variable
    FROM (SELECT *, ${recordIndexSql} AS record_index FROM ${table.from});
    DROP TABLE ${table.from}`);
  const counts = await queryRows<{ variable: number; matchedCount: number; unmatchedCount: number }>(
    database,
    `SELECT variable, count(record) AS matchedCount, count(*) - count(record) AS unmatchedCount FROM ${measurementTable} GROUP BY ALL`,
  );
  table.dropped.push(
    {
      reason: 'Belongs to no record',
      rows: counts.reduce((sum, { unmatchedCount }) => sum + unmatchedCount, 0),
    },
    {
      reason: 'A variable that the study does not list',
      rows: counts.find((count) => count.variable < 0)?.matchedCount ?? 0,
    },
  );

  const columnsByVariable = new Map<string, MeasurementColumns>();
  for (const [index, name] of names.entries()) {
    if (file.value ? !counts.some((count) => count.variable === index) : !table.hasColumn(name)) continue;
    const values = table.getColumn(file.value ?? name, getColumnSettings(columns, name).missing);
    const condition = `${file.value ? `variable = ${index}` : `${values.sql} IS NOT NULL`} AND record IS NOT NULL`;
    const rowsSql = `(FROM ${measurementTable} WHERE ${condition})`;
    const source = {
      ...table,
      from: file.result_time ? await selectResultedRows(table, rowsSql, name) : rowsSql,
    };
    columnsByVariable.set(name, {
      values: values.withSource(source, name),
      units: file.unit ? table.getColumn(file.unit).withSource(source) : undefined,
    });
  }
  const hasValueSql = [...selectedColumns].map((sql) => `${sql} IS NOT NULL`).join(' OR ') || 'false';
  const from = `(FROM ${measurementTable} WHERE variable >= 0 AND record IS NOT NULL AND (${hasValueSql}))`;
  return { fileColumns: columnsByVariable, dated: { from, times: hours.times } };
}

/** Finds each of `names` in one of `files`. Parsing the returned columns appends to `dropped` of the returned `tables`. */
export async function readMeasurements(
  database: Database,
  files: readonly MeasurementFile[],
  names: readonly string[],
  records: RecordLookup,
  options: MeasurementOptions,
): Promise<{
  columnsByVariable: Map<string, MeasurementColumns>;
  tables: FileTable[];
  timeCheck: MeasurementTimeCheck;
}> {
  const columnsByVariable = new Map<string, MeasurementColumns>();
  const tables = [];
  const datedFiles = [];
  for (const file of files) {
    const table = await loadMeasurements(database, file, names, records, options);
    const { fileColumns, dated } = await splitMeasurements(table, file, names, records, options);
    const { fileName } = table.file.header;
    if (fileColumns.size === 0)
      throw new InputError(
        `${fileName} has none of the variables under \`features\`. List them as the file spells them.`,
      );
    for (const [name, columns] of fileColumns) {
      if (columnsByVariable.has(name))
        throw new InputError(
          `"${name}" is in ${fileName} and in an earlier file of measurements. Join them, or rename one.`,
        );
      columnsByVariable.set(name, columns);
    }
    tables.push(table);
    if (dated.times.length > 0) datedFiles.push(dated);
  }
  const timeCheck = await checkMeasurementTimes(datedFiles, records.starts?.time, records.window);
  return { columnsByVariable, tables, timeCheck };
}
