// The MIMIC-IV demo in OMOP, FHIR and CLIF, against the same patients in MIMIC's own tables.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { max, rollup, sum } from 'd3-array';
import { parse } from 'yaml';
import { loadCohort } from '#lib/cohort/load.ts';
import { cohortOptions } from '#lib/data-sources/index.ts';
import { readCohort } from '#lib/data-sources/read-cohort.ts';
import { queryRows, quoteFilePath, withDatabase } from '#lib/storage/database.ts';
import { queryResults } from '#lib/study/query.ts';
import { getMeasurements, getOutcomesById } from '../data-sources/icu/support.ts';
import { runCrashcart } from '../support/cli.ts';
import { assertClose, createTempDirectory, getRealDataPath } from '../support/helpers.ts';

const dataSets = [
  ['omop', 'mimic-iv-demo-omop'],
  ['fhir', 'mimic-iv-demo-fhir'],
  ['clif', 'clif-demo/2.1'],
  ['clif', 'clif-demo/3.0'],
];
const CHARTEVENTS = 'mimic-iv-demo/derived/chartevents_numeric.csv.gz';

async function readRealCohort(format, name, settings) {
  const directory = createTempDirectory();
  await readCohort(cohortOptions.parse({ format, path: getRealDataPath(name), ...settings }), directory, {
    seed: 1,
  });
  return loadCohort(directory);
}

const quoteDataPath = (name) => quoteFilePath(getRealDataPath(name));
const getNewYorkSeconds = (localSeconds) =>
  Temporal.Instant.fromEpochMilliseconds(1000 * Math.round(localSeconds))
    .toZonedDateTimeISO('UTC')
    .toPlainDateTime()
    .toZonedDateTime('America/New_York').epochMilliseconds / 1000;

/** Each admission's ids in the three formats, and its first ICU stay. Times are local, in seconds. */
const admissionsSql = () => `
  SELECT hadm_id::VARCHAR AS clif, visit_occurrence_id::VARCHAR AS omop, encounter.id::VARCHAR AS fhir, stay_id::VARCHAR AS stayId,
    subject.reference AS patientReference, subject_id AS patientId, hospital_expire_flag AS died,
    epoch(dischtime) AS discharged, epoch(intime) AS entered,
    EXISTS (FROM ${quoteDataPath('mimic-iv-demo/hosp/transfers.csv.gz')} AS transfer
     WHERE transfer.hadm_id = admission.hadm_id AND transfer.intime >= stay.intime AND transfer.intime < stay.outtime
       AND careunit IN ('Neuro Stepdown', 'Neuro Intermediate')) AS hasStepDown
  FROM ${quoteDataPath('mimic-iv-demo/hosp/admissions.csv.gz')} AS admission
  JOIN ${quoteDataPath('mimic-iv-demo-fhir/fhir/MimicEncounter.ndjson.gz')} AS encounter ON identifier[1].value = hadm_id::VARCHAR
  LEFT JOIN ${quoteDataPath('mimic-iv-demo-omop/visit_occurrence.csv.gz')} ON visit_source_value = subject_id || '|' || hadm_id AND visit_concept_id <> 38004207
  LEFT JOIN (
    SELECT hadm_id, stay_id, intime, outtime FROM ${quoteDataPath('mimic-iv-demo/icu/icustays.csv.gz')}
    QUALIFY intime = min(intime) OVER (PARTITION BY hadm_id)) AS stay USING (hadm_id)`;

/** The measurements that one format has in addition to those that `mimic4` reads. */
const additionalRowsSql = () => `
  SELECT 'fhir' AS format, 'heart-rate' AS attribute, subject.reference AS patient,
    epoch(effectiveDateTime[:19]::TIMESTAMP) AS second, valueQuantity.value AS value
  FROM read_json(${quoteDataPath('mimic-iv-demo-fhir/fhir/MimicObservationVitalSignsED.ndjson.gz')}, columns = { effectiveDateTime: 'VARCHAR',
    subject: 'STRUCT(reference VARCHAR)', code: 'STRUCT(coding STRUCT(code VARCHAR)[])', valueQuantity: 'STRUCT(value DOUBLE)' })
  WHERE code.coding[1].code = '8867-4' AND valueQuantity IS NOT NULL
  UNION ALL
  SELECT 'omop', 'creatinine', subject_id::VARCHAR, epoch(charttime), valuenum FROM ${quoteDataPath(CHARTEVENTS)} WHERE itemid = 220615`;

describe('the standard data models', function () {
  this.timeout(900_000);
  let admissions;
  let additionalRows;
  let mimic;
  before(async () => {
    [admissions, additionalRows] = await withDatabase({}, async (database) => [
      await queryRows(database, admissionsSql()),
      await queryRows(database, additionalRowsSql()),
    ]);
    const tables = { chartevents: getRealDataPath(CHARTEVENTS) };
    mimic = await readRealCohort('mimic4', 'mimic-iv-demo', {
      tables,
      selection: 'first-stay',
      window: 12,
      extraction: 'published',
    });
  });

  for (const [format, name] of dataSets) {
    it(`${name} has MIMIC's admissions and hospital deaths`, async () => {
      const cohort = await readRealCohort(format, name, { whole_window: false });
      // The OMOP demo maps five ambulatory observations to 38004207, the concept of its outpatient visits.
      const expected = admissions.filter((admission) => admission[format] !== null);
      assert.equal(expected.length, format === 'omop' ? 270 : 275);
      assert.deepEqual(
        new Map(cohort.ids.map((id, row) => [id, cohort.labels[row]])),
        new Map(expected.map((admission) => [admission[format], admission.died])),
      );
      assert.equal(sum(cohort.labels), 15);
    });

    it(`${name} has the ICU stays, times of death, heart rates and creatinines of mimic4`, async () => {
      const cohort = await readRealCohort(format, name, {
        stays: 'icu',
        whole_window: false,
        extraction: 'published',
      });
      const [deathHours, mimicDeathHours] = [cohort, mimic].map((source) =>
        getOutcomesById(source, 'hospital-death'),
      );
      let [comparedCount, stepDownCount] = [0, 0];
      for (const [mimicRow, stayId] of mimic.ids.entries()) {
        const admission = admissions.find((candidate) => candidate.stayId === stayId);
        const { entered, hasStepDown, discharged, patientId, patientReference } = admission;
        // MIMIC's `icustays` includes the neurological step-down units, which are not ICUs in the other formats.
        if (hasStepDown) {
          stepDownCount++;
          continue;
        }
        const id = `${admission[format]}-1`;
        // Only FHIR has UTC offsets, so only its durations allow for daylight saving time.
        const getHour = (second) =>
          (format === 'fhir' ? getNewYorkSeconds(second) - getNewYorkSeconds(entered) : second - entered) /
          3600;
        const stayHours = getHour(entered + 3600 * mimic.stayHours[mimicRow]);
        assertClose(
          cohort.stayHours[cohort.ids.indexOf(id)],
          stayHours,
          1e-3,
          `the length of stay ${stayId}`,
        );
        // The OMOP and FHIR demos lack MIMIC's `deathtime`, and have only the time of discharge.
        if (mimicDeathHours[stayId] === false) assert.equal(deathHours[id], false);
        else
          assertClose(
            deathHours[id],
            format === 'clif' ? mimicDeathHours[stayId] : getHour(discharged),
            1e-3,
            `the death in ${stayId}`,
          );
        for (const attribute of ['heart-rate', 'creatinine']) {
          const getMaxBySecond = (measurements) =>
            rollup(
              measurements.filter(([hour]) => hour >= 0 && hour < stayHours - 1e-3),
              (rows) => max(rows, ([, value]) => Number(value.toFixed(3))),
              ([hour]) => Math.round(3600 * hour) + 0,
            );
          const expected = getMaxBySecond([
            ...getMeasurements(mimic, stayId, attribute).map(([hour, value]) => [
              getHour(entered + 3600 * hour),
              value,
            ]),
            ...additionalRows
              .filter((row) => row.format === format && row.attribute === attribute)
              .filter(({ patient }) => patient === patientReference || patient === String(patientId))
              .map(({ second, value }) => [getHour(second), value]),
          ]);
          assert.deepEqual(
            getMaxBySecond(getMeasurements(cohort, id, attribute)),
            expected,
            `${attribute} in stay ${stayId}`,
          );
          comparedCount += expected.size;
        }
      }
      assert.equal(stepDownCount, 3);
      assert.ok(comparedCount > 10_000, `only ${comparedCount} values were compared`);
    });
  }

  it("reads Synthea's OMOP 5.4 tables, which have dates without times", async () => {
    const settings = { whole_days: true, window: 24, whole_window: false, outcome: 'thirty-day-death' };
    const cohort = await readRealCohort('omop', 'synthea27-omop', settings);
    // The last of 13 stays is the source's last event, so it has no 30 days of follow-up.
    assert.deepEqual([cohort.ids.length, sum(cohort.labels)], [12, 1]);
    assert.ok(cohort.ids.some((id) => getMeasurements(cohort, id, 'creatinine').length > 0));
  });

  for (const [format, name] of dataSets.slice(0, 3))
    it(`${name} needs only init and check, and NEWS2 is audited on it`, async () => {
      const directory = createTempDirectory();
      const runSuccessfully = async (...args) => {
        const { status, stderr } = await runCrashcart(directory, ...args);
        assert.equal(status, 0, stderr);
      };
      await runSuccessfully('init', getRealDataPath(name));
      await runSuccessfully('check', 'study.yaml');
      const { cohort } = parse(readFileSync(join(directory, 'study.yaml'), 'utf8'));
      assert.equal(cohort.format, format);
      // FHIR's audit is hourly, and the others score each stay once.
      const prediction = format === 'fhir' ? { every: '4h', horizon: '24h', silence: '4h' } : undefined;
      writeFileSync(
        join(directory, 'news2.json'),
        JSON.stringify({ name: 'news2', cohort, prediction, models: ['news2'] }),
      );
      await runSuccessfully('run', 'news2.json', '--out', 'out', '--jobs', '1');
      const { rows } = await queryResults(
        join(directory, 'out'),
        "SELECT value FROM performance WHERE metric LIKE 'auroc%' AND split = 'test'",
      );
      assert.ok(
        rows.some(({ value }) => value > 0 && value <= 1),
        JSON.stringify(rows),
      );
    });
});
