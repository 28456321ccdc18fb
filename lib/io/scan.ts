// Opens a CSV, TSV, Parquet or xlsx file, optionally gzipped. Rows are streamed through DuckDB, so file size is not limited.

import { randomUUID } from 'node:crypto';
import { mkdtempDisposable, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { getErrorMessage, InputError } from '../errors.ts';
import {
  type Database,
  getParquetScanSql,
  queryRows,
  quoteFilePath,
  quoteIdentifier,
  quoteLiteral,
} from '../storage/database.ts';
import { type Dialect, detectDialect, Header } from './header.ts';
import { skipExtraHeaderRows } from './header-rows.ts';
import { fileLimits, type ReadOptions } from './options.ts';
import {
  assertDecoded,
  createCorruptFileError,
  createEncodingError,
  detectFileKind,
  type FileKind,
  isUtf16,
  readFileBytes,
  readFileText,
} from './text-stream.ts';
import { readSheetAsCsv } from './workbook.ts';

/** A file whose header has been read. */
export interface OpenFile {
  readonly path: string;
  readonly kind: FileKind;
  readonly header: Header;
  /** Undefined for Parquet, whose columns are typed. */
  readonly dialect?: Dialect;
  /** Each column's DuckDB type: VARCHAR, except in Parquet. */
  readonly types: readonly string[];
  /** The quoted SQL name of each column in `scan`. It is the header's name, with a suffix if that is a duplicate. */
  readonly sqlNames: readonly string[];
  /** Returns the SQL name of the column `name`, ignoring case and spacing. Throws if there is none. */
  getColumnSql(name: string): string;
  /**
   * Runs the statement that `createStatement` builds from `rowsSql`, a table expression in which an empty cell is NULL.
   * A row with the wrong number of fields throws, or is counted under `unreadable: skip`. The statement should cast
   * with TRY_CAST and count the failures.
   */
  scan(createStatement: (rowsSql: string) => string): Promise<{ skippedRows: number }>;
}

const HEAD_LENGTH = 1 << 18;

async function readHead(text: AsyncIterable<string> | Iterable<string>): Promise<string> {
  let head = '';
  for await (const chunk of text) {
    head += chunk;
    if (head.length >= HEAD_LENGTH) return head.slice(0, head.lastIndexOf('\n') + 1 || undefined);
  }
  return head;
}

async function* skipLines(
  text: AsyncIterable<string> | Iterable<string>,
  lineCount: number,
  path: string,
): AsyncGenerator<string> {
  let remainingCount = lineCount;
  for await (let chunk of text) {
    for (; remainingCount > 0 && chunk.includes('\n'); remainingCount--)
      chunk = chunk.slice(chunk.indexOf('\n') + 1);
    if (remainingCount > 0) continue;
    assertDecoded(chunk, path);
    yield chunk;
  }
}

function createSqlNames(columns: readonly string[]): string[] {
  const lowerCaseNames = columns.map((name) => name.toLowerCase());
  return columns.map((name, index) =>
    quoteIdentifier(
      lowerCaseNames.indexOf(lowerCaseNames[index]) === index ? name : `${name} (column ${index + 1})`,
    ),
  );
}

/** Converts an error caused by the file's content into an InputError. DuckDB's messages quote rows, so they are discarded. */
function translateScanError(error: unknown, path: string): unknown {
  const message = getErrorMessage(error);
  if (error instanceof InputError || /^(Binder|Parser|Catalog|Out of Memory|INTERRUPT)/i.test(message))
    return error;
  if (/gzip|parquet|thrift|TProtocol|snappy|zstd/i.test(message)) return createCorruptFileError(path);
  if (/^IO Error/.test(message)) return error;
  return new InputError(
    `${basename(path)} could not be read (${message.split(':')[0]}). Check that the path is correct and the file is complete.`,
  );
}

/** Counts the rows that DuckDB rejected. Throws unless there are none or `options.unreadable` is `skip`. */
async function countRejects(
  database: Database,
  rejectsTable: string,
  file: OpenFile,
  options: ReadOptions,
): Promise<number> {
  const { delimiter, preambleLineCount } = file.dialect as Dialect;
  const rejects = await queryRows<{ line: number; cause: string; blank: boolean }>(
    database,
    `SELECT line, min(error_type::VARCHAR) AS cause,
       bool_and(trim(csv_line, ${quoteLiteral(` \t\r\n\u00a0\u001a${delimiter}`)}) = '') AS blank
     FROM ${rejectsTable} GROUP BY line ORDER BY line`,
  );
  const [{ errors }] = await queryRows<{ errors: number }>(
    database,
    `SELECT count(*) AS errors FROM ${rejectsTable}`,
  );
  const invalidRows = rejects.filter(({ blank }) => !blank);
  if (invalidRows.some(({ cause }) => cause === 'INVALID ENCODING')) throw createEncodingError(file.path);
  const formatLocation = ({ line }: { line: number }): string =>
    `${file.header.fileName}, line ${line + preambleLineCount}`;
  // An unclosed quotation mark consumes the following rows, so they cannot be counted.
  const quoteError = invalidRows.find(({ cause }) => !cause.endsWith('COLUMNS'));
  if (quoteError)
    throw new InputError(
      `${formatLocation(quoteError)}: a quotation mark is misplaced or never closed. Correct that line.`,
    );
  const isOverLimit = errors >= fileLimits.skippedRows;
  if (!isOverLimit && (invalidRows.length === 0 || options.unreadable === 'skip')) return invalidRows.length;
  throw new InputError(
    `${formatLocation(invalidRows[0] ?? rejects[0])}: the row does not have the header's ${file.sqlNames.length} fields ` +
      `(rows affected: ${isOverLimit ? 'too many to skip' : invalidRows.length}). Correct the file, set \`delimiter\` or \`header_line\`, ` +
      'or set `unreadable: skip` to drop such rows.',
  );
}

async function scanText(
  database: Database,
  scanPath: string,
  file: OpenFile,
  options: ReadOptions,
  createStatement: (rowsSql: string) => string,
): Promise<number> {
  const isGzipped = scanPath === file.path && file.kind === 'gzip';
  const rejectsTable = `rejects_${randomUUID().replaceAll('-', '')}`;
  const columns = file.sqlNames.map((name) => `${name}: 'VARCHAR'`).join(', ');
  await database.run(
    createStatement(`read_csv(${quoteFilePath(scanPath)}, auto_detect = false, header = true, columns = {${columns}},
      delim = ${quoteLiteral((file.dialect as Dialect).delimiter)}, quote = '"', escape = '"', comment = '',
      compression = '${isGzipped ? 'gzip' : 'none'}', hive_partitioning = false, rejects_table = '${rejectsTable}',
      rejects_scan = '${rejectsTable}_scans', rejects_limit = ${fileLimits.skippedRows})`),
  );
  if (isGzipped) for await (const _ of readFileBytes(scanPath));
  return countRejects(database, rejectsTable, file, options);
}

async function needsCopy({ path, kind, dialect }: OpenFile, { encoding }: ReadOptions): Promise<boolean> {
  if (kind === 'workbook' || encoding || dialect?.preambleLineCount) return true;
  for await (const head of readFileBytes(path, 1 << 16)) return isUtf16(head) || head.includes(0);
  return false;
}

function createFileMetadata(
  path: string,
  kind: FileKind,
  columns: readonly string[],
  options: ReadOptions,
): Omit<OpenFile, 'scan' | 'types'> {
  const header = new Header(basename(path), columns);
  if (columns.length === 0) throw new InputError(`${header.fileName} is empty. Export it again.`);
  if (columns.length > fileLimits.columns) {
    throw new InputError(
      `${header.fileName} has ${columns.length} columns, and the limit is ${fileLimits.columns}. Export fewer columns.`,
    );
  }
  header.requireColumns(options.required ?? []);
  const sqlNames = createSqlNames(columns);
  return { path, kind, header, sqlNames, getColumnSql: (name) => sqlNames[header.getColumnIndex(name)] };
}

async function openParquet(database: Database, path: string, options: ReadOptions): Promise<OpenFile> {
  const throwScanError = (error: unknown): never => {
    throw translateScanError(error, path);
  };
  const schema = await queryRows<{ column_name: string; column_type: string }>(
    database,
    `DESCRIBE FROM ${getParquetScanSql(path)}`,
  ).catch(throwScanError);
  const file = createFileMetadata(
    path,
    'parquet',
    schema.map(({ column_name }) => column_name.trim()),
    options,
  );
  return {
    ...file,
    types: schema.map(({ column_type }) => column_type),
    async scan(createStatement) {
      await database
        .run(createStatement(`(FROM ${getParquetScanSql(path)} AS file(${file.sqlNames.join(', ')}))`))
        .catch(throwScanError);
      return { skippedRows: 0 };
    },
  };
}

/** Reads a file's header. Errors from it and from `scan` give the location and the remedy, and never quote a row. */
export async function openFile(
  database: Database,
  path: string,
  options: ReadOptions = {},
): Promise<OpenFile> {
  const kind = await detectFileKind(path);
  if (kind === 'parquet') return openParquet(database, path, options);
  if (kind === 'old-workbook') {
    throw new InputError(`${basename(path)} is an xls file or has a password. Save it as plain xlsx or CSV.`);
  }
  const sheet = kind === 'workbook' ? [await readSheetAsCsv(path, options)] : undefined;
  const head = await readHead(sheet ?? readFileText(path, options.encoding, HEAD_LENGTH));
  const dialect = skipExtraHeaderRows(
    detectDialect(head, sheet ? { ...options, delimiter: ',' } : options),
    options,
  );
  assertDecoded(dialect.columns.join(), path);

  /** DuckDB misparses other encodings, title lines and mixed line endings, so such a file is scanned from a UTF-8 copy. */
  async function scanCopy(createStatement: (rowsSql: string) => string): Promise<number> {
    await using directory = await mkdtempDisposable(join(options.tempDirectory ?? tmpdir(), 'crashcart-'));
    const copyPath = join(directory.path, 'rows');
    await writeFile(
      copyPath,
      skipLines(sheet ?? readFileText(path, options.encoding), dialect.preambleLineCount, path),
    );
    return await scanText(database, copyPath, file, options, createStatement);
  }

  async function scanFile(createStatement: (rowsSql: string) => string): Promise<number> {
    if (await needsCopy(file, options)) return scanCopy(createStatement);
    return scanText(database, path, file, options, createStatement).catch((error) => {
      if (getErrorMessage(error).includes('state machine reached an invalid state'))
        return scanCopy(createStatement);
      throw error;
    });
  }

  const file: OpenFile = {
    ...createFileMetadata(path, kind, dialect.columns, options),
    dialect,
    types: dialect.columns.map(() => 'VARCHAR'),
    scan: (createStatement) =>
      scanFile(createStatement).then(
        (skippedRows) => ({ skippedRows }),
        (error) => Promise.reject(translateScanError(error, path)),
      ),
  };
  return file;
}
