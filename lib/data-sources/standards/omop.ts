// The mapping of the OMOP Common Data Model, versions 5.3 and 5.4. Ids are kept as text, since they have 64 bits.
import { z } from 'zod';
import type { CohortBuilder } from '../../cohort/builder.ts';
import { InputError } from '../../errors.ts';
import type { OpenFile } from '../../io/scan.ts';
import { getEpochSecondsSql } from '../icu/events.ts';
import { scanTable } from '../icu/source-tables.ts';
import { findTable } from '../icu/table-files.ts';
import { getStandardCodes, listVocabularyItems } from './codes.ts';
import {
  getMembershipSql,
  getOptionalColumnSql,
  getTextColumnSql,
  type MeasurementTable,
} from './mapping.ts';
import {
  findOmopFiles,
  type OmopTableName,
  omopColumns,
  omopPathSchema,
  omopTablesOption,
  openOmopTable,
} from './omop-tables.ts';
import { standardKeys } from './options.ts';
import { defineStandardSource } from './standard-source.ts';

// biome-ignore format: one concept set to a line
const concepts = {
  inpatientVisits: [9201, 262, 8717],
  /** MIMIC maps an admission by its type: emergency room, ambulatory surgery or observation. */
  mimicVisits: [8870, 8883, 581385],
  intensiveCare: [32037, 581379, 4148981, 40481392, 4305366, 4149943, 763903],
  patientDied: 4216643,
  stillPatient: 32220,
  /** The operators <=, >=, < and >. */
  inequalities: [4171754, 4171755, 4171756, 4172704],
  noUnit: [0, 4124462],
  races: { 8515: 'Asian', 8516: 'Black or African American', 8527: 'White', 8557: 'Native Hawaiian or Other Pacific Islander',
    8657: 'American Indian or Alaska Native' },
};

const optionsSchema = z.strictObject({
  format: z
    .literal('omop')
    .describe('Hospital or ICU stays from the tables of the OMOP CDM, version 5.3 or 5.4.'),
  path: omopPathSchema.describe('The directory of the tables, or their database schema.'),
  tables: omopTablesOption,
  visit_concepts: z
    .array(z.int())
    .min(1)
    .optional()
    .describe(
      `The values of visit_concept_id that mean a hospital admission. Default: ${concepts.inpatientVisits.join(', ')}, and for MIMIC also ${concepts.mimicVisits.join(', ')}.`,
    ),
  icu_concepts: z
    .array(z.int())
    .default(concepts.intensiveCare)
    .describe('The values of visit_detail_concept_id or visit_concept_id that mean intensive care.'),
  ...standardKeys,
});
type Options = z.output<typeof optionsSchema>;

/** Copies `omopColumns[name]` as text into the table `omop_<name>`, which is empty if the source lacks it. */
async function stageTable(
  builder: CohortBuilder,
  options: Options,
  name: OmopTableName,
  selection?: { column: string; concepts: readonly number[]; reason: string },
): Promise<void> {
  const columns = [...omopColumns[name].required, ...omopColumns[name].optional];
  await builder.database.run(`CREATE TABLE omop_${name} (${columns.map((column) => `${column} VARCHAR`)})`);
  const file = await openOmopTable(builder, options, name);
  if (!file) return;
  await scanTable(builder, name, file, (rows, buildRowFilter) => {
    const isSelectedSql =
      selection && getMembershipSql(getConceptSql(file, selection.column), selection.concepts);
    return `
      INSERT INTO omop_${name} SELECT ${columns.map((column) => (column.endsWith('concept_id') ? getConceptSql(file, column) : getTextColumnSql(file, column)))}
      FROM ${rows} WHERE ${selection ? buildRowFilter({ [selection.reason]: `(${isSelectedSql}) IS NOT true` }) : 'true'}`;
  });
  for (const column of columns.filter((candidate) => /^(person|visit_occurrence)_id$/.test(candidate)))
    if ((await builder.countRows(`omop_${name} WHERE NOT regexp_full_match(${column}, '-?\\d+')`)) > 0)
      throw new InputError(
        `${file.header.fileName}, column ${column}: some ids are not integers. Floating point rounds a 64-bit id, so export the column as integers or text.`,
      );
}

/** A concept column with missing values is often exported as floating point, as in 8840.0. */
const getConceptSql = (file: OpenFile, column: string): string =>
  `TRY_CAST(${getOptionalColumnSql(file, column)} AS INTEGER)`;

const getTimeSql = (prefix: string): string =>
  getEpochSecondsSql(`coalesce(${prefix}_datetime, ${prefix}_date)`);

async function loadStays(builder: CohortBuilder, options: Options, isMimic: boolean): Promise<void> {
  const visitConcepts = options.visit_concepts ?? [
    ...concepts.inpatientVisits,
    ...(isMimic ? concepts.mimicVisits : []),
  ];
  for (const name of ['person', 'death', 'care_site'] as const) await stageTable(builder, options, name);
  await stageTable(builder, options, 'visit_occurrence', {
    column: 'visit_concept_id',
    concepts: [...visitConcepts, ...options.icu_concepts],
    reason: 'Not a hospital admission by `visit_concepts`',
  });
  await stageTable(builder, options, 'visit_detail', {
    column: 'visit_detail_concept_id',
    concepts: options.icu_concepts,
    reason: 'Not intensive care by `icu_concepts`',
  });
  const raceCases = Object.entries(concepts.races).map(
    ([concept, race]) => `WHEN '${concept}' THEN '${race}'`,
  );
  const isAdmissionSql = (table: string): string =>
    getMembershipSql(`${table}.visit_concept_id`, visitConcepts);
  // An unknown month or day of birth is the middle of the year or month.
  await builder.database.run(`
    INSERT INTO persons BY NAME
    SELECT person_id AS patient, CASE gender_concept_id WHEN '8532' THEN 'F' WHEN '8507' THEN 'M' END AS sex,
      CASE race_concept_id ${raceCases.join(' ')} ELSE race_source_value END AS ethnicity,
      epoch(TRY(make_date(year_of_birth::INTEGER, coalesce(month_of_birth::INTEGER, 7),
        coalesce(day_of_birth::INTEGER, if(month_of_birth IS NULL, 1, 15))))) AS birth, death, is_deceased
    FROM omop_person
    LEFT JOIN (SELECT person_id, min(${getTimeSql('death')}) AS death, true AS is_deceased FROM omop_death GROUP BY ALL) USING (person_id);

    CREATE TABLE visits AS
    SELECT *, ${getTimeSql('visit_start')} AS started,
      CASE WHEN visit_type_concept_id IS DISTINCT FROM '${concepts.stillPatient}' THEN ${getTimeSql('visit_end')} END AS ended
    FROM omop_visit_occurrence LEFT JOIN omop_care_site USING (care_site_id);

    -- An ICU visit is an admission of its own unless it overlaps one.
    INSERT INTO admissions BY NAME
    SELECT visit_occurrence_id AS admission_id, person_id AS patient, started, ended, care_site_name AS care_unit,
      visit_start_datetime IS NULL AS has_no_start_time, visit_end_datetime IS NULL AS has_no_end_time,
      nullif(coalesce(discharged_to_concept_id, discharge_to_concept_id), '0') = '${concepts.patientDied}' AS is_fatal
    FROM visits WHERE ${isAdmissionSql('visits')} OR NOT EXISTS (
      FROM visits AS other WHERE other.person_id = visits.person_id AND ${isAdmissionSql('other')}
        AND visits.started < coalesce(other.ended, 'infinity') AND coalesce(visits.ended, 'infinity') > other.started);

    INSERT INTO icu_periods
    SELECT admission_id, person_id, ${getTimeSql('visit_detail_start')}, ${getTimeSql('visit_detail_end')}, care_site_name
    FROM omop_visit_detail LEFT JOIN omop_care_site USING (care_site_id) LEFT JOIN admissions ON admission_id = visit_occurrence_id
    UNION ALL
    SELECT NULL, person_id, started, ended, care_site_name FROM visits WHERE ${getMembershipSql('visit_concept_id', options.icu_concepts)}`);
  if ((await builder.countRows('admissions')) === 0)
    throw new InputError(
      `No row of visit_occurrence has a visit_concept_id of ${visitConcepts.join(', ')}. List those of hospital admissions under \`visit_concepts\`.`,
    );
}

/** A row's source value is its code if it is one of `sourceCodes`, or a LOINC code without a standard concept. */
function mapMeasurementTable(
  file: OpenFile,
  sourceCodes: readonly string[],
  isMimic: boolean,
): MeasurementTable {
  const column = (name: string): string => getOptionalColumnSql(file, name);
  const [concept, source] = ['measurement_concept_id', 'measurement_source_value'].map(
    (name) => `${column(name)}::VARCHAR`,
  );
  const [datetime, date] = [column('measurement_datetime'), column('measurement_date')];
  const timeOfDay = `TRY_CAST(${column('measurement_time')}::VARCHAR AS TIME)`;
  const unitConcept = getConceptSql(file, 'unit_concept_id');
  return {
    name: 'measurement',
    file,
    columns: {
      patient: column('person_id'),
      code: `CASE WHEN ${getMembershipSql(source, sourceCodes)} THEN ${source}
        WHEN ${concept} = '0' AND ${source} LIKE '%-_' THEN ${source} ELSE ${concept} END`,
      label: `if(${concept} = '0', ${source}, ${concept} || coalesce(' (source value ' || ${source} || ')', ''))`,
      second: `CASE WHEN ${datetime} IS NOT NULL THEN ${getEpochSecondsSql(datetime)}
        ELSE epoch(TRY_CAST(${date} AS DATE)) + coalesce(epoch(${timeOfDay}), 0) END`,
      isDateOnly: `CASE WHEN ${datetime} IS NULL THEN ${timeOfDay} IS NULL END`,
      number: column('value_as_number'),
      // MIMIC's specimen types and coma scale responses are text.
      text: isMimic ? column('value_source_value') : undefined,
      // Trimming and looking up every row's unit would take a tenth of the scan, so a known concept is kept as its id.
      unit: `CASE WHEN ${unitConcept} IN (${Object.keys(getStandardCodes().omop_units)}) THEN ${column('unit_concept_id')}::VARCHAR
        ELSE coalesce(${getTextColumnSql(file, 'unit_source_value')},
          CASE WHEN ${unitConcept} NOT IN (${concepts.noUnit}) THEN 'concept ' || ${unitConcept} END) END`,
      isLimit: `${getConceptSql(file, 'operator_concept_id')} IN (${concepts.inequalities})`,
    },
  };
}

export const omop = defineStandardSource({
  options: optionsSchema,

  listFiles: async (options) => Object.values(await findOmopFiles(options)),

  matchesPath: async (path) =>
    !!(await findTable(path, 'person')) && !!(await findTable(path, 'visit_occurrence')),

  async openDataSet(builder, options) {
    await stageTable(builder, options, 'cdm_source');
    const isMimic = (await builder.countRows("omop_cdm_source WHERE cdm_source_name ILIKE 'MIMIC%'")) > 0;
    const mimicCodes = isMimic
      ? [
          ...listVocabularyItems('mimic', options).map(({ code }) => code),
          ...getStandardCodes().ignored_mimic_items.map(String),
        ]
      : [];
    return {
      vocabularies: isMimic ? ['omop', 'loinc', 'mimic'] : ['omop', 'loinc'],
      loadStays: () => loadStays(builder, options, isMimic),
      async openMeasurementTables(localCodes) {
        const file = (await openOmopTable(builder, options, 'measurement')) as OpenFile;
        return [mapMeasurementTable(file, [...localCodes, ...mimicCodes], isMimic)];
      },
    };
  },
});
