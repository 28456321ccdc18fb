import { csvFormatRows } from 'd3-dsv';
import { escapeCsvFormula } from '../storage/spreadsheet.ts';
import { type Html, html } from './html.ts';

function formatCsvCell(value: unknown): string {
  if (value === null || value === undefined || Number.isNaN(value)) return '';
  if (typeof value === 'number')
    return String(Number.isInteger(value) ? value : Number(value.toPrecision(4)));
  return escapeCsvFormula(String(value));
}

/** Formats `rows` as CSV, escaping cells that a spreadsheet would evaluate as formulas. */
export function formatCsv(rows: readonly object[]): string {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const cells = rows.map((row) => columns.map((column) => (row as Record<string, unknown>)[column]));
  return csvFormatRows([columns, ...cells].map((row) => row.map(formatCsvCell)));
}

/** Renders a link that downloads `rows` as CSV. The byte-order mark makes Excel read it as UTF-8. */
export function renderCsvLink(name: string, title: string, rows: readonly object[]): Html {
  const content = encodeURIComponent(`\uFEFF${Buffer.from(formatCsv(rows))}\n`).replaceAll('%2C', ',');
  return html`<a class="export" download="${name}.csv" aria-label="CSV of ${title}"
    href="data:text/csv;charset=utf-8,${content}">CSV</a>`;
}
