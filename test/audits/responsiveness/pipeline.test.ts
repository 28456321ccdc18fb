import assert from 'node:assert/strict';
import { join } from 'node:path';
import { loadTrainedPredictor } from '#lib/learners/trained-predictor.ts';
import * as tables from '#lib/test-cases/tables.ts';
import { runStudyCommand } from '../../support/cli.ts';
import { assertClose } from '../../support/helpers.ts';
import { loadSplitCohort } from '../../test-cases/support.ts';

const cohort = { format: 'synthetic-icu', size: 500, split: { train: 0.5, validation: 0.2, test: 0.3 } };

describe('a run with responsiveness and repair', () => {
  let [query, outputDirectory] = [];
  before(async function () {
    this.timeout(300_000);
    ({ query, out: outputDirectory } = await runStudyCommand({
      cohort,
      instances: 2,
      models: [
        { kind: 'lstm', epochs: 2 },
        { kind: 'gradient-boosting', trees: 10, repair: 'cases' },
        { name: 'monotone', kind: 'gradient-boosting', trees: 10, repair: 'monotone' },
        { kind: 'news2', repair: 'guard' },
      ],
      responsiveness: {
        seeds: { count: 3 },
        single: { points: 1 },
        ramp: { points: 1, every: 8 },
        gradient: { seeds: 1 },
        transplant: { cases: 30, min_donors: 2 },
        search: { queries: 20 },
      },
      policy: [
        { metric: 'critical-patients-alerted', min: 0 },
        { metric: 'search-misses', max: 1 },
        { metric: 'critical-caught', min: 0, suite: 'synthetic' },
      ],
    }));
  });

  it('fills every table, and scores every model on the gradient cases', async () => {
    for (const { name } of Object.values(tables).filter(
      (table) => table.columns && table !== tables.notTestedTable,
    ))
      assert.equal((await query(`FROM ${name} LIMIT 1`)).length, 1, name);
    const suites = await query(
      "SELECT DISTINCT suite FROM responsiveness WHERE model = 'gradient-boosting' ORDER BY 1",
    );
    assert.deepEqual(
      suites.map(({ suite }) => suite),
      ['gcs', 'gradient', 'multi', 'ramp', 'single', 'transplant'],
    );
  });

  it('has an overall metric that equals the mean over the attributes of real episodes, from base records that are test survivors', async () => {
    const [{ headline, zones, trials, invalidRecordCount }] = await query(`
      SELECT value AS headline, trials,
        (SELECT avg(fraction) FROM (
          SELECT sum(caught) / sum(cases) AS fraction FROM responsiveness
          WHERE model = 'lstm' AND suite = 'transplant' GROUP BY attribute)) AS zones,
        (SELECT count(*) FROM responsiveness_seeds
          WHERE record NOT IN (SELECT record FROM predictions WHERE split = 'test' AND label = 0)) AS invalidRecordCount
      FROM responsiveness_metrics WHERE model = 'lstm' AND suite = 'all' AND metric = 'critical-caught'`);
    assertClose(headline, zones);
    assert.deepEqual([trials, invalidRecordCount], [6, 0]);
  });

  it('evaluates rules on real critical patients, the search and the synthetic cases', async () => {
    const rows = await query("SELECT metric, value FROM policy WHERE model = 'news2' ORDER BY rule");
    assert.deepEqual(
      rows.map(({ metric }) => metric),
      ['critical-patients-alerted', 'search-misses', 'critical-caught'],
    );
    // A guard alerts on every patient whose present state is critical.
    assert.deepEqual([rows[0].value, rows[1].value], [1, 0]);
  });

  it('compares each repair with a baseline model that is excluded from the results', async () => {
    const models = await query(
      'SELECT DISTINCT model FROM performance UNION SELECT model FROM training_history ORDER BY 1',
    );
    assert.deepEqual(
      models.map(({ model }) => model),
      ['gradient-boosting', 'lstm', 'monotone', 'news2'],
    );
    const rows = await query(`
      SELECT after, (SELECT value FROM responsiveness_metrics m
        WHERE m.model = r.model AND suite = 'ramp' AND attribute = 'all' AND metric = r.metric) AS audited
      FROM repair_comparison r WHERE threshold = 'own' AND name = 'ramp' AND metric = 'critical-caught' AND model <> 'news2'`);
    assert.equal(rows.length, 2);
    for (const { after, audited } of rows) assertClose(after, audited);
    const leftOut = await query(
      "SELECT DISTINCT model, name FROM repair_comparison WHERE scope = 'left-out'",
    );
    assert.deepEqual(leftOut, [{ model: 'gradient-boosting', name: 'temperature' }]);
    const [guard] = await query(
      "FROM repair_comparison WHERE model = 'news2' AND threshold = 'own' AND name = 'single' AND metric = 'critical-caught'",
    );
    assert.ok(guard.after > guard.before + 0.3);
  });

  it('saves a repaired model that loads and predicts like any other', async () => {
    const data = await loadSplitCohort(cohort);
    for (const model of ['gradient-boosting', 'monotone']) {
      const predictor = await loadTrainedPredictor(join(outputDirectory, 'models', model, '1'));
      const { score } = await predictor.predict(data.cohort.batch([0]));
      const [stored] = await query(
        `FROM predictions WHERE model = '${model}' AND instance = 1 AND record = '${data.cohort.ids[0]}'`,
      );
      assert.equal(score[0], stored.score);
    }
  });
});
