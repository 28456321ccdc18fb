import { InputError } from '../errors.ts';
import type { Seed } from '../statistics/random.ts';
import { type Database, queryRows } from '../storage/database.ts';
import type { ExecutionContext } from '../storage/execution-context.ts';
import type { TableRow } from '../storage/tables.ts';
import type { SourceChecks } from './cohort.ts';
import type { cohortNotes } from './tables.ts';

/** The staging tables that a data source fills. Insert `BY NAME` to omit columns. */
const stagingTablesSql = `
  CREATE TABLE records (
    record INTEGER,     -- Unique. It defines the cohort's order, so it must be deterministic.
    id VARCHAR,         -- Default: record + 1. Must be unique among the included records.
    patient VARCHAR,    -- Default: each record is a separate patient.
    admitted DOUBLE,    -- The window's start in milliseconds since 1970. Default: record.
    stay_hours DOUBLE,  -- From the window's start. Infinite for a stay that has not ended, which is stored as unknown.
    split VARCHAR,      -- train, validation or test, if the source defines the splits.
    excluded INTEGER    -- Set by CohortBuilder.excludeRecords.
  );
  -- One row per record and outcome. "occurred" is 1 or 0; NULL or no row means that the outcome is unknown.
  CREATE TABLE outcomes (record INTEGER, outcome VARCHAR, occurred DOUBLE, hour DOUBLE);
  -- "channel" is an index into layout.channels, and "value" is in clinical units or is a category index.
  -- A missing value has no row. A NULL hour or value is counted as unreadable. Among observations with the same
  -- hour, the one inserted last is the latest. Observations before hour 0 are counted and dropped.
  CREATE TABLE observations (record INTEGER, channel INTEGER, hour DOUBLE, value DOUBLE);`;

/** Holds a cohort while a data source loads it: the DuckDB staging tables, and the log of exclusions and dropped rows. */
export class CohortBuilder {
  readonly database: Database;
  /** The seed for the random streams of a synthetic data source. */
  readonly seed: Seed;
  /** A private directory for temporary files. */
  readonly tempDirectory: string;
  readonly executionContext: ExecutionContext;
  readonly exclusions: string[] = [];
  readonly dropped: { position: number; source: string; reason: string; rows: number }[] = [];
  readonly notes: TableRow<typeof cohortNotes>[] = [];
  /** The number of source values at a detection limit, by variable name. */
  readonly limitCounts = new Map<string, number>();
  /**
   * Set by the data source. `from` is a table expression with one row per `record`, and `values` has one SQL
   * expression on it for each of `layout.staticFeatures`. NULL is missing, and infinity is counted as unreadable.
   */
  staticFeatures: { readonly from: string; readonly values: readonly string[] } = {
    from: 'records',
    values: [],
  };

  /** Set by the data source. */
  checks?: SourceChecks;

  private constructor(
    database: Database,
    seed: Seed,
    tempDirectory: string,
    executionContext: ExecutionContext,
  ) {
    this.database = database;
    this.seed = seed;
    this.tempDirectory = tempDirectory;
    this.executionContext = executionContext;
  }

  static async open(...args: [Database, Seed, string, ExecutionContext]): Promise<CohortBuilder> {
    const builder = new CohortBuilder(...args);
    await builder.database.run(stagingTablesSql);
    return builder;
  }

  /**
   * Excludes the `records` that satisfy the SQL `condition`, and adds `label`, such as "Younger than 18", to the cohort
   * flow. Their rows in the other tables are ignored and need not be deleted.
   */
  async excludeRecords(label: string, condition: string): Promise<void> {
    const exclusionNumber = this.exclusions.push(label);
    await this.database.run(
      `UPDATE records SET excluded = ${exclusionNumber} WHERE excluded IS NULL AND (${condition})`,
    );
  }

  /** Like `excludeRecords`, for rare data errors: `label` is added to the flow only if a record is excluded. */
  async excludeRecordsIfAny(label: string, condition: string): Promise<void> {
    if ((await this.countRows(`records WHERE excluded IS NULL AND (${condition})`)) > 0)
      await this.excludeRecords(label, condition);
  }

  /** Counts unused rows of a source table. Neither `source` nor `reason` may contain a file name or patient data. */
  recordDropped(source: string, reason: string, rowCount: number): void {
    const existingEntry = this.dropped.find((entry) => entry.source === source && entry.reason === reason);
    if (existingEntry) existingEntry.rows += rowCount;
    else if (rowCount > 0)
      this.dropped.push({ position: this.dropped.length, source, reason, rows: rowCount });
  }

  /** Adds a `note` about the cohort to the report. Write it in whole sentences. */
  addNote(topic: string, note: string): void {
    this.notes.push({ position: this.notes.length, topic, note });
  }

  /** Throws if two included records have the same id. */
  async checkUniqueIds(): Promise<void> {
    const duplicateCount = await this.countRows(
      '(SELECT id FROM records WHERE excluded IS NULL GROUP BY id HAVING count(id) > 1)',
    );
    if (duplicateCount === 0) return;
    throw new InputError(
      `The cohort has duplicate ids: ${duplicateCount} of them identify more than one record. ` +
        'Remove the duplicate records, or set `id` to a column with a unique value for each record.',
    );
  }

  /** Counts the rows of a FROM clause, such as `records WHERE excluded IS NULL`. */
  async countRows(from: string): Promise<number> {
    const [{ rowCount }] = await queryRows<{ rowCount: number }>(
      this.database,
      `SELECT count(*) AS rowCount FROM ${from}`,
    );
    return rowCount;
  }
}
