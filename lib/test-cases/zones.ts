// Zones divide an attribute's range into normal, abnormal and critical values: data/zones.yaml, with a study's overrides.
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { z } from 'zod';
import { getAttributes } from '../cohort/attributes.ts';
import { getCleaningBounds } from '../cohort/clean.ts';
import { findBand } from '../cohort/news2.ts';
import type { RecordSchema } from '../cohort/records.ts';
import { listVariables } from '../cohort/variables.ts';
import { InputError } from '../errors.ts';
import { resolvePackagePath } from '../storage/package.ts';

const zoneOptions = z.strictObject({
  name: z.string().min(1).describe("The zone's name, such as `critical-low`."),
  up_to: z.number().optional().describe("The zone's highest value. Omit it for the last zone."),
  critical: z.boolean().default(false).describe('Whether a model should alert in this zone.'),
  source: z.string().min(1).default('the study').describe("A citation for the zone's limits."),
  paper_label: z
    .enum(['event', 'no-event', 'none'])
    .optional()
    .describe('The label for `accuracy`. Default: `event` if critical, `no-event` if normal, else `none`.'),
});

const attributeFields = z.strictObject({
  normal: z.number().describe('The value that controls get, in clinical units.'),
  range: z.tuple([z.number(), z.number()]).describe('The lowest and highest value that cases get.'),
  resolution: z
    .number()
    .positive()
    .describe('The step to which values are rounded, in cases and before their zone is looked up.'),
  noise: z.number().nonnegative().default(0).describe('The standard deviation of the hourly noise.'),
  one_sided: z
    .boolean()
    .default(false)
    .describe('Whether risk should rise with the attribute over its whole range.'),
  zones: z.array(zoneOptions).min(1).describe("The attribute's zones, in ascending order."),
});

function findZoneError({
  normal,
  range,
  resolution,
  zones,
}: z.output<typeof attributeFields>): string | undefined {
  const limits = zones.map(({ up_to }) => up_to);
  if (limits.pop() !== undefined || limits.includes(undefined))
    return 'Give every zone but the last an `up_to`.';
  if (limits.some((limit = 0) => Math.abs(roundToResolution(limit, resolution) - limit) > 1e-6 * resolution))
    return 'Give a `resolution` of which every `up_to` is a multiple.';
  const upperLimits = [range[0] - resolution, ...(limits as number[]), range[1]];
  if (upperLimits.some((limit, index) => index > 0 && limit - upperLimits[index - 1] < resolution * 0.999))
    return 'List the zones from the lowest up, each with at least one value inside `range`.';
  if (new Set(zones.map(({ name }) => name)).size < zones.length) return 'Give each zone a unique `name`.';
  if (normal < range[0] || normal > range[1] || findBand(zones, normal, resolution).critical)
    return 'Choose a `normal` inside `range` and outside the critical zones.';
  return undefined;
}

const attributeOptions = attributeFields.superRefine((attribute, context) => {
  const message = findZoneError(attribute);
  if (message) context.addIssue({ code: 'custom', message });
});

/** The keys of a study's `responsiveness` section that determine the zones. */
export const zoneSettings = {
  attributes: z
    .record(z.string(), attributeOptions)
    .default({})
    .describe(
      "Custom zones, which replace the built-in ones. The key is an attribute, with values in the attribute's standard unit, or the name of a column that has no attribute.",
    ),
  site: z
    .enum(['breast', 'lung'])
    .optional()
    .describe("The cancer whose T categories apply. Default: the cohort's `site`, else `breast`."),
  laboratory_zones: z
    .enum(['excess-risk', 'all', 'none'])
    .optional()
    .describe(
      'Which critical laboratory zones count in the headline and in a repair. `excess-risk` (default): those with an excess risk among the training patients; the others are only shown. `none` (default under `protocol: paper`) tests no laboratory zone.',
    ),
};
export type ZoneSettings = Partial<z.output<z.ZodObject<typeof zoneSettings>>>;

export interface Zone {
  readonly name: string;
  readonly up_to?: number;
  /** Its lowest and highest value inside the attribute's range. */
  readonly low: number;
  readonly high: number;
  readonly critical: boolean;
  /** Set instead of `critical` if the zone is tested and shown, but counts neither in a pooled metric nor in a repair. */
  readonly advisory?: true;
  /** Whether it contains the attribute's normal value. */
  readonly normal: boolean;
  /** Whether the paper's plain accuracy expects an alert; null if it leaves the zone out. */
  readonly expected: boolean | null;
  /** A citation. */
  readonly source: string;
}

export interface ZonedAttribute extends Omit<z.output<typeof attributeOptions>, 'zones'> {
  readonly name: string;
  readonly group: 'vital' | 'consciousness' | 'cancer' | 'laboratory';
  readonly zones: readonly Zone[];
}

/** Every attribute that has zones, by name. */
export type Zones = ReadonlyMap<string, ZonedAttribute>;

/** Rounds to a multiple of `resolution`. Dividing by the reciprocal gives 35.1 and not 35.100000000000001. */
export const roundToResolution = (value: number, resolution: number): number =>
  Math.round(value / resolution) / (1 / resolution);

export const findZone = (attribute: ZonedAttribute, value: number): Zone =>
  findBand(attribute.zones, value, attribute.resolution);

export const isCriticalOrAdvisory = ({ critical, advisory }: Zone): boolean => critical || advisory === true;

/** Throws if zones are defined under a column's name and not its attribute, or appear to be in the column's unit. */
export function validateZones(zones: Zones, layout: RecordSchema): void {
  for (const { variable } of listVariables(layout)) {
    const { name, attribute = name, source, unit } = variable;
    const unitSuffix = unit ? `, in ${unit}` : '';
    if (attribute !== name && zones.has(name) && !getAttributes().has(name)) {
      throw new InputError(
        `The column "${name}" is ${attribute}. Under responsiveness.attributes, give its zones by that name${unitSuffix}.`,
      );
    }
    const [, , low, high] = getCleaningBounds(variable);
    const [from = low, to = high] = zones.get(attribute)?.range ?? [];
    if (source && (from < low || to > high))
      throw new InputError(
        `The zones of ${attribute} must lie from ${low} to ${high}${unitSuffix}, whatever its column's unit.`,
      );
  }
}

interface ZonesFile
  extends Record<'vitals' | 'consciousness' | 'breast' | 'lung' | 'laboratory', Record<string, object>> {
  readonly sources: Readonly<Record<string, string>>;
}

let zonesFileCache: ZonesFile | undefined;

function readZonesFile(): ZonesFile {
  zonesFileCache ??= parse(readFileSync(resolvePackagePath('data/zones.yaml'), 'utf8')) as ZonesFile;
  return zonesFileCache;
}

function parseAttributes(group: ZonedAttribute['group'], entries: Record<string, object>): ZonedAttribute[] {
  const { sources } = readZonesFile();
  return Object.entries(entries).map(([name, entry]) => {
    const options = attributeOptions.parse({ resolution: 1, ...entry });
    const { range, resolution } = options;
    const normalZone = findBand(options.zones, options.normal, resolution);
    const zones = options.zones.map((zone, index): Zone => {
      const { paper_label, source, ...rest } = zone;
      const normal = zone === normalZone;
      const label = paper_label ?? (zone.critical ? 'event' : normal ? 'no-event' : 'none');
      const previousLimit = options.zones[index - 1]?.up_to;
      return {
        ...rest,
        low:
          previousLimit === undefined ? range[0] : roundToResolution(previousLimit + resolution, resolution),
        high: zone.up_to ?? range[1],
        normal,
        expected: label === 'none' ? null : label === 'event',
        source: Object.hasOwn(sources, source) ? sources[source] : source,
      };
    });
    return { ...options, name, group, zones };
  });
}

/** Loads the laboratory attributes, before `loadCohortZones` decides which of their critical zones are advisory. */
export const loadLaboratoryZones = (): ZonedAttribute[] =>
  parseAttributes('laboratory', readZonesFile().laboratory);

/**
 * Loads the built-in zones that do not depend on a cohort, with a study's overrides. Any other attribute that the study
 * defines is in the group `vital`.
 */
export function loadZones({ attributes: customAttributes = {}, site = 'breast' }: ZoneSettings = {}): Zones {
  const builtInZones = readZonesFile();
  const zones = new Map<string, ZonedAttribute>();
  for (const attribute of [
    ...parseAttributes('vital', builtInZones.vitals),
    ...parseAttributes('consciousness', builtInZones.consciousness),
    ...parseAttributes('cancer', builtInZones[site]),
    ...parseAttributes('vital', customAttributes),
  ])
    zones.set(attribute.name, { ...attribute, group: zones.get(attribute.name)?.group ?? attribute.group });
  return zones;
}
