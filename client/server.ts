// Finds the Temporal server: the one that the environment or a profile names, or else the workspace's own.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import type { ClientConnectConfig } from '@temporalio/envconfig';
import { joinLocalServer, leaseLocalServer, type ServerLease } from '../infra/local-server.ts';
import { getErrorMessage, InputError } from '../lib/errors.ts';
import type { Workspace } from '../lib/storage/workspace.ts';

export interface Server {
  readonly workspace: Workspace;
  readonly client: Client;
  readonly connectionOptions: ClientConnectConfig['connectionOptions'];
  readonly namespace: string;
  /** The address of Temporal's web UI, where it is known. */
  readonly ui?: string;
  /** Present if the server is the workspace's own. */
  readonly lease?: ServerLease;
  close(): Promise<void>;
}

const [RETRY_DELAY_MS, MAX_ATTEMPTS] = [400, 25];

async function loadServerConfig(): Promise<ClientConnectConfig | undefined> {
  const { loadClientConfigProfile, toClientOptions } = await import('@temporalio/envconfig');
  try {
    const profile = loadClientConfigProfile();
    return profile.address ? toClientOptions(profile) : undefined;
  } catch (error) {
    throw new InputError(`Temporal's connection settings cannot be read: ${getErrorMessage(error)}`);
  }
}

async function connectToServer(
  workspace: Workspace,
  { connectionOptions, namespace = 'default' }: ClientConnectConfig,
  lease?: ServerLease,
): Promise<Server> {
  const { Client, Connection, isRetryableError, makeGrpcRetryInterceptor } = await import(
    '@temporalio/client'
  );
  // The SDK's retry throws from a timer if its channel has closed meanwhile, so closing waits for the last one.
  let [isClosing, lastRetryAt] = [false, 0];
  const retryInterceptor = makeGrpcRetryInterceptor({
    retryableDecider: (attempt, status) => !isClosing && attempt < MAX_ATTEMPTS && isRetryableError(status),
    delayFunction() {
      lastRetryAt = Date.now() + RETRY_DELAY_MS;
      return RETRY_DELAY_MS;
    },
  });
  const connection = await Connection.connect({
    ...connectionOptions,
    interceptors: [retryInterceptor],
  }).catch(async (error) => {
    await lease?.release();
    throw new Error(
      `Cannot reach the Temporal server at ${connectionOptions.address}: ${getErrorMessage(error.cause ?? error)}`,
    );
  });
  const close = async (): Promise<void> => {
    isClosing = true;
    await sleep(Math.max(0, lastRetryAt + 20 - Date.now()));
    await connection.close();
    await lease?.release();
  };
  const ui = lease?.uiUrl ?? process.env.CRASHCART_TEMPORAL_UI;
  return {
    workspace,
    client: new Client({ connection, namespace }),
    connectionOptions,
    namespace,
    ui,
    lease,
    close,
  };
}

const connectLocally = (workspace: Workspace, lease: ServerLease): Promise<Server> =>
  connectToServer(workspace, { connectionOptions: { address: lease.address } }, lease);

/** Connects, starting the workspace's own server if no other is named. */
export async function openServer(
  workspace: Workspace,
  onNotice: (line: string) => void = () => {},
): Promise<Server> {
  const config = await loadServerConfig();
  if (config) return connectToServer(workspace, config);
  // The client takes about as long to load as the server takes to boot.
  const [lease] = await Promise.all([leaseLocalServer(workspace, onNotice), import('@temporalio/client')]);
  return connectLocally(workspace, lease);
}

/** Connects only if a server is named or the workspace's own is running. */
export async function joinServer(workspace: Workspace): Promise<Server | undefined> {
  const config = await loadServerConfig();
  if (config) return connectToServer(workspace, config);
  const lease = await joinLocalServer(workspace);
  return lease && connectLocally(workspace, lease);
}
