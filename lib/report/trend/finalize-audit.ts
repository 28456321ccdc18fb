import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { removePath, writeFileAtomic } from '../../storage/files.ts';
import { withLock } from '../../storage/lock.ts';
import { EMPTY_WINDOW_MESSAGE } from '../../study/audit-window.ts';
import { getModelName } from '../../study/model-options.ts';
import type { Study } from '../../study/schema.ts';
import { type Alert, listAlerts } from './alerts.ts';
import { getFailedAuditFile, readHistory } from './history.ts';
import { updateSeriesStatus } from './index-page.ts';
import { renderTrend } from './page.ts';
import { getModelVerdict } from './verdict.ts';

export const getTrendPath = (seriesDirectory: string): string => join(seriesDirectory, 'trend.html');

interface AuditOutcome {
  readonly asOf: string;
  readonly isPublished: boolean;
  readonly failures?: readonly { readonly message: string }[];
}

/** The settings of a study that its series needs. `models` is absent if the study cannot be loaded. */
export type SeriesSettings = Pick<Study, 'name' | 're_audit'> & Partial<Pick<Study, 'models'>>;

/** Records the outcome of an audit, rewrites trend.html and index.html, and returns the audit's alerts. */
export async function finalizeAudit(
  { name, models, re_audit }: SeriesSettings,
  seriesDirectory: string,
  { asOf, isPublished, failures = [] }: AuditOutcome,
): Promise<Alert[]> {
  await mkdir(seriesDirectory, { recursive: true });
  const isWindowEmpty = failures.some(({ message }) => message.includes(EMPTY_WINDOW_MESSAGE)) || undefined;
  return withLock(getTrendPath(seriesDirectory), async () => {
    const failedAuditFile = getFailedAuditFile(asOf);
    await (isPublished && !isWindowEmpty
      ? removePath(join(seriesDirectory, failedAuditFile.fileName))
      : failedAuditFile.write(seriesDirectory, { asOf, isWindowEmpty }));
    const history = await readHistory(seriesDirectory);
    await writeFileAtomic(getTrendPath(seriesDirectory), await renderTrend(name, history, re_audit));
    const latest = history[history.length - 1];
    await updateSeriesStatus(seriesDirectory, (status) => ({
      ...status,
      name,
      models: (models?.map(getModelName) ?? status?.models.map((model) => model.name) ?? []).map((model) => ({
        name: model,
        verdict: getModelVerdict(latest, model),
      })),
      lastAudit: latest.asOf,
      alerts: listAlerts(history, latest, re_audit).map(({ text }) => text),
    }));
    const audit = (isPublished && history.find((record) => record.asOf === asOf)) || { asOf, isWindowEmpty };
    return listAlerts(history, audit, re_audit);
  });
}

/** Shows `nextTime` as the series' next review on the index page. `study` lists a series that has no audit yet. */
export const recordNextAudit = (seriesDirectory: string, nextTime?: Date, study?: Study): Promise<void> =>
  updateSeriesStatus(seriesDirectory, (storedStatus) => {
    const status =
      storedStatus ??
      (study && { name: study.name, models: study.models.map((model) => ({ name: getModelName(model) })) });
    return status && { ...status, nextAudit: nextTime?.toISOString() };
  });
