// Detects patients who have several records that `patient` does not group. A split would separate those records.
import { filterNamesByPatterns, normalizeColumnName } from '../../io/header.ts';
import type { FileTable } from '../../io/table.ts';
import { queryRows, quoteLiteral } from '../../storage/database.ts';

const ID_SUFFIX = '(id|ids|identifier|nbr|no|num|number|key|code|hash|barcode|uid|uuid|ref)';
export const patientIdPattern = new RegExp(
  `^((unique|anon|hashed|deid|bcr|master) ?)?((patient|subject|person|participant) ?${ID_SUFFIX}?|(subj|member|beneficiary|bene|pat|pt) ?${ID_SUFFIX})$` +
    '|\\b(mrn|empi|ssn|usubjid|uniquepid|pidnum|desynpuf id)\\b|^pid$|^(nhs|chi|hospital|medical record|health card) ?(no|num|number)$',
);
const identifierPattern = new RegExp(`\\b${ID_SUFFIX}$|^[a-z]+id$`);

/** Lists the `columns` whose names suggest an identifier, those of patients first. */
export const listIdentifierColumns = (columns: readonly string[]): string[] =>
  filterNamesByPatterns(columns, patientIdPattern, identifierPattern).filter(
    (name) =>
      columns.filter((other) => normalizeColumnName(other) === normalizeColumnName(name)).length === 1,
  );

/** A column with more rows than this for each value is a category, such as a ward, and not a patient's id. */
const MAX_ROWS_PER_PATIENT = 50;
/** Equal rows are a coincidence if more copies than this are expected with independent columns. */
const MAX_EXPECTED_COPIES = 0.05;
const MIN_REPEATED_FRACTION = 0.01;
const MAX_COMPARED_COLUMNS = 64;
const SCREENED_COLUMN_COUNT = 8;

interface Repeats {
  /** The number of patients who share their key with an earlier patient. */
  readonly rowCount: number;
  readonly firstRow: number;
  readonly keyCount: number;
  /** The number of those whose label differs from that of the key's first patient, and its expectation by chance. */
  readonly discordantCount: number;
  readonly expectedCount: number;
}

/** Counts the repeats of `keySql` across patients. `rowsSql` has the columns `row`, `label` and `patient_key`. */
async function countRepeats({ database }: FileTable, rowsSql: string, keySql: string): Promise<Repeats> {
  const [repeats] = await queryRows<Repeats>(
    database,
    `WITH members AS (SELECT ${keySql} AS key, min(row) AS row, arg_min(label, row) AS label FROM ${rowsSql} GROUP BY key, patient_key),
       keys AS (SELECT count(*) AS size, sum(label) AS events, arg_min(label, row) AS first_label, max(row) AS last_row
         FROM members WHERE key IS NOT NULL GROUP BY key)
     SELECT coalesce(sum(size - 1), 0)::DOUBLE AS rowCount, min(last_row) FILTER (size > 1) AS firstRow, count(*) AS keyCount,
       sum(abs(first_label * size - events)) AS discordantCount,
       sum((size - 1) * abs(first_label - (SELECT avg(label) FROM ${rowsSql}))) AS expectedCount
     FROM keys`,
  );
  return repeats;
}

/** Whether records with one key agree in their outcome so often that a model could memorize it. */
const sharesOutcomes = ({ discordantCount, expectedCount }: Repeats, maxRatio: number): boolean =>
  discordantCount < maxRatio * expectedCount &&
  expectedCount - discordantCount > 3 * Math.sqrt(expectedCount);

/** Returns the row numbers whose combination of values is too improbable to occur twice by chance. */
async function listImprobableRows(table: FileTable, cellsSql: readonly string[]): Promise<number[]> {
  const expectedCopies = new Float64Array(table.rowCount).fill(table.rowCount);
  for (const cellSql of cellsSql) {
    const hashes = await table.queryNumbers(`hash(${cellSql}) >> 40`);
    const counts = new Map<number, number>();
    for (const hash of hashes) counts.set(hash, (counts.get(hash) ?? 0) + 1);
    hashes.forEach((hash, index) => {
      expectedCopies[index] *= (counts.get(hash) as number) / table.rowCount;
    });
  }
  return [...(await table.queryNumbers('row'))].filter(
    (_, index) => expectedCopies[index] < MAX_EXPECTED_COPIES,
  );
}

/**
 * Returns the error for a study that would split the records of one patient, or undefined if no patient seems to recur.
 * `features` are the columns that models read. The builder's `records` and `outcomes` must be filled from `table`.
 */
export async function findRecurrenceError(
  table: FileTable,
  { id, patient, distinct_patients }: { id?: string; patient?: string; distinct_patients?: boolean },
  outcome: string,
  features: readonly string[],
): Promise<string | undefined> {
  if (distinct_patients) return undefined;
  const { header } = table.file;
  const rowsSql = `(SELECT * FROM ${table.from} JOIN (
    SELECT record AS row, occurred AS label, coalesce(patient, 'row ' || record) AS patient_key FROM records JOIN outcomes USING (record)
    WHERE excluded IS NULL AND outcome = ${quoteLiteral(outcome)} AND occurred IN (0, 1)) USING (row))`;
  const consequence = 'A split would put one patient on both sides and overestimate performance.';
  const override = 'If no patient has several records, set `distinct_patients: true`.';

  for (const name of listIdentifierColumns(header.columns)) {
    if ([id, patient].some((usedName) => normalizeColumnName(usedName ?? '') === normalizeColumnName(name)))
      continue;
    const isPatientId = filterNamesByPatterns([name], patientIdPattern).length > 0;
    // A patient may have several ids, so another id column does not overrule a `patient` that names one.
    if (patient && filterNamesByPatterns([patient], patientIdPattern).length > 0) break;
    if (!isPatientId && features.includes(name)) continue;
    const column = table.getColumn(name);
    const repeats = await countRepeats(table, rowsSql, await column.getIdSql());
    if (
      repeats.rowCount === 0 ||
      repeats.keyCount < 3 ||
      repeats.rowCount > MAX_ROWS_PER_PATIENT * repeats.keyCount
    )
      continue;
    if (!isPatientId && !sharesOutcomes(repeats, 0.5)) continue;
    return column.createError(
      `this identifier also occurs in an earlier record. ${consequence} Set \`patient: ${name}\`. ${override}`,
      [repeats],
    ).message;
  }

  const cellsSql = features.slice(0, MAX_COMPARED_COLUMNS).map((name) => table.getColumn(name).sql);
  if (cellsSql.length === 0) return undefined;
  const keySql = `hash(${cellsSql})`;
  const minRepeatCount = table.rowCount * MIN_REPEATED_FRACTION;
  // Rows that differ in their first columns are distinct, which usually saves hashing the other columns.
  const columnCounts =
    cellsSql.length >= 2 * SCREENED_COLUMN_COUNT
      ? [SCREENED_COLUMN_COUNT, cellsSql.length]
      : [cellsSql.length];
  for (const columnCount of columnCounts) {
    const [{ keyCount }] = await queryRows<{ keyCount: number }>(
      table.database,
      `SELECT count(DISTINCT hash(${cellsSql.slice(0, columnCount)})) AS keyCount FROM ${table.from}`,
    );
    if (table.rowCount - keyCount < minRepeatCount) return undefined;
  }
  if (!sharesOutcomes(await countRepeats(table, rowsSql, keySql), 0.9)) return undefined;
  const improbableRowsSql = `SELECT unnest('[${await listImprobableRows(table, cellsSql)}]'::INTEGER[])`;
  const repeats = await countRepeats(
    table,
    rowsSql,
    `CASE WHEN row IN (${improbableRowsSql}) THEN ${keySql} END`,
  );
  if (repeats.rowCount < minRepeatCount || !sharesOutcomes(repeats, 0.6)) return undefined;
  return table
    .getColumn(features[0])
    .createError(
      `this record equals an earlier one in all \`features\`, and more records do than chance explains. ${consequence} ` +
        `Set \`patient\` to the column that identifies patients, or remove the copies. ${override}`,
      [repeats],
    ).message;
}
