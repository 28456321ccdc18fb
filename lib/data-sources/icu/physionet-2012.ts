// The PhysioNet/Computing in Cardiology Challenge 2012: the first 48 hours of ICU stays.
import { join } from 'node:path';
import { z } from 'zod';
import type { CohortBuilder } from '../../cohort/builder.ts';
import type { RecordSchema } from '../../cohort/records.ts';
import { InputError } from '../../errors.ts';
import { quoteLiteral } from '../../storage/database.ts';
import { inputPathSchema } from '../../storage/input-path.ts';
import { cohortKeys, defineDataSource } from '../data-source.ts';
import { createKdigoTable } from './kdigo.ts';
import { getAnchorHour, stayKeys, unreadableRowsOption } from './options.ts';
import { deriveOutcomes } from './outcomes.ts';
import { createIcuSchema, findChannelIndex, getStoredValueSql } from './record-schema.ts';
import { loadTable, type RowFilterBuilder, scanTable } from './source-tables.ts';
import { concatenateStayFiles, listVisibleNames, pathExists } from './stay-files.ts';
import { addStayColumns, assertAnchorWithinHours, setStayAnchors } from './stays.ts';

const AVAILABLE_HOURS = 48;
const setNames = ['a', 'b', 'c'] as const;

// biome-ignore format: a table
export const attributeByParameter = {
  ALP: 'alkaline-phosphatase', ALT: 'alt', AST: 'ast', Albumin: 'albumin', BUN: 'urea-nitrogen',
  Bilirubin: 'bilirubin', Cholesterol: 'cholesterol', Creatinine: 'creatinine', DiasABP: 'diastolic-pressure',
  FiO2: 'inspired-oxygen', GCS: 'gcs-total', Glucose: 'glucose', HCO3: 'bicarbonate', HCT: 'haematocrit',
  HR: 'heart-rate', Height: 'height', K: 'potassium', Lactate: 'lactate', MAP: 'mean-pressure',
  MechVent: 'ventilated', Mg: 'magnesium', NIDiasABP: 'diastolic-pressure', NIMAP: 'mean-pressure',
  NISysABP: 'systolic-pressure', Na: 'sodium', PaCO2: 'carbon-dioxide-tension', PaO2: 'oxygen-tension',
  Platelets: 'platelets', RespRate: 'respiratory-rate', SaO2: 'oxygen-saturation', SysABP: 'systolic-pressure',
  Temp: 'temperature', TroponinI: 'troponin-i', TroponinT: 'troponin-t', Urine: 'urine-output',
  WBC: 'white-cells', Weight: 'weight', pH: 'ph',
};

const careUnit = {
  name: 'care-unit',
  categories: ['Coronary', 'Cardiac surgery', 'Medical', 'Surgical'].map((label) => ({ label })),
};

const optionsSchema = z.strictObject({
  format: z.literal('physionet-2012').describe('The PhysioNet Challenge of 2012, as downloaded.'),
  path: inputPathSchema.describe(
    'The directory with Outcomes-a.txt and set-a or set-a.tar.gz, and any other sets.',
  ),
  sets: z
    .array(z.enum(setNames))
    .min(1)
    .optional()
    .describe('The sets to read. Default: all that are present.'),
  ...cohortKeys,
  ...stayKeys,
  unreadable: unreadableRowsOption,
});
type Options = z.output<typeof optionsSchema>;

/** Lists a set's extracted stay files or, if there are none, its archive. */
async function listSetFiles(directory: string, set: string): Promise<string[]> {
  const extractedDirectory = join(directory, `set-${set}`);
  const names = (await listVisibleNames(extractedDirectory)).filter((name) => name.endsWith('.txt'));
  if (names.length > 0) return names.map((name) => join(extractedDirectory, name));
  return (await pathExists(`${extractedDirectory}.tar.gz`)) ? [`${extractedDirectory}.tar.gz`] : [];
}

async function findFiles({ path, sets }: Options): Promise<{ stays: string[]; outcomes: string[] }> {
  const files = { stays: [] as string[], outcomes: [] as string[] };
  const createMissingFileError = (fileName: string, remedy: string): InputError =>
    new InputError(`${path.location} has no ${fileName}. ${remedy}`);
  for (const set of setNames.filter((name) => sets?.includes(name) ?? true)) {
    const stays = await listSetFiles(path.location, set);
    if (stays.length === 0 && !sets) continue;
    const remedy = 'Download it into that directory, or list the other sets under "sets".';
    if (stays.length === 0) throw createMissingFileError(`set-${set} or set-${set}.tar.gz`, remedy);
    const outcomes = join(path.location, `Outcomes-${set}.txt`);
    if (!(await pathExists(outcomes))) throw createMissingFileError(`Outcomes-${set}.txt`, remedy);
    files.stays.push(...stays);
    files.outcomes.push(outcomes);
  }
  if (files.stays.length > 0) return files;
  throw createMissingFileError(
    'set-a or set-a.tar.gz',
    'Set "path" to the directory that contains it, or run "crashcart fetch physionet-2012".',
  );
}

/**
 * `Survival` is in whole days, or −1 for no recorded death. Every patient survived 48 hours, so 0 and 1 are errors.
 */
async function readStays(builder: CohortBuilder, paths: readonly string[], options: Options): Promise<void> {
  const columns = { RecordID: 'VARCHAR', Survival: 'DOUBLE', 'In-hospital_death': 'DOUBLE' };
  await loadTable(builder, 'stay_outcomes', paths, columns, options);
  await addStayColumns(builder);
  await builder.database.run(`
    INSERT INTO records BY NAME
    SELECT row_number() OVER (ORDER BY length(id), id) - 1 AS record, *
    FROM (
      SELECT coalesce(RecordID, name) AS id, ${AVAILABLE_HOURS} AS stay_hours, "In-hospital_death" AS died,
        CASE WHEN Survival >= 2 THEN greatest(24 * Survival, ${AVAILABLE_HOURS} + 1 / 60)
          WHEN Survival = -1 AND died = 0 THEN 'infinity' END AS death_hour
      FROM stay_outcomes FULL JOIN stay_files ON name = RecordID)`);
  await builder.checkUniqueIds();
  await builder.excludeRecords(
    'No file of measurements',
    'id IS NULL OR id NOT IN (SELECT name FROM stay_files)',
  );
  if (options.outcome === 'five-day-death')
    await builder.excludeRecords('Survival time impossible or not known', 'death_hour IS NULL');
  await setStayAnchors(builder, options);
}

const descriptors = ['Age', 'Gender', 'ICUType', 'RecordID'];
const staticFeatureSql = [
  'Age',
  "CASE WHEN Gender NOT IN (0, 1) THEN 'infinity' ELSE Gender END",
  "CASE WHEN ICUType NOT IN (1, 2, 3, 4) THEN 'infinity' ELSE ICUType - 1 END",
];

/** Descriptors are inserted with negative channel indices; `loadTables` then moves them to their own table. */
function getInsertObservationsSql(
  layout: RecordSchema,
  rows: string,
  buildRowFilter: RowFilterBuilder,
): string {
  const names = [...Object.keys(attributeByParameter), ...descriptors];
  const channels = [
    ...Object.values(attributeByParameter).map((attribute) => findChannelIndex(layout, attribute)),
    ...descriptors.map((_, descriptorIndex) => -1 - descriptorIndex),
  ];
  const gcsChannel = findChannelIndex(layout, 'gcs-total');
  return `
    INSERT INTO observations
    SELECT record, channel, epoch(TRY_CAST(Time AS INTERVAL)) / 3600,
      CASE channel WHEN ${gcsChannel} THEN ${getStoredValueSql(layout.channels[gcsChannel], 'number')} ELSE number END
    FROM (SELECT file::INTEGER AS file, Time, Parameter, Value, TRY_CAST(Value AS DOUBLE) AS number FROM ${rows})
    JOIN (SELECT file::INTEGER AS file, record FROM stay_files JOIN records ON id = name) USING (file)
    LEFT JOIN (SELECT unnest([${names.map(quoteLiteral)}]) AS Parameter, unnest([${channels}]) AS channel) USING (Parameter)
    WHERE ${buildRowFilter({ 'An item that is not used': 'channel IS NULL', 'No value': 'number = -1 OR Value IS NULL' })}`;
}

export const physionet2012 = defineDataSource({
  version: 1,
  options: optionsSchema,

  listFiles: async (options) => Object.values(await findFiles(options)).flat(),

  matchesPath: async (path) =>
    (await listVisibleNames(path)).some((name) => /^Outcomes-[abc]\.txt$/.test(name)),

  async loadTables(builder, options) {
    assertAnchorWithinHours(options, AVAILABLE_HOURS);
    const layout = createIcuSchema(Object.values(attributeByParameter), ['age', 'sex', careUnit], options);
    const { stays, outcomes } = await findFiles(options);
    const { unreadable } = options;
    const file = await concatenateStayFiles(builder, stays, {
      extension: '.txt',
      required: ['Time', 'Parameter', 'Value'],
      unreadable,
    });
    await readStays(builder, outcomes, options);
    await scanTable(builder, 'stays', file, (rows, buildRowFilter) =>
      getInsertObservationsSql(layout, rows, buildRowFilter),
    );
    await builder.database.run(`
      CREATE TABLE descriptors AS
      SELECT record, ${descriptors.map((name, descriptorIndex) => `last(coalesce(value, 'infinity')) FILTER (channel = ${-1 - descriptorIndex}) AS ${name}`)}
      FROM observations WHERE channel < 0 GROUP BY record;
      DELETE FROM observations WHERE channel < 0`);
    builder.staticFeatures = { from: 'descriptors', values: staticFeatureSql };
    await createKdigoTable(builder, layout, options.aki.urine);
    await deriveOutcomes(builder, layout, options);
    const unobservedEvents =
      options.outcome === 'aki' ? `AKI after hour ${AVAILABLE_HOURS} is` : 'earlier deaths are';
    if (options.outcome === 'aki' || getAnchorHour(options) < AVAILABLE_HOURS)
      builder.addNote(
        'follow-up',
        `The source holds the first ${AVAILABLE_HOURS} hours of stays that lasted so long, so ${unobservedEvents} not seen.`,
      );
    return { layout, outcome: options.outcome, timeOrder: 'record-order' };
  },
});
