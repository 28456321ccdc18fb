// The Medical Event Data Standard: one long table of subject_id, time, code and numeric_value, in shards.
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import type { CohortBuilder } from '../../cohort/builder.ts';
import { InputError } from '../../errors.ts';
import type { OpenFile } from '../../io/scan.ts';
import { detectFileKind } from '../../io/text-stream.ts';
import { quoteLiteral } from '../../storage/database.ts';
import { inputPathSchema, tablePathSchema } from '../../storage/input-path.ts';
import { defineDataSource } from '../data-source.ts';
import { getEpochSecondsSql, readEvents } from './events.ts';
import { codesSchema, type Item, listCustomItems, loadBuiltInItems, markerChannels } from './items.ts';
import { outcomeWithCatheterizationOption } from './options.ts';
import { databaseKeys, finalizeStays, getDuplicateValueSql, selectStays } from './selection.ts';
import { loadTable, openTable } from './source-tables.ts';
import { listVisibleNames, pathExists } from './stay-files.ts';
import { addStayColumns } from './stays.ts';
import { findTable } from './table-files.ts';

const createMarkerOption = (defaultCode: string, eventDescription: string): z.ZodDefault<z.ZodString> =>
  z.string().min(1).default(defaultCode).describe(`The code of ${eventDescription}.`);

const optionsSchema = z.strictObject({
  format: z.literal('meds').describe('ICU stays from a data set in the Medical Event Data Standard.'),
  path: inputPathSchema.describe('The directory that contains data/ and metadata/.'),
  tables: z
    .strictObject({
      events: tablePathSchema
        .optional()
        .describe('A file of events or a directory of shards, to read instead of data/.'),
    })
    .prefault({})
    .describe('Paths of tables that are not in their standard locations.'),
  codes: codesSchema
    .optional()
    .describe(
      'The codes of each attribute. A code also matches any that continue it after "//". Default: those of MIMIC-IV.',
    ),
  markers: z
    .strictObject({
      icu_admission: createMarkerOption('ICU_ADMISSION', 'admission to the ICU'),
      icu_discharge: createMarkerOption('ICU_DISCHARGE', 'discharge from the ICU'),
      hospital_discharge: createMarkerOption('HOSPITAL_DISCHARGE', 'discharge from hospital, alive or dead'),
      catheterisation: createMarkerOption(
        'PROCEDURE//START//225430',
        'the start of a cardiac catheterisation',
      ),
      female: createMarkerOption('GENDER//F', 'female sex'),
      male: createMarkerOption('GENDER//M', 'male sex'),
    })
    .prefault({})
    .describe('The codes of the events that define a stay.'),
  shifted_dates: z
    .boolean()
    .optional()
    .describe(
      'Whether dates were shifted for each patient, and so give no order. Default: true unless "codes" is given.',
    ),
  ...databaseKeys,
  outcome: outcomeWithCatheterizationOption,
});
type Options = z.output<typeof optionsSchema>;

const splitByDirectory = { train: 'train', tuning: 'validation', held_out: 'test' };

async function listShards(directory: string): Promise<string[]> {
  const names = await readdir(directory, { recursive: true }).catch(() => []);
  const shards = names.filter((name) => name.endsWith('.parquet') && !/(^|[\\/])\./.test(name));
  return shards.sort().map((name) => join(directory, name));
}

async function isTrainSplitMissing(directory: string): Promise<boolean> {
  const names = await listVisibleNames(join(directory, 'data'));
  return (
    names.some((name) => name in splitByDirectory) &&
    (await listVisibleNames(join(directory, 'data', 'train'))).length === 0
  );
}

async function listEventFiles({ path: { location }, tables }: Options): Promise<string[]> {
  if (tables.events) {
    const { location: eventsPath } = tables.events;
    const shards = await listShards(eventsPath);
    return shards.length > 0 ? shards : detectFileKind(eventsPath).then(() => [eventsPath]);
  }
  const shards = await listShards(join(location, 'data'));
  if (shards.length > 0 && !(await isTrainSplitMissing(location))) return shards;
  throw new InputError(
    `${location} has no Parquet files under data${shards.length > 0 ? '/train' : ''}. Set "path" to the root of the data set, ` +
      `or set "tables.events" to a file or directory, as in: tables: { events: ${await suggestEventsPath(location)} }`,
  );
}

const suggestEventsPath = async (directory: string): Promise<string> =>
  (await findTable(directory, 'events')) ?? join(directory, 'data');

async function findFiles(options: Options): Promise<{ events: string[]; splits: string[] }> {
  const splits = join(options.path.location, 'metadata', 'subject_splits.parquet');
  return { events: await listEventFiles(options), splits: (await pathExists(splits)) ? [splits] : [] };
}

/** Lists the prefixes of a MIMIC item's codes. The current ETL dates a `LAB//RESULT` to its report. */
function listCodePrefixes({ attribute }: Item): string[] {
  if (attribute === 'urine-output') return ['SUBJECT_FLUID_OUTPUT'];
  return ['LAB', attribute === 'dialysis' ? 'PROCEDURE//START' : 'LAB//RESULT'];
}

function resolveItems({ codes, extraction }: Options): Item[] {
  if (!codes) {
    return loadBuiltInItems('mimic', extraction).flatMap((item) =>
      listCodePrefixes(item).map((prefix) => ({ ...item, code: `${prefix}//${item.code}` })),
    );
  }
  return listCustomItems(codes);
}

/** SQL for the longest of `codes` that a row's code equals or continues after "//"; otherwise empty. */
function getMatchedCodeSql(file: OpenFile, codes: readonly string[]): string {
  const patterns = codes
    .toSorted((a, b) => b.length - a.length)
    .map((code) => code.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  return `regexp_extract(${file.getColumnSql('code')}, ${quoteLiteral(`^(${patterns.join('|')})(?://|$)`)}, 1)`;
}

/**
 * A stay runs from an ICU admission to the next ICU discharge. A death counts as in hospital up to the day of
 * discharge, not the minute, because the discharge of a patient who dies is often timed at midnight.
 */
async function readStays(
  builder: CohortBuilder,
  files: readonly OpenFile[],
  options: Options,
): Promise<void> {
  const markers = { ...options.markers, birth: 'MEDS_BIRTH', death: 'MEDS_DEATH' };
  await builder.database.run('CREATE TABLE markers (subject_id BIGINT, second DOUBLE, marker VARCHAR)');
  for (const file of files) {
    // `readEvents` counts this file's skipped rows.
    await file.scan(
      (rows) => `
      INSERT INTO markers
      SELECT TRY_CAST(${file.getColumnSql('subject_id')} AS BIGINT), ${getEpochSecondsSql(file.getColumnSql('time'))},
        ${getMatchedCodeSql(file, Object.values(markers))} AS matched
      FROM ${rows} WHERE matched <> ''`,
    );
  }
  for (const name of ['icu_admission', 'icu_discharge', 'hospital_discharge'] as const) {
    if ((await builder.countRows(`markers WHERE marker = ${quoteLiteral(markers[name])}`)) > 0) continue;
    throw new InputError(
      `No event has the code ${markers[name]}. Set "${name}" under "markers" to the code in use.`,
    );
  }
  const getFirstTimeSql = (name: keyof typeof markers, condition = 'true'): string => `(
    SELECT min(second) FROM markers
    WHERE markers.subject_id = stay.subject_id AND marker = ${quoteLiteral(markers[name])} AND ${condition})`;
  await addStayColumns(builder);
  await builder.database.run(`
    INSERT INTO records BY NAME
    SELECT row_number() OVER (ORDER BY subject_id, entered) - 1 AS record, subject_id AS patient, entered, entered AS visit,
      subject_id || '-' || row_number() OVER (PARTITION BY subject_id ORDER BY entered) AS id,
      CASE WHEN ended IS NOT NULL THEN dense_rank() OVER (ORDER BY subject_id, ended) END AS admission,
      (coalesce(left_unit, ended) - entered) / 3600 AS stay_hours, (catheterised - entered) / 3600 AS anchor,
      coalesce(floor(death / 86400) <= floor(ended / 86400), false)::INTEGER AS died,
      coalesce((death - entered) / 3600, 'infinity') AS death_hour, (entered - birth) / (365.25 * 86400) AS age, sex,
      ${(options.shifted_dates ?? !options.codes) ? 'NULL' : '1000 * entered'} AS admitted,
      CASE split ${Object.entries(splitByDirectory)
        .map(([from, to]) => `WHEN '${from}' THEN '${to}'`)
        .join(' ')} END AS split
    FROM (
      SELECT *, ${getFirstTimeSql('birth')} AS birth, coalesce(discharged, CASE WHEN death <= left_unit THEN death END) AS ended,
        ${getFirstTimeSql('catheterisation', 'second >= entered AND second <= left_unit')} AS catheterised
      FROM (
        SELECT subject_id, entered, ${getFirstTimeSql('death')} AS death, ${getFirstTimeSql('hospital_discharge', 'second >= entered')} AS discharged,
          ${getFirstTimeSql('icu_discharge', 'second > entered')} AS left_unit
        FROM (SELECT DISTINCT subject_id, second AS entered FROM markers WHERE marker = ${quoteLiteral(markers.icu_admission)}) AS stay
      ) AS stay
    )
    LEFT JOIN subject_splits USING (subject_id)
    LEFT JOIN (
      SELECT subject_id, min(CASE marker WHEN ${quoteLiteral(markers.female)} THEN 'F' WHEN ${quoteLiteral(markers.male)} THEN 'M' END) AS sex
      FROM markers GROUP BY ALL
    ) USING (subject_id)`);
}

export const meds = defineDataSource({
  version: 1,
  options: optionsSchema,

  listFiles: async (options) => Object.values(await findFiles(options)).flat(),

  matchesPath: async (path) =>
    (await pathExists(join(path, 'metadata'))) && (await listShards(join(path, 'data'))).length > 0,

  async suggestOptions(path) {
    if (!(await isTrainSplitMissing(path))) return {};
    return {
      tables: { events: await suggestEventsPath(path) },
      split: { train: 0.7, validation: 0.15, test: 0.15 },
    };
  },

  async loadTables(builder, options) {
    const items = resolveItems(options);
    const { events, splits } = await findFiles(options);
    const files: OpenFile[] = [];
    for (const path of events)
      files.push(await openTable(builder, path, ['subject_id', 'time', 'code', 'numeric_value'], options));
    await loadTable(builder, 'subject_splits', splits, { subject_id: 'BIGINT', split: 'VARCHAR' }, options);
    await readStays(builder, files, options);
    if (splits.length > 0) await builder.excludeRecords('In none of the three splits', 'split IS NULL');
    const layout = await selectStays(builder, items, options, {
      'Several ICU stays in one admission': getDuplicateValueSql('admission'),
    });
    for (const file of files) {
      const { getColumnSql: column, header } = file;
      await readEvents(builder, layout, 'events', file, {
        joinKey: ['patient', column('subject_id')],
        code: getMatchedCodeSql(
          file,
          items.map(({ code }) => code),
        ),
        second: getEpochSecondsSql(column('time')),
        // Casting through text converts a 32-bit 7.35 to 7.35 instead of 7.3499999. A procedure has no value.
        number: `coalesce(${column('numeric_value')}::VARCHAR,
          CASE WHEN channel IN (${markerChannels.dialysis}, ${markerChannels['chronic-dialysis']}) THEN '1' END)`,
        text: header.hasColumn('text_value') ? column('text_value') : undefined,
      });
    }
    return finalizeStays(
      builder,
      layout,
      options,
      (options.shifted_dates ?? !options.codes) ? 'record-order' : 'dates',
    );
  },
});
