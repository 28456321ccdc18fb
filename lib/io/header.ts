// Detects a file's delimiter and header, and finds its columns by name. DuckDB's sniffer is not used: it can drop rows.
import { greatest, mode } from 'd3-array';
import { dsvFormat } from 'd3-dsv';
import { distance } from 'fastest-levenshtein';
import { InputError } from '../errors.ts';
import { findSimilarName } from '../suggestions.ts';
import type { ReadOptions } from './options.ts';

/** Applies Unicode NFC, collapses white space and control characters into single spaces, and trims. */
export const normalizeText = (text: string): string =>
  text
    .normalize('NFC')
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim();

/** Returns a key that ignores case, spacing and separators, so that `size_mm` and `Size MM` are equal. */
export const normalizeColumnName = (name: string): string =>
  normalizeText(name)
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[ _.-]/g, '');

/** Converts `name` to lower-case words, so that one pattern matches both "lengthOfStay" and "length_of_stay". */
export const normalizeWords = (name: string): string =>
  name
    .replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, ' ')
    .trim();

/** Returns the `names` whose normalized words match any of `patterns`, ordered by the first matching pattern. */
export const filterNamesByPatterns = (names: readonly string[], ...patterns: RegExp[]): string[] => [
  ...new Set(patterns.flatMap((pattern) => names.filter((name) => pattern.test(normalizeWords(name))))),
];

/** The column names of a file, as written in its header. */
export class Header {
  /** The file's name, for messages. */
  readonly fileName: string;
  readonly columns: readonly string[];
  private readonly keys: readonly string[];

  constructor(fileName: string, columns: readonly string[]) {
    this.fileName = fileName;
    this.columns = columns;
    this.keys = columns.map(normalizeColumnName);
  }

  hasColumn(name: string): boolean {
    return this.keys.includes(normalizeColumnName(name));
  }

  /** Returns the index of the column `name`, ignoring case and spacing. Throws if it is missing or ambiguous. */
  getColumnIndex(name: string): number {
    const key = normalizeColumnName(name);
    const matchingIndices = this.keys.flatMap((columnKey, columnIndex) =>
      columnKey === key ? [columnIndex] : [],
    );
    const exactIndices = matchingIndices.filter(
      (columnIndex) => this.columns[columnIndex] === normalizeText(name),
    );
    if (matchingIndices.length === 1) return matchingIndices[0];
    if (exactIndices.length === 1) return exactIndices[0];
    if (matchingIndices.length === 0) throw this.createMissingColumnError([name]);
    throw new InputError(
      `${this.fileName} has several columns named "${name}" (columns ${matchingIndices.map((columnIndex) => columnIndex + 1).join(' and ')}). Rename all but one.`,
    );
  }

  /** Throws one error that names all of the `names` that are missing. */
  requireColumns(names: readonly string[]): void {
    const missingNames = [...new Set(names)].filter((name) => !this.hasColumn(name));
    if (missingNames.length > 0) throw this.createMissingColumnError(missingNames);
  }

  /**
   * In a file without a header, `columns` holds a patient's values. The message therefore never lists them, and
   * suggests one only if it is almost equal to the requested name: `findSimilarName` alone would suggest "13" for "id".
   */
  private createMissingColumnError(names: readonly string[]): InputError {
    const descriptions = names.map((name) => {
      const key = normalizeColumnName(name);
      const similarKey = findSimilarName(key, this.keys);
      if (similarKey === undefined || distance(key, similarKey) > Math.min(2, name.length / 3))
        return `"${name}"`;
      return `"${name}" (did you mean "${this.columns[this.keys.indexOf(similarKey)]}"?)`;
    });
    return new InputError(
      `${this.fileName} has no column ${descriptions.join(', ')}. Check the names against its header, ` +
        'or set `header_line` or `delimiter` if the header was not found.',
    );
  }
}

export interface Dialect {
  readonly delimiter: string;
  /** The number of lines above the header. */
  readonly preambleLineCount: number;
  readonly columns: readonly string[];
  /** The first rows below the header. */
  readonly sampleRows: readonly (readonly string[])[];
}

const DELIMITERS = [',', ';', '\t', '|'];
const MAX_TITLE_ROWS = 50;
const SAMPLE_ROW_COUNT = 500;

const countFilledCells = (row: readonly string[] = []): number =>
  row.filter((cell) => cell.trim() !== '').length;
const isNumericCell = (cell: string): boolean => /^\s*[-+]?\d[\d.,]*\s*$/.test(cell);
const countLines = (row: readonly string[]): number => row.join('').split('\n').length;

/** Returns the header's index in `rows`. A title, a note or a row of group names has fewer filled cells than the header. */
function findHeaderRow(rows: readonly string[][]): number {
  // Several rows of comments, as in a cBioPortal table, can be as wide as the header that follows them.
  const commentRowCount = rows.findIndex(([firstCell = '']) => !firstCell.startsWith('#'));
  if (commentRowCount > 1 && rows[commentRowCount].length > 1 && !rows[commentRowCount].some(isNumericCell))
    return commentRowCount;
  const modalWidth =
    mode(rows.filter((row) => countFilledCells(row) > 0).reverse(), (row) => row.length) ?? 0;
  const maxFilledCount = Math.max(...rows.filter((row) => row.length === modalWidth).map(countFilledCells));
  const headerIndex = rows.slice(0, MAX_TITLE_ROWS).findIndex((row, index) => {
    const nextRow = rows[index + 1] ?? [];
    const isNextRowHeader =
      countFilledCells(nextRow) > countFilledCells(row) + 1 && !nextRow.some(isNumericCell);
    return countFilledCells(row) > maxFilledCount / 2 && !isNextRowHeader;
  });
  return Math.max(0, headerIndex);
}

function scoreDialect(
  delimiter: string,
  text: string,
  { required = [], header_line }: ReadOptions,
): Dialect & { score: number } {
  const sampleLines = text.split('\n').slice((header_line ?? 1) - 1, (header_line ?? 1) + SAMPLE_ROW_COUNT);
  const rows = dsvFormat(delimiter).parseRows(sampleLines.join('\n'));
  const requiredKeys = new Set(required.map(normalizeColumnName));
  const matchCounts = rows
    .slice(0, MAX_TITLE_ROWS)
    .map((row) => new Set(row.map(normalizeColumnName).filter((key) => requiredKeys.has(key))).size);
  const maxMatchCount = Math.max(0, ...matchCounts);
  const headerIndex = header_line
    ? 0
    : maxMatchCount > 1
      ? matchCounts.indexOf(maxMatchCount)
      : findHeaderRow(rows);
  const names = (rows[headerIndex] ?? []).map((name) => normalizeText(name).replace(/^"(.*)"$/, '$1'));
  const sampleRows = rows.slice(headerIndex + 1);
  // Spreadsheets pad rows with separators.
  while (names.at(-1) === '' && sampleRows.every((row) => !row[names.length - 1]?.trim())) names.pop();
  const regularFraction =
    sampleRows.filter((row) => row.length === rows[headerIndex].length).length / (sampleRows.length || 1);
  return {
    delimiter,
    preambleLineCount: rows
      .slice(0, headerIndex)
      .reduce((sum, row) => sum + countLines(row), (header_line ?? 1) - 1),
    columns: names.map((name, columnIndex) => name || `column ${columnIndex + 1}`),
    sampleRows,
    score:
      (matchCounts[headerIndex] ?? 0) + (names.length > 1 ? regularFraction / 2 + names.length / 1e5 : 0),
  };
}

/** Detects the delimiter and header from `text`, which is the start of a file with \n line endings. */
export function detectDialect(text: string, options: ReadOptions): Dialect {
  const delimiters = options.delimiter ? [options.delimiter] : DELIMITERS;
  const candidates = delimiters.map((delimiter) => scoreDialect(delimiter, text, options));
  return greatest(candidates, ({ score }) => score) as Dialect;
}
