// Reads a user's files, which need no outcome, as records of an existing layout such as a trained model's.
import { bisectRight, rollups, sum } from 'd3-array';
import { emptySeries, matchVariables } from '../../cohort/align.ts';
import { getCleaningBounds } from '../../cohort/clean.ts';
import type { RecordBatch, RecordSchema, Series, Variable } from '../../cohort/records.ts';
import { InputError } from '../../errors.ts';
import type { DroppedCount, FileColumn } from '../../io/column.ts';
import type { ReadOptions } from '../../io/options.ts';
import { type FileTable, loadTable } from '../../io/table.ts';
import { parseTimeColumn } from '../../io/times.ts';
import { scanColumns } from '../../storage/columns.ts';
import { type Database, withDatabase } from '../../storage/database.ts';
import { listDefaultFeatures, readSeerStaticFeatures } from '../cancer/seer-fields.ts';
import { queryRecordStarts } from './measurement-times.ts';
import { type MeasurementColumns, type MeasurementFile, readMeasurements } from './measurements.ts';
import { getRecordIdSql } from './record-file.ts';
import {
  getColumnSettings,
  getStoredValueSql,
  type ParsedVariable,
  type VariableOptions,
} from './variables.ts';

/** The options of a `table`, `events` or `seer` cohort satisfy this type, so new files can be parsed like the cohort's. */
export interface UnlabeledOptions
  extends ReadOptions,
    Partial<Pick<VariableOptions, 'columns' | 'features'>> {
  readonly format?: string;
  /** The column with the id of each record. Default: the row number, from 1. */
  readonly id?: string;
  /** Whether to drop impossible values and clamp borderline ones, as a cohort does. Default: true. */
  readonly clean?: boolean;
  /** For a layout with channels: the new records' measurements. */
  readonly measurements?: MeasurementFile | readonly MeasurementFile[];
  /** The column with each record's start, if the measurements are dated. */
  readonly time?: string;
}

export interface UnlabeledRecords {
  readonly ids: string[];
  readonly batch: RecordBatch;
  /** Counts of dropped rows and values, for the caller to display. */
  readonly dropped: readonly DroppedCount[];
}

/** Applies a cohort's range cleaning to `values`, in place. */
function cleanInPlace(values: Float64Array, variable: Variable, column: FileColumn): void {
  const [outlierLow, outlierHigh, validLow, validHigh] = getCleaningBounds(variable);
  let rowCount = 0;
  values.forEach((value, row) => {
    const isOutlier = value < outlierLow || value > outlierHigh;
    if (isOutlier) rowCount++;
    values[row] = isOutlier ? Number.NaN : Math.min(validHigh, Math.max(validLow, value));
  });
  column.recordDropped('Out of range', [{ rowCount }]);
}

/** Returns the values of `feature`, or undefined if the table lacks it. */
type StaticFeatureReader = (feature: Variable) => Promise<Float64Array | undefined>;

const createColumnReader =
  (table: FileTable, { columns = {}, clean = true }: UnlabeledOptions): StaticFeatureReader =>
  async (feature) => {
    if (!table.hasColumn(feature.name)) return undefined;
    const settings = getColumnSettings(columns, feature.name);
    const column = table.getColumn(feature.name, settings.missing);
    const values = await table.queryNumbers(await getStoredValueSql(column, feature, settings));
    if (clean) cleanInPlace(values, feature, column);
    return values;
  };

async function createSeerReader(
  table: FileTable,
  { features = listDefaultFeatures(table.file.header), clean = true }: UnlabeledOptions,
): Promise<StaticFeatureReader> {
  const available: ParsedVariable[] = [];
  for await (const parsedVariable of readSeerStaticFeatures(table, features, []))
    available.push(parsedVariable);
  return async (feature) => {
    const [{ index, convert = Number }] = matchVariables(
      available.map(({ variable }) => variable),
      [feature],
    );
    // An export without special codes has no "… code" feature.
    if (index < 0 && feature.input && !feature.name.endsWith(' code'))
      table.file.header.requireColumns([feature.name]);
    if (index < 0) return undefined;
    const sourceValues = await table.queryNumbers(available[index].sql);
    const values = sourceValues.map((value) => convert(value));
    const unseenCount = sourceValues.filter(
      (value, row) => !Number.isNaN(value) && Number.isNaN(values[row]),
    ).length;
    if (unseenCount > 0)
      table.dropped.push({
        reason: `A category not seen in training, in "${feature.name}"`,
        rows: unseenCount,
      });
    if (clean && !feature.categories)
      cleanInPlace(values, feature, table.getColumn(available[index].variable.name));
    return values;
  };
}

/** Reads one record per row of `table`. A static feature of `layout` that has no column is missing. */
async function readStaticRecords(
  table: FileTable,
  layout: RecordSchema,
  options: UnlabeledOptions = {},
): Promise<RecordBatch> {
  const readFeature =
    options.format === 'seer' ? await createSeerReader(table, options) : createColumnReader(table, options);
  const featureCount = layout.staticFeatures.length;
  const matrix = new Float64Array(table.rowCount * featureCount).fill(Number.NaN);
  for (const [index, feature] of layout.staticFeatures.entries()) {
    (await readFeature(feature))?.forEach((value, row) => {
      matrix[row * featureCount + index] = value;
    });
  }
  const series = layout.channels.map(() => emptySeries);
  const records = Array.from({ length: table.rowCount }, (_, row) => ({
    series,
    staticFeatures: matrix.subarray(row * featureCount, (row + 1) * featureCount),
  }));
  return { layout, records };
}

/** Reads the series of `channel` for each record. */
async function readSeries(
  database: Database,
  { values: column, units }: MeasurementColumns,
  channel: Variable,
  recordCount: number,
  { columns = {}, clean = true }: UnlabeledOptions,
): Promise<Series[]> {
  const sql = await getStoredValueSql(column, channel, {
    ...getColumnSettings(columns, channel.name),
    units,
  });
  const seriesByRecord = Array.from({ length: recordCount }, () => ({
    hours: [] as number[],
    values: [] as number[],
  }));
  let rowCount = 0;
  await scanColumns(
    database,
    `SELECT record, hour, ${sql} AS value FROM ${column.source.from} WHERE value IS NOT NULL ORDER BY hour, row`,
    ([records, hours, rawValues]) => {
      const values = Float64Array.from(rawValues);
      if (clean) cleanInPlace(values, channel, column);
      values.forEach((value, index) => {
        if (!(hours[index] >= 0)) rowCount++;
        else if (!Number.isNaN(value)) {
          seriesByRecord[records[index]].hours.push(hours[index]);
          seriesByRecord[records[index]].values.push(value);
        }
      });
    },
  );
  column.recordDropped('No time, or before the start', [{ rowCount }]);
  return seriesByRecord.map(({ hours, values }) => ({
    hours: Float64Array.from(hours),
    values: Float64Array.from(values),
  }));
}

async function addSeries(
  table: FileTable,
  ids: readonly string[],
  { layout, records }: RecordBatch,
  options: UnlabeledOptions,
): Promise<RecordBatch> {
  const { id, time, measurements } = options;
  if (!measurements || !id) {
    throw new InputError(
      'This model reads measurements over time, which a file with one row per record cannot hold. Give a file of measurements too.',
    );
  }
  const start =
    time && table.hasColumn(time) ? await parseTimeColumn(table.getColumn(time), 'first') : undefined;
  const starts = start?.kind === 'date' ? await queryRecordStarts(table, start) : undefined;
  const { columnsByVariable, tables } = await readMeasurements(
    table.database,
    [measurements].flat(),
    layout.channels.map(({ name }) => name),
    { ids, recordNumbers: [...ids.keys()], starts, window: layout.hours },
    { ...options, id },
  );
  const channels: Series[][] = [];
  for (const channel of layout.channels) {
    const columns = columnsByVariable.get(channel.name);
    channels.push(columns ? await readSeries(table.database, columns, channel, ids.length, options) : []);
    if (!columns && channel.input)
      table.dropped.push({ reason: `No measurement of "${channel.name}" in any record`, rows: ids.length });
  }
  const lateRowCount = sum(channels.flat(), ({ hours }) => hours.length - bisectRight(hours, layout.hours));
  table.dropped.push({ reason: `After the first ${layout.hours} hours`, rows: lateRowCount });
  table.dropped.push(...tables.flatMap(({ dropped }) => dropped));
  return {
    layout,
    records: records.map(({ staticFeatures }, row) => ({
      staticFeatures,
      series: channels.map((channelSeries) => channelSeries[row] ?? emptySeries),
    })),
  };
}

/** Reads a file with one row per record. It must have a column for each static feature of `layout` that is a model input. */
export function readUnlabeledRecords(
  path: string,
  layout: RecordSchema,
  options: UnlabeledOptions = {},
): Promise<UnlabeledRecords> {
  const { id, time = '', format } = options;
  const inputs =
    format === 'seer' ? [] : layout.staticFeatures.filter(({ input }) => input).map(({ name }) => name);
  return withDatabase({}, async (database) => {
    const table = await loadTable(database, path, {
      ...options,
      required: id ? [id, ...inputs] : inputs,
      optional: format === 'seer' ? 'all' : [time, ...layout.staticFeatures.map(({ name }) => name)],
    });
    const ids = (await table.queryStrings(await getRecordIdSql(table, id))) as string[];
    const staticBatch = await readStaticRecords(table, layout, options);
    const batch = layout.channels.some(({ input }) => input)
      ? await addSeries(table, ids, staticBatch, options)
      : staticBatch;
    const totals = rollups(
      table.dropped,
      (entries) => sum(entries, ({ rows }) => rows),
      ({ reason }) => reason,
    );
    return { ids, batch, dropped: totals.flatMap(([reason, rows]) => (rows > 0 ? { reason, rows } : [])) };
  });
}
