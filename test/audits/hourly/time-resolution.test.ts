import assert from 'node:assert/strict';
import { range } from 'd3-array';
import { assertTimesOfDay } from '#lib/audits/hourly/time-resolution.ts';
import { createCohort, createSeries, prediction } from './support.ts';

const MS_PER_HOUR = 3_600_000;
const truncateToMidnight = (hour) => 24 * Math.floor(hour / 24);

/** Checks thirty stays, whose times in hours since 1970 are transformed by `admission`, `event` and `discharge`. */
function checkExportedTimes(
  { admission = Number, event = Number, discharge = Number },
  getStartHour = (stay) => 24.75 * stay,
) {
  const starts = range(30).map(getStartHour);
  const stays = starts.map((start, stay) => ({
    admitted: admission(start) * MS_PER_HOUR,
    end: discharge(start + 90 + stay) - admission(start),
    ...(stay % 2 && { event: Math.max(0, event(start + 3 * stay) - admission(start)) }),
  }));
  const log = starts.map((start) => createSeries([[start + 1 - admission(start), 0.1]]));
  assertTimesOfDay(createCohort(stays), Int32Array.from(starts.keys()), prediction, log);
}

describe('the times of an hourly audit', () => {
  it('may be any times of day', () => assert.doesNotThrow(() => checkExportedTimes({})));

  it('may start at midnight if the scores then do', () =>
    assert.doesNotThrow(() => checkExportedTimes({}, (stay) => 24 * stay)));

  for (const field of ['admission', 'event', 'discharge']) {
    it(`may not give each ${field} only a date`, () =>
      assert.throws(
        () => checkExportedTimes({ [field]: truncateToMidnight }),
        new RegExp(`${field}s have dates but no times of day`),
      ));
  }
});
