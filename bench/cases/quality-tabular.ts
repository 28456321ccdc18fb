// Every tabular learner against its Python counterpart, on real cohorts with the same split and features.
import { breastCancer, diabetes } from '../cohorts.ts';
import type { Comparison } from '../harness.ts';
import { physionetOptions } from '../physionet.ts';
import { compareLearners, encodeCohortSplits, type LearnerSpec } from '../tabular.ts';

/** The forest and AdaBoost have fewer trees than by default, or scikit-learn alone would take minutes. */
const createLearnerSpecs = (logisticC: number, lassoC: number): LearnerSpec[] => [
  { kind: 'logistic', options: { c: logisticC } },
  { kind: 'lasso', options: { c: lassoC } },
  { kind: 'gradient-boosting' },
  { kind: 'random-forest', options: { trees: 100 }, seedCount: 3 },
  { kind: 'adaboost', options: { trees: 30, learning_rate: 0.5 } },
  { kind: 'naive-bayes' },
  { kind: 'knn' },
];

export default async function* (tempDirectory: string): AsyncIterable<Comparison> {
  yield* compareLearners(
    tempDirectory,
    await encodeCohortSplits(tempDirectory, 'PhysioNet 2012', physionetOptions),
    createLearnerSpecs(0.001, 0.03),
  );
  yield* compareLearners(
    tempDirectory,
    await encodeCohortSplits(tempDirectory, 'SEER breast', breastCancer),
    createLearnerSpecs(1, 1),
  );
  const admissions = await encodeCohortSplits(tempDirectory, 'Diabetes 130', diabetes, {
    maxRowCount: 15_000,
  });
  yield* compareLearners(tempDirectory, admissions, createLearnerSpecs(1, 1));
}
