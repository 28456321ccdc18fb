// Adherence weighting (Kim et al. 2025): ignored alerts are upweighted to represent the alerts that were acted on.

import { mean, sum } from 'd3-array';
import { InputError } from '../../../errors.ts';
import { selectRows } from '../../../features/features.ts';
import { logistic } from '../../../learners/linear/learners.ts';
import { noOptions } from '../../../registry.ts';
import { createRandomStream } from '../../../statistics/random.ts';
import { toClippedLogit } from '../../../statistics/recalibration.ts';
import { computeAlertSeverity } from '../effects.ts';
import { appendColumn, fillMissingValues } from '../feature-views.ts';
import { filterIndices, gatherValues, MIN_EVENT_COUNT } from '../log.ts';
import { fitPenalizedLogistic } from '../penalized-logistic.ts';
import type { Mitigation, MitigationInput } from './mitigation.ts';

/** Limits the weight of an ignored alert to 50. */
const MAX_ADHERENCE = 0.98;

/**
 * Estimates the probability that each alert was acted on, by two-fold cross-fitting. The predictions are then
 * recalibrated, so that they shrink to a constant if the features have no predictive value.
 */
async function estimateAdherence(
  { log, features, seed }: MitigationInput,
  alertRows: Int32Array,
): Promise<Float64Array> {
  const acted = new Float64Array(gatherValues(log.acted, alertRows));
  if (sum(acted) < MIN_EVENT_COUNT) return acted.fill(sum(acted) / acted.length);
  const alertFeatures = selectRows(
    appendColumn(fillMissingValues(features), 'score', computeAlertSeverity(log)),
    alertRows,
  );
  const order = createRandomStream(...seed, 'adherence').shuffle(Int32Array.from(alertRows.keys()));
  order.sort((a, b) => acted[a] - acted[b]);
  const folds = [0, 1].map((fold) => order.filter((_, index) => index % 2 === fold).sort());
  const logits = new Float64Array(alertRows.length);
  for (const [trainingFold, scoringFold] of [folds, folds.toReversed()]) {
    const train = {
      features: selectRows(alertFeatures, trainingFold),
      targets: gatherValues(acted, trainingFold),
    };
    const model = await logistic.fit({ train, seed }, {});
    model.predictProba(selectRows(alertFeatures, scoringFold)).forEach((probability, index) => {
      logits[scoringFold[index]] = toClippedLogit(probability);
    });
  }
  const meanLogit = mean(logits) ?? 0;
  const centeredLogits = logits.map((logit) => logit - meanLogit);
  const { probabilities } = fitPenalizedLogistic({ outcomes: acted }, [
    { values: centeredLogits, priorSd: 1 },
  ]);
  return probabilities.map((probability) => Math.min(MAX_ADHERENCE, probability));
}

export const weighting: Mitigation = {
  name: 'weighting',
  version: 1,
  options: noOptions,
  requiredCapabilities: ['weights'],
  logRequirements: ['ignored-alerts'],
  async adjust(input) {
    const { alert, shown, acted } = input.log;
    const alertRows = filterIndices(0, alert.length, (row) => alert[row] && shown[row]);
    const ignoredCount = alertRows.filter((row) => !acted[row]).length;
    if (ignoredCount === alertRows.length) return {};
    if (ignoredCount < MIN_EVENT_COUNT)
      throw new InputError('Too few alerts were left alone to stand in for those that were acted on.');
    const adherence = await estimateAdherence(input, alertRows);
    const inverseProbabilities = adherence.map(
      (probability, index) => (1 - acted[alertRows[index]]) / (1 - probability),
    );
    // Normalizes the weights to sum to the number of shown alerts.
    const scale = alertRows.length / sum(inverseProbabilities);
    const weights = new Float64Array(alert.length).fill(1);
    for (let index = 0; index < alertRows.length; index++)
      weights[alertRows[index]] = scale * inverseProbabilities[index];
    return { weights };
  },
};
