// A suite describes its cases as plain data. generate.ts converts them into records, one base record at a time.

import type { z } from 'zod';
import type { Cohort } from '../../cohort/cohort.ts';
import { InputError } from '../../errors.ts';
import type { RegistryEntry } from '../../registry.ts';
import { formatSuggestion } from '../../suggestions.ts';
import type { RecordAccessor } from '../record-accessor.ts';
import { findZone, roundToResolution, type Zone, type ZonedAttribute, type Zones } from '../zones.ts';

/** Explicit measurements, to which no noise is added. A static feature takes the last value. */
export interface TimeSeriesTarget {
  readonly hours: readonly number[];
  readonly values: readonly number[];
}

/** An attribute's value in a case: a constant, a constant sampled for each base record, or a time series. */
export type Target = number | { readonly between: readonly [number, number] } | TimeSeriesTarget;
export type Targets = Readonly<Record<string, Target>>;

/** A linear change from the normal value to the target. `from` and `to` are fractions of the window. */
export interface Ramp {
  readonly shape: string;
  readonly from: number;
  readonly to: number;
}

/** The real episode that a case transplants. */
export interface EpisodeSpec {
  /** The id of the donor's record, which is patient data. */
  readonly donor: string;
  /** See `computeCriticalDepth`. */
  readonly depth: number;
  /** The hours from its onset to the end of the window. A static feature has none. */
  readonly hours?: number;
  /** Set if the donor is also a base record: its index in the family's pool. */
  readonly donorPoolIndex?: number;
  /** The normal stretch that replaces the family's `control`. */
  readonly control: Targets;
}

/** One case of a family, independent of the base record. */
export interface CaseSpec {
  readonly zone: string;
  readonly critical: boolean;
  /** Set if the case is `critical` only by an advisory zone, and so is left out of pooled metrics. */
  readonly advisory?: true;
  /** Whether the paper's plain accuracy expects an alert; null if it has no label. */
  readonly expected: boolean | null;
  readonly targets: Targets;
  readonly ramp?: Ramp;
  readonly episode?: EpisodeSpec;
  /** The case's position on a risk curve or grid. */
  readonly coordinates?: readonly number[];
  /** The index offset of the adjacent case that is nearer to normal, and so should not score higher. */
  readonly offsetTowardNormal?: -1 | 1;
}

/** The paper's hourly noise: a normal distribution, truncated `width` standard deviations from the target. */
export interface TruncatedNoise {
  readonly sd: Readonly<Record<string, number>>;
  readonly width: number;
}

/** Cases that change the same attributes at the same times, and so share a control. */
export interface FamilySpec {
  /** The `attribute` column of the results. Several families may have the same name. */
  readonly name: string;
  /** The attributes that the cohort and the model must have. A nested list requires any one of its items. */
  readonly requiredAttributes: readonly (string | readonly string[])[];
  readonly caseSpecs: readonly CaseSpec[];
  /** The control's targets. */
  readonly control: Targets;
  /** The base records to which it applies. Default: `healthy`. */
  readonly pool?: 'healthy' | 'whole-split' | 'gradient' | 'stable';
  /** Restricts the family to this index of `CaseSet.baseRecords`. Default: the whole pool. */
  readonly baseRecordIndex?: number;
  readonly noise?: TruncatedNoise;
  /** Whether the targets are user-supplied, and preserved even where they contradict each other. */
  readonly verbatim?: boolean;
  /** Whether values change over time, so that `requiredAttributes` must be channels. */
  readonly requiresTimeSeries?: boolean;
  /** The attributes whose series continue the base record's: its readings before the first new one are kept. */
  readonly continuedAttributes?: readonly string[];
  /** If set, each base record gets only this many of `caseSpecs`, each with its own control. */
  readonly drawCount?: number;
  /** Why the cohort cannot supply the family's cases. */
  readonly skipReason?: string;
}

/** The real patients from whom a suite may take measurements. */
export interface DonorPool {
  readonly cohort: Cohort;
  readonly rowIndices: Int32Array;
  readonly accessor: RecordAccessor;
  /** The cohort rows of the `stable` base records, in the order of their pool. */
  readonly baseRowIndices: readonly number[];
  /** The study's random seed. */
  readonly seed: number;
}

export interface SuiteContext {
  readonly zones: Zones;
  /** The attribute groups to test: those of which the cohort has at least one attribute. */
  readonly groups: ReadonlySet<ZonedAttribute['group']>;
  /** The attributes of `groups`, and those that the study defines. */
  readonly testedAttributes: readonly ZonedAttribute[];
  hasAttribute(attribute: string): boolean;
  /** Whether to use the published steps and noise. */
  readonly paper: boolean;
  readonly coherent: boolean;
  readonly site: 'breast' | 'lung';
  readonly windowHours: number;
  readonly donors: DonorPool;
}

export interface Suite<Options extends z.ZodObject = z.ZodObject> extends RegistryEntry {
  /** The suite's section under `responsiveness`, in which every key has a default. */
  readonly options: Options;
  createFamilies(context: SuiteContext, options: z.output<Options>): FamilySpec[];
}

export const defineSuite = <Options extends z.ZodObject>(suite: Suite<Options>): Suite<Options> => suite;

export function getZonedAttribute(zones: Zones, name: string): ZonedAttribute {
  const attribute = zones.get(name);
  if (attribute) return attribute;
  throw new InputError(
    `"${name}" has no zones, and responsiveness.attributes does not define it. ${formatSuggestion(name, [...zones.keys()])}`,
  );
}

/** Returns the midpoints of `count` equal intervals of a zone, whose mean response approximates the zone's. */
export function sampleZoneValues({ low, high }: Zone, resolution: number, count: number): number[] {
  const getMidpoint = (intervalIndex: number): number =>
    low + ((intervalIndex + 0.5) * (high - low + resolution)) / count;
  const values = Array.from({ length: count }, (_, intervalIndex) =>
    roundToResolution(getMidpoint(intervalIndex) - resolution / 2, resolution),
  );
  return [...new Set(values.map((value) => Math.min(high, Math.max(low, value))))];
}

/** `count` evenly spaced values, both ends included. */
export const createLinearGrid = ([low, high, count]: readonly [number, number, number]): number[] =>
  Array.from({ length: count }, (_, index) =>
    Number((low + (index * (high - low)) / (count - 1)).toFixed(6)),
  );

export function getCaseLabel(
  attribute: ZonedAttribute,
  value: number,
): Pick<CaseSpec, 'zone' | 'critical' | 'advisory' | 'expected'> {
  const { name, critical, advisory, expected } = findZone(attribute, value);
  return { zone: name, critical, expected, ...(advisory && { critical: true, advisory }) };
}

export const getNormalTargets = (attributes: readonly ZonedAttribute[]): Targets =>
  Object.fromEntries(attributes.map(({ name, normal }) => [name, normal]));

/**
 * Sets examined nodes to the family's maximum of positive nodes in every case. Raising them case by case would
 * confound the effect of the disease with that of a more thorough examination.
 */
export function fixExaminedNodes(family: FamilySpec, { coherent, zones }: SuiteContext): FamilySpec {
  if (!coherent || !('positive-nodes' in family.control) || 'examined-nodes' in family.control) return family;
  const positiveNodeCounts = family.caseSpecs
    .map(({ targets }) => targets['positive-nodes'])
    .map(getMaxValue);
  const fixedTargets = {
    'examined-nodes': Math.ceil(
      Math.max(getZonedAttribute(zones, 'positive-nodes').range[1], ...positiveNodeCounts),
    ),
  };
  return {
    ...family,
    control: { ...family.control, ...fixedTargets },
    caseSpecs: family.caseSpecs.map((spec) => ({ ...spec, targets: { ...spec.targets, ...fixedTargets } })),
  };
}

function getMaxValue(target: Target): number {
  if (typeof target === 'number') return target;
  return Math.max(...('between' in target ? target.between : target.values));
}
