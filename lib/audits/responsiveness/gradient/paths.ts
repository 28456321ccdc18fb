// Converts ascent paths into result tables, and into cases for every model. Zones label the cases, never the model.
import { groups, max, mean, median, range } from 'd3-array';
import type { TableRow } from '../../../storage/tables.ts';
import { type CaseFamily, type CaseSet, computeFamilyId } from '../../../test-cases/case-set.ts';
import { getHourlyTimes } from '../../../test-cases/measurements.ts';
import { type CaseSpec, getCaseLabel, type TimeSeriesTarget } from '../../../test-cases/suites/suite.ts';
import { findZone, type ZonedAttribute } from '../../../test-cases/zones.ts';
import type { gradientCrossingsTable, gradientPathsTable, gradientStepsTable } from '../tables.ts';
import type { AscentIteration, AscentPath } from './ascent.ts';

/** The number of cases taken from each path, evenly spaced up to its last iteration. */
const CASES_PER_PATH = 5;

const getMeanValue = ({ values }: AscentIteration, index: number): number => mean(values[index]) as number;

function getIterationLabel(
  attributes: readonly ZonedAttribute[],
  iteration: AscentIteration,
): Pick<CaseSpec, 'zone' | 'critical' | 'expected'> {
  if (attributes.length === 1) return getCaseLabel(attributes[0], getMeanValue(iteration, 0));
  const zones = attributes.map((attribute, index) => findZone(attribute, getMeanValue(iteration, index)));
  if (zones.some(({ critical }) => critical)) return { zone: 'critical', critical: true, expected: true };
  const isNormal = zones.every((zone) => zone.normal);
  return { zone: isNormal ? 'normal' : 'abnormal', critical: false, expected: isNormal ? false : null };
}

/** Returns the `gradient` suite as a separate case set. */
export function createGradientCases(caseSet: CaseSet, paths: readonly AscentPath[]): CaseSet {
  const hours = [...getHourlyTimes(caseSet.layout.hours)];
  const families = paths.map(({ ascent, attributes, baseRecordIndex, iterations }): CaseFamily => {
    const createTargets = (getValues: (index: number) => number[]): Record<string, TimeSeriesTarget> =>
      Object.fromEntries(attributes.map(({ name }, index) => [name, { hours, values: getValues(index) }]));
    const iterationIndices = new Set(
      range(1, CASES_PER_PATH + 1).map((caseNumber) =>
        Math.ceil((caseNumber * (iterations.length - 1)) / CASES_PER_PATH),
      ),
    );
    const family = {
      suite: 'gradient',
      name: ascent,
      requiredAttributes: [attributes.map(({ name }) => name)],
      pool: 'gradient' as const,
      baseRecordIndex,
      control: createTargets((index) => hours.map(() => attributes[index].normal)),
      caseSpecs: [...iterationIndices].map((iterationIndex) => ({
        ...getIterationLabel(attributes, iterations[iterationIndex]),
        targets: createTargets((index) => [...iterations[iterationIndex].values[index]]),
      })),
    };
    return { ...family, id: computeFamilyId(family) };
  });
  const reason = 'The cohort has no seed, or the leading model reads no zoned attribute as a number.';
  return {
    ...caseSet,
    families,
    notTested: paths.length > 0 ? [] : [{ suite: 'gradient', attribute: 'all', reason }],
  };
}

export interface GradientTables {
  readonly steps: TableRow<typeof gradientStepsTable>[];
  readonly paths: TableRow<typeof gradientPathsTable>[];
  readonly crossings: TableRow<typeof gradientCrossingsTable>[];
}

export function tabulateAscentPaths(paths: readonly AscentPath[]): GradientTables {
  const tables: GradientTables = { steps: [], paths: [], crossings: [] };
  for (const [ascent, ascentPaths] of groups(paths, (path) => path.ascent)) {
    ascentPaths[0].attributes.forEach((attribute, index) => {
      const labels = { ascent, attribute: attribute.name };
      const rowsByPath = ascentPaths.map(({ baseRecord, iterations }) =>
        iterations.map((iteration, iterationIndex) => {
          const value = getMeanValue(iteration, index);
          const { name: zone, critical } = findZone(attribute, value);
          return {
            record: baseRecord.id,
            ...labels,
            step: iterationIndex,
            value,
            zone,
            critical,
            risk: iteration.risk,
            priority: iteration.priority,
            crossed: iteration.crossed,
          };
        }),
      );
      for (const pathRows of rowsByPath) tables.steps.push(...pathRows);
      for (const iterationIndex of range(max(rowsByPath, ({ length }) => length) ?? 0)) {
        const currentRows = rowsByPath.map(
          (pathRows) => pathRows[Math.min(iterationIndex, pathRows.length - 1)],
        );
        const averageColumn = (column: 'value' | 'risk' | 'priority' | 'critical' | 'crossed'): number =>
          mean(currentRows, (row) => Number(row[column])) as number;
        tables.paths.push({
          ...labels,
          step: iterationIndex,
          seeds: ascentPaths.length,
          value: averageColumn('value'),
          mean_risk: averageColumn('risk'),
          mean_priority: averageColumn('priority'),
          critical: averageColumn('critical'),
          crossed: averageColumn('crossed'),
        });
      }
      const crossings = rowsByPath.flat().filter(({ crossed }) => crossed);
      const value = median(crossings, (row) => row.value);
      tables.crossings.push({
        ...labels,
        seeds: ascentPaths.length,
        crossed: crossings.length / ascentPaths.length,
        median_step: median(crossings, (row) => row.step) ?? null,
        median_value: value ?? null,
        zone: value === undefined ? null : findZone(attribute, value).name,
      });
    });
  }
  return tables;
}
