// Loads a score log into DuckDB. Text takes several times the time and memory of numbers, so a log with simple
// number and timestamp formats is cast while it is read.
import type { Cohort } from '../../cohort/cohort.ts';
import { getRecordIndexSql } from '../../data-sources/tabular/measurements.ts';
import { InputError } from '../../errors.ts';
import type { ScoreLogOptions } from '../../importers/score-log.ts';
import { createUniqueName, type FileColumn } from '../../io/column.ts';
import type { ReadOptions } from '../../io/options.ts';
import { type OpenFile, openFile } from '../../io/scan.ts';
import { FileTable, loadTable } from '../../io/table.ts';
import { type Database, queryRows, quoteLiteralList } from '../../storage/database.ts';

export interface LogTable {
  readonly table: FileTable;
  /** SQL for each score's cohort row; NULL if its record id is not in the cohort. */
  readonly cohortRowSql: string;
}

type LogReadOptions = ScoreLogOptions & ReadOptions;

const SIMPLE_NUMBER_PATTERN = /^(-?\d*\.?\d*([eE][-+]?\d+)?|NA)$/;
const TIMESTAMP_LIKE_PATTERNS = ['____-__-_____:__:__', '____-__-_____:__'];

/** Infers a column's type from its first rows. The returned SQL fails on any cell in another format. */
function inferCast(file: OpenFile, name: string, { decimal }: LogReadOptions): { type: string; sql: string } {
  const columnIndex = file.header.getColumnIndex(name);
  const cellSql = file.sqlNames[columnIndex];
  const sample = file.dialect?.sampleRows.map((row) => row[columnIndex] ?? '') ?? [];
  const usesDecimalPoint = decimal ? decimal === 'point' : file.dialect?.delimiter !== ';';
  if (sample.length > 0 && usesDecimalPoint && sample.every((text) => SIMPLE_NUMBER_PATTERN.test(text)))
    return { type: 'DOUBLE', sql: `${sample.includes('NA') ? `nullif(${cellSql}, 'NA')` : cellSql}::DOUBLE` };
  const likePattern = TIMESTAMP_LIKE_PATTERNS.find(
    ({ length }) =>
      sample.length > 0 && sample.every((text) => text.length === length && /^\d{4}-/.test(text)),
  );
  if (!likePattern) return { type: file.types[columnIndex], sql: cellSql };
  return {
    type: 'TIMESTAMP',
    sql: `CASE WHEN ${cellSql} NOT LIKE '${likePattern}' THEN error('not plain') ELSE ${cellSql}::TIMESTAMP END`,
  };
}

/** Record ids are looked up while they are read. Only ids without an exact match are stored as text. */
async function loadWithCasts(
  database: Database,
  { ids }: Cohort,
  options: LogReadOptions,
): Promise<FileTable> {
  const file = await openFile(database, options.path.location, options);
  const [idEnumName, tableName] = [createUniqueName('ids'), createUniqueName('log')];
  await database.run(`CREATE TYPE ${idEnumName} AS ENUM (SELECT unnest(${quoteLiteralList(ids)}))`);
  const idSql = `${file.getColumnSql(options.record)}::VARCHAR`;
  const types = file.types.with(file.header.getColumnIndex(options.record), 'VARCHAR');
  const selectExpressions = [
    `CASE WHEN exact_row IS NULL THEN ${idSql} END AS c${file.header.getColumnIndex(options.record)}`,
  ];
  for (const name of [options.time, options.score]) {
    const { type, sql } = inferCast(file, name, options);
    types[file.header.getColumnIndex(name)] = type;
    selectExpressions.push(`${sql} AS c${file.header.getColumnIndex(name)}`);
  }
  const { skippedRows } = await file.scan(
    (rows) => `CREATE TABLE ${tableName} AS SELECT exact_row, ${selectExpressions}
      FROM (SELECT enum_code(TRY_CAST(${idSql} AS ${idEnumName}))::INTEGER AS exact_row, * FROM ${rows})`,
  );
  const [{ size }] = await queryRows<{ size: number }>(database, `SELECT count(*) AS size FROM ${tableName}`);
  const dropped = [{ reason: 'Wrong number of fields', rows: skippedRows }];
  return new FileTable(
    database,
    { ...file, types },
    options,
    `(SELECT rowid AS row, * FROM ${tableName})`,
    size,
    false,
    dropped,
  );
}

export async function loadLogTable(
  database: Database,
  cohort: Cohort,
  readOptions: LogReadOptions,
): Promise<LogTable> {
  const options = { ...readOptions, required: [readOptions.record, readOptions.time, readOptions.score] };
  const getCohortRowSql = (column: FileColumn, hasExactMatches?: boolean): Promise<string> =>
    getRecordIndexSql(column, cohort, hasExactMatches);
  // If a cast fails, fall back to `loadTable`, which accepts other formats or reports the invalid cell.
  const castTable = await loadWithCasts(database, cohort, options).catch((error) => {
    if (!(error instanceof InputError)) throw error;
  });
  if (castTable?.rowCount) {
    const exactMatches = await queryRows(
      database,
      `SELECT 1 FROM ${castTable.from} WHERE exact_row IS NOT NULL LIMIT 1`,
    );
    return {
      table: castTable,
      cohortRowSql: `coalesce(exact_row, ${await getCohortRowSql(castTable.getColumn(options.record), exactMatches.length > 0)})`,
    };
  }
  const table = await loadTable(database, options.path.location, options);
  return { table, cohortRowSql: await getCohortRowSql(table.getColumn(options.record)) };
}
