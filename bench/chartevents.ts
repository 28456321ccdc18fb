// Generates a MIMIC-IV directory with 3,000 chart rows per stay, not sorted by time. Half have items that crashcart reads.
import { join } from 'node:path';
import { type CohortOptions, cohortOptions } from '../lib/data-sources/index.ts';
import { quoteLiteral, withDatabase } from '../lib/storage/database.ts';

const ROWS_PER_STAY = 3000;

/** Item id, attribute, and the minimum and range of the generated values. */
export const chartItems = [
  [220045, 'heart-rate', 50, 80],
  [220179, 'systolic-pressure', 80, 90],
  [220180, 'diastolic-pressure', 40, 60],
  [220181, 'mean-pressure', 50, 70],
  [220210, 'respiratory-rate', 8, 25],
  [220277, 'oxygen-saturation', 88, 13],
  [223762, 'temperature', 35, 5],
  [225664, 'glucose', 60, 240],
] as const;

export async function writeChartevents(directory: string, rowCount: number): Promise<CohortOptions> {
  const stays = `(SELECT range AS stay, TIMESTAMP '2150-01-01' + to_hours(range) AS intime FROM range(${Math.ceil(rowCount / ROWS_PER_STAY)}))`;
  const ids = '10000000 + stay AS subject_id, 20000000 + stay AS hadm_id';
  const selectItemField = (fieldIndex: number): string =>
    `[${chartItems.map((item) => item[fieldIndex])}][1 + item % ${chartItems.length}]`;
  const tables = {
    patients: `SELECT 10000000 + stay AS subject_id, 'F' AS gender, 60 AS anchor_age, 2150 AS anchor_year,
      '2011 - 2013' AS anchor_year_group, NULL AS dod FROM ${stays}`,
    admissions: `SELECT ${ids}, intime AS admittime, intime + INTERVAL 9 DAY AS dischtime, NULL AS deathtime,
      'UNKNOWN' AS race, (stay % 8 = 0)::INTEGER AS hospital_expire_flag FROM ${stays}`,
    icustays: `SELECT ${ids}, 30000000 + stay AS stay_id, 'MICU' AS first_careunit, 'MICU' AS last_careunit, intime, 4 AS los FROM ${stays}`,
    chartevents: `
      SELECT ${ids}, 30000000 + stay AS stay_id, 1234 AS caregiver_id,
        TIMESTAMP '2150-01-01' + to_minutes(60 * stay + line * 7919 % 5759) AS charttime, charttime AS storetime,
        CASE WHEN item < ${chartItems.length} THEN ${selectItemField(0)} ELSE 229000 + item END AS itemid,
        ${selectItemField(2)} + (hash(line) % ${selectItemField(3)}::UBIGINT)::INTEGER AS value, value AS valuenum, 'mmHg' AS valueuom, 0 AS warning
      FROM (SELECT range AS line, range // ${ROWS_PER_STAY} AS stay, range % ${2 * chartItems.length} AS item FROM range(${rowCount}))`,
  };
  await withDatabase({}, async (database) => {
    for (const [name, query] of Object.entries(tables))
      await database.run(`COPY (${query}) TO ${quoteLiteral(join(directory, `${name}.csv`))} (HEADER)`);
  });
  return cohortOptions.parse({
    format: 'mimic4',
    path: directory,
    tables: { labevents: false, outputevents: false },
  });
}
