// The activities before and after the pipeline run that a schedule starts.
import { Context } from '@temporalio/activity';
import { z } from 'zod';
import { getErrorMessage } from '../../lib/errors.ts';
import { withPluginEntries } from '../../lib/registry.ts';
import { containsResults } from '../../lib/storage/results-directory.ts';
import type { Workspace } from '../../lib/storage/workspace.ts';
import { parseAsOf, resolveReAudit } from '../../lib/study/audit-series.ts';
import { readFailures } from '../../lib/study/failures.ts';
import { loadStudyDocument, type StudyFile } from '../../lib/study/load.ts';
import { loadRun, storeRun } from '../../lib/study/pipeline-run.ts';
import { getRunTaskQueue, getRunWorkflowId } from '../../lib/study/queues.ts';
import { reAuditOptions } from '../../lib/study/re-audit-options.ts';
import type { PipelineRun } from '../../lib/study/run-file.ts';
import {
  getSchedulePath,
  getTemporalScheduleId,
  lastScheduledRunFile,
  loadSchedule,
} from '../../lib/study/schedules.ts';
import { listActiveTaskQueues } from '../../lib/study/workers.ts';
import { createRetryableFailure } from './redact-errors.ts';

export interface ScheduledRun {
  readonly asOf: string;
  /** The pipeline run to start. Absent if planning failed. */
  readonly campaign?: { readonly id: string; readonly workflowId: string; readonly taskQueue: string };
}

export interface ScheduleActivities {
  planAudit(input: { schedule: string }): Promise<ScheduledRun>;
  hasWorker(input: { taskQueue: string }): Promise<boolean>;
  concludeAudit(input: { schedule: string; firing: ScheduledRun; results: string | null }): Promise<void>;
}

/** The keys that notifications need. They are valid without the study's plug-ins. */
const notificationSettingsSchema = z.object({ name: z.string(), re_audit: reAuditOptions.prefault({}) });

/** Hashing a large extract takes minutes, and only heartbeats distinguish that from a dead worker. */
async function withHeartbeats<Result>(callback: () => Promise<Result>): Promise<Result> {
  using _timer = setInterval(Context.current().heartbeat, 1000);
  return await callback();
}

/** `planRun` is passed in because it belongs to `workflows/`, which imports this directory. */
export function createScheduleActivities(
  workspace: Workspace,
  planRun: (workspace: Workspace, file: StudyFile, outputDirectory: string) => Promise<PipelineRun>,
): ScheduleActivities {
  const recordOutcome = (
    scheduleId: string,
    asOf: string,
    outcome: string,
    delivered?: readonly string[],
  ): Promise<void> =>
    lastScheduledRunFile.write(getSchedulePath(workspace, scheduleId), { asOf, outcome, delivered });

  /** Returns undefined if the schedule is paused or cannot be described, which must not delay its notifications. */
  async function findNextRunTime(scheduleId: string): Promise<Date | undefined> {
    const handle = Context.current().client.schedule.getHandle(getTemporalScheduleId(workspace, scheduleId));
    const description = await handle.describe().catch(() => undefined);
    return description?.state.paused ? undefined : description?.info.nextActionTimes[0];
  }

  async function planAudit(scheduleId: string): Promise<ScheduledRun> {
    const { study, studyDirectory, seriesDirectory, trainedDirectory } = await loadSchedule(
      workspace,
      scheduleId,
    );
    // The current time and not the scheduled one: after downtime, the single catch-up audit covers today's data.
    const asOf = parseAsOf(new Date().toISOString());
    try {
      const studyFile = await loadStudyDocument(study, studyDirectory);
      const { file, outputDirectory } = await resolveReAudit(
        studyFile,
        asOf,
        seriesDirectory,
        trainedDirectory,
      );
      const run = await planRun(workspace, file, outputDirectory);
      await storeRun(workspace, run);
      await recordOutcome(scheduleId, asOf, 'running');
      const workflowId = getRunWorkflowId(workspace, run.id);
      return { asOf, campaign: { id: run.id, workflowId, taskQueue: getRunTaskQueue(workspace) } };
    } catch (error) {
      await recordOutcome(scheduleId, asOf, `failed: ${getErrorMessage(error)}`);
      return { asOf };
    }
  }

  async function concludeAudit(
    scheduleId: string,
    scheduledRun: ScheduledRun,
    resultsKey: string | null,
  ): Promise<void> {
    const schedule = await loadSchedule(workspace, scheduleId);
    const asOf = parseAsOf(scheduledRun.asOf);
    const run = scheduledRun.campaign && (await loadRun(workspace, scheduledRun.campaign.id));
    const isPublished =
      run !== undefined && resultsKey !== null && (await containsResults(run.outputDirectory, resultsKey));
    const { finalizeAudit, recordNextAudit } = await import('../../lib/report/trend/finalize-audit.ts');
    const { sendNotifications } = await import('../../lib/report/trend/notifications.ts');
    // A study that no longer loads has failed in `planAudit` or in a task, and that failure must be notified.
    const studyFile = await loadStudyDocument(schedule.study, schedule.studyDirectory).catch(() => undefined);
    const study = studyFile?.variants[0].studies[0] ?? notificationSettingsSchema.parse(schedule.study);
    const failures = run ? await readFailures(workspace, run.id) : [];
    const alerts = await withPluginEntries(studyFile?.plugins?.entries, () =>
      finalizeAudit(study, schedule.seriesDirectory, { asOf, isPublished, failures }),
    );
    await recordNextAudit(schedule.seriesDirectory, await findNextRunTime(scheduleId));

    const [failure] = failures;
    const runOutcome = failure
      ? `failed: ${failure.message}`
      : alerts.map(({ text }) => text).join(' ') || 'finished with no alerts';
    const lastRun = await lastScheduledRunFile.read(getSchedulePath(workspace, scheduleId));
    // If planning failed, `planAudit` has recorded why.
    const outcome = run ? runOutcome : lastRun.outcome.split('\n')[0];
    await recordOutcome(scheduleId, asOf, outcome, lastRun.delivered);
    const deliveredKeys = new Set(lastRun.delivered);
    await sendNotifications(study.re_audit, { study: study.name, asOf, alerts }, deliveredKeys).catch(
      async (error) => {
        await recordOutcome(scheduleId, asOf, `${outcome}\n${getErrorMessage(error)}`, [...deliveredKeys]);
        throw createRetryableFailure('A notification was not delivered.');
      },
    );
  }

  return {
    planAudit: ({ schedule }) => withHeartbeats(() => planAudit(schedule)),
    hasWorker: async ({ taskQueue }) => (await listActiveTaskQueues(workspace)).includes(taskQueue),
    concludeAudit: ({ schedule, firing, results }) =>
      withHeartbeats(() => concludeAudit(schedule, firing, results)),
  };
}
