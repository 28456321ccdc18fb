// A complete study from the command line, including the server and the report, against one Python script.

import { writeFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { mean } from 'd3-array';
import { attributeByParameter } from '../../lib/data-sources/icu/physionet-2012.ts';
import { loadEncoder } from '../../lib/features/encoders.ts';
import { learners } from '../../lib/learners/index.ts';
import { queryResults } from '../../lib/study/query.ts';
import { timeCommand } from '../command.ts';
import { type Benchmark, runPeer } from '../harness.ts';
import { describePeerChannels, physionetOptions, physionetPaths } from '../physionet.ts';

const EPOCHS = Number(process.env.EPOCHS ?? 100);
const kinds = ['lstm', 'gradient-boosting', 'logistic'];
const simulation = { rates: [0, 0.1, 0.5], replicates: 5 };

const study = {
  name: 'physionet',
  cohort: physionetOptions,
  models: [{ kind: 'lstm', epochs: EPOCHS }, ...kinds.slice(1)],
  responsiveness: { suites: ['single'] },
  deployment: { scenarios: ['retraining'], model: 'logistic', mitigations: ['none'], ...simulation },
};

export default (async function* (tempDirectory) {
  await writeFile(join(tempDirectory, 'study.json'), JSON.stringify(study));
  const seconds = await timeCommand(tempDirectory, ['run', 'study.json', '--out', 'out']);
  const queryFirstRow = async (sql: string): Promise<Record<string, number>> =>
    (await queryResults(join(tempDirectory, 'out'), sql)).rows[0] as Record<string, number>;
  const caseCounts = await queryFirstRow(
    `SELECT sum(cases) AS cases, count(DISTINCT record) AS baseRecordCount FROM responsiveness_seeds WHERE model = 'lstm' AND instance = 1`,
  );
  const aurocByModel = await queryFirstRow(
    "PIVOT (FROM performance WHERE metric = 'auroc' AND split = 'test') ON model USING avg(value) GROUP BY split",
  );

  const {
    layout,
    timeStepCount: steps,
    columns,
  } = await loadEncoder(join(tempDirectory, 'out/models/lstm/1'));
  const network = {
    kind: 'lstm',
    steps,
    variables: columns.map(({ variable }) => variable),
    options: learners.get('lstm').options.parse({ epochs: EPOCHS }),
  };
  const peerInput = {
    ...describePeerChannels(layout, Object.entries(attributeByParameter)),
    ...physionetPaths,
    ...network,
    ...caseCounts,
    ...simulation,
    cores: availableParallelism(),
  };
  const peer = runPeer<{ seconds: number; results: { kind: string; auroc?: number }[] }>(
    'study.py',
    peerInput,
  );
  const getPeerAuroc = (kind: string): number | undefined =>
    mean(peer.results, (result) => (result.kind === kind ? result.auroc : undefined));
  yield {
    job: `The PhysioNet 2012 study: 3 models × 3 instances, ${EPOCHS} epochs, ${caseCounts.cases} cases, retraining`,
    seconds,
    peer: 'Python script',
    peerSeconds: peer.seconds,
    note: `Test AUROC, each on its own split: ${kinds.map((kind) => `${kind} ${aurocByModel[kind].toFixed(3)} and ${getPeerAuroc(kind)?.toFixed(3)}`).join(', ')}`,
  };
} satisfies Benchmark);
