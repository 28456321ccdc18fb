// Reads and writes a record by attribute, in clinical units, whether the variable is a channel, static or categorical.

import { bisectLeft, bisectRight } from 'd3-array';
import { emptySeries } from '../cohort/align.ts';
import { attachRawRecord } from '../cohort/raw-values.ts';
import type { PatientRecord, RecordBatch, RecordSchema, Series } from '../cohort/records.ts';
import { listVariables, toClinicalValue, toStoredValue, type VariableRef } from '../cohort/variables.ts';
import { findWindowEnd, findWindowStart } from '../features/channel-encoder.ts';

/** Replacement measurements, by attribute. A static feature takes the last value. */
export type AttributeChanges = Record<string, Series>;

const ADMISSION_HOURS = Float64Array.of(0);

export const createConstantSeries = (value: number): Series => ({
  hours: ADMISSION_HOURS,
  values: Float64Array.of(value),
});

/** Returns the latest value at or before each of `queryHours`, else the first value, else `fallbackValue`. */
export function resampleSeries(
  { hours, values }: Series,
  queryHours: Float64Array,
  fallbackValue: number,
): Float64Array {
  if (hours === queryHours) return values;
  const resampled = new Float64Array(queryHours.length);
  for (let index = 0; index < queryHours.length; index++)
    resampled[index] = values[Math.max(0, bisectRight(hours, queryHours[index]) - 1)] ?? fallbackValue;
  return resampled;
}

/** Returns the readings of `earlier` that precede the first reading of `later`, followed by `later`. */
export function spliceSeries(earlier: Series, later: Series): Series {
  const keptCount = bisectLeft(earlier.hours, later.hours[0] ?? Infinity);
  const concatenate = (key: keyof Series): Float64Array => {
    const spliced = new Float64Array(keptCount + later[key].length);
    spliced.set(earlier[key].subarray(0, keptCount));
    spliced.set(later[key], keptCount);
    return spliced;
  };
  return { hours: concatenate('hours'), values: concatenate('values') };
}

/** Returns a function that drops a record's measurements after `hour`. Shared series objects remain shared. */
export function createRecordTruncator(hour: number): (record: PatientRecord) => PatientRecord {
  const truncatedSeries = new Map<Series, Series>();
  const truncateSeries = (fullSeries: Series): Series => {
    const end = findWindowEnd(fullSeries, hour);
    if (end === fullSeries.hours.length) return fullSeries;
    if (!truncatedSeries.has(fullSeries))
      truncatedSeries.set(fullSeries, {
        hours: fullSeries.hours.subarray(0, end),
        values: fullSeries.values.subarray(0, end),
      });
    return truncatedSeries.get(fullSeries) as Series;
  };
  const truncateRecord = ({ series, staticFeatures, raw }: PatientRecord): PatientRecord =>
    attachRawRecord({ series: series.map(truncateSeries), staticFeatures }, raw && truncateRecord(raw));
  return truncateRecord;
}

/** Lists the variables of `layout` for which no record has a value. */
export function listUnmeasuredVariables({ layout, records }: RecordBatch): string[] {
  const isMeasured = ({ kind, index }: VariableRef): boolean =>
    records.some(({ series, staticFeatures }) =>
      kind === 'fact' ? !Number.isNaN(staticFeatures[index]) : findWindowEnd(series[index], layout.hours) > 0,
    );
  return listVariables(layout).flatMap((variableRef) =>
    isMeasured(variableRef) ? [] : variableRef.variable.name,
  );
}

export class RecordAccessor {
  readonly layout: RecordSchema;
  private readonly variablesByAttribute = new Map<string, VariableRef[]>();
  /** For each static feature, the index of the feature that holds its registry code, such as "unknown"; or −1. */
  private readonly codeIndices: readonly number[];

  constructor(layout: RecordSchema, unmeasuredVariables: readonly string[] = []) {
    this.layout = layout;
    const indexByName = new Map(layout.staticFeatures.map(({ name }, index) => [name, index]));
    this.codeIndices = layout.staticFeatures.map(({ name }) => indexByName.get(`${name} code`) ?? -1);
    for (const variableRef of listVariables(layout)) {
      const { name, attribute = name, categories } = variableRef.variable;
      if (unmeasuredVariables.includes(name) || categories?.every(({ score }) => score === undefined))
        continue;
      for (const key of new Set([attribute, name]))
        this.variablesByAttribute.set(key, [...this.findVariables(key), variableRef]);
    }
  }

  /** Returns the numeric or scored variables whose attribute or name is `attribute`, channels first. */
  findVariables(attribute: string): readonly VariableRef[] {
    return this.variablesByAttribute.get(attribute) ?? [];
  }

  hasAttribute(attribute: string): boolean {
    return this.variablesByAttribute.has(attribute);
  }

  /** Returns the measurements of `attribute` inside the observation window, in clinical units. */
  readSeries({ series, staticFeatures }: PatientRecord, attribute: string): Series {
    const [variableRef] = this.findVariables(attribute);
    if (!variableRef) return emptySeries;
    const { kind, index, variable } = variableRef;
    const stored = kind === 'fact' ? createConstantSeries(staticFeatures[index]) : series[index];
    const [start, end] = [findWindowStart(stored), findWindowEnd(stored, this.layout.hours)];
    const [hours, values] = [stored.hours.subarray(start, end), stored.values.subarray(start, end)];
    if (kind === 'channel' && !variable.categories) return { hours, values };
    const clinicalValues = values.map((value) => toClinicalValue(variable, value));
    const isPresent = (_: number, valueIndex: number): boolean => !Number.isNaN(clinicalValues[valueIndex]);
    return { hours: hours.filter(isPresent), values: clinicalValues.filter(isPresent) };
  }

  /** Returns a copy of `baseRecord` with `changes`. Unchanged series are shared with `baseRecord`. */
  applyChanges(baseRecord: PatientRecord, changes: AttributeChanges): PatientRecord {
    const series = baseRecord.series.slice();
    let staticFeatures = baseRecord.staticFeatures;
    for (const attribute in changes) {
      const change = changes[attribute];
      for (const { kind, index, variable } of this.findVariables(attribute)) {
        if (kind === 'fact') {
          if (staticFeatures === baseRecord.staticFeatures) staticFeatures = staticFeatures.slice();
          staticFeatures[index] = toStoredValue(
            variable,
            change.values[change.values.length - 1] ?? Number.NaN,
            baseRecord.staticFeatures[index],
          );
          if (this.codeIndices[index] >= 0) staticFeatures[this.codeIndices[index]] = Number.NaN;
        } else
          series[index] = variable.categories
            ? encodeCategories(change, variable, baseRecord.series[index])
            : change;
      }
    }
    return { series, staticFeatures };
  }
}

/** Converts scores to category indices. Among categories with equal scores, it follows `baseSeries`. */
function encodeCategories(
  { hours, values }: Series,
  variable: VariableRef['variable'],
  baseSeries: Series,
): Series {
  const stored = new Float64Array(values.length);
  for (let index = 0; index < values.length; index++) {
    const isRepeat = values[index] === values[index - 1];
    stored[index] = isRepeat
      ? stored[index - 1]
      : toStoredValue(variable, values[index], baseSeries.values[0]);
  }
  return { hours, values: stored };
}
