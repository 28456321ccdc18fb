// Fits many encoders, each on different rows of one cohort. A table's window statistics take most of the time and
// do not depend on the training rows, so they are computed once and then treated as static features.
import { range } from 'd3-array';
import type { Cohort } from '../cohort/cohort.ts';
import type { PatientRecord, RecordBatch } from '../cohort/records.ts';
import type { Encoding } from './encoder.ts';
import { fitEncoder } from './encoders.ts';
import { type Column, createDenseFeatures, type Features, getRowWidth, toDenseValues } from './features.ts';

/** The number of records whose series are loaded at a time. */
const BATCH_RECORD_COUNT = 2048;

/** 64 MB of float32 values. */
const MAX_MATERIALIZED_VALUES = 2 ** 24;

interface CohortStatistics {
  readonly hours: number;
  readonly recency?: true;
  /** The window-statistic columns, which are the first static features of `batch`. */
  readonly statistics: readonly Column[];
  readonly batch: RecordBatch;
}

function computeCohortStatistics(cohort: Cohort, hours: number, recency?: true): CohortStatistics {
  const { channels, staticFeatures } = cohort.layout;
  if (!channels.some(({ input }) => input)) return { hours, recency, statistics: [], batch: cohort.batch() };
  // An encoder fitted on no rows applies no scaling.
  const encoder = fitEncoder(
    { layout: { channels, staticFeatures: [], hours }, records: [] },
    { shape: 'table', imputation: 'none', recency },
  );
  const width = encoder.columns.length + staticFeatures.length;
  const records = range(0, cohort.size, BATCH_RECORD_COUNT).flatMap((batchStart) => {
    const batch = cohort.batch(range(batchStart, Math.min(batchStart + BATCH_RECORD_COUNT, cohort.size)));
    const [features, values] = [encoder.encode(batch), new Float64Array(batch.records.length * width)];
    return batch.records.map((record, row): PatientRecord => {
      const rowValues = values.subarray(row * width, (row + 1) * width);
      rowValues.set(features.row(row));
      rowValues.set(record.staticFeatures, encoder.columns.length);
      return { series: [], staticFeatures: rowValues };
    });
  });
  const variables = [...encoder.columns.map(({ name }) => ({ name, input: true })), ...staticFeatures];
  return {
    hours,
    recency,
    statistics: encoder.columns,
    batch: { layout: { channels: [], staticFeatures: variables, hours }, records },
  };
}

/** Each arm reads most rows several times, and encoding a row takes longer than copying it. */
const materializeIfSmall = (features: Features): Features =>
  features.rowCount * getRowWidth(features) <= MAX_MATERIALIZED_VALUES
    ? createDenseFeatures(toDenseValues(features), features.columns, features.timeStepCount)
    : features;

const statisticsCache = new WeakMap<Cohort, CohortStatistics>();

/** Encodes `rows` with an encoder fitted on only the first `hours` of the `training` rows. */
export function refitAndEncodeRows(
  cohort: Cohort,
  { hours, training, rows }: { hours: number; training: Int32Array; rows: Int32Array },
  encoding: Encoding,
): Features {
  if (encoding.shape === 'sequence') {
    const encoder = fitEncoder({ ...cohort.batch(training), layout: { ...cohort.layout, hours } }, encoding);
    return materializeIfSmall(encoder.encode(cohort.batch(rows)));
  }
  const cached = statisticsCache.get(cohort);
  if (cached?.hours !== hours || cached.recency !== encoding.recency)
    statisticsCache.set(cohort, computeCohortStatistics(cohort, hours, encoding.recency));
  const { statistics, batch } = statisticsCache.get(cohort) as CohortStatistics;
  const selectRecords = (rowIndices: Int32Array): RecordBatch => ({
    ...batch,
    records: Array.from(rowIndices, (row) => batch.records[row]),
  });
  const features = fitEncoder(selectRecords(training), encoding).encode(selectRecords(rows));
  const columns = features.columns.map((column, columnIndex) => ({
    ...column,
    ...statistics[columnIndex],
    centre: column.centre,
    scale: column.scale,
  }));
  return materializeIfSmall({ ...features, columns });
}
