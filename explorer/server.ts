// The explorer's HTTP server. It serves patient data, so it listens on loopback and requires the token of its URL.
import { AsyncLocalStorage } from 'node:async_hooks';
import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { getResultsDatabasePath } from '../lib/dag/manifest.ts';
import { getErrorMessage, InputError } from '../lib/errors.ts';
import type { LoadOptions } from '../lib/learners/learner.ts';
import { withRenderOptions } from '../lib/rendering/render-options.ts';
import { withResults } from '../lib/rendering/results.ts';
import { type Asset, CONTENT_SECURITY_POLICY, loadAssets } from './assets.ts';
import { createEndpoints, type Endpoints } from './endpoints.ts';
import { createScopes, type ExplorerScope } from './scope.ts';

export interface ExplorerOptions extends LoadOptions {
  /** Default: any free port. */
  readonly port?: number;
}

const HOST = '127.0.0.1';
const MAX_REQUEST_BYTES = 32 << 20;

const RESPONSE_HEADERS = {
  'Content-Security-Policy': CONTENT_SECURITY_POLICY,
  'Cache-Control': 'no-store',
  'Referrer-Policy': 'no-referrer',
  'X-Content-Type-Options': 'nosniff',
};

type Reply = Asset & { readonly status?: number };

const createTextReply = (status: number, content: string): Reply => ({ status, type: 'text/plain', content });

/** Returns the path after the token, or undefined if the request must be refused. */
function authorizeRequest(
  { url = '', headers, socket }: IncomingMessage,
  prefix: Buffer,
): string | undefined {
  // Another site can point its own name at the loopback address, and its requests then carry that name.
  const hasLocalHost = [HOST, 'localhost'].some((name) => headers.host === `${name}:${socket.localPort}`);
  const requestPrefix = Buffer.from(url).subarray(0, prefix.length);
  const hasToken = requestPrefix.length === prefix.length && timingSafeEqual(requestPrefix, prefix);
  return hasLocalHost && hasToken ? url.slice(prefix.length).replace(/\?.*/s, '') : undefined;
}

async function callEndpoint(
  request: IncomingMessage,
  endpoint: (body: unknown) => Promise<unknown>,
): Promise<Reply> {
  if (!(Number(request.headers['content-length']) <= MAX_REQUEST_BYTES))
    return createTextReply(413, `A request must state a length of at most ${MAX_REQUEST_BYTES} bytes.`);
  const body = await json(request).catch(() => undefined);
  // An error is an ordinary answer, which the page shows in place of the result.
  const answer = await withRenderOptions({ isUnsuppressed: true }, () => endpoint(body)).then(
    (result) => ({ result }),
    (error) => ({ error: getErrorMessage(error) }),
  );
  return { type: 'application/json', content: JSON.stringify(answer) };
}

/** Keeps every results database open while `callback` runs. */
async function withScopes<Value>(
  [directory, ...otherDirectories]: readonly string[],
  options: LoadOptions,
  callback: (scopes: ExplorerScope[]) => Promise<Value>,
): Promise<Value> {
  if (directory === undefined) return callback([]);
  if (!existsSync(getResultsDatabasePath(directory)))
    throw new InputError(
      `${directory} holds no results.duckdb. Name a directory that \`crashcart run\` wrote, such as results/<name>.`,
    );
  return withResults(directory, async (results) => {
    await using stack = new AsyncDisposableStack();
    const scopes = (await createScopes(directory, results, options)).map((scope) => stack.use(scope));
    return await withScopes(otherDirectories, options, (otherScopes) =>
      callback([...scopes, ...otherScopes]),
    );
  });
}

/** Serves the explorer for the results in `directories` until `callback`, which receives its URL, settles. */
export function withExplorer<Value>(
  directories: readonly string[],
  { port = 0, python }: ExplorerOptions,
  callback: (url: string) => Promise<Value>,
): Promise<Value> {
  return withScopes(directories, { python }, async (scopes) => {
    const [assets, endpoints] = [loadAssets(), createEndpoints(scopes)];
    const prefix = Buffer.from(`/${randomBytes(24).toString('hex')}/`);
    const createReply = async (request: IncomingMessage): Promise<Reply> => {
      const path = authorizeRequest(request, prefix);
      if (path === undefined) return createTextReply(403, 'Open the URL that `crashcart explore` printed.');
      if (request.method === 'POST' && Object.hasOwn(endpoints, path))
        return callEndpoint(request, endpoints[path as keyof Endpoints]);
      return assets.get(path) ?? createTextReply(404, 'There is no such page.');
    };
    // Plug-ins are registered in the caller's asynchronous context.
    const runInContext = AsyncLocalStorage.snapshot();
    const server = createServer(async (request, response) => {
      const { status = 200, type, content } = await runInContext(createReply, request);
      response
        .writeHead(status, { ...RESPONSE_HEADERS, 'Content-Type': `${type}; charset=utf-8` })
        .end(content);
    });
    await once(server.listen(port, HOST), 'listening').catch((error) => {
      throw new InputError(`The explorer cannot listen on port ${port}: ${getErrorMessage(error)}`);
    });
    try {
      return await callback(`http://${HOST}:${(server.address() as AddressInfo).port}${prefix}`);
    } finally {
      server.close().closeAllConnections();
    }
  });
}
