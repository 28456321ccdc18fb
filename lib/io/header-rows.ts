// Detects further header rows below the column names, such as the aliases and element ids of a TCGA table.
import { type Dialect, Header, normalizeText } from './header.ts';
import type { ReadOptions } from './options.ts';
import { isUnitText } from './unit-text.ts';

const MAX_EXTRA_ROW_COUNT = 4;
const MIN_DATA_ROW_COUNT = 10;

/** Returns `dialect` with the rows of names directly below its header skipped. A row of units is not skipped. */
export function skipExtraHeaderRows(dialect: Dialect, { required = [], header_line }: ReadOptions): Dialect {
  const { columns, sampleRows } = dialect;
  const dataRows = sampleRows.slice(MAX_EXTRA_ROW_COUNT);
  if (dataRows.length < MIN_DATA_ROW_COUNT) return dialect;
  const isHeaderRow = (row: readonly string[]): boolean => {
    const cells = columns.map((_, columnIndex) => row[columnIndex]?.trim() ?? '');
    if (!cells.every((cell) => /^\p{L}[^\n]*$/u.test(cell)) || cells.some(isUnitText)) return false;
    const columnValues = cells.map((_, columnIndex) =>
      dataRows.map((dataRow) => dataRow[columnIndex]?.trim() ?? ''),
    );
    // A patient's row shares at least a category, such as its status, with other rows.
    if (cells.some((cell, columnIndex) => columnValues[columnIndex].includes(cell))) return false;
    return columnValues.some(
      (values, columnIndex) =>
        cells[columnIndex] === columns[columnIndex] || new Set(values).size <= values.length / 5,
    );
  };
  const extraRowCount = sampleRows.slice(0, MAX_EXTRA_ROW_COUNT).findIndex((row) => !isHeaderRow(row));
  const skippedCount = extraRowCount < 0 ? MAX_EXTRA_ROW_COUNT : extraRowCount;
  const hasDuplicates = (names: readonly string[]): boolean => new Set(names).size < names.length;
  // Aliases are used if they can tell apart columns that the first row cannot.
  const aliases = sampleRows
    .slice(0, hasDuplicates(columns) && !header_line ? skippedCount : 0)
    .map((row) => row.slice(0, columns.length).map(normalizeText))
    .find(
      (names) => !hasDuplicates(names) && required.every((name) => new Header('', names).hasColumn(name)),
    );
  // A scan ignores the first line after the preamble, which is then the last header row.
  return {
    ...dialect,
    columns: aliases ?? columns,
    preambleLineCount: dialect.preambleLineCount + skippedCount,
    sampleRows: sampleRows.slice(skippedCount),
  };
}
