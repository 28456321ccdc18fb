// Decides which changes in a feed are faults of this audit, and adds the faults that have no date.
import { bisectLeft } from 'd3-array';
import type { FeedNotes } from '../../cohort/feed-cohort.ts';
import type { TableRow } from '../../storage/tables.ts';
import {
  type BaselineProfile,
  compareWithBaseline,
  compareWithTraining,
  isRecovery,
  type TrainingVariable,
} from './baseline.ts';
import { DAY_MS } from './change-points.ts';
import {
  type ChangeInterval,
  coincidesWith,
  detectFeedChanges,
  detectScoreChanges,
  type Feed,
  type FeedChange,
  type FeedScores,
} from './detect.ts';
import {
  type Diagnosis,
  formatFlagFraction,
  MISSING_CAUSE,
  type RowRange,
  selectValues,
} from './diagnose.ts';
import type { FeedVariable } from './indicators.ts';
import { detectRelationChanges } from './relation.ts';
import type { feedFaultsTable, modelChangesTable } from './tables.ts';

export interface FeedContext extends FeedNotes {
  /** Whether `Feed.admitted` holds exact dates. Otherwise no change can be dated. */
  readonly isDated: boolean;
  /** The time of the previous audit, in milliseconds since 1970. */
  readonly previousAuditTime?: number;
  readonly baseline: ReadonlyMap<string, BaselineProfile>;
  /** By variable, or `volume`: the last date on which an accepted change began. */
  readonly acceptedChanges: Readonly<Record<string, string>>;
  /** The variables that hold a model's recorded scores. */
  readonly scoreColumns: readonly string[];
  /** The yearly false alarm rate of all feed checks, which is divided among this many variables and models. */
  readonly falseAlarmRate: number;
  readonly variableCount: number;
  readonly modelCount: number;
}

export interface ModelFeed {
  readonly inputs: readonly string[];
  /** The inputs for which an ordinary run would require a value in some record. */
  readonly requiredInputs?: readonly string[];
  /** For a frozen model: the variables of its training cohort. */
  readonly trainingVariables?: readonly TrainingVariable[];
  /** Undefined if the model cannot score these records. */
  readonly scores?: FeedScores;
  /** Whether the scores were recorded at the time, and not computed by the present model. */
  readonly isRecorded: boolean;
  /** The last date on which an accepted change of the scores began. */
  readonly acceptedDate?: string;
}

interface Fault extends Diagnosis, Partial<ChangeInterval> {
  readonly subject: 'input' | 'volume' | 'score';
  readonly variable: string | null;
}

export type FaultRow = TableRow<typeof feedFaultsTable>;
export type ModelChangeRow = Omit<TableRow<typeof modelChangesTable>, 'position'>;

/** The previous audit may have had too little data to detect a change this recent. */
const DETECTION_DELAY_MS = 21 * DAY_MS;
/** The comparison with the baseline uses the admissions of this period, or this many if that is more. */
const RECENT_PERIOD_MS = 28 * DAY_MS;
const MIN_RECENT_RECORD_COUNT = 200;

/** Returns the ISO date of the Monday of the week that contains `time`. */
export const formatWeek = (time: number): string =>
  new Date(time - ((new Date(time).getUTCDay() + 6) % 7) * DAY_MS).toISOString().slice(0, 10);

const isAccepted = ({ start }: ChangeInterval, acceptedDate: string | undefined): boolean =>
  acceptedDate !== undefined && formatWeek(start) <= acceptedDate;

/** Returns the earliest start of a change that no earlier audit could report. */
const getUnreportedStart = ({ previousAuditTime, windowStart }: FeedContext): number =>
  previousAuditTime === undefined ? (windowStart ?? 0) : previousAuditTime - DETECTION_DELAY_MS;

/** Whether `change` began or ended in the audit window, or since the previous audit. */
const isCurrent = ({ start, end = start }: ChangeInterval, context: FeedContext): boolean =>
  end >= Math.min(context.windowStart ?? 0, getUnreportedStart(context));

/** Recorded scores often begin later than the extract, which is no fault. */
const hasReferenceValues = ({ rows: [before] }: ChangeInterval, values: Float64Array): boolean =>
  selectValues(values, before).length > 0.05 * (before[1] - before[0]);

function getRecentRows({ admitted }: Feed, { isDated, windowStart }: FeedContext): RowRange {
  const size = admitted.length;
  if (!isDated) return [windowStart === null ? 0 : bisectLeft(admitted, windowStart), size];
  const firstRow = bisectLeft(admitted, admitted[size - 1] - RECENT_PERIOD_MS);
  return [Math.max(0, Math.min(firstRow, size - MIN_RECENT_RECORD_COUNT)), size];
}

const UNREADABLE_CAUSE = 'text in place of numbers';

/** Returns a fault that needs no earlier audit: what would stop an ordinary run, or a loss of values since training. */
function diagnoseWindow(
  feed: Feed,
  variable: FeedVariable,
  context: FeedContext,
  model?: ModelFeed,
): Diagnosis | undefined {
  const { name, values } = variable;
  const { unitProblems, acceptedChanges, windowStart, falseAlarmRate, variableCount } = context;
  const unitProblem = unitProblems.find(({ variable }) => variable === name);
  if (unitProblem) {
    const problem = `${unitProblem.isMixed ? 'some' : 'most'} values of ${name} are implausible in its expected unit`;
    return {
      kind: 'unit',
      problem,
      cause: unitProblem.unit ?? 'another unit, or a code for a missing value',
    };
  }
  if (acceptedChanges[name]) return undefined;
  const windowValues = values.subarray(windowStart === null ? 0 : bisectLeft(feed.admitted, windowStart));
  if (model?.requiredInputs?.includes(name) && windowValues.every(Number.isNaN))
    return { kind: 'missing', problem: `${name} has no value in the audit window`, cause: MISSING_CAUSE };
  const training = model?.trainingVariables?.find((other) => other.variable === name);
  const rows = getRecentRows(feed, context);
  return (
    training &&
    compareWithTraining(variable, feed.patients, rows, training, falseAlarmRate / (8 * variableCount))
  );
}

function listVariableFaults(
  feed: Feed,
  variable: FeedVariable,
  allChanges: readonly FeedChange[],
  context: FeedContext,
  model?: ModelFeed,
): Fault[] {
  const { name } = variable;
  const { baseline, acceptedChanges, scoreColumns, falseAlarmRate, variableCount } = context;
  const [profile, acceptedDate] = [baseline.get(name), acceptedChanges[name]];
  const toFault = (fault: Diagnosis): Fault => ({ ...fault, subject: 'input', variable: name });
  const readProblem = context.readProblems.find((problem) => problem.variable === name);
  if (readProblem?.isAbsent)
    return acceptedDate
      ? []
      : [
          toFault({
            kind: 'missing',
            problem: `the extract has no column for ${name}`,
            cause: 'a renamed or removed column',
          }),
        ];
  const changes = allChanges.filter((change) => change.variable === name);
  const inputChanges = allChanges.filter(
    (change) => change.variable && !scoreColumns.includes(change.variable),
  );
  const isExplained = (change: FeedChange): boolean =>
    scoreColumns.includes(name) &&
    (coincidesWith(change, inputChanges) || !hasReferenceValues(change, variable.values));
  const difference =
    profile && !acceptedDate
      ? compareWithBaseline(
          variable,
          feed.patients,
          getRecentRows(feed, context),
          profile,
          falseAlarmRate / (8 * variableCount),
        )
      : undefined;
  const faults: Diagnosis[] = changes.filter(
    (change) =>
      (isCurrent(change, context) || (difference && change.end === undefined)) &&
      !isAccepted(change, acceptedDate) &&
      !isExplained(change) &&
      !(profile && isRecovery(variable, change.rows, profile)),
  );
  const isDifferenceDated = changes.some(
    (change) => change.end === undefined && (faults.includes(change) || isExplained(change)),
  );
  if (difference && !isDifferenceDated)
    faults.push({ ...difference, problem: `compared with the baseline audit, ${difference.problem}` });
  if (readProblem && !acceptedDate && !faults.some(({ kind }) => kind === 'missing'))
    faults.push({
      kind: 'missing',
      problem: `some values of ${name} are unreadable, and count as missing`,
      cause: UNREADABLE_CAUSE,
    });
  const windowFault = faults.length === 0 && diagnoseWindow(feed, variable, context, model);
  return (windowFault ? [windowFault] : faults).map((fault) =>
    toFault(readProblem && fault.kind === 'missing' ? { ...fault, cause: UNREADABLE_CAUSE } : fault),
  );
}

function describeFault({ problem, cause, start, end }: Fault): string {
  if (start === undefined)
    return `${problem.replace(/^(some|most|compared|the) /, (word) => word[0].toUpperCase() + word.slice(1))}: ${cause}?`;
  const period =
    end === undefined
      ? `Since the week of ${formatWeek(start)}`
      : `From the week of ${formatWeek(start)} to that of ${formatWeek(end)}`;
  return `${period}, ${problem}: ${cause}?`;
}

function describeAlertEffect(
  feed: Feed,
  { alerts }: FeedScores,
  { rows }: Fault,
  context: FeedContext,
): string {
  const formatAlertRate = (rowRange: RowRange): string =>
    formatFlagFraction(feed.patients, rowRange, (row) => alerts[row]);
  const [before, after] = rows ?? [undefined, getRecentRows(feed, context)];
  if (selectValues(alerts, after).length === 0) return 'gives no valid score to those admissions';
  if (!before) return `alerts on ${formatAlertRate(after)} of recent admissions`;
  const comparison =
    selectValues(alerts, before).length > 0 ? `, against ${formatAlertRate(before)} before` : '';
  return `alerts on ${formatAlertRate(after)} of admissions in that time${comparison}`;
}

/** Lists the changes of a model's scores, and of their relation to the inputs, that no change in `inputChanges` explains. */
function checkScores(
  feed: Feed,
  inputChanges: readonly FeedChange[],
  context: FeedContext,
  { scores, isRecorded, acceptedDate }: ModelFeed,
): { faults: Fault[]; modelChanges: ModelChangeRow[] } {
  if (!scores || !context.isDated) return { faults: [], modelChanges: [] };
  const options = { falseAlarmRate: context.falseAlarmRate / (4 * context.modelCount) };
  const isReported = (change: ChangeInterval, causes: readonly ChangeInterval[]): boolean =>
    isCurrent(change, context) &&
    !isAccepted(change, acceptedDate) &&
    !coincidesWith(change, causes) &&
    hasReferenceValues(change, scores.scores);
  const scoreChanges = detectScoreChanges(feed, scores, options);
  const isInput = (name: string | null): boolean => !context.scoreColumns.includes(name ?? '');
  const inputs = feed.variables.filter(({ name }) => isInput(name));
  const otherCauses = [
    ...inputChanges.filter(({ variable }) => isInput(variable)),
    ...scoreChanges.filter(({ kind }) => kind === 'missing' || kind === 'stuck'),
  ];
  const relationChanges = isRecorded
    ? detectRelationChanges({ ...feed, variables: inputs }, scores.scores, options)
    : [];
  return {
    faults: scoreChanges
      .filter((change) => isReported(change, inputChanges))
      .map((change) => ({ ...change, subject: 'score' })),
    modelChanges: relationChanges
      .filter((change) => isReported(change, otherCauses) && change.start >= getUnreportedStart(context))
      .map(({ start }) => ({
        week: formatWeek(start),
        description: `has related its scores differently to the inputs since the week of ${formatWeek(start)}: a new version of the model?`,
      })),
  };
}

/**
 * Checks `feed.variables` and the volume of admissions and, if given, the scores of `model`. The inputs, their
 * comparison with the baseline and training, the scores and their relation to the inputs each get a quarter of the false alarm rate.
 */
export function checkFeed(
  feed: Feed,
  context: FeedContext,
  model?: ModelFeed,
): { faults: FaultRow[]; modelChanges: ModelChangeRow[] } {
  const { isDated, falseAlarmRate, variableCount, acceptedChanges } = context;
  if (feed.admitted.length === 0) return { faults: [], modelChanges: [] };
  const changes = isDated
    ? detectFeedChanges(feed, { falseAlarmRate: falseAlarmRate / 4, variableCount })
    : [];
  // The inputs of a model with recorded scores are not known, so any variable may be one.
  const isRead = (name: string): boolean => !model || model.isRecorded || model.inputs.includes(name);
  const inputChanges = changes.filter(({ variable }) => variable !== null && isRead(variable));
  const scoreResults = model && checkScores(feed, inputChanges, context, model);
  const faults: Fault[] = [
    ...feed.variables
      .filter(({ name }) => isRead(name))
      .flatMap((variable) => listVariableFaults(feed, variable, changes, context, model)),
    ...changes
      .filter(
        (change) =>
          !change.variable && isCurrent(change, context) && !isAccepted(change, acceptedChanges.volume),
      )
      .map((change): Fault => ({ ...change, subject: 'volume' })),
    ...(scoreResults?.faults ?? []),
  ];
  return {
    faults: faults.map((fault, position) => {
      const { subject, variable, kind, start, end } = fault;
      return {
        position,
        subject,
        variable,
        kind,
        week: start === undefined ? null : formatWeek(start),
        end_week: end === undefined ? null : formatWeek(end),
        fails: end === undefined || (start ?? 0) >= getUnreportedStart(context),
        description: describeFault(fault),
        alert_effect:
          model?.scores && kind !== 'alert-rate'
            ? describeAlertEffect(feed, model.scores, fault, context)
            : null,
      };
    }),
    modelChanges: scoreResults?.modelChanges ?? [],
  };
}
