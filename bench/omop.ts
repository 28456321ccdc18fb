// Writes a synthetic OMOP CDM 5.4 data set, with 64-bit ids and all 23 columns of the measurement table.
import { join } from 'node:path';
import { quoteLiteral, withDatabase } from '../lib/storage/database.ts';

const MEASUREMENTS_PER_VISIT = 500;

/** [concept id, unit concept id, unit source value, lowest value, range]. Half of the rows have one of these. */
const mappedConcepts = [
  [3027018, 8541, '/min', 50, 80],
  [3024171, 8541, '/min', 10, 20],
  [40762499, 8554, '%', 88, 12],
  [3004249, 8876, 'mmHg', 80, 90],
  [3012888, 8876, 'mmHg', 40, 50],
  [3020891, 586323, 'Cel', 35, 5],
  [3020891, 9289, '[degF]', 95, 9],
  [3016723, 8749, 'umol/L', 50, 150],
] as const;

export async function writeOmopTables(directory: string, rowCount: number): Promise<void> {
  const visitCount = Math.ceil(rowCount / MEASUREMENTS_PER_VISIT);
  const getIdSql = (key: string): string => `(hash(${key}, visit) >> 1)::BIGINT`;
  const visitsSql = `(
    SELECT range AS visit, ${getIdSql('1')} AS person_id, ${getIdSql('2')} AS visit_occurrence_id, visit % 10 = 0 AS died,
      TIMESTAMP '2020-01-01' + to_minutes((hash(visit) % 2000000)::BIGINT) AS started, started + INTERVAL 96 HOUR AS ended
    FROM range(${visitCount}))`;
  const getFieldSql = (index: number): string =>
    `[${mappedConcepts.map((concept) => (index === 2 ? quoteLiteral(concept[2]) : concept[index]))}][kind + 1]`;
  const queries = {
    person: `SELECT person_id, if(visit % 2 = 0, 8507, 8532) AS gender_concept_id, 1930 + visit % 60 AS year_of_birth FROM ${visitsSql}`,
    visit_occurrence: `
      SELECT visit_occurrence_id, person_id, 9201 AS visit_concept_id, started::DATE AS visit_start_date, started AS visit_start_datetime,
        ended::DATE AS visit_end_date, ended AS visit_end_datetime FROM ${visitsSql}`,
    death: `SELECT person_id, ended::DATE AS death_date, ended AS death_datetime FROM ${visitsSql} WHERE died`,
    measurement: `
      SELECT measurement_id, person_id, coalesce(${getFieldSql(0)}, 3100000 + kind) AS measurement_concept_id, time::DATE AS measurement_date,
        time AS measurement_datetime, NULL AS measurement_time, 32817 AS measurement_type_concept_id, NULL AS operator_concept_id,
        round(coalesce(${getFieldSql(3)}, 0) + coalesce(${getFieldSql(4)}, 100) * fraction, 1) AS value_as_number, NULL AS value_as_concept_id,
        coalesce(${getFieldSql(1)}, 0) AS unit_concept_id, NULL AS range_low, NULL AS range_high, NULL AS provider_id, visit_occurrence_id,
        NULL AS visit_detail_id, 'L' || kind AS measurement_source_value, 0 AS measurement_source_concept_id, ${getFieldSql(2)} AS unit_source_value,
        NULL AS unit_source_concept_id, value_as_number AS value_source_value, NULL AS measurement_event_id, NULL AS meas_event_field_concept_id
      FROM (
        SELECT range AS measurement_id, range // ${MEASUREMENTS_PER_VISIT} AS visit, ${getIdSql('1')} AS person_id, ${getIdSql('2')} AS visit_occurrence_id,
          (hash(range, 3) % ${2 * mappedConcepts.length})::INTEGER AS kind, hash(range, 4) % 1000 / 1000 AS fraction,
          TIMESTAMP '2020-01-01' + to_minutes((hash(visit) % 2000000)::BIGINT + 11 * (range % ${MEASUREMENTS_PER_VISIT})) AS time
        FROM range(${rowCount}))`,
  };
  await withDatabase({}, async (database) => {
    for (const [name, query] of Object.entries(queries))
      await database.run(`COPY (${query}) TO ${quoteLiteral(join(directory, `${name}.csv`))}`);
  });
}
