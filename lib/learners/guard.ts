// Rules applied on top of any model: a record alerts if an attribute is in a critical zone, regardless of its risk.
import { z } from 'zod';
import { findBand } from '../cohort/news2.ts';
import { defineJsonFile, type Stored } from '../storage/json-file.ts';
import type { Predictor } from './predictor.ts';
import { breakTies } from './priority.ts';
import { createRuleReader, listRuleInputs, zoneRuleSchema } from './zone-rules.ts';

const guardSchema = z.strictObject({
  /** Absent from a guard stored by release 0.1.0, which raises `risk` and returns no `priority`. */
  preservesRisk: z.literal(true).optional(),
  /** The number of latest measurements whose median is tested, so that a single outlier raises no alert. */
  readings: z.int().min(1),
  rules: z.array(zoneRuleSchema),
});
export type Guard = Stored<typeof guardSchema>;

/** Stored in the directory of the guarded predictor. */
export const guardFile = defineJsonFile('guard.json', 1, guardSchema);

/** Raises `priority` to at least the threshold for each record that matches a rule. `score` is unchanged. */
export function wrapWithGuard(predictor: Predictor, { rules, readings, preservesRisk }: Guard): Predictor {
  const { threshold } = predictor;
  return {
    ...predictor,
    inputs: listRuleInputs(predictor, rules),
    async predict(batch) {
      const { score, risk } = await predictor.predict(batch);
      const readers = rules.map((rule) => createRuleReader(rule, batch.layout, readings));
      const guard = Uint8Array.from(batch.records, (record) =>
        Number(
          rules.some(({ zones, resolution }, ruleIndex) => {
            const value = readers[ruleIndex](record);
            return !Number.isNaN(value) && findBand(zones, value, resolution).critical;
          }),
        ),
      );
      const raisedRisk = risk.map((modelRisk, rowIndex) =>
        guard[rowIndex] ? Math.max(modelRisk, threshold) : modelRisk,
      );
      if (!preservesRisk) return { score, guard, risk: raisedRisk };
      return { score, risk, priority: breakTies(raisedRisk, score, predictor), guard };
    },
  };
}
