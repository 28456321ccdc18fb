import { z } from 'zod';
import { createDenseFeatures, type Features } from '../../features/features.ts';
import { sigmoid } from '../../statistics/sigmoid.ts';
import { defineJsonFile } from '../../storage/json-file.ts';
import { loadKernel } from '../../storage/kernels.ts';
import { getPaddedWidth } from '../column-moments.ts';
import { assertRowWidth, createNonFiniteFeatureError } from '../fitting.ts';
import type { Model } from '../learner.ts';
import { createRowBlockReader } from '../row-blocks.ts';
import type { LinearKernel } from './loss.ts';

export interface LinearCoefficients {
  readonly intercept: number;
  /** One for each encoded column. */
  readonly coefficients: readonly number[];
}

export const linearModelFile = defineJsonFile(
  'linear.json',
  1,
  z.strictObject({ intercept: z.number(), coefficients: z.array(z.number()) }),
);

export function createLinearModel(parameters: LinearCoefficients): Model {
  const { intercept, coefficients } = parameters;
  const columnCount = coefficients.length;
  const width = getPaddedWidth(columnCount);
  const { exports, allocate } = loadKernel<LinearKernel>('linear');
  const paddedCoefficients = allocate(Float64Array, width);
  const reader = createRowBlockReader(allocate, columnCount);
  const logits = allocate(Float64Array, reader.maxRowCount);
  paddedCoefficients.view.set(coefficients);

  function predictProba(features: Features): Float64Array {
    assertRowWidth(features, columnCount);
    const scores = new Float64Array(features.rowCount);
    reader.forEachBlock(features, (firstRow, rowCount) => {
      exports.computeLogits(
        reader.address,
        columnCount * 4,
        rowCount,
        width,
        paddedCoefficients.address,
        logits.address,
      );
      for (let index = 0, { view } = logits; index < rowCount; index++) {
        if (!Number.isFinite(view[index])) throw createNonFiniteFeatureError();
        scores[firstRow + index] = sigmoid(intercept + view[index]);
      }
    });
    return scores;
  }

  function computeGradients(features: Features): Features {
    const derivatives = new Float32Array(features.rowCount * coefficients.length);
    for (const [rowIndex, risk] of predictProba(features).entries()) {
      derivatives.set(
        coefficients.map((coefficient) => coefficient * risk * (1 - risk)),
        rowIndex * coefficients.length,
      );
    }
    return createDenseFeatures(derivatives, features.columns, features.timeStepCount);
  }

  return {
    predictProba,
    gradients: computeGradients,
    save: (directory) => linearModelFile.write(directory, parameters),
  };
}

export const loadLinearModel = async (directory: string): Promise<Model> =>
  createLinearModel(await linearModelFile.read(directory));
