import { least, mean } from 'd3-array';
import type { PatientRecord, RecordSchema, Variable } from './records.ts';

/** A variable's location in a record: `record.series[index]` or `record.staticFeatures[index]`. */
export interface VariableRef {
  readonly kind: 'channel' | 'fact';
  readonly index: number;
  readonly variable: Variable;
}

/** Lists the channels, then the static features. */
export function listVariables({ channels, staticFeatures }: RecordSchema): VariableRef[] {
  return [
    ...channels.map((variable, index): VariableRef => ({ kind: 'channel', index, variable })),
    ...staticFeatures.map((variable, index): VariableRef => ({ kind: 'fact', index, variable })),
  ];
}

/** Finds the variable that measures `attribute`. If there are several, prefers a model input. */
export function findAttribute(layout: RecordSchema, attribute: string): VariableRef | undefined {
  const matches = listVariables(layout).filter(({ variable }) => variable.attribute === attribute);
  return matches.find(({ variable }) => variable.input) ?? matches[0];
}

/** Converts `storedValue` to its clinical number, such as 4 for "4 Spontaneously"; NaN if its category has no score. */
export function toClinicalValue({ categories }: Variable, storedValue: number): number {
  return categories ? (categories[storedValue]?.score ?? Number.NaN) : storedValue;
}

const startsWithDigit = (label: string): boolean => /^\d/.test(label);

/**
 * Converts `clinicalValue` to a stored value: the category with the nearest score, or NaN if none has a score.
 * MIMIC-III has two labels for each coma score, "4 Spontaneously" and "Spontaneously", which models treat as different
 * inputs. The first style is used unless `styleReference`, a stored value, has a label in the second.
 */
export function toStoredValue(
  { categories }: Variable,
  clinicalValue: number,
  styleReference?: number,
): number {
  if (!categories || Number.isNaN(clinicalValue)) return clinicalValue;
  const prefersDigitPrefix = startsWithDigit(categories[styleReference ?? -1]?.label ?? '0');
  const candidates = categories.flatMap(({ label, score }, index) =>
    score === undefined
      ? []
      : {
          index,
          distance: Math.abs(score - clinicalValue),
          styleMismatch: Number(startsWithDigit(label) !== prefersDigitPrefix),
        },
  );
  return (
    least(candidates, (a, b) => a.distance - b.distance || a.styleMismatch - b.styleMismatch)?.index ??
    Number.NaN
  );
}

/** False for numbers, and for a channel whose categories all have scores, which can be averaged. */
export const isCategorical = ({ kind, variable: { categories } }: VariableRef): boolean =>
  categories !== undefined && (kind === 'fact' || categories.some(({ score }) => score === undefined));

/**
 * Returns a static feature's stored value, or a channel's mean (if categorical, its last value) over the first
 * `windowHours`. Returns NaN if there is no value.
 */
export function summarizeVariable(
  variableRef: VariableRef,
  record: PatientRecord,
  windowHours: number,
): number {
  const { kind, index, variable } = variableRef;
  if (kind === 'fact') return record.staticFeatures[index];
  const { hours, values } = record.series[index];
  const windowValues = values.filter((_, timeIndex) => hours[timeIndex] <= windowHours);
  return (
    (isCategorical(variableRef)
      ? windowValues.at(-1)
      : mean(windowValues, (value) => toClinicalValue(variable, value))) ?? Number.NaN
  );
}
