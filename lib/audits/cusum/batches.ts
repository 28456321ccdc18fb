// The chart's data: weekly counts of records and events in narrow bins of the score.
import { group, sort, sum } from 'd3-array';
import { toClippedLogit } from '../../statistics/recalibration.ts';

export const WEEK_MS = 7 * 86_400_000;
/** 5 January 1970 was a Monday. */
const FIRST_MONDAY_MS = 4 * 86_400_000;
const LOGIT_BIN_WIDTH = 0.5;

export interface ScoreBin {
  /** Identifies the bin's range of scores in every week. */
  readonly bin: number;
  /** The mean log odds of the bin's records, or their mean points. */
  readonly score: number;
  readonly records: number;
  readonly events: number;
}

export interface WeeklyBin extends ScoreBin {
  /** The start of the week, on a Monday in UTC, in epoch milliseconds. */
  readonly week: number;
}

export interface MonitoredRecords {
  /** Epoch milliseconds. */
  readonly admitted: ArrayLike<number>;
  /** Risks, or points if `inPoints`. */
  readonly scores: ArrayLike<number>;
  readonly labels: ArrayLike<number>;
  readonly inPoints?: boolean;
}

export const getWeekStart = (time: number): number =>
  FIRST_MONDAY_MS + Math.floor((time - FIRST_MONDAY_MS) / WEEK_MS) * WEEK_MS;

/** Bins the records for which `isIncluded` holds, in the weeks that end by `endTime`. Sorted by week, then bin. */
export function binRecords(
  { admitted, scores, labels, inPoints }: MonitoredRecords,
  endTime: number,
  isIncluded: (index: number) => boolean = () => true,
): WeeklyBin[] {
  const totalsByWeek = new Map<number, Map<number, { scoreSum: number; records: number; events: number }>>();
  for (let index = 0; index < scores.length; index++) {
    const week = getWeekStart(admitted[index]);
    if (!(week + WEEK_MS <= endTime) || !Number.isFinite(scores[index]) || !isIncluded(index)) continue;
    const score = inPoints ? scores[index] : toClippedLogit(scores[index]);
    const bin = inPoints ? Number(score.toPrecision(2)) : Math.floor(score / LOGIT_BIN_WIDTH);
    const totals = totalsByWeek
      .getOrInsertComputed(week, () => new Map())
      .getOrInsertComputed(bin, () => ({ scoreSum: 0, records: 0, events: 0 }));
    totals.scoreSum += score;
    totals.records++;
    totals.events += labels[index];
  }
  const bins = [...totalsByWeek].flatMap(([week, totalsByBin]) =>
    Array.from(totalsByBin, ([bin, { scoreSum, ...counts }]) => ({
      week,
      bin,
      score: scoreSum / counts.records,
      ...counts,
    })),
  );
  return sort(bins, (a, b) => a.week - b.week || a.bin - b.bin);
}

export const countRecords = (bins: readonly ScoreBin[]): number => sum(bins, ({ records }) => records);
export const countEvents = (bins: readonly ScoreBin[]): number => sum(bins, ({ events }) => events);

/** Merges the entries of `bins` that have the same `bin`. */
export const poolBins = (bins: readonly ScoreBin[]): ScoreBin[] =>
  Array.from(
    group(bins, ({ bin }) => bin),
    ([bin, members]) => ({
      bin,
      score: sum(members, ({ score, records }) => score * records) / countRecords(members),
      records: countRecords(members),
      events: countEvents(members),
    }),
  );
