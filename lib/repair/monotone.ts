// `repair: monotone`: risk may not fall as a vital moves further from normal, or as size, nodes or grade rise.
import { getCategoryNumber } from '../cohort/align.ts';
import type { RecordSchema } from '../cohort/records.ts';
import { listVariables } from '../cohort/variables.ts';
import type { Column } from '../features/features.ts';
import type { DerivedColumn } from '../learners/derived-columns.ts';
import { findStageFeatures } from '../test-cases/stages.ts';
import { findZone, type ZonedAttribute } from '../test-cases/zones.ts';

/** Creates a hinge column for each side of the normal zone, so that both sides can be constrained to raise risk. */
function createHingeColumns(column: Column, sourceIndex: number, attribute: ZonedAttribute): DerivedColumn[] {
  // A GCS component has a single zone, and its highest score is normal.
  const { low, high } =
    attribute.zones.length > 1
      ? findZone(attribute, attribute.normal)
      : { low: attribute.normal, high: attribute.normal };
  const sides = [
    { edge: low, side: -1 as const, hasAbnormalValues: low > attribute.range[0] },
    { edge: high, side: 1 as const, hasAbnormalValues: high < attribute.range[1] },
  ];
  return sides
    .filter(({ hasAbnormalValues }) => hasAbnormalValues)
    .map(({ edge, side }) => ({
      column: { ...column, name: `${column.name}|${side > 0 ? 'above' : 'below'} ${edge}`, centre: 0 },
      sources: [sourceIndex],
      hinge: { knot: (edge - column.centre) / column.scale, side },
      rising: true,
    }));
}

/** Converts one-hot categories to "this level or worse" columns. A category without a severity keeps its column. */
function createCumulativeColumns(
  categoryColumns: readonly [source: number, column: Column][],
  getSeverity: (column: Column) => number,
): DerivedColumn[] {
  const levels = [...new Set(categoryColumns.map(([, column]) => getSeverity(column)))]
    .filter(Number.isFinite)
    .sort((a, b) => a - b);
  const cumulativeColumns = levels.slice(1).map((level): DerivedColumn => {
    const atOrAboveLevel = categoryColumns.filter(([, column]) => getSeverity(column) >= level);
    const [[, { variable, category }]] = atOrAboveLevel.filter(([, column]) => getSeverity(column) === level);
    return {
      column: { name: `${variable}=${category} or worse`, variable, role: 'value', centre: 0, scale: 1 },
      sources: atOrAboveLevel.map(([sourceIndex]) => sourceIndex),
      rising: true,
    };
  });
  const unordered = categoryColumns.filter(([, column]) => Number.isNaN(getSeverity(column)));
  return [
    ...cumulativeColumns,
    ...unordered.map(([sourceIndex, column]) => ({ column, sources: [sourceIndex] })),
  ];
}

/** Derives the columns on which a monotone model is fitted from the encoder's `columns`. */
export function deriveMonotoneColumns(
  layout: RecordSchema,
  columns: readonly Column[],
  attributes: readonly ZonedAttribute[],
): DerivedColumn[] {
  const stageFeatures = attributes.some(({ group }) => group === 'cancer') ? findStageFeatures(layout) : [];
  return listVariables(layout).flatMap(({ kind, index, variable }): DerivedColumn[] => {
    const variableColumns = [...columns.entries()].filter(([, column]) => column.variable === variable.name);
    const match = attributes.find(({ name }) => name === variable.attribute || name === variable.name);
    const attribute =
      match && (match.zones.length > 1 || match.group === 'consciousness') ? match : undefined;
    const getCategoryIndex = ({ category }: Column): number =>
      variable.categories?.findIndex(({ label }) => label === category) ?? -1;

    // Stage depends on size and nodes, so an unconstrained stage could lower risk as they rise.
    const stage = kind === 'fact' ? stageFeatures.find((candidate) => candidate.index === index) : undefined;
    if (stage)
      return createCumulativeColumns(variableColumns, (column) => stage.ranks[getCategoryIndex(column)]);
    if (!attribute)
      return variableColumns.map(([sourceIndex, column]) => ({ column, sources: [sourceIndex] }));
    if (variableColumns[0]?.[1].role === 'category') {
      const getLevel = (column: Column): number =>
        getCategoryNumber((variable.categories ?? [])[getCategoryIndex(column)]);
      return createCumulativeColumns(variableColumns, (column) =>
        attribute.one_sided ? getLevel(column) : Math.abs(getLevel(column) - attribute.normal),
      );
    }
    return variableColumns.flatMap(([sourceIndex, column]): DerivedColumn[] => {
      if (column.role === 'count' || column.role === 'elapsed') return [{ column, sources: [sourceIndex] }];
      // Spread, skew and change can go either way as a value worsens.
      if (['sd', 'skew', 'change'].includes(column.role)) return [];
      return attribute.one_sided
        ? [{ column, sources: [sourceIndex], rising: true }]
        : createHingeColumns(column, sourceIndex, attribute);
    });
  });
}
