import { defineCategory } from '../registry.ts';
import { knn } from './knn.ts';
import type { Learner } from './learner.ts';
import { lasso, logistic } from './linear/learners.ts';
import { naiveBayes } from './naive-bayes.ts';
import { channelwiseLstm } from './networks/channelwise-lstm.ts';
import { lstm } from './networks/lstm.ts';
import { mlp } from './networks/mlp.ts';
import { transformer } from './networks/transformer.ts';
import { pythonLearner } from './python/learner.ts';
import { adaboost } from './trees/adaboost.ts';
import { gradientBoosting } from './trees/gradient-boosting.ts';
import { randomForest } from './trees/random-forest.ts';

/**
 * The registered learners, by the `kind` that a study gives them.
 *
 * @example
 * const learner = learners.get('logistic');
 * const model = await learner.fit(task, learner.options.parse({ c: 0.1 }));
 */
export const learners = defineCategory<Learner>('learner');

learners.register(
  lstm,
  channelwiseLstm,
  transformer,
  mlp,
  logistic,
  lasso,
  gradientBoosting,
  randomForest,
  adaboost,
  naiveBayes,
  knn,
  pythonLearner,
);
