// A case set holds base records and case specifications, not the cases themselves. It is therefore small, and any
// process can generate the same cases from it.
import { attachRawRecord } from '../cohort/raw-values.ts';
import type { PatientRecord, RecordSchema } from '../cohort/records.ts';
import { recordSchemaCodec } from '../cohort/stored-record-schema.ts';
import { hashValue } from '../storage/hash.ts';
import { defineJsonFile, renameKeys, type Stored } from '../storage/json-file.ts';
import type { TableRow } from '../storage/tables.ts';
import { RecordAccessor } from './record-accessor.ts';
import {
  type storedBaseRecord,
  storedCaseSet,
  type storedFamily,
  type storedRecord,
} from './stored-case-set.ts';
import type { FamilySpec, SuiteContext } from './suites/suite.ts';
import type { notTestedTable } from './tables.ts';
import type { ZonedAttribute, Zones } from './zones.ts';

/** A real patient's record that test cases modify. Studies and result tables call it a `seed`. */
export interface BaseRecord {
  /** The record's id in the cohort, which is patient data. */
  readonly id: string;
  readonly record: PatientRecord;
}

export interface CaseFamily extends FamilySpec {
  readonly suite: string;
  /** The prefix of its cases' ids. It changes whenever the generated cases would. */
  readonly id: string;
}

export type NotTested = TableRow<typeof notTestedTable>;

export interface CaseSet extends Pick<SuiteContext, 'paper' | 'coherent' | 'site'> {
  /** The study's random seed. */
  readonly seed: number;
  readonly layout: RecordSchema;
  /** The variables of `layout` for which the cohort has no value. */
  readonly unmeasuredVariables: readonly string[];
  readonly attributes: readonly ZonedAttribute[];
  /** Each attribute's standard deviation among training patients; undefined with fewer than two values. */
  readonly standardDeviations: Readonly<Record<string, number | undefined>>;
  readonly baseRecords: readonly BaseRecord[];
  /** Indices into `baseRecords`, by pool. */
  readonly pools: Readonly<Record<NonNullable<FamilySpec['pool']>, readonly number[]>>;
  readonly testSetCount: number;
  readonly families: readonly CaseFamily[];
  /** The families and zones that this cohort cannot test, with the reasons. */
  readonly notTested: readonly NotTested[];
}

/** The settings that apply to every family of a case set. */
export type CaseSetSettings = Omit<
  CaseSet,
  'standardDeviations' | 'baseRecords' | 'pools' | 'families' | 'notTested'
>;

export const getZones = ({ attributes }: Pick<CaseSet, 'attributes'>): Zones =>
  new Map(attributes.map((attribute) => [attribute.name, attribute]));

export const createRecordAccessor = ({
  layout,
  unmeasuredVariables,
}: Pick<CaseSet, 'layout' | 'unmeasuredVariables'>): RecordAccessor =>
  new RecordAccessor(layout, unmeasuredVariables);

type StoredBaseRecord = Stored<typeof storedBaseRecord>;
type StoredFamily = Stored<typeof storedFamily>;

const encodeRecord = ({ series, staticFeatures }: PatientRecord): Stored<typeof storedRecord> => ({
  series: series.map(({ hours, values }) => [[...hours], [...values]]),
  facts: Array.from(staticFeatures, (value) => (Number.isNaN(value) ? null : value)),
});

const decodeRecord = ({ series, facts }: Stored<typeof storedRecord>): PatientRecord => ({
  series: series.map(([hours, values]) => ({
    hours: Float64Array.from(hours),
    values: Float64Array.from(values),
  })),
  staticFeatures: Float64Array.from(facts, (value) => value ?? Number.NaN),
});

const encodeBaseRecord = ({ id, record }: BaseRecord): StoredBaseRecord => ({
  id,
  ...encodeRecord(record),
  ...(record.raw && { raw: encodeRecord(record.raw) }),
});

const decodeBaseRecord = ({ id, raw, ...record }: StoredBaseRecord): BaseRecord => ({
  id,
  record: attachRawRecord(decodeRecord(record), raw && decodeRecord(raw)),
});

/** `id`, where present, passes through unchanged. */
function encodeFamily(family: Omit<CaseFamily, 'id'>): Omit<StoredFamily, 'id'> {
  const caseSpecs = family.caseSpecs.map((spec) =>
    renameKeys(spec, { coordinates: 'at', offsetTowardNormal: 'inward' }),
  );
  return renameKeys(
    { ...family, caseSpecs },
    {
      requiredAttributes: 'needs',
      caseSpecs: 'points',
      baseRecordIndex: 'seed',
      requiresTimeSeries: 'timed',
    },
  );
}

function decodeFamily(stored: StoredFamily): CaseFamily {
  const points = stored.points.map((point) =>
    renameKeys(point, { at: 'coordinates', inward: 'offsetTowardNormal' }),
  );
  return renameKeys(
    { ...stored, points },
    {
      needs: 'requiredAttributes',
      points: 'caseSpecs',
      seed: 'baseRecordIndex',
      timed: 'requiresTimeSeries',
    },
  );
}

const storedSettingNames = { unmeasuredVariables: 'unmeasured', testSetCount: 'testSets' } as const;

/** Hashes the base records of one pool with the settings, both in their stored form. */
export const hashPool = (settings: CaseSetSettings, baseRecords: readonly BaseRecord[]): string =>
  hashValue([
    renameKeys({ ...settings, layout: recordSchemaCodec.encode(settings.layout) }, storedSettingNames),
    baseRecords.map(encodeBaseRecord),
  ]);

/**
 * Hashes a family's stored form, with `poolHash` if its cases depend on a pool. The id begins with a letter, so that
 * no spreadsheet parses a case id as a number or a date.
 */
export function computeFamilyId(family: Omit<CaseFamily, 'id'>, poolHash?: string): string {
  const stored = encodeFamily(family);
  return `c${hashValue(poolHash === undefined ? stored : [poolHash, stored]).slice(0, 10)}`;
}

export const caseSetFile = defineJsonFile('cases.json', 1, storedCaseSet, {
  encode: (caseSet: CaseSet) =>
    renameKeys(
      {
        ...caseSet,
        layout: recordSchemaCodec.encode(caseSet.layout),
        baseRecords: caseSet.baseRecords.map(encodeBaseRecord),
        families: caseSet.families.map((family) => ({ ...encodeFamily(family), id: family.id })),
      },
      { ...storedSettingNames, standardDeviations: 'deviations', baseRecords: 'seeds' },
    ),
  decode: (stored): CaseSet =>
    renameKeys(
      {
        ...stored,
        layout: recordSchemaCodec.decode(stored.layout),
        attributes: stored.attributes as readonly ZonedAttribute[],
        pools: { ...stored.pools, stable: stored.pools.stable ?? [] },
        seeds: stored.seeds.map(decodeBaseRecord),
        families: stored.families.map(decodeFamily),
      },
      {
        unmeasured: 'unmeasuredVariables',
        testSets: 'testSetCount',
        deviations: 'standardDeviations',
        seeds: 'baseRecords',
      },
    ),
});

export const saveCaseSet = (directory: string, caseSet: CaseSet): Promise<void> =>
  caseSetFile.write(directory, caseSet);

export const loadCaseSet = (directory: string): Promise<CaseSet> => caseSetFile.read(directory);
