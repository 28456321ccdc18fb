// Detects abrupt changes in a model's inputs, in the volume of admissions, and in its scores. It needs no outcomes.
import { bisectLeft } from 'd3-array';
import {
  type Calendar,
  type ChangePoint,
  createCalendar,
  DAY_MS,
  findChangePoints,
  getProportion,
  type Indicator,
} from './change-points.ts';
import {
  type Diagnosis,
  diagnoseVariable,
  formatFlagFraction,
  formatRatio,
  type RowRange,
} from './diagnose.ts';
import {
  createFlagIndicator,
  createVariableIndicators,
  createVolumeIndicator,
  criteria,
  type FeedVariable,
} from './indicators.ts';

/** Records in ascending order of admission. */
export interface Feed {
  /** Milliseconds since 1970. */
  readonly admitted: Float64Array;
  readonly patients: Int32Array;
  readonly variables: readonly FeedVariable[];
}

/** A model's output for each record of a `Feed`. Both arrays have NaN for a record without a score. */
export interface FeedScores {
  readonly scores: Float64Array;
  /** 1 if the record raises an alert, and 0 if not. */
  readonly alerts: Float64Array;
}

export interface ChangeInterval {
  /** Milliseconds since 1970. */
  readonly start: number;
  /** Undefined if the change continues. */
  readonly end?: number;
  /** The reference rows, and the changed rows. */
  readonly rows: readonly [before: RowRange, after: RowRange];
}

export interface FeedChange extends Diagnosis, ChangeInterval {
  /** Null for the volume of admissions, the score and the alert rate. */
  readonly variable: string | null;
}

export interface DetectionOptions {
  /** The probability of any false detection in a year of audits. */
  readonly falseAlarmRate: number;
}

/** Two changes this close in time are attributed to one cause. */
const MAX_COINCIDENCE_MS = 21 * DAY_MS;

export function toChangeInterval(
  { origin, days, dayCount }: Calendar,
  { referenceDay, startDay, endDay }: ChangePoint<Indicator>,
): ChangeInterval {
  const [referenceRow, startRow, endRow] = [referenceDay, startDay, endDay].map((day) =>
    bisectLeft(days, day),
  );
  return {
    start: origin + startDay * DAY_MS,
    end: endDay < dayCount ? origin + endDay * DAY_MS : undefined,
    rows: [
      [referenceRow, startRow],
      [startRow, endRow],
    ],
  };
}

/** Whether `change` began when one of `causes` began or ended. */
export const coincidesWith = ({ start }: ChangeInterval, causes: readonly ChangeInterval[]): boolean =>
  causes.some((cause) =>
    [cause.start, cause.end ?? Number.NaN].some((time) => Math.abs(time - start) <= MAX_COINCIDENCE_MS),
  );

function detectVariableChanges(
  calendar: Calendar,
  patients: Int32Array,
  variable: FeedVariable,
  falseAlarmRate: number,
): FeedChange[] {
  const indicators = createVariableIndicators(calendar, variable);
  return findChangePoints(indicators, calendar, falseAlarmRate).map((changePoint) => {
    const interval = toChangeInterval(calendar, changePoint);
    const diagnosis = diagnoseVariable(variable, patients, changePoint.indicator.kind, interval.rows);
    return { variable: variable.name, ...interval, ...diagnosis };
  });
}

function detectVolumeChanges(calendar: Calendar, falseAlarmRate: number): FeedChange[] {
  const indicator = createVolumeIndicator(calendar);
  return findChangePoints([indicator], calendar, falseAlarmRate).map((changePoint) => {
    const { referenceDay, startDay, endDay } = changePoint;
    const [before, after] = [
      getProportion(indicator, referenceDay, startDay),
      getProportion(indicator, startDay, endDay),
    ];
    const ratio = after.count / after.total / (before.count / before.total);
    return {
      ...toChangeInterval(calendar, changePoint),
      variable: null,
      kind: 'volume',
      problem:
        ratio < 0.1
          ? 'the extract has almost no admissions'
          : `the extract has about ${formatRatio(ratio)} times as many admissions a day as before`,
      cause: ratio < 1 ? 'a missing site or an incomplete load' : 'duplicate rows or a new site',
    };
  });
}

/**
 * Lists the changes in each of `feed.variables`, and in the volume of admissions. The false alarm rate is divided
 * among the volume and `variableCount` variables.
 */
export function detectFeedChanges(
  { admitted, patients, variables }: Feed,
  { falseAlarmRate, variableCount = variables.length }: DetectionOptions & { variableCount?: number },
): FeedChange[] {
  const calendar = createCalendar(admitted);
  const rate = falseAlarmRate / (variableCount + 1);
  return [
    ...variables.flatMap((variable) => detectVariableChanges(calendar, patients, variable, rate)),
    ...detectVolumeChanges(calendar, rate),
  ];
}

/** Lists the changes in a model's scores, and the changes in its alert rate at other times. */
export function detectScoreChanges(
  { admitted, patients }: Pick<Feed, 'admitted' | 'patients'>,
  { scores, alerts }: FeedScores,
  { falseAlarmRate }: DetectionOptions,
): FeedChange[] {
  const calendar = createCalendar(admitted);
  const cause = 'a changed model or input, or other patients';
  const scoreChanges = detectVariableChanges(
    calendar,
    patients,
    { name: 'the score', values: scores },
    falseAlarmRate / 2,
  ).map((change) => ({ ...change, variable: null, ...(change.kind === 'shift' && { cause }) }));
  const indicator = createFlagIndicator(calendar, criteria.alertRate, (row) => alerts[row]);
  const alertChanges = findChangePoints([indicator], calendar, falseAlarmRate / 2).map(
    (changePoint): FeedChange => {
      const interval = toChangeInterval(calendar, changePoint);
      const [before, after] = interval.rows.map((rows) =>
        formatFlagFraction(patients, rows, (row) => alerts[row]),
      );
      const problem = `the alert rate is ${after}, against ${before} before`;
      return { ...interval, variable: null, kind: 'alert-rate', problem, cause };
    },
  );
  return [...scoreChanges, ...alertChanges.filter((change) => !coincidesWith(change, scoreChanges))];
}
