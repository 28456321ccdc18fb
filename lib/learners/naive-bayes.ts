import { sum } from 'd3-array';
import { z } from 'zod';
import type { Features } from '../features/features.ts';
import { sigmoid } from '../statistics/sigmoid.ts';
import { defineJsonFile, type Stored } from '../storage/json-file.ts';
import { loadKernel } from '../storage/kernels.ts';
import { type ColumnsKernel, computeColumnMoments, getPaddedWidth } from './column-moments.ts';
import {
  assertRowWidth,
  computeEventRate,
  createNonFiniteFeatureError,
  getSampleWeights,
  toLogit,
} from './fitting.ts';
import type { Learner, Model } from './learner.ts';
import { createRowBlockReader } from './row-blocks.ts';

const options = z.strictObject({
  smoothing: z
    .number()
    .min(1e-15)
    .default(1e-9)
    .describe('The fraction of the largest column variance that is added to every variance.'),
});

const gaussiansSchema = z.strictObject({ means: z.array(z.number()), variances: z.array(z.number()) });
const naiveBayesSchema = z.strictObject({
  rate: z.number(),
  without: gaussiansSchema,
  withEvent: gaussiansSchema,
});

/** The event rate, and each column's Gaussian in the rows without the event and with it. */
export const naiveBayesFile = defineJsonFile('naive-bayes.json', 1, naiveBayesSchema);

function createNaiveBayesModel(parameters: Stored<typeof naiveBayesSchema>): Model {
  const { rate: eventRate, without: withoutEvent, withEvent } = parameters;
  const columnCount = withoutEvent.means.length;
  const width = getPaddedWidth(columnCount);
  const { exports, allocate } = loadKernel<ColumnsKernel>('columns');
  const reader = createRowBlockReader(allocate, columnCount);
  const packedGaussians = allocate(Float64Array, 4 * width);
  [withoutEvent, withEvent]
    .flatMap(({ means, variances }) => [means, variances.map((variance) => 0.5 / variance)])
    .forEach((array, index) => {
      packedGaussians.view.set(array, index * width);
    });
  const baseLogit =
    toLogit(eventRate) +
    sum(withoutEvent.variances, (variance, column) => Math.log(variance / withEvent.variances[column]) / 2);

  function predictProba(features: Features): Float64Array {
    assertRowWidth(features, columnCount);
    const scores = new Float64Array(features.rowCount);
    reader.forEachBlock(features, (firstRow, rowCount) => {
      for (let index = 0; index < rowCount; index++) {
        const rowAddress = reader.address + index * columnCount * 4;
        const logit = baseLogit + exports.computeGaussianLogRatio(rowAddress, width, packedGaussians.address);
        if (Number.isNaN(logit)) throw createNonFiniteFeatureError();
        scores[firstRow + index] = sigmoid(logit);
      }
    });
    return scores;
  }
  return { predictProba, save: (directory) => naiveBayesFile.write(directory, parameters) };
}

/** Gaussian naive Bayes, as in scikit-learn. */
export const naiveBayes: Learner<typeof options> = {
  name: 'naive-bayes',
  version: 1,
  options,
  input: 'table',
  capabilities: ['weights'],
  async fit({ train, reportProgress }, { smoothing }) {
    const eventRate = computeEventRate(train);
    reportProgress?.(0);
    const { features, targets } = train;
    const weights = getSampleWeights(train);
    const classWeights = [new Float64Array(weights.length), new Float64Array(weights.length)];
    for (let rowIndex = 0; rowIndex < weights.length; rowIndex++)
      classWeights[targets[rowIndex] > 0.5 ? 1 : 0][rowIndex] = weights[rowIndex];
    const moments = computeColumnMoments(features, classWeights);
    const [nonEventMoments, eventMoments] = moments;
    const maxVariance = nonEventMoments.means.reduce((maximum, mean, column) => {
      const withinClassVariance =
        (1 - eventRate) * nonEventMoments.variances[column] + eventRate * eventMoments.variances[column];
      return Math.max(
        maximum,
        withinClassVariance + eventRate * (1 - eventRate) * (mean - eventMoments.means[column]) ** 2,
      );
    }, 0);
    const [withoutEvent, withEvent] = moments.map(({ means, variances }) => ({
      means,
      variances: variances.map((variance) => variance + smoothing * (maxVariance || 1)),
    }));
    return createNaiveBayesModel({ rate: eventRate, without: withoutEvent, withEvent });
  },
  load: async (directory) => createNaiveBayesModel(await naiveBayesFile.read(directory)),
};
