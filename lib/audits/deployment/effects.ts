// Estimates the effect of showing a score on outcomes, by comparing shown with randomly withheld patients.
import { deviation, group, mean } from 'd3-array';
import { InputError } from '../../errors.ts';
import { countOutcomesByScore, rankScores } from '../../statistics/discrimination.ts';
import { type DeploymentLog, filterIndices, gatherValues, MIN_EVENT_COUNT } from './log.ts';
import { fitPenalizedLogistic, type PenalizedTerm } from './penalized-logistic.ts';

export interface TreatmentEffects {
  /** For each record, the probability that an outcome would have been averted had its alert been shown. */
  readonly averted: Float64Array;
  /** The probability that showing a score below the threshold causes an outcome. */
  readonly neglect: number;
}

/** A logistic regression of being withheld, over `rows` of a log. */
export interface HoldoutComparison {
  readonly rows: readonly number[];
  readonly outcomes: readonly number[];
  readonly offsets: readonly number[];
}

/** The prior standard deviation of the change in log relative risk for one standard deviation of severity. */
const SLOPE_PRIOR_SD = 0.15;

/** Limits a corrected label to 50. */
const MAX_AVERTED_FRACTION = 0.98;

const groupByRelease = (log: DeploymentLog, rows: Int32Array): Int32Array[] =>
  Array.from(group(rows, (row) => log.release[row]).values(), (releaseRows) => Int32Array.from(releaseRows));

/**
 * Returns the negative log of each alert's upper-tail rank fraction within its release. Ranks make releases
 * comparable, and the logarithm spreads out the highest scores, where most events are.
 */
export function computeAlertSeverity(log: DeploymentLog): Float64Array {
  const severity = new Float64Array(log.alert.length);
  const alerts = filterIndices(0, severity.length, (row) => log.alert[row]);
  for (const rows of groupByRelease(log, alerts)) {
    const ranking = rankScores(gatherValues(log.score, rows));
    let cumulativeCount = 0;
    const severityByRank = countOutcomesByScore(ranking, gatherValues(log.alert, rows)).events.map(
      (tieCount) => {
        cumulativeCount += tieCount;
        return -Math.log((cumulativeCount - tieCount / 2) / rows.length);
      },
    );
    for (let index = 0; index < rows.length; index++)
      severity[rows[index]] = severityByRank[ranking.ranks[index]];
  }
  return severity;
}

/**
 * Builds a logistic regression over the rows with these values of `alert` and `recorded`. `outcomes` is 1 for a
 * withheld row, and `offsets` is the log odds of being withheld under no effect. Any excess over the offset is the log
 * of the ratio by which showing the score made that result rarer, independent of each patient's baseline risk.
 * Offsets are computed per release, because the withheld fraction can change. `description` names the rows in errors.
 */
function buildHoldoutComparison(
  log: DeploymentLog,
  alert: number,
  recorded: number,
  description: string,
): HoldoutComparison {
  const [rows, outcomes, offsets]: number[][] = [[], [], []];
  const scoredRows = filterIndices(
    0,
    log.alert.length,
    (row) => log.release[row] > 0 && log.alert[row] === alert,
  );
  for (const releaseRows of groupByRelease(log, scoredRows)) {
    const shownCount = releaseRows.reduce((count, row) => count + log.shown[row], 0);
    const offset = Math.log((releaseRows.length - shownCount) / shownCount);
    if (!Number.isFinite(offset)) continue;
    for (const row of releaseRows) {
      if (log.recorded[row] !== recorded) continue;
      rows.push(row);
      outcomes.push(1 - log.shown[row]);
      offsets.push(offset);
    }
  }
  const withheldCount = outcomes.reduce((sum, outcome) => sum + outcome, 0);
  if (Math.min(withheldCount, rows.length - withheldCount) < MIN_EVENT_COUNT) {
    const groupName = withheldCount < MIN_EVENT_COUNT ? 'withheld' : 'shown';
    throw new InputError(
      `Too few ${description} among ${groupName} patients to estimate what the model changed.`,
    );
  }
  return { rows, outcomes, offsets };
}

export const compareAlertedEvents = (log: DeploymentLog): HoldoutComparison =>
  buildHoldoutComparison(log, 1, 1, 'alerted events');

/** Returns `values`, scaled so that those at `rows` have mean 0 and standard deviation 1. */
export function standardizeOnRows(values: Float64Array, rows: readonly number[]): Float64Array {
  const rowValues = gatherValues(values, rows);
  const [center, scale] = [mean(rowValues) ?? 0, deviation(rowValues) || 1];
  return values.map((value) => (value - center) / scale);
}

export const selectTermRows = (terms: readonly PenalizedTerm[], rows: ArrayLike<number>): PenalizedTerm[] =>
  terms.map(({ values, priorSd }) => ({ values: gatherValues(values, rows), priorSd }));

/** Returns `TreatmentEffects.averted` for every row of `log`, from a model that is fitted on `comparison`. */
export function estimateAverted(
  log: DeploymentLog,
  modifierTerms: readonly PenalizedTerm[],
  comparison = compareAlertedEvents(log),
): Float64Array {
  const severity = standardizeOnRows(computeAlertSeverity(log), comparison.rows);
  const terms = [{ values: severity, priorSd: SLOPE_PRIOR_SD }, ...modifierTerms];
  const { intercept, slopes } = fitPenalizedLogistic(comparison, selectTermRows(terms, comparison.rows));
  return severity.map((_, row) => {
    if (!log.alert[row]) return 0;
    let logRatio = intercept;
    for (let term = 0; term < terms.length; term++) logRatio += slopes[term] * terms[term].values[row];
    return Math.min(MAX_AVERTED_FRACTION, 1 - Math.exp(-logRatio));
  });
}

/**
 * Few withheld non-alerts have an event, so this is the noisiest part of a correction. Clamping the estimate at 0
 * halves its squared error where there is no neglect, and lowers sensitivity there by about half a percentage point.
 */
export function estimateNeglect(log: DeploymentLog): number {
  if (!log.shown.some((shown, row) => shown && !log.alert[row])) return 0;
  const nonEvents = buildHoldoutComparison(log, 0, 0, 'records with neither alert nor event');
  const { intercept } = fitPenalizedLogistic(nonEvents, []);
  return Math.max(0, 1 - Math.exp(-intercept));
}

/** Requires a log in which some patients were withheld at random. `modifierTerms` are from `selectEffectModifiers`. */
export const estimateEffects = (
  log: DeploymentLog,
  modifierTerms: readonly PenalizedTerm[] = [],
): TreatmentEffects => ({
  averted: estimateAverted(log, modifierTerms),
  neglect: estimateNeglect(log),
});

/** Returns labels whose expectation is the untreated risk, if the effects are correct. They can lie outside [0, 1]. */
export function correctLabels(log: DeploymentLog, { averted, neglect }: TreatmentEffects): Float64Array {
  return new Float64Array(log.recorded).map((label, row) => {
    if (!log.shown[row]) return label;
    return log.alert[row] ? label / (1 - averted[row]) : (label - neglect) / (1 - neglect);
  });
}
