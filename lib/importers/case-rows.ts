// Formats records as file rows, for a model that is scored externally.
import type { PatientRecord, RecordBatch, RecordSchema, Series } from '../cohort/records.ts';
import { hashBytes } from '../storage/hash.ts';
import { assertSingleUnit, convertToSourceUnit, findColumn, sliceToWindow } from './columns.ts';
import { type Cell, convertToCellRows } from './frame.ts';
import { createModelInputs, type InputOptions } from './inputs.ts';

export interface CaseRows {
  /** A hash of the rows. Equal records share an id, and a score cannot be matched to different values. */
  readonly id: string;
  getRows(): Cell[][];
}

export interface CaseFormat {
  /** The columns after the case's id. */
  readonly header: readonly string[];
  readonly variables: readonly string[];
  describeCases(batch: RecordBatch): CaseRows[];
}

export type CaseOptions = Omit<InputOptions, 'input'> & {
  readonly input?: InputOptions['input'] | 'measurements';
};

/** The id starts with a letter, so that spreadsheets do not parse it as a number. */
const computeCaseId = (content: unknown): string => `c${hashBytes(JSON.stringify(content)).slice(0, 16)}`;

/** Writes one row per measurement time, and repeats the static features on every row. */
async function createMeasurementFormat(layout: RecordSchema, options: CaseOptions): Promise<CaseFormat> {
  const names =
    options.columns ??
    [...layout.channels, ...layout.staticFeatures].filter(({ input }) => input).map(({ name }) => name);
  const rawColumns = names.map((name) => findColumn(layout, name));
  for (const { variable } of rawColumns) assertSingleUnit(variable);
  const channels = rawColumns.filter(({ summary }) => summary).map(({ variable }) => variable.name);
  const staticFeatureNames = rawColumns.filter(({ summary }) => !summary).map(({ name }) => name);
  const staticInputs = await createModelInputs(layout, {
    ...options,
    input: 'columns',
    columns: staticFeatureNames,
  });
  // Test cases share most of their series with their base record.
  const digests = new WeakMap<Series, string>();

  function describeCases(batch: RecordBatch): CaseRows[] {
    const channelIndices = channels.map((name) =>
      batch.layout.channels.findIndex((channel) => channel.name === name),
    );
    const staticRows = convertToCellRows(staticInputs.readFrame(batch)) as Cell[][];
    const getSeriesDigest = (series: Series): string =>
      digests.getOrInsertComputed(series, () => {
        const { hours, values } = sliceToWindow(series, batch.layout.hours);
        return hashBytes(Buffer.concat([hours, values].map((array) => Buffer.from(array.slice().buffer))));
      });
    function createRows({ series }: PatientRecord, staticCells: Cell[]): Cell[][] {
      const rowsByHour = new Map<number, Cell[]>();
      const createEmptyRow = (hour: number): Cell[] => [hour, ...channels.map(() => null), ...staticCells];
      channelIndices.forEach((channelIndex, columnIndex) => {
        const variable = batch.layout.channels[channelIndex];
        const { hours, values } = sliceToWindow(series[channelIndex], batch.layout.hours);
        hours.forEach((hour, index) => {
          const row = rowsByHour.getOrInsertComputed(hour, createEmptyRow);
          row[columnIndex + 1] =
            variable.categories?.[values[index]].spelling ??
            variable.categories?.[values[index]].label ??
            convertToSourceUnit(values[index], variable);
        });
      });
      return rowsByHour.size > 0
        ? [...rowsByHour].sort(([a], [b]) => a - b).map(([, row]) => row)
        : [createEmptyRow(0)];
    }
    return batch.records.map((record, recordIndex) => ({
      id: computeCaseId([
        names,
        channelIndices.map((channelIndex) => getSeriesDigest(record.series[channelIndex])),
        staticRows[recordIndex],
      ]),
      getRows: () => createRows(record, staticRows[recordIndex]),
    }));
  }
  return {
    header: ['hour', ...channels, ...staticFeatureNames],
    variables: [...channels, ...staticInputs.variables],
    describeCases,
  };
}

export async function createCaseFormat(layout: RecordSchema, options: CaseOptions): Promise<CaseFormat> {
  const { input = layout.channels.length > 0 ? 'measurements' : 'columns' } = options;
  if (input === 'measurements') return createMeasurementFormat(layout, options);
  const inputs = await createModelInputs(layout, { ...options, input });
  const names = inputs.columns.map(({ name }) => name);
  const isHourly = inputs.timeStepCount > 1;
  return {
    header: isHourly ? ['hour', ...names] : names,
    variables: inputs.variables,
    describeCases: (batch) =>
      convertToCellRows(inputs.readFrame(batch)).map((cells) => ({
        id: computeCaseId([names, cells]),
        getRows: () =>
          isHourly ? (cells as Cell[][]).map((row, hour) => [hour, ...row]) : [cells as Cell[]],
      })),
  };
}
