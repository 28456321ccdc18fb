import { gcsComponents } from '../cohort/glasgow-coma-scale.ts';
import type { RecordBatch, RecordSchema } from '../cohort/records.ts';
import { InputError } from '../errors.ts';
import type { Guard } from '../learners/guard.ts';
import type { SeverityScale } from '../learners/offset.ts';
import { createRuleReader, type ZoneRule } from '../learners/zone-rules.ts';
import { RecordAccessor } from '../test-cases/record-accessor.ts';
import { getZonedAttribute } from '../test-cases/suites/suite.ts';
import { findZone, validateZones, type ZonedAttribute, type Zones } from '../test-cases/zones.ts';
import type { GuardRepair, Repair } from './options.ts';

const hasCriticalZone = ({ zones }: ZonedAttribute): boolean => zones.some(({ critical }) => critical);

const hasGcsComponents = (accessor: RecordAccessor): boolean =>
  gcsComponents.some((component) => accessor.hasAttribute(component));

/** Selects the attributes of `layout` to which a repair applies. */
export function selectRepairedAttributes(
  { method, attributes: listedNames, leave_out }: Repair,
  zones: Zones,
  layout: RecordSchema,
): ZonedAttribute[] {
  validateZones(zones, layout);
  const [accessor, excludedAttributes] = [
    new RecordAccessor(layout),
    leave_out.map((name) => getZonedAttribute(zones, name)),
  ];
  const listedAttributes = listedNames?.map((name) => getZonedAttribute(zones, name));
  const hasAttribute = ({ name }: ZonedAttribute): boolean =>
    accessor.hasAttribute(name) ||
    (name === 'gcs-total' && (method === 'guard' || method === 'offset') && hasGcsComponents(accessor));
  for (const attribute of listedAttributes ?? []) {
    if (!hasAttribute(attribute))
      throw new InputError(
        `The repair's \`attributes\` lists ${attribute.name}, which is not among the model's inputs. Remove it, or add it to the cohort's \`features\`.`,
      );
    if (method !== 'monotone' && !hasCriticalZone(attribute))
      throw new InputError(
        `The repair's \`attributes\` lists ${attribute.name}, which has no critical zone in this cohort. Remove it, or set \`laboratory_zones\` or \`attributes\` under \`responsiveness\`.`,
      );
  }
  const isRepairedByDefault = ({ name, group }: ZonedAttribute): boolean => {
    // Sedation keeps a fifth of ICU patients at a low GCS, and they would take every alert.
    if (group === 'consciousness') return method !== 'cases' && method !== 'offset';
    return group !== 'laboratory' || accessor.findVariables(name).some(({ variable }) => variable.input);
  };
  const attributes = [...zones.values()].filter(
    (attribute) =>
      hasAttribute(attribute) &&
      !excludedAttributes.includes(attribute) &&
      (method === 'monotone' || hasCriticalZone(attribute)) &&
      (listedAttributes?.includes(attribute) ?? isRepairedByDefault(attribute)),
  );
  if (attributes.some(hasCriticalZone)) return attributes;
  throw new InputError(
    `\`repair: ${method}\` needs an input that has a critical zone, and found none. Name the cohort's ` +
      '`attributes`, or define zones under responsiveness.attributes.',
  );
}

/** Selects the attribute that the probe instance leaves out. Temperature is preferred: no other vital sign depends on it. */
export const selectProbedAttribute = (attributes: readonly ZonedAttribute[]): ZonedAttribute | undefined =>
  attributes.length > 1
    ? (attributes.find(({ name }) => name === 'temperature') ?? attributes.at(-1))
    : undefined;

/** Creates a rule for each way in which `layout` records `attribute`. */
function createZoneRules({ name, resolution, zones }: ZonedAttribute, accessor: RecordAccessor): ZoneRule[] {
  // Many cohorts record only the GCS components, and no total.
  const termLists = [
    ...(accessor.hasAttribute(name) ? [[name]] : []),
    ...(name === 'gcs-total' && hasGcsComponents(accessor) ? [gcsComponents] : []),
  ];
  return termLists.map((termAttributes) => ({
    terms: termAttributes.map((attribute) => ({
      attribute,
      variable: accessor.findVariables(attribute).at(0)?.variable.name,
    })),
    resolution,
    zones: zones.map(({ up_to, critical }) => ({ up_to, critical })),
  }));
}

/** Creates the rules of `repair: guard` for a cohort. */
export function createGuard(repair: GuardRepair, zones: Zones, layout: RecordSchema): Guard {
  const accessor = new RecordAccessor(layout);
  const rules = selectRepairedAttributes(repair, zones, layout).flatMap((attribute) =>
    createZoneRules(attribute, accessor),
  );
  return { preservesRisk: true, readings: repair.readings, rules };
}

/** A limit that at most this fraction of the patients is beyond has the full weight of 1. */
const RARE_FRACTION = 0.01;
const MIN_WEIGHT = 0.5;

/**
 * Creates the scale on which `attributes` are graded, from the median of their last `readings` measurements. A limit's
 * weight is its surprisal among `patients`, so that a common state does not take the alerts from a rare one.
 */
export function createSeverityScale(
  attributes: readonly ZonedAttribute[],
  patients: RecordBatch,
  readings: number,
): SeverityScale {
  const { layout, records } = patients;
  const accessor = new RecordAccessor(layout);
  const rules = attributes.flatMap((attribute) => {
    const { normal, zones } = attribute;
    const limits: [number | null, number | null] = [
      zones.findLast(({ critical, high }) => critical && high < normal)?.high ?? null,
      zones.find(({ critical, low }) => critical && low > normal)?.low ?? null,
    ];
    return createZoneRules(attribute, accessor).map((rule) => {
      const criticalValues = records
        .map(createRuleReader(rule, layout, readings))
        .filter((value) => !Number.isNaN(value) && findZone(attribute, value).critical);
      const computeWeight = (isAboveNormal: boolean): number => {
        const fraction =
          criticalValues.filter((value) => value > normal === isAboveNormal).length / records.length;
        return fraction > RARE_FRACTION
          ? Math.max(MIN_WEIGHT, Math.log(fraction) / Math.log(RARE_FRACTION))
          : 1;
      };
      return {
        ...rule,
        normal,
        limits,
        weights: [computeWeight(false), computeWeight(true)] as [number, number],
      };
    });
  });
  return { readings, rules };
}
