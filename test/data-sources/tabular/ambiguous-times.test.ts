// Timestamps that look exact and are not: a constant time of day, and the hour that daylight saving time repeats.

import assert from 'node:assert/strict';
import { range } from 'd3-array';
import { assertPlausibleStays } from '#lib/audits/hourly/long-stays.ts';
import { assertInputError, readTestCohort } from '../../io/support.ts';

/** Reads one stay for each `[start, taken, eventTime, end]`, and a control. */
const readStays = (stays, { file = {}, ...options } = {}) =>
  readTestCohort(
    {
      format: 'events',
      path: 'a.csv',
      id: 'id',
      time: 'start',
      end: 'end',
      window: 24,
      outcome: { column: 'died', time: 'on' },
      measurements: [
        { path: 'labs.csv', time: 'taken', ...file },
        { path: 'vitals.csv', time: 'hour' },
      ],
      features: ['lactate', 'hr'],
      ...options,
    },
    {
      'a.csv': [
        'id,start,died,on,end',
        ...stays.map(([start, , eventTime = '', end = ''], id) => [id, start, 1, eventTime, end]),
        `control,${stays[0][0]},0,,`,
      ].join('\n'),
      'labs.csv': ['id,taken,lactate', ...stays.map(([, taken], id) => [id, taken, 2])].join('\n'),
      'vitals.csv': ['id,hour,hr', 'control,1,70', ...stays.map((_, id) => [id, 1, 80])].join('\n'),
    },
  );
const getLabHours = (cohort, row = 0) =>
  [...cohort.batch([row]).records[0].series[0].hours].map((hour) => Number(hour.toFixed(1)));

describe('measurements with a constant time of day', () => {
  /** Each stay starts near 15:00, and has a measurement `dayOffset` days later. Clocks go forward on March 14. */
  const createStays = (formatTime, { dayOffset = 1, offset = '' } = {}) =>
    range(12).map((index) => {
      const date = Temporal.PlainDate.from('2021-03-02').add({ days: 2 * index });
      return [
        `${date} 15:${String(index).padStart(2, '0')}${offset}`,
        formatTime(date.add({ days: dayOffset })),
      ];
    });
  const formatNoon = (date) => `${date} 12:00`;
  const formatUtcMidnight = (date) => date.toZonedDateTime('America/New_York').toInstant().toString();

  it('are rejected if the real time decides whether they are in the window', () =>
    assertInputError(readStays(createStays(formatNoon)), /labs.csv, "taken".*constant.*time_of_day/));

  it('are available at the end of a day that is wholly inside the window', async () =>
    assert.deepEqual(getLabHours(await readStays(createStays(formatNoon), { window: 48 })), [33]));

  it('take the declared time of day', async () => {
    const file = { time_of_day: { taken: '06:00' } };
    assert.deepEqual(getLabHours(await readStays(createStays(formatNoon), { file })), [15]);
  });

  it('are exact at 23:59, which is never early', async () =>
    assert.deepEqual(
      getLabHours(await readStays(createStays((date) => `${date} 23:59`, { dayOffset: 0 }))),
      [9],
    ));

  it('are local dates if they are midnights converted to UTC', async () => {
    const stays = createStays(formatUtcMidnight, { offset: '-05:00' });
    await assertInputError(readStays(stays, { window: 48 }), /labs.csv, "taken".*`time_zone`/);
    assert.deepEqual(
      getLabHours(await readStays(stays, { window: 48, time_zone: 'America/New_York' })),
      [33],
    );
  });
});

describe('the hour that repeats when daylight saving time ends', () => {
  const options = { time_zone: 'America/New_York' };

  it('does not extend the window of a stay that starts in it', async () => {
    // From the first 01:30, the measurement is at hour 24.5.
    const stays = [
      ['2021-11-07 01:30', '2021-11-08 01:00'],
      ['2021-11-07 02:30', '2021-11-08 01:00'],
    ];
    const cohort = await readStays(stays, options);
    assert.deepEqual([getLabHours(cohort, 0), getLabHours(cohort, 1)], [[24.5], [22.5]]);
  });

  it('puts an event at its first occurrence, and a measurement or an end at its second', async () => {
    const time = '2021-11-07 01:30';
    const cohort = await readStays([['2021-11-05 01:30', time, time, time]], { ...options, window: 47 });
    assert.deepEqual([cohort.outcomes.died.hour[0], cohort.stayHours[0]], [48, 49]);
    assert.deepEqual(getLabHours(await readStays([['2021-11-06 20:30', time]], options)), [6]);
  });

  it('leaves the hours after the spring transition unchanged', async () =>
    assert.deepEqual(getLabHours(await readStays([['2021-03-14 03:30', '2021-03-14 08:30']], options)), [5]));
});

describe('an implausibly long stay', () => {
  it('is reported with the file and its time columns', async () => {
    const cohort = await readStays([['2021-03-01 08:30', '2021-03-01 09:30']]);
    const stays = [48, 48, 9000].map((end, row) => ({ row, end }));
    assert.throws(
      () => assertPlausibleStays(cohort, stays, () => [1]),
      /a.csv, "start", "end": 1 of the stays/,
    );
  });
});
