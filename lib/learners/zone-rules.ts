// The stored zones with which a guard or an offset reads a record's present state.

import { median } from 'd3-array';
import { z } from 'zod';
import { computeGcsTotal } from '../cohort/glasgow-coma-scale.ts';
import type { PatientRecord, RecordSchema } from '../cohort/records.ts';
import { findAttribute, listVariables, toClinicalValue, type VariableRef } from '../cohort/variables.ts';
import { findWindowEnd, findWindowStart } from '../features/channel-encoder.ts';
import type { Stored } from '../storage/json-file.ts';
import type { Predictor } from './predictor.ts';

export const zoneRuleSchema = z.strictObject({
  /** One attribute, or the three Glasgow Coma Scale components. `variable` is its name in the training cohort. */
  terms: z.array(z.strictObject({ attribute: z.string(), variable: z.string().optional() })),
  resolution: z.number(),
  zones: z.array(z.strictObject({ up_to: z.number().optional(), critical: z.boolean() })),
});
export type ZoneRule = Stored<typeof zoneRuleSchema>;

function computeLatestMedian(
  { series, staticFeatures }: PatientRecord,
  variableRef: VariableRef,
  windowHours: number,
  measurementCount: number,
): number | undefined {
  const { kind, index, variable } = variableRef;
  if (kind === 'fact') return median([toClinicalValue(variable, staticFeatures[index])]);
  const end = findWindowEnd(series[index], windowHours);
  const latestValues = series[index].values.subarray(
    Math.max(findWindowStart(series[index]), end - measurementCount),
    end,
  );
  return median(latestValues, (storedValue) => toClinicalValue(variable, storedValue));
}

/** Returns a function that reads the median of a record's last `readingCount` values for `rule`; NaN if it has none. */
export function createRuleReader(
  { terms }: ZoneRule,
  layout: RecordSchema,
  readingCount: number,
): (record: PatientRecord) => number {
  const variableRefs = terms.map(
    (term) =>
      listVariables(layout).find(({ variable }) => variable.name === term.variable) ??
      findAttribute(layout, term.attribute),
  );
  const readValue = (record: PatientRecord): number => {
    const values = variableRefs.map(
      (variableRef) =>
        (variableRef && computeLatestMedian(record, variableRef, layout.hours, readingCount)) ?? Number.NaN,
    );
    return values.length > 1 ? computeGcsTotal(Number.NaN, values, true) : values[0];
  };
  const [{ kind, index = -1 } = {}] = variableRefs;
  if (variableRefs.length > 1 || kind !== 'channel') return readValue;
  // Consecutive test cases share the series that they do not change.
  let [lastSeries, lastValue]: [unknown, number] = [undefined, Number.NaN];
  return (record) => {
    if (record.series[index] !== lastSeries)
      [lastSeries, lastValue] = [record.series[index], readValue(record)];
    return lastValue;
  };
}

/** Lists the inputs of `predictor` and of `rules`. With `fixedCases`, more inputs would create cases that have no score. */
export function listRuleInputs(
  { inputs, fixedCases }: Predictor,
  rules: readonly ZoneRule[],
): readonly string[] {
  const ruleInputs = rules.flatMap(({ terms }) => terms.flatMap(({ variable }) => variable ?? []));
  return fixedCases ? inputs : [...new Set([...inputs, ...ruleInputs])];
}
