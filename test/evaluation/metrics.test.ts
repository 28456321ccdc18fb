import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { listBootstrapOnlyMetricNames, listMetricNames } from '#lib/evaluation/metrics.ts';
import { measurePerformance } from '#lib/evaluation/performance.ts';

describe('the metric registry', () => {
  const risk = Float64Array.of(0.1, 0.4, 0.6, 0.9);
  const labels = [0, 1, 0, 1];

  it('computes each metric in measurePerformance or only in the bootstrap', () => {
    const { threshold, ...pointMetrics } = measurePerformance({ score: risk, risk }, labels, 0.5);
    const names = [...Object.keys(pointMetrics), ...listBootstrapOnlyMetricNames()];
    assert.equal(threshold, 0.5);
    assert.deepEqual(names.toSorted(), listMetricNames().toSorted());
  });

  it('returns NaN for a metric that requires a probability when the risks are points', () => {
    const { auroc, brier } = measurePerformance({ score: risk, risk, inPoints: true }, labels, 0.5);
    assert.deepEqual([auroc, brier], [0.75, Number.NaN]);
  });

  it('adds a registered metric to point estimates, intervals and comparisons', () => {
    // A registration is permanent, so it runs in a child process to keep it out of other tests' tables.
    const script = `
      import { bootstrapPerformance, comparePerformance } from '#lib/evaluation/intervals.ts';
      import { listMetricNames, metrics } from '#lib/evaluation/metrics.ts';
      import { measurePerformance } from '#lib/evaluation/performance.ts';
      import { noOptions } from '#lib/registry.ts';
      metrics.register({ name: 'missed', version: 1, options: noOptions, compute: ({ confusion }) => confusion.falseNegatives });
      const risk = Float64Array.of(${risk});
      const model = { score: risk, risk, threshold: 0.5 };
      const records = { labels: [${labels}], patients: [0, 1, 2, 3] };
      const settings = { resamples: 20, confidence: 0.95, seed: [1] };
      console.log(JSON.stringify([
        listMetricNames().at(-1),
        measurePerformance(model, records.labels, 0.5).missed,
        bootstrapPerformance(model, records, settings).estimates.at(-1).value,
        comparePerformance([model], [{ ...model, threshold: 1 }], records, settings).at(-1).value,
      ]));`;
    const output = execFileSync(process.execPath, ['--input-type=module', '--eval', script], {
      cwd: import.meta.dirname,
      encoding: 'utf8',
    });
    assert.deepEqual(JSON.parse(output), ['missed', 1, 1, -1]);
  });
});
