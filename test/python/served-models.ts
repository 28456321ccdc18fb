// Requires Python, so `npm test` excludes it. scripts/audit-python-models.sh runs it.

import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import getPort from 'get-port';
import { admissionsCohort, NUMERIC_COLUMNS, readModelFixtures } from '../importers/support.ts';
import { runStudyCommand } from '../support/cli.ts';
import { readDocsBlocks } from '../support/docs.ts';
import { createTempDirectory } from '../support/helpers.ts';

const getBinDirectory = (environment) => resolve(process.env.CRASHCART_PEERS ?? '.peers', environment, 'bin');
const directory = createTempDirectory({
  ...readModelFixtures('development.csv', 'admissions.csv'),
  'export.py': readDocsBlocks('imported-models.md', 'python')[0],
  'serve.py': readDocsBlocks('imported-models.md', 'python')[1],
});
const env = {
  ...process.env,
  PATH: getBinDirectory('mlflow') + delimiter + process.env.PATH,
  MLFLOW_DISABLE_TELEMETRY: 'true',
};
const runPython = (environment, script) =>
  execFileSync(join(getBinDirectory(environment), 'python'), [script], { cwd: directory, env });

describe('models that Python serves', function () {
  this.timeout(600_000);
  let server;
  // MLflow starts its server as a subprocess, so the whole process group is killed.
  after(() => server?.exitCode === null && process.kill(-server.pid));

  async function startMlflow() {
    const port = await getPort({ host: '127.0.0.1' });
    const args = [
      'models',
      'serve',
      '-m',
      'served',
      '--host',
      '127.0.0.1',
      '--port',
      `${port}`,
      '--env-manager',
      'local',
    ];
    server = spawn(join(getBinDirectory('mlflow'), 'mlflow'), args, {
      cwd: directory,
      env,
      detached: true,
      stdio: ['ignore', 'ignore', 'inherit'],
    });
    while (!(await fetch(`http://127.0.0.1:${port}/ping`).catch(() => undefined))?.ok) {
      assert.equal(server.exitCode, null, 'MLflow stopped.');
      await delay(500);
    }
    return `http://127.0.0.1:${port}/invocations`;
  }

  it("give the original's risks, and the same audit over HTTP and as a command", async () => {
    runPython('main', 'export.py');
    runPython('mlflow', fileURLToPath(new URL('save_models.py', import.meta.url)));
    const auditOptions = { threshold: 0.3, independent: true };
    const pipeline = {
      ...auditOptions,
      columns: [...NUMERIC_COLUMNS, 'ward', 'albumin'],
      reference: { path: join(directory, 'risks.csv'), id: 'encounter', tolerance: 1e-5 },
    };
    const models = [
      { ...pipeline, kind: 'http', url: await startMlflow() },
      {
        ...pipeline,
        kind: 'command',
        command: [join(getBinDirectory('mlflow'), 'python'), 'serve.py'],
        directory,
      },
      {
        ...auditOptions,
        kind: 'onnx',
        path: join(directory, 'vendor.onnx'),
        reference: { path: join(directory, 'reference.csv'), tolerance: 1e-5 },
      },
    ];
    const study = {
      cohort: admissionsCohort,
      models,
      responsiveness: {},
      policy: [{ metric: 'auroc', min: 0.75 }],
    };
    const { query, out } = await runStudyCommand(study, { files: readModelFixtures('admissions.csv') });

    console.table(await query('SELECT model, reference_rows, largest_reference_gap FROM imported_models'));
    assert.equal(JSON.parse(readFileSync(join(out, 'summary.json'), 'utf8')).verdict, 'pass');
    const [httpRows, commandRows] = await Promise.all(
      ['http', 'command'].map((model) =>
        query(`SELECT * EXCLUDE model FROM responsiveness WHERE model = '${model}'`),
      ),
    );
    assert.ok(httpRows.length > 0);
    assert.deepEqual(httpRows, commandRows);
  });
});
