import { z } from 'zod';
import type { Learner } from '../learner.ts';
import { fitLinearCoefficients, type Penalty } from './fit.ts';
import { createLinearModel, loadLinearModel } from './model.ts';

type LinearOptions = z.ZodObject<{ c: z.ZodOptional<z.ZodNumber> }>;

/**
 * The hundreds of correlated window statistics require a strong penalty, `windowStatisticsC`. With only static
 * features, that penalty would shrink every risk to the event rate, so `c` defaults to scikit-learn's 1.
 */
function createLinearLearner(
  name: string,
  windowStatisticsC: number,
  createPenalty: (strength: number) => Penalty,
): Learner<LinearOptions> {
  const description = `scikit-learn's C: smaller is a stronger penalty. Default: ${windowStatisticsC} on window statistics, 1 on static features alone.`;
  return {
    name,
    version: 2,
    options: z.strictObject({ c: z.number().min(1e-9).max(1e9).optional().describe(description) }),
    input: 'table',
    capabilities: ['weights', 'softTargets', 'pairs', 'monotone'],
    estimateFitSeconds: () => 0.2,
    async fit(task, { c }) {
      const hasWindowStatistics = task.train.features.columns.some(({ role }) => role === 'skew');
      return createLinearModel(
        await fitLinearCoefficients(
          task,
          createPenalty(1 / (c ?? (hasWindowStatistics ? windowStatisticsC : 1))),
        ),
      );
    },
    load: loadLinearModel,
  };
}

export const logistic = createLinearLearner('logistic', 0.001, (strength) => ({ l1: 0, l2: strength }));

export const lasso = createLinearLearner('lasso', 0.03, (strength) => ({ l1: strength, l2: 0 }));
