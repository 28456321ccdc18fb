// Locates and opens the tables of the OMOP Common Data Model.
import type { CohortBuilder } from '../../cohort/builder.ts';
import type { OpenFile } from '../../io/scan.ts';
import { createTableDirectorySchema, type InputPath } from '../../storage/input-path.ts';
import { openTable } from '../icu/source-tables.ts';
import { createTablesOption, findTables } from '../icu/table-files.ts';

/** The columns that are read from each table. The discharge concept has one name in CDM 5.3 and another in 5.4. */
// biome-ignore format: one table to a paragraph
export const omopColumns = {
  person: {
    required: ['person_id', 'gender_concept_id', 'year_of_birth'],
    optional: ['month_of_birth', 'day_of_birth', 'race_concept_id', 'race_source_value'],
  },
  visit_occurrence: {
    required: ['visit_occurrence_id', 'person_id', 'visit_concept_id', 'visit_start_date', 'visit_end_date'],
    optional: ['visit_start_datetime', 'visit_end_datetime', 'visit_type_concept_id', 'care_site_id',
      'discharge_to_concept_id', 'discharged_to_concept_id'],
  },
  death: { required: ['person_id', 'death_date'], optional: ['death_datetime'] },
  measurement: {
    required: ['person_id', 'measurement_concept_id', 'measurement_date', 'value_as_number'],
    optional: ['measurement_datetime', 'measurement_time', 'operator_concept_id', 'unit_concept_id', 'unit_source_value',
      'measurement_source_value', 'value_source_value'],
  },
  visit_detail: {
    required: ['person_id', 'visit_occurrence_id', 'visit_detail_concept_id', 'visit_detail_start_date', 'visit_detail_end_date'],
    optional: ['visit_detail_start_datetime', 'visit_detail_end_datetime', 'care_site_id'],
  },
  care_site: { required: ['care_site_id'], optional: ['care_site_name'] },
  cdm_source: { required: ['cdm_source_name'], optional: [] },
} as const;

export type OmopTableName = keyof typeof omopColumns;

const requiredTables = ['person', 'visit_occurrence', 'death', 'measurement'];
const optionalTables = ['visit_detail', 'care_site', 'cdm_source'];

export const omopPathSchema = createTableDirectorySchema(
  Object.fromEntries(
    Object.entries(omopColumns).map(([name, { required, optional }]) => [name, [...required, ...optional]]),
  ),
);

export const omopTablesOption = createTablesOption(requiredTables, optionalTables);

type OmopLocation = Parameters<typeof findTables>[0] & { path: InputPath; unreadable?: 'stop' | 'skip' };

export const findOmopFiles = (options: OmopLocation): Promise<Record<string, string>> =>
  findTables(options, requiredTables, [], optionalTables);

/** Opens the table `name`, of which only `omopColumns[name]` are read. Returns undefined if it is optional and absent. */
export async function openOmopTable(
  builder: CohortBuilder,
  options: OmopLocation,
  name: OmopTableName,
): Promise<OpenFile | undefined> {
  const path = (await findOmopFiles(options))[name];
  return path === undefined ? undefined : openTable(builder, path, omopColumns[name].required, options);
}
