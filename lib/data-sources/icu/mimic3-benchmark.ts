// Reads the in-hospital-mortality directory that YerevaNN/mimic3-benchmarks writes.
import { join } from 'node:path';
import { z } from 'zod';
import { findAttributeByAlias } from '../../cohort/attributes.ts';
import type { CohortBuilder } from '../../cohort/builder.ts';
import { splitNames } from '../../cohort/cohort.ts';
import type { RecordSchema, Variable } from '../../cohort/records.ts';
import { InputError } from '../../errors.ts';
import type { OpenFile } from '../../io/scan.ts';
import { inputPathSchema } from '../../storage/input-path.ts';
import { cohortKeys, defineDataSource } from '../data-source.ts';
import { getCategoryIndexSql } from './items.ts';
import { unreadableRowsOption } from './options.ts';
import { createIcuSchema, listBenchmarkChannels } from './record-schema.ts';
import { loadTable, scanTable } from './source-tables.ts';
import { concatenateStayFiles, listVisibleNames, pathExists } from './stay-files.ts';

const STAY_FILE_SUFFIX = '_timeseries.csv';
const listFileNames = {
  train: 'train_listfile.csv',
  validation: 'val_listfile.csv',
  test: 'test_listfile.csv',
};

const optionsSchema = z.strictObject({
  format: z
    .literal('mimic3-benchmark')
    .describe('The in-hospital-mortality task of the MIMIC-III benchmark.'),
  path: inputPathSchema.describe('The in-hospital-mortality directory, or its parent.'),
  ...cohortKeys,
  unreadable: unreadableRowsOption,
});
type Options = z.output<typeof optionsSchema>;

async function resolveTaskDirectory(path: string): Promise<string> {
  const nestedDirectory = join(path, 'in-hospital-mortality');
  return (await pathExists(nestedDirectory)) ? nestedDirectory : path;
}

async function findFiles({ path }: Options): Promise<{ lists: string[]; stays: string[] }> {
  const directory = await resolveTaskDirectory(path.location);
  for (const name of [...Object.values(listFileNames), 'train', 'test']) {
    if (await pathExists(join(directory, name))) continue;
    throw new InputError(
      `${directory} has no ${name}. Set "path" to the benchmark's in-hospital-mortality directory, ` +
        'after running its split_train_val script there.',
    );
  }
  const stays: string[] = [];
  for (const subdirectory of ['train', 'test'])
    for (const name of await listVisibleNames(join(directory, subdirectory)))
      if (name.endsWith(STAY_FILE_SUFFIX)) stays.push(join(directory, subdirectory, name));
  return { lists: splitNames.map((split) => join(directory, listFileNames[split])), stays };
}

/** The benchmark scores no eye opening as 0, which is not on the Glasgow scale. Applied only if `clean` is false. */
const applyPublishedScores = (variable: Variable): Variable => ({
  ...variable,
  categories: variable.categories?.map((category) =>
    category.label === 'None' ? { ...category, score: 0 } : category,
  ),
});

async function readStays(builder: CohortBuilder, paths: readonly string[], options: Options): Promise<void> {
  for (const [index, split] of splitNames.entries())
    await loadTable(builder, `${split}_list`, [paths[index]], { stay: 'VARCHAR', y_true: 'DOUBLE' }, options);
  await builder.database.run(`
    CREATE TABLE listed AS
    SELECT row_number() OVER (ORDER BY id) - 1 AS record, *
    FROM (
      SELECT coalesce(replace(stay, '${STAY_FILE_SUFFIX}', ''), name) AS id, split, y_true, file
      FROM (${splitNames.map((split) => `SELECT *, '${split}' AS split FROM ${split}_list`).join(' UNION ALL ')})
      FULL JOIN stay_files ON stay = name || '${STAY_FILE_SUFFIX}');
    INSERT INTO records BY NAME SELECT record, id, split_part(id, '_', 1) AS patient, 48 AS stay_hours, split FROM listed;
    INSERT INTO outcomes SELECT record, 'hospital-death', y_true, NULL FROM listed`);
  await builder.excludeRecords(
    'No file of measurements',
    'record IN (SELECT record FROM listed WHERE file IS NULL)',
  );
}

function getInsertObservationsSql(
  { channels }: RecordSchema,
  { header, getColumnSql: column }: OpenFile,
  rows: string,
): string {
  const cells = channels.map((variable, channel) => {
    const name = header.columns.find((title) => findAttributeByAlias(title) === variable.name);
    if (!name)
      throw new InputError(
        `The stays' files have no column for ${variable.name}. Build the benchmark again.`,
      );
    const [text, number] = [column(name), `TRY_CAST(${column(name)} AS DOUBLE)`];
    const value = variable.categories ? getCategoryIndexSql(variable, text, number) : number;
    return `{channel: ${channel}, value: ${value}::DOUBLE, present: ${text} IS NOT NULL}`;
  });
  return `
    INSERT INTO observations
    SELECT record, cell.channel, hour, cell.value
    FROM (SELECT file::INTEGER AS file, TRY_CAST(${column('Hours')} AS DOUBLE) AS hour, unnest([${cells}]) AS cell FROM ${rows})
    JOIN listed USING (file) WHERE cell.present`;
}

export const mimic3Benchmark = defineDataSource({
  version: 1,
  options: optionsSchema,

  listFiles: async (options) => Object.values(await findFiles(options)).flat(),

  matchesPath: async (path) => pathExists(join(await resolveTaskDirectory(path), 'train', 'listfile.csv')),

  async loadTables(builder, options) {
    const outcome = 'hospital-death';
    const standardSchema = createIcuSchema(listBenchmarkChannels(), [], { features: [], outcome });
    const layout = options.clean
      ? standardSchema
      : { ...standardSchema, channels: standardSchema.channels.map(applyPublishedScores) };
    const files = await findFiles(options);
    const file = await concatenateStayFiles(builder, files.stays, {
      extension: STAY_FILE_SUFFIX,
      unreadable: options.unreadable,
    });
    await readStays(builder, files.lists, options);
    await scanTable(builder, 'stays', file, (rows) => getInsertObservationsSql(layout, file, rows));
    return { layout, outcome, timeOrder: 'record-order' };
  },
});
