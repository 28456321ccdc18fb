// An offset on any model's log odds, graded by the severity of a record's present state.
import { z } from 'zod';
import { findBand } from '../cohort/news2.ts';
import type { RecordBatch } from '../cohort/records.ts';
import { sigmoid } from '../statistics/sigmoid.ts';
import { defineJsonFile, type Stored } from '../storage/json-file.ts';
import type { Predictions, Predictor } from './predictor.ts';
import { breakTies } from './priority.ts';
import { createRuleReader, listRuleInputs, zoneRuleSchema } from './zone-rules.ts';

const offsetSchema = z.strictObject({
  /** The number of latest measurements whose median is graded. */
  readings: z.int().min(1),
  rules: z.array(
    zoneRuleSchema.extend({
      normal: z.number(),
      /** The critical values that are nearest to `normal`, below and above it. */
      limits: z.tuple([z.number().nullable(), z.number().nullable()]),
      /** The severity at each of `limits`. */
      weights: z.tuple([z.number(), z.number()]),
    }),
  ),
  /** The log odds that a severity of 1 adds. */
  strength: z.number().min(0),
  /** A critical record's risk, or points, is raised to this value before the offset is added. */
  floor: z.number(),
  /** For a points score: the points that equal one unit of log odds. */
  pointsPerLogit: z.number().positive().optional(),
  /** A record alerts when its priority is at or above this value. */
  threshold: z.number(),
});
export type Offset = Stored<typeof offsetSchema>;
export type SeverityScale = Pick<Offset, 'readings' | 'rules'>;

/** Stored in the directory of the repaired predictor. */
export const offsetFile = defineJsonFile('offset.json', 1, offsetSchema);

/** A value's depth is its distance beyond the critical limit, as a multiple of the distance from normal to that limit. */
const MAX_DEPTH = 1;
/** Keeps priorities from rounding to 1, which would tie them. */
const MAX_SEVERITY = 3;

/** Computes each record's severity: the sum of weight + depth over its attributes in a critical zone, and so 0 if it has none. */
export function computeSeverities(
  { rules, readings }: SeverityScale,
  { layout, records }: RecordBatch,
): Float64Array {
  const severities = new Float64Array(records.length);
  for (const rule of rules) {
    const { zones, resolution, normal, limits, weights } = rule;
    const readValue = createRuleReader(rule, layout, readings);
    for (const [rowIndex, record] of records.entries()) {
      const value = readValue(record);
      if (Number.isNaN(value) || !findBand(zones, value, resolution).critical) continue;
      const side = Number(value > normal);
      const depth = (value - normal) / ((limits[side] ?? value) - normal) - 1;
      const severity = weights[side] + Math.min(MAX_DEPTH, Math.max(0, depth));
      severities[rowIndex] = Math.min(MAX_SEVERITY, severities[rowIndex] + severity);
    }
  }
  return severities;
}

/** Adds the offset to `risk`, and returns the result on the scale of `risk`. */
export function raiseRisk(
  risk: number,
  severity: number,
  { strength, floor, pointsPerLogit }: Pick<Offset, 'strength' | 'floor' | 'pointsPerLogit'>,
): number {
  if (strength * severity === 0) return risk;
  const flooredRisk = Math.max(risk, floor);
  return pointsPerLogit
    ? flooredRisk + pointsPerLogit * strength * severity
    : sigmoid(Math.log(flooredRisk / (1 - flooredRisk)) + strength * severity);
}

export function computeOffsetPriorities(
  { score, risk }: Predictions,
  severities: Float64Array,
  offset: Pick<Offset, 'strength' | 'floor' | 'pointsPerLogit'>,
): Float64Array {
  const priorities = risk.map((modelRisk, rowIndex) => raiseRisk(modelRisk, severities[rowIndex], offset));
  return breakTies(priorities, score, { inPoints: offset.pointsPerLogit !== undefined });
}

/** Returns a predictor that ranks and alerts by `priority`. `score` and `risk` are unchanged. */
export const wrapWithOffset = (predictor: Predictor, offset: Offset): Predictor => ({
  ...predictor,
  inputs: listRuleInputs(predictor, offset.rules),
  threshold: offset.threshold,
  async predict(batch) {
    const predictions = await predictor.predict(batch);
    const priority = computeOffsetPriorities(predictions, computeSeverities(offset, batch), offset);
    return { ...predictions, priority };
  },
});
