// The mapping of the Common Longitudinal ICU data Format, versions 2.1 and 3.0, which differ in their categories' case.
import { z } from 'zod';
import type { CohortBuilder } from '../../cohort/builder.ts';
import type { OpenFile } from '../../io/scan.ts';
import { inputPathSchema } from '../../storage/input-path.ts';
import { loadTable, openTable } from '../icu/source-tables.ts';
import { createTablesOption, findTable, findTables } from '../icu/table-files.ts';
import {
  getInstantSecondsSql,
  getMembershipSql,
  getOptionalColumnSql,
  getTextColumnSql,
  type MeasurementColumns,
  type MeasurementTable,
  transformRows,
} from './mapping.ts';
import { standardKeys } from './options.ts';
import { defineStandardSource } from './standard-source.ts';

const stayTables = ['clif_patient', 'clif_hospitalization'];
const eventTables = ['clif_adt', 'clif_vitals', 'clif_labs'];
const optionalTables = ['clif_patient_assessments', 'clif_respiratory_support', 'clif_crrt_therapy'];

const optionsSchema = z.strictObject({
  format: z.literal('clif').describe('Hospital or ICU stays from the tables of CLIF, version 2.1 or 3.0.'),
  path: inputPathSchema.describe('The directory of the tables.'),
  tables: createTablesOption(stayTables, [...eventTables, ...optionalTables]),
  ...standardKeys,
});
type Options = z.output<typeof optionsSchema>;

const findFiles = (options: Options): Promise<Record<string, string>> =>
  findTables(options, stayTables, eventTables, optionalTables);

async function loadStays(
  builder: CohortBuilder,
  files: Record<string, string>,
  options: Options,
): Promise<void> {
  const [text, time] = ['VARCHAR', 'TIMESTAMPTZ'];
  const columnsByTable = {
    clif_patient: { patient_id: text, sex_category: text, race_category: text, death_dttm: time },
    clif_hospitalization: {
      ...{ patient_id: text, hospitalization_id: text, admission_dttm: time, discharge_dttm: time },
      ...{ age_at_admission: 'DOUBLE', discharge_category: text },
    },
    clif_adt: {
      hospitalization_id: text,
      in_dttm: time,
      out_dttm: time,
      location_name: text,
      location_category: text,
    },
  };
  for (const [name, columns] of Object.entries(columnsByTable))
    await loadTable(builder, name, files[name] ? [files[name]] : [], columns, options);
  await builder.database.run(`
    INSERT INTO persons BY NAME
    SELECT patient_id AS patient, sex_category AS sex, race_category AS ethnicity, epoch(death_dttm) AS death FROM clif_patient;

    INSERT INTO admissions BY NAME
    SELECT hospitalization_id AS admission_id, patient_id AS patient, epoch(admission_dttm) AS started, epoch(discharge_dttm) AS ended,
      age_at_admission AS age, care_unit,
      CASE WHEN NOT regexp_full_match(lower(discharge_category), 'missing|other|still.admitted') THEN lower(discharge_category) = 'expired' END AS is_fatal
    FROM clif_hospitalization LEFT JOIN (
      SELECT hospitalization_id, first(location_name ORDER BY lower(location_category) = 'ed', in_dttm, location_name) AS care_unit
      FROM clif_adt GROUP BY ALL
    ) USING (hospitalization_id);

    INSERT INTO icu_periods
    SELECT hospitalization_id, NULL, epoch(in_dttm), epoch(out_dttm), location_name FROM clif_adt WHERE lower(location_category) = 'icu'`);
}

/** A row's code is its local name if the study maps or ignores that, and otherwise its category. */
function mapCategoryColumns(
  file: OpenFile,
  prefix: string,
  localCodes: readonly string[],
): Pick<MeasurementColumns, 'code' | 'label'> {
  const [name, category] = [
    getTextColumnSql(file, `${prefix}_name`),
    `lower(${getTextColumnSql(file, `${prefix}_category`)})`,
  ];
  return {
    code: `CASE WHEN ${getMembershipSql(name, localCodes)} THEN ${name} ELSE ${category} END`,
    label: `coalesce(nullif(${category}, 'other'), ${name})`,
  };
}

interface TableMapping {
  /** The time column, and then the other required columns. */
  readonly required: readonly string[];
  /** A select list that makes a wide table long. */
  createUnpivotSql?(file: OpenFile): string;
  mapColumns(file: OpenFile, localCodes: readonly string[]): Omit<MeasurementColumns, 'patient' | 'second'>;
}

const measurementMappings: Readonly<Record<string, TableMapping>> = {
  clif_vitals: {
    required: ['recorded_dttm', 'vital_category', 'vital_value'],
    mapColumns: (file, localCodes) => ({
      ...mapCategoryColumns(file, 'vital', localCodes),
      number: file.getColumnSql('vital_value'),
      unit: `CASE lower(${file.getColumnSql('vital_category')}) WHEN 'weight_kg' THEN 'kg' WHEN 'height_cm' THEN 'cm' END`,
    }),
  },
  clif_labs: {
    required: ['lab_collect_dttm', 'lab_category', 'lab_value_numeric'],
    mapColumns: (file, localCodes) => ({
      ...mapCategoryColumns(file, 'lab', localCodes),
      reportedSecond: getInstantSecondsSql(getOptionalColumnSql(file, 'lab_result_dttm')),
      number: file.getColumnSql('lab_value_numeric'),
      unit: getTextColumnSql(file, 'reference_unit'),
      isLimit: `${getTextColumnSql(file, 'lab_value')}[1] IN ('<', '>')`,
    }),
  },
  clif_patient_assessments: {
    required: ['recorded_dttm', 'assessment_category', 'numerical_value'],
    mapColumns: (file, localCodes) => ({
      ...mapCategoryColumns(file, 'assessment', localCodes),
      number: file.getColumnSql('numerical_value'),
    }),
  },
  clif_respiratory_support: {
    required: ['recorded_dttm', 'fio2_set', 'lpm_set'],
    createUnpivotSql: (file) => `unnest(['fio2_set', 'lpm_set']) AS setting_name,
      unnest([${['fio2_set', 'lpm_set'].map((name) => `${file.getColumnSql(name)}::VARCHAR`)}]) AS setting_value`,
    mapColumns: () => ({ code: 'setting_name', label: 'setting_name', number: 'setting_value' }),
  },
  clif_crrt_therapy: {
    required: ['recorded_dttm'],
    mapColumns: () => ({ code: "'crrt'", label: "'crrt'", number: '1' }),
  },
};

/** Measurements are joined by patient, so that an earlier hospitalization can give a creatinine baseline. */
async function openMeasurementTable(
  builder: CohortBuilder,
  name: string,
  path: string,
  localCodes: readonly string[],
  options: Options,
): Promise<MeasurementTable> {
  const { required, createUnpivotSql, mapColumns } = measurementMappings[name];
  const file = await openTable(builder, path, ['hospitalization_id', ...required], options);
  return {
    name,
    file: transformRows(
      file,
      (rows) => `
      SELECT *, ${createUnpivotSql?.(file) ?? 'NULL'} FROM ${rows}
      LEFT JOIN (SELECT DISTINCT admission_id, patient AS admitted_patient FROM admissions) ON admission_id = ${getTextColumnSql(file, 'hospitalization_id')}`,
    ),
    columns: {
      ...mapColumns(file, localCodes),
      patient: 'admitted_patient',
      second: getInstantSecondsSql(file.getColumnSql(required[0])),
    },
  };
}

export const clif = defineStandardSource({
  options: optionsSchema,

  listFiles: async (options) => Object.values(await findFiles(options)),

  matchesPath: async (path) => !!(await findTable(path, 'clif_hospitalization')),

  async openDataSet(builder, options) {
    const files = await findFiles(options);
    return {
      vocabularies: ['clif'],
      loadStays: () => loadStays(builder, files, options),
      async openMeasurementTables(localCodes) {
        const tables = [];
        for (const name of Object.keys(measurementMappings))
          if (files[name])
            tables.push(await openMeasurementTable(builder, name, files[name], localCodes, options));
        return tables;
      },
    };
  },
});
