import { readFile, stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { csvFormatRows } from 'd3-dsv';
import { InputError } from '../errors.ts';
import { normalizeColumnName } from './header.ts';
import { fileLimits, type ReadOptions } from './options.ts';
import { markUncalculatedFormulas } from './uncalculated-formulas.ts';

/** Dates are local times without a zone. Their binary fraction can be slightly under a whole second, so they are rounded. */
const formatCell = (cell: unknown): string =>
  cell instanceof Date
    ? new Date(Math.round(cell.getTime() / 1000) * 1000).toISOString().slice(0, 19)
    : String(cell ?? '');

/** Whether `rows` have the `required` columns or, if none is required, look like a table rather than notes. */
function isDataSheet(rows: readonly unknown[][], required: readonly string[]): boolean {
  const firstRows = rows
    .slice(0, 50)
    .map((row) => row.map((cell) => normalizeColumnName(formatCell(cell))).filter(Boolean));
  if (required.length === 0) return firstRows.filter((row) => row.length > 2).length > 1;
  return firstRows.some((row) => required.every((name) => row.includes(normalizeColumnName(name))));
}

/** Converts one sheet of an xlsx file to CSV, so that it is parsed like any other table. */
export async function readSheetAsCsv(path: string, { sheet, required = [] }: ReadOptions): Promise<string> {
  const fileName = basename(path);
  if ((await stat(path)).size > fileLimits.workbookBytes) {
    throw new InputError(
      `${fileName} exceeds the limit of ${fileLimits.workbookBytes / 1e6} MB for a workbook or zip file. Save it as CSV, or extract it.`,
    );
  }
  const { default: readWorkbook } = await import('read-excel-file/node');
  const sheets = await markUncalculatedFormulas(await readFile(path))
    .then((bytes) => readWorkbook(bytes))
    .catch(() => {
      throw new InputError(
        `${fileName} is not a readable xlsx workbook. If it is a zip archive, extract it first.`,
      );
    });
  const nonEmptySheets = sheets.filter(({ data }) => data.length > 0);
  const dataSheets = nonEmptySheets.filter(({ data }) => isDataSheet(data, required));
  const defaultSheets = dataSheets.length > 0 ? dataSheets : nonEmptySheets;
  const selectedSheets =
    sheet === undefined
      ? defaultSheets
      : nonEmptySheets.filter(
          (candidate) => normalizeColumnName(candidate.sheet) === normalizeColumnName(sheet),
        );
  if (nonEmptySheets.length === 0) return '';
  if (selectedSheets.length !== 1) {
    throw new InputError(
      `Set \`sheet\` to one of the sheets in ${fileName}: ${nonEmptySheets.map((candidate) => candidate.sheet).join(', ')}.`,
    );
  }
  return csvFormatRows(selectedSheets[0].data.map((row) => row.map(formatCell))).replace(/\r\n?/g, '\n');
}
