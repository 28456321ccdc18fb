import assert from 'node:assert/strict';
import { listAssumedRates } from '#lib/policy/corrected.ts';
import { queryRuleEstimates } from '#lib/policy/estimates.ts';
import { computeAuroc } from '#lib/statistics/discrimination.ts';
import { withDatabase } from '#lib/storage/database.ts';
import { readReport } from '../../report/support.ts';
import { runStudyCommand } from '../../support/cli.ts';
import { assertClose } from '../../support/helpers.ts';
import { generatePlantedLog } from './support.ts';

const { mitigationInput, severity, untreated } = generatePlantedLog({
  size: 5000,
  getHoldoutFraction: () => 0.25,
  getActionProbability: () => 0.8,
});
const { recorded, alert, shown, acted } = mitigationInput.log;
const lines = Array.from(severity, (x, row) => [
  row,
  x,
  row % 2,
  recorded[row],
  alert[row],
  shown[row],
  acted[row],
  recorded[row] ? 5 : '',
  6,
]);
const files = {
  'extract.csv': ['id,x,ward,died,alert,shown,acted,hour,end', ...lines].join('\n'),
  'scores.csv': ['record,time,score', ...lines.map(([id, x]) => [id, 1, 1 / (1 + Math.exp(-x))])].join('\n'),
};
const baseCohort = { format: 'table', path: 'extract.csv', id: 'id', features: ['x'], keep: ['ward'] };
const matrix = (cohort) => ({
  cohorts: Object.entries({
    holdout: { alert: 'alert', shown: 'shown' },
    actions: { alert: 'alert', acted: 'acted', shown: undefined },
    alerts: { alert: 'alert', assumed_rates: [0.1, 0.6, 0.99] },
    unlogged: undefined,
  }).map(([name, log]) => ({ ...baseCohort, ...cohort, name, log })),
});
const untreatedAuroc = computeAuroc(severity, untreated);
const limit = untreatedAuroc - 0.04;

function assertAurocVerdicts(rows) {
  const byCohort = Object.fromEntries(rows.map((row) => [row.cohort, row]));
  assert.equal(byCohort.unlogged.passed, false);
  assert.equal(byCohort.holdout.passed, true);
  assert.ok(byCohort.holdout.lower < untreatedAuroc && untreatedAuroc < byCohort.holdout.upper);
  assert.match(byCohort.holdout.reason, /by the holdout/);
  assertClose(byCohort.actions.value, untreatedAuroc, 0.025);
  // The planted rate is 0.6 of all alerts, and 0.99 is impossible.
  assert.deepEqual([byCohort.alerts.passed, byCohort.alerts.inconclusive], [false, true]);
  assert.match(byCohort.alerts.reason, /10% of alerted outcomes.*another assumed rate/);
  assert.ok(byCohort.alerts.lower < limit && untreatedAuroc < byCohort.alerts.upper);
}

describe('a policy on a cohort with a log', () => {
  let run;
  before(async function () {
    this.timeout(180_000);
    const createModel = (name, equation) => ({
      name,
      kind: 'formula',
      equation,
      scale: 'logit',
      threshold: 0.15,
      independent: true,
    });
    const study = {
      matrix: matrix({ outcome: { column: 'died' } }),
      // `biased` fits the recorded outcomes, and `accurate` the untreated ones.
      models: [createModel('biased', '0.6 * x - 2.5'), createModel('accurate', '0.92 * x - 1.85')],
      evaluation: { resamples: 100 },
      policy: [
        { metric: 'auroc', model: 'accurate', min: limit },
        { metric: 'brier', model: 'accurate', minus: 'biased', max: 0 },
        { metric: 'predicted-to-observed', model: 'accurate', subgroup: 'ward', min: 0.8, max: 1.2 },
        { metric: 'auroc', model: 'accurate', min: 0.55 },
        { metric: 'alert-rate', model: 'accurate', max: 0.9 },
      ],
    };
    run = await runStudyCommand(study, { files, status: 1 });
  });
  const queryRule = (rule) => run.query(`FROM policy WHERE rule = ${rule} ORDER BY cohort, scope`);

  it('uses the corrected estimate, and is inconclusive if the assumed rates disagree', async () => {
    assertAurocVerdicts(await queryRule(1));
    assert.ok((await queryRule(4)).every(({ passed, inconclusive }) => passed && !inconclusive));
    assert.equal(new Set((await queryRule(5)).map(({ value }) => value)).size, 1);
    assert.match(readReport(run.out).getText('body'), /Corrected for treatment by the holdout/);
  });

  it('prefers the model of untreated risk in rules and in comparisons', async () => {
    const expected = [
      ['actions', true],
      ['alerts', false],
      ['holdout', true],
      ['unlogged', false],
    ];
    assert.deepEqual(
      (await queryRule(2)).map(({ cohort, passed }) => [cohort, passed]),
      expected,
    );
    const [actions, alerts, holdout, unlogged] = await run.query(
      "FROM comparisons WHERE metric = 'brier' ORDER BY cohort",
    );
    assert.ok(actions.upper < 0 && holdout.upper < 0 && unlogged.lower > 0);
    assert.match(alerts.reason, /Inconclusive/);
  });

  it('corrects each subgroup', async () => {
    const passedRows = (await queryRule(3)).filter(({ passed }) => passed);
    assert.deepEqual(
      passedRows.map(({ cohort }) => cohort),
      ['actions', 'actions', 'holdout', 'holdout'],
    );
  });

  it('reads the corrected estimates of a baseline that has only corrected_performance', () =>
    withDatabase({}, async (database) => {
      await database.run(`ATTACH '${run.out}/results.duckdb' AS source (READ_ONLY); COPY FROM DATABASE source TO memory;
        DETACH source; DROP TABLE corrected_estimates; DROP TABLE corrected_comparisons`);
      assert.deepEqual(await listAssumedRates(database), [0, 0.1, 0.6]);
      const estimates = await queryRuleEstimates(database, { metric: 'auroc', model: 'accurate' }, 0.1);
      for (const [index, { value }] of (await queryRule(1)).entries())
        assertClose(estimates[index].value, value);
    }));
});

describe('a policy on an hourly audit with a log', () => {
  it('uses the corrected estimate, and is inconclusive if the assumed rates disagree', async function () {
    this.timeout(180_000);
    const study = {
      matrix: matrix({ end: 'end', outcome: { column: 'died', time: 'hour' } }),
      prediction: {},
      models: [{ kind: 'score-log', path: 'scores.csv', threshold: 0.5, independent: true }],
      policy: [{ metric: 'auroc-per-stay', min: limit }],
    };
    const { query } = await runStudyCommand(study, { files, status: 1 });
    assertAurocVerdicts(await query('FROM policy'));
  });
});
