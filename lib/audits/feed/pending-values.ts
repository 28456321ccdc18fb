// A variable that is recorded at discharge, such as a coded diagnosis, is missing in every ongoing stay without a fault.
import { mean, median, range } from 'd3-array';
import type { FeedVariable } from './indicators.ts';

const MIN_COMPARED_RECORD_COUNT = 10;
const MIN_ONGOING_MISSING_FRACTION = 0.9;
const MAX_ENDED_MISSING_FRACTION = 0.5;
/** Only the newest rows are compared, because older ones can lack an end for other reasons. */
const MAX_AGE_MS = 28 * 86_400_000;

/**
 * Sets `pendingFlags` if `variable` is missing in nearly all recent stays without an end (NaN in `stayHours`), but
 * not in the ended stays of the same days. A stopped feed affects both groups, so it is still detected.
 */
export function markPendingValues(
  variable: FeedVariable,
  admitted: Float64Array,
  stayHours: Float64Array,
): FeedVariable {
  const isOngoing = (row: number): boolean => Number.isNaN(stayHours[row]);
  const isMissing = (row: number): number => Number(Number.isNaN(variable.values[row]));
  const recentRows = range(admitted.length).filter(
    (row) => admitted[row] >= admitted[admitted.length - 1] - MAX_AGE_MS,
  );
  const ongoingRows = recentRows.filter(isOngoing);
  const medianTime = median(ongoingRows, (row) => admitted[row]) ?? Number.NaN;
  const endedRows = recentRows.filter((row) => !isOngoing(row) && admitted[row] >= medianTime);
  const isRecordedAtDischarge =
    Math.min(ongoingRows.length, endedRows.length) >= MIN_COMPARED_RECORD_COUNT &&
    (mean(ongoingRows, isMissing) ?? 0) >= MIN_ONGOING_MISSING_FRACTION &&
    (mean(endedRows, isMissing) ?? 1) <= MAX_ENDED_MISSING_FRACTION;
  if (!isRecordedAtDischarge) return variable;
  return {
    ...variable,
    pendingFlags: Uint8Array.from(admitted, (_, row) => Number(isOngoing(row)) * isMissing(row)),
  };
}
