import { isFiniteNumber, type NumberFormatter, type OptionalNumber } from './format.ts';
import { type Content, type Html, html } from './html.ts';
import { getRenderOptions } from './render-options.ts';

export interface TableColumn<Row> {
  readonly label: string;
  renderCell(row: Row): Content;
  /** Left-aligns the column. By default cells are numbers, which are right-aligned. */
  readonly isText?: boolean;
}

export interface Table<Row> {
  /** Unique in the page. */
  readonly id: string;
  readonly title: string;
  readonly caption?: Content;
  /** The first column holds the row headers. */
  readonly columns: readonly TableColumn<NoInfer<Row>>[];
  readonly rows: readonly Row[];
}

/** Longer tables are truncated, and their caption refers to results.duckdb. */
const MAX_ROWS = 300;

/** Explains an undefined cell whose row has no `reason`. */
const DEFAULT_UNDEFINED_REASON = 'The records, events or alerts that the figure needs are too few or absent.';

/** Lists the `reason` of each row that has an undefined cell, unless the row or `caption` already gives one. */
function listMissingReasons(
  rows: readonly unknown[],
  renderedRows: readonly Html[],
  caption: Content,
): string[] {
  if (html`${caption}`.markup.includes('Where undefined')) return [];
  const reasons = renderedRows.flatMap(({ markup }, rowIndex) => {
    if (!/<td[^>]*>undefined/.test(markup)) return [];
    const rowReasons = ([rows[rowIndex]].flat() as { reason?: string }[]).flatMap(
      (item) => item?.reason || [],
    );
    return rowReasons.length === 0
      ? DEFAULT_UNDEFINED_REASON
      : rowReasons.filter((reason) => !markup.includes(html`${reason}`.markup));
  });
  return formatUndefinedReasons(reasons);
}

/** Returns a caption's sentences that say why values are undefined, one for each distinct item of `reasons`. */
export const formatUndefinedReasons = (reasons: readonly (string | undefined)[]): string[] =>
  [...new Set(reasons)].flatMap((reason) =>
    reason ? ` Where undefined: ${reason.replace(/\.?$/, '.')}` : [],
  );

/** Returns null if `rows` is empty. */
export function renderTable<Row>({ id, title, caption, columns, rows }: Table<Row>): Content {
  if (rows.length === 0) return null;
  const [headerColumn, ...dataColumns] = columns;
  const renderAlignment = ({ isText }: TableColumn<Row>): Content => !isText && html` class="n"`;
  const renderRow = (row: Row): Html =>
    html`<tr><th scope="row">${headerColumn.renderCell(row)}</th>${dataColumns.map((column) => html`<td${renderAlignment(column)}>${column.renderCell(row)}</td>`)}</tr>`;
  const renderedRows = rows.slice(0, getRenderOptions().isUntruncated ? undefined : MAX_ROWS).map(renderRow);
  const reasons = listMissingReasons(rows, renderedRows, caption);
  const omittedRowCount = rows.length - renderedRows.length;
  return html`<figure id="${id}" class="table"><div class="bar"><h3>${title}</h3></div>
    <div class="scroll" tabindex="0"><table>
      <thead><tr><th scope="col">${headerColumn.label}</th>
        ${dataColumns.map((column) => html`<th scope="col"${renderAlignment(column)}>${column.label}</th>`)}</tr></thead>
      <tbody>${renderedRows}</tbody></table></div>
    ${(caption || reasons.length > 0 || omittedRowCount > 0) && html`<figcaption>${caption}${reasons} ${omittedRowCount > 0 && `Another ${omittedRowCount} rows are in results.duckdb.`}</figcaption>`}
    </figure>`;
}

/** A point estimate with an optional confidence interval. */
export interface Estimate {
  readonly value: OptionalNumber;
  readonly low?: OptionalNumber;
  readonly high?: OptionalNumber;
}

/** Renders the content of a table cell: the value, with its interval below. */
export function renderEstimate(estimate: Estimate | undefined, format: NumberFormatter): Content {
  const { value, low, high } = estimate ?? {};
  const hasInterval = isFiniteNumber(value) && isFiniteNumber(low) && isFiniteNumber(high);
  return [format(value), hasInterval && html` <small>${format(low)} to ${format(high)}</small>`];
}

/** Renders a description list, such as a model card's fields. */
export const renderFields = (entries: readonly (readonly [name: string, value: Content])[]): Html =>
  html`<dl>${entries.map(([name, value]) => html`<dt>${name}</dt><dd>${value}</dd>`)}</dl>`;
