// Opens the results database of an earlier run, which an earlier release may have written.
import { type Database, queryRows, quoteIdentifier, withDatabase } from './database.ts';
import type { ResultTable } from './tables.ts';

/** Shadows each of `tables` that lacks columns by a temporary view in which they are NULL. An absent table is empty. */
export async function addAbsentColumns(database: Database, tables: readonly ResultTable[]): Promise<void> {
  const storedColumns = await queryRows<{ catalog: string; table: string; column: string }>(
    database,
    `SELECT database_name AS catalog, table_name AS "table", column_name AS "column" FROM duckdb_columns()
     WHERE database_name = current_database() AND NOT internal`,
  );
  const columnsByTable = Map.groupBy(storedColumns, ({ table }) => table);
  for (const { name, labels, columns } of tables) {
    const stored = columnsByTable.get(name);
    const absentColumns = Object.entries({ cohort: 'VARCHAR', variant: 'VARCHAR', ...labels, ...columns })
      .filter(([columnName]) => !stored?.some(({ column }) => column === columnName))
      .map(([columnName, type]) => `NULL::${type} AS ${quoteIdentifier(columnName)}`);
    if (absentColumns.length === 0) continue;
    const query = stored
      ? `SELECT *, ${absentColumns} FROM ${quoteIdentifier(stored[0].catalog)}.main.${quoteIdentifier(name)}`
      : `SELECT ${absentColumns} LIMIT 0`;
    await database.run(`CREATE TEMP VIEW ${quoteIdentifier(name)} AS ${query}`);
  }
}

/** Opens `file` read-only, with every column of the current definitions of `tables`. */
export const withEarlierResults = <Result>(
  file: string,
  tables: readonly ResultTable[],
  callback: (database: Database) => Promise<Result>,
): Promise<Result> =>
  withDatabase({ file, readOnly: true }, async (database) => {
    await addAbsentColumns(database, tables);
    return callback(database);
  });
