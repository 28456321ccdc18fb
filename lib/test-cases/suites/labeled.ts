// Cases that a hospital's clinicians wrote and labelled. Each is applied to every base record.
import { basename } from 'node:path';
import { group, range, sort } from 'd3-array';
import { z } from 'zod';
import { getAttributes } from '../../cohort/attributes.ts';
import { getCleaningBounds } from '../../cohort/clean.ts';
import { listVariables, toClinicalValue } from '../../cohort/variables.ts';
import { InputError } from '../../errors.ts';
import { normalizeValue } from '../../io/column.ts';
import { normalizeColumnName } from '../../io/header.ts';
import { getNumberSql } from '../../io/numbers.ts';
import { plainFileOptions } from '../../io/options.ts';
import { loadTable } from '../../io/table.ts';
import { withDatabase } from '../../storage/database.ts';
import type { ExecutionContext } from '../../storage/execution-context.ts';
import { tablePathSchema } from '../../storage/input-path.ts';
import { getHourlyTimes } from '../measurements.ts';
import type { RecordAccessor } from '../record-accessor.ts';
import type { Zones } from '../zones.ts';
import type { FamilySpec, TimeSeriesTarget } from './suite.ts';

export const labeledFileOptions = z.strictObject({
  path: tablePathSchema.describe('A CSV, TSV, Parquet or xlsx file.'),
  ...plainFileOptions,
});
type LabeledFileOptions = z.output<typeof labeledFileOptions>;

interface LabeledColumns {
  readonly caseNames: (string | null)[];
  readonly criticalTexts: (string | null)[];
  /** `hour` and each attribute or variable, in clinical units. An empty cell is NaN. */
  readonly numbers: Map<string, Float64Array>;
}

const booleanByText = new Map(
  Object.entries({ true: true, yes: true, y: true, 1: true, false: false, no: false, n: false, 0: false }),
);
const MAX_CASE_COUNT = 5000;
const DEMOGRAPHIC_ATTRIBUTES = ['age', 'sex', 'height', 'weight'];

function readColumns(
  { path, ...fileOptions }: LabeledFileOptions,
  accessor: RecordAccessor,
  zones: Zones,
  { tempDirectory, signal }: ExecutionContext,
): Promise<LabeledColumns> {
  const variableNames = listVariables(accessor.layout).flatMap(({ variable }) =>
    [variable.attribute ?? [], variable.name].flat(),
  );
  const required = ['case', 'critical'];
  const validNames = [...required, 'hour', ...zones.keys(), ...variableNames];
  return withDatabase({ signal }, async (database) => {
    const table = await loadTable(database, path.location, {
      ...fileOptions,
      required,
      optional: 'all',
      tempDirectory,
    });
    const numbers: LabeledColumns['numbers'] = new Map();
    for (const columnName of table.file.header.columns) {
      const column = table.getColumn(columnName);
      const name = validNames.find(
        (candidate) => normalizeColumnName(candidate) === normalizeColumnName(columnName),
      );
      if (!name && (await column.countNonMissingValues()).length > 0)
        throw column.createError(
          'this is no attribute or variable of the cohort. Rename or remove the column.',
        );
      if (!name || required.includes(name)) continue;
      const { variable } = accessor.findVariables(name)[0] ?? {};
      const categories = variable?.categories?.map(({ label }, categoryIndex) => [
        label,
        toClinicalValue(variable, categoryIndex),
      ]);
      const parsedValues = await table.queryNumbers(
        await getNumberSql(column, { values: Object.fromEntries(categories ?? []) }),
      );
      // A column that is named as in the cohort's file has that file's unit.
      const source =
        variable && normalizeColumnName(variable.name) === normalizeColumnName(name)
          ? variable.source
          : undefined;
      const values = source
        ? parsedValues.map((value) => value * source.scale + source.offset)
        : parsedValues;
      // Cases bypass cleaning, so a value in the wrong unit would otherwise reach the models.
      const [low, high] =
        name === 'hour' ? [0, accessor.layout.hours] : variable ? getCleaningBounds(variable) : [];
      const firstRow = values.findIndex((value) => value < low || value > high);
      if (firstRow >= 0)
        throw column.createError(
          `it must be from ${low} to ${high}${source ? ` ${variable?.unit}` : ''}. Check its unit.`,
          [{ firstRow, rowCount: 1 }],
        );
      numbers.set(name, values);
    }
    const readStrings = async (name: string): Promise<(string | null)[]> =>
      table.queryStrings(await table.getColumn(name).getIdSql());
    return { caseNames: await readStrings('case'), criticalTexts: await readStrings('critical'), numbers };
  });
}

/**
 * Reads a file with the columns `case`, `critical`, optionally `hour`, and one for each attribute or
 * variable. A value without an hour is constant throughout the window. Values with hours replace the base record's
 * readings from the first of those hours on.
 */
export async function readLabeledCases(
  file: LabeledFileOptions,
  accessor: RecordAccessor,
  zones: Zones,
  context: ExecutionContext,
): Promise<FamilySpec[]> {
  const { numbers, ...columns } = await readColumns(file, accessor, zones, context);
  const createRowError = (rowIndex: number, problem: string): InputError =>
    new InputError(`${basename(file.path.location)}, row ${rowIndex + 1} below the header: ${problem}`);
  const getNumber = (rowIndex: number, name: string): number => numbers.get(name)?.[rowIndex] ?? Number.NaN;
  const hasValue = (rowIndex: number, name: string): boolean => !Number.isNaN(getNumber(rowIndex, name));

  function buildTimeSeries(caseRows: number[], name: string): TimeSeriesTarget {
    const measurements = caseRows
      .filter((rowIndex) => hasValue(rowIndex, name))
      .flatMap((rowIndex) =>
        (hasValue(rowIndex, 'hour')
          ? [getNumber(rowIndex, 'hour')]
          : [...getHourlyTimes(accessor.layout.hours)]
        ).map((hour) => ({
          hour,
          rowIndex,
        })),
      );
    const sortedMeasurements = sort(measurements, ({ hour }) => hour);
    const duplicate = sortedMeasurements.find(
      ({ hour }, index) => hour === sortedMeasurements[index - 1]?.hour,
    );
    if (duplicate)
      throw createRowError(
        duplicate.rowIndex,
        `its case has two values of "${name}" at one time. Give each row an hour.`,
      );
    return {
      hours: sortedMeasurements.map(({ hour }) => hour),
      values: sortedMeasurements.map(({ rowIndex }) => getNumber(rowIndex, name)),
    };
  }

  const rowsByCase = group(range(columns.caseNames.length), (rowIndex) =>
    normalizeValue(columns.caseNames[rowIndex] ?? ''),
  );
  if (rowsByCase.size > MAX_CASE_COUNT)
    throw new InputError(
      `${basename(file.path.location)} has ${rowsByCase.size} cases, but responsiveness.labelled allows at most ${MAX_CASE_COUNT}.`,
    );
  return [...rowsByCase.values()].map((caseRows) => {
    const name = columns.caseNames[caseRows[0]];
    if (!name) throw createRowError(caseRows[0], '"case" is empty.');
    const criticalLabels = new Set(
      caseRows
        .flatMap((rowIndex) => columns.criticalTexts[rowIndex] ?? [])
        .map((text) => booleanByText.get(normalizeValue(text))),
    );
    const [critical] = criticalLabels;
    if (criticalLabels.size !== 1 || critical === undefined)
      throw createRowError(
        caseRows[0],
        '"critical" must be yes or no, and the same in all the rows of a case.',
      );
    const specifiedColumns = [...numbers.keys()].filter(
      (key) => key !== 'hour' && caseRows.some((rowIndex) => hasValue(rowIndex, key)),
    );
    const getAttributeName = (key: string): string =>
      accessor.findVariables(key)[0]?.variable.attribute ?? key;
    const targets = Object.fromEntries(
      specifiedColumns.map((key) => [getAttributeName(key), buildTimeSeries(caseRows, key)]),
    );
    const zonedNames = Object.keys(targets).filter((key) => zones.has(key));
    if (zonedNames.length === 0)
      throw createRowError(
        caseRows[0],
        'its case sets no attribute that has zones, so it has no control. Define zones under responsiveness.attributes.',
      );
    // The control has the case's demographics. An attribute without a normal value keeps the base record's value.
    const control = Object.entries(targets).flatMap(([key, timeSeries]) => {
      if (DEMOGRAPHIC_ATTRIBUTES.includes(key) && !zones.has(key)) return [[key, timeSeries]];
      const normal = (zones.get(key) ?? getAttributes().get(key))?.normal;
      return normal === undefined
        ? []
        : [[key, { ...timeSeries, values: timeSeries.values.map(() => normal) }]];
    });
    const zone = critical ? 'critical' : 'not-critical';
    const caseSpecs = [{ zone, critical, expected: critical, targets }];
    const clinicalNames = zonedNames.filter((key) => zones.get(key)?.group !== 'laboratory');
    const continuedAttributes = specifiedColumns
      .filter((key) => caseRows.every((rowIndex) => !hasValue(rowIndex, key) || hasValue(rowIndex, 'hour')))
      .map(getAttributeName);
    return {
      name,
      continuedAttributes,
      // A laboratory value is required only if the case sets nothing else.
      requiredAttributes: clinicalNames.length > 0 ? clinicalNames : [zonedNames],
      caseSpecs,
      control: Object.fromEntries(control),
      verbatim: true,
    };
  });
}
