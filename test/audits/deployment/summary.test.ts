import assert from 'node:assert/strict';
import { evaluateHoldoutSize } from '#lib/audits/deployment/holdout-size.ts';
import { writeFindings } from '#lib/audits/deployment/scenarios.ts';
import { summarizeScenario } from '#lib/audits/deployment/summary.ts';
import { deploymentIntervalsTable } from '#lib/audits/deployment/tables.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { readTable } from '#lib/storage/tables.ts';
import { assertClose, createTempDirectory } from '../../support/helpers.ts';

describe('a summary of replicates', () => {
  it('gives paired t intervals, over the replicates in which a metric is defined', async () => {
    const arms = [
      ['none', 0, [0.5, 0.6, 0.7]],
      ['none', 0.5, [0.41, 0.5, 0.59]],
      ['drop', 0.5, [Number.NaN, Number.NaN, 0.4]],
    ];
    const replicateDirectories = [0, 1, 2].map(() => createTempDirectory());
    for (const [index, directory] of replicateDirectories.entries()) {
      const commonColumns = {
        outcome: 'death',
        round: 1,
        period: 'current',
        truth: 'recorded',
        reason: 'Too few.',
      };
      const findings = arms.map(([mitigation, rate, values]) => ({
        ...commonColumns,
        mitigation,
        rate,
        metrics: { auroc: values[index] },
      }));
      await writeFindings(directory, 'retraining', index + 1, findings);
    }
    const outputDirectory = createTempDirectory();
    await summarizeScenario(replicateDirectories, outputDirectory, {
      scenario: 'retraining',
      rates: [0, 0.5],
      replicates: 3,
    });
    const [dropped, , unmitigated] = await readTable(outputDirectory, deploymentIntervalsTable);
    // With two degrees of freedom, t = 0.95 ÷ √(2 × 0.975 × 0.025).
    const computeMargin = (deviation) => ((0.95 / Math.sqrt(0.04875)) * deviation) / Math.sqrt(3);
    assertClose(
      [unmitigated.low, unmitigated.mean, unmitigated.high],
      [0.5 - computeMargin(0.09), 0.5, 0.5 + computeMargin(0.09)],
      1e-7,
    );
    assertClose(
      [unmitigated.change_low, unmitigated.change_high],
      [-0.1 - computeMargin(0.01), -0.1 + computeMargin(0.01)],
      1e-7,
    );
    assert.equal(unmitigated.reason, null);
    assertClose([dropped.change, dropped.gain], [-0.3, -0.19]);
    assert.deepEqual([dropped.replicates, dropped.low, dropped.reason], [1, null, 'Too few.']);
  });
});

describe('sizing a holdout', () => {
  it('predicts the margin, power and cost of repeated trials', () => {
    const [patients, risk, rate, holdoutFraction, trialCount] = [10_000, 0.08, 0.25, 0.2, 400];
    const { uniform } = createRandomStream('trials');
    const drawEventCount = (count, probability) =>
      new Uint8Array(count).filter(() => uniform() < probability).length;
    const results = Array.from({ length: trialCount }, () => [
      drawEventCount(2000, risk),
      drawEventCount(8000, risk * (1 - rate)),
    ]);
    const estimates = results.map(([withheld, shown]) => 1 - shown / 4 / withheld);
    const significant = results.filter(
      ([withheld, shown]) => Math.log((4 * withheld) / shown) > 1.96 * Math.sqrt(1 / withheld + 1 / shown),
    );
    const holdoutRow = evaluateHoldoutSize(
      { patients, alertedEvents: 800, preventable: 800 },
      rate,
      holdoutFraction,
    );
    const standardError = Math.sqrt(
      estimates.reduce((sum, estimate) => sum + (estimate - rate) ** 2, 0) / trialCount,
    );
    assertClose(holdoutRow.rate_margin, 1.96 * standardError, 0.015);
    assertClose(holdoutRow.power, significant.length / trialCount, 0.05);
    assert.deepEqual([holdoutRow.withheld, holdoutRow.outcomes_not_averted], [2000, 40]);
  });
});
