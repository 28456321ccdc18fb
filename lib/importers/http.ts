// A model behind an HTTP endpoint.

import { type IncomingMessage, request as requestHttp } from 'node:http';
import { request as requestHttps } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text as readText } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';
import { z } from 'zod';
import { InputError } from '../errors.ts';
import { hashValue } from '../storage/hash.ts';
import type { CellType } from './frame.ts';
import { createPayloadCodec, payloadOptions } from './http-payloads.ts';
import { defineImporter } from './importer.ts';
import { createRemoteScorer, type RequestRows, remoteModelOptions } from './remote-scorer.ts';

const options = remoteModelOptions.extend({
  url: z
    .url({ protocol: /^https?$/ })
    .refine(
      (url) => !/^[^/]*\/\/[^/]*@|[?&][^=&]*(key|token|secret|password|sig|code)[^=&]*=/i.test(url),
      'A password or key in the address would be stored. Use `token_env`.',
    )
    .describe('The scoring URL, such as `http://127.0.0.1:5000/invocations`.'),
  token_env: z
    .string()
    .regex(
      /^[A-Z_][A-Z\d_]*$/,
      'Give the name of an environment variable, such as MODEL_TOKEN, and not the token.',
    )
    .optional()
    .describe('The environment variable that holds a bearer token. The token is never stored or logged.'),
  unencrypted: z
    .boolean()
    .default(false)
    .describe('Allows `http://` to another machine, which exposes patient data.'),
  ...payloadOptions.shape,
  retries: z
    .int()
    .min(0)
    .max(20)
    .default(4)
    .describe(
      'The maximum number of retries after a timeout, a connection error or a retryable HTTP status.',
    ),
  requests_per_second: z
    .number()
    .positive()
    .optional()
    .describe('The maximum request rate from one machine. Default: no limit.'),
});
type HttpOptions = z.output<typeof options>;

const RETRYABLE_STATUSES = [408, 429, 500, 502, 503, 504];
/** A server whose `Retry-After` exceeds this is treated as unavailable. */
const MAX_RETRY_AFTER_SECONDS = 300;

function createRequestHeaders({ url, token_env, unencrypted }: HttpOptions): Record<string, string> {
  const { protocol, hostname } = new URL(url);
  if (protocol === 'http:' && !unencrypted && !/^(localhost|\[::1\]|127(\.\d+){3})$/.test(hostname))
    throw new InputError(
      `Patient data would travel to ${hostname} unencrypted. Use https, or set \`unencrypted: true\`.`,
    );
  if (!token_env) return { 'content-type': 'application/json' };
  const token = process.env[token_env]?.trim() ?? '';
  // A header value must be printable ASCII.
  if (!/^[!-~]+$/.test(token))
    throw new InputError(
      'The variable that `token_env` names is not set, or holds more than a token. Set it where the worker runs.',
    );
  return { 'content-type': 'application/json', authorization: `Bearer ${token}` };
}

/** Holds a lock for 1 / `requests_per_second` seconds, so that all threads and workers on this machine share the limit. */
async function waitForRateLimit(
  { url, requests_per_second }: HttpOptions,
  signal?: AbortSignal,
): Promise<void> {
  if (!requests_per_second) return;
  const { lock } = await import('proper-lockfile');
  const lockPath = join(tmpdir(), `crashcart-${hashValue([process.getuid?.() ?? -1, url]).slice(0, 16)}`);
  const retries = { forever: true, retries: 1, minTimeout: 10, maxTimeout: 10 };
  const release = await lock(lockPath, { realpath: false, retries, onCompromised: () => undefined });
  await delay(1000 / requests_per_second, null, { signal }).finally(() => release().catch(() => undefined));
}

/** Returns `Retry-After` in seconds, or 0 if it is absent. The header holds either seconds or a date. */
function parseRetryAfter(response: IncomingMessage): number {
  const header = response.headers['retry-after'] ?? '';
  return (/^[\d.]+$/.test(header) ? Number(header) : (Date.parse(header) - Date.now()) / 1000) || 0;
}

function getStatusRemedy(status: number): string {
  if (status < 400)
    return 'Redirects are not followed, since they could send patient data elsewhere. Give the final `url`.';
  if (status === 401 || status === 403) return 'Check the token that `token_env` names.';
  if (status === 404 || status === 405)
    return "Check `url`: MLflow's ends in /invocations, and KServe's in /infer.";
  if (status === 413) return 'Lower `batch_size`.';
  return "Check `columns`, `payload` and `missing` against the model's signature, and see the server's log.";
}

/** Returns the response body, or a retryable failure. Error bodies can quote patient rows, so they are never read. */
async function sendRequest(
  settings: HttpOptions,
  { headers, body }: { headers: Record<string, string>; body: string },
  cancelSignal?: AbortSignal,
): Promise<string | { problem: string; retryAfterSeconds: number }> {
  const signal = AbortSignal.any([
    AbortSignal.timeout(Math.ceil(settings.timeout * 1000)),
    ...(cancelSignal ? [cancelSignal] : []),
  ]);
  // Not `fetch`, which has its own timeouts of 300 seconds for the headers and the body.
  const createRequest = new URL(settings.url).protocol === 'https:' ? requestHttps : requestHttp;
  let response: IncomingMessage;
  try {
    response = await new Promise((resolve, reject) =>
      createRequest(
        settings.url,
        { method: 'POST', headers: { ...headers, accept: '*/*', 'user-agent': 'crashcart' }, signal },
        resolve,
      )
        .on('error', reject)
        .end(body),
    );
    if (Number(response.statusCode) < 300) return await readText(response);
    response.destroy();
  } catch (error) {
    cancelSignal?.throwIfAborted();
    const { code = 'no connection' } = error as NodeJS.ErrnoException;
    return {
      problem: signal.aborted ? `timed out after ${settings.timeout} s` : `could not be reached (${code})`,
      retryAfterSeconds: 0,
    };
  }
  const status = Number(response.statusCode);
  if (RETRYABLE_STATUSES.includes(status))
    return { problem: `returned status ${status}`, retryAfterSeconds: parseRetryAfter(response) };
  throw new InputError(`The model's server returned status ${status}. ${getStatusRemedy(status)}`);
}

export const httpImporter = defineImporter({
  name: 'http',
  version: 1,
  options,
  isVolatile: true,
  async open(settings, context) {
    const headers = createRequestHeaders(settings);
    const { overrides, createBody, selectPredictions } = createPayloadCodec(settings);
    async function postRows(rows: RequestRows, types: readonly CellType[]): Promise<string> {
      const body = JSON.stringify(createBody(rows, types));
      for (let attemptNumber = 1; ; attemptNumber++) {
        await waitForRateLimit(settings, context.signal);
        const outcome = await sendRequest(settings, { headers, body }, context.signal);
        if (typeof outcome === 'string') return outcome;
        if (attemptNumber > settings.retries || outcome.retryAfterSeconds > MAX_RETRY_AFTER_SECONDS) {
          throw new InputError(
            `The model's server ${outcome.problem}, on attempt ${attemptNumber}. Check \`url\`, \`timeout\`, \`retries\` and the server.`,
          );
        }
        await delay(1000 * Math.max(outcome.retryAfterSeconds, Math.min(2 ** attemptNumber / 8, 30)), null, {
          signal: context.signal,
        });
      }
    }
    return createRemoteScorer({ ...settings, ...overrides }, context, postRows, selectPredictions);
  },
});
