// Read access to a results directory, for the report and the summary.
import { join } from 'node:path';
import { rollup } from 'd3-array';
import { type Manifest, manifestFile } from '../dag/manifest.ts';
import { type Database, queryRows, quoteIdentifier, withDatabase } from '../storage/database.ts';
import type { ResultTable, TableRow } from '../storage/tables.ts';
import { getSeriesStyle, type SeriesStyle } from './palette.ts';

/** A row with its labels. NULL reads as NaN, '' or false, so that it passes through sums and charts. */
export type Row<Table extends ResultTable> = {
  readonly [Name in keyof TableRow<Table>]: NonNullable<TableRow<Table>[Name]>;
} & { readonly model: string };

/** One cohort under one variant of the study. */
export interface Scope {
  readonly cohort: string;
  readonly variant: string;
}

const NULL_REPLACEMENTS = {
  VARCHAR: "''",
  INTEGER: "'NaN'::DOUBLE",
  DOUBLE: "'NaN'::DOUBLE",
  BOOLEAN: 'false',
};

/** Returns a SQL condition for a table whose rows do not correspond between instances, and so cannot be averaged. */
export const getFirstInstanceFilter = ({ name }: ResultTable): string =>
  `instance = (SELECT min(instance) FROM ${name} AS same_model WHERE same_model.model = ${name}.model)`;

/** The tables of one scope. */
export class Results {
  private readonly database: Database;
  /** The column names of each table. Results of an earlier release lack some tables and columns. */
  private readonly tables: ReadonlyMap<string, readonly string[]>;
  readonly manifest: Manifest;
  readonly scope: Scope;
  private readonly scopeIndex: number;
  /** The study's model names in its order, followed by any others in order of first use. */
  private readonly models: string[];
  private readonly cache = new Map<string, Promise<unknown[]>>();

  constructor(
    database: Database,
    tables: ReadonlyMap<string, readonly string[]>,
    manifest: Manifest,
    scope: Scope,
    scopeIndex: number,
  ) {
    this.database = database;
    this.tables = tables;
    this.manifest = manifest;
    this.scope = scope;
    this.scopeIndex = scopeIndex;
    this.models = this.modelEntries.map(({ name }) => name);
  }

  /** The study with this variant's overrides. */
  get study(): Manifest['study'] {
    return { ...this.manifest.study, ...this.manifest.variants?.[this.scope.variant] };
  }

  /** The `models` of `study`. */
  get modelEntries(): readonly ({ name: string; kind: string } & Record<string, unknown>)[] {
    return (this.study.models ?? []) as Results['modelEntries'];
  }

  /** Returns an element id that is unique across the page's scopes. */
  getAnchorId(name: string): string {
    return this.scopeIndex === 0 ? name : `${name}-${this.scopeIndex + 1}`;
  }

  private getModelIndex(model: string): number {
    return this.models.includes(model) ? this.models.indexOf(model) : this.models.push(model) - 1;
  }

  /** Returns the style that `model` has in every figure. */
  getModelStyle(model: string): SeriesStyle {
    return getSeriesStyle(this.getModelIndex(model));
  }

  /**
   * Reads the rows of `table` that satisfy the SQL condition `where`, averaged over each model's instances and sorted
   * by model, then by key. Returns no rows if the database lacks the table.
   */
  async readTable<Table extends ResultTable>(table: Table, where = 'true'): Promise<Row<Table>[]> {
    const storedColumns = this.tables.get(table.name);
    if (!storedColumns) return [];
    const { instance, ...labels } = table.labels;
    const keys = [...Object.keys(labels), ...table.key];
    const columnTypes = Object.entries({ ...labels, ...table.columns });
    const absentColumns = columnTypes
      .filter(([name]) => !storedColumns.includes(name))
      .map(([name, type]) => `, NULL::${type} AS ${quoteIdentifier(name)}`);
    const source = quoteIdentifier(table.name);
    const columns = columnTypes.map(([name, type]) => {
      const aggregate = keys.includes(name) ? '' : type === 'VARCHAR' || type === 'BOOLEAN' ? 'max' : 'avg';
      return `coalesce(${aggregate}(${quoteIdentifier(name)}), ${NULL_REPLACEMENTS[type]}) AS ${quoteIdentifier(name)}`;
    });
    const keyList = ['cohort', ...keys].map(quoteIdentifier).join(', ');
    const sql = `SELECT ${columns.join(', ')} FROM (SELECT *${absentColumns.join('')} FROM ${source}) AS ${source}
      WHERE cohort = $cohort AND variant = $variant AND (${where}) GROUP BY ${keyList} ORDER BY ${keyList}`;
    const rows = (await this.cache.getOrInsertComputed(sql, () =>
      queryRows(this.database, sql, { ...this.scope }),
    )) as Row<Table>[];
    return keys.includes('model')
      ? rows.toSorted((a, b) => this.getModelIndex(a.model) - this.getModelIndex(b.model))
      : rows;
  }

  hasColumn(table: ResultTable, column: string): boolean {
    return this.tables.get(table.name)?.includes(column) ?? false;
  }

  /** Runs `sql` with `$cohort` and `$variant` bound to this scope. Returns no rows if the database lacks `table`. */
  async queryTable<QueryRow>(table: ResultTable, sql: string): Promise<QueryRow[]> {
    return this.tables.has(table.name) ? queryRows<QueryRow>(this.database, sql, { ...this.scope }) : [];
  }
}

/** Opens `resultsDirectory` until `callback` settles. `callback` receives the scopes in the study's order. */
export async function withResults<Value>(
  resultsDirectory: string,
  callback: (scopes: Results[], manifest: Manifest) => Promise<Value>,
): Promise<Value> {
  const manifest = await manifestFile.read(resultsDirectory);
  return withDatabase(
    { file: join(resultsDirectory, 'results.duckdb'), readOnly: true },
    async (database) => {
      const columnRows = await queryRows<{ table_name: string; column_name: string }>(
        database,
        'SELECT table_name, column_name FROM duckdb_columns() WHERE NOT internal',
      );
      const tables = rollup(
        columnRows,
        (rows) => rows.map((row) => row.column_name),
        (row) => row.table_name,
      );
      const scopeQueries = ['cohort_flow', 'performance', 'missing']
        .filter((table) => tables.has(table))
        .map(
          (table, tableIndex) => `SELECT cohort, variant, [${tableIndex}, rowid] AS sort_key FROM ${table}`,
        );
      const scopes = await queryRows<Scope>(
        database,
        `SELECT cohort, variant FROM (${scopeQueries.join(' UNION ALL ')}) GROUP BY ALL ORDER BY min(sort_key)`,
      );
      return callback(
        scopes.map((scope, scopeIndex) => new Results(database, tables, manifest, scope, scopeIndex)),
        manifest,
      );
    },
  );
}

/** Concatenates the rows that `readRows` returns for each of `scopes`, adding `cohort` and `variant` to each row. */
export async function readFromScopes<Item>(
  scopes: readonly Results[],
  readRows: (results: Results) => Promise<readonly Item[]>,
): Promise<(Scope & Item)[]> {
  const rowsByScope = await Array.fromAsync(scopes, async (results) =>
    (await readRows(results)).map((row) => ({ ...results.scope, ...row })),
  );
  return rowsByScope.flat();
}
