// How far each subgroup's metrics would differ from the whole test split's through case mix alone: that is, if a given
// score meant the same risk in every subgroup.

import type { caseMixTable } from '../../evaluation/tables.ts';
import { getPriorities, getRankingScores, type Predictions } from '../../learners/predictor.ts';
import {
  computeConfusionMatrix,
  computeSensitivity,
  computeSpecificity,
} from '../../statistics/confusion.ts';
import { computeAuroc, type NumericArray } from '../../statistics/discrimination.ts';
import { fitIsotonic, interpolateRisks } from '../../statistics/isotonic.ts';
import type { TableRow } from '../../storage/tables.ts';

/** A subgroup, with its members as indices into the test split's predictions. */
export interface TestSubgroup {
  readonly grouping: string;
  readonly subgroup: string;
  readonly position: number;
  readonly indices: readonly number[];
}

export function computeCaseMixGaps(
  predictions: Predictions & { readonly threshold: number },
  labels: NumericArray,
  subgroups: readonly TestSubgroup[],
  weights?: NumericArray,
): TableRow<typeof caseMixTable>[] {
  if (subgroups.length === 0) return [];
  const [scores, priorities] = [getRankingScores(predictions), getPriorities(predictions)];
  // The event rate at each score, which a miscalibrated model or a points score does not state.
  const eventRates = interpolateRisks(fitIsotonic(scores, labels, weights), scores);
  const computeExpectedMetrics = (indices: readonly number[]): Record<string, number> => {
    const selectValues = (values: NumericArray): Float64Array =>
      Float64Array.from(indices, (index) => values[index]);
    const [targets, memberWeights] = [selectValues(eventRates), weights && selectValues(weights)];
    const confusion = computeConfusionMatrix(
      predictions.threshold,
      selectValues(priorities),
      targets,
      memberWeights,
    );
    return {
      auroc: computeAuroc(selectValues(scores), targets, memberWeights),
      sensitivity: computeSensitivity(confusion),
      specificity: computeSpecificity(confusion),
    };
  };
  const overall = computeExpectedMetrics([...scores.keys()]);
  return subgroups.flatMap(({ grouping, subgroup, indices }) =>
    Object.entries(computeExpectedMetrics(indices)).map(([metric, value]) => ({
      grouping,
      subgroup,
      metric,
      expected_gap: overall[metric] - value,
    })),
  );
}
