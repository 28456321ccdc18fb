import { type NumericColumn, scanColumns } from '../storage/columns.ts';
import { type Database, getParquetScanSql, withSharedDatabase } from '../storage/database.ts';
import { readCensoring } from './censoring-file.ts';
import type { Cohort, Outcome } from './cohort.ts';
import {
  type CohortSummary,
  cohortSummaryFile,
  getCohortTablePath,
  readCohortValues,
} from './cohort-files.ts';
import { getSeries } from './packed-series.ts';
import { createRawRecordAttacher } from './raw-values.ts';
import type { PatientRecord } from './records.ts';

type TableScanner = (
  table: Parameters<typeof getCohortTablePath>[1],
  columns: string,
  onChunk: (columns: NumericColumn[], firstRow: number) => void,
) => Promise<void>;

const createNanArray = (length: number): Float64Array => new Float64Array(length).fill(Number.NaN);

async function loadOutcomes(
  scanTable: TableScanner,
  { outcomes: names, size }: CohortSummary,
): Promise<Cohort['outcomes']> {
  const outcomes = names.map((): Outcome => ({ occurred: createNanArray(size), hour: createNanArray(size) }));
  await scanTable('outcomes', 'row, outcome, occurred, hour', ([rows, outcomeIndices, occurred, hours]) => {
    for (let index = 0; index < rows.length; index++) {
      outcomes[outcomeIndices[index]].occurred[rows[index]] = occurred[index];
      outcomes[outcomeIndices[index]].hour[rows[index]] = hours[index];
    }
  });
  return Object.fromEntries(names.map((name, index) => [name, outcomes[index]]));
}

async function readCohortFiles(
  database: Database,
  directory: string,
  summary: CohortSummary,
): Promise<Cohort> {
  const { layout, size, outcome, timeOrder } = summary;
  const scanTable: TableScanner = (table, columns, onChunk) =>
    scanColumns(
      database,
      `SELECT ${columns} FROM ${getParquetScanSql(getCohortTablePath(directory, table))}`,
      onChunk,
    );
  const columns = {
    patients: new Int32Array(size),
    labels: new Uint8Array(size),
    admitted: new Float64Array(size),
    stayHours: new Float64Array(size),
  };
  const splits = new Int32Array(size);
  await scanTable(
    'records',
    'patient, label, admitted, stay_hours, coalesce(split, -1)',
    (chunks, firstRow) => {
      for (const [index, column] of [...Object.values(columns), splits].entries())
        column.set(chunks[index], firstRow);
    },
  );
  const ids = await database.runAndReadAll(
    `SELECT id FROM ${getParquetScanSql(getCohortTablePath(directory, 'records'))}`,
  );
  const values = await readCohortValues(directory, summary);
  const censoring = await readCensoring(database, directory);
  const { channels, staticFeatures } = layout;
  const getCleanedRecord = (row: number): PatientRecord => ({
    series: channels.map((_, channel) => getSeries(values, row * channels.length + channel)),
    staticFeatures: values.staticFeatures.subarray(
      row * staticFeatures.length,
      (row + 1) * staticFeatures.length,
    ),
  });
  const attachRawValues = values.raw && createRawRecordAttacher(values.raw);
  const getRecord = attachRawValues
    ? (row: number): PatientRecord => attachRawValues(getCleanedRecord(row), row)
    : getCleanedRecord;
  return {
    layout,
    size,
    outcome,
    horizon: summary.horizon,
    timeOrder,
    checks: summary.checks,
    ...columns,
    ids: ids.getColumns()[0] as string[],
    outcomes: await loadOutcomes(scanTable, summary),
    ...(censoring && { censoring }),
    ...(!splits.includes(-1) && { fixedSplits: splits }),
    batch: (rows) => ({
      layout,
      records: rows ? Array.from(rows, getRecord) : Array.from({ length: size }, (_, row) => getRecord(row)),
    }),
  };
}

/**
 * Loads a cohort into memory.
 *
 * @param directory - A directory that `readCohort` wrote.
 * @example
 * const cohort = await loadCohort('cohort');
 */
export async function loadCohort(directory: string): Promise<Cohort> {
  const summary = await cohortSummaryFile.read(directory);
  return withSharedDatabase((database) => readCohortFiles(database, directory, summary));
}
