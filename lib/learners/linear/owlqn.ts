// Orthant-wise limited-memory quasi-Newton minimization (OWL-QN; Andrew and Gao 2007). Without L1 penalties it
// is L-BFGS. If it converges slowly, as on one-hot columns, proximal Newton steps take over.
import { InputError } from '../../errors.ts';
import type { ExecutionContext } from '../../storage/execution-context.ts';
import { createCheckpointCallback } from '../fitting.ts';
import { minimizeQuadraticModel } from './newton.ts';

/** A smooth convex function, scaled so that its curvature is near 1, plus an L1 penalty on each coordinate. */
export interface Objective {
  /** Returns the smooth part and writes its gradient. */
  evaluate(point: Float64Array, gradient: Float64Array): number;
  /** Returns a positive definite approximation to the smooth part's Hessian, in row-major order. */
  computeHessian(point: Float64Array): Float64Array;
  /** From this iteration on, a Newton step is tried first. */
  readonly firstNewtonIteration: number;
  /** The L1 penalty per unit above 0, and per unit below 0. Infinity constrains the coordinate's sign. */
  readonly positivePenalties: Float64Array;
  readonly negativePenalties: Float64Array;
  /** The optimizer stops when no component of the pseudo-gradient exceeds this in absolute value. */
  readonly tolerance: number;
}

interface Iterate {
  readonly point: Float64Array;
  readonly gradient: Float64Array;
  readonly value: number;
}

interface CorrectionPair {
  /** The change in the point (s in L-BFGS). */
  readonly moved: Float64Array;
  /** The change in the gradient (y in L-BFGS). */
  readonly turned: Float64Array;
}

/** Stored in checkpoints, so its keys and those of its members must not change. */
interface OptimizerState {
  position: Iterate;
  steps: CorrectionPair[];
  iteration: number;
}

const HISTORY_SIZE = 20;
const MAX_ITERATIONS = 20_000;

function computeDotProduct(first: Float64Array, second: Float64Array, freeIndices: Int32Array): number {
  let sum = 0;
  for (let i = 0; i < freeIndices.length; i++) sum += first[freeIndices[i]] * second[freeIndices[i]];
  return sum;
}

function addScaled(sums: Float64Array, values: Float64Array, factor: number, freeIndices: Int32Array): void {
  for (let i = 0; i < freeIndices.length; i++) sums[freeIndices[i]] += factor * values[freeIndices[i]];
}

function evaluateIterate(
  { evaluate, positivePenalties, negativePenalties }: Objective,
  point: Float64Array,
): Iterate {
  const gradient = new Float64Array(point.length);
  let value = evaluate(point, gradient);
  point.forEach((x, i) => {
    if (x !== 0) value += x > 0 ? x * positivePenalties[i] : -x * negativePenalties[i];
  });
  return { point, gradient, value };
}

/** Computes the subgradient with the smallest norm. */
function computePseudoGradient(
  { positivePenalties, negativePenalties }: Objective,
  { point, gradient }: Iterate,
): Float64Array {
  return gradient.map((derivative, i) => {
    const rightDerivative = derivative + positivePenalties[i];
    const leftDerivative = derivative - negativePenalties[i];
    if (point[i] !== 0) return point[i] > 0 ? rightDerivative : leftDerivative;
    return rightDerivative < 0 ? rightDerivative : Math.max(leftDerivative, 0);
  });
}

/** The L-BFGS two-loop recursion, restricted to `freeIndices`: the coordinates that the penalty does not hold at 0. */
function computeSearchDirection(
  pseudoGradient: Float64Array,
  history: readonly CorrectionPair[],
  freeIndices: Int32Array,
): Float64Array {
  const direction = pseudoGradient.map((derivative) => -derivative);
  const corrections = history
    .map((correction) => ({
      ...correction,
      curvature: computeDotProduct(correction.moved, correction.turned, freeIndices),
      alpha: 0,
    }))
    .filter(({ curvature }) => curvature > 0);
  for (const correction of corrections.toReversed()) {
    correction.alpha = computeDotProduct(correction.moved, direction, freeIndices) / correction.curvature;
    addScaled(direction, correction.turned, -correction.alpha, freeIndices);
  }
  const latest = corrections.at(-1);
  const scale = latest
    ? latest.curvature / computeDotProduct(latest.turned, latest.turned, freeIndices)
    : 1 / Math.sqrt(freeIndices.length);
  addScaled(direction, direction, scale - 1, freeIndices);
  for (const { moved: pointDelta, turned: gradientDelta, curvature, alpha } of corrections) {
    addScaled(
      direction,
      pointDelta,
      alpha - computeDotProduct(gradientDelta, direction, freeIndices) / curvature,
      freeIndices,
    );
  }
  return direction;
}

/** Backtracks along `direction`, clipping penalized coordinates at 0. Returns undefined if no step lowers the objective. */
function runLineSearch(
  objective: Objective,
  current: Iterate,
  pseudoGradient: Float64Array,
  direction: Float64Array,
): Iterate | undefined {
  for (let stepLength = 1; stepLength > 1e-9; stepLength /= 3) {
    let expectedChange = 0;
    const point = current.point.map((x, i) => {
      const unprojected = x + stepLength * direction[i];
      const isPenalized = objective.positivePenalties[i] + objective.negativePenalties[i] > 0;
      const projected = isPenalized && unprojected * (x || -pseudoGradient[i]) <= 0 ? 0 : unprojected;
      expectedChange += pseudoGradient[i] * (projected - x);
      return projected;
    });
    const next = evaluateIterate(objective, point);
    if (next.value < current.value + 1e-4 * Math.min(expectedChange, 0)) return next;
  }
  return undefined;
}

/** Backtracks from the minimum of the quadratic model at `current`. Returns undefined if no step lowers the objective. */
function takeNewtonStep(objective: Objective, current: Iterate): Iterate | undefined {
  const target = minimizeQuadraticModel({
    ...objective,
    ...current,
    hessian: objective.computeHessian(current.point),
  });
  for (let stepLength = 1; target && stepLength > 1e-3; stepLength /= 3) {
    const next = evaluateIterate(
      objective,
      current.point.map((x, i) => x + stepLength * (target[i] - x)),
    );
    if (next.value < current.value) return next;
  }
  return undefined;
}

export async function minimizeOwlqn(
  objective: Objective,
  initialPoint: Float64Array,
  context: ExecutionContext,
): Promise<Float64Array> {
  const reportIteration = createCheckpointCallback(context);
  const state: OptimizerState = (await context.checkpoint?.load<OptimizerState>()) ?? {
    position: evaluateIterate(objective, initialPoint),
    steps: [],
    iteration: 0,
  };
  const allIndices = Int32Array.from(initialPoint.keys());
  while (state.iteration++ < MAX_ITERATIONS) {
    const { position: current, steps: history } = state;
    const pseudoGradient = computePseudoGradient(objective, current);
    if (pseudoGradient.every((derivative) => Math.abs(derivative) <= objective.tolerance))
      return current.point;
    const freeIndices = allIndices.filter((i) => current.point[i] !== 0 || pseudoGradient[i] !== 0);
    const next =
      (state.iteration >= objective.firstNewtonIteration ? takeNewtonStep(objective, current) : undefined) ??
      runLineSearch(
        objective,
        current,
        pseudoGradient,
        computeSearchDirection(pseudoGradient, history, freeIndices),
      );
    // Not even steepest descent finds a lower value, so this is the minimum to within rounding.
    if (!next && history.length === 0) return current.point;
    if (next) {
      const pointDelta = next.point.map((x, i) => x - current.point[i]);
      const gradientDelta = next.gradient.map((derivative, i) => derivative - current.gradient[i]);
      state.position = next;
      state.steps = [...history.slice(1 - HISTORY_SIZE), { moved: pointDelta, turned: gradientDelta }];
    } else state.steps = [];
    await reportIteration(state.iteration / (state.iteration + 50), () => state);
  }
  throw new InputError('The linear model did not converge. Lower its `c`, or remove duplicated columns.');
}
