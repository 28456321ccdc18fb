// Test AUROC on real cohorts against PyTorch, with the same split, features, epochs and epoch rule.
import { join } from 'node:path';
import { mean } from 'd3-array';
import type { Encoding } from '../../lib/features/encoder.ts';
import { fitEncoder } from '../../lib/features/encoders.ts';
import { learners } from '../../lib/learners/index.ts';
import type { Dataset } from '../../lib/learners/learner.ts';
import { computeAuroc } from '../../lib/statistics/discrimination.ts';
import { loadSplitCohort } from '../cohorts.ts';
import { type Comparison, getRealDataPath, measureMinSeconds, runPeer } from '../harness.ts';
import { isNetworkSelected, writePeerSplits } from '../networks.ts';
import { physionetOptions } from '../physionet.ts';

const seeds = [1, 2, 3];

const diabetes = {
  format: 'table',
  path: getRealDataPath('diabetes-130/diabetic_data.csv.gz'),
  patient: 'patient_nbr',
  outcome: { column: 'readmitted', event: '<30', no_event: 'others' },
  missing: ['?'],
  features: `race gender age admission_type_id discharge_disposition_id admission_source_id time_in_hospital
    medical_specialty num_lab_procedures num_procedures num_medications number_outpatient number_emergency
    number_inpatient diag_1 number_diagnoses A1Cresult insulin change diabetesMed`.split(/\s+/),
  columns: Object.fromEntries(
    ['age', 'admission_type_id', 'discharge_disposition_id', 'admission_source_id', 'diag_1'].map((name) => [
      name,
      { type: 'category' },
    ]),
  ),
};

/** All but `lstm` have fewer epochs than by default, on both sides, since PyTorch would need hours. */
const jobs = [
  { kind: 'lstm', source: physionetOptions, epochs: 100 },
  { kind: 'mlp', source: diabetes, epochs: 5 },
  { kind: 'transformer', source: physionetOptions, epochs: 6 },
  { kind: 'channelwise-lstm', source: physionetOptions, epochs: 4 },
];

async function encodeSplits(source: object, directory: string, encoding: Encoding): Promise<Dataset[]> {
  const { cohort, split, encodeDataset } = await loadSplitCohort(source, directory);
  const encoder = fitEncoder(cohort.batch(split.train), encoding);
  return [split.train, split.validation, split.test].map((rowIndices) => encodeDataset(encoder, rowIndices));
}

export default async function* (tempDirectory: string): AsyncIterable<Comparison> {
  for (const { kind, source, epochs } of jobs.filter(isNetworkSelected)) {
    const learner = learners.get(kind);
    const encoding: Encoding =
      learner.input === 'table' ? { shape: 'table', imputation: 'mean' } : { shape: 'sequence' };
    const [train, validation, test] = await encodeSplits(source, join(tempDirectory, kind), encoding);
    const options = learner.options.parse({ epochs });
    const scoresBySeed: ArrayLike<number>[] = [];
    const seconds = await measureMinSeconds(1, async () => {
      for (const seed of seeds)
        scoresBySeed.push(
          (await learner.fit({ train, validation, seed: [seed] }, options)).predictProba(test.features),
        );
    });
    const peerSplits = await writePeerSplits(tempDirectory, kind, { train, validation, test });
    const peer = runPeer<{ seconds: number; scores: number[][] }>('networks_torch.py', {
      kind,
      options,
      seeds,
      ...peerSplits,
    });
    const formatAurocs = (scores: ArrayLike<number>[]): string => {
      const aurocs = scores.map((seedScores) => computeAuroc(seedScores, test.targets));
      return `${mean(aurocs)?.toFixed(3)} (${aurocs.map((auroc) => auroc.toFixed(3)).join(', ')})`;
    };
    yield {
      job: `${kind}: ${seeds.length} fits of ${epochs} epochs, ${train.targets.length} rows of ${train.features.columns.length} columns`,
      seconds,
      peer: 'PyTorch',
      peerSeconds: peer.seconds,
      note: `test AUROC ${formatAurocs(scoresBySeed)} and ${formatAurocs(peer.scores)}`,
    };
  }
}
