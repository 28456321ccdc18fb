import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import {
  type Database,
  getParquetScanSql,
  queryRows,
  quoteIdentifier,
  withSharedDatabase,
  writeParquet,
} from './database.ts';

interface ColumnValues {
  VARCHAR: string;
  INTEGER: number;
  DOUBLE: number;
  BOOLEAN: boolean;
}
type Columns = Record<string, keyof ColumnValues>;

/** A tidy table of `results.duckdb`. Each activity writes one part, and publishing concatenates the parts. */
export interface ResultTable<TableColumns extends Columns = Columns> {
  readonly name: string;
  /**
   * Columns whose values come from the DAG, besides `cohort` and `variant`. Artifacts contain no names, so a
   * renamed model, or two variants of a study, reuse the same artifacts.
   */
  readonly labels: Readonly<Record<string, 'VARCHAR' | 'INTEGER'>>;
  /** Columns that an activity writes. */
  readonly columns: TableColumns;
  /** The columns that, with `labels`, identify a row. Publishing fails on a duplicate key. */
  readonly key: readonly string[];
}

/** A row as an activity writes it. A value that could not be computed is null; NaN is stored as null too. */
export type TableRow<Table extends ResultTable> = {
  [Name in keyof Table['columns']]: ColumnValues[Table['columns'][Name]] | null;
};

export const defineTable = <const TableColumns extends Columns>(
  table: ResultTable<TableColumns> & { key: readonly (keyof TableColumns)[] },
): ResultTable<TableColumns> => table;

/** The labels of a table with rows for each instance of each model. */
export const instanceLabels = { model: 'VARCHAR', instance: 'INTEGER' } as const;

export const getTablePartPath = (artifactDirectory: string, table: ResultTable): string =>
  join(artifactDirectory, 'tables', `${table.name}.parquet`);

export function getColumnDefinitionsSql(columns: Columns): string {
  return Object.entries(columns)
    .map(([name, type]) => `${quoteIdentifier(name)} ${type}`)
    .join(', ');
}

/** Creates `table` in `database`, without its label columns, and inserts `rows`. */
export async function insertRows<Table extends ResultTable>(
  database: Database,
  table: Table,
  rows: Iterable<TableRow<Table>>,
  kind: 'TABLE' | 'TEMP TABLE' = 'TABLE',
): Promise<void> {
  await database.run(
    `CREATE ${kind} ${quoteIdentifier(table.name)} (${getColumnDefinitionsSql(table.columns)})`,
  );
  const appender = await database.createAppender(table.name);
  const columns = Object.entries(table.columns);
  for (const row of rows) {
    for (const [name, type] of columns) {
      const value = row[name];
      if (value === null || Number.isNaN(value)) appender.appendNull();
      else if (type === 'DOUBLE') appender.appendDouble(value as number);
      else if (type === 'INTEGER') appender.appendInteger(value as number);
      else if (type === 'BOOLEAN') appender.appendBoolean(value as boolean);
      else appender.appendVarchar(value as string);
    }
    appender.endRow();
  }
  appender.closeSync();
}

/** Writes an artifact's part of a result table. */
export async function writeTable<Table extends ResultTable>(
  artifactDirectory: string,
  table: Table,
  rows: Iterable<TableRow<Table>>,
): Promise<void> {
  await mkdir(join(artifactDirectory, 'tables'), { recursive: true });
  await withSharedDatabase(async (database) => {
    await insertRows(database, table, rows, 'TEMP TABLE');
    await writeParquet(
      database,
      `FROM ${quoteIdentifier(table.name)}`,
      getTablePartPath(artifactDirectory, table),
    );
  });
}

export function readTable<Table extends ResultTable>(
  artifactDirectory: string,
  table: Table,
): Promise<TableRow<Table>[]> {
  return withSharedDatabase((database) =>
    queryRows(database, `FROM ${getParquetScanSql(getTablePartPath(artifactDirectory, table))}`),
  );
}

/** Lists the tables among a module's exports. */
export const listTables = (module: object): ResultTable[] =>
  Object.values(module).filter((value) => typeof value === 'object' && 'columns' in value && 'key' in value);
