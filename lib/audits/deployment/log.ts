/** The data that a hospital can log about a live model, with an entry for each record. */
export interface DeploymentLog {
  /** Which release of the model scored the record, from 1; 0 if none was live. */
  readonly release: Int32Array;
  /** On any scale, since only the order within a release is used. NaN if no model was live. */
  readonly score: Float64Array;
  /** 1 if the score reached the threshold, whether or not anyone saw it. */
  readonly alert: Uint8Array;
  /** 1 if clinicians saw the score; 0 if it was withheld, or no model was live. */
  readonly shown: Uint8Array;
  /** 1 if care changed because of the alert. */
  readonly acted: Uint8Array;
  /** 1 if the record shows the adverse event. */
  readonly recorded: Uint8Array;
}

/** Creates the log of a period in which no model is live. */
export function createEmptyLog(recorded: Uint8Array): DeploymentLog {
  const { length } = recorded;
  return {
    release: new Int32Array(length),
    score: new Float64Array(length).fill(Number.NaN),
    alert: new Uint8Array(length),
    shown: new Uint8Array(length),
    acted: new Uint8Array(length),
    recorded: recorded.slice(),
  };
}

/** Returns a copy of `values` at `indices`, in that order. */
export function gatherValues<Values extends Float64Array | Int32Array | Uint8Array>(
  values: Values,
  indices: ArrayLike<number>,
): Values {
  const gathered = new (values.constructor as new (length: number) => Values)(indices.length);
  for (let index = 0; index < indices.length; index++) gathered[index] = values[indices[index]];
  return gathered;
}

/** Returns the indices in [`startIndex`, `endIndex`) that satisfy `predicate`. */
export function filterIndices(
  startIndex: number,
  endIndex: number,
  predicate: (index: number) => unknown,
): Int32Array {
  const indices = new Int32Array(endIndex - startIndex);
  let count = 0;
  for (let index = startIndex; index < endIndex; index++) if (predicate(index)) indices[count++] = index;
  return indices.subarray(0, count);
}

/** Copies `rows`, so that the result's buffers expose no other row. */
export function selectLogRows(log: DeploymentLog, rows: ArrayLike<number>): DeploymentLog {
  return {
    release: gatherValues(log.release, rows),
    score: gatherValues(log.score, rows),
    alert: gatherValues(log.alert, rows),
    shown: gatherValues(log.shown, rows),
    acted: gatherValues(log.acted, rows),
    recorded: gatherValues(log.recorded, rows),
  };
}

/** The minimum number of events, and of non-events, for fitting, tuning or evaluating a model. */
export const MIN_EVENT_COUNT = 5;

/** Returns a reason if either class has fewer than `MIN_EVENT_COUNT` rows. `description` is, for example, "the training rows". */
export function checkEventCount(
  description: string,
  labels: ArrayLike<number>,
  weights?: Float64Array,
): string | undefined {
  const classCounts = [0, 0];
  for (let row = 0; row < labels.length; row++) if (!weights || weights[row] > 0) classCounts[labels[row]]++;
  if (Math.min(...classCounts) >= MIN_EVENT_COUNT) return undefined;
  return `Too few ${classCounts[1] < MIN_EVENT_COUNT ? 'events' : 'records without the event'} among ${description}.`;
}
