import type { Labels } from '../dag/builder.ts';
import {
  type Database,
  queryRows,
  quoteFilePath,
  quoteIdentifier,
  quoteLiteral,
} from '../storage/database.ts';
import { getColumnDefinitionsSql, getTablePartPath, type ResultTable } from '../storage/tables.ts';

/** An artifact that holds parts of result tables, and the labels that its rows get. */
export interface TablePartSource {
  readonly directory: string;
  readonly tables: readonly string[];
  readonly labels: Labels;
}

/** A table that has its own `variant` column describes the whole run, and gets no labels. */
const getLabelColumns = (table: ResultTable): ResultTable['labels'] =>
  'variant' in table.columns ? {} : { cohort: 'VARCHAR', variant: 'VARCHAR', ...table.labels };

/** Fails if two rows of a table share a key, since every join on it would then count rows twice. */
async function assertUniqueKey(database: Database, table: ResultTable): Promise<void> {
  const key = [...Object.keys(getLabelColumns(table)), ...table.key].map(quoteIdentifier).join(', ');
  const duplicates = await queryRows(
    database,
    `SELECT 1 FROM ${quoteIdentifier(table.name)} GROUP BY ${key} HAVING count(*) > 1 LIMIT 1`,
  );
  if (duplicates.length > 0) throw new Error(`Table ${table.name} has two rows with the same ${key}.`);
}

/** Creates a result table and fills it from the artifacts, in the order of the DAG. */
export async function gatherTable(
  database: Database,
  table: ResultTable,
  allParts: readonly TablePartSource[],
): Promise<void> {
  const labels = getLabelColumns(table);
  await database.run(
    `CREATE TABLE ${quoteIdentifier(table.name)} (${getColumnDefinitionsSql({ ...labels, ...table.columns })})`,
  );
  const parts = allParts.filter(({ tables }) => tables.includes(table.name));
  if (parts.length === 0) return;

  const formatLiteral = (value: string | number | undefined): string =>
    value === undefined ? 'NULL' : quoteLiteral(String(value));
  const labelNames = Object.keys(labels);
  // One scan of all files is much faster than one statement per file. `file_index` is a file's index in the list.
  const labelValues = labelNames.map(
    (name) =>
      `[${parts.map((part) => formatLiteral(part.labels[name]))}][file_index::BIGINT + 1] AS ${quoteIdentifier(name)}`,
  );
  const files = parts.map(({ directory }) => quoteFilePath(getTablePartPath(directory, table)));
  await database.run(
    `INSERT INTO ${quoteIdentifier(table.name)} BY NAME SELECT ${[...labelValues, '*']} FROM read_parquet([${files}], hive_partitioning = false)`,
  );
  await assertUniqueKey(database, table);
}
