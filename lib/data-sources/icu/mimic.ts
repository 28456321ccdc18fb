// The raw tables of MIMIC-III and MIMIC-IV, which differ mainly in how they describe a stay.
import { z } from 'zod';
import type { CohortBuilder } from '../../cohort/builder.ts';
import type { RecordSchema } from '../../cohort/records.ts';
import { openFile } from '../../io/scan.ts';
import { withDatabase } from '../../storage/database.ts';
import { inputPathSchema } from '../../storage/input-path.ts';
import { type CohortMetadata, type DataSource, defineDataSource } from '../data-source.ts';
import { getEpochSecondsSql, readEvents } from './events.ts';
import { loadBuiltInItems, markerChannels } from './items.ts';
import { outcomeWithCatheterizationOption } from './options.ts';
import {
  databaseKeys,
  finalizeStays,
  getDuplicateValueSql,
  type IcuDatabaseOptions,
  noteSkippedTables,
  selectStays,
  usesBenchmarkSelection,
} from './selection.ts';
import { loadTable, openTable } from './source-tables.ts';
import { addStayColumns } from './stays.ts';
import { createTablesOption, findSubstituteTables, findTable, findTables } from './table-files.ts';

const stayTables = ['patients', 'admissions', 'icustays'] as const;
const eventTables = ['chartevents', 'labevents', 'outputevents'];
const CARDIAC_CATHETERIZATION_ITEM_ID = 225430;

interface Edition {
  readonly title: string;
  readonly stayId: string;
  readonly procedures: string;
  /** The columns to read besides those that both editions have. */
  readonly columns: Record<(typeof stayTables)[number], Record<string, string>>;
  /** Returns the SQL select list for `died`, `age`, `ethnicity` and `admitted`. */
  getStayColumnsSql(usesBenchmark: boolean): string;
  /** A SQL predicate for a stay with a transfer between units. */
  readonly transferSql: string;
  readonly timeOrder: CohortMetadata['timeOrder'];
}

const mimic3Edition: Edition = {
  title: 'MIMIC-III',
  stayId: 'icustay_id',
  procedures: 'procedureevents_mv',
  columns: {
    patients: { dob: 'TIMESTAMP' },
    admissions: { ethnicity: 'VARCHAR' },
    icustays: { first_wardid: 'BIGINT', last_wardid: 'BIGINT' },
  },
  // The benchmark uses only timestamps, so it misses a death timed after discharge. Ages over 89 are masked as 300.
  getStayColumnsSql: (usesBenchmark) => `
    CASE WHEN dod BETWEEN admittime AND dischtime OR deathtime BETWEEN admittime AND dischtime THEN 1
      WHEN ${!usesBenchmark} AND hospital_expire_flag = 1 THEN 1
      WHEN admittime IS NOT NULL AND dischtime IS NOT NULL THEN 0 END AS died,
    CASE WHEN dob IS NOT NULL THEN least(90, (epoch(intime) - epoch(dob)) / (365 * 86400)) END AS age, ethnicity`,
  transferSql: 'first_careunit <> last_careunit OR first_wardid <> last_wardid',
  timeOrder: 'record-order',
};

const mimic4Edition: Edition = {
  title: 'MIMIC-IV',
  stayId: 'stay_id',
  procedures: 'procedureevents',
  columns: {
    patients: { anchor_age: 'DOUBLE', anchor_year: 'INTEGER', anchor_year_group: 'VARCHAR' },
    admissions: { race: 'VARCHAR' },
    icustays: {},
  },
  // `anchor_year_group`, such as "2011 - 2013", contains the true year of the shifted `anchor_year`. Use its
  // midpoint.
  getStayColumnsSql: () => `
    hospital_expire_flag AS died, anchor_age + year(intime) - anchor_year AS age, race AS ethnicity,
    epoch_ms(intime + to_years(TRY_CAST(anchor_year_group[:4] AS INTEGER) + 1 - anchor_year)) AS admitted`,
  transferSql: 'first_careunit <> last_careunit',
  timeOrder: 'estimated-dates',
};

async function readStays(
  builder: CohortBuilder,
  edition: Edition,
  files: Record<string, string>,
  options: IcuDatabaseOptions,
): Promise<void> {
  const { stayId, columns, procedures } = edition;
  const declareTimestampColumns = (...names: string[]): object =>
    Object.fromEntries(names.map((name) => [name, 'TIMESTAMP']));
  const commonColumns = {
    patients: { subject_id: 'BIGINT', gender: 'VARCHAR', ...declareTimestampColumns('dod') },
    admissions: {
      hadm_id: 'BIGINT',
      hospital_expire_flag: 'DOUBLE',
      ...declareTimestampColumns('admittime', 'dischtime', 'deathtime'),
    },
    icustays: {
      ...{
        subject_id: 'BIGINT',
        hadm_id: 'BIGINT',
        [stayId]: 'BIGINT',
        los: 'DOUBLE',
        ...declareTimestampColumns('intime'),
      },
      ...{ first_careunit: 'VARCHAR', last_careunit: 'VARCHAR' },
    },
  };
  for (const table of stayTables)
    await loadTable(builder, table, [files[table]], { ...commonColumns[table], ...columns[table] }, options);
  const procedureColumns = {
    [stayId]: 'BIGINT',
    itemid: 'BIGINT',
    statusdescription: 'VARCHAR',
    ...declareTimestampColumns('starttime'),
  };
  await loadTable(
    builder,
    'procedures',
    files[procedures] ? [files[procedures]] : [],
    procedureColumns,
    options,
  );
  const deletion = await builder.database.run("DELETE FROM procedures WHERE statusdescription = 'Rewritten'");
  builder.recordDropped('procedures', 'Cancelled or rewritten', deletion.rowsChanged);
  await addStayColumns(builder);
  // A death after discharge has only a date, so its time is set to noon.
  await builder.database.run(`
    INSERT INTO records BY NAME
    SELECT row_number() OVER (ORDER BY ${stayId}) - 1 AS record, ${stayId} AS id, subject_id AS patient,
      hadm_id AS admission, epoch(intime) AS entered, entered AS visit, 24 * los AS stay_hours, gender AS sex,
      first_careunit AS care_unit, (epoch(catheterised) - entered) / 3600 AS anchor, ${edition.getStayColumnsSql(usesBenchmarkSelection(options))},
      CASE WHEN died = 1 THEN (epoch(coalesce(deathtime, dischtime)) - entered) / 3600
        WHEN dod IS NOT NULL THEN (epoch(greatest(dod + INTERVAL 12 HOUR, dischtime)) - entered) / 3600
        WHEN died = 0 THEN 'infinity' END AS death_hour
    FROM icustays LEFT JOIN admissions USING (hadm_id) LEFT JOIN patients USING (subject_id)
    LEFT JOIN (
      SELECT ${stayId}, min(starttime) AS catheterised FROM procedures WHERE itemid = ${CARDIAC_CATHETERIZATION_ITEM_ID} GROUP BY ALL
    ) USING (${stayId})`);
  if (edition.timeOrder !== 'record-order')
    await builder.excludeRecords('Year of admission not known', 'admitted IS NULL');
}

/** Laboratory results are joined by patient, so that those before ICU admission can give a creatinine baseline. */
async function readEventTable(
  builder: CohortBuilder,
  layout: RecordSchema,
  { stayId }: Edition,
  table: string,
  path: string,
  options: IcuDatabaseOptions,
): Promise<void> {
  const isLabTable = table === 'labevents';
  const number = table === 'outputevents' ? 'value' : 'valuenum';
  const keys = isLabTable ? ['subject_id'] : ['hadm_id', stayId];
  const file = await openTable(builder, path, [...keys, 'itemid', 'charttime', number], options);
  const { getColumnSql: column, header } = file;
  const errorColumn = ['error', 'iserror'].find((name) => header.hasColumn(name));
  await readEvents(builder, layout, table, file, {
    joinKey: [isLabTable ? 'patient' : 'admission', column(keys[0])],
    stay: isLabTable ? undefined : column(stayId),
    code: column('itemid'),
    second: getEpochSecondsSql(column('charttime')),
    reportedSecond:
      options.extraction === 'corrected' && header.hasColumn('storetime')
        ? `CASE WHEN ${isLabTable} OR sampled THEN ${getEpochSecondsSql(column('storetime'))} END`
        : undefined,
    number: column(number),
    text: header.hasColumn('value') ? column('value') : undefined,
    isError: errorColumn && `TRY_CAST(${column(errorColumn)} AS DOUBLE) = 1`,
  });
}

const mimicKeys = { ...databaseKeys, outcome: outcomeWithCatheterizationOption };

type Schema<Name extends string> = z.ZodObject<
  typeof mimicKeys & {
    format: z.ZodLiteral<Name>;
    path: typeof inputPathSchema;
    tables: ReturnType<typeof createTablesOption>;
  },
  z.core.$strict
>;

function createMimicDataSource<Name extends 'mimic3' | 'mimic4'>(
  name: Name,
  edition: Edition,
): DataSource<Schema<Name>> {
  const findFiles = (options: z.output<Schema<string>>): Promise<Record<string, string>> => {
    const optionalTables = options.outcome === 'post-catheterisation-aki' ? [] : [edition.procedures];
    return findTables(options, [...stayTables, edition.procedures], eventTables, optionalTables);
  };
  const dataSource = defineDataSource<Schema<string>>({
    version: 1,
    options: z.strictObject({
      format: z.literal(name).describe(`The tables of ${edition.title}, as downloaded.`),
      path: inputPathSchema.describe('The downloaded directory.'),
      tables: createTablesOption([...stayTables, edition.procedures], eventTables),
      ...mimicKeys,
    }),

    listFiles: async (options) => Object.values(await findFiles(options)),

    async matchesPath(path) {
      const file = await findTable(path, 'icustays');
      if (!file) return false;
      return (await withDatabase({}, (database) => openFile(database, file))).header.hasColumn(
        edition.stayId,
      );
    },

    suggestOptions: async (path) => ({ tables: await findSubstituteTables(path, eventTables) }),

    async loadTables(builder, options) {
      const files = await findFiles(options);
      await readStays(builder, edition, files, options);
      const layout = await selectStays(builder, loadBuiltInItems('mimic', options.extraction), options, {
        'Moved between units': `id IN (SELECT ${edition.stayId}::VARCHAR FROM icustays WHERE ${edition.transferSql})`,
        'Several ICU stays in one admission': getDuplicateValueSql('admission'),
      });
      for (const table of eventTables)
        if (files[table]) await readEventTable(builder, layout, edition, table, files[table], options);
      await builder.database.run(`
        INSERT INTO observations (record, channel, hour, value)
        SELECT record, channel, (epoch(starttime) - entered) / 3600, 1
        FROM procedures JOIN items ON code = itemid::VARCHAR JOIN records ON id = ${edition.stayId}::VARCHAR
        WHERE channel = ${markerChannels.dialysis} AND excluded IS NULL`);
      noteSkippedTables(builder, {
        ...options.tables,
        [edition.procedures]: edition.procedures in files || !options.outcome.endsWith('aki'),
      });
      return finalizeStays(builder, layout, options, edition.timeOrder);
    },
  });
  return dataSource as unknown as DataSource<Schema<Name>>;
}

export const mimic3 = createMimicDataSource('mimic3', mimic3Edition);
export const mimic4 = createMimicDataSource('mimic4', mimic4Edition);
