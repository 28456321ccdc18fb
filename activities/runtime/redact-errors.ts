// Temporal stores failures unencrypted, so these have no stack and no text that comes from the user's data.
import { ApplicationFailure, CancelledFailure } from '@temporalio/common';
import { InputError } from '../../lib/errors.ts';

export const createNonRetryableFailure = (type: string, message: string): ApplicationFailure =>
  Object.assign(ApplicationFailure.nonRetryable(message, type), { stack: '' });

export const createRetryableFailure = (message: string): ApplicationFailure =>
  Object.assign(ApplicationFailure.retryable(message), { stack: '' });

export type Activities = Record<string, (input: never) => Promise<unknown>>;

function throwRedacted(error: NodeJS.ErrnoException): never {
  if (error instanceof ApplicationFailure || error instanceof CancelledFailure) throw error;
  if (error instanceof InputError)
    throw createNonRetryableFailure('bad-input', 'The workspace holds no such run, task or schedule.');
  const code = /^[A-Z_]+$/.test(error?.code ?? '') ? error.code : 'unknown';
  throw createNonRetryableFailure(
    'error',
    code === 'ENOSPC' ? "The workspace's disk is full." : `The worker failed (${code}).`,
  );
}

/** Keeps an unexpected error's message, which may name a file, out of Temporal's history and the logs. */
export function redactActivityErrors(activities: object): Activities {
  return Object.fromEntries(
    Object.entries(activities as Activities).map(([name, activity]) => [
      name,
      (input: never) => Promise.try(activity, input).catch(throwRedacted),
    ]),
  );
}
