// Rejects an import that does not reproduce the original model's scores.
import { max } from 'd3-array';
import type { Cohort } from '../cohort/cohort.ts';
import type { RecordBatch, Variable } from '../cohort/records.ts';
import { InputError } from '../errors.ts';
import { normalizeValue } from '../io/column.ts';
import { getNumberSql } from '../io/numbers.ts';
import { type FileTable, loadTable } from '../io/table.ts';
import type { Predictor } from '../learners/predictor.ts';
import { withDatabase } from '../storage/database.ts';
import type { AuditOptions } from './importer.ts';
import { convertStatedRisk } from './predictor.ts';

type Reference = NonNullable<AuditOptions['reference']>;

async function readStaticFeature(
  table: FileTable,
  variable: Variable,
): Promise<{ variable: Variable; values: Float64Array }> {
  const column = table.getColumn(variable.name);
  if (!variable.categories) {
    const { scale = 1, offset = 0 } = variable.source ?? {};
    return {
      variable,
      values: (await table.queryNumbers(await getNumberSql(column, { detectionLimits: 'known' }))).map(
        (value) => value * scale + offset,
      ),
    };
  }
  const valueCounts = await column
    .withKnownValues(variable.categories.map(({ label }) => label))
    .countNonMissingValues();
  // The reference rows must use the exact category text that the audit will send.
  const categoryByKey = new Map(
    variable.categories.map((category) => [normalizeValue(category.label), category]),
  );
  const categories = valueCounts.map(
    ({ text }) =>
      variable.categories?.find(({ label }) => label === text.trim()) ??
      categoryByKey.get(normalizeValue(text)) ?? { label: text.trim() },
  );
  return {
    variable: { ...variable, categories },
    values: await table.queryNumbers(await column.createLookupSql(valueCounts, (_, index) => index)),
  };
}

async function readReferenceRecords(
  table: FileTable,
  staticFeatures: readonly Variable[],
): Promise<RecordBatch> {
  const columns: Awaited<ReturnType<typeof readStaticFeature>>[] = [];
  for (const variable of staticFeatures) columns.push(await readStaticFeature(table, variable));
  return {
    layout: { channels: [], staticFeatures: columns.map(({ variable }) => variable), hours: 0 },
    records: Array.from({ length: table.rowCount }, (_, rowIndex) => ({
      series: [],
      staticFeatures: Float64Array.from(columns, ({ values }) => values[rowIndex]),
    })),
  };
}

async function selectCohortRecords(
  table: FileTable,
  idColumnName: string,
  cohort: Cohort,
): Promise<RecordBatch> {
  const rowIndexById = new Map(cohort.ids.map((recordId, rowIndex) => [recordId, rowIndex]));
  const column = table.getColumn(idColumnName);
  const rowIndices = (await table.queryStrings(await column.getIdSql())).map(
    (recordId) => rowIndexById.get(recordId ?? '') ?? -1,
  );
  const unknownCells = rowIndices.flatMap((rowIndex, firstRow) =>
    rowIndex < 0 ? [{ firstRow, rowCount: 1 }] : [],
  );
  if (unknownCells.length > 0)
    throw column.createError('the cohort has no such record. Remove the row.', unknownCells);
  return cohort.batch(rowIndices);
}

async function readReference(
  { path, score, id, ...fileOptions }: Reference,
  inputs: readonly string[],
  cohort: Cohort,
): Promise<{ batch: RecordBatch; scores: Float64Array }> {
  const staticFeatures = cohort.layout.staticFeatures.filter(({ name }) => inputs.includes(name));
  if (id === undefined && staticFeatures.length < inputs.length)
    throw new InputError(
      'The model reads time series, so reference rows must identify records of the cohort. Set `reference.id`.',
    );
  return withDatabase({}, async (database) => {
    const table = await loadTable(database, path.location, {
      ...fileOptions,
      required: [score, ...(id === undefined ? inputs : [id])],
    });
    const scores = await table.queryNumbers(await getNumberSql(table.getColumn(score)));
    if (scores.includes(Number.NaN))
      throw table.getColumn(score).createError('a reference row has no score. Remove the row.');
    return {
      scores,
      batch: await (id === undefined
        ? readReferenceRecords(table, staticFeatures)
        : selectCohortRecords(table, id, cohort)),
    };
  });
}

/** Throws unless every reference row is reproduced within `reference.tolerance`. */
export async function checkReference(
  predictor: Predictor,
  reference: Reference,
  scale: AuditOptions['scale'],
  cohort: Cohort,
): Promise<{ rows: number; maxAbsoluteError: number }> {
  const { batch, scores } = await readReference(reference, predictor.inputs, cohort);
  const expected = scores.map((score) => convertStatedRisk(score, scale));
  const { risk } = await predictor.predict(batch);
  const absoluteErrors = risk.map((actual, rowIndex) => Math.abs(actual - expected[rowIndex]));
  const maxAbsoluteError = max(absoluteErrors) ?? 0;
  if (maxAbsoluteError <= reference.tolerance) return { rows: absoluteErrors.length, maxAbsoluteError };

  const mismatchCount = absoluteErrors.filter((error) => error > reference.tolerance).length;
  let remedy = 'Check the order of `columns`, then units, `codes`, `missing`, `scaling` and `scale`.';
  if (risk.every((actual, rowIndex) => Math.abs(1 - actual - expected[rowIndex]) <= reference.tolerance))
    remedy =
      'Each score is 1 minus the other: set `event_class`, or make the reference scores the risk of the adverse event.';
  else if (maxAbsoluteError < 0.0051)
    remedy = "If the reference's scores are rounded, raise `reference.tolerance`.";
  else if (mismatchCount < absoluteErrors.length / 20)
    remedy =
      'With so few mismatches, the likely cause is `missing`, a rare category, or split points that the export rounded to single precision.';
  throw new InputError(
    `The import disagrees with the original on ${mismatchCount} of ${absoluteErrors.length} reference rows, by up to ${maxAbsoluteError.toPrecision(2)}. ${remedy}`,
  );
}
