// `repair: offset`: traces what each strength catches among the validation patients, and selects one.

import { range, sum } from 'd3-array';
import type { RecordBatch } from '../cohort/records.ts';
import { InputError } from '../errors.ts';
import {
  computeOffsetPriorities,
  computeSeverities,
  type Offset,
  type SeverityScale,
} from '../learners/offset.ts';
import type { Predictor } from '../learners/predictor.ts';
import { findAlertRateThreshold } from '../statistics/alert-rate.ts';
import { computeAlertRate, computeConfusionMatrix } from '../statistics/confusion.ts';
import type { NumericArray } from '../statistics/discrimination.ts';
import { fitLogisticCalibration } from '../statistics/recalibration.ts';
import { defineTable, instanceLabels, type TableRow } from '../storage/tables.ts';
import { DEFAULT_STRENGTH, MAX_STRENGTH, type OffsetRepair } from './options.ts';

/** One row for each strength of an offset, on the validation split, at the unrepaired model's alert rate. */
export const repairFrontierTable = defineTable({
  name: 'repair_frontier',
  labels: instanceLabels,
  columns: {
    strength: 'DOUBLE',
    /** Whether the model uses this strength. */
    chosen: 'BOOLEAN',
    threshold: 'DOUBLE',
    alert_rate: 'DOUBLE',
    /** The fraction of `events` that alert. */
    events_caught: 'DOUBLE',
    /** The fraction of `critical_records`, whose present state is in one of the repair's critical zones, that alert. */
    critical_alerted: 'DOUBLE',
    records: 'INTEGER',
    events: 'INTEGER',
    critical_records: 'INTEGER',
  },
  key: ['strength'],
});
type FrontierPoint = Omit<TableRow<typeof repairFrontierTable>, 'chosen'>;

const STRENGTH_STEP = 0.25;
/** A critical record's log odds count as at most this far below the threshold, so that no risk is too low to raise. */
export const MAX_LOGIT_DEFICIT = 5;
/** With fewer records in its denominator, a target would select a strength by chance. */
const MIN_TARGET_RECORD_COUNT = 20;

export interface ValidationSet {
  readonly batch: RecordBatch;
  readonly labels: NumericArray;
  /** The weights of `labels`, if records were censored. */
  readonly weights?: Float64Array;
}

/** Returns the risk whose log odds are `MAX_LOGIT_DEFICIT` below those of `threshold`. */
export const computeRiskFloor = (threshold: number): number =>
  threshold / (threshold + (1 - threshold) * Math.exp(MAX_LOGIT_DEFICIT));

function fitRiskScale(
  { inPoints, threshold }: Predictor,
  risk: Float64Array,
  { labels, weights }: ValidationSet,
): Pick<Offset, 'floor' | 'pointsPerLogit'> {
  if (!inPoints) return { floor: computeRiskFloor(Math.min(threshold, 0.5)) };
  const { slope } = fitLogisticCalibration(risk, labels, { weights });
  if (slope > 0) return { floor: threshold - MAX_LOGIT_DEFICIT / slope, pointsPerLogit: 1 / slope };
  throw new InputError(
    `\`repair: offset\` cannot convert points to log odds on the ${risk.length} validation records: they are too few, or the event rate does not increase with the score. Use \`repair: guard\`.`,
  );
}

function selectPoint(points: readonly FrontierPoint[], repair: OffsetRepair): FrontierPoint {
  const target = (['critical_alerted', 'events_caught'] as const).find((key) => repair[key] !== undefined);
  if (!target)
    return points.find(({ strength }) => strength === (repair.strength ?? DEFAULT_STRENGTH)) as FrontierPoint;
  const isCriticalTarget = target === 'critical_alerted';
  if (Number(isCriticalTarget ? points[0].critical_records : points[0].events) < MIN_TARGET_RECORD_COUNT)
    throw new InputError(
      `The repair's \`${target}\` needs ${MIN_TARGET_RECORD_COUNT} validation records ${isCriticalTarget ? 'in a critical zone' : 'with the outcome'}, and there are fewer. Give \`strength\` instead.`,
    );
  const meetsTarget = (point: FrontierPoint): boolean => Number(point[target]) >= Number(repair[target]);
  const point = isCriticalTarget ? points.find(meetsTarget) : points.findLast(meetsTarget);
  if (point) return point;
  throw new InputError(
    `No strength up to ${MAX_STRENGTH} reaches \`${target}: ${repair[target]}\` on the validation split at the model's alert rate. Lower it, raise the alert rate, or list fewer \`attributes\`.`,
  );
}

/** Fits an offset to `predictor`. At every strength, at most as many validation records alert as without the offset. */
export async function fitOffset(
  predictor: Predictor,
  validation: ValidationSet,
  scale: SeverityScale,
  repair: OffsetRepair,
): Promise<{ offset: Offset; frontier: TableRow<typeof repairFrontierTable>[] }> {
  const { batch, labels, weights } = validation;
  const predictions = await predictor.predict(batch);
  const alertRate = computeAlertRate(
    computeConfusionMatrix(predictor.threshold, predictions.risk, labels, weights),
  );
  if (!alertRate)
    throw new InputError(
      `\`repair: offset\` preserves the model's alert rate, and none of the ${labels.length} validation records alerts. Lower the model's \`threshold\`, or use \`repair: guard\`.`,
    );
  const riskScale = fitRiskScale(predictor, predictions.risk, validation);
  const severities = computeSeverities(scale, batch);
  const rowIndices = range(labels.length);
  const eventRows = rowIndices.filter((rowIndex) => labels[rowIndex] === 1);
  const criticalRows = rowIndices.filter((rowIndex) => severities[rowIndex] > 0);
  const strengths = new Set(range(0, MAX_STRENGTH + STRENGTH_STEP, STRENGTH_STEP)).add(
    repair.strength ?? DEFAULT_STRENGTH,
  );
  const points = [...Float64Array.from(strengths).sort()].map((strength): FrontierPoint => {
    const priorities = computeOffsetPriorities(predictions, severities, { ...riskScale, strength });
    const threshold = findAlertRateThreshold(priorities, alertRate, weights);
    const computeAlertFraction = (rows: readonly number[]): number => {
      const getWeight = (rowIndex: number): number => weights?.[rowIndex] ?? 1;
      return (
        sum(rows, (rowIndex) => getWeight(rowIndex) * Number(priorities[rowIndex] >= threshold)) /
        sum(rows, getWeight)
      );
    };
    return {
      strength,
      threshold,
      alert_rate: computeAlertFraction(rowIndices),
      events_caught: computeAlertFraction(eventRows),
      critical_alerted: computeAlertFraction(criticalRows),
      records: labels.length,
      events: eventRows.length,
      critical_records: criticalRows.length,
    };
  });
  const chosenPoint = selectPoint(points, repair);
  return {
    offset: {
      ...scale,
      ...riskScale,
      strength: Number(chosenPoint.strength),
      threshold: Number(chosenPoint.threshold),
    },
    frontier: points.map((point) => ({ ...point, chosen: point === chosenPoint })),
  };
}
