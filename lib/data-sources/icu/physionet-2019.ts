// The PhysioNet/Computing in Cardiology Challenge 2019: hourly rows of ICU stays, labelled for sepsis.
import { join } from 'node:path';
import { z } from 'zod';
import type { CohortBuilder } from '../../cohort/builder.ts';
import type { RecordSchema } from '../../cohort/records.ts';
import { InputError } from '../../errors.ts';
import { quoteIdentifier } from '../../storage/database.ts';
import { inputPathSchema } from '../../storage/input-path.ts';
import { cohortKeys, defineDataSource } from '../data-source.ts';
import { extraFeaturesOption, unreadableRowsOption } from './options.ts';
import { createIcuSchema, findChannelIndex } from './record-schema.ts';
import { scanTable } from './source-tables.ts';
import { concatenateStayFiles, listVisibleNames } from './stay-files.ts';

/** The organisers moved the label this many hours ahead of onset. */
const LABEL_LEAD_HOURS = 6;

// biome-ignore format: a table
const attributeByColumn = {
  HR: 'heart-rate', O2Sat: 'oxygen-saturation', Temp: 'temperature', SBP: 'systolic-pressure',
  MAP: 'mean-pressure', DBP: 'diastolic-pressure', Resp: 'respiratory-rate', EtCO2: 'end-tidal-carbon-dioxide',
  BaseExcess: 'base-excess', HCO3: 'bicarbonate', FiO2: 'inspired-oxygen', pH: 'ph',
  PaCO2: 'carbon-dioxide-tension', SaO2: 'arterial-saturation', AST: 'ast', BUN: 'urea-nitrogen',
  Alkalinephos: 'alkaline-phosphatase', Calcium: 'calcium', Chloride: 'chloride', Creatinine: 'creatinine',
  Bilirubin_direct: 'direct-bilirubin', Glucose: 'glucose', Lactate: 'lactate', Magnesium: 'magnesium',
  Phosphate: 'phosphate', Potassium: 'potassium', Bilirubin_total: 'bilirubin', TroponinI: 'troponin-i',
  Hct: 'haematocrit', Hgb: 'haemoglobin', PTT: 'thromboplastin-time', WBC: 'white-cells',
  Fibrinogen: 'fibrinogen', Platelets: 'platelets',
};

const columns = [
  ...Object.keys(attributeByColumn),
  'Age',
  'Gender',
  'Unit1',
  'Unit2',
  'HospAdmTime',
  'ICULOS',
  'SepsisLabel',
];

const staticFeatures = [
  'age',
  'sex',
  { name: 'care-unit', categories: [{ label: 'Medical' }, { label: 'Surgical' }] },
  { name: 'hours-before-icu', unit: 'h' },
];
/** The SQL expression for each of `staticFeatures`, on a row of a stay. */
const staticFeatureSql = [
  'Age',
  'CASE WHEN Gender IN (0, 1) THEN Gender END',
  'CASE WHEN Unit1 = 1 THEN 0 WHEN Unit2 = 1 THEN 1 END',
  '-HospAdmTime',
];

const optionsSchema = z.strictObject({
  format: z.literal('physionet-2019').describe('The PhysioNet Challenge of 2019, on sepsis, as downloaded.'),
  path: inputPathSchema.describe(
    'The directory with training_setA and training_setB, unpacked or as .tar.gz, or with the .psv files.',
  ),
  ...cohortKeys,
  window: z.int().min(1).max(168).default(24).describe('The hours of measurements that models see.'),
  whole_window: z
    .boolean()
    .default(true)
    .describe(
      'Exclude stays that end, or turn septic, inside the first window. It is off under `prediction`.',
    ),
  features: extraFeaturesOption,
  unreadable: unreadableRowsOption,
});
type Options = z.output<typeof optionsSchema>;

/**
 * Lists the stay files in `directory` and in its training sets. A set that is not extracted is listed as its
 * archive.
 */
async function findFiles(directory: string): Promise<string[]> {
  const names = await listVisibleNames(directory);
  const files = names.filter((name) => name.endsWith('.psv')).map((name) => join(directory, name));
  const sets = names.flatMap((name) => /^(training(_set[AB])?)(\.tar\.gz)?$/.exec(name)?.[1] ?? []);
  for (const set of new Set(sets)) {
    const extractedFiles = await findFiles(join(directory, set));
    const archive = names.includes(`${set}.tar.gz`) ? [join(directory, `${set}.tar.gz`)] : [];
    for (const file of extractedFiles.length > 0 ? extractedFiles : archive) files.push(file);
  }
  return files;
}

async function requireFiles({ path }: Options): Promise<string[]> {
  const files = await findFiles(path.location);
  if (files.length > 0) return files;
  throw new InputError(
    `${path.location} has no training_setA, training_setA.tar.gz or .psv file. Set "path" to the directory that contains them.`,
  );
}

/** Creates the table `hourly` of all stays' rows. NaN means not measured, and NULL means unparsable. */
async function readRows(builder: CohortBuilder, options: Options): Promise<void> {
  const readOptions = {
    extension: '.psv',
    delimiter: '|',
    required: columns,
    unreadable: options.unreadable,
  };
  const file = await concatenateStayFiles(builder, await requireFiles(options), readOptions);
  const numbers = columns.map(
    (name) => `TRY_CAST(coalesce(${file.getColumnSql(name)}, 'NaN') AS DOUBLE) AS ${quoteIdentifier(name)}`,
  );
  await builder.database.run(`
    CREATE TABLE named AS SELECT file, name, (row_number() OVER (ORDER BY name, file) - 1)::INTEGER AS record FROM stay_files;
    INSERT INTO records BY NAME SELECT record, name AS id FROM named`);
  await scanTable(
    builder,
    'stays',
    file,
    (rows) =>
      `CREATE TABLE hourly AS SELECT record, ${numbers} FROM ${rows} AS lines JOIN named ON named.file = lines.file::BIGINT`,
  );
}

async function insertValues(builder: CohortBuilder, layout: RecordSchema): Promise<void> {
  for (const [column, attribute] of Object.entries(attributeByColumn))
    await builder.database.run(`
      INSERT INTO observations SELECT record, ${findChannelIndex(layout, attribute)}, ICULOS, ${column}
      FROM hourly WHERE ${column} IS DISTINCT FROM 'NaN'::DOUBLE`);
  // From the first row only: a value that appears later was not known at every hour.
  await builder.database.run(
    'CREATE TABLE first_hours AS SELECT DISTINCT ON (record) * FROM hourly ORDER BY record, ICULOS',
  );
  builder.staticFeatures = { from: 'first_hours', values: staticFeatureSql };
}

export const physionet2019 = defineDataSource({
  version: 1,
  options: optionsSchema,

  listFiles: requireFiles,

  matchesPath: async (path) => (await findFiles(path)).length > 0,

  async loadTables(builder, options) {
    const layout = createIcuSchema(Object.values(attributeByColumn), staticFeatures, {
      ...options,
      outcome: 'hospital-death',
    });
    await readRows(builder, options);
    await insertValues(builder, layout);
    await builder.database.run(`
      CREATE TABLE labelled AS
      SELECT record, max(ICULOS) AS last_hour, min(ICULOS) FILTER (SepsisLabel = 1) + ${LABEL_LEAD_HOURS} AS onset
      FROM hourly GROUP BY record HAVING bool_and(coalesce(isfinite(ICULOS) AND SepsisLabel IN (0, 1), false));
      INSERT INTO outcomes SELECT record, 'sepsis', (onset IS NOT NULL)::DOUBLE, onset FROM labelled;
      UPDATE records SET stay_hours = last_hour FROM labelled WHERE labelled.record = records.record;
      DROP TABLE hourly`);
    if (options.whole_window) {
      const { window } = options;
      await builder.excludeRecords(
        `Sepsis in the first ${window} hours`,
        `record IN (SELECT record FROM labelled WHERE onset <= ${window})`,
      );
      await builder.excludeRecords(`Stay shorter than ${window} hours`, `stay_hours < ${window}`);
    }
    builder.addNote(
      'outcome',
      `Onset of sepsis is ${LABEL_LEAD_HOURS} hours after the label first turns 1. Where a stay is labelled from its first row, the true onset may be earlier.`,
    );
    return { layout, outcome: 'sepsis', timeOrder: 'record-order' };
  },
});
