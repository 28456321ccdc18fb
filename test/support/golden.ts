// Small studies that together use every activity and every learner, and the hashes of what they produce.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { learners } from '#lib/learners/index.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { artifactManifestFile, getArtifactPath } from '#lib/storage/artifacts.ts';
import { hashBytes, hashValue } from '#lib/storage/hash.ts';
import { openWorkspace } from '#lib/storage/workspace.ts';
import { resolveReAudit } from '#lib/study/audit-series.ts';
import { parseStudy } from '#lib/study/load.ts';
import { storeRun } from '#lib/study/pipeline-run.ts';
import { executeTask } from '../../activities/runtime/execute-task.ts';
import { publishResults } from '../../activities/runtime/publish-results.ts';
import { planRun } from '../../workflows/study.ts';
import { createTempDirectory } from './helpers.ts';

/** An extract with a live model's log, and that model's scores through each stay. */
function createHospitalFiles() {
  const random = createRandomStream('golden');
  const [stays, scores] = [['id,admitted,stay,x,died,died_at,aki,alert,shown,acted'], ['record,time,score']];
  for (let id = 0; id < 900; id++) {
    const x = random.integer(600) / 100;
    const [died, aki, shown, acted] = [x / 9, x / 8, 0.7, 0.5].map((risk) => +(random.uniform() < risk));
    const admitted = new Date(Date.UTC(2020, 0, 1 + id)).toISOString();
    stays.push(
      [id, admitted, 30, x, died, died ? 30 : '', aki, +(x > 3), shown, +(x > 3) * shown * acted].join(),
    );
    for (const hour of [4, 12, 20, 28]) scores.push([id, hour, (x * hour) / 200].join());
  }
  return { 'stays.csv': stays.join('\n'), 'scores.csv': scores.join('\n') };
}

const createSmallModel = (kind) => {
  const sizes = Object.entries({ epochs: 1, trees: 3, blocks: 1 });
  return {
    kind,
    ...Object.fromEntries(sizes.filter(([key]) => key in learners.get(kind).options.shape)),
  };
};
const icu = { format: 'synthetic-icu', size: 160 };
const extract = {
  format: 'table',
  path: 'stays.csv',
  id: 'id',
  time: 'admitted',
  end: 'stay',
  features: ['x'],
};
const vendor = {
  name: 'vendor',
  kind: 'formula',
  equation: 'x - 4',
  scale: 'logit',
  threshold: 0.3,
  independent: true,
};
const smallAudit = { seeds: { count: 3 }, gradient: { seeds: 1 }, ramp: { timed_seeds: 1, every: 24 } };

const studies = {
  kinds: {
    cohort: icu,
    models: learners
      .listNames()
      .filter((kind) => kind !== 'python')
      .map(createSmallModel),
  },
  audit: {
    cohort: { ...icu, size: 300 },
    models: [
      { ...createSmallModel('lstm'), imbalance: 'smote' },
      { name: 'cases', ...createSmallModel('gradient-boosting'), repair: 'cases' },
      { name: 'guard', ...createSmallModel('gradient-boosting'), repair: 'guard' },
      { name: 'offset', kind: 'naive-bayes', threshold: { alert_rate: 0.2 }, repair: 'offset' },
    ],
    responsiveness: smallAudit,
  },
  transfer: {
    matrix: { cohorts: [icu, { ...icu, name: 'other' }], transfer: true },
    models: ['naive-bayes'],
  },
  hourly: {
    cohort: icu,
    prediction: { every: '12h', windows: 1000 },
    models: ['naive-bayes'],
    responsiveness: smallAudit,
  },
  log: {
    cohort: { ...extract, outcome: { column: 'died', time: 'died_at' } },
    prediction: {},
    models: [{ kind: 'score-log', path: 'scores.csv', threshold: 0.4, independent: true }],
  },
  trial: {
    cohort: { ...extract, outcome: { column: 'died' } },
    deployment: {
      trial: { arm: 'shown', treated: 1, control: 0 },
      replicates: 1,
      intervals: 2,
      rates: [0.5],
    },
  },
  live: {
    cohort: {
      ...extract,
      outcome: { column: 'died' },
      outcomes: { aki: { column: 'aki' } },
      log: { alert: 'alert', shown: 'shown', acted: 'acted' },
    },
    models: [
      vendor,
      { kind: 'logistic', mitigation: 'corrected', search: { grid: { c: [0.1, 1] }, folds: 2 } },
    ],
    deployment: {
      frozen_model: 'vendor',
      replicates: 2,
      intervals: 3,
      rates: [0.5],
      future_model: { link_hours: 'any' },
    },
  },
};

/** A Parquet file names the DuckDB that wrote it. Hashes use one fixed name, so that only data can change them. */
const PARQUET_WRITER = 'DuckDB version v2.0.0 (build d54cbbe3df)';

async function hashArtifact(directory) {
  const { files } = await artifactManifestFile.read(directory);
  const hashParquet = (file) => {
    const text = readFileSync(join(directory, file), 'latin1');
    return hashBytes(Buffer.from(text.replace(/DuckDB version [^)]*\)/, PARQUET_WRITER), 'latin1'));
  };
  const checksums = Object.entries(files).map(([file, checksum]) => [
    file,
    file.endsWith('.parquet') ? hashParquet(file) : checksum,
  ]);
  return hashValue(Object.fromEntries(checksums)).slice(0, 16);
}

/** Returns `{ step, title, output }` by key, for every task. `output` is a hash of the artifact's files. */
export async function computeGoldenOutputs() {
  const directory = createTempDirectory(createHospitalFiles());
  const workspace = await openWorkspace(join(directory, 'workspace'));
  const parseGoldenStudy = (name) =>
    parseStudy(
      {
        name,
        instances: 1,
        evaluation: {
          resamples: 200,
          compare: name === 'kinds' ? [] : undefined,
          importance: name === 'transfer',
        },
        ...studies[name],
      },
      directory,
    );
  const outputs = {};
  async function executeStudy(file, outputDirectory) {
    const run = await planRun(workspace, file, outputDirectory);
    await storeRun(workspace, run);
    for (const task of run.dag.tasks) {
      await executeTask(workspace, task);
      const output = await hashArtifact(getArtifactPath(workspace, task.key));
      outputs[task.key] = { step: task.activityName, title: task.title, output };
    }
    return run;
  }

  for (const name of Object.keys(studies)) {
    const run = await executeStudy(parseGoldenStudy(name), join(directory, name));
    if (name === 'live') await publishResults(workspace, run, true);
  }
  for (const name of ['live', 'log']) {
    const { file, outputDirectory } = await resolveReAudit(
      parseGoldenStudy(name),
      '2022-06-30',
      join(directory, `${name}-series`),
      join(directory, name),
    );
    await executeStudy(file, outputDirectory);
  }
  return outputs;
}
