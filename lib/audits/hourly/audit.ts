// The hourly audit of one score log.
import type { Cohort } from '../../cohort/cohort.ts';
import { InputError } from '../../errors.ts';
import type { TableRow } from '../../storage/tables.ts';
import { type AlertRateMetrics, computeAlertCurve, selectCurveThresholds } from './alerts.ts';
import { news2Thresholds, scoreStaysWithNews2 } from './comparator.ts';
import { type HourlyEstimate, measureStays } from './metrics.ts';
import type { PredictionOptions } from './options.ts';
import { hasEvent, type ScoredStay } from './stays.ts';
import type { alertCurveTable } from './tables.ts';

export interface HourlyAudit {
  readonly metrics: readonly HourlyEstimate[];
  readonly curve: readonly TableRow<typeof alertCurveTable>[];
}

/** Computes the metrics at `threshold`, and the alert curves of the model and of NEWS2 on the same stays. */
export function auditStays(
  cohort: Cohort,
  stays: readonly ScoredStay[],
  threshold: number,
  options: PredictionOptions,
): HourlyAudit {
  if (!stays.some(({ hours }) => hours.length > 0)) {
    throw new InputError(
      "No score falls between a stay's admission and its event or discharge. Check that times count from admission in the stated unit and zone, and that events have times.",
    );
  }
  const modelCurve = computeAlertCurve(stays, selectCurveThresholds(stays, threshold), options);
  const news2Stays = scoreStaysWithNews2(cohort, stays, options.every);
  const news2Curve = news2Stays ? computeAlertCurve(news2Stays, news2Thresholds, options) : [];
  const totals = { stays: stays.length, events: stays.filter(hasEvent).length };
  const createCurveRows = (
    scorer: string,
    points: readonly AlertRateMetrics[],
  ): TableRow<typeof alertCurveTable>[] =>
    points.map((point, index) => ({
      scorer,
      point: index + 1,
      threshold: point.threshold,
      deployed: scorer === 'model' && point.threshold === threshold,
      alerts: point.alerts,
      alerts_per_100_patient_days: point.alertRate,
      ...totals,
      stays_alerted: point.staysAlerted,
      events_caught: point.eventsCaught,
      event_sensitivity: point.sensitivity,
      lead_time: point.leadTime,
    }));
  return {
    metrics: measureStays(stays, threshold, options, news2Curve),
    curve: [...createCurveRows('model', modelCurve), ...createCurveRows('news2', news2Curve)],
  };
}
