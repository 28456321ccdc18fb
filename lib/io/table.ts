// A user's file loaded into DuckDB, whose columns can be parsed as ids, numbers, times or categories.

import { sum } from 'd3-array';
import { InputError } from '../errors.ts';
import { scanColumns } from '../storage/columns.ts';
import { type Database, queryRows, quoteLiteral } from '../storage/database.ts';
import { createUniqueName, type DroppedCount, FileColumn, type RowSource } from './column.ts';
import type { ReadOptions } from './options.ts';
import { type OpenFile, openFile } from './scan.ts';
import { UNCALCULATED_TEXT } from './uncalculated-formulas.ts';
import { findUnitRow } from './unit-row.ts';

export interface LoadOptions extends ReadOptions {
  /** Columns to load if the file has them, in addition to the `required` ones; or `all`. */
  readonly optional?: readonly string[] | 'all' | ((columns: readonly string[]) => readonly string[]);
  /** Stops loading after this many rows, so that a file that exceeds a limit is rejected early. */
  readonly maxRows?: number;
}

export class FileTable implements RowSource {
  readonly database: Database;
  readonly file: OpenFile;
  readonly options: ReadOptions;
  readonly from: string;
  readonly rowCount: number;
  /** Whether loading stopped at `maxRows`. */
  readonly isTruncated: boolean;
  /** Counts of dropped rows and values. Parsing a column appends to it. */
  readonly dropped: DroppedCount[];

  constructor(
    database: Database,
    file: OpenFile,
    options: ReadOptions,
    from: string,
    rowCount: number,
    isTruncated: boolean,
    dropped: DroppedCount[],
  ) {
    this.database = database;
    this.file = file;
    this.options = options;
    this.from = from;
    this.rowCount = rowCount;
    this.isTruncated = isTruncated;
    this.dropped = dropped;
  }

  hasColumn(name: string): boolean {
    return this.file.header.hasColumn(name);
  }

  /** Returns a loaded column. `missing` is added to the file's missing-value codes. */
  getColumn(name: string, missing: readonly (string | number)[] = []): FileColumn {
    const columnIndex = this.file.header.getColumnIndex(name);
    const codes = [...(this.options.missing ?? []), ...missing];
    return new FileColumn(this, name, `c${columnIndex}`, this.file.types[columnIndex], codes);
  }

  /** Evaluates a numeric SQL `expression` for each row, in file order. NULL becomes NaN. */
  async queryNumbers(expression: string): Promise<Float64Array> {
    const values = new Float64Array(this.rowCount);
    await scanColumns(
      this.database,
      `SELECT (${expression})::DOUBLE FROM ${this.from}`,
      ([chunk], firstRow) => values.set(chunk, firstRow),
    );
    return values;
  }

  /** Evaluates a text SQL `expression` for each row, in file order. */
  async queryStrings(expression: string): Promise<(string | null)[]> {
    const result = await this.database.runAndReadAll(`SELECT ${expression} FROM ${this.from}`);
    return result.getColumns()[0] as (string | null)[];
  }
}

/** Deletes empty rows (`kind` 1), a first row of units, and a totals row (`kind` 2) if it is the last row and the only such row. */
async function removeNonRecords(
  database: Database,
  tableName: string,
  file: OpenFile,
): Promise<DroppedCount[]> {
  const deleteRows = async (reason: string, condition: string): Promise<DroppedCount> => ({
    reason,
    rows: (await database.run(`DELETE FROM ${tableName} WHERE ${condition}`)).rowsChanged,
  });
  return [
    await deleteRows('Empty row', 'kind = 1'),
    ...(findUnitRow(file)
      ? [await deleteRows('Row of units', `row = (SELECT min(row) FROM ${tableName})`)]
      : []),
    await deleteRows(
      'Row of totals',
      `kind = 2 AND (SELECT min(row) FILTER (kind = 2) = max(row) FROM ${tableName})`,
    ),
  ];
}

/** Throws if `column` has a cell that `markUncalculatedFormulas` marked. */
async function rejectUncalculatedFormulas(column: FileColumn): Promise<void> {
  const valueCounts = await column.countValues(`${column.sql} = ${quoteLiteral(UNCALCULATED_TEXT)}`);
  if (valueCounts.length === 0) return;
  throw column.createError(
    'this formula has no stored result. Open the workbook in a spreadsheet program, recalculate it and save it, or export its values as CSV.',
    valueCounts,
  );
}

/** Loads the named columns of a CSV, TSV, Parquet or xlsx file. A file without rows is an error. */
export async function loadTable(
  database: Database,
  source: string | OpenFile,
  options: LoadOptions,
): Promise<FileTable> {
  const file = typeof source === 'string' ? await openFile(database, source, options) : source;
  const { required = [], optional: selection = [], maxRows } = options;
  const { header, sqlNames } = file;
  const optional = typeof selection === 'function' ? selection(header.columns) : selection;
  const columnIndices =
    optional === 'all'
      ? [...sqlNames.keys()]
      : new Set(
          [...required, ...optional.filter((name) => header.hasColumn(name))].map((name) =>
            header.getColumnIndex(name),
          ),
        );
  const rowKindSql = file.dialect
    ? `CASE WHEN ${sqlNames[0]} IN ('Total', 'TOTAL', 'total', 'Totals', 'Total:', 'Grand Total') THEN 2
         WHEN ${sqlNames[0]} >= '!' THEN 0 WHEN trim(concat(${sqlNames.join(', ')})) = '' THEN 1 ELSE 0 END`
    : '0';
  const selectList = [
    '(row_number() OVER () - 1)::INTEGER AS row',
    `(${rowKindSql})::UTINYINT AS kind`,
    ...Array.from(columnIndices, (index) => `${sqlNames[index]} AS c${index}`),
  ];
  const tableName = createUniqueName('file');
  const { skippedRows } = await file.scan(
    (rowsSql) =>
      `CREATE TABLE ${tableName} AS SELECT ${selectList.join(', ')} FROM ${rowsSql} ${maxRows ? `LIMIT ${maxRows}` : ''}`,
  );
  const [{ loadedCount }] = await queryRows<{ loadedCount: number }>(
    database,
    `SELECT count(*) AS loadedCount FROM ${tableName}`,
  );
  const removed = await removeNonRecords(database, tableName, file);
  const rowCount = loadedCount - sum(removed, ({ rows }) => rows);
  const dropped = [{ reason: 'Wrong number of fields', rows: skippedRows }, ...removed].filter(
    ({ rows }) => rows > 0,
  );
  if (rowCount === 0) throw new InputError(`${header.fileName} has a header but no rows. Export it again.`);
  const table = new FileTable(database, file, options, tableName, rowCount, loadedCount === maxRows, dropped);
  for (const index of file.kind === 'workbook' ? columnIndices : [])
    await rejectUncalculatedFormulas(
      new FileColumn(table, header.columns[index], `c${index}`, 'VARCHAR', []),
    );
  return table;
}
