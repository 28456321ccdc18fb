// Presents windows as a cohort, so that any learner trains on them as it would on stays.
import { z } from 'zod';
import type { Cohort, Split } from '../../cohort/cohort.ts';
import { InputError } from '../../errors.ts';
import { createRandomStream } from '../../statistics/random.ts';
import { defineJsonFile, type Stored } from '../../storage/json-file.ts';
import type { PredictionOptions } from './options.ts';
import { hasUntimedEvent, isWithinHorizon } from './stays.ts';
import { extractWindow, scheduleStays } from './windows.ts';

/** For each window: its stay's cohort row, its last hour, and 1 if the event is within the horizon. */
export interface WindowSample {
  readonly rows: number[];
  readonly hours: number[];
  readonly labels: number[];
}

const windowsSchema = z.strictObject({
  rows: z.array(z.int()),
  hours: z.array(z.number()),
  labels: z.array(z.int()),
});
export const windowsFile = defineJsonFile('windows.json', 1, windowsSchema);

export type WindowSamplingOptions = Pick<PredictionOptions, 'every' | 'horizon' | 'windows'> & {
  readonly seed: number;
};

/** Positive windows are scarce, so they are selected first, up to this fraction of the training sample. */
const MAX_OVERSAMPLED_FRACTION = 0.25;

function listWindows(
  cohort: Cohort,
  rows: Int32Array,
  { every, horizon }: WindowSamplingOptions,
): WindowSample {
  const allWindows: WindowSample = { rows: [], hours: [], labels: [] };
  for (const stay of scheduleStays(
    cohort,
    rows.filter((row) => !hasUntimedEvent(cohort, row)),
    every,
  )) {
    for (const hour of stay.hours) {
      allWindows.rows.push(stay.row);
      allWindows.hours.push(hour);
      allWindows.labels.push(Number(isWithinHorizon(stay, hour, horizon)));
    }
  }
  return allWindows;
}

/**
 * Appends a sample of the windows of `rows` to `windows`, and returns their indices. Validation windows are a simple
 * random sample, so that calibration and the threshold are fitted at the true event rate.
 */
function appendWindows(
  windows: WindowSample,
  cohort: Cohort,
  rows: Int32Array,
  splitName: 'train' | 'validation',
  sampling: WindowSamplingOptions,
): Int32Array {
  const allWindows = listWindows(cohort, rows, sampling);
  const order = createRandomStream(sampling.seed, 'windows', splitName).shuffle(
    Int32Array.from(allWindows.rows.keys()),
  );
  const positives = order.filter((windowIndex) => allWindows.labels[windowIndex] === 1);
  const oversampled = new Set(
    splitName === 'train' ? positives.subarray(0, MAX_OVERSAMPLED_FRACTION * sampling.windows) : [],
  );
  const others = order
    .filter((windowIndex) => !oversampled.has(windowIndex))
    .subarray(0, sampling.windows - oversampled.size);
  const selected = Int32Array.from([...oversampled, ...others]).sort();
  if (new Set(selected.map((windowIndex) => allWindows.labels[windowIndex])).size < 2) {
    throw new InputError(
      `The ${splitName} split needs hours both within \`horizon\` of an event and far from one, and lacks one kind. ` +
        'Check that events have times inside the measured part of the stay, or change `horizon` or `windows`.',
    );
  }
  return selected.map((windowIndex) => {
    windows.hours.push(allWindows.hours[windowIndex]);
    windows.labels.push(allWindows.labels[windowIndex]);
    return windows.rows.push(allWindows.rows[windowIndex]) - 1;
  });
}

/** Samples windows of the training and validation patients only. */
export function sampleWindows(
  cohort: Cohort,
  split: Split,
  sampling: WindowSamplingOptions,
): { windows: WindowSample; split: Split } {
  const windows: WindowSample = { rows: [], hours: [], labels: [] };
  const [train, validation] = (['train', 'validation'] as const).map((splitName) =>
    appendWindows(windows, cohort, split[splitName], splitName, sampling),
  );
  return { windows, split: { train, validation, test: new Int32Array() } };
}

/** Returns the records on which a threshold or a calibration is fitted: `rows`, or under `sampling` their windows. */
export function selectValidationRecords(
  cohort: Cohort,
  rows: Int32Array,
  sampling?: WindowSamplingOptions,
): { cohort: Cohort; rows: Int32Array } {
  if (!sampling) return { cohort, rows };
  const windows: WindowSample = { rows: [], hours: [], labels: [] };
  const windowRows = appendWindows(windows, cohort, rows, 'validation', sampling);
  return { cohort: createWindowCohort(cohort, windows), rows: windowRows };
}

/** Creates a cohort whose records are windows. They are extracted on demand, because all together are far larger than the stays. */
export function createWindowCohort(
  stays: Cohort,
  { rows, hours, labels }: Stored<typeof windowsSchema>,
): Cohort {
  const { layout, outcome, timeOrder } = stays;
  const missingHours = new Float64Array(rows.length).fill(Number.NaN);
  return {
    layout,
    outcome,
    timeOrder,
    size: rows.length,
    ids: rows.map((row, windowIndex) => `${stays.ids[row]}@${hours[windowIndex]}`),
    patients: Int32Array.from(rows, (row) => stays.patients[row]),
    labels: Uint8Array.from(labels),
    outcomes: { [outcome]: { occurred: Float64Array.from(labels), hour: missingHours } },
    admitted: Float64Array.from(rows, (row) => stays.admitted[row]),
    stayHours: missingHours,
    batch(windowIndices = [...rows.keys()]) {
      let [lastRow, stay] = [-1, stays.batch([0]).records[0]];
      const records = Array.from(windowIndices, (windowIndex) => {
        if (rows[windowIndex] !== lastRow)
          [lastRow, stay] = [rows[windowIndex], stays.batch([rows[windowIndex]]).records[0]];
        return extractWindow(stay, hours[windowIndex], layout.hours);
      });
      return { layout, records };
    },
  };
}
