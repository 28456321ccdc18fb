import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { resolveSweep } from '#lib/audits/deployment/study-options.ts';
import { parseStudy } from '#lib/study/load.ts';
import { checkStudy } from '../../../client/check.ts';
import { readReport } from '../../report/support.ts';
import { runStudyCommand } from '../../support/cli.ts';
import { assertClose, createTempDirectory } from '../../support/helpers.ts';
import { generatePlantedLog } from './support.ts';

const { mitigationInput, severity, untreated } = generatePlantedLog({
  size: 6000,
  getHoldoutFraction: () => 0.25,
  getActionProbability: () => 0.5,
});
const { recorded, alert, shown, acted } = mitigationInput.log;
const lines = Array.from(severity, (rowSeverity, row) => [
  rowSeverity.toFixed(3),
  recorded[row],
  alert[row],
  shown[row],
  acted[row],
]);
const files = { 'extract.csv': ['x,died,alert,shown,acted', ...lines].join('\n') };
const cohort = {
  format: 'table',
  path: 'extract.csv',
  outcome: { column: 'died' },
  features: ['x'],
  log: { alert: 'alert', shown: 'shown', acted: 'acted' },
};

const vendor = {
  name: 'vendor',
  kind: 'formula',
  equation: 'x - 2',
  scale: 'logit',
  threshold: 0.15,
  independent: true,
};

describe('a run on the extract of a hospital with a live model', () => {
  let run;
  before(async function () {
    this.timeout(180_000);
    const models = ['logistic', { name: 'retrained', kind: 'logistic', mitigation: 'corrected' }, vendor];
    const deployment = { rates: [0.5], replicates: 2, intervals: 3, frozen_model: 'vendor' };
    run = await runStudyCommand({ cohort, instances: 1, models, deployment }, { files });
  });

  it('reports every arm, round, period and truth, with intervals', async () => {
    const arms = await run.query(`
      SELECT mitigation, count(*)::INTEGER AS cells, count(value)::INTEGER AS defined FROM deployment
      WHERE metric = 'specificity' AND scenario = 'retraining' AND model = 'logistic' AND outcome = 'died' GROUP BY 1 ORDER BY 1`);
    const expected = ['corrected', 'drop', 'fixed-alert-rate', 'never-retrained', 'none'];
    assert.deepEqual(
      arms,
      expected.map((mitigation) => ({ mitigation, cells: 32, defined: 32 })),
    );
    const [{ low, high }] = await run.query(`
      SELECT change_low AS low, change_high AS high FROM deployment_intervals WHERE metric = 'predicted-observed'
      AND mitigation = 'none' AND rate = 0.5 AND round = 2 AND period = 'prospective' AND truth = 'untreated'`);
    assert.ok(low < high && low + high < -0.2);
    assert.equal((await run.query('FROM deployment_holdout')).length, 7);
  });

  it('uses an imported model, at its configured threshold, as the never-retrained arm', async () => {
    const [{ value }] = await run.query(`
      SELECT DISTINCT value FROM deployment WHERE mitigation = 'never-retrained' AND metric = 'alert-rate'
      AND round = 2 AND period = 'prospective'`);
    const alerts = lines.slice(4000).filter(([rowSeverity]) => rowSeverity - 2 >= Math.log(0.15 / 0.85));
    assertClose(value, alerts.length / 2000);
  });

  it('notes the skipped scenarios, and that a model was already live', async () => {
    const notes = await run.query("SELECT scenario || ' ' || topic AS name FROM deployment_notes ORDER BY 1");
    assert.deepEqual(
      notes.map(({ name }) => name),
      [
        'concurrent skipped',
        'future-model skipped',
        'retraining already-live',
        'retraining ethics',
        'retraining no-follow-up',
        'retraining time-order',
      ],
    );
    const report = readFileSync(join(run.out, 'report.html'), 'utf8');
    for (const phrase of [
      'is not the truth',
      'Price of the holdout',
      'alerts avert',
      'counts as known at admission',
      'needs a second outcome',
      'Corrected by the holdout',
      'withheld at random',
      'A test of a uniform effect',
    ])
      assert.ok(report.includes(phrase), phrase);
  });

  it('flags the model that underestimates untreated risk, and not the corrected model', () => {
    const summary = readReport(run.out).getText('#summary');
    assert.match(summary, /allowing for treatment, logistic understates risk/);
    assert.doesNotMatch(summary, /overstates/);
  });

  it('corrects performance, and retrains a model that predicts untreated risk', async () => {
    const risk = untreated.reduce((sum, label) => sum + label, 0) / untreated.length;
    const [naive, retrained] = await run.query(
      'SELECT avg(risk) AS risk FROM predictions GROUP BY model ORDER BY model',
    );
    assert.ok(naive.risk < 0.75 * risk);
    assertClose(retrained.risk, risk, 0.15 * risk);
    const aurocRows = await run.query(
      "SELECT value FROM corrected_performance WHERE model = 'logistic' AND metric = 'auroc' ORDER BY method",
    );
    const [{ value }] = await run.query(
      "FROM performance WHERE model = 'logistic' AND metric = 'auroc' AND split = 'test'",
    );
    assertClose(aurocRows[1].value, value);
    assert.ok(aurocRows[0].value > value && aurocRows[2].value > value);
  });
});

describe("a study's deployment section", () => {
  const directory = createTempDirectory(files);
  const createStudy = (overrides) => parseStudy({ name: 'test', cohort, ...overrides }, directory);
  const runCheck = async (overrides) =>
    checkStudy(createStudy(overrides), { workspace: join(directory, 'workspace') });

  it('is rejected by check if the model, the rates or the cohort cannot support it', async () => {
    await assert.rejects(
      runCheck({ deployment: { model: 'adaboost', mitigations: ['corrected'] } }),
      /adaboost does not/,
    );
    await assert.rejects(
      runCheck({ deployment: { rates: [0.9], mitigations: ['weighting'] } }),
      /all are acted on/,
    );
    await assert.rejects(
      runCheck({ deployment: { scenarios: ['concurrent'] } }),
      /concurrent scenario cannot run/,
    );
    await assert.rejects(
      runCheck({ deployment: { rates: [0.75], effectiveness: 0.3 } }),
      /`rates` cannot exceed `effectiveness`/,
    );
    await assert.rejects(
      runCheck({ deployment: { model: 'lstm' } }),
      /`deployment\.model` reads measurements over time/,
    );
    const alertsOnly = { ...cohort, log: { alert: 'alert' } };
    await assert.rejects(
      runCheck({ cohort: alertsOnly, models: [{ kind: 'logistic', mitigation: 'weighting' }] }),
      /`acted`/,
    );
  });

  it("uses the paper's conditions under its protocol, unless the study overrides them", () => {
    const getSweep = (deployment, protocol) =>
      resolveSweep(createStudy({ deployment }).variants[0].studies[0].deployment, protocol);
    const { trainer, rates, mitigations, conditions } = getSweep({ concurrent: { coin_flips: 0 } }, 'paper');
    assert.deepEqual([trainer.kind, trainer.options.depth], ['gradient-boosting', 6]);
    assert.deepEqual(rates, [0, 0.05, 0.1, 0.2, 0.5, 0.75]);
    assert.deepEqual(mitigations, ['none', 'feature', 'drop']);
    assert.deepEqual(
      [conditions.reuse_held_out, conditions.feature_hours, conditions.concurrent.coin_flips],
      [true, 12, 0],
    );
    assert.deepEqual(getSweep({ rates: [1] }, 'default').mitigations, ['none', 'drop']);
  });
});
