import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { csvFormat, csvParse } from 'd3-dsv';
import { CASE_ID_COLUMN } from '#lib/importers/scores.ts';
import { getParquetScanSql, queryRows, withDatabase } from '#lib/storage/database.ts';
import { listFiles } from '#lib/storage/files.ts';
import { openWorkspace } from '#lib/storage/workspace.ts';
import { parseStudy } from '#lib/study/load.ts';
import { predictFile } from '#lib/study/predict.ts';
import { queryResults } from '#lib/study/query.ts';
import { resolveQueries } from '#lib/study/snapshots.ts';
import { exportCases } from '../../client/cases.ts';
import { checkStudy } from '../../client/check.ts';
import { prepareRun } from '../../client/run.ts';
import { runCrashcart } from '../support/cli.ts';
import { createTempDirectory } from '../support/helpers.ts';
import { CONNECTION, PASSWORD, usePostgresServer } from './support.ts';

const createPath = (query) => ({ connection: CONNECTION, query });
const createStudy = (path, cohortKeys = {}, studyKeys = {}) => ({
  name: 'ward',
  cohort: {
    format: 'table',
    path,
    id: 'id',
    time: 'admitted',
    outcome: { column: 'died' },
    features: ['age', 'lactate'],
    ...cohortKeys,
  },
  models: ['logistic'],
  instances: 1,
  ...studyKeys,
});

describe('a study that reads PostgreSQL', () => {
  const server = usePostgresServer();
  const staysPath = createPath('SELECT * FROM stays');
  before(() =>
    server.client.query(`CREATE TABLE stays AS
      SELECT 9007199254740000 + 3 * n AS id, timestamp '2024-01-01 08:30' + n * interval '25 h' AS admitted,
        20 + n * 37 % 70 AS age, nullif(n * 13 % 41, 0) / 10.0 AS lactate, n * 37 % 70 + n * 11 % 50 > 80 AS died,
        interval '36 h' AS follow_up
      FROM generate_series(1, 400) n ORDER BY md5(n::text)`),
  );

  async function resolveStudy(study, reAudit) {
    const workspace = await openWorkspace(createTempDirectory());
    const file = await resolveQueries(workspace, { ...parseStudy(study, '.'), reAudit });
    return file.variants[0].studies[0];
  }
  const readSnapshot = ({ location }) =>
    withDatabase({}, (database) => queryRows(database, `FROM ${getParquetScanSql(location)}`));

  it('resumes without the database, matches a CSV export, stores no password, and queries again once finished', async () => {
    const { rows } = await server.client.query(
      "SELECT id, to_char(admitted, 'YYYY-MM-DD HH24:MI') AS admitted, age, lactate, died FROM stays ORDER BY id",
    );
    const directory = createTempDirectory({
      'sql.json': JSON.stringify(createStudy(staysPath)),
      'file.json': JSON.stringify(createStudy('stays.csv')),
      'stays.csv': csvFormat(rows),
    });
    const runCommand = (name) => runCrashcart(directory, 'run', `${name}.json`, '--out', name, '--jobs', '1');
    await prepareRun(join(directory, 'sql.json'), {
      workspace: join(directory, '.crashcart'),
      out: join(directory, 'sql'),
    });

    delete process.env[CONNECTION.env];
    const resumed = await runCommand('sql');
    assert.equal(resumed.status, 0, resumed.stderr);
    assert.match(resumed.stderr, /Resuming an unfinished run with the database snapshot/);
    assert.match((await runCommand('sql')).stderr, /environment variable is not set/);

    process.env[CONNECTION.env] = server.url;
    for (const name of ['sql', 'file']) assert.equal((await runCommand(name)).status, 0);
    const readPredictions = async (name) =>
      (await queryResults(join(directory, name), 'FROM predictions ORDER BY ALL')).rows;
    assert.ok((await readPredictions('sql')).length > 50);
    assert.deepEqual(await readPredictions('sql'), await readPredictions('file'));
    const [sqlScores, fileScores] = await Array.fromAsync(['sql.json', 'file.json'], (name) =>
      predictFile(join(directory, 'sql'), join(directory, name)),
    );
    assert.deepEqual(sqlScores, fileScores);
    for (const file of await listFiles(directory)) {
      // The Temporal server may delete its files while it shuts down.
      const bytes = await readFile(join(directory, file)).catch(() => '');
      assert.ok(!bytes.includes(PASSWORD), file);
    }

    // A run that had nothing left to do must not look unfinished.
    delete process.env[CONNECTION.env];
    assert.equal((await runCommand('sql')).status, 2);
  });

  it('reads current rows in each check, and typed intervals as durations', async () => {
    await server.client.query('CREATE TABLE current_stays AS TABLE stays');
    const outcome = { column: 'died', time: 'follow_up', horizon: 36.5, competing: [false] };
    const study = parseStudy(createStudy(createPath('TABLE current_stays'), { outcome }), '.');
    const workspace = createTempDirectory();
    const readCounts = async () => (await checkStudy(study, { workspace })).cohorts[0].flow.at(-1);
    const { rowCount: deathCount } = await server.client.query('SELECT FROM stays WHERE died');
    assert.partialDeepStrictEqual(await readCounts(), { records: 400, events: deathCount });
    await server.client.query('DELETE FROM current_stays WHERE id = 9007199254740999');
    assert.equal((await readCounts()).records, 399);
  });

  it('exports cases before their table of scores exists, and then reads that table', async () => {
    const model = {
      kind: 'scores',
      path: createPath('TABLE returned_scores'),
      threshold: 0.5,
      independent: true,
    };
    const study = parseStudy(createStudy(staysPath, {}, { models: [model] }), '.');
    const [workspace, out] = [createTempDirectory(), join(createTempDirectory(), 'cases.csv')];
    await exportCases(study, { workspace, out });
    const caseIds = [...new Set(csvParse(await readFile(out, 'utf8')).map((row) => row[CASE_ID_COLUMN]))];
    await server.client.query(
      `CREATE TABLE returned_scores AS SELECT id AS ${CASE_ID_COLUMN}, n % 97 / 100.0 AS score
       FROM unnest($1::text[]) WITH ORDINALITY AS cases(id, n)`,
      [caseIds],
    );
    assert.equal((await checkStudy(study, { workspace })).cohorts[0].flow.at(-1).records, 400);
  });

  it("binds a re-audit's dates, allowing for the outcome's horizon", async () => {
    const path = createPath('SELECT :window_start AS window_start, :as_of AS as_of');
    const outcome = { column: 'died', time: 'follow_up', horizon: 10, time_unit: 'days' };
    const study = createStudy(path, { outcome }, { re_audit: { window: '20d', follow_up: '5d' } });
    const { cohort } = await resolveStudy(study, { asOf: '2025-03-31' });
    assert.deepEqual(await readSnapshot(cohort.path), [
      { window_start: new Date('2025-03-01'), as_of: new Date('2025-04-01') },
    ]);
  });

  it('runs all its queries in one transaction', async () => {
    const sql = 'SELECT now()::text AS started';
    const measurements = { path: createPath(`${sql} -- measurements`), id: 'id', time: 'time' };
    const { cohort } = await resolveStudy(
      createStudy(createPath(sql), { format: 'events', measurements, window: 24 }),
    );
    assert.deepEqual(await readSnapshot(cohort.measurements.path), await readSnapshot(cohort.path));
  });

  it('refuses to take the order of unordered rows as time', async () => {
    const study = createStudy(staysPath, { time: undefined }, { deployment: {} });
    await assert.rejects(resolveStudy(study), /no ORDER BY.*Set `time`/);
  });

  it('stores nothing if the connection is lost after some rows', async () => {
    const query =
      'SELECT n, CASE WHEN n = 25000 THEN pg_terminate_backend(pg_backend_pid()) END FROM generate_series(1, 50000) n';
    const measurements = { path: createPath(query), id: 'id', time: 'time' };
    const study = parseStudy(createStudy(staysPath, { format: 'events', measurements, window: 24 }), '.');
    const workspace = createTempDirectory();
    await assert.rejects(checkStudy(study, { workspace }), {
      name: 'Error',
      message: /connection failed or was lost/,
    });
    for (const subdirectory of ['artifacts', 'attempts'])
      assert.deepEqual(readdirSync(join(workspace, subdirectory)), []);
  });
});
