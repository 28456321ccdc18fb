// The values that range cleaning changed, as they were in the source. Imported models receive these.
import { range } from 'd3-array';
import { getSeries, type PackedSeries } from './packed-series.ts';
import type { PatientRecord, RecordBatch, Series } from './records.ts';

/** One uncleaned series for each variable of a record that cleaning changed. A static feature is a series of length 1. */
export interface RawValues extends PackedSeries {
  /** The cohort row of each series. */
  readonly rows: Int32Array;
  /** The index of each series' variable among the channels, followed by the static features. */
  readonly variableIndices: Int32Array;
}

export interface RawSeries extends Series {
  readonly row: number;
  readonly variableIndex: number;
}

export const allocateRawValues = (seriesCount: number, observationCount: number): RawValues => ({
  rows: new Int32Array(seriesCount),
  variableIndices: new Int32Array(seriesCount),
  starts: new Int32Array(seriesCount + 1),
  hours: new Float64Array(observationCount),
  values: new Float64Array(observationCount),
});

export function packRawValues(rawSeries: readonly RawSeries[]): RawValues {
  const sorted = rawSeries.toSorted((a, b) => a.row - b.row || a.variableIndex - b.variableIndex);
  const packed = allocateRawValues(
    sorted.length,
    sorted.reduce((count, { values }) => count + values.length, 0),
  );
  for (const [index, { row, variableIndex, hours, values }] of sorted.entries()) {
    packed.rows[index] = row;
    packed.variableIndices[index] = variableIndex;
    packed.hours.set(hours, packed.starts[index]);
    packed.values.set(values, packed.starts[index]);
    packed.starts[index + 1] = packed.starts[index] + values.length;
  }
  return packed;
}

/** Sets `record.raw`. It is not enumerable, so that a modified copy of `record` cannot inherit stale values. */
export const attachRawRecord = (record: PatientRecord, raw: PatientRecord | undefined): PatientRecord =>
  raw ? Object.defineProperty(record, 'raw', { value: raw }) : record;

/** Returns a function that attaches the entries of `rawValues` for `row` to its cleaned `record`. */
export function createRawRecordAttacher(
  rawValues: RawValues,
): (record: PatientRecord, row: number) => PatientRecord {
  const entriesByRow = Map.groupBy(range(rawValues.rows.length), (entry) => rawValues.rows[entry]);
  return (record, row) => {
    const entries = entriesByRow.get(row);
    if (!entries) return record;
    const raw = { series: record.series.slice(), staticFeatures: record.staticFeatures.slice() };
    for (const entry of entries) {
      const [variableIndex, series] = [rawValues.variableIndices[entry], getSeries(rawValues, entry)];
      if (variableIndex < raw.series.length) raw.series[variableIndex] = series;
      else raw.staticFeatures[variableIndex - raw.series.length] = series.values[0];
    }
    return attachRawRecord(record, raw);
  };
}

/** Attaches to `modified`, a copy of `base` with some changes, the raw values of the variables that are unchanged. */
export function inheritRawValues(modified: PatientRecord, base: PatientRecord): PatientRecord {
  const { raw } = base;
  return attachRawRecord(
    modified,
    raw && {
      series: modified.series.map((series, index) =>
        series === base.series[index] ? raw.series[index] : series,
      ),
      staticFeatures: modified.staticFeatures.map((value, index) =>
        Object.is(value, base.staticFeatures[index]) ? raw.staticFeatures[index] : value,
      ),
    },
  );
}

/** Returns `batch` as it was before range cleaning. */
export const toRawBatch = ({ layout, records }: RecordBatch): RecordBatch => ({
  layout,
  records: records.map((record) => record.raw ?? record),
});
