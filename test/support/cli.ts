import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { artifactManifestFile } from '#lib/storage/artifacts.ts';
import { queryRows, withDatabase } from '#lib/storage/database.ts';
import { checksumFiles } from '#lib/storage/files.ts';
import { queryResults } from '#lib/study/query.ts';
import { createTempDirectory } from './helpers.ts';

const mainPath = fileURLToPath(new URL('../../cli/main.ts', import.meta.url));

/** Starts the command in `directory`. `ended` resolves to its `{ status, stdout, stderr }`. */
export function startCrashcart(directory, args, env = {}) {
  const child = spawn(process.execPath, [mainPath, ...args], {
    cwd: directory,
    env: { ...process.env, ...env },
  });
  const status = new Promise((resolve) => child.on('exit', resolve));
  const ended = Promise.all([status, text(child.stdout), text(child.stderr)]);
  return { child, ended: ended.then(([status, stdout, stderr]) => ({ status, stdout, stderr })) };
}

export const runCrashcart = (directory, ...args) => startCrashcart(directory, args).ended;

/**
 * Runs a study (an object) through the command and a real Temporal server, in a new directory that also holds
 * `files`. `query(sql)` returns rows from its results, which are in `out`.
 */
export async function runStudyCommand(study, { files = {}, status = 0, args = [] } = {}) {
  const directory = createTempDirectory({
    'study.json': JSON.stringify({ name: 'test', ...study }),
    ...files,
  });
  const run = await runCrashcart(directory, 'run', 'study.json', '--out', 'out', ...args);
  assert.equal(run.status, status, run.stderr);
  const out = join(directory, 'out');
  return { ...run, directory, out, query: async (sql) => (await queryResults(out, sql)).rows };
}

/** Reads every row of every table and the checksum of every other file, to compare two results directories. */
export async function dumpResults(resultsDirectory) {
  const { files } = await artifactManifestFile.read(resultsDirectory);
  const { 'results.duckdb': databaseChecksum, ...dump } = await checksumFiles(
    resultsDirectory,
    Object.keys(files),
  );
  return withDatabase(
    { file: join(resultsDirectory, 'results.duckdb'), readOnly: true },
    async (connection) => {
      for (const { name } of await queryRows(connection, 'SHOW TABLES'))
        dump[name] = await queryRows(connection, `FROM ${name}`);
      return dump;
    },
  );
}

/** Polls until `getValue` returns a truthy value, and returns that value. */
export async function waitUntil(getValue) {
  for (const deadline = Date.now() + 110_000; Date.now() < deadline; await sleep(20)) {
    const value = await Promise.try(getValue).catch(() => undefined);
    if (value) return value;
  }
  assert.fail(`Never true: ${getValue}`);
}

/** Reads the process ids of a workspace's local server and its supervisor, and the server's port. */
export function readServerProcesses(directory) {
  const readServerFile = (file) =>
    JSON.parse(readFileSync(join(directory, '.crashcart/server', file), 'utf8'));
  const { pid, port } = readServerFile('server.json');
  return { server: pid, supervisor: readServerFile('guard.json').pid, port };
}

/** The history of every workflow that a server knows. */
export async function fetchAllHistories({ client }) {
  const histories = [];
  for await (const history of client.workflow.list().intoHistories()) histories.push(history);
  return histories;
}

let isRuntimeQuiet = false;

/** Replays histories against today's workflows, and gives the errors. */
export async function collectReplayErrors(histories) {
  const { DefaultLogger, Runtime, Worker } = await import('@temporalio/worker');
  if (!isRuntimeQuiet) Runtime.install({ logger: new DefaultLogger('ERROR') });
  isRuntimeQuiet = true;
  const workflowBundle = {
    codePath: fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url)),
  };
  const errors = [];
  for await (const { error } of Worker.runReplayHistories({ workflowBundle }, histories))
    if (error) errors.push(error);
  return errors;
}
