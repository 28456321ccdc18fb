// Loads a CohortBuilder's staging tables from records generated in TypeScript.

import type { CohortBuilder } from '../cohort/builder.ts';
import { checkCohortSize } from '../cohort/limits.ts';
import type { RecordSchema } from '../cohort/records.ts';
import { appendColumns } from '../storage/columns.ts';
import { quoteLiteral } from '../storage/database.ts';

export interface GeneratedRecord {
  /** One for each of the layout's channels. */
  readonly series?: readonly { readonly hours: ArrayLike<number>; readonly values: ArrayLike<number> }[];
  /** One for each of the layout's static features; NaN where missing. */
  readonly staticFeatures: ArrayLike<number>;
  /** `occurred` is 1, 0, or NaN if unknown. */
  readonly outcomes: Readonly<Record<string, { readonly occurred: number; readonly hour?: number }>>;
  /** Milliseconds since 1970. */
  readonly admissionTime?: number;
  readonly stayHours?: number;
}

const BATCH_RECORD_COUNT = 1024;

/** Appends `recordCount` records, each of a different patient, and adds a note that they are synthetic. */
export async function generateRecords(
  builder: CohortBuilder,
  layout: RecordSchema,
  recordCount: number,
  generateRecord: (record: number) => GeneratedRecord,
): Promise<void> {
  checkCohortSize(layout, recordCount);
  const outcomeNames: string[] = [];
  const staticColumnNames = layout.staticFeatures.map((_, featureIndex) => `f${featureIndex}`);
  builder.staticFeatures = { from: 'generated_facts', values: staticColumnNames };
  for (let batchStart = 0; batchStart < recordCount; batchStart += BATCH_RECORD_COUNT) {
    builder.executionContext.reportProgress?.((0.7 * batchStart) / recordCount);
    // Each array holds one table's rows in row-major order.
    const [records, outcomes, observations, staticValues]: number[][] = [[], [], [], []];
    for (let record = batchStart; record < Math.min(recordCount, batchStart + BATCH_RECORD_COUNT); record++) {
      const generatedRecord = generateRecord(record);
      records.push(
        record,
        generatedRecord.admissionTime ?? Number.NaN,
        generatedRecord.stayHours ?? Number.NaN,
      );
      for (const [name, { occurred, hour = Number.NaN }] of Object.entries(generatedRecord.outcomes)) {
        if (!outcomeNames.includes(name)) outcomeNames.push(name);
        outcomes.push(record, outcomeNames.indexOf(name), occurred, hour);
      }
      generatedRecord.series?.forEach(({ hours, values }, channel) => {
        for (let index = 0; index < hours.length; index++)
          observations.push(record, channel, hours[index], values[index]);
      });
      staticValues.push(record);
      for (let featureIndex = 0; featureIndex < generatedRecord.staticFeatures.length; featureIndex++)
        staticValues.push(generatedRecord.staticFeatures[featureIndex]);
    }
    await appendRows(builder, 'generated_records', ['record'], ['admitted', 'stay_hours'], records);
    await appendRows(builder, 'generated_outcomes', ['record', 'outcome'], ['occurred', 'hour'], outcomes);
    await appendRows(builder, 'observations', ['record', 'channel'], ['hour', 'value'], observations);
    await appendRows(builder, 'generated_facts', ['record'], staticColumnNames, staticValues);
  }
  await builder.database.run(`
    INSERT INTO records BY NAME FROM generated_records;
    INSERT INTO outcomes
    SELECT record, [${outcomeNames.map(quoteLiteral)}][outcome + 1], occurred, hour FROM generated_outcomes`);
  builder.addNote(
    'synthetic',
    'This cohort is synthetic. Its patients were generated, and say nothing about real ones.',
  );
}

function appendRows(
  { database }: CohortBuilder,
  table: string,
  integerColumns: readonly string[],
  doubleColumns: readonly string[],
  cells: readonly number[],
): Promise<void> {
  const names = [...integerColumns, ...doubleColumns];
  const columns = names.map((name, columnIndex) => {
    const column = new (columnIndex < integerColumns.length ? Int32Array : Float64Array)(
      cells.length / names.length,
    );
    for (let row = 0; row < column.length; row++) column[row] = cells[row * names.length + columnIndex];
    return [name, column] as const;
  });
  return appendColumns(database, table, columns);
}
