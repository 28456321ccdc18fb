// Measures each calibration method's effect on test log loss, on real cohorts: `node bench/calibration.ts`.
import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { groups, mean, range } from 'd3-array';
import { splitCohort } from '../lib/cohort/split.ts';
import { fitEncoder } from '../lib/features/encoders.ts';
import { learners } from '../lib/learners/index.ts';
import { calibrateScores, fitCalibrator, fitShrunkLogistic } from '../lib/statistics/calibration.ts';
import { toClippedLogit } from '../lib/statistics/recalibration.ts';
import { breastCancer, diabetes, loadSplitCohort } from './cohorts.ts';
import { getRealDataPath } from './harness.ts';
import { physionetOptions } from './physionet.ts';

const SEED_COUNT = 5;
const MAX_TRAINING_ROWS = 5000;

const createTableOptions = (path: string, outcome: object, features: string): object => ({
  format: 'table',
  path: getRealDataPath(path),
  outcome,
  features: features.split(' '),
});

const cohorts = {
  physionet: physionetOptions,
  seer: breastCancer,
  diabetes,
  rotterdam: createTableOptions(
    'rotterdam/rotterdam.csv',
    { column: 'death' },
    'age meno grade nodes pgr er hormon chemo',
  ),
  actg175: createTableOptions(
    'actg175/actg175.csv.gz',
    { column: 'cens' },
    'age wtkg karnof preanti symptom treat cd40 cd80',
  ),
  ist: createTableOptions(
    'ist/ist.csv.gz',
    { column: 'ID14' },
    'AGE SEX RSBP RCONSC RDELAY STYPE RATRIAL RVISINF',
  ),
};
const models = { logistic: {}, 'gradient-boosting': {}, 'random-forest': { trees: 50 }, 'naive-bayes': {} };

const computeLogLoss = (risks: Float64Array, targets: Float64Array): number =>
  mean(risks, (risk, row) => Math.log1p(Math.exp((1 - 2 * targets[row]) * toClippedLogit(risk)))) as number;

const results: { kind: string; method: string; change: number }[] = [];
await using tempDirectory = await mkdtempDisposable(join(tmpdir(), 'crashcart-bench-'));
for (const [name, options] of Object.entries(cohorts)) {
  const { cohort, encodeDataset } = await loadSplitCohort(options, join(tempDirectory.path, name));
  for (const seed of range(1, SEED_COUNT + 1)) {
    const split = splitCohort(cohort, { split: { train: 0.7, validation: 0.15, test: 0.15 } }, seed);
    const stride = Math.ceil(split.train.length / MAX_TRAINING_ROWS);
    const trainingRows = split.train.filter((_, index) => index % stride === 0);
    const encoder = fitEncoder(cohort.batch(trainingRows), { shape: 'table', imputation: 'mean' });
    const [train, validation, test] = [trainingRows, split.validation, split.test].map((rows) =>
      encodeDataset(encoder, rows),
    );
    for (const [kind, modelOptions] of Object.entries(models)) {
      const learner = learners.get(kind);
      const model = await learner.fit({ train, seed: [seed] }, learner.options.parse(modelOptions));
      const [scores, testScores] = [validation, test].map(({ features }) => model.predictProba(features));
      const { targets } = validation;
      const calibrators = {
        isotonic: fitCalibrator('isotonic', { scores, targets }),
        'logistic without shrinkage': fitShrunkLogistic(scores, targets, undefined, 0),
        logistic: fitCalibrator('logistic', { scores, targets }),
      };
      for (const [method, calibrator] of Object.entries(calibrators)) {
        const risks = calibrator ? calibrateScores(calibrator, testScores) : testScores;
        results.push({
          kind,
          method,
          change: computeLogLoss(risks, test.targets) - computeLogLoss(testScores, test.targets),
        });
      }
    }
  }
}
console.log('Mean change in test log loss from the uncalibrated scores');
console.table(
  groups(results, ({ method }) => method).map(([method, rows]) => ({
    method,
    ...Object.fromEntries(
      groups(rows, ({ kind }) => kind).map(([kind, fits]) => [
        kind,
        mean(fits, ({ change }) => change)?.toFixed(5),
      ]),
    ),
  })),
);
