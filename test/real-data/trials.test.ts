import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { resolvePackagePath } from '#lib/storage/package.ts';
import { runStudyCommand } from '../support/cli.ts';
import { getRealDataPath } from '../support/helpers.ts';

/** Runs an example study. Returns its last round's metrics without mitigation, by rate and then by name. */
async function replayExample(name) {
  const study = parse(readFileSync(resolvePackagePath(`data/studies/trial-${name}.yaml`), 'utf8'));
  study.cohort.path = getRealDataPath(`${name.split('-')[0]}/${study.cohort.path}`);
  const { query } = await runStudyCommand(study);
  const rows =
    await query(`FROM deployment_intervals WHERE mitigation = 'none' AND rate > 0 AND truth = 'untreated'
    AND period = if(metric LIKE '%effect%', 'current', 'prospective') AND round = ${study.deployment.intervals - 1}`);
  const metricsByRate = Object.values(Object.groupBy(rows, ({ rate }) => rate)).map((rateRows) =>
    Object.fromEntries(rateRows.map((row) => [row.metric, row])),
  );
  assert.equal(metricsByRate.length, 2);
  for (const metrics of metricsByRate) {
    const [low, trialEffect, high] = ['estimated-effect-low', 'trial-effect', 'estimated-effect-high'].map(
      (metric) => metrics[metric].mean,
    );
    assert.ok(low < trialEffect && trialEffect < high, `${trialEffect} is outside ${low} to ${high}`);
  }
  return metricsByRate;
}

describe('replays of real trials', function () {
  this.timeout(900_000);

  for (const name of ['ist-effect', 'actg175'])
    it(`${name}: an effective treatment makes the retrained model underestimate risk`, async () => {
      for (const metrics of await replayExample(name)) {
        assert.ok(metrics['trial-effect-low'].mean > 0);
        assert.ok(metrics['predicted-observed'].change < 0);
      }
    });

  it('ist-null: calibration does not drift', async () => {
    for (const metrics of await replayExample('ist-null'))
      assert.ok(Math.abs(metrics['predicted-observed'].change) < 0.02);
  });

  it('ist-harm: a harmful treatment makes the retrained model overestimate risk', async () => {
    for (const metrics of await replayExample('ist-harm')) {
      assert.ok(metrics['trial-effect-high'].mean < 0);
      assert.ok(metrics['predicted-observed'].change > 0.1);
    }
  });
});
