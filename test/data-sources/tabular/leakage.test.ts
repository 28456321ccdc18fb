import assert from 'node:assert/strict';
import { join } from 'node:path';
import { range } from 'd3-array';
import { splitCohort } from '#lib/cohort/split.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { parseStudy } from '#lib/study/load.ts';
import { checkStudy } from '../../../client/check.ts';
import { assertInputError, readTestCohort } from '../../io/support.ts';
import { createTempDirectory } from '../../support/helpers.ts';

const random = createRandomStream('leakage');
const toCsv = (header, rows) => `${[header, ...rows].join('\n')}\n`;
const drawFeatures = () => range(3).map(() => random.normal().toFixed(3));
const patients = range(100).map((index) => ({
  index,
  features: drawFeatures(),
  died: Number(index % 3 === 0),
}));
const visits = [...patients, ...patients, ...patients];

describe('recurring patients', () => {
  const cohort = { format: 'table', path: 'a.csv', outcome: { column: 'died' }, features: ['a', 'b', 'c'] };
  const splitRows = async (extraColumn, rows, options = {}) =>
    splitCohort(
      await readTestCohort({ ...cohort, ...options }, { 'a.csv': toCsv(`${extraColumn},a,b,c,died`, rows) }),
      {},
      1,
    );
  const copiedRows = visits.map(({ index, features, died }) => [index, ...features, died]);
  const distinctRows = visits.map(({ index, died }) => [index, ...drawFeatures(), died]);

  it("stop a split if a patient's id repeats, until it is the `patient`", async () => {
    await assertInputError(
      splitRows('PAT_MRN_ID', distinctRows),
      /"PAT_MRN_ID", row .*`patient: PAT_MRN_ID`/,
    );
    const { train, test } = await splitRows('PAT_MRN_ID', distinctRows, { patient: 'PAT_MRN_ID' });
    const [trainPatients, testPatients] = [train, test].map((rows) => new Set(rows.map((row) => row % 100)));
    assert.ok(trainPatients.isDisjointFrom(testPatients));
  });

  it('are detected in another identifier only if its records share their outcome', async () => {
    await assertInputError(splitRows('chart_key', distinctRows), /`patient: chart_key`/);
    await splitRows(
      'doctor_id',
      distinctRows.map((row) => row.with(0, random.integer(60))),
    );
  });

  it('are detected from copied rows, unless `distinct_patients` is set', async () => {
    await assertInputError(
      splitRows('x', copiedRows),
      /equals an earlier one in all `features`.*distinct_patients/,
    );
    await splitRows('x', copiedRows, { distinct_patients: true });
  });

  it('are detected if only the events were oversampled', () =>
    assertInputError(
      splitRows(
        'x',
        copiedRows.filter((row, index) => index < 100 || row[4]),
      ),
      /more records do than chance/,
    ));

  it('are not inferred from discrete features or from a prothrombin time', () =>
    splitRows(
      'PT',
      range(400).map((index) => [
        11 + (index % 30),
        index % 2,
        random.integer(3),
        random.integer(4),
        index % 2,
      ]),
    ));

  it('stop a study only if it fits a model', async () => {
    const directory = createTempDirectory({ 'a.csv': toCsv('mrn,a,b,c,died', copiedRows) });
    const checkModel = (model) =>
      checkStudy(parseStudy({ name: 'a', cohort, models: [model] }, directory), {
        workspace: join(directory, 'workspace'),
      });
    await checkModel({ kind: 'formula', scale: 'points', equation: 'a', threshold: 1, independent: true });
    await assertInputError(checkModel('logistic'), /`patient: mrn`/);
  });
});

describe('measurements that stop at an event without a time', () => {
  const readStays = (getEndHour, options = {}) =>
    readTestCohort(
      {
        format: 'events',
        path: 'a.csv',
        id: 'id',
        outcome: { column: 'died' },
        measurements: { path: 'm.csv', time: 'hour' },
        features: ['hr'],
        ...options,
      },
      {
        'a.csv': toCsv(
          'id,los,died',
          patients.map((patient) => [patient.index, getEndHour(patient), patient.died]),
        ),
        'm.csv': toCsv(
          'id,hour,hr',
          patients.flatMap((patient) =>
            range(0, getEndHour(patient), 4).map((hour) => [patient.index, hour, 80]),
          ),
        ),
      },
    );
  const endSomeDeathsEarly = ({ index }) => (index % 9 === 0 ? 20 : 60);

  it('are rejected until `end` excludes those records', async () => {
    await assertInputError(readStays(endSomeDeathsEarly), /a.csv, "died".*outcome's `time`.*cohort's `end`/);
    assert.equal((await readStays(endSomeDeathsEarly, { end: 'los' })).size, 88);
  });

  it('are not inferred if all records stop early equally often', async () =>
    assert.equal((await readStays(({ index }) => (index % 5 === 0 ? 20 : 60))).size, 100));
});
