import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { quoteLiteral, withDatabase, writeParquet } from '#lib/storage/database.ts';
import { assertInputError, readTestCohort } from '../../io/support.ts';
import { createTempDirectory } from '../../support/helpers.ts';
import { formatTimestamp, getMeasurements, getOutcomesById, listMatchingSources } from './support.ts';

describe('meds', () => {
  const createParquetBytes = (query) =>
    withDatabase({}, async (database) => {
      const path = join(createTempDirectory(), 'fixture.parquet');
      await writeParquet(database, query, path);
      return readFileSync(path);
    });
  function createShard(subject, death, discharge) {
    const events = [
      [null, 'GENDER//M'],
      [-50 * 8766, 'MEDS_BIRTH'],
      [0, 'UNIT_IN//MICU'],
      [60, 'ICU_DISCHARGE//MICU'],
      [discharge, 'HOSPITAL_DISCHARGE//UNK'],
      [death, 'MEDS_DEATH'],
      [1, 'VITAL//TEMP (ORAL)//F', 98.6],
      [2, 'VITAL//TEMP (ORAL)2', 50],
      [3, 'VITAL//TEMP (ORAL)//C', 38],
      [1, 'PH', 7.35],
    ];
    const rows = events.map(
      ([hour, code, value = null]) =>
        `(${hour === null ? null : quoteLiteral(formatTimestamp(hour))}, ${quoteLiteral(code)}, ${value})`,
    );
    return createParquetBytes(
      `SELECT ${subject}::BIGINT AS subject_id, time::TIMESTAMP AS time, code, value::FLOAT AS numeric_value, NULL::VARCHAR AS text_value FROM (VALUES ${rows}) AS events(time, code, value)`,
    );
  }
  const codes = {
    temperature: [{ codes: ['VITAL//TEMP (ORAL)'], unit: '°F' }, 'VITAL//TEMP (ORAL)//C'],
    ph: ['PH'],
  };
  const options = { format: 'meds', path: '.', codes, markers: { icu_admission: 'UNIT_IN' } };
  let files;
  before(async () => {
    files = {
      'data/train/0.parquet': await createShard(1, 94, 72),
      'data/held_out/0.parquet': await createShard(2, 96, 95),
      'metadata/subject_splits.parquet': await createParquetBytes(
        "FROM (VALUES (1, 'train'), (2, 'held_out')) AS splits(subject_id, split)",
      ),
    };
  });

  it('reads stays through a code map, with their splits and dates', async () => {
    const cohort = await readTestCohort(options, files);
    assert.deepEqual(getOutcomesById(cohort, 'hospital-death'), { '1-1': 94, '2-1': false });
    assert.deepEqual(getMeasurements(cohort, '1-1', 'temperature'), [
      [1, 37],
      [3, 38],
    ]);
    assert.equal(cohort.batch([0]).records[0].series[1].values[0], 7.35);
    assert.deepEqual([...cohort.fixedSplits], [0, 2]);
    assert.deepEqual([cohort.timeOrder, cohort.admitted[0]], ['dates', Date.UTC(2150, 2, 1)]);
    assert.deepEqual([...cohort.batch([0]).records[0].staticFeatures], [50, 1]);
  });

  it('names the setting that is wrong', async () => {
    const { 'data/train/0.parquet': _, ...filesWithoutTrain } = files;
    await assertInputError(readTestCohort(options, filesWithoutTrain), /data\/train.*tables: \{ events/);
    await assertInputError(readTestCohort({ ...options, markers: {} }, files), /Set "icu_admission"/);
    const markers = { ...options.markers, icu_discharge: 'UNIT_OUT' };
    await assertInputError(readTestCohort({ ...options, markers }, files), /Set "icu_discharge"/);
    await assertInputError(
      readTestCohort({ ...options, codes: { pulse: ['HR'] } }, files),
      /"pulse".*heart-rate/,
    );
    await assertInputError(readTestCohort({ ...options, codes: { ph: ['PH', 'PH'] } }, files), /PH twice/);
    await assertInputError(
      readTestCohort({ ...options, codes: { weight: [{ codes: ['W'], unit: 'st' }] } }, files),
      /"st".*kg/,
    );
  });

  it('matches no other data source', async () =>
    assert.deepEqual(await listMatchingSources(files), ['meds']));
});
