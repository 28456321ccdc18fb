import { mkdir } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { ScheduleHandle, ScheduleOptions } from '@temporalio/client';
import { getErrorMessage, InputError } from '../lib/errors.ts';
import { removePath } from '../lib/storage/files.ts';
import { openWorkspace } from '../lib/storage/workspace.ts';
import { parseAsOf, resolveReAudit } from '../lib/study/audit-series.ts';
import { loadStudy } from '../lib/study/load.ts';
import { getScheduleTaskQueue } from '../lib/study/queues.ts';
import {
  getScheduleId,
  getSchedulePath,
  getTemporalScheduleId,
  lastScheduledRunFile,
  loadSchedule,
  loadSchedules,
  type Schedule,
  storeSchedule,
} from '../lib/study/schedules.ts';
import type { Study } from '../lib/study/schema.ts';
import { listActiveTaskQueues } from '../lib/study/workers.ts';
import { planRun } from '../workflows/study.ts';
import { ADJUSTMENT_COMMENT, computeAdjustments } from './daylight-saving.ts';
import { getDefaultResultsDirectory, getDefaultSeriesDirectory } from './directories.ts';
import { openServer, type Server } from './server.ts';

interface WorkspaceOptions {
  readonly workspace?: string;
}

const getScheduleHandle = (server: Server, name: string): ScheduleHandle =>
  server.client.schedule.getHandle(getTemporalScheduleId(server.workspace, getScheduleId(name)));

function createScheduleOptions(server: Server, { name, cron, timeZone, paused }: Schedule): ScheduleOptions {
  return {
    scheduleId: getTemporalScheduleId(server.workspace, getScheduleId(name)),
    spec: { cronExpressions: [cron], timezone: timeZone },
    action: {
      type: 'startWorkflow',
      workflowType: 'reAudit',
      taskQueue: getScheduleTaskQueue(server.workspace),
      args: [{ schedule: getScheduleId(name) }],
    },
    // Of the runs missed during downtime, the first starts and the rest are skipped because it is running.
    policies: { overlap: 'SKIP', catchupWindow: '3650 days' },
    state: { paused },
  };
}

/** Returns false if the server already had the schedule. */
const registerSchedule = (server: Server, schedule: Schedule): Promise<boolean> =>
  server.client.schedule.create(createScheduleOptions(server, schedule)).then(
    () => true,
    (error) => (error.name === 'ScheduleAlreadyRunning' ? false : Promise.reject(error)),
  );

/** Adds the adjustments for daylight saving, unless the schedule has them. The server has parsed its cron expression. */
async function adjustForDaylightSaving(server: Server, { name, timeZone }: Schedule): Promise<void> {
  const handle = getScheduleHandle(server, name);
  const { calendars = [], intervals } = (await handle.describe()).spec;
  if (calendars.some(({ comment }) => comment === ADJUSTMENT_COMMENT)) return;
  const { added, excluded } = computeAdjustments(calendars, timeZone, Temporal.Now.instant());
  if (added.length === 0) return;
  const spec = { calendars: [...calendars, ...added], intervals, skip: excluded, timezone: timeZone };
  await handle.update((previous) => ({ ...previous, spec }));
}

/** Shows the next run in `listing` on the index page, and returns `listing`. */
async function publishNextRun(
  schedule: Schedule,
  listing: ScheduleListing,
  study?: Study,
): Promise<ScheduleListing> {
  const { recordNextAudit } = await import('../lib/report/trend/finalize-audit.ts');
  await recordNextAudit(schedule.seriesDirectory, listing.schedules[0]?.next, study);
  return listing;
}

/** The workspace is the source of truth, so schedules survive the loss of a server's database or a move to a cluster. */
export async function restoreSchedules(server: Server): Promise<void> {
  for (const schedule of await loadSchedules(server.workspace)) {
    await registerSchedule(server, schedule);
    await adjustForDaylightSaving(server, schedule);
  }
}

async function withServer<Result>(
  options: WorkspaceOptions,
  callback: (server: Server) => Promise<Result>,
): Promise<Result> {
  const server = await openServer(await openWorkspace(options.workspace));
  try {
    await restoreSchedules(server);
    return await callback(server);
  } finally {
    await server.close();
  }
}

export interface ScheduleStatus extends Omit<Schedule, 'study' | 'studyDirectory' | 'trainedDirectory'> {
  readonly next?: Date;
  readonly last?: { readonly asOf: string; readonly outcome: string };
}

export interface ScheduleListing {
  readonly schedules: readonly ScheduleStatus[];
  /** Without one, no audit runs. */
  readonly workerCount: number;
}

async function describeSchedules(server: Server, schedules: readonly Schedule[]): Promise<ScheduleListing> {
  const statuses = [];
  for (const { name, cron, timeZone, paused, seriesDirectory } of schedules) {
    const { info } = await getScheduleHandle(server, name).describe();
    const last = await lastScheduledRunFile
      .read(getSchedulePath(server.workspace, getScheduleId(name)))
      .catch(() => undefined);
    statuses.push({
      name,
      cron,
      timeZone,
      paused,
      seriesDirectory,
      next: paused ? undefined : info.nextActionTimes[0],
      last,
    });
  }
  return { schedules: statuses, workerCount: (await listActiveTaskQueues(server.workspace)).length };
}

export interface ScheduleSettings extends WorkspaceOptions {
  readonly cron: string;
  /** An IANA name. Default: this machine's. */
  readonly timeZone?: string;
  /** Default: the study's. */
  readonly name?: string;
  /** The directory of its audits. Default: `results/<name>-audits`. */
  readonly out?: string;
}

/** Creates a schedule of re-audits, or replaces the one with that name. */
export async function createSchedule(study: string, settings: ScheduleSettings): Promise<ScheduleListing> {
  const file = await loadStudy(study);
  const {
    cron,
    timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone,
    name = file.name,
    out = getDefaultSeriesDirectory(name),
  } = settings;
  try {
    Intl.DateTimeFormat('en', { timeZone });
  } catch {
    throw new InputError(`"${timeZone}" is not a time zone. Give one such as Europe/London.`);
  }
  const [seriesDirectory, trainedDirectory] = [resolve(out), resolve(getDefaultResultsDirectory(file.name))];
  const schedule = {
    name,
    cron,
    timeZone,
    paused: false,
    study: file.document,
    studyDirectory: file.directory,
    seriesDirectory,
    trainedDirectory,
  };
  // Planning an audit now reports a missing file or model before the first scheduled run.
  const firstAudit = await resolveReAudit(
    file,
    parseAsOf(new Date().toISOString()),
    seriesDirectory,
    trainedDirectory,
  );
  await planRun(await openWorkspace(settings.workspace), firstAudit.file, firstAudit.outputDirectory);
  await mkdir(seriesDirectory, { recursive: true });

  return withServer(settings, async (server) => {
    try {
      const { spec } = createScheduleOptions(server, schedule);
      if (!(await registerSchedule(server, schedule)))
        await getScheduleHandle(server, name).update((previous) => ({
          ...previous,
          spec,
          state: { paused: false },
        }));
    } catch (error) {
      // gRPC's INVALID_ARGUMENT.
      const grpcError = (error as { cause?: { code?: number; details?: string } }).cause;
      if (!(error instanceof TypeError) && grpcError?.code !== 3) throw error;
      throw new InputError(
        `${grpcError?.details ?? getErrorMessage(error)}. Give five cron fields, as in "0 6 1 * *".`,
      );
    }
    await adjustForDaylightSaving(server, schedule);
    await storeSchedule(server.workspace, schedule);
    return publishNextRun(schedule, await describeSchedules(server, [schedule]), file.variants[0].studies[0]);
  });
}

export async function listSchedules(options: WorkspaceOptions = {}): Promise<ScheduleListing> {
  const schedules = await loadSchedules(await openWorkspace(options.workspace));
  return schedules.length > 0
    ? withServer(options, (server) => describeSchedules(server, schedules))
    : { schedules: [], workerCount: 0 };
}

export type ScheduleAction = 'trigger' | 'pause' | 'resume' | 'delete';

/** Deleting a schedule keeps its audits. */
export async function controlSchedule(
  action: ScheduleAction,
  name: string,
  options: WorkspaceOptions = {},
): Promise<ScheduleListing> {
  const schedule = await loadSchedule(await openWorkspace(options.workspace), getScheduleId(name));
  return withServer(options, async (server) => {
    const handle = getScheduleHandle(server, name);
    if (action === 'delete') {
      await removePath(getSchedulePath(server.workspace, getScheduleId(name)));
      await handle.delete();
      return publishNextRun(schedule, await describeSchedules(server, []));
    }
    const updatedSchedule = {
      ...schedule,
      paused: action === 'trigger' ? schedule.paused : action === 'pause',
    };
    if (action === 'trigger') await handle.trigger('BUFFER_ONE');
    else await (updatedSchedule.paused ? handle.pause() : handle.unpause());
    await storeSchedule(server.workspace, updatedSchedule);
    return publishNextRun(schedule, await describeSchedules(server, [updatedSchedule]));
  });
}
