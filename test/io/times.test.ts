// Extracts often give an event's date without its time, a year for a date, or no date for those who survived.
import assert from 'node:assert/strict';
import { selectEligibleRows } from '#lib/importers/validation.ts';
import { assertInputError, readTestCohort } from './support.ts';

const readLines = (lines, outcome, extraOptions) =>
  readTestCohort(
    {
      format: 'table',
      path: 'a.csv',
      time: 'start',
      features: ['age'],
      outcome: { column: 'died', ...outcome },
      ...extraOptions,
    },
    { 'a.csv': ['start,died,on,age', ...lines.map((line) => `${line},70`)].join('\n') },
  );
const thirtyDayHorizon = { time: 'on', time_unit: 'days', horizon: 30 };

describe('a date without its time of day', () => {
  const lines = [
    '2021-03-01 23:30,1,2021-03-01',
    '2021-03-01 14:00,1,2021-03-30',
    '2021-03-01 14:00,1,2021-03-31',
    '2021-03-01 00:10,0,2021-03-31',
  ];

  it('is not before an admission on the same day', async () => {
    const { outcomes } = await readLines(lines, { time: 'on' });
    assert.deepEqual([...outcomes.died.hour.slice(0, 2)], [0, 28 * 24 + 10]);
  });

  for (const time_zone of [undefined, 'America/New_York']) {
    it(`is compared with the horizon in calendar days, in ${time_zone ?? 'UTC'}`, async () =>
      assert.deepEqual([...(await readLines(lines, thirtyDayHorizon, { time_zone })).labels], [1, 1, 0, 0]));
  }
});

describe('a date of death that is blank for survivors', () => {
  const lines = ['2021-03-01,1,2021-03-05', '2021-03-01,1,2021-09-01', '2021-03-01,0,', '2021-03-01,0,'];

  it('is rejected, because only the deaths would remain', () =>
    assertInputError(
      readLines(lines, thirtyDayHorizon),
      /row 3 below the header and 1 more.*complete_follow_up/,
    ));

  it('means survival if `complete_follow_up` is set', async () =>
    assert.deepEqual(
      [...(await readLines(lines, { ...thirtyDayHorizon, complete_follow_up: true })).labels],
      [1, 0, 0, 0],
    ));
});

describe('a year instead of a date', () => {
  const lines = ['2022,1,', '2023,0,', '2024,1,2024-02-01', '2024,0,'];

  it("excludes all of an imported model's last training year from its evaluation", async () => {
    const cohort = await readLines(lines);
    for (const trained_until of ['2023-01-01', '2023-06-30', '2023-12-31'])
      assert.deepEqual([...selectEligibleRows(cohort, { trained_until })], [2, 3]);
  });

  it('cannot be the start of an elapsed time', () =>
    assertInputError(readLines(lines, { time: 'on' }), /date on which each record starts/));
});
