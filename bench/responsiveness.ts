// Sweeps each vital sign from healthy PhysioNet base records and scores with an LSTM, against NumPy and PyTorch.
import { join } from 'node:path';
import { sum } from 'd3-array';
import { fitEncoder } from '../lib/features/encoders.ts';
import { learners } from '../lib/learners/index.ts';
import { createTrainedPredictor } from '../lib/learners/trained-predictor.ts';
import { getZones } from '../lib/test-cases/case-set.ts';
import { designCases } from '../lib/test-cases/design.ts';
import { countCases, selectCasesForPredictor } from '../lib/test-cases/generate.ts';
import { getResponsivenessSchema } from '../lib/test-cases/options.ts';
import { scoreCases } from '../lib/test-cases/score.ts';
import { getZonedAttribute } from '../lib/test-cases/suites/suite.ts';
import { findZone } from '../lib/test-cases/zones.ts';
import { loadSplitCohort } from './cohorts.ts';
import { type Comparison, measureMinSeconds, runPeer } from './harness.ts';
import { writePeerSplits } from './networks.ts';
import { physionetOptions } from './physionet.ts';

/** `section` is a study's `responsiveness`, without `suites`. The peer edits the encoded base records directly. */
export async function compareCases(
  tempDirectory: string,
  section: object,
  repeats: number,
): Promise<Comparison> {
  const { cohort, split, encodeDataset } = await loadSplitCohort(
    physionetOptions,
    join(tempDirectory, 'cohort'),
  );
  const encoder = fitEncoder(cohort.batch(split.train), { shape: 'sequence' });
  const learner = learners.get('lstm');
  const options = learner.options.parse({ epochs: 1 });
  const model = await learner.fit({ train: encodeDataset(encoder, split.train), seed: [1] }, options);
  const predictor = createTrainedPredictor({ encoder, model }, { calibrator: null, threshold: 0.2 });
  const settings = getResponsivenessSchema().parse({ ...section, suites: ['single'] });
  const caseSet = selectCasesForPredictor(
    (await designCases(cohort, split, settings, { seed: 1 })).cases,
    predictor,
  );

  let caseCount = 0;
  const seconds = await measureMinSeconds(repeats, async () => {
    caseCount = sum((await scoreCases(caseSet, predictor)).baseRecordResults, (row) => row.cases);
  });
  const peakMegabytes = Math.round(process.resourceUsage().maxRSS / 1024);

  const records = caseSet.pools.healthy.map((recordIndex) => caseSet.baseRecords[recordIndex].record);
  const baseDataset = {
    features: encoder.encode({ layout: caseSet.layout, records }),
    targets: new Float64Array(records.length),
  };
  const sweeps = caseSet.families.map(({ name, caseSpecs }) => {
    const attribute = getZonedAttribute(getZones(caseSet), name);
    const [column, mask] = [name, `${name}|mask`].map((columnName) =>
      encoder.columns.findIndex((candidate) => candidate.name === columnName),
    );
    const levels = [attribute.normal, ...caseSpecs.map(({ coordinates = [] }) => coordinates[0])].map(
      (level) => {
        const { low, high } = findZone(attribute, level);
        return [level, low, high];
      },
    );
    const { noise, resolution } = attribute;
    const { centre: mean, scale } = encoder.columns[column];
    return { mean, scale, column, mask, noise, resolution, levels };
  });
  const peerInput = {
    kind: 'lstm',
    options,
    sweeps,
    repeats,
    ...(await writePeerSplits(tempDirectory, 'lstm', { base: baseDataset })),
  };
  const peer = runPeer<{ seconds: number; cases: number }>('cases.py', peerInput);
  return {
    job: `Generate and score ${countCases(caseSet).toLocaleString('en')} LSTM cases and controls`,
    seconds,
    peer: 'NumPy and PyTorch',
    peerSeconds: peer.seconds,
    note: `${caseCount} cases; the peer's ${peer.cases}. Peak memory ${peakMegabytes} MB, with the cohort and training`,
  };
}
