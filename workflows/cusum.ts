import { chartCalibrationActivity } from '../activities/cusum.ts';
import { getYearlyAlarmRate } from '../lib/statistics/alarm-budget.ts';
import { getDatabaseInput } from '../lib/study/audit-series.ts';
import type { AuditContext } from './context.ts';
import { getLogColumns } from './deployment-log.ts';
import { addScoring } from './performance.ts';

/** In a re-audit, continues the calibration chart of each model's first instance. */
export function defineDag(context: AuditContext): void {
  const { dag, study, cohort, models, reAudit } = context;
  // The chart assumes one independent prediction for each record.
  if (!reAudit || study.prediction) return;
  const [baseline, previous] = [reAudit.baseline, reAudit.previous].map(
    (audit) => audit && { database: getDatabaseInput(audit), key: audit.key },
  );
  for (const { name, instances } of models) {
    dag.add(chartCalibrationActivity, {
      title: `chart the calibration of ${name}`,
      params: {
        model: name,
        log: getLogColumns(study),
        seed: study.seed,
        yearlyAlarmRate: getYearlyAlarmRate(study.re_audit.false_alarm_rate, 'chart') / models.length,
        baselineAsOf: reAudit.baseline?.asOf ?? reAudit.asOf,
        baseline,
        previous,
      },
      inputs: { cohort, scored: addScoring(context, instances[0]) },
      labels: { model: name },
      // Each earlier audit's `key` stands for its database's content.
      listFiles: async () => [],
    });
  }
}
