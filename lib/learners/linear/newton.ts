// The subproblem of a proximal Newton step: a quadratic model plus L1 penalties, minimized by an active-set method.

/** The function `gradient · d + dᵀ × hessian × d ÷ 2` of the step `d` from `point`, plus the penalties at `point + d`. */
export interface QuadraticModel {
  readonly point: Float64Array;
  readonly gradient: Float64Array;
  /** Symmetric, positive definite and row-major. */
  readonly hessian: Float64Array;
  /** The L1 penalty per unit above 0, and per unit below 0. Infinity constrains the coordinate's sign. */
  readonly positivePenalties: Float64Array;
  readonly negativePenalties: Float64Array;
}

/** Limits the coordinate descent sweeps. Each lowers the model, so an earlier result is still a descent step. */
const MAX_SWEEPS = 20;

/**
 * Solves the system of the `freeIndices` rows and columns of `hessian` by Cholesky factorization, in place in `vector`.
 * The result contains NaN if the system is not positive definite.
 */
function solveCholesky(
  hessian: Float64Array,
  size: number,
  freeIndices: number[],
  vector: Float64Array,
): void {
  const count = freeIndices.length;
  const factor = new Float64Array((count * (count + 1)) / 2);
  for (let row = 0, rowStart = 0; row < count; rowStart += ++row) {
    for (let column = 0, columnStart = 0; column <= row; columnStart += ++column) {
      let sum = hessian[freeIndices[row] * size + freeIndices[column]];
      for (let k = 0; k < column; k++) sum -= factor[rowStart + k] * factor[columnStart + k];
      factor[rowStart + column] = column < row ? sum / factor[columnStart + column] : Math.sqrt(sum);
    }
    for (let k = 0; k < row; k++) vector[row] -= factor[rowStart + k] * vector[k];
    vector[row] /= factor[rowStart + row];
  }
  for (let row = count - 1; row >= 0; row--) {
    const rowStart = (row * (row + 1)) / 2;
    vector[row] /= factor[rowStart + row];
    for (let k = 0; k < row; k++) vector[k] -= factor[rowStart + k] * vector[row];
  }
}

/** Returns the minimizer of `model`, or undefined if its Hessian is numerically singular. */
export function minimizeQuadraticModel(model: QuadraticModel): Float64Array | undefined {
  const { hessian, positivePenalties, negativePenalties } = model;
  const [point, gradient] = [model.point.slice(), model.gradient.slice()];
  const size = point.length;
  const indices = [...point.keys()];
  const isPenalized = (index: number): boolean => positivePenalties[index] + negativePenalties[index] > 0;

  function setCoordinate(index: number, value: number): void {
    const change = value - point[index];
    point[index] = value;
    if (change !== 0) for (let k = 0; k < size; k++) gradient[k] += change * hessian[index * size + k];
  }

  /** Moves towards the minimum of the current orthant, until a coordinate reaches 0. Returns the fraction of the step taken. */
  function stepWithinOrthant(): number {
    const freeIndices = indices.filter((index) => point[index] !== 0 || !isPenalized(index));
    const step = new Float64Array(freeIndices.length);
    freeIndices.forEach((index, k) => {
      step[k] = -gradient[index] - (point[index] > 0 ? positivePenalties[index] : -negativePenalties[index]);
    });
    solveCholesky(hessian, size, freeIndices, step);
    if (!step.every(Number.isFinite)) return Number.NaN;
    const zeroFractions = freeIndices.map((index, k) =>
      isPenalized(index) && point[index] * step[k] < 0 ? -point[index] / step[k] : Number.POSITIVE_INFINITY,
    );
    const fraction = Math.min(1, ...zeroFractions);
    freeIndices.forEach((index, k) => {
      const value = point[index] + fraction * step[k];
      const reachesZero = zeroFractions[k] === fraction || (isPenalized(index) && value * point[index] <= 0);
      setCoordinate(index, reachesZero ? 0 : value);
    });
    return fraction;
  }

  const canLeaveZero = (index: number): boolean =>
    point[index] === 0 &&
    (gradient[index] < -positivePenalties[index] || gradient[index] > negativePenalties[index]);
  for (let sweep = 0; sweep < MAX_SWEEPS; sweep++) {
    for (const index of indices) {
      const curvature = hessian[index * size + index];
      const unpenalized = point[index] - gradient[index] / curvature;
      setCoordinate(
        index,
        Math.max(unpenalized - positivePenalties[index] / curvature, 0) +
          Math.min(unpenalized + negativePenalties[index] / curvature, 0),
      );
    }
    // Each partial step removes a coordinate from the free set, so this loop ends.
    let fraction = 0;
    while (fraction < 1) fraction = stepWithinOrthant();
    if (Number.isNaN(fraction)) return undefined;
    if (!indices.some(canLeaveZero)) break;
  }
  return point;
}
