// Starts a private PostgreSQL server on loopback for the tests in this directory.
import { execFileSync } from 'node:child_process';
import { chownSync, existsSync, globSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import getPort from 'get-port';
import pg from 'pg';
import which from 'which';

export const CONNECTION = { env: 'CRASHCART_TEST_DATABASE' };
export const USER_NAME = 'warehouse_owner';
export const PASSWORD = 'test-password-7f3a';
const NOBODY_ID = 65534;

function findBinDirectory() {
  const [initdbPath] = [
    process.env.POSTGRES_BIN && join(process.env.POSTGRES_BIN, 'initdb'),
    ...globSync('/usr/lib/postgresql/*/bin/initdb'),
    which.sync('initdb', { nothrow: true }),
  ].filter((path) => path && existsSync(path));
  if (!initdbPath) throw new Error('initdb was not found. Install PostgreSQL, or set POSTGRES_BIN.');
  return dirname(initdbPath);
}

/** Adds hooks that run a server for the enclosing `describe`. The result has its `url`, its `directory` and a connected `client`. */
export function usePostgresServer() {
  const server = {};
  // PostgreSQL refuses to run as root.
  const identity = process.getuid?.() === 0 ? { uid: NOBODY_ID, gid: NOBODY_ID } : {};
  let directory;
  const runProgram = (name, ...args) =>
    execFileSync(join(findBinDirectory(), name), ['-D', 'data', ...args], { cwd: directory, ...identity });

  before(async () => {
    directory = mkdtempSync(join(tmpdir(), 'crashcart-postgres-'));
    if (identity.uid) chownSync(directory, NOBODY_ID, NOBODY_ID);
    writeFileSync(join(directory, 'password'), PASSWORD);
    runProgram(
      'initdb',
      '-U',
      USER_NAME,
      '--pwfile=password',
      '-A',
      'scram-sha-256',
      '-E',
      'UTF8',
      '--no-locale',
      '-N',
    );
    const port = await getPort({ host: '127.0.0.1' });
    // The output formats differ from the defaults, as they may on a hospital's server.
    const settings = [
      ...[`port=${port}`, 'listen_addresses=127.0.0.1', 'unix_socket_directories=', 'fsync=off'],
      ...['TimeZone=Asia/Kolkata', 'DateStyle=German', 'IntervalStyle=sql_standard', 'extra_float_digits=-3'],
    ];
    runProgram(
      'pg_ctl',
      'start',
      '-w',
      '-l',
      'log',
      '-o',
      settings.map((setting) => `-c ${setting}`).join(' '),
    );
    server.directory = directory;
    server.url = `postgresql://${USER_NAME}:${PASSWORD}@127.0.0.1:${port}/postgres`;
    server.client = new pg.Client(server.url);
    await server.client.connect();
  });
  beforeEach(() => {
    process.env[CONNECTION.env] = server.url;
  });
  after(async () => {
    await server.client?.end();
    if (existsSync(join(directory, 'data', 'postmaster.pid')))
      runProgram('pg_ctl', 'stop', '-m', 'immediate');
    rmSync(directory, { recursive: true, force: true });
  });
  return server;
}
