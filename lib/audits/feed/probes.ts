// Synthetic records that every audit of a series scores, so that a change inside a model shows in their scores.
import { group, range, rollup } from 'd3-array';
import type { Cohort } from '../../cohort/cohort.ts';
import type { Category, PatientRecord, RecordSchema } from '../../cohort/records.ts';
import { listVariables, type VariableRef } from '../../cohort/variables.ts';
import { sampleEvenly } from '../../importers/validation.ts';
import type { Predictor } from '../../learners/predictor.ts';
import { formatCount, formatInteger } from '../../rendering/format.ts';
import { MAX_SMALL_COUNT } from '../../rendering/small-counts.ts';
import { createRandomStream } from '../../statistics/random.ts';
import type { TableRow } from '../../storage/tables.ts';
import { scoreBatch } from './read-feed.ts';
import type { probeInputsTable, probeScoresTable } from './tables.ts';

export type ProbeInput = TableRow<typeof probeInputsTable>;
export type ProbeScore = TableRow<typeof probeScoresTable>;

const PROBE_COUNT = 200;
/** Every this many probes, one lacks some inputs, so that a change of imputation shows too. */
const INCOMPLETE_PROBE_INTERVAL = 5;
const MEASUREMENT_COUNT = 4;
const SAMPLE_SIZE = 2000;
/** The relative tolerance of the determinism check of imported models. */
const SCORE_TOLERANCE = 1e-4;

const getSpelling = ({ label, spelling }: Category): string => spelling ?? label;

/** Returns the stored values from which a probe draws: percentiles, or the categories that are not rare. */
function listCandidateValues(
  { kind, index, variable }: VariableRef,
  records: readonly PatientRecord[],
): number[] {
  const values = Float64Array.from(records, ({ series, staticFeatures }) =>
    kind === 'fact' ? staticFeatures[index] : (series[index].values.at(-1) ?? Number.NaN),
  ).filter((value) => !Number.isNaN(value));
  if (values.length === 0) return [];
  if (!variable.categories) {
    values.sort();
    return range(2, 99).map((percentile) => values[Math.floor((percentile / 100) * values.length)]);
  }
  const counts = rollup(
    values,
    ({ length }) => length,
    (value) => value,
  );
  return [...counts].flatMap(([value, count]) => (count > MAX_SMALL_COUNT ? value : []));
}

/** Draws each of `inputs` independently from its distribution in `cohort`, so that no probe is a patient's record. */
export function createProbes(cohort: Cohort, inputs: readonly string[]): ProbeInput[] {
  const { layout, records } = cohort.batch(sampleEvenly(Int32Array.from(cohort.labels.keys()), SAMPLE_SIZE));
  const variableRefs = listVariables(layout).filter(({ variable }) => inputs.includes(variable.name));
  return variableRefs.flatMap((variableRef) => {
    const { name, categories, source: { scale, offset } = { scale: 1, offset: 0 } } = variableRef.variable;
    const candidates = listCandidateValues(variableRef, records);
    const random = createRandomStream('probe', name);
    const hours =
      variableRef.kind === 'fact'
        ? [0]
        : range(MEASUREMENT_COUNT).map((index) => ((index + 0.5) * layout.hours) / MEASUREMENT_COUNT);
    const isPresent = (probe: number): boolean =>
      candidates.length > 0 && (probe % INCOMPLETE_PROBE_INTERVAL > 0 || random.uniform() < 0.7);
    return range(PROBE_COUNT)
      .filter(isPresent)
      .flatMap((probe) =>
        hours.map((hour) => {
          const value = candidates[random.integer(candidates.length)];
          return {
            probe,
            variable: name,
            hour,
            value: categories ? null : (value - offset) / scale,
            category: categories ? getSpelling(categories[value]) : null,
          };
        }),
      );
  });
}

/** Returns undefined if `layout` cannot represent one of `inputs`, such as a category that has vanished. */
function createRecord(layout: RecordSchema, inputs: readonly ProbeInput[]): PatientRecord | undefined {
  const inputsByVariable = group(inputs, ({ variable }) => variable);
  const series = [];
  const staticFeatures = new Float64Array(layout.staticFeatures.length).fill(Number.NaN);
  for (const { kind, index, variable } of listVariables(layout)) {
    const { name, categories, source: { scale, offset } = { scale: 1, offset: 0 } } = variable;
    const rows = inputsByVariable.get(name) ?? [];
    inputsByVariable.delete(name);
    const values = Float64Array.from(rows, ({ value, category }) =>
      categories
        ? categories.findIndex((other) => getSpelling(other) === category)
        : (value ?? Number.NaN) * scale + offset,
    );
    if (values.includes(categories ? -1 : Number.NaN)) return undefined;
    if (kind === 'channel') series.push({ hours: Float64Array.from(rows, ({ hour }) => hour ?? 0), values });
    else staticFeatures[index] = values[0] ?? Number.NaN;
  }
  return inputsByVariable.size === 0 ? { series, staticFeatures } : undefined;
}

/** Omits the probes that `layout` cannot represent, and those without a valid score. */
export async function scoreProbes(
  predictor: Predictor,
  layout: RecordSchema,
  inputs: readonly ProbeInput[],
): Promise<ProbeScore[]> {
  const probes = [...group(inputs, ({ probe }) => probe)].flatMap(([probe, probeInputs]) => {
    const record = createRecord(layout, probeInputs);
    return record ? { probe, record } : [];
  });
  const { scores, alerts } = await scoreBatch(predictor, {
    layout,
    records: probes.map(({ record }) => record),
  });
  return probes
    .map(({ probe }, index) => ({ probe, score: scores[index], alert: alerts[index] === 1 }))
    .filter(({ score }) => !Number.isNaN(score));
}

/** Describes how `current` differs from the scores in the audit of `previousDate`. Returns undefined if it does not. */
export function compareProbeScores(
  previous: readonly ProbeScore[],
  current: readonly ProbeScore[],
  previousDate: string,
): string | undefined {
  const previousByProbe = new Map(previous.map((row) => [row.probe, row]));
  let [comparedCount, changedCount, alertChangeCount] = [0, 0, 0];
  for (const { probe, score, alert } of current) {
    const previousRow = previousByProbe.get(probe);
    if (!previousRow) continue;
    const previousScore = previousRow.score ?? 0;
    comparedCount++;
    if (Math.abs((score ?? 0) - previousScore) <= SCORE_TOLERANCE * (1 + Math.abs(previousScore))) continue;
    changedCount++;
    alertChangeCount += Number(alert !== previousRow.alert);
  }
  if (changedCount === 0) return undefined;
  return (
    `has changed since the audit of ${previousDate}: it gives another score to ${formatInteger(changedCount)} of ` +
    `${formatCount(comparedCount, 'synthetic probe record')}, and another alert decision to ${formatInteger(alertChangeCount)}.`
  );
}
