// The paper's retraining sweep, compared with an equivalent XGBoost and scikit-learn loop.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { mean } from 'd3-array';
import type { Finding } from '../lib/audits/deployment/findings.ts';
import { parseConditions } from '../lib/audits/deployment/options.ts';
import { simulateRetraining } from '../lib/audits/deployment/retraining.ts';
import { createTrainer } from '../lib/audits/deployment/trainer.ts';
import { loadSplitCohort } from './cohorts.ts';
import { type Comparison, runPeer } from './harness.ts';

const arms = ['none', 'feature', 'drop'];

/** Both sides report CPU time, because a sweep is too long to repeat for a minimum wall-clock time. */
export async function compareRetrainingSweep(
  tempDirectory: string,
  admissionCount: number,
  rates: number[],
): Promise<Comparison> {
  const { cohort } = await loadSplitCohort(
    { format: 'synthetic-admissions', size: admissionCount },
    join(tempDirectory, 'cohort'),
  );
  const trainer = createTrainer({ kind: 'gradient-boosting', options: { depth: 6, learning_rate: 0.3 } });
  const conditions = parseConditions({}, 'paper');

  const startUsage = process.cpuUsage();
  const findings: Finding[] = [];
  // One call per rate, as in a pipeline run.
  for (const rate of rates)
    findings.push(
      ...(await simulateRetraining({
        cohort,
        trainer,
        conditions,
        seed: 1,
        replicate: 1,
        rates: [rate],
        arms,
      })),
    );
  const { user, system } = process.cpuUsage(startUsage);
  const peakGigabytes = process.resourceUsage().maxRSS / 1e6;

  const inputCount = cohort.layout.staticFeatures.filter(({ input }) => input).length;
  const table = new Float32Array(admissionCount * (inputCount + 1));
  cohort.batch().records.forEach(({ staticFeatures }, rowIndex) => {
    table.set(
      [cohort.labels[rowIndex], ...staticFeatures.subarray(0, inputCount)],
      rowIndex * (inputCount + 1),
    );
  });
  const tablePath = join(tempDirectory, 'table.f32');
  await writeFile(tablePath, table);
  const peer = runPeer<Record<string, number>>('deployment.py', {
    path: tablePath,
    size: admissionCount,
    rates,
    arms,
  });

  const prospectiveFindings = findings.filter(
    ({ period, truth }) => period === 'prospective' && truth === 'untreated',
  );
  const formatMetricPair = (metric: string): string =>
    [mean(prospectiveFindings, ({ metrics }) => metrics[metric]), peer[metric]]
      .map((value) => value?.toFixed(3))
      .join(' / ');
  return {
    job: `Retraining sweep: ${rates.length} rates × 9 rounds × 3 mitigations, ${admissionCount.toLocaleString('en')} admissions`,
    seconds: (user + system) / 1e6,
    peer: 'XGBoost loop',
    peerSeconds: peer.seconds,
    note: `Mean prospective AUROC ${formatMetricPair('auroc')}, specificity ${formatMetricPair('specificity')}; peak ${peakGigabytes.toFixed(2)} GB`,
  };
}
