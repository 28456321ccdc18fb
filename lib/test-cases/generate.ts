// Generates the cases of a case set lazily, so that memory use does not grow with their number.

import { range, sum } from 'd3-array';
import { inheritRawValues } from '../cohort/raw-values.ts';
import type { PatientRecord, RecordBatch } from '../cohort/records.ts';
import type { Predictor } from '../learners/predictor.ts';
import { createRandomStream } from '../statistics/random.ts';
import {
  type BaseRecord,
  type CaseFamily,
  type CaseSet,
  createRecordAccessor,
  getZones,
  type NotTested,
} from './case-set.ts';
import { type CoherenceMode, createConstraintSolver } from './coherence.ts';
import { findMissingAttribute } from './design.ts';
import { createSeriesSampler, getHourlyTimes, getRecordedTimes } from './measurements.ts';
import { type AttributeChanges, spliceSeries } from './record-accessor.ts';
import { createStageUpdater } from './stages.ts';
import type { CaseSpec } from './suites/suite.ts';
import { RECORDED_SCORES_REASON, UNREAD_ATTRIBUTE_REASON_PREFIX } from './tables.ts';
import type { ZonedAttribute } from './zones.ts';

/** A control and its cases: those of one family on one base record, or one of them if the family has a `drawCount`. */
export interface CaseGroup {
  readonly family: CaseFamily;
  readonly baseRecord: BaseRecord;
  /** One-based. */
  readonly testSet: number;
  /** The indices of its cases in the family's `caseSpecs`. */
  readonly specIndices: readonly number[];
}

export interface TestCase {
  /** Identical in every run of the same study. It contains no patient id. */
  readonly id: string;
  readonly record: PatientRecord;
  readonly group: CaseGroup;
  /** The index into the family's `caseSpecs`, or −1 for the control, which comes first in its group. */
  readonly specIndex: number;
}

export interface CaseBatch extends RecordBatch {
  readonly ids: readonly string[];
  readonly cases: readonly TestCase[];
}

/**
 * Applies `changes`, and those that they imply, to one base record. It adds the implied changes to `changes`. The base
 * record's earlier readings are kept for `continuedAttributes`, and for the attributes that are derived from them.
 */
export type RecordBuilder = (
  changes: AttributeChanges,
  continuedAttributes?: readonly string[],
) => PatientRecord;

/** With `verbatim`, the specified values are preserved even where they contradict each other. */
export type RecordBuilderFactory = (baseRecord: PatientRecord, verbatim?: boolean) => RecordBuilder;

export function createRecordBuilderFactory(
  caseSet: Pick<CaseSet, 'layout' | 'unmeasuredVariables' | 'site' | 'coherent'>,
): RecordBuilderFactory {
  const accessor = createRecordAccessor(caseSet);
  const updateStage = createStageUpdater(accessor, caseSet.site);
  return (baseRecord, verbatim) => {
    const mode: CoherenceMode = caseSet.coherent ? (verbatim ? 'derived' : 'full') : 'paper';
    const solveConstraints = createConstraintSolver(accessor, baseRecord, mode);
    return (changes, continuedAttributes) => {
      solveConstraints(changes);
      if (continuedAttributes) {
        // A derived series shares the `hours` array of its source.
        const continuedHours = continuedAttributes.map((name) => changes[name].hours);
        for (const [name, series] of Object.entries(changes))
          if (continuedHours.includes(series.hours))
            changes[name] = spliceSeries(accessor.readSeries(baseRecord, name), series);
      }
      const record = accessor.applyChanges(baseRecord, changes);
      const [size, nodes] = ['tumour-size' in changes, 'positive-nodes' in changes];
      if (caseSet.coherent && (size || nodes) && record.staticFeatures !== baseRecord.staticFeatures)
        updateStage(record, { size, nodes });
      return inheritRawValues(record, baseRecord);
    };
  };
}

const getPoolName = ({ pool = 'healthy' }: CaseFamily): keyof CaseSet['pools'] => pool;

/** Lists the `specIndices` of each group of the base record at `poolIndex`. Draws cycle through the cases. */
function listCaseGroups({ caseSpecs, drawCount }: CaseFamily, poolIndex: number): number[][] {
  if (drawCount === undefined) return [range(caseSpecs.length)];
  return range(drawCount)
    .map((drawIndex) => [(poolIndex * drawCount + drawIndex) % caseSpecs.length])
    .filter(([specIndex]) => caseSpecs[specIndex].episode?.donorPoolIndex !== poolIndex);
}

/** Yields every case and control of `caseSet`, grouped by base record. */
export function* generateCases(caseSet: CaseSet): Generator<TestCase> {
  const zones = getZones(caseSet);
  const createRecordBuilder = createRecordBuilderFactory(caseSet);
  const windowHours = caseSet.layout.hours;
  const hourlyTimes = getHourlyTimes(windowHours);
  for (const [poolName, baseRecordIndices] of Object.entries(caseSet.pools)) {
    const families = caseSet.families.filter((family) => getPoolName(family) === poolName);
    for (const [poolIndex, baseRecordIndex] of families.length > 0 ? baseRecordIndices.entries() : []) {
      const baseRecord = caseSet.baseRecords[baseRecordIndex];
      const testSet = (poolIndex % caseSet.testSetCount) + 1;
      const hours = caseSet.paper ? getRecordedTimes(baseRecord.record, windowHours) : hourlyTimes;
      for (const family of families) {
        if ((family.baseRecordIndex ?? baseRecordIndex) !== baseRecordIndex) continue;
        const random = createRandomStream(caseSet.seed, 'cases', baseRecord.id, family.suite, family.name);
        const sampleSeries = createSeriesSampler({
          hours,
          windowHours,
          random,
          noise: family.noise,
          paper: caseSet.paper,
        });
        const buildRecord = createRecordBuilder(baseRecord.record, family.verbatim);
        for (const specIndices of listCaseGroups(family, poolIndex)) {
          const group = { family, baseRecord, testSet, specIndices };
          const { episode } = family.caseSpecs[specIndices[0]];
          const controlSuffix = episode ? `0-${specIndices[0] + 1}` : '0';
          for (const specIndex of [-1, ...specIndices]) {
            const { targets, ramp }: Pick<CaseSpec, 'targets' | 'ramp'> = family.caseSpecs[specIndex] ?? {
              targets: episode?.control ?? family.control,
            };
            const changes: AttributeChanges = {};
            for (const name in targets)
              changes[name] = sampleSeries(targets[name], zones.get(name) as ZonedAttribute, {
                ramp,
                isControl: specIndex < 0,
              });
            yield {
              id: `${family.id}-${baseRecordIndex + 1}-${specIndex < 0 ? controlSuffix : specIndex + 1}`,
              record: buildRecord(
                changes,
                family.continuedAttributes?.filter((name) => name in changes),
              ),
              group,
              specIndex,
            };
          }
        }
      }
    }
  }
}

/** Counts the records that `generateCases` yields, controls included. */
export const countCases = ({ families, pools }: CaseSet): number =>
  sum(families, (family) =>
    sum(family.baseRecordIndex === undefined ? pools[getPoolName(family)].keys() : [0], (poolIndex) =>
      sum(listCaseGroups(family, poolIndex), ({ length }) => length + 1),
    ),
  );

export function* generateCaseBatches(caseSet: CaseSet, batchSize = 1024): Generator<CaseBatch> {
  let cases: TestCase[] = [];
  const createBatch = (): CaseBatch => ({
    layout: caseSet.layout,
    records: cases.map(({ record }) => record),
    ids: cases.map(({ id }) => id),
    cases,
  });
  for (const testCase of generateCases(caseSet)) {
    if (cases.push(testCase) < batchSize) continue;
    yield createBatch();
    cases = [];
  }
  if (cases.length > 0) yield createBatch();
}

/** Returns a function that tests whether the model reads an attribute of `caseSet`. */
export function createInputPredicate(
  caseSet: CaseSet,
  { inputs, internals }: Pick<Predictor, 'inputs' | 'internals'>,
): (attribute: string) => boolean {
  const accessor = createRecordAccessor(caseSet);
  // A model trained on another cohort may have another variable name for the same attribute.
  const modelVariables = internals
    ? [...internals.encoder.layout.channels, ...internals.encoder.layout.staticFeatures]
    : [];
  const inputNames = new Set([...inputs, ...modelVariables.map(({ attribute }) => attribute)]);
  return (name) =>
    accessor
      .findVariables(name)
      .some(({ variable }) => inputNames.has(variable.name) || inputNames.has(variable.attribute ?? ''));
}

/** Restricts `caseSet` to the families whose attributes the model reads, which are the cases that the audit scores. */
export function selectCasesForPredictor(
  caseSet: CaseSet,
  predictor: Pick<Predictor, 'inputs' | 'internals' | 'hasRecordedScores'>,
): CaseSet {
  if (predictor.hasRecordedScores) {
    const rows = [
      ...caseSet.families.map(({ suite, name }) => ({ suite, attribute: name })),
      ...caseSet.notTested,
    ];
    const notTested = new Map(
      rows.map(({ suite, attribute }) => [
        `${suite}\n${attribute}`,
        { suite, attribute, reason: RECORDED_SCORES_REASON },
      ]),
    );
    return { ...caseSet, families: [], notTested: [...notTested.values()] };
  }
  const isModelInput = createInputPredicate(caseSet, predictor);
  const zones = getZones(caseSet);
  const unreadFamilies: NotTested[] = [];
  const families = caseSet.families.filter((family) => {
    const missingAttribute = findMissingAttribute(family, isModelInput);
    if (missingAttribute)
      unreadFamilies.push({
        suite: family.suite,
        attribute: family.name,
        reason: `${UNREAD_ATTRIBUTE_REASON_PREFIX} ${zones.get(missingAttribute)?.group === 'laboratory' ? 'this laboratory value' : missingAttribute}.`,
      });
    return !missingAttribute;
  });
  const notTestedByFamily = new Map(
    [...caseSet.notTested, ...unreadFamilies].map((row) => [`${row.suite}\n${row.attribute}`, row]),
  );
  return { ...caseSet, families, notTested: [...notTestedByFamily.values()] };
}
