// The mapping of a FHIR R4 bulk export.
import { z } from 'zod';
import type { CohortBuilder } from '../../cohort/builder.ts';
import { InputError } from '../../errors.ts';
import { quoteLiteralList } from '../../storage/database.ts';
import { inputPathSchema } from '../../storage/input-path.ts';
import { catchInputError } from '../schema-inference/inferred-config.ts';
import { listVocabularyItems } from './codes.ts';
import {
  findResourceFiles,
  listNdjsonFiles,
  openResourceFile,
  type ResourceType,
  readResourceType,
  stageResources,
} from './fhir-files.ts';
import { getMembershipSql, type MeasurementColumns, transformRows } from './mapping.ts';
import { standardKeys } from './options.ts';
import { defineStandardSource } from './standard-source.ts';

const MIMIC_SYSTEM_PATTERN = '%mimic.mit.edu/%';
const icuRoleCodes = ['ICU', 'CCU', 'PEDICU', 'PEDNICU'];
const ICU_NAME_PATTERN = '(?i)\\b([a-z]{0,3}ICU|CCU)\\b|intensive care';
/** The dispositions of HL7, NUBC and MIMIC that mean death. */
const deathDispositions = ['exp', '20', '40', '41', '42', 'died', 'expired'];

const optionsSchema = z.strictObject({
  format: z.literal('fhir').describe('Hospital or ICU stays from a FHIR R4 bulk export.'),
  path: inputPathSchema.describe('The directory of the NDJSON files.'),
  encounter_classes: z
    .array(z.string())
    .default(['IMP', 'ACUTE', 'NONAC'])
    .describe('The codes of Encounter.class that mean a hospital admission.'),
  icu_locations: z
    .array(z.string())
    .optional()
    .describe(
      'The ids or names of the Locations that are ICUs. Default: those whose type or name says ICU, CCU or intensive care.',
    ),
  ...standardKeys,
});
type Options = z.output<typeof optionsSchema>;

/** Returns SQL for the id in a relative, absolute, versioned or `urn:uuid:` reference. */
const getReferenceIdSql = (element: string): string =>
  `CASE WHEN ${element}.reference LIKE '%/\\_history/%' ESCAPE '\\' THEN split_part(${element}.reference, '/', -3)
    ELSE split_part(replace(${element}.reference, ':', '/'), '/', -1) END`;

/** Returns SQL for the UTC offset of a dateTime in seconds, which is 0 if it has none. */
const getOffsetSql = (time: string): string => `
  CASE WHEN length(${time}) > 19 AND ${time}[-6] IN ('+', '-')
    THEN if(${time}[-6] = '-', -60, 60) * (60 * TRY_CAST(${time}[-5:-4] AS INTEGER) + TRY_CAST(${time}[-2:] AS INTEGER)) ELSE 0 END`;

/** Returns SQL for a dateTime in seconds since 1970. A date gives midnight, and a year or month alone gives NULL. */
const getSecondsSql = (time: string): string =>
  `(epoch(TRY_CAST(${time}[:19] AS TIMESTAMP)) - ${getOffsetSql(time)})`;

/** Creates `encounters` from those that took place, and `encounter_locations` with their periods in each location. */
async function stageEncounters(
  builder: CohortBuilder,
  { encounter_classes, icu_locations }: Options,
): Promise<void> {
  const isIcuSql = icu_locations
    ? `${getMembershipSql('id', icu_locations)} OR ${getMembershipSql('name', icu_locations)}`
    : `regexp_matches(name, '${ICU_NAME_PATTERN}') OR list_has_any(
        flatten(list_transform(type, lambda role: list_transform(role.coding, lambda coding: coding.code))), ['${icuRoleCodes.join("', '")}'])`;
  // Incremental exports can hold several versions of an Encounter, of which a retraction voids all.
  const { rowsChanged } = await builder.database.run(`
    DELETE FROM fhir_Encounter WHERE status IN ('planned', 'cancelled', 'entered-in-error')
      OR id IN (SELECT id FROM fhir_Encounter WHERE status IN ('cancelled', 'entered-in-error'))`);
  builder.recordDropped('Encounter', 'Planned, cancelled or entered in error', rowsChanged);
  // MIMIC gives an admission the class of its type, such as EMER or AMB, and marks it by its identifier.
  await builder.database.run(`
    CREATE TABLE encounters AS
    SELECT *, ${getReferenceIdSql('subject')} AS patient, ${getReferenceIdSql('partOf')} AS parent_id,
      ${getSecondsSql('period.start')} AS started, ${getSecondsSql('period."end"')} AS ended,
      coalesce(${getMembershipSql('class.code', encounter_classes)}
        OR len(list_filter(identifier, lambda item: item.system LIKE '${MIMIC_SYSTEM_PATTERN}encounter-hosp')) > 0, false) AS is_inpatient
    FROM fhir_Encounter;

    -- A room or bed is in an ICU if it is part of one.
    CREATE TABLE encounter_locations AS
    WITH RECURSIVE icus AS (
      SELECT id FROM fhir_Location WHERE ${isIcuSql}
      UNION SELECT child.id FROM fhir_Location AS child JOIN icus ON icus.id = ${getReferenceIdSql('child.partOf')}
    ), entries AS (
      SELECT id AS encounter_id, parent_id, patient, started, ended, len(location) AS location_count, unnest(location) AS entry FROM encounters
    ), named AS (
      SELECT entries.*, ${getReferenceIdSql('entry.location')} AS id, coalesce(known.name, entry.location.display) AS name, known.type
      FROM entries LEFT JOIN fhir_Location AS known ON known.id = ${getReferenceIdSql('entry.location')}
      WHERE coalesce(entry.status, '') NOT IN ('planned', 'reserved')
    )
    SELECT encounter_id, parent_id, patient, name, coalesce(id IN (FROM icus) OR ${isIcuSql}, false) AS is_icu,
      coalesce(${getSecondsSql('entry.period.start')}, CASE WHEN location_count = 1 OR parent_id IS NOT NULL THEN started END) AS entered,
      coalesce(${getSecondsSql('entry.period."end"')}, ended) AS exited
    FROM named`);
}

async function loadStays(
  builder: CohortBuilder,
  files: Record<ResourceType, string[]>,
  options: Options,
): Promise<void> {
  const { database } = builder;
  for (const type of ['Patient', 'Encounter', 'Location'] as const)
    await stageResources(database, files[type], type);
  await stageEncounters(builder, options);
  const hasDispositionSql = (condition: string): string =>
    `len(list_filter(hospitalization.dischargeDisposition.coding, lambda coding: ${condition})) > 0`;
  // A birth date may have only the year, or the year and month.
  await database.run(`
    INSERT INTO persons BY NAME
    SELECT id AS patient, gender AS sex, epoch(TRY_CAST(birthDate || CASE length(birthDate) WHEN 4 THEN '-07-01' WHEN 7 THEN '-15' ELSE '' END AS DATE)) AS birth,
      list_filter(list_filter(extension, lambda item: item.url LIKE '%/us-core-race')[1].extension, lambda item: item.url = 'text')[1].valueString AS ethnicity,
      if(deceasedDateTime LIKE '%T00:00:00%', epoch(TRY_CAST(deceasedDateTime[:10] AS DATE)), ${getSecondsSql('deceasedDateTime')}) AS death,
      length(deceasedDateTime) = 10 OR deceasedDateTime LIKE '%T00:00:00%' AS has_no_death_time,
      deceasedDateTime IS NOT NULL OR deceasedBoolean AS is_deceased
    FROM fhir_Patient;

    INSERT INTO admissions BY NAME
    SELECT id AS admission_id, patient, started, length(period.start) <= 10 AS has_no_start_time, care_unit,
      length(period."end") = 10 AS has_no_end_time, status = 'finished' AS is_discharged,
      ${getOffsetSql('if(length(period."end") > 10, period."end", period.start)')} AS utc_offset,
      ended - if(length(period."end") = 10, utc_offset, 0) AS ended,
      CASE WHEN ${hasDispositionSql(getMembershipSql('lower(coding.code)', deathDispositions))} THEN true
        WHEN ${hasDispositionSql("regexp_matches(coding.system, 'hl7\\.org|nubc\\.org|mimic\\.mit\\.edu') AND coding.code NOT IN ('oth', 'UNK')")} THEN false END AS is_fatal
    FROM encounters LEFT JOIN (
      SELECT encounter_id AS id, first(name ORDER BY name ILIKE '%emergency%', entered, name) AS care_unit FROM encounter_locations GROUP BY ALL
    ) USING (id)
    WHERE is_inpatient AND (parent_id IS NULL OR parent_id NOT IN (SELECT id FROM encounters WHERE is_inpatient AND id IS NOT NULL));

    INSERT INTO icu_periods
    SELECT admission_id, location.patient, entered, exited, name
    FROM encounter_locations AS location LEFT JOIN admissions ON admission_id = coalesce(parent_id, encounter_id) WHERE is_icu`);
  const admissionCount = await builder.countRows('admissions');
  if (admissionCount === 0)
    throw new InputError(
      `No Encounter has a class of ${options.encounter_classes.join(', ')}. List the classes of hospital admissions under \`encounter_classes\`.`,
    );
  builder.recordDropped(
    'Encounter',
    'Not a hospital admission by `encounter_classes`, or part of one',
    (await builder.countRows('encounters')) - admissionCount,
  );
}

/** Returns a query with a row for each component of an Observation, and for its own value unless it is only a panel. */
const createPartsQuery = (rows: string): string => `
  SELECT id AS observation_id, status, subject, issued, coalesce(effectiveDateTime, effectiveInstant, effectivePeriod."end", effectivePeriod.start) AS effective,
    unnest(list_concat(
      CASE WHEN component IS NULL OR coalesce(valueQuantity.value, valueInteger, valueString) IS NOT NULL
        THEN [{ code: code, valueQuantity: valueQuantity, valueInteger: valueInteger, valueString: valueString }] END,
      component)) AS part
  FROM ${rows}`;

/** A part's code is the first of its codings that is a local code, or else a mapped MIMIC item id or LOINC code. */
function mapObservationColumns(localCodes: readonly string[], options: Options): MeasurementColumns {
  const findCodeSql = (codes: readonly string[], key: string, systemPattern?: string): string => `
    list_filter(list_transform(part.code.coding, lambda coding: ${systemPattern ? `CASE WHEN coding.system LIKE '${systemPattern}' THEN ${key} END` : key}),
      lambda candidate: list_contains(${quoteLiteralList(codes)}, candidate))[1]`;
  const listCodes = (vocabulary: 'loinc' | 'mimic'): string[] =>
    listVocabularyItems(vocabulary, options).map(({ code }) => code);
  const localCodeSql = ["coding.system || '|' || coding.code", 'coding.code'].map((key) =>
    findCodeSql(localCodes, key),
  );
  const quantity = 'part.valueQuantity';
  return {
    patient: getReferenceIdSql('subject'),
    code: `coalesce(${[
      ...(localCodes.length > 0 ? localCodeSql : []),
      findCodeSql(listCodes('mimic'), 'coding.code', MIMIC_SYSTEM_PATTERN),
      findCodeSql(listCodes('loinc'), 'coding.code', '%loinc.org%'),
    ]})`,
    label: "part.code.coding[1].code || coalesce(' (' || part.code.coding[1].display || ')', '')",
    second: getSecondsSql('effective'),
    isDateOnly: 'length(effective) = 10',
    isMidnight: "effective[12:19] = '00:00:00'",
    reportedSecond: getSecondsSql('issued'),
    number: `coalesce(${quantity}.value, part.valueInteger)`,
    version: { id: 'observation_id', isRetracted: "status IN ('entered-in-error', 'cancelled')" },
    text: 'part.valueString',
    unit: `nullif(if(${quantity}.system LIKE '%unitsofmeasure.org%', coalesce(${quantity}.code, ${quantity}.unit), coalesce(${quantity}.unit, ${quantity}.code)), '')`,
    isLimit: `${quantity}.comparator IS NOT NULL`,
    isError: "status = 'registered'",
  };
}

export const fhir = defineStandardSource({
  options: optionsSchema,

  listFiles: async ({ path }) => Object.values(await findResourceFiles(path.location)).flat(),

  async matchesPath(path) {
    for (const file of await listNdjsonFiles(path))
      if (typeof (await catchInputError(readResourceType(file))) === 'string') return true;
    return false;
  },

  async openDataSet(builder, options) {
    const files = await findResourceFiles(options.path.location);
    return {
      vocabularies: ['loinc', 'mimic'],
      loadStays: () => loadStays(builder, files, options),
      openMeasurementTables: async (localCodes) =>
        files.Observation.map((path) => ({
          name: 'Observation',
          file: transformRows(openResourceFile(builder.database, path, 'Observation'), createPartsQuery),
          columns: mapObservationColumns(localCodes, options),
        })),
    };
  },
});
