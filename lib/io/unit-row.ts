// Detects a row of units directly under the header, as laboratory exports and spreadsheets have.
import type { FileColumn } from './column.ts';
import { normalizeText } from './header.ts';
import type { OpenFile } from './scan.ts';
import { stripBrackets, unitPattern } from './unit-text.ts';

const isNumericCell = (cell: string): boolean => /^[<>≤≥]?=? ?[-+]?[\d.,]*\d$/.test(cell);

const unitRowCache = new WeakMap<OpenFile, readonly string[] | undefined>();

/** Returns the first row's cells if it has no number, and has a unit in a column whose other cells are mostly numbers. */
export function findUnitRow(file: OpenFile): readonly string[] | undefined {
  return unitRowCache.getOrInsertComputed(file, () => {
    const [firstRow = [], ...otherRows] = (file.dialect?.sampleRows ?? []).filter((row) =>
      row.some((cell) => cell.trim() !== ''),
    );
    const cells = firstRow.map(stripBrackets);
    const isNumericColumn = (columnIndex: number): boolean => {
      const values = otherRows
        .map((row) => normalizeText(row[columnIndex] ?? ''))
        .filter((cell) => /\d|\p{L}{5}/u.test(cell));
      return values.filter(isNumericCell).length > values.length / 2;
    };
    const isUnitRow =
      cells.every((cell) => !/\d/.test(cell) || unitPattern.test(cell)) &&
      cells.some((cell, columnIndex) => unitPattern.test(cell) && isNumericColumn(columnIndex));
    return isUnitRow ? cells : undefined;
  });
}

/** Returns the text for `column` in its file's row of units, if there is one. */
export function findHeaderUnit({ source: { file }, name }: FileColumn): string | undefined {
  const unitRow = findUnitRow(file);
  return unitRow && file.header.hasColumn(name) ? unitRow[file.header.getColumnIndex(name)] : undefined;
}
