import { sumWeights } from '../column-moments.ts';
import { computeEventRate, getSampleWeights, toLogit } from '../fitting.ts';
import type { FitTask } from '../learner.ts';
import { createLogisticLoss } from './loss.ts';
import type { LinearCoefficients } from './model.ts';
import { minimizeOwlqn } from './owlqn.ts';

/** Adds `l1 × Σ|β| + l2 × Σβ² ÷ 2` to the loss. The intercept is not penalized. */
export interface Penalty {
  readonly l1: number;
  readonly l2: number;
}

/** The approximate error in a logit at convergence. */
const TOLERANCE = 1e-5;
/** Added to the scaled Hessian's diagonal, so that collinear columns, such as one-hot ones, give a bounded step. */
const DAMPING = 1e-6;
/** Keeps a Hessian under a megabyte. */
const MAX_NEWTON_COLUMNS = 300;

export async function fitLinearCoefficients(task: FitTask, { l1, l2 }: Penalty): Promise<LinearCoefficients> {
  const eventRate = computeEventRate(task.train);
  const totalWeight = sumWeights(getSampleWeights(task.train));
  const loss = createLogisticLoss(task);
  const { means, variances } = loss;
  const columnCount = means.length;

  // Preconditioning: on centered columns scaled by their curvature, the optimizer takes far fewer iterations.
  const scales = variances.map((variance, column) =>
    Math.sqrt(
      eventRate * (1 - eventRate) * totalWeight * (variance + 1e-6 * means[column] ** 2) + l2 + l1 * l1,
    ),
  );
  const interceptScale = Math.sqrt(eventRate * (1 - eventRate) * totalWeight);
  function toCoefficients(point: Float64Array): Float64Array {
    const coefficients = new Float64Array(columnCount + 1);
    coefficients[columnCount] = toLogit(eventRate) + point[columnCount] / interceptScale;
    for (let column = 0; column < columnCount; column++) {
      coefficients[column] = point[column] / scales[column];
      coefficients[columnCount] -= coefficients[column] * means[column];
    }
    return coefficients;
  }

  function evaluate(point: Float64Array, gradient: Float64Array): number {
    const coefficients = toCoefficients(point);
    let value = loss.evaluate(coefficients, gradient);
    for (let column = 0; column < columnCount; column++) {
      value += (l2 * coefficients[column] ** 2) / 2;
      const derivative = gradient[column] - means[column] * gradient[columnCount] + l2 * coefficients[column];
      gradient[column] = derivative / scales[column];
    }
    gradient[columnCount] /= interceptScale;
    return value;
  }

  function computeHessian(point: Float64Array): Float64Array {
    const hessian = loss.computeHessian(toCoefficients(point));
    const size = columnCount + 1;
    const interceptRow = hessian.slice(columnCount * size);
    const [allMeans, allScales] = [Float64Array.of(...means, 0), Float64Array.of(...scales, interceptScale)];
    for (let row = 0; row < size; row++) {
      if (row < columnCount) hessian[row * size + row] += l2;
      const centeredIntercept = interceptRow[row] - allMeans[row] * interceptRow[columnCount];
      for (let column = 0; column < size; column++) {
        const centered =
          hessian[row * size + column] -
          allMeans[row] * interceptRow[column] -
          allMeans[column] * centeredIntercept;
        hessian[row * size + column] = centered / (allScales[row] * allScales[column]);
      }
      hessian[row * size + row] += DAMPING;
    }
    return hessian;
  }

  const initialPoint = new Float64Array(columnCount + 1);
  const computePenalties = (sign: number): Float64Array =>
    initialPoint.map((_, column) => {
      if (column === columnCount) return 0;
      return task.monotone?.[column] === -sign ? Number.POSITIVE_INFINITY : l1 / scales[column];
    });
  const objective = {
    evaluate,
    computeHessian,
    // A well-conditioned problem converges before the quasi-Newton iterations have cost as much as two Hessians.
    firstNewtonIteration: columnCount <= MAX_NEWTON_COLUMNS ? 2 * loss.hessianCost : Number.POSITIVE_INFINITY,
    positivePenalties: computePenalties(1),
    negativePenalties: computePenalties(-1),
    tolerance: TOLERANCE * interceptScale,
  };
  const coefficients = toCoefficients(await minimizeOwlqn(objective, initialPoint, task));
  return {
    intercept: coefficients[columnCount],
    coefficients: Array.from(coefficients.subarray(0, columnCount)),
  };
}
