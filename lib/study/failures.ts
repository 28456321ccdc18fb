// A failure's message may name files or quote data, so it stays in the workspace and Temporal gets only a key.
import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { getErrorMessage, InputError } from '../errors.ts';
import { removePath, writeFileAtomic } from '../storage/files.ts';
import { readJson, type Stored } from '../storage/json-file.ts';
import type { Workspace } from '../storage/workspace.ts';
import { getRunPath } from './pipeline-run.ts';

const failureSchema = z.strictObject({
  /** The key of the task that failed. */
  key: z.string(),
  title: z.string(),
  reason: z.enum(['bad-input', 'error']),
  message: z.string(),
  /** For a bug report. */
  stack: z.string().optional(),
});
export type Failure = Stored<typeof failureSchema>;

/** Replaces the message of a full disk or a file-size limit by its remedy. */
function explainStorageError(message: string): string {
  if (/no space left|ENOSPC|EDQUOT/i.test(message))
    return 'The disk is full. Free some space, for example with `crashcart gc`, and run again: finished work is kept.';
  if (/file too large|EFBIG/i.test(message))
    return 'A file exceeded the size limit of this process or file system. Raise it (`ulimit -f`), and run again: finished work is kept.';
  return message;
}

export function describeFailure({ key, title }: Pick<Failure, 'key' | 'title'>, error: unknown): Failure {
  if (error instanceof InputError) return { key, title, reason: 'bad-input', message: error.message };
  return {
    key,
    title,
    reason: 'error',
    message: explainStorageError(getErrorMessage(error)),
    stack: (error as Error)?.stack,
  };
}

const getFailuresPath = (workspace: Workspace, runId: string): string =>
  getRunPath(workspace, runId, 'failures');

export async function recordFailure(workspace: Workspace, runId: string, failure: Failure): Promise<void> {
  await mkdir(getFailuresPath(workspace, runId), { recursive: true });
  await writeFileAtomic(
    join(getFailuresPath(workspace, runId), `${failure.key}.json`),
    JSON.stringify(failure, null, 2),
  );
}

export async function readFailures(workspace: Workspace, runId: string): Promise<Failure[]> {
  const directory = getFailuresPath(workspace, runId);
  const files = (await readdir(directory).catch(() => [])).filter((file) => file.endsWith('.json')).sort();
  return Promise.all(files.map((file) => readJson(join(directory, file), failureSchema)));
}

export const clearFailures = (workspace: Workspace, runId: string): Promise<void> =>
  removePath(getFailuresPath(workspace, runId));
