// Makes a data source of a standard data model's mapping.
import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { z } from 'zod';
import { CohortBuilder } from '../../cohort/builder.ts';
import { queryRows, withDatabase } from '../../storage/database.ts';
import { type CohortMetadata, type DataSource, defineDataSource } from '../data-source.ts';
import { finalizeStays, noteSkippedTables, selectStays } from '../icu/selection.ts';
import { resolveItems } from './codes.ts';
import { type DataSetOpener, getMembershipSql, mappingTablesSql, type StandardDataSet } from './mapping.ts';
import { readMeasurements } from './measurements.ts';
import type { StandardOptions } from './options.ts';
import {
  createStayRecords,
  deleteUnfollowedOutcomes,
  hasDateOnlyAdmissions,
  THIRTY_DAY_HOURS,
} from './stays.ts';

const MAX_LISTED_CODE_COUNT = 15;
/** `crashcart init` counts codes in this many rows of each file. */
const MAX_SAMPLE_ROWS = 2_000_000;

async function loadCohortTables(
  builder: CohortBuilder,
  dataSet: StandardDataSet,
  options: StandardOptions & { tables?: Readonly<Record<string, unknown>> },
): Promise<CohortMetadata> {
  const { items, localCodes } = resolveItems(dataSet.vocabularies, options);
  await builder.database.run(mappingTablesSql);
  await dataSet.loadStays();
  const isDated = await createStayRecords(builder, options);
  const layout = await selectStays(builder, items, { ...options, selection: 'first-stay' }, {});
  await readMeasurements(builder, layout, await dataSet.openMeasurementTables(localCodes), items, options);
  noteSkippedTables(builder, options.tables ?? {});
  const metadata = await finalizeStays(builder, layout, options, isDated ? 'dates' : 'record-order');
  if (isDated) await deleteUnfollowedOutcomes(builder, options);
  if (options.outcome === 'thirty-day-death')
    return { ...metadata, horizon: layout.hours + THIRTY_DAY_HOURS };
  return options.outcome === 'icu-transfer-or-death' ? { ...metadata, horizon: undefined } : metadata;
}

/** Returns comment lines that list the most frequent codes that have numeric values and no attribute. */
async function describeUnmappedCodes(
  { database }: CohortBuilder,
  dataSet: StandardDataSet,
  options: StandardOptions,
): Promise<string[]> {
  const { items, localCodes } = resolveItems(dataSet.vocabularies, options);
  const mappedCodes = items.map(({ code }) => code);
  await database.run('CREATE TABLE unmapped (label VARCHAR, row_count BIGINT)');
  for (const { file, columns } of await dataSet.openMeasurementTables(localCodes))
    await file.scan(
      (rows) => `
      INSERT INTO unmapped SELECT ${columns.label}, count(*) FROM (FROM ${rows} LIMIT ${MAX_SAMPLE_ROWS})
      WHERE ${columns.number} IS NOT NULL AND (${getMembershipSql(`(${columns.code})::VARCHAR`, mappedCodes)}) IS NOT true GROUP BY 1`,
    );
  const codes = await queryRows<{ label: string; rowCount: number }>(
    database,
    `SELECT left(label, 80) AS label, sum(row_count)::BIGINT AS rowCount FROM unmapped WHERE label IS NOT NULL
     GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ${MAX_LISTED_CODE_COUNT}`,
  );
  if (codes.length === 0) return [];
  return [
    'The most frequent codes that are not read. Map one with, for example, `codes: { heart-rate: ["CODE"] }`.',
    ...codes.map(({ label, rowCount }) => `- ${label}: ${rowCount} rows`),
  ];
}

export function defineStandardSource<Schema extends z.ZodObject>({
  openDataSet,
  ...source
}: Pick<DataSource<Schema>, 'options' | 'listFiles' | 'matchesPath'> & {
  openDataSet: DataSetOpener<z.output<Schema>>;
}): DataSource<Schema> {
  return defineDataSource<Schema>({
    ...source,
    version: 1,

    loadTables: async (builder, options) =>
      loadCohortTables(builder, await openDataSet(builder, options), options as StandardOptions),

    async inspectData(options) {
      await using directory = await mkdtempDisposable(join(tmpdir(), 'crashcart-'));
      return await withDatabase({}, async (database) => {
        const builder = await CohortBuilder.open(database, [], directory.path, {});
        const dataSet = await openDataSet(builder, options);
        await database.run(mappingTablesSql);
        await dataSet.loadStays();
        return {
          settings: {
            stays: 'hospital',
            ...((await hasDateOnlyAdmissions(builder)) && { whole_days: true, window: 24 }),
          },
          comments: {
            stays: [
              ...(await describeUnmappedCodes(builder, dataSet, options as StandardOptions)),
              'Each hospital admission is a record. With `icu`, its first ICU stay is.',
            ],
            whole_days: ['Admissions have no times, so hours count from the start of the day of admission.'],
          },
        };
      });
    },
  });
}
