// A schedule is stored in the workspace with a copy of its study. Temporal holds only its id and its timing.
import { existsSync } from 'node:fs';
import { mkdir, readdir } from 'node:fs/promises';
import { z } from 'zod';
import { InputError } from '../errors.ts';
import { hashValue } from '../storage/hash.ts';
import { defineJsonFile, renameKeys } from '../storage/json-file.ts';
import { getWorkspacePath, parseHash, relocatePath, type Workspace } from '../storage/workspace.ts';

export interface Schedule {
  readonly name: string;
  readonly cron: string;
  readonly timeZone: string;
  readonly paused: boolean;
  /** The study file's content when the schedule was created. */
  readonly study: unknown;
  /** The directory that the study's paths are relative to. */
  readonly studyDirectory: string;
  /** The directory of its audits. */
  readonly seriesDirectory: string;
  /** The results directory that holds its trained models, unless the study names another. */
  readonly trainedDirectory: string;
}

/** `root` is where the workspace was mounted when the schedule was created. */
export const scheduleFile = defineJsonFile(
  'schedule.json',
  1,
  z.strictObject({
    name: z.string(),
    cron: z.string(),
    timeZone: z.string(),
    paused: z.boolean(),
    study: z.unknown(),
    folder: z.string(),
    series: z.string(),
    trained: z.string(),
    root: z.string(),
  }),
  {
    encode: (schedule: Schedule & { root: string }) =>
      renameKeys(schedule, {
        studyDirectory: 'folder',
        seriesDirectory: 'series',
        trainedDirectory: 'trained',
      }),
    decode: (stored) =>
      renameKeys(stored, {
        folder: 'studyDirectory',
        series: 'seriesDirectory',
        trained: 'trainedDirectory',
      }),
  },
);

/** How the last scheduled run ended, for the command line. It may name files, so it stays in the workspace. */
export const lastScheduledRunFile = defineJsonFile(
  'last-firing.json',
  1,
  z.strictObject({
    asOf: z.string(),
    outcome: z.string(),
    /** The destinations that have accepted its notifications. */
    delivered: z.array(z.string()).optional(),
  }),
);

export const getScheduleId = (name: string): string => hashValue(name).slice(0, 16);

export const getTemporalScheduleId = (workspace: Workspace, id: string): string =>
  `re-audit-${workspace.id}-${id}`;

export const getSchedulePath = (workspace: Workspace, id: string): string =>
  getWorkspacePath(workspace, 'schedules', parseHash(id));

export async function storeSchedule(workspace: Workspace, schedule: Schedule): Promise<void> {
  const directory = getSchedulePath(workspace, getScheduleId(schedule.name));
  await mkdir(directory, { recursive: true });
  await scheduleFile.write(directory, { ...schedule, root: workspace.root });
}

export async function loadSchedule(workspace: Workspace, id: string): Promise<Schedule> {
  const directory = getSchedulePath(workspace, id);
  if (!existsSync(directory))
    throw new InputError('There is no such schedule. `crashcart schedule list` names them.');
  const { root, ...schedule } = await scheduleFile.read(directory);
  return {
    ...schedule,
    studyDirectory: relocatePath(workspace, root, schedule.studyDirectory),
    seriesDirectory: relocatePath(workspace, root, schedule.seriesDirectory),
    trainedDirectory: relocatePath(workspace, root, schedule.trainedDirectory),
  };
}

export async function loadSchedules(workspace: Workspace): Promise<Schedule[]> {
  const ids = await readdir(getWorkspacePath(workspace, 'schedules'));
  return Promise.all(ids.filter((id) => !id.startsWith('.')).map((id) => loadSchedule(workspace, id)));
}
