import { randomUUID } from 'node:crypto';
import { min, sum } from 'd3-array';
import { InputError } from '../errors.ts';
import {
  type Database,
  getListItemSql,
  queryRows,
  quoteLiteral,
  quoteLiteralList,
} from '../storage/database.ts';
import { normalizeText } from './header.ts';
import type { FileOptions } from './options.ts';
import type { OpenFile } from './scan.ts';

/** A distinct cell text of a column, with its number of rows. */
export interface ValueCount {
  readonly text: string;
  readonly rowCount: number;
  /** The zero-based index of the first row that has this text. */
  readonly firstRow: number;
}

/** A count of dropped rows or values. `reason` must contain neither a file name nor patient data. */
export interface DroppedCount {
  readonly reason: string;
  readonly rows: number;
}

/** File rows in DuckDB, with their index in the column `row`, and the options for parsing them. */
export interface RowSource {
  readonly database: Database;
  readonly file: OpenFile;
  readonly options: FileOptions;
  /** An SQL table expression. */
  readonly from: string;
  readonly dropped: DroppedCount[];
}

export const createUniqueName = (prefix: string): string => `${prefix}_${randomUUID().replaceAll('-', '')}`;

/** Returns a key that ignores case, spacing, character width, a trailing full stop and a trailing `.0`. */
export const normalizeValue = (value: string | number | boolean): string =>
  normalizeText(String(value).normalize('NFKC'))
    .toLowerCase()
    .replace(/^(-?\d+)[.,]0+$|(\p{L})\.$/u, '$1$2');

const MAX_CONSTANT_LIST_LENGTH = 256;

/** Excludes "Na", which is sodium, and "None", which is a valid answer. */
const defaultMissingPattern = /^(|NA|[nN]\/[aA]|#N\/A|NaN|nan|NaT|<NA>|NULL|null|\\N|\?|\.)$/;
/** The missing-value codes of TCGA's tables. */
const bracketedMissingPattern =
  /^\[(Not (Available|Applicable|Evaluated|Reported)|Unknown|Discrepancy)\]$|^'--$/;
/** A spreadsheet's error cell, such as #DIV/0! or #NAME?, in any language. */
const errorCellPattern = /^(#[¡¿]?\p{Lu}[\p{Lu}/0_]+[!?]|#N\/?[VD]|Err:\d{3})$/u;

/**
 * A column of a loaded file. Only its distinct values are parsed in JavaScript, since they are few, and the result
 * is an SQL expression on the rows of `source`.
 */
export class FileColumn {
  readonly source: RowSource;
  /** The column name as written in the study. */
  readonly name: string;
  /** SQL for the cell in its stored `type`. */
  readonly sql: string;
  readonly type: string;
  readonly missingCodes: readonly (string | number)[];
  /** SQL for the cell as VARCHAR. */
  readonly textSql: string;
  private readonly missingKeys: ReadonlySet<string>;
  /** Texts that are values although they would be missing by default, such as the region "NA". */
  private readonly knownValues: ReadonlySet<string>;

  constructor(
    source: RowSource,
    name: string,
    sql: string,
    type: string,
    missingCodes: readonly (string | number)[],
    knownValues: ReadonlySet<string> = new Set(),
  ) {
    this.knownValues = knownValues;
    this.source = source;
    this.name = name;
    this.sql = sql;
    this.type = type;
    this.missingCodes = missingCodes;
    this.textSql = type === 'VARCHAR' ? sql : `${sql}::VARCHAR`;
    this.missingKeys = new Set(missingCodes.map(normalizeValue));
  }

  /** Returns this column restricted to the rows of `source`. */
  withSource(source: RowSource, name = this.name): FileColumn {
    return new FileColumn(source, name, this.sql, this.type, this.missingCodes, this.knownValues);
  }

  /** Returns this column with `codes` as its missing-value codes. */
  withMissingCodes(codes: readonly (string | number)[]): FileColumn {
    return new FileColumn(this.source, this.name, this.sql, this.type, codes, this.knownValues);
  }

  /** Returns this column with `texts` as values, unless they are empty or among its missing-value codes. */
  withKnownValues(texts: readonly string[]): FileColumn {
    const knownValues = new Set(texts.map(normalizeText).filter(Boolean));
    return new FileColumn(this.source, this.name, this.sql, this.type, this.missingCodes, knownValues);
  }

  isMissing(text: string): boolean {
    const normalizedText = normalizeText(text);
    const isMissingByDefault = [defaultMissingPattern, bracketedMissingPattern, errorCellPattern].some(
      (pattern) => pattern.test(normalizedText),
    );
    return (
      (isMissingByDefault && !this.knownValues.has(normalizedText)) ||
      this.missingKeys.has(normalizeValue(text))
    );
  }

  /** Counts the distinct values in the rows that satisfy the SQL `condition`, most frequent first. */
  countValues(condition = 'true', limit = 1e9): Promise<ValueCount[]> {
    return queryRows<ValueCount>(
      this.source.database,
      `SELECT ${this.textSql} AS text, count(*) AS rowCount, min(row) AS firstRow FROM ${this.source.from}
       WHERE ${this.sql} IS NOT NULL AND (${condition}) GROUP BY ALL ORDER BY rowCount DESC, text LIMIT ${limit}`,
    );
  }

  /** Like `countValues`, without missing values. */
  async countNonMissingValues(condition?: string, limit?: number): Promise<ValueCount[]> {
    return (await this.countValues(condition, limit)).filter(({ text }) => !this.isMissing(text));
  }

  /** Returns DOUBLE SQL that maps each of `valueCounts` to the result of `getNumber`. NaN and other cells give NULL. */
  async createLookupSql(
    valueCounts: readonly ValueCount[],
    getNumber: (text: string, index: number) => number,
  ): Promise<string> {
    const pairs = valueCounts
      .map(({ text }, index) => ({ text, number: getNumber(text, index) }))
      .filter(({ number }) => !Number.isNaN(number))
      // If the numbers are indices, this order makes them equal to the enum's codes.
      .sort((a, b) => a.number - b.number);
    if (pairs.length === 0) return 'NULL::DOUBLE';
    const enumType = createUniqueName('values');
    await this.source.database.run(
      `CREATE TYPE ${enumType} AS ENUM (SELECT unnest(${quoteLiteralList(pairs.map(({ text }) => text))}))`,
    );
    const numbers = quoteLiteral(JSON.stringify(pairs.map(({ number }) => number)));
    const indexSql = `enum_code(TRY_CAST(${this.textSql} AS ${enumType}))::INTEGER`;
    if (pairs.every(({ number }, index) => Object.is(number, index))) return `${indexSql}::DOUBLE`;
    // For a short list, a constant is faster than the subquery of `getListItemSql`.
    return pairs.length <= MAX_CONSTANT_LIST_LENGTH
      ? `(${numbers}::DOUBLE[])[${indexSql} + 1]`
      : getListItemSql(`${numbers}::DOUBLE[]`, indexSql);
  }

  /** Creates an error that gives the first row number of `valueCounts`. It never quotes a cell, which is patient data. */
  createError(
    problem: string,
    valueCounts: readonly Pick<ValueCount, 'firstRow' | 'rowCount'>[] = [],
  ): InputError {
    const location = `${this.source.file.header.fileName}, "${this.name}"`;
    if (valueCounts.length === 0) return new InputError(`${location}: ${problem}`);
    const otherRowCount = sum(valueCounts, ({ rowCount }) => rowCount) - 1;
    const rowNumber = (min(valueCounts, ({ firstRow }) => firstRow) ?? 0) + 1;
    return new InputError(
      `${location}, row ${rowNumber} below the header${otherRowCount > 0 ? ` and ${otherRowCount} more` : ''}: ${problem}`,
    );
  }

  /** Throws for values that are not `expectedType`, such as "a date". Under `unreadable: skip`, counts them as dropped. */
  rejectValues(valueCounts: readonly ValueCount[], expectedType: string, remedy: string): void {
    if (valueCounts.length === 0) return;
    if (this.source.options.unreadable !== 'skip') {
      throw this.createError(
        `this is not ${expectedType}. ${remedy}, list it under \`missing\`, or set \`unreadable: skip\` to count it as missing.`,
        valueCounts,
      );
    }
    this.recordDropped(`Not ${expectedType}`, valueCounts);
  }

  recordDropped(reason: string, valueCounts: readonly Pick<ValueCount, 'rowCount'>[]): void {
    const rows = sum(valueCounts, (valueCount) => valueCount.rowCount);
    if (rows > 0) this.source.dropped.push({ reason: `${reason}, in "${this.name}"`, rows });
  }

  /** Returns SQL for the cell as a text id, so that 007 stays 007. Strips `.0` if all ids were exported as floats. */
  async getIdSql(): Promise<string> {
    const trimmedSql = `nullif(nullif(nullif(trim(${this.textSql}), ''), 'NULL'), 'NA')`;
    const nonFloatIds = await queryRows(
      this.source.database,
      `SELECT 1 FROM ${this.source.from} WHERE NOT regexp_full_match(${trimmedSql}, '\\d+\\.0') LIMIT 1`,
    );
    return nonFloatIds.length > 0 ? trimmedSql : `${trimmedSql}[:-3]`;
  }
}
