import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { csvFormat, csvParse } from 'd3-dsv';
import { extract } from 'tar';
import { loadEncoder } from '#lib/features/encoders.ts';
import { predictFile } from '#lib/study/predict.ts';
import { queryResults } from '#lib/study/query.ts';
import { runStudyCommand } from '../support/cli.ts';
import { startExplorer } from '../support/explorer.ts';
import { assertClose, createTempDirectory, getFixturePath } from '../support/helpers.ts';

const COMMAND_SOURCE = `
  import { writeFileSync } from 'node:fs';
  import { createInterface } from 'node:readline';
  writeFileSync('started', '');
  for await (const line of createInterface({ input: process.stdin }))
    console.log(JSON.stringify(JSON.parse(line).data.map(([age]) => (age ?? 0) / 200)));`;

describe('the explorer', () => {
  let run;
  let explorer;
  let info;
  const findVariable = (label) => info.variables.findIndex((variable) => variable.label === label);
  const scoreRecord = async (patient, edits = {}) =>
    Object.fromEntries(
      (await explorer.call('scorePatient', { patient, edits })).map((row) => [row.model, row]),
    );
  before(async () => {
    const study = {
      cohort: { format: 'synthetic-icu', size: 700 },
      instances: 1,
      models: [
        { name: 'plain', kind: 'lstm', epochs: 2 },
        { name: 'repaired', kind: 'lstm', epochs: 2, repair: 'offset' },
        'news2',
        {
          name: 'vendor',
          kind: 'command',
          command: [process.execPath, 'score.mjs'],
          columns: ['age'],
          threshold: 0.4,
          independent: true,
        },
      ],
      responsiveness: { suites: ['single', 'search'], seeds: { count: 12 }, search: { queries: 100 } },
      evaluation: { resamples: 100 },
    };
    run = await runStudyCommand(study, { files: { 'score.mjs': COMMAND_SOURCE } });
    for (const path of ['.crashcart', 'started']) rmSync(join(run.directory, path), { recursive: true });
    explorer = await startExplorer(run.directory, ['out']);
    info = await explorer.call('describeScope');
  });
  after(async () => assert.equal(await explorer?.stop(), 0));

  it('listens on loopback, and refuses a request without its token or with another Host', async () => {
    const { origin, pathname, hostname, port } = new URL(explorer.url);
    const getStatus = async (path, headers = {}) => {
      const [response] = await once(get(origin + path, { headers }), 'response');
      return response.resume().statusCode;
    };
    assert.equal(hostname, '127.0.0.1');
    assert.equal(await getStatus(pathname), 200);
    for (const path of ['/', '/style.css', `${pathname.slice(0, -2)}x/`, '/listScopes'])
      assert.equal(await getStatus(path), 403, path);
    assert.equal(await getStatus(pathname, { host: `rebound.example:${port}` }), 403);
    assert.equal(await getStatus(`${pathname}%2e%2e%2fmanifest.json`), 404);
  });

  it("gives the audit's risks, with the unrepaired model beside the repaired one", async () => {
    const { items } = await explorer.call('listCases', { query: { kind: 'patients', model: 'plain' } });
    for (const { id } of items.slice(0, 5)) {
      const scores = await scoreRecord(await explorer.call('getPatient', { id }));
      for (const { model, risk, priority } of await run.query(
        `FROM predictions WHERE record = '${id}' AND model <> 'vendor'`,
      ))
        assertClose([scores[model].score.risk, scores[model].score.priority], [risk, priority], 1e-12);
      assert.deepEqual(scores.repaired.unrepaired, scores.plain.score);
    }
  });

  it("gives `predict`'s risks for a typed-in patient, with an impossible reading dropped", async () => {
    const [hours, values] = [
      [40, 44, 46, 47],
      [80, 150, 9999, 155],
    ];
    const paths = ['new.csv', 'vitals.csv'].map((name) => join(run.directory, name));
    writeFileSync(paths[0], 'id\na\n');
    writeFileSync(
      paths[1],
      csvFormat(
        hours.map((hour, index) => ({ id: 'a', hour, variable: 'heart-rate', value: values[index] })),
      ),
    );
    const emptyPatient = { title: '', cleaned: info.variables.map(() => ({ hours: [], values: [] })) };
    const { score } = (await scoreRecord(emptyPatient, { [findVariable('Heart rate')]: { hours, values } }))
      .repaired;
    const { records } = await predictFile(run.out, paths[0], { model: 'repaired', measurements: [paths[1]] });
    assert.deepEqual(
      [score.risk, score.priority, score.alert],
      [records[0].risk, records[0].priority, records[0].alert],
    );
    assert.ok(score.priority > score.risk);
  });

  it("rebuilds the search's worst cases, and lists the cases behind a finding", async () => {
    const searches = await run.query(
      "SELECT priority FROM search_misses WHERE model = 'repaired' ORDER BY priority",
    );
    const { items } = await explorer.call('listCases', { query: { kind: 'search', model: 'repaired' } });
    const priorities = await Array.fromAsync(
      items,
      async ({ patient }) => (await scoreRecord(patient)).repaired.score.priority,
    );
    assert.ok(searches.length > 0);
    assertClose(
      priorities,
      searches.map(({ priority }) => priority),
      1e-9,
    );

    const { query } = (await explorer.call('listFindings')).findings.find(
      (finding) => finding.query?.kind === 'test-cases' && finding.query.model === 'plain',
    );
    const [{ count }] = await run.query(`SELECT sum(cases)::INTEGER AS count FROM responsiveness
      WHERE model = 'plain' AND suite = '${query.suite}' AND attribute = '${query.attribute}' AND zone = '${query.zone}'`);
    assert.equal((await explorer.call('listCases', { query })).total, count);
  });

  it('shows the subgroups that the report pools', async () => {
    const [{ count }] = await run.query(
      "SELECT count(DISTINCT subgroup) AS count FROM subgroup_performance WHERE model = 'plain' AND \"grouping\" = 'age'",
    );
    const { markup } = await explorer.call('renderSubgroups', { model: 'plain', grouping: 'age' });
    assert.ok(count < 4);
    assert.equal(markup.match(/<th scope="row">age: /g).length, 4);
    assert.doesNotMatch(markup, />hidden</);
  });

  it('starts a command only when asked to', async () => {
    const patient = await explorer.call('getPatient', {
      id: (await run.query('SELECT min(record) AS id FROM predictions'))[0].id,
    });
    const edits = { [findVariable('Age')]: { hours: [0], values: [90] } };
    assert.match((await scoreRecord(patient, edits)).vendor.reason, /Starting it runs .*score\.mjs/);
    assert.ok(!existsSync(join(run.directory, 'started')));
    await explorer.call('startModel', { model: 'vendor' });
    assert.equal((await scoreRecord(patient, edits)).vendor.score.risk, 0.45);
  });
});

describe('the explorer on results of release 0.1.0', () => {
  it('scores a typed-in patient as that release did, and shows findings, subgroups and comparisons', async () => {
    const directory = createTempDirectory();
    await extract({ file: getFixturePath('releases/0.1.0.tar.gz'), cwd: directory });
    const explorer = await startExplorer(directory, ['results/stored']);
    try {
      const { variables, hasCohort } = await explorer.call('describeScope');
      const [row] = csvParse(readFileSync(join(directory, 'rows.csv'), 'utf8'));
      const { layout } = await loadEncoder(join(directory, 'results/stored/models/logistic/1'));
      const cleaned = layout.staticFeatures.map(({ name }, index) => ({
        hours: [0],
        values: [
          variables[index].levels?.find(({ label }) => label === row[name]).value ?? Number(row[name]),
        ],
      }));
      const [{ model, score }] = await explorer.call('scorePatient', {
        patient: { title: '', cleaned },
        edits: {},
      });
      const { rows } = await queryResults(
        join(directory, 'results/stored'),
        `FROM predictions WHERE model = '${model}' ORDER BY record::INTEGER LIMIT 1`,
      );
      assertClose(score.risk, rows[0].risk, 1e-6);
      assert.equal(hasCohort, false);
      assert.ok((await explorer.call('listFindings')).findings.length > 0);
      assert.ok((await explorer.call('renderSubgroups', { model })).markup);
      const models = ['logistic', 'mlp'].map((name) => ({ scope: 0, model: name }));
      assert.match((await explorer.call('renderComparison', { models })).markup, /Who alerts/);
    } finally {
      await explorer.stop();
    }
  });
});
