import { InputError } from '../lib/errors.ts';
import type { FeedFaultSummary, ModelChangeSummary } from '../lib/rendering/summary-fields.ts';
import { readSummary, type Summary } from '../lib/report/summary-file.ts';
import type { Alert } from '../lib/report/trend/alerts.ts';
import { finalizeAudit, getTrendPath } from '../lib/report/trend/finalize-audit.ts';
import { sendNotifications } from '../lib/report/trend/notifications.ts';
import {
  assertSeriesAllowed,
  parseAsOf,
  resolveReAudit,
  toEpochMilliseconds,
} from '../lib/study/audit-series.ts';
import { loadStudy, withStudy } from '../lib/study/load.ts';
import { DAY_MS } from '../lib/study/re-audit-options.ts';
import { getDefaultResultsDirectory, getDefaultSeriesDirectory } from './directories.ts';
import { RunStoppedError } from './follow.ts';
import { type RunOptions, type RunOutcome, runStudy } from './run.ts';

export interface ReAuditOutcome extends RunOutcome {
  /** The path of the trend page. */
  readonly trend: string;
  readonly alerts: readonly Alert[];
  /** Each fault in the data feed fails the audit, whatever `policyFailures` is. */
  readonly feedFaults: readonly FeedFaultSummary[];
  readonly modelChanges: readonly ModelChangeSummary[];
  /** Each alarm of a calibration chart also fails the audit. */
  readonly calibrationAlarms: NonNullable<Summary['calibration_alarms']>;
}

/**
 * Audits a study's frozen models on the data as of one date, as `crashcart run --as-of` and a schedule do.
 *
 * @param study The path of a study file.
 * @param date A date such as `2026-03-31`, or a time with an offset.
 * @param options As for `runStudy`, but `out` is the directory of the whole series of audits.
 * @returns The run's outcome, the trend page's path, and the alerts that were sent.
 * @example
 * const { alerts, trend } = await runReAudit('study.yaml', '2026-03-31');
 */
export async function runReAudit(
  study: string,
  date: string,
  options: RunOptions = {},
): Promise<ReAuditOutcome> {
  const [asOf, studyFile] = [parseAsOf(date), await loadStudy(study)];
  // Today's date counts as its end, and is a day ahead in some time zones.
  if (toEpochMilliseconds(asOf) > Date.now() + 2 * DAY_MS)
    throw new InputError(`${asOf} is in the future. Give --as-of a date up to today.`);
  const seriesDirectory = options.out ?? getDefaultSeriesDirectory(studyFile.name);
  assertSeriesAllowed(studyFile, seriesDirectory);
  const finalizeAndNotify = async (runOutcome?: RunOutcome): Promise<Alert[]> => {
    const [parsedStudy] = studyFile.variants[0].studies;
    const alerts = await withStudy(studyFile, () =>
      finalizeAudit(parsedStudy, seriesDirectory, {
        asOf,
        isPublished: runOutcome?.out !== undefined,
        failures: runOutcome?.failures,
      }),
    );
    await sendNotifications(parsedStudy.re_audit, { study: parsedStudy.name, asOf, alerts });
    return alerts;
  };
  const outcome = await resolveReAudit(
    studyFile,
    asOf,
    seriesDirectory,
    getDefaultResultsDirectory(studyFile.name),
  )
    .then(({ file, outputDirectory }) => runStudy(file, { ...options, out: outputDirectory }))
    .catch(async (error) => {
      if (!(error instanceof RunStoppedError))
        await finalizeAndNotify().catch((notifyError) => options.onNotice?.(notifyError.message));
      throw error;
    });
  const summary = outcome.out === undefined ? undefined : await readSummary(outcome.out);
  return {
    ...outcome,
    feedFaults: summary?.feed_faults ?? [],
    modelChanges: summary?.model_changes ?? [],
    calibrationAlarms: summary?.calibration_alarms ?? [],
    trend: getTrendPath(seriesDirectory),
    alerts: await finalizeAndNotify(outcome),
  };
}
