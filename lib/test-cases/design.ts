// Designs a cohort's case set from a study's options.

import { deviation } from 'd3-array';
import type { Cohort, Split } from '../cohort/cohort.ts';
import { toClinicalValue, toStoredValue } from '../cohort/variables.ts';
import { InputError } from '../errors.ts';
import type { ExecutionContext } from '../storage/execution-context.ts';
import { type BaseRecordSelection, selectBaseRecords, shuffleRows } from './base-records.ts';
import { type CaseFamily, type CaseSet, computeFamilyId, hashPool, type NotTested } from './case-set.ts';
import { loadCohortZones, type ZoneReference } from './cohort-zones.ts';
import type { ResponsivenessOptions } from './options.ts';
import { createRecordTruncator, listUnmeasuredVariables, RecordAccessor } from './record-accessor.ts';
import { createCustomFamilies } from './suites/custom.ts';
import { suites } from './suites/index.ts';
import { readLabeledCases } from './suites/labeled.ts';
import type { CaseSpec, FamilySpec, Suite, SuiteContext } from './suites/suite.ts';
import { findZone, loadZones, validateZones, type Zones } from './zones.ts';

/** Beyond this, the whole-split families take a random sample of their split. */
const MAX_WHOLE_SPLIT_RECORDS = 30_000;
/** The number of training records from which standard deviations are estimated, to size gradient ascent steps. */
const DEVIATION_SAMPLE_SIZE = 500;

export interface DesignSettings extends ExecutionContext {
  /** The study's random seed. */
  readonly seed: number;
  /** Whether to follow the published protocol. */
  readonly paper?: boolean;
  /** The zones that counted in a re-audit's baseline, so that both audits pool the same cases. */
  readonly baselineZones?: readonly ZoneReference[];
}

/** Returns the family's first required attribute for which `hasAttribute` is false, with alternatives joined by "or". */
export const findMissingAttribute = (
  { requiredAttributes }: FamilySpec,
  hasAttribute: (attribute: string) => boolean,
): string | undefined =>
  requiredAttributes
    .map((requirement) => [requirement].flat())
    .find((alternatives) => !alternatives.some(hasAttribute))
    ?.join(' or ');

/** False if the cohort's categories cannot represent the case's targets, as when the cohort has no grade 4. */
function isRepresentable({ targets }: CaseSpec, accessor: RecordAccessor, zones: Zones): boolean {
  return Object.entries(targets).every(([name, target]) => {
    const [attribute, [variableRef]] = [zones.get(name), accessor.findVariables(name)];
    if (!attribute || !variableRef?.variable.categories) return true;
    const targetValues =
      typeof target === 'number' ? [target] : 'between' in target ? target.between : target.values;
    return targetValues.every((value) => {
      const nearest = toClinicalValue(variableRef.variable, toStoredValue(variableRef.variable, value));
      return attribute.zones.length > 1
        ? findZone(attribute, nearest) === findZone(attribute, value)
        : nearest === value;
    });
  });
}

async function createCandidateFamilies(
  context: SuiteContext,
  accessor: RecordAccessor,
  options: ResponsivenessOptions,
  executionContext: ExecutionContext,
): Promise<[suite: string, families: FamilySpec[]][]> {
  const enabledSuites = suites.list().filter(({ name }) => options.suites?.includes(name) ?? true);
  const familiesBySuite = [
    ...enabledSuites.map((suite: Suite): [string, FamilySpec[]] => [
      suite.name,
      suite.createFamilies(context, Reflect.get(options, suite.name)),
    ]),
    ...Object.entries(options.custom).map(([name, suite]): [string, FamilySpec[]] => [
      name,
      createCustomFamilies(context, suite),
    ]),
  ];
  if (options.labelled)
    familiesBySuite.push([
      'labelled',
      await readLabeledCases(options.labelled, accessor, context.zones, executionContext),
    ]);
  for (const [suite, families] of familiesBySuite) {
    const names = new Set<string>(['all']);
    const duplicate = families.find(({ name }) => names.size === names.add(name).size);
    if (duplicate)
      throw new InputError(
        `The name "${duplicate.name}" is already taken in the suite ${suite}. Names must be unique in a suite, and "all" is reserved.`,
      );
  }
  return familiesBySuite;
}

function getSkipReason(
  family: FamilySpec,
  accessor: RecordAccessor,
  selection: BaseRecordSelection,
): string | undefined {
  const missingAttribute = findMissingAttribute(family, (name) => accessor.hasAttribute(name));
  if (missingAttribute) return `The cohort has no ${missingAttribute}.`;
  if (
    family.requiresTimeSeries &&
    findMissingAttribute(family, (name) => accessor.findVariables(name)[0]?.kind === 'channel')
  )
    return 'The cohort has one value of it for each record, and no course over time.';
  if (family.pool !== 'whole-split' && selection.rowIndices.length === 0)
    return `No test patient qualifies as a seed. ${selection.shortfallReason}`;
  return family.skipReason;
}

/** A custom attribute is in the group `vital`, but enables that group only if the cohort has no built-in attribute. */
function selectGroupsToTest(
  zones: Zones,
  accessor: RecordAccessor,
  site: CaseSet['site'],
): SuiteContext['groups'] {
  const candidates = [loadZones({ site }), zones].map((zoneMap) => [...zoneMap.values()]);
  const availableAttributes = candidates.map((attributes) =>
    attributes.filter(({ name }) => accessor.hasAttribute(name)),
  );
  return new Set(
    (availableAttributes.find((attributes) => attributes.length > 0) ?? candidates[1]).map(
      ({ group }) => group,
    ),
  );
}

/** Selects base records, and the families that the cohort supports. */
export async function designCases(
  cohort: Cohort,
  split: Split,
  options: ResponsivenessOptions,
  { seed, paper = false, baselineZones, ...executionContext }: DesignSettings,
): Promise<{ cases: CaseSet; flow: BaseRecordSelection['flow'] }> {
  const { layout } = cohort;
  const { site = 'breast', coherent = !paper } = options;
  const { laboratory_zones = paper ? 'none' : 'excess-risk' } = options;
  // A re-audit has no training rows.
  const zones = loadCohortZones(
    { ...options, laboratory_zones },
    cohort,
    split.train.length > 0 ? split.train : split.test,
    baselineZones,
  );
  validateZones(zones, layout);
  const unmeasuredVariables = listUnmeasuredVariables(cohort.batch());
  const accessor = new RecordAccessor(layout, unmeasuredVariables);
  const selection = selectBaseRecords({ cohort, split, accessor, zones, seed }, options.seeds, paper);
  const stableSelection =
    paper || options.seeds.rule
      ? selection
      : selectBaseRecords(
          { cohort, split, accessor, zones, seed },
          { ...options.seeds, rule: 'stable', least: 0 },
          paper,
        );
  executionContext.reportProgress?.(0.5);

  const groups = selectGroupsToTest(zones, accessor, site);
  const testedAttributes = [...zones.values()].filter(
    ({ name, group }) =>
      (group === 'laboratory' ? accessor.hasAttribute(name) : groups.has(group)) ||
      Object.hasOwn(options.attributes, name),
  );
  const context = {
    zones,
    groups,
    testedAttributes,
    paper,
    coherent,
    site,
    windowHours: layout.hours,
    donors: { cohort, rowIndices: split.test, accessor, baseRowIndices: stableSelection.rowIndices, seed },
    hasAttribute: (name: string) => accessor.hasAttribute(name),
  };

  const notTested: NotTested[] = [];
  const families: (FamilySpec & { suite: string })[] = [];
  for (const [suite, candidateFamilies] of await createCandidateFamilies(
    context,
    accessor,
    options,
    executionContext,
  )) {
    for (const family of candidateFamilies) {
      const caseSpecs = family.caseSpecs.filter((spec) => isRepresentable(spec, accessor, zones));
      const reason = getSkipReason(family, accessor, family.pool === 'stable' ? stableSelection : selection);
      const lostZones = [...new Set(family.caseSpecs.map(({ zone }) => zone))].filter(
        (zone) => !caseSpecs.some((spec) => spec.zone === zone),
      );
      const lostZoneReason =
        lostZones.length > 0
          ? `The cohort's categories cannot express the zone ${lostZones.join(', ')}.`
          : undefined;
      if (reason ?? lostZoneReason)
        notTested.push({ suite, attribute: family.name, reason: reason ?? lostZoneReason ?? null });
      if (!reason && caseSpecs.length > 0) families.push({ ...family, suite, caseSpecs });
    }
  }

  const survivors = selection.candidateRows.filter((rowIndex) => cohort.labels[rowIndex] === 0);
  const rowIndicesByPool = {
    healthy: selection.rowIndices,
    gradient: paper
      ? shuffleRows(survivors, seed, 'gradient-seeds').slice(0, options.gradient.seeds ?? 3)
      : selection.rowIndices.slice(0, options.gradient.seeds ?? 12),
    'whole-split': families.some(({ pool }) => pool === 'whole-split')
      ? shuffleRows(selection.candidateRows, seed, 'split-seeds').slice(0, MAX_WHOLE_SPLIT_RECORDS)
      : [],
    stable: families.some(({ pool }) => pool === 'stable') ? stableSelection.rowIndices : [],
  };
  const baseRecordIndexByRow = new Map(
    [...new Set(Object.values(rowIndicesByPool).flat())].map((rowIndex, index) => [rowIndex, index]),
  );
  const records = cohort
    .batch([...baseRecordIndexByRow.keys()])
    .records.map(createRecordTruncator(layout.hours));
  const baseRecords = [...baseRecordIndexByRow].map(([rowIndex, index]) => ({
    id: cohort.ids[rowIndex],
    record: records[index],
  }));
  const pools = Object.fromEntries(
    Object.entries(rowIndicesByPool).map(([pool, rowIndices]) => [
      pool,
      rowIndices.map((rowIndex) => baseRecordIndexByRow.get(rowIndex)),
    ]),
  ) as unknown as CaseSet['pools'];

  const testSetCount =
    options.test_sets ?? (paper ? Math.max(1, Math.min(5, selection.rowIndices.length)) : 3);
  const settings = {
    seed,
    paper,
    coherent,
    site,
    layout,
    unmeasuredVariables,
    attributes: [...zones.values()],
    testSetCount,
  };
  const poolHashes = Object.fromEntries(
    Object.entries(pools).map(([pool, baseRecordIndices]) => [
      pool,
      hashPool(
        settings,
        baseRecordIndices.map((index) => baseRecords[index]),
      ),
    ]),
  );
  const familiesWithIds = families.map(
    (family): CaseFamily => ({
      ...family,
      id: computeFamilyId(family, poolHashes[family.pool ?? 'healthy']),
    }),
  );
  const sample = cohort.batch(
    shuffleRows(split.train, seed, 'deviations').slice(0, DEVIATION_SAMPLE_SIZE),
  ).records;
  const standardDeviations = Object.fromEntries(
    [...zones.keys()].map((name) => [
      name,
      deviation(sample.flatMap((record) => [...accessor.readSeries(record, name).values])),
    ]),
  );
  return {
    cases: {
      ...settings,
      standardDeviations,
      baseRecords,
      pools,
      families: familiesWithIds,
      notTested,
    },
    flow: selection.flow,
  };
}
