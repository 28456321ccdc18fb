// Dates without a time of day, zones, placeholder dates and result times, in each reader of times.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { range } from 'd3-array';
import { predictionOptions } from '#lib/audits/hourly/options.ts';
import { readScoreLog } from '#lib/audits/hourly/read-log.ts';
import { selectScoredStays } from '#lib/audits/hourly/stays.ts';
import { assertTimesOfDay } from '#lib/audits/hourly/time-resolution.ts';
import { loadCohort } from '#lib/cohort/load.ts';
import { readCohort } from '#lib/data-sources/read-cohort.ts';
import { readUnlabeledRecords } from '#lib/data-sources/tabular/unlabeled.ts';
import { scoreLogImporter } from '#lib/importers/score-log.ts';
import { narrowToWindow } from '#lib/study/audit-window.ts';
import { assertInputError, readTestCohort } from '../../io/support.ts';
import { createTempDirectory } from '../../support/helpers.ts';

const START = '2021-03-01 06:00';
const toCsv = (header, lines) => `${[header, ...lines].join('\n')}\n`;

/** Reads two stays. The first has the event, and measurements at `times`. */
function readEvents(times, { start = START, event = '2021-03-20 07:00', file = {}, ...options } = {}) {
  const zone = /(Z|[-+]\d\d:\d\d)$/.exec(start)?.[0] ?? '';
  return readTestCohort(
    {
      format: 'events',
      path: 'a.csv',
      id: 'id',
      time: 'start',
      window: 72,
      outcome: { column: 'died', time: 'on' },
      measurements: [
        { path: 'labs.csv', time: 'taken', ...file },
        { path: 'vitals.csv', time: 'hour' },
      ],
      features: ['lactate', 'hr'],
      ...options,
    },
    {
      'a.csv': toCsv('id,start,died,on', [`a,${start},1,${event}${zone}`, `b,${start},0,`]),
      'labs.csv': toCsv(
        `id,taken,${file.result_time ? 'resulted,' : ''}lactate`,
        times.map((time, index) => `a,${time},${index + 1}`),
      ),
      'vitals.csv': toCsv('id,hour,hr', ['a,1,80', 'b,1,70']),
    },
  );
}
const getLabHours = (batch) => [...batch.records[0].series[0].hours].map((hour) => Number(hour.toFixed(1)));
const readLabHours = async (...args) => getLabHours((await readEvents(...args)).batch());

/** Reads a `table` whose `lines` have the columns start, end, died and on. */
const readStays = (lines, options = {}) =>
  readTestCohort(
    {
      format: 'table',
      path: 'a.csv',
      time: 'start',
      end: 'end',
      outcome: { column: 'died', time: 'on' },
      features: ['age'],
      ...options,
    },
    {
      'a.csv': toCsv(
        'start,end,died,on,age',
        [...lines, `${START},2021-03-02 07:00,1,2021-03-02 01:00`].map((line) => `${line},70`),
      ),
    },
  );

function readLog(cohort, times, options = {}) {
  const text = toCsv(
    'record,time,score',
    times.map((time) => `1,${time},0.1`),
  );
  const path = join(createTempDirectory({ 'log.csv': text }), 'log.csv');
  return readScoreLog(cohort, scoreLogImporter.options.parse({ path, threshold: 0.5, ...options }));
}

describe('a measurement with a date and no time', () => {
  it('is available at the end of a day that is wholly inside or outside the window', async () =>
    assert.deepEqual(await readLabHours(['2021-02-27', '2021-03-02', '2021-03-09']), [42, 210]));

  it('is counted if it is after the window', async () => {
    const { options, layout, readExclusions } = await readEvents(['2021-03-02', '2021-03-09']);
    assert.deepEqual((await readExclusions()).dropped, { 'After the first 72 hours': 1 });
    const { dropped } = await readUnlabeledRecords(options.path.location, layout, options);
    assert.deepEqual(dropped, [{ reason: 'After the first 72 hours', rows: 1 }]);
  });

  const ambiguousTimes = {
    'on the last day of the window': ['2021-03-02', '2021-03-04'],
    'on the day of admission': ['2021-03-02', '2021-03-01'],
    'among cells that have times': ['2021-03-02 09:15', '04.03.2021'],
    'written as midnight': ['2021-03-02 00:00:00', '2021-03-04 00:00:00'],
  };
  for (const [description, times] of Object.entries(ambiguousTimes))
    it(`is rejected ${description}`, () =>
      assertInputError(
        readEvents(times),
        /labs.csv, "taken", row 2 .*72-hour window.*time_of_day: \{ "taken": "23:59" \}/,
      ));

  it('is rejected if another measurement of that day has a time', () =>
    assertInputError(readEvents(['2021-03-02 09:15', '2021-03-02']), /row 2 .*is the latest/));

  it('is detected from an excess of midnights, but not from one', async () => {
    const times = ['2021-03-02 09:15', '2021-03-04 00:00'];
    assert.deepEqual(await readLabHours(times), [27.3, 66]);
    await assertInputError(readEvents([...times, ...Array(9).fill('2021-03-03 00:00')]), /row 2 /);
  });

  it("takes the file's own `time_of_day`, and not the cohort's", async () => {
    const [times, time_of_day] = [['2021-03-01', '2021-03-02 09:15', '2021-03-04'], { taken: '23:59' }];
    assert.deepEqual(await readLabHours(times, { file: { time_of_day } }), [18, 27.3, 90]);
    await assertInputError(readEvents(times, { time_of_day }), /time_of_day/);
  });

  it('is rejected in the records to predict', async () => {
    const { options, layout } = await readEvents(['2021-03-02']);
    const path = join(createTempDirectory({ 'new.csv': 'id,start\na,2021-03-02 10:00\n' }), 'new.csv');
    await assertInputError(readUnlabeledRecords(path, layout, options), /"taken".*time_of_day/);
  });

  it('stops predictions through the stay', async () => {
    const cohort = await readEvents(['2021-03-02'], { whole_window: false });
    assert.throws(
      () => assertTimesOfDay(cohort, Int32Array.of(0), predictionOptions.parse({})),
      /"taken".*23:59/,
    );
  });
});

describe('a start or an event with a date and no time', () => {
  it('is rejected as a start only if a measurement may be on either side of the window', async () => {
    const start = '2021-03-01';
    assert.deepEqual(await readLabHours(['2021-03-02 09:00'], { start }), [33]);
    await assertInputError(readEvents(['2021-03-04 09:00'], { start }), /a.csv, "start".*"00:00"/);
    assert.deepEqual(
      await readLabHours(['2021-03-04 09:00'], { start, time_of_day: { start: '08:00' } }),
      [73],
    );
  });

  it('is rejected as an event on the day that the window ends', () =>
    assertInputError(
      readEvents(['2021-03-02 09:00'], { event: '2021-03-04' }),
      /"on".*whether the event happens inside/,
    ));

  it('is rejected on the day that a horizon in hours ends', async () => {
    const options = { outcome: { column: 'died', time: 'on', horizon: 48, complete_follow_up: true } };
    assert.deepEqual([...(await readStays([`${START},,1,2021-03-04`], options)).labels], [0, 1]);
    await assertInputError(
      readStays([`${START},,1,2021-03-03`], options),
      /"on", row 1 .*side of the horizon/,
    );
  });

  it('stops an hourly audit even if only one discharge has no time', async () => {
    const checkAudit = async (options) =>
      assertTimesOfDay(
        await readStays([`${START},2021-03-05,0,`], options),
        Int32Array.of(0),
        predictionOptions.parse({}),
      );
    await assertInputError(checkAudit(), /"end", row 1 .*under `prediction`/);
    await checkAudit({ time_of_day: { end: '11:00' } });
  });

  it('is rejected as the time of a score', async () =>
    assertInputError(
      readLog(await readStays([`${START},,0,`]), ['2021-03-01 07:00', '2021-03-02']),
      /log.csv, "time", row 2 /,
    ));
});

describe('zoned and unzoned times', () => {
  it('need `time_zone` across files', async () => {
    await assertInputError(
      readEvents(['2021-03-01T08:00-08:00']),
      /"taken": these times have a UTC offset.*time_zone/,
    );
    await assertInputError(
      readEvents(['2021-03-01 08:00'], { start: `${START}Z` }),
      /these times have neither/,
    );
    await assertInputError(
      readEvents(['2021-03-01 08:00'], { file: { time_zone: 'Asia/Tokyo' } }),
      /time_zone/,
    );
    assert.deepEqual(
      await readLabHours(['2021-03-01T08:00-08:00'], { time_zone: 'America/Los_Angeles' }),
      [2],
    );
  });

  it('need `time_zone` within a column, and between two columns', async () => {
    await assertInputError(readStays([`${START}Z,,0,`]), /"start", row 1 .*time_zone/);
    await assertInputError(readEvents(['1'], { event: '2021-03-20 07:00Z' }), /"on".*time_zone/);
  });

  it('need `time_zone` between a cohort and a score log', async () =>
    assertInputError(
      readLog(await readStays([`${START},,0,`]), ['2021-03-01T07:00Z']),
      /log.csv.*time_zone/,
    ));
});

describe('a placeholder date', () => {
  it('is a counted missing value, and needs no zone', async () => {
    const placeholders = [
      '9999-12-31',
      '9999-12-31T23:59:59Z',
      '99991231',
      '12/31/2099',
      '2262-04-11 23:47:16',
      'infinity',
      '1900-01-01',
      '1970-01-01 00:00',
      '0001-01-01',
      '0000-00-00 00:00:00',
      '1753-01-01',
    ];
    const realEnds = range(10, 20).map((minute) => `2021-03-02 06:${minute}`);
    const cohort = await readStays([...placeholders, ...realEnds].map((end) => `${START},${end},0,`));
    assert.equal(cohort.stayHours.findLastIndex(Number.isNaN), 10);
    assert.deepEqual((await cohort.readExclusions()).dropped, { 'A placeholder date, in "end"': 11 });
  });

  it('is a real date among others of its year', async () => {
    const cohort = await readTestCohort(
      { format: 'table', path: 'a.csv', time: 'start', outcome: { column: 'died' }, features: ['age'] },
      { 'a.csv': 'start,died,age\n1970-01-01,1,50\n1970-06-01,0,60\n' },
    );
    assert.equal(cohort.admitted[0], 0);
  });

  it('does not include a mistyped year', async () => {
    for (const year of ['0021', '2921'])
      await assertInputError(readStays([`${START},${year}-03-02 07:00,0,`]), /"end", row 1 .*not a date/);
  });

  it('keeps an open stay out of a re-audit', async () => {
    const { options } = await readStays([`${START},9999-12-31,0,`, `${START},2021-03-02 08:00,0,`]);
    const [directory, window] = [createTempDirectory(), { asOf: Date.UTC(2021, 5), follow_up: '30d' }];
    const applyExclusions = (builder, metadata) => narrowToWindow(builder, metadata, window, false);
    await readCohort(options, directory, { seed: 1, applyExclusions });
    assert.deepEqual((await loadCohort(directory)).ids, ['2', '3']);
  });

  it('is not the time of a score', async () => {
    const { log, itemCounts } = await readLog(await readStays([`${START},,0,`]), [
      '2021-03-01 07:00:00',
      '9999-12-31 00:00:00',
    ]);
    assert.deepEqual([[...log[0].hours], itemCounts['log-rows-without-time-or-score']], [[1], 1]);
  });
});

describe('an impossible length of stay', () => {
  it('is unknown if it is over ten years', async () => {
    const cohort = await readStays([`${START},2201-03-02 07:00,0,`]);
    assert.deepEqual([...cohort.stayHours], [NaN, 25]);
  });

  it('stops an hourly audit if its year is mistyped, unless `max_stay` excludes it', async () => {
    const cohort = await readStays([2022, 2021, 2021].map((year) => `${START},${year}-03-02 07:00,0,`));
    const log = range(4).map(() => ({ hours: Float64Array.of(1, 2), values: Float64Array.of(0, 0) }));
    const selectStays = (options) =>
      selectScoredStays(cohort, range(4), log, predictionOptions.parse(options));
    assert.throws(() => selectStays({}), /prediction.max_stay/);
    const { stays, itemCounts } = selectStays({ max_stay: '28d' });
    assert.deepEqual([stays.map(({ row }) => row), itemCounts['stays-longer-than-max-stay']], [[1, 2, 3], 1]);
  });
});

describe('a result time', () => {
  it('delays a value until it is available, and drops a value that has none', async () => {
    const times = [
      '2021-03-04 05:00,2021-03-04 08:00',
      '2021-03-01 09:00,2021-03-01 08:00',
      '2021-03-01 10:00,',
    ];
    const cohort = await readEvents(times, { file: { result_time: 'resulted' } });
    assert.deepEqual(getLabHours(cohort.batch()), [3, 74]);
    assert.equal((await cohort.readExclusions()).dropped['No result time, in "lactate"'], 1);
    const { options, layout } = cohort;
    assert.deepEqual(
      getLabHours((await readUnlabeledRecords(options.path.location, layout, options)).batch),
      [3, 74],
    );
  });

  it('is not needed by a variable that never has one', async () =>
    assert.deepEqual(await readLabHours(['2021-03-01 10:00,'], { file: { result_time: 'resulted' } }), [4]));
});
