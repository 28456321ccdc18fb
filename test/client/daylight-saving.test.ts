import assert from 'node:assert/strict';
import { join } from 'node:path';
import { msToTs, tsToDate } from '@temporalio/common';
import { openWorkspace } from '#lib/storage/workspace.ts';
import { getScheduleId, getTemporalScheduleId } from '#lib/study/schedules.ts';
import { createSchedule } from '../../client/schedules.ts';
import { openServer } from '../../client/server.ts';
import { createTempDirectory } from '../support/helpers.ts';

describe('a schedule under daylight saving', () => {
  it('runs once on every matching day, and excludes no hour if it is hourly', async () => {
    const study = {
      name: 'ward',
      cohort: { format: 'table', path: 'rows.csv', outcome: { column: 'died' }, features: ['age'] },
      models: [
        { kind: 'formula', equation: 'age / 100', scale: 'probability', threshold: 0.5, independent: true },
      ],
    };
    const directory = createTempDirectory({
      'rows.csv': 'age,died\n50,0\n60,1\n',
      'study.json': JSON.stringify(study),
    });
    const workspace = join(directory, 'workspace');
    const server = await openServer(await openWorkspace(workspace));
    // Next year always has both transitions ahead of it.
    const year = new Date().getUTCFullYear() + 1;
    async function listRunTimes(cron, timeZone, startMonth, endMonth) {
      const settings = { cron, timeZone, workspace, name: 'ward', out: join(directory, 'audits') };
      await createSchedule(join(directory, 'study.json'), settings);
      const { startTime } = await server.client.workflowService.listScheduleMatchingTimes({
        namespace: server.client.options.namespace,
        scheduleId: getTemporalScheduleId(server.workspace, getScheduleId('ward')),
        startTime: msToTs(Date.UTC(year, startMonth, 2, 20, 1)),
        endTime: msToTs(Date.UTC(year, endMonth, 2, 20, 1)),
      });
      return startTime.map((time) => tsToDate(time).toTemporalInstant().toZonedDateTimeISO(timeZone));
    }
    try {
      for (const [cron, timeZone] of [
        ['30 1 * * *', 'Europe/London'],
        ['0 1 * * *', 'America/New_York'],
        ['0 2 * * *', 'America/New_York'],
      ]) {
        const dates = (await listRunTimes(cron, timeZone, 2, 11)).map((time) =>
          time.toPlainDate().toString(),
        );
        assert.deepEqual([dates.length, new Set(dates).size], [275, 275], `${cron} in ${timeZone}`);
      }
      const weeklyTimes = await listRunTimes('30 1 * * 1', 'Europe/London', 2, 11);
      assert.deepEqual(new Set(weeklyTimes.map(({ dayOfWeek }) => dayOfWeek)), new Set([1]));
      const hourlyTimes = await listRunTimes('0 * * * *', 'Europe/London', 9, 10);
      assert.ok(hourlyTimes.filter(({ hour }) => hour === 1).length >= 31);
    } finally {
      await server.close();
    }
  });
});
