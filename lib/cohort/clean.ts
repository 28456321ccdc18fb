// Range cleaning of a CohortBuilder's observations and static features, with counts of the affected values.

import { type NumericColumn, scanColumns } from '../storage/columns.ts';
import { getAttributes, type Range } from './attributes.ts';
import type { CohortBuilder } from './builder.ts';
import type { CohortValues } from './cohort-files.ts';
import { type PackedSeries, packSeries } from './packed-series.ts';
import { packRawValues, type RawSeries } from './raw-values.ts';
import type { RecordSchema, Series, Variable } from './records.ts';
import { toClinicalValue } from './variables.ts';

const unbounded: Range = [Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY];

/** Returns `[outlierLow, outlierHigh, validLow, validHigh]`. Values outside the first range are dropped; others are clamped to the second. */
export function getCleaningBounds({ attribute = '', categories }: Variable): number[] {
  const { valid = unbounded, outlier = valid } = (!categories && getAttributes().get(attribute)) || {};
  return [...outlier, ...valid];
}

export class Cleaner {
  readonly variable: Variable;
  private readonly isEnabled: boolean;
  /** The count columns of `cohort_variables`. */
  readonly counts = {
    readings: 0,
    unreadable: 0,
    before_window: 0,
    out_of_range: 0,
    clamped: 0,
    superseded: 0,
  };
  private readonly bounds: Float64Array;

  constructor(variable: Variable, isEnabled: boolean) {
    this.variable = variable;
    this.isEnabled = isEnabled;
    this.bounds = Float64Array.from(getCleaningBounds(variable));
  }

  /** Whether cleaning clamps or drops the finite `value`. */
  changesValue(value: number): boolean {
    return this.isEnabled && (value < this.bounds[2] || value > this.bounds[3]) && Number.isFinite(value);
  }

  /** Returns the cleaned `value`, or NaN if it is dropped. */
  cleanValue(value: number, hour: number): number {
    const { counts, bounds, isEnabled } = this;
    counts.readings++;
    if (!Number.isFinite(value) || !Number.isFinite(hour)) counts.unreadable++;
    else if (hour < 0) counts.before_window++;
    else if (value >= bounds[2] && value <= bounds[3]) return value;
    else if (value >= bounds[0] && value <= bounds[1]) {
      counts.clamped++;
      return isEnabled ? Math.min(bounds[3], Math.max(bounds[2], value)) : value;
    } else {
      counts.out_of_range++;
      if (!isEnabled) return value;
    }
    return Number.NaN;
  }

  /** Cleans static `values`, in which NaN is missing, in place. `onChange` is called before a value is changed. */
  cleanColumn(values: NumericColumn, onChange: (index: number) => void): void {
    const validLow = Math.max(this.bounds[2], -Number.MAX_VALUE);
    const validHigh = Math.min(this.bounds[3], Number.MAX_VALUE);
    let validCount = 0;
    for (let index = 0; index < values.length; index++) {
      const value = values[index];
      // Missing values are unpredictable, so they are counted without a branch.
      validCount += Number(value >= validLow) & Number(value <= validHigh);
      if (!(value < validLow || value > validHigh)) continue;
      if (this.changesValue(value)) onChange(index);
      values[index] = this.cleanValue(value, 0);
    }
    this.counts.readings += validCount;
  }

  /** Returns the greater of two simultaneous values. Equal scores are ordered by category index, so row order has no effect. */
  selectGreater(first: number, second: number): number {
    this.counts.superseded++;
    const difference = toClinicalValue(this.variable, first) - toClinicalValue(this.variable, second);
    return (difference || first - second) > 0 ? first : second;
  }
}

export type CleaningCounts = Cleaner['counts'];

/** Cleans the series in place, and compacts the arrays. */
function cleanSeries(
  { starts, hours, values }: PackedSeries,
  cleaners: Cleaner[],
  keepsMaxPerTimestamp: boolean,
): PackedSeries {
  let writeIndex = 0;
  for (let seriesIndex = 0; seriesIndex < starts.length - 1; seriesIndex++) {
    const cleaner = cleaners[seriesIndex % cleaners.length];
    const seriesStart = writeIndex;
    for (let index = starts[seriesIndex]; index < starts[seriesIndex + 1]; index++) {
      const hour = hours[index];
      const value = cleaner.cleanValue(values[index], hour);
      if (Number.isNaN(value)) continue;
      if (keepsMaxPerTimestamp && writeIndex > seriesStart && hours[writeIndex - 1] === hour) {
        values[writeIndex - 1] = cleaner.selectGreater(values[writeIndex - 1], value);
      } else {
        hours[writeIndex] = hour;
        values[writeIndex++] = value;
      }
    }
    starts[seriesIndex] = seriesStart;
  }
  starts[starts.length - 1] = writeIndex;
  return { starts, hours: hours.subarray(0, writeIndex), values: values.subarray(0, writeIndex) };
}

/** Copies each series that `cleaners` will change, without its unreadable values and those before the window. */
function copyRawSeries(
  packed: PackedSeries,
  cleaners: Cleaner[],
  keepsMaxPerTimestamp: boolean,
): RawSeries[] {
  const { starts, hours, values } = packed;
  const passThroughCleaners = cleaners.map(({ variable }) => new Cleaner(variable, false));
  const rawSeries: RawSeries[] = [];
  for (let seriesIndex = 0; seriesIndex < starts.length - 1; seriesIndex++) {
    const [start, end] = [starts[seriesIndex], starts[seriesIndex + 1]];
    const variableIndex = seriesIndex % cleaners.length;
    let index = start;
    while (index < end && !cleaners[variableIndex].changesValue(values[index])) index++;
    if (index === end) continue;
    const series: Series = cleanSeries(
      {
        starts: Int32Array.of(0, end - start),
        hours: hours.slice(start, end),
        values: values.slice(start, end),
      },
      [passThroughCleaners[variableIndex]],
      keepsMaxPerTimestamp,
    );
    rawSeries.push({ ...series, row: Math.floor(seriesIndex / cleaners.length), variableIndex });
  }
  return rawSeries;
}

/** DuckDB is slow to plan a query with thousands of expressions. */
const FEATURES_PER_QUERY = 64;
/** This many rows of the matrix stay in the processor's cache while their columns are written. */
const ROWS_PER_BLOCK = 64;

/** Returns a row-major matrix of `recordCount` × `cleaners.length` values. */
async function cleanStaticFeatures(
  { database, staticFeatures }: CohortBuilder,
  cleaners: Cleaner[],
  recordCount: number,
  onValueChanged: (row: number, featureIndex: number, rawValue: number) => void,
): Promise<Float64Array> {
  const featureCount = cleaners.length;
  const cells = new Float64Array(recordCount * featureCount).fill(Number.NaN);
  for (let firstFeature = 0; firstFeature < featureCount; firstFeature += FEATURES_PER_QUERY) {
    const values = staticFeatures.values
      .slice(firstFeature, firstFeature + FEATURES_PER_QUERY)
      .map((value, offset) => `(${value})::DOUBLE AS feature_${offset}`);
    const query = `SELECT row, COLUMNS('feature_.*') FROM (SELECT record, ${values} FROM ${staticFeatures.from})
      JOIN (SELECT record, row FROM included) USING (record)`;
    await scanColumns(database, query, ([rows, ...columns]) => {
      columns.forEach((column, offset) => {
        const featureIndex = firstFeature + offset;
        cleaners[featureIndex].cleanColumn(column, (index) =>
          onValueChanged(rows[index], featureIndex, column[index]),
        );
      });
      for (let start = 0; start < rows.length; start += ROWS_PER_BLOCK) {
        const end = Math.min(rows.length, start + ROWS_PER_BLOCK);
        for (let offset = 0; offset < columns.length; offset++) {
          const column = columns[offset];
          for (let index = start; index < end; index++)
            cells[rows[index] * featureCount + firstFeature + offset] = column[index];
        }
      }
    });
  }
  return cells;
}

/** Cleans the values of the records in the table `included`. `counts` has the channels, then the static features. */
export async function cleanValues(
  builder: CohortBuilder,
  {
    layout,
    size,
    clean,
    keepsMaxPerTimestamp = false,
  }: { layout: RecordSchema; size: number; clean: boolean; keepsMaxPerTimestamp?: boolean },
): Promise<{ values: CohortValues; counts: CleaningCounts[] }> {
  const [channelCleaners, staticCleaners] = [layout.channels, layout.staticFeatures].map((variables) =>
    variables.map((variable) => new Cleaner(variable, clean)),
  );
  const observations = 'observations JOIN included USING (record)';
  const packed = await packSeries(
    builder.database,
    `row * ${channelCleaners.length} + channel`,
    observations,
    size * channelCleaners.length,
  );
  const rawSeries = copyRawSeries(packed, channelCleaners, keepsMaxPerTimestamp);
  const hours = Float64Array.of(0);
  const staticFeatures = await cleanStaticFeatures(
    builder,
    staticCleaners,
    size,
    (row, featureIndex, value) =>
      rawSeries.push({
        row,
        variableIndex: channelCleaners.length + featureIndex,
        hours,
        values: Float64Array.of(value),
      }),
  );
  return {
    values: {
      ...cleanSeries(packed, channelCleaners, keepsMaxPerTimestamp),
      staticFeatures,
      raw: rawSeries.length > 0 ? packRawValues(rawSeries) : undefined,
    },
    counts: [...channelCleaners, ...staticCleaners].map(({ counts }) => counts),
  };
}
