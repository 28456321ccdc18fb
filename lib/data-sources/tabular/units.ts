// Detects a column that is not in the unit that the study declares or implies, and converts units.

import { greatest, groups, least, sum } from 'd3-array';
import { findUnitConversion, getAttributes, type Range } from '../../cohort/attributes.ts';
import type { UnitProblem } from '../../cohort/feed-cohort.ts';
import type { Variable } from '../../cohort/records.ts';
import { type FileColumn, normalizeValue } from '../../io/column.ts';
import { findHeaderUnit } from '../../io/unit-row.ts';
import { queryRows } from '../../storage/database.ts';

/** Typical values of attributes that have no `normal` value. */
const typicalValues: Record<string, number> = {
  'tumour-size': 22,
  'end-tidal-carbon-dioxide': 35,
  'arterial-saturation': 97,
  'direct-bilirubin': 0.3,
  phosphate: 3.5,
  fibrinogen: 300,
};

/** Returns another unit of `attribute` if `median` is far from the typical value, but near it after conversion. */
export function inferUnit(attribute: string, median: number): string | undefined {
  const { normal = typicalValues[attribute], units = {} } = getAttributes().get(attribute) ?? {};
  const computeDeviationFactor = ([scale, offset = 0]: readonly [number, number?]): number =>
    Math.exp(Math.abs(Math.log((median * scale + offset) / normal)));
  const best = least(Object.entries(units), ([, conversion]) => computeDeviationFactor(conversion));
  return best && computeDeviationFactor([1]) > 2 && computeDeviationFactor(best[1]) < 1.6
    ? best[0]
    : undefined;
}

/** Returns the unit of `column` in its file's row of units, if it is a unit of `attribute`. */
export function findAttributeUnit(column: FileColumn, attribute: string | undefined): string | undefined {
  const unit = findHeaderUnit(column);
  return unit && attribute && findUnitConversion(attribute, unit) ? unit : undefined;
}

/** A few invalid values are typos, which cleaning counts. If more than this fraction fit another unit, the units are mixed. */
const MIXED_UNIT_FRACTION = 0.05;

/** Scales that differ by this factor cannot be confused, whatever unit the study declares. */
const UNMISTAKABLE_SCALE_RATIO = 50;

type Conversion = NonNullable<Variable['source']>;

/** SQL conditions on `value` that show it to be in the `candidate` unit instead of the `assumed` one. */
function createUnitConditions(
  attribute: string,
  assumed: Omit<Conversion, 'unit'>,
  candidate: Conversion,
  isUnitDeclared: boolean,
): Record<'invalid' | 'cluster' | 'gap', string> {
  const { valid, outlier = valid, normal = typicalValues[attribute] } = getAttributes().get(attribute) ?? {};
  const isWithinSql = ({ scale, offset }: typeof assumed, range?: Range): string =>
    range ? `(value * ${scale}::DOUBLE + ${offset} BETWEEN ${range[0]} AND ${range[1]})` : 'true';
  const isTypicalSql = (conversion: typeof assumed, factor: number): string =>
    normal ? isWithinSql(conversion, [normal / factor, normal * factor]) : 'false';
  const ratio = Math.max(candidate.scale / assumed.scale, assumed.scale / candidate.scale);
  const clusterFactor = Math.min(1.6, ratio ** 0.25);
  const isClusterTested = ratio >= (isUnitDeclared ? UNMISTAKABLE_SCALE_RATIO : 2);
  return {
    // Values that are invalid in the assumed unit. The less possible they are, the less typical they need to be in the other.
    invalid: `NOT ${isWithinSql(assumed, valid)} AND (${isTypicalSql(candidate, 1.65)}
      OR NOT ${isWithinSql(assumed, outlier)} AND ${isWithinSql(candidate, valid)} AND ${isTypicalSql(candidate, 5)})`,
    // Valid values can be in another unit too. They then form a second cluster, whereas a skewed distribution has no gap.
    cluster: isClusterTested
      ? `${isWithinSql(assumed, valid)} AND ${isTypicalSql(candidate, clusterFactor)}`
      : 'false',
    gap: isTypicalSql({ scale: Math.sqrt(assumed.scale * candidate.scale), offset: 0 }, clusterFactor),
  };
}

/**
 * Returns a problem if the values of `column` appear to be in another unit, or in two. `sql` gives them in the file's
 * unit, and the SQL condition `rowFilter` selects the rows.
 */
export async function findUnitProblem(
  column: FileColumn,
  sql: string,
  variable: Variable,
  isUnitDeclared: boolean,
  rowFilter = 'true',
): Promise<(UnitProblem & { error: Error }) | undefined> {
  const { attribute = '', source: { scale, offset } = { scale: 1, offset: 0 } } = variable;
  const { valid, unit: clinicalUnit, units } = getAttributes().get(attribute) ?? {};
  if (!valid && !units) return undefined;
  const isInvalidSql = valid
    ? `value * ${scale} + ${offset} NOT BETWEEN ${valid[0]} AND ${valid[1]}`
    : 'false';
  const candidates = [clinicalUnit ?? '', ...Object.keys(units ?? {})].map((unit) => ({
    scale: 1,
    offset: 0,
    ...findUnitConversion(attribute, unit),
    unit,
  }));
  const fitSql = candidates.map((candidate) => {
    const { invalid, cluster, gap } = createUnitConditions(
      attribute,
      { scale, offset },
      candidate,
      isUnitDeclared,
    );
    const isSameUnit = candidate.scale === scale;
    return `[count(*) FILTER (${!isSameUnit} AND ${invalid}), count(*) FILTER (${cluster}), count(*) FILTER (${gap}),
      min(row) FILTER ((${invalid}) OR (${cluster}))]`;
  });
  const [summary] = await queryRows<{
    total: number;
    median: number;
    rowCount: number;
    firstRow: number;
    fits: [invalidCount: number, clusterCount: number, gapCount: number, firstRow: number][];
  }>(
    column.source.database,
    `SELECT count(*) AS total, median(value) AS median, count(*) FILTER (${isInvalidSql}) AS rowCount,
       min(row) FILTER (${isInvalidSql}) AS firstRow, [${fitSql}]::INTEGER[][] AS fits
     FROM (SELECT row, ${sql} AS value FROM ${column.source.from} WHERE ${rowFilter}) WHERE value IS NOT NULL`,
  );
  const formatSetting = (unit = '…'): string => `\`columns: { ${column.name}: { unit: ${unit} } }\``;
  const isMostlyInvalid = summary.rowCount > Math.max(1, summary.total / 2);
  // The values of fewer than 10 very ill patients can resemble another unit.
  const likelyUnit =
    isUnitDeclared || (summary.total < 10 && !isMostlyInvalid)
      ? undefined
      : inferUnit(attribute, summary.median);
  if (likelyUnit) {
    const error = column.createError(
      `these values of ${attribute} look like ${likelyUnit}, not ${clinicalUnit}. Set ${formatSetting(likelyUnit)}, or declare ${clinicalUnit} if that is right.`,
    );
    return { error, isMixed: false, unit: likelyUnit };
  }
  if (isMostlyInvalid) {
    const error = column.createError(
      `most values are impossible for ${attribute} in ${variable.source?.unit ?? clinicalUnit ?? 'its scale'}. ` +
        `Check \`attributes\`, set ${formatSetting()}, or list the codes under \`missing\`.`,
      [summary],
    );
    return { error, isMixed: false };
  }
  const minCount = Math.max(1, summary.total * MIXED_UNIT_FRACTION);
  for (const [index, [invalidCount, clusterCount, gapCount, firstRow]] of summary.fits.entries()) {
    const validCount = clusterCount > 3 * gapCount + 3 ? clusterCount : 0;
    // `unreadable: skip` does not help with values in the valid range, which cleaning keeps.
    const isSkippable = invalidCount >= validCount;
    if (invalidCount + validCount <= minCount || (isSkippable && column.source.options.unreadable === 'skip'))
      continue;
    const isDeclarable =
      Math.abs(Math.log(candidates[index].scale / scale)) < Math.log(UNMISTAKABLE_SCALE_RATIO);
    const alternative =
      isDeclarable && !isSkippable
        ? ` If all are in ${clinicalUnit}, set ${formatSetting(clinicalUnit)}.`
        : '';
    const error = column.createError(
      `some values of ${attribute} look like ${candidates[index].unit} and the rest do not. Convert them to one unit or, if they are codes, list them under \`missing\`.${alternative}`,
      [{ firstRow, rowCount: invalidCount + validCount }],
    );
    return { error, isMixed: true, unit: candidates[index].unit };
  }
  return undefined;
}

/** Rounds to 9 decimals, so that 100.4 °F is exactly 38 °C, a zone boundary, and not slightly above it. */
export const getUnitConversionSql = (sql: string, scale: number | string, offset: number | string): string =>
  `round(${sql} * (${scale})::DOUBLE + (${offset})::DOUBLE, 9)`;

interface RowUnits {
  /** Wraps `sql` so that it gives the value in the attribute's unit. */
  convert(sql: string): string;
  /** The distinct units in the rows. */
  readonly units: readonly string[];
}

/** Reads per-row units from `unitColumn`. A row without one gets the most frequent. Returns undefined if no conversion applies. */
export async function readRowUnits(
  unitColumn: FileColumn,
  valueColumn: FileColumn,
  { name, attribute = '' }: Variable,
): Promise<RowUnits | undefined> {
  const unitCounts = await unitColumn.countNonMissingValues(`${valueColumn.sql} IS NOT NULL`);
  const remedy = `set \`columns: { ${name}: { unit: … } }\` if they are all in one unit`;
  if (!getAttributes().get(attribute)?.unit || unitCounts.length === 0) {
    const [, ...otherGroups] = groups(unitCounts, ({ text }) => normalizeValue(text));
    if (otherGroups.length === 0 || getAttributes().has(attribute)) return undefined;
    throw unitColumn.createError(
      `"${name}" has several units. Assign it an attribute, so that they are converted, or ${remedy}.`,
      otherGroups.flatMap(([, group]) => group),
    );
  }
  const conversions = unitCounts.map(({ text }) => findUnitConversion(attribute, text));
  const unknownUnits = unitCounts.filter((_, index) => !conversions[index]);
  if (unknownUnits.length > 0)
    throw unitColumn.createError(
      `this is not a known unit of ${attribute}. Convert those values, or ${remedy}.`,
      unknownUnits,
    );
  // One unit can have several spellings, so units are grouped by their conversion.
  const unitGroups = groups(
    unitCounts.keys(),
    (index) => `${conversions[index]?.scale} ${conversions[index]?.offset}`,
  );
  const [, [modalIndex]] =
    greatest(unitGroups, ([, indices]) => sum(indices, (index) => unitCounts[index].rowCount)) ??
    unitGroups[0];
  const createConversionSql = async (part: 'scale' | 'offset'): Promise<string> =>
    `coalesce(${await unitColumn.createLookupSql(unitCounts, (_, index) => conversions[index]?.[part] ?? 0)}, ${conversions[modalIndex]?.[part]})`;
  const [scale, offset] = [await createConversionSql('scale'), await createConversionSql('offset')];
  return {
    convert: (sql) => getUnitConversionSql(sql, scale, offset),
    units: unitGroups.map(([, [firstIndex]]) => unitCounts[firstIndex].text),
  };
}
