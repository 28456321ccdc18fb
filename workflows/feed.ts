import {
  checkInputFeedActivity,
  checkModelFeedActivity,
  checkScoreLogFeedActivity,
  type EarlierResults,
  type FeedParams,
} from '../activities/feed.ts';
import { getScoreColumn } from '../lib/importers/score-column.ts';
import { scoreLogImporter } from '../lib/importers/score-log.ts';
import { getYearlyAlarmRate } from '../lib/statistics/alarm-budget.ts';
import { listInputFiles } from '../lib/storage/input-files.ts';
import { getDatabaseInput, toEpochMilliseconds } from '../lib/study/audit-series.ts';
import type { PublishedResults } from '../lib/study/load.ts';
import { getModelName, isImported } from '../lib/study/model-options.ts';
import type { AuditContext } from './context.ts';
import { getScoreLogOptions } from './hourly.ts';
import { canPredict } from './imports.ts';

const toEarlierResults = (results: PublishedResults): EarlierResults => ({
  database: getDatabaseInput(results),
  key: results.key,
});

/** In a re-audit, checks the inputs, then each model's scores and whether the model has changed. */
export function defineDag({ dag, study, cohort, models, reAudit }: AuditContext): void {
  if (!reAudit) return;
  const { baseline, previous, frozen } = reAudit;
  const { false_alarm_rate, accepted_changes = {} } = study.re_audit;
  const modelNames = study.models.map(getModelName);
  const params: FeedParams = {
    baseline: baseline && toEarlierResults(baseline),
    previousAuditTime: previous && toEpochMilliseconds(previous.asOf),
    acceptedChanges: Object.fromEntries(
      Object.entries(accepted_changes).filter(([name]) => !modelNames.includes(name)),
    ),
    scoreColumns: study.models.flatMap((model) => getScoreColumn(model) ?? []),
    falseAlarmRate: getYearlyAlarmRate(false_alarm_rate, 'feed'),
    modelCount: modelNames.length,
  };
  // Each `key` stands for a database's content.
  const listFiles = async (): Promise<string[]> => [];
  dag.add(checkInputFeedActivity, { title: 'check the input feed', params, inputs: { cohort }, listFiles });
  for (const { name, options, instances } of models)
    dag.add(checkModelFeedActivity, {
      title: `check the feed of ${name}`,
      params: {
        ...params,
        acceptedDate: accepted_changes[name],
        ...(isImported(options)
          ? { trainedUntil: options.trained_until }
          : { training: toEarlierResults(frozen) }),
        previous: previous && { ...toEarlierResults(previous), asOf: previous.asOf, model: name },
      },
      inputs: { cohort, predictor: instances[0].predictor },
      labels: { model: name },
      listFiles,
    });
  for (const model of study.models.filter((options) => !canPredict(options))) {
    const name = getModelName(model);
    const log = getScoreLogOptions(study, model);
    dag.add(checkScoreLogFeedActivity, {
      title: `check the feed of ${name}`,
      params: { ...params, log, acceptedDate: accepted_changes[name] },
      inputs: { cohort },
      entries: [scoreLogImporter],
      labels: { model: name },
      listFiles: () => listInputFiles(log.path.location),
    });
  }
}
