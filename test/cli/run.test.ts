import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { computeAuroc } from '#lib/statistics/discrimination.ts';
import { dumpResults, runCrashcart, runStudyCommand } from '../support/cli.ts';
import { assertClose, createTempDirectory } from '../support/helpers.ts';

const study = {
  cohort: { format: 'synthetic-icu', size: 500 },
  instances: 2,
  models: [{ kind: 'logistic', calibration: 'isotonic' }],
};

describe('a pipeline run', () => {
  let run;
  let firstResults;
  const runAgain = (...args) => runCrashcart(run.directory, 'run', 'study.json', '--out', 'out', ...args);
  const listArtifacts = () => readdirSync(join(run.directory, '.crashcart/artifacts'));
  const getArtifactDirectory = (activityName) => {
    const { plan } = JSON.parse(readFileSync(join(run.out, 'manifest.json'), 'utf8'));
    return join(run.directory, '.crashcart/artifacts', plan.find((task) => task.step === activityName).key);
  };
  before(async () => {
    run = await runStudyCommand(study);
    firstResults = await dumpResults(run.out);
  });

  it("prints the report's path, shows progress in plain lines and fills a private directory", () => {
    assert.match(run.stdout, /^\S+report\.html\n$/);
    assert.match(run.stderr, /^100%, (\d+) of \1 steps/m);
    assert.ok(!run.stderr.includes('\u001b'));
    assert.equal(statSync(run.out).mode & 0o777, 0o700);
    for (const file of ['report.html', 'summary.json', 'manifest.json', 'models/logistic/2/predictor.json']) {
      assert.ok(existsSync(join(run.out, file)), file);
    }
  });

  it('splits 70/15/15, and reports the metrics of its own predictions', async () => {
    const sizes = await run.query(
      'SELECT count(*) AS records FROM predictions WHERE instance = 1 GROUP BY split ORDER BY split',
    );
    assertClose(
      sizes.map(({ records }) => records),
      [75, 350, 75],
      2,
    );

    const rows = await run.query("FROM predictions WHERE instance = 2 AND split = 'test'");
    const metrics = await run.query(
      "SELECT metric, value FROM performance WHERE instance = 2 AND split = 'test'",
    );
    const reported = Object.fromEntries(metrics.map(({ metric, value }) => [metric, value]));
    const events = rows.filter(({ label }) => label);
    assertClose(
      reported.auroc,
      computeAuroc(
        rows.map(({ score }) => score),
        rows.map(({ label }) => label),
      ),
    );
    assertClose(
      reported.sensitivity,
      events.filter(({ risk }) => risk >= reported.threshold).length / events.length,
    );
  });

  it('calibrates on the validation split, where mean isotonic risk then equals the event rate', async () => {
    const [{ gap }] = await run.query(
      "SELECT avg(risk) - avg(label) AS gap FROM predictions WHERE split = 'validation'",
    );
    assertClose(gap, 0, 1e-9);
  });

  it('answers SQL with numbers as numbers, over feature tables too, and cannot be changed by it', async () => {
    const counted = await runCrashcart(
      run.directory,
      'query',
      'out',
      'SELECT count(*) AS records, 0.5 AS half FROM features_table_mean',
      '--json',
    );
    assert.deepEqual(JSON.parse(counted.stdout), [{ records: 500, half: 0.5 }]);
    const refused = await runCrashcart(run.directory, 'query', 'out', 'DELETE FROM performance');
    assert.equal(refused.status, 2);
    assert.match(refused.stderr, /read-only/);
  });

  it('writes the rows of a query to a file that only its owner can read', async function () {
    if (process.platform === 'win32') this.skip();
    await runCrashcart(run.directory, 'query', 'out', "COPY (FROM predictions) TO 'rows.csv'");
    assert.equal(statSync(join(run.directory, 'rows.csv')).mode & 0o777, 0o600);
  });

  it('computes nothing when run again, and `check` says so', async () => {
    const existingArtifacts = listArtifacts();
    rmSync(run.out, { recursive: true });
    assert.equal((await runAgain()).status, 0);
    assert.deepEqual(listArtifacts(), existingArtifacts);
    assert.deepEqual(await dumpResults(run.out), firstResults);
    const { stdout } = await runCrashcart(run.directory, 'check', 'study.json');
    assert.match(stdout, /Records in the source +500/);
    assert.match(stdout, /Plan: (\d+) steps, \1 cached/);
  });

  it('recomputes a damaged artifact to the same results', async () => {
    writeFileSync(
      join(getArtifactDirectory('trainModel'), 'validation.json'),
      '{"format":1,"scores":[],"targets":[]}',
    );
    const rerun = await runAgain();
    assert.match(rerun.stderr, /was damaged, and will be recomputed/);
    assert.equal(rerun.status, 0);
    assert.deepEqual(await dumpResults(run.out), firstResults);
  });

  it('is verified by recomputing every task to the same bits, and damage is detected', async () => {
    const intact = await runCrashcart(run.directory, 'verify', '--sample', '99');
    assert.equal(intact.status, 0, intact.stdout + intact.stderr);
    assert.match(intact.stdout, /Recomputed "train logistic 1": the same bits/);

    writeFileSync(join(getArtifactDirectory('splitCohort'), 'split.json'), '{}');
    writeFileSync(join(run.out, 'summary.json'), '{}');
    const damaged = await runCrashcart(run.directory, 'verify', '--sample', '0');
    assert.equal(damaged.status, 3);
    assert.match(damaged.stdout, /was damaged[\s\S]*has changed since it was published/);

    const manifestPath = join(run.out, '.artifact.json');
    const manifestBytes = readFileSync(manifestPath);
    writeFileSync(manifestPath, '');
    assert.match(
      (await runCrashcart(run.directory, 'verify', '--sample', '0')).stdout,
      /0 of 1 results directories/,
    );
    writeFileSync(manifestPath, manifestBytes);
  });

  it("has `gc` reclaim a superseded study's work and keep the current one's", async () => {
    const supersededArtifact = getArtifactDirectory('trainModel');
    writeFileSync(
      join(run.directory, 'study.json'),
      JSON.stringify({ name: 'test', ...study, models: ['naive-bayes'] }),
    );
    assert.equal((await runAgain()).status, 0);
    for (const key of listArtifacts()) utimesSync(join(run.directory, '.crashcart/artifacts', key), 0, 0);
    assert.match((await runCrashcart(run.directory, 'gc')).stdout, /Removed [1-9]\d* artifacts/);
    assert.equal(existsSync(supersededArtifact), false);
    assert.match(
      (await runCrashcart(run.directory, 'check', 'study.json')).stdout,
      /Plan: (\d+) steps, \1 cached/,
    );
  });
});

describe('a matrix', () => {
  it('labels each cohort and variant, and tests each model on the other cohort', async () => {
    const cohorts = [300, 400].map((size) => ({ format: 'synthetic-icu', name: `icu-${size}`, size }));
    const { query, out } = await runStudyCommand({
      instances: 1,
      models: ['naive-bayes'],
      matrix: { cohorts, transfer: true },
    });
    const rows = await query(
      `SELECT cohort, settings->>'trained_on' AS source, count(*) AS records
       FROM predictions JOIN variants USING (variant) GROUP BY ALL ORDER BY ALL`,
    );
    assert.deepEqual(
      rows.map(({ cohort, source }) => [cohort, source]),
      [
        ['icu-300', 'icu-400'],
        ['icu-300', null],
        ['icu-400', 'icu-300'],
        ['icu-400', null],
      ],
    );
    assertClose(
      rows.map(({ records }) => records),
      [45, 300, 60, 400],
      1,
    );
    assert.deepEqual(readdirSync(join(out, 'models')), ['icu-300', 'icu-400']);
  });
});

describe('bad input', () => {
  const cohort = {
    format: 'table',
    path: 'rows.csv',
    outcome: { column: 'died', event: 1 },
    features: ['age'],
  };
  const survivors = `age,died\n${Array.from({ length: 60 }, (_, row) => `${20 + row},0`).join('\n')}\n`;
  const cases = {
    'a bad study': [{ ...study, modles: [] }, {}, /Did you mean "models"/],
    'a missing file': [{ cohort }, {}, /rows\.csv/],
    'a one-class outcome': [{ cohort, models: ['logistic'] }, { 'rows.csv': survivors }, /outcome|event/],
    "someone else's results directory": [
      study,
      { 'out/thesis.docx': '' },
      /thesis\.docx, which crashcart did not write/,
    ],
  };
  for (const [description, [invalidStudy, files, message]] of Object.entries(cases)) {
    it(`exits 2 for ${description}, with no stack trace and no results`, async () => {
      const { stderr, stdout, out } = await runStudyCommand(invalidStudy, { files, status: 2 });
      assert.match(stderr, message);
      assert.doesNotMatch(stderr, /^\s+at /m);
      assert.equal(stdout, '');
      assert.equal(existsSync(join(out, 'report.html')), false);
    });
  }

  it('exits 2 for a bad command line', async () => {
    for (const args of [
      ['rnu'],
      ['run'],
      ['run', 'absent.yaml'],
      ['run', 'a', '--jobs', 'two'],
      ['query', 'absent', 'SELECT 1'],
    ]) {
      assert.equal((await runCrashcart(createTempDirectory(), ...args)).status, 2, args.join(' '));
    }
  });
});
