import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { csvFormat, csvParse } from 'd3-dsv';
import { readSummary } from '#lib/report/summary-file.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { sigmoid } from '#lib/statistics/sigmoid.ts';
import { runCrashcart } from '../../support/cli.ts';
import { createTempDirectory } from '../../support/helpers.ts';

/** The admissions of 2024-01-01 to 2024-05-26. Those from Monday 2024-05-06 have no outcome, and `changeRow` applied. */
function createExtract(changeRow) {
  const random = createRandomStream('feed extract');
  return csvFormat(
    Array.from({ length: 147 * 12 }, (_, id) => {
      const admitted = new Date(Date.UTC(2024, 0, 1 + Math.floor(id / 12))).toISOString().slice(0, 10);
      const [creatinine, lactate] = [1, 1.6].map(
        (median) => +(median * Math.exp(0.4 * random.normal())).toFixed(2),
      );
      const score = sigmoid(creatinine + lactate - 5);
      const row = { id, admitted, creatinine, lactate, score, died: Number(random.uniform() < score) };
      return admitted < '2024-05-06' ? row : { ...row, died: '', ...changeRow(row) };
    }),
  );
}

const formulaModel = {
  name: 'vendor',
  kind: 'formula',
  scale: 'logit',
  equation: 'creatinine + lactate - 5',
  threshold: 0.2,
};

function createSeries(models, files, { cohort, ...otherKeys } = {}) {
  const study = {
    name: 'ward',
    cohort: {
      format: 'table',
      path: 'rows.csv',
      id: 'id',
      time: 'admitted',
      outcome: { column: 'died' },
      features: ['creatinine', 'lactate'],
      attributes: { creatinine: 'creatinine' },
      ...cohort,
    },
    ...otherKeys,
    models: models.map((model) => (model.threshold ? { ...model, independent: true } : model)),
    evaluation: { resamples: 200 },
    re_audit: { window: '90d', follow_up: '21d' },
  };
  const directory = createTempDirectory({ 'study.json': JSON.stringify(study), ...files });
  async function runAudit(date) {
    const outcome = await runCrashcart(directory, 'run', 'study.json', '--as-of', date, '--jobs', '1');
    const resultsDirectory = join(directory, 'results/ward-audits', date);
    const summary = await readSummary(resultsDirectory).catch(() => assert.fail(outcome.stderr));
    return { ...outcome, summary, readResult: (name) => readFileSync(join(resultsDirectory, name), 'utf8') };
  }
  return { directory, runAudit };
}

const createModelScript = (intercept) => `
  import { createInterface } from 'node:readline';
  for await (const line of createInterface({ input: process.stdin }))
    console.log(JSON.stringify(JSON.parse(line).data.map(([creatinine, lactate]) =>
      1 / (1 + Math.exp(-(${intercept}) - Math.min(creatinine, 9) - (lactate ?? 1.6))))));`;

describe('feed checks in a re-audit', () => {
  it('fails on a unit change in admissions without outcomes, and reports silent model updates', async () => {
    const { directory, runAudit } = createSeries(
      [
        formulaModel,
        { name: 'served', kind: 'command', command: [process.execPath, 'model.mjs'], threshold: 0.2 },
      ],
      {
        'rows.csv': createExtract(({ creatinine }) => ({ creatinine: Math.round(88.4 * creatinine) })),
        'model.mjs': createModelScript(-5),
      },
    );
    const first = await runAudit('2024-04-30');
    assert.equal(first.status, 0, first.stderr);
    assert.deepEqual([first.summary.feed_faults, first.summary.model_changes], [[], []]);

    writeFileSync(join(directory, 'model.mjs'), createModelScript(-4.9));
    const { status, stderr, summary, readResult } = await runAudit('2024-05-26');
    assert.deepEqual([status, summary.verdict, summary.complete], [1, 'fail', true]);
    assert.deepEqual(
      summary.feed_faults.map(({ variable, kind, week }) => [variable, kind, week]),
      [['creatinine', 'unit', '2024-05-06']],
    );
    assert.match(
      stderr,
      /Feed fault: Since the week of 2024-05-06, creatinine is about 88 times larger: µmol\/L\? Model vendor alerts on 100% of admissions in that time, against 1\d% before/,
    );
    assert.deepEqual(
      summary.model_changes.map(({ model }) => model),
      ['served'],
    );
    assert.match(stderr, /Model served has changed since the audit of 2024-04-30/);
    assert.match(readResult('report.html'), /Audit failed: the feed of creatinine is faulty/);
    assert.match(readResult('report.html'), /<ol class="actions" start="1"><li>Correct the data feed/);
    assert.match(readResult('junit.xml'), /<failure message="Since the week of 2024-05-06, creatinine/);
  });

  it('reports a fault that makes the model fail', async () => {
    const extract = createExtract(({ id }) => ({ lactate: '', died: id % 2 }));
    const { status, summary } = await createSeries([formulaModel], { 'rows.csv': extract }).runAudit(
      '2024-06-10',
    );
    assert.deepEqual([status, summary.verdict, summary.complete], [1, 'fail', false]);
    assert.deepEqual(
      summary.feed_faults.map(({ variable, kind, week }) => [variable, kind, week]),
      [['lactate', 'missing', '2024-05-06']],
    );
  });

  it('reports an absent column, text among numbers and an empty input of a frozen model', async () => {
    const rows = csvParse(createExtract(({ id }) => ({ died: Number(id % 8 === 0) }))).map((row) => ({
      ...row,
      age: 40 + (row.id % 47),
      urea: 3 + (row.id % 13),
      pulse: 60 + (row.id % 41),
    }));
    const { directory, runAudit } = createSeries(
      [{ kind: 'logistic' }],
      { 'rows.csv': csvFormat(rows.slice(0, 500)) },
      { cohort: { features: ['creatinine', 'lactate', 'age', 'urea', 'pulse'] } },
    );
    const training = await runCrashcart(directory, 'run', 'study.json', '--jobs', '1');
    assert.equal(training.status, 0, training.stderr);
    const faultyRows = rows.map(({ urea, ...row }) => ({
      ...row,
      lactate: '',
      creatinine: row.admitted >= '2024-05-06' && row.id % 2 ? 'see comment' : row.creatinine,
      age: row.id % 50 ? row.age : 'adult',
      // Unreadable cells of 10 patients or fewer are not a fault.
      pulse: row.id % 300 ? row.pulse : 'irregular',
    }));
    writeFileSync(join(directory, 'rows.csv'), csvFormat(faultyRows));
    const { status, stderr, summary } = await runAudit('2024-05-26');
    assert.deepEqual([status, summary.complete], [1, true], stderr);
    const faults = summary.feed_faults.toSorted((a, b) => a.variable.localeCompare(b.variable));
    assert.deepEqual(
      faults.map(({ variable, week }) => [variable, week]),
      [
        ['age', null],
        ['creatinine', '2024-05-06'],
        ['lactate', null],
        ['urea', null],
      ],
    );
    const expectedPatterns = [
      /^Some values of age are unreadable/,
      /creatinine is missing in 50% .*: text in place of numbers/,
      /^lactate is missing in 100% of admissions, against 0% in the training data/,
      /^The extract has no column for urea/,
    ];
    for (const [index, pattern] of expectedPatterns.entries()) assert.match(faults[index].text, pattern);
  });

  it('reports a score column that follows a new model', async () => {
    const extract = createExtract(({ creatinine, lactate }) => ({
      score: sigmoid(2 * lactate - creatinine - 4.6),
    }));
    const model = { name: 'vendor', kind: 'column', column: 'score', threshold: 0.2 };
    const { summary } = await createSeries([model], { 'rows.csv': extract }).runAudit('2024-05-26');
    assert.deepEqual(
      summary.model_changes.map(({ model, week }) => [model, week]),
      [['vendor', '2024-05-06']],
    );
  });

  it('reports a stuck channel, an absent channel and a stuck score log', async () => {
    const random = createRandomStream('feed measurements');
    const stays = csvParse(createExtract(() => ({}))).map((row) => ({
      ...row,
      admitted: `${row.admitted}T08:${10 + (Number(row.id) % 12)}:00Z`,
      end: 30,
      death_hour: row.died === '1' ? 30 : '',
    }));
    const measurements = stays.flatMap(({ id, admitted }) =>
      [1, 3, 5, 20].map((time) => {
        const value = 80 + (Number(id) % 20) + (admitted < '2024-05-06' ? random.integer(5) - 2 : 0);
        return { id, time, variable: 'hr', value, score: admitted < '2024-04-08' ? value / 200 : 0.45 };
      }),
    );
    const { runAudit } = createSeries(
      [
        { name: 'logged', kind: 'score-log', path: 'measurements.csv', record: 'id', threshold: 0.48 },
        {
          ...formulaModel,
          equation: 'hr / 50 + lactate - 5',
          missing: { lactate: 1.6, hr: 90 },
        },
      ],
      {
        'rows.csv': csvFormat(stays, ['id', 'admitted', 'end', 'died', 'death_hour']),
        'measurements.csv': csvFormat(measurements),
      },
      {
        cohort: {
          format: 'events',
          measurements: { path: 'measurements.csv', time: 'time', variable: 'variable', value: 'value' },
          window: 6,
          end: 'end',
          outcome: { column: 'died', time: 'death_hour' },
          features: ['hr', 'lactate'],
          attributes: {},
        },
        prediction: { every: 6, horizon: 24 },
      },
    );
    const { summary, stderr } = await runAudit('2024-05-26');
    assert.ok(summary.complete, stderr);
    assert.deepEqual(
      summary.feed_faults.map(({ variable, model, kind, week }) => [variable ?? model, kind, week]).sort(),
      [
        ['hr', 'stuck', '2024-05-06'],
        ['lactate', 'missing', null],
        ['logged', 'stuck', '2024-04-08'],
      ],
    );
  });
});
