// Reads the measurements of a standard data model, then converts their units and resolves dates without times.
import { availableParallelism } from 'node:os';
import { group, sum } from 'd3-array';
import { findUnitConversion, getAttributes, type Range } from '../../cohort/attributes.ts';
import type { CohortBuilder } from '../../cohort/builder.ts';
import type { RecordSchema } from '../../cohort/records.ts';
import { InputError } from '../../errors.ts';
import { queryRows, quoteLiteral } from '../../storage/database.ts';
import { readEvents } from '../icu/events.ts';
import { requireUnitConversion } from '../icu/items.ts';
import { findChannelIndex } from '../icu/record-schema.ts';
import { getUnitConversionSql, inferUnit } from '../tabular/units.ts';
import { getStandardCodes, type StandardItem } from './codes.ts';
import type { MeasurementTable } from './mapping.ts';
import type { StandardOptions } from './options.ts';
import { DAY_SECONDS } from './stays.ts';

/** The observations with one item and one unit. */
interface UnitGroup {
  readonly itemIndex: number;
  readonly unit: string | null;
  readonly rowCount: number;
  readonly limitCount: number;
  readonly dateOnlyCount: number;
  readonly midnightCount: number;
}

interface Conversion {
  readonly scale: number;
  readonly offset: number;
  /** Only the values in this range are converted. */
  readonly when?: Range;
}

/** For a row without a unit: the attributes whose two units have disjoint ranges, with the non-clinical unit and its range. */
const unitByRange: Readonly<Record<string, readonly [unit: string, range: Range]>> = {
  temperature: ['°F', [79, 1000]],
  'inspired-oxygen': ['%', [1.1, 1000]],
  'oxygen-saturation': ['fraction', [0, 1]],
};

/** Each thread has its own buffers, which count towards the memory limit. */
const MAX_SCAN_THREAD_COUNT = 4;
const STAGING_MEMORY_LIMIT = '2GB';
const identity: Conversion = { scale: 1, offset: 0 };
/** The median of fewer values than this can resemble another unit. */
const MIN_INFERENCE_COUNT = 10;
/** Fewer values than this, all at midnight, can be a coincidence. */
const MIN_MIDNIGHT_COUNT = 3;

const getGroupSql = ({ itemIndex, unit }: UnitGroup): string =>
  `item_index = ${itemIndex} AND unit ${unit === null ? 'IS NULL' : `= ${quoteLiteral(unit)}`}`;

function findRowConversion(
  { attribute, code }: StandardItem,
  unit: string,
  options: StandardOptions,
): Conversion {
  const declaredUnit = options.units?.[unit];
  if (declaredUnit) return requireUnitConversion(attribute, declaredUnit);
  const conversion = findUnitConversion(attribute, getStandardCodes().unit_spellings[unit] ?? unit);
  if (conversion) return conversion;
  const [unitText, clinicalUnit] = [JSON.stringify(unit.slice(0, 40)), getAttributes().get(attribute)?.unit];
  throw new InputError(
    `The code ${code} has rows in the unit ${unitText}, which is not a known unit of ${attribute}. If it is a spelling of ` +
      `${clinicalUnit}, set \`units: { ${unitText}: "${clinicalUnit}" }\`. To drop those rows, set \`units: { ${unitText}: false }\`.`,
  );
}

/** Returns the conversion of rows that have no unit. Throws if they may not be in the clinical unit. */
async function findDefaultConversion(
  { database }: CohortBuilder,
  { attribute, code, defaultUnit }: StandardItem,
  unitGroup: UnitGroup,
  otherConversions: readonly Conversion[],
): Promise<Conversion> {
  if (defaultUnit !== undefined) return requireUnitConversion(attribute, defaultUnit);
  if (attribute in unitByRange) {
    const [unit, when] = unitByRange[attribute];
    return { ...requireUnitConversion(attribute, unit), when };
  }
  const { unit: clinicalUnit, units = {} } = getAttributes().get(attribute) ?? {};
  if (Object.values(units).every(([scale]) => scale === 1)) return identity;
  const hasOtherScale = otherConversions.some(({ scale }) => scale !== 1);
  if (otherConversions.length > 0 && !hasOtherScale && unitGroup.rowCount < MIN_INFERENCE_COUNT)
    return identity;
  const [{ median }] = await queryRows<{ median: number }>(
    database,
    `SELECT median(value) AS median FROM observations WHERE ${getGroupSql(unitGroup)} AND isfinite(value)`,
  );
  const likelyUnit = inferUnit(attribute, median);
  if (!likelyUnit && !hasOtherScale) return identity;
  const cause = likelyUnit
    ? `they look like ${likelyUnit}, not ${clinicalUnit}`
    : `others are not in ${clinicalUnit}`;
  throw new InputError(
    `${unitGroup.rowCount} rows of the code ${code} have no unit, and ${cause}. If they all have one unit, set ` +
      `\`codes: { ${attribute}: [{ codes: ["${code}"], unit: … }] }\`. Otherwise give such a rule for each of their source codes.`,
  );
}

async function convertUnits(
  builder: CohortBuilder,
  item: StandardItem,
  unitGroups: readonly UnitGroup[],
  options: StandardOptions,
): Promise<void> {
  if (item.hasFixedUnit || !getAttributes().get(item.attribute)?.unit) return;
  const conversions = new Map<UnitGroup, Conversion>();
  for (const unitGroup of unitGroups) {
    if (unitGroup.unit === null) continue;
    const unit = getStandardCodes().omop_units[Number(unitGroup.unit)] ?? unitGroup.unit;
    if (options.units?.[unit] === false) {
      await builder.database.run(`DELETE FROM observations WHERE ${getGroupSql(unitGroup)}`);
      builder.recordDropped('measurements', 'A unit that the study drops', unitGroup.rowCount);
    } else conversions.set(unitGroup, findRowConversion(item, unit, options));
  }
  const unitlessGroup = unitGroups.find(({ unit }) => unit === null);
  if (unitlessGroup)
    conversions.set(
      unitlessGroup,
      await findDefaultConversion(builder, item, unitlessGroup, [...conversions.values()]),
    );
  for (const [unitGroup, { scale, offset, when }] of conversions) {
    if (scale === 1 && offset === 0) continue;
    await builder.database.run(`
      UPDATE observations SET value = ${getUnitConversionSql('value', scale, offset)}
      WHERE ${getGroupSql(unitGroup)} ${when ? `AND value BETWEEN ${when[0]} AND ${when[1]}` : ''}`);
  }
}

/**
 * Moves each measurement that has only a date to the end of its day, so that no model sees it early. Midnight is a
 * date if most rows of the item have it.
 */
async function moveDatesToDayEnd(
  builder: CohortBuilder,
  groupsByItem: ReadonlyMap<number, UnitGroup[]>,
  options: StandardOptions,
): Promise<void> {
  const midnightItems = [...groupsByItem].flatMap(([itemIndex, unitGroups]) => {
    const midnightCount = sum(unitGroups, (unitGroup) => unitGroup.midnightCount);
    const isMajority = 2 * midnightCount > sum(unitGroups, ({ rowCount }) => rowCount);
    return isMajority && (options.whole_days || midnightCount >= MIN_MIDNIGHT_COUNT) ? itemIndex : [];
  });
  if (
    midnightItems.length === 0 &&
    ![...groupsByItem.values()].flat().some(({ dateOnlyCount }) => dateOnlyCount)
  )
    return;
  const dayEndSql = `hour + (${DAY_SECONDS - 1} - if(is_date_only, utc_offset, 0)) / 3600`;
  const { rowsChanged } = await builder.database.run(`
    UPDATE observations SET hour = ${dayEndSql}, reported = CASE WHEN reported < ${dayEndSql} THEN ${dayEndSql} ELSE reported END
    FROM stays WHERE stays.record = observations.record AND (is_date_only OR is_midnight AND item_index IN (${[-1, ...midnightItems]}))`);
  builder.addNote(
    'date-only-measurements',
    `${rowsChanged} measurements have a date without a time, and are treated as known at the end of that day.`,
  );
}

/** Deletes every version of a retracted row, and all but the last version of a urine volume, since volumes are summed. */
async function deleteSupersededVersions(builder: CohortBuilder, layout: RecordSchema): Promise<void> {
  const conditionByReason = {
    'Marked as an error':
      'is_retracted OR (record, source_id) IN (SELECT (record, source_id) FROM observations WHERE is_retracted AND source_id IS NOT NULL) AND source_id IS NOT NULL',
    'Revised or reported again later': `rowid IN (
      SELECT rowid FROM observations WHERE channel = ${findChannelIndex(layout, 'urine-output')} AND source_id IS NOT NULL
      QUALIFY row_number() OVER (PARTITION BY record, item_index, source_id ORDER BY reported DESC NULLS LAST, rowid DESC) > 1)`,
  };
  for (const [reason, condition] of Object.entries(conditionByReason)) {
    const { rowsChanged } = await builder.database.run(`DELETE FROM observations WHERE ${condition}`);
    builder.recordDropped('measurements', reason, rowsChanged);
  }
}

/** Fills `observations`. `items` must be in the order of the table `items`. */
export async function readMeasurements(
  builder: CohortBuilder,
  layout: RecordSchema,
  tables: readonly MeasurementTable[],
  items: readonly StandardItem[],
  options: StandardOptions,
): Promise<void> {
  const { database } = builder;
  const hasVersions = tables.some(({ columns }) => columns.version);
  const stagingColumns = Object.entries({
    item_index: 'INTEGER',
    unit: 'VARCHAR',
    is_limit: 'BOOLEAN',
    is_date_only: 'BOOLEAN',
    is_midnight: 'BOOLEAN',
    ...(hasVersions && { source_id: 'UBIGINT', is_retracted: 'BOOLEAN' }),
  });
  for (const [name, type] of stagingColumns)
    await database.run(`ALTER TABLE observations ADD COLUMN ${name} ${type}`);
  // The staging columns double the size of `observations`, which would otherwise spill from 20 million rows.
  const [{ memoryLimit }] = await queryRows<{ memoryLimit: string }>(
    database,
    "SELECT current_setting('memory_limit') AS memoryLimit",
  );
  await database.run(`SET memory_limit = '${STAGING_MEMORY_LIMIT}'`);
  // These statements preserve row order and sum no floating-point values, so threads do not change the result.
  await database.run(`SET threads = ${Math.min(MAX_SCAN_THREAD_COUNT, availableParallelism())}`);
  for (const { name, file, columns } of tables) {
    const { patient, unit = 'NULL', isLimit = 'false', isDateOnly = 'false' } = columns;
    const { isMidnight = `second::BIGINT % ${DAY_SECONDS} = 0` } = columns;
    const { id = 'NULL', isRetracted = 'false' } = columns.version ?? {};
    const versionValues = hasVersions
      ? [`CASE WHEN ${id} IS NOT NULL THEN hash(${id}) END`, isRetracted]
      : [];
    await readEvents(builder, layout, name, file, {
      ...columns,
      // A retraction may have no value, and must not be dropped as blank.
      ...(hasVersions && { number: `CASE WHEN ${isRetracted} THEN '0' ELSE ${columns.number} END` }),
      joinKey: ['patient', patient, 'VARCHAR'],
      reportedSecond: options.extraction === 'corrected' ? columns.reportedSecond : undefined,
      extraValues: ['items.rowid', unit, isLimit, isDateOnly, isMidnight, ...versionValues],
    });
  }
  if (hasVersions) await deleteSupersededVersions(builder, layout);
  const unitGroups = await queryRows<UnitGroup>(
    database,
    `SELECT item_index AS itemIndex, unit, count(*) AS rowCount, count(nullif(is_limit, false)) AS limitCount,
       count(nullif(is_date_only, false)) AS dateOnlyCount, count(nullif(is_midnight, false)) AS midnightCount
     FROM observations GROUP BY ALL ORDER BY ALL`,
  );
  const groupsByItem = group(unitGroups, ({ itemIndex }) => itemIndex);
  for (const [itemIndex, itemGroups] of groupsByItem) {
    const item = items[itemIndex];
    await convertUnits(builder, item, itemGroups, options);
    const limitCount = sum(itemGroups, (unitGroup) => unitGroup.limitCount);
    builder.limitCounts.set(item.attribute, (builder.limitCounts.get(item.attribute) ?? 0) + limitCount);
  }
  await moveDatesToDayEnd(builder, groupsByItem, options);
  for (const [name] of stagingColumns) await database.run(`ALTER TABLE observations DROP COLUMN ${name}`);
  await database.run(`SET threads = 1; SET memory_limit = ${quoteLiteral(memoryLimit)}`);
}
