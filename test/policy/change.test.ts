import assert from 'node:assert/strict';
import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { measurePerformance } from '#lib/evaluation/performance.ts';
import { queryChanges } from '#lib/policy/change.ts';
import { addProportionInterval, applyChangeBudget } from '#lib/policy/change-evidence.ts';
import { evaluateRule, recordPolicy } from '#lib/policy/verdict.ts';
import { listModelPoints } from '#lib/report/trend/charts.ts';
import { queryRows, withDatabase } from '#lib/storage/database.ts';
import { addAbsentColumns } from '#lib/storage/earlier-results.ts';
import { criticalPatientsTable, responsivenessMetricsTable } from '#lib/test-cases/tables.ts';
import { assertClose } from '../support/helpers.ts';

/** Creates the tables that a rule on performance reads. Two records are censored if `censoringTopic` is set. */
async function createResults(database, { metrics, censoringTopic }) {
  const labels = "'a' AS cohort, '' AS variant";
  const metricRows = Object.entries(metrics).map(([metric, value]) => `('${metric}', ${value}::DOUBLE)`);
  await database.run(`
    CREATE TABLE performance AS SELECT ${labels}, 'm' AS model, 1 AS instance, 'test' AS split, * FROM (VALUES ${metricRows}) AS t(metric, value);
    CREATE TABLE performance_intervals AS SELECT *, value - 0.1 AS lower, value + 0.1 AS upper, NULL::VARCHAR AS reason, 98 AS records, 20 AS events FROM performance;
    CREATE TABLE variants AS SELECT '' AS variant, '{}'::JSON AS settings;
    CREATE TABLE cohort_notes AS SELECT ${labels}, '${censoringTopic}' AS topic;
    CREATE TABLE cohort_flow AS SELECT ${labels}, * FROM (VALUES (0, 'Records in the source', 100), (1, 'Censored before 5 years', ${censoringTopic ? 98 : 100})) AS t(position, step, records)`);
}

const queryChange = (metric, baselineResults, currentResults) =>
  withDatabase({}, (baseline) =>
    withDatabase({}, async (current) => {
      await createResults(baseline, baselineResults);
      await createResults(current, currentResults);
      return (await queryChanges(baseline, current, { metric, change_from: 'baseline', min: -0.05 }))[0];
    }),
  );

describe('the two definitions of AUPRC', () => {
  const current = { metrics: { auprc: 0.3, 'auprc-trapezoid': 0.5 } };

  it('give a constant score the event rate, and the trapezoid', () => {
    const score = new Float64Array(400).fill(0.05);
    const metrics = measurePerformance(
      { score, risk: score },
      score.map((_, row) => Number(row < 20)),
      0.1,
    );
    assertClose([metrics.auprc, metrics['auprc-trapezoid']], [0.05, 0.525]);
  });

  it('are never subtracted from each other', async () => {
    for (const metric of ['auprc', 'auprc-trapezoid'])
      assertClose((await queryChange(metric, { metrics: { auprc: 0.52 } }, current)).value, -0.02);
    assertClose(
      (await queryChange('auprc', { metrics: { auprc: 0.4, 'auprc-trapezoid': 0.5 } }, current)).value,
      -0.1,
    );
  });

  it('are separate series on the trend page', () => {
    const listMetrics = (metrics) =>
      listModelPoints({
        asOf: '2026-01-01',
        published: { summary: { models: [{ model: 'm', metrics }] } },
      }).map(({ metric }) => metric);
    assert.deepEqual(listMetrics({ auprc: {} }), ['auprc-trapezoid']);
    assert.deepEqual(listMetrics({ auprc: {}, 'auprc-trapezoid': {} }), ['auprc', 'auprc-trapezoid']);
  });
});

describe('a change under censoring', () => {
  const weighted = { metrics: { precision: 0.4 }, censoringTopic: 'censoring-weights' };

  it('is undefined if the baseline excluded censored records and the audit is weighted', async () => {
    const { value, reason } = await queryChange(
      'precision',
      { metrics: { precision: 0.6 }, censoringTopic: 'censoring' },
      weighted,
    );
    assert.equal(value, null);
    assert.match(reason, /re_audit\.baseline/);
  });

  it('is defined if the baseline is weighted or had no censored records', async () => {
    for (const censoringTopic of ['censoring-weights', undefined])
      assertClose(
        (await queryChange('precision', { metrics: { precision: 0.6 }, censoringTopic }, weighted)).value,
        -0.2,
      );
  });
});

describe('a baseline without real episodes', () => {
  const queryChangeFromRelease1 = (rule) =>
    withDatabase({}, (baseline) =>
      withDatabase({}, async (current) => {
        const labels =
          "'a' AS cohort, '' AS variant, 'm' AS model, 'all' AS attribute, 'all' AS zone, NULL AS lower, NULL AS upper";
        const metricsQuery = `SELECT ${labels}, 'critical-caught' AS metric, NULL AS reason, 90 AS seeds, * FROM`;
        for (const database of [baseline, current])
          await createResults(database, { metrics: { auroc: 0.8 } });
        await baseline.run(
          `CREATE TABLE responsiveness_metrics AS ${metricsQuery} (VALUES ('all', 0.9::DOUBLE), ('single', 0.75)) t(suite, value)`,
        );
        await current.run(`
          CREATE TABLE responsiveness_metrics AS ${metricsQuery}
            (VALUES ('all', 0.3::DOUBLE, 50, false), ('single', 0.5, NULL, false)) t(suite, value, donors, advisory);
          CREATE TABLE critical_patients AS SELECT ${labels}, true AS counted, 50 AS patients, 0.4::DOUBLE AS value`);
        await addAbsentColumns(baseline, [responsivenessMetricsTable, criticalPatientsTable]);
        return (await queryChanges(baseline, current, { change_from: 'baseline', min: -0.05, ...rule }))[0];
      }),
    );

  it('is compared only within a synthetic suite', async () => {
    assertClose((await queryChangeFromRelease1({ metric: 'critical-caught', suite: 'single' })).value, -0.25);
    assert.match((await queryChangeFromRelease1({ metric: 'critical-caught' })).reason, /cannot be compared/);
    assert.match(
      (await queryChangeFromRelease1({ metric: 'critical-patients-alerted' })).reason,
      /no such result/,
    );
  });
});

describe('a change in a subgroup', () => {
  const POOL = '(smaller groups)';
  /** Returns each check's verdict by subgroup, given each audit's AUROC by subgroup of `ward`. */
  const queryVerdicts = (subgroup, ...audits) =>
    withDatabase({}, (baseline) =>
      withDatabase({}, async (current) => {
        for (const [index, database] of [baseline, current].entries()) {
          await createResults(database, { metrics: { auroc: 0.8 } });
          const rows = Object.entries(audits[index]).map(([name, value]) => `('${name}', ${value}::DOUBLE)`);
          await database.run(`CREATE TABLE subgroup_performance AS SELECT i.* EXCLUDE (value), 'ward' AS "grouping", t.*
            FROM performance_intervals AS i, (VALUES ${rows}) AS t(subgroup, value)`);
        }
        const rule = { metric: 'auroc', change_from: 'baseline', min: -0.05, subgroup };
        return Object.fromEntries(
          (await queryChanges(baseline, current, rule)).map((change) => [
            /= (.*),/.exec(change.scope)[1],
            evaluateRule(rule, change).passed ? (change.value === null ? 'exempt' : 'pass') : 'fail',
          ]),
        );
      }),
    );
  const unpooled = { a: 0.8, b: 0.8, c: 0.8 };

  it('is exempt if only one audit pooled it, and the other subgroups are still judged', async () => {
    const pooled = { 'a and smaller groups': 0.9, b: 0.8 };
    assert.deepEqual(await queryVerdicts('ward', pooled, unpooled), { a: 'fail', b: 'pass', c: 'exempt' });
    assert.deepEqual(await queryVerdicts({ ward: 'c' }, unpooled, pooled), { c: 'exempt' });
    assert.deepEqual(await queryVerdicts('ward', unpooled, { a: 0.8, [POOL]: 0.6 }), {
      a: 'pass',
      [POOL]: 'exempt',
    });
  });

  it('compares two pools only if both audits name the same subgroups', async () => {
    const baseline = { a: 0.8, [POOL]: 0.8 };
    assert.equal((await queryVerdicts('ward', baseline, { a: 0.8, [POOL]: 0.6 }))[POOL], 'fail');
    assert.equal((await queryVerdicts('ward', baseline, { a: 0.8, b: 0.9, [POOL]: 0.6 }))[POOL], 'exempt');
  });

  it('fails if the subgroup is absent from both audits, or from one that pooled nothing', async () => {
    const pooled = { a: 0.8, [POOL]: 0.8 };
    assert.deepEqual(await queryVerdicts({ ward: 'z' }, pooled, pooled), { z: 'fail' });
    assert.deepEqual(await queryVerdicts({ ward: 'c' }, unpooled, { a: 0.8, b: 0.8 }), { c: 'fail' });
  });
});

describe('a change from a baseline whose rate is assumed', () => {
  /** Each of `rows` is SQL for a method, an assumed rate and the corrected AUROC. */
  async function createCorrectedResults(database, rows) {
    await createResults(database, { metrics: { auroc: 0.6 }, censoringTopic: '' });
    await database.run(`
      CREATE TABLE corrected_estimates AS
        SELECT recorded.* REPLACE (t.auroc::DOUBLE AS value, t.auroc - 0.001 AS lower, t.auroc + 0.001 AS upper),
          method, rate::DOUBLE AS assumed_rate, '' AS "grouping", '' AS subgroup
        FROM performance_intervals AS recorded, (VALUES ${rows}) AS t(method, rate, auroc);
      CREATE TABLE corrected_comparisons AS FROM corrected_estimates WHERE false;
      CREATE TABLE policy (rule INTEGER)`);
  }

  /** Judges a limit of -0.05. An audit without `rows` has no log, and every recorded AUROC is 0.6 ± 0.001. */
  async function judgeChange(baselineRows, currentRows, currentRecorded = 0.6) {
    await using directory = await mkdtempDisposable(join(tmpdir(), 'crashcart-'));
    const baselineDatabase = join(directory.path, 'baseline.duckdb');
    const createAudit = async (database, rows, recorded) => {
      await (rows
        ? createCorrectedResults(database, rows)
        : createResults(database, { metrics: { auroc: 0.6 } }));
      await database.run(`UPDATE performance SET value = ${recorded};
        UPDATE performance_intervals SET lower = ${recorded} - 0.001, upper = ${recorded} + 0.001`);
    };
    await withDatabase({ file: baselineDatabase }, (baseline) => createAudit(baseline, baselineRows, 0.6));
    const policy = [{ metric: 'auroc', change_from: 'baseline' as const, min: -0.05 }];
    const changeBudget = { alarmRate: 0.0025, confidence: 0.95 };
    return await withDatabase({}, async (current) => {
      await createAudit(current, currentRows, currentRecorded);
      await recordPolicy(
        current,
        directory.path,
        { name: 'study', policy },
        { baselineDatabase, changeBudget },
      );
      return (await queryRows(current, 'FROM policy'))[0];
    });
  }

  it('is inconclusive if the rates disagree, although the current log identifies the effect', async () => {
    const baselineRows = ["('assumed', 0.1, 0.71)", "('assumed', 0.5, 0.8)"];
    const { passed, inconclusive, value } = await judgeChange(baselineRows, ["('corrected', 0, 0.7)"]);
    assert.deepEqual([passed, inconclusive], [true, true]);
    assertClose(value, -0.1);
    assert.equal((await judgeChange(baselineRows, ["('corrected', 0, 0.6)"])).passed, false);
  });

  it('is judged on recorded outcomes too if the baseline had no log', async () => {
    const { passed, inconclusive, reason } = await judgeChange(undefined, ["('corrected', 0, 0.6)"], 0.5);
    assert.deepEqual([passed, inconclusive], [true, true]);
    assert.match(reason, /re_audit\.baseline/);
    assert.equal((await judgeChange(undefined, ["('corrected', 0, 0.52)"], 0.5)).passed, false);
  });
});

describe('the evidence for a change', () => {
  const rule = { min: -0.03 };
  const applyBudget = (values, alarmRate) =>
    applyChangeBudget(
      values.map((value) => ({ value, lower: value - 0.0196, upper: value + 0.0196 })),
      rule,
      { alarmRate, confidence: 0.95 },
    );

  it('must put the whole interval beyond the limit, at the level that the budget gives each check', () => {
    // The standard error is 0.01, and scipy.stats.norm.isf(0.0025) is 2.807.
    const changes = applyBudget([-0.057, -0.059], 0.005);
    assert.ok(Math.abs(changes[0].upper - (-0.057 + 0.02807)) < 1e-5);
    assert.deepEqual(
      changes.map((change) => evaluateRule(rule, change)),
      [
        { passed: true, inconclusive: true },
        { passed: false, inconclusive: false },
      ],
    );
  });

  it('is binomial for a proportion', () => {
    const { lower, upper } = addProportionInterval({ value: 0.1, records: 100 }, 0.95);
    assert.deepEqual([lower.toFixed(4), upper.toFixed(4)], ['0.0552', '0.1744']);
  });
});
