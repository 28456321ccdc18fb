// Selects the base records: the real patients whose records the test cases modify. A study calls them `seeds`.

import { deviation, mean, sort } from 'd3-array';
import { z } from 'zod';
import type { Cohort, Split } from '../cohort/cohort.ts';
import { gcsComponents } from '../cohort/glasgow-coma-scale.ts';
import { computeNews2, news2Parameters } from '../cohort/news2.ts';
import type { PatientRecord } from '../cohort/records.ts';
import { InputError } from '../errors.ts';
import { createRandomStream } from '../statistics/random.ts';
import { isPresentlyCritical, readPresentState } from './present-state.ts';
import type { RecordAccessor } from './record-accessor.ts';
import { findZone, type ZonedAttribute, type Zones } from './zones.ts';

export const baseRecordOptions = z.strictObject({
  rule: z
    .enum(['news2', 'stable', 'paper', 'survivors'])
    .optional()
    .describe(
      'Which survivors qualify. `news2` (default): a NEWS2 of zero. `stable` (default for `transplant`): normal vital signs at the end of the window, at random. `paper` (default under `protocol: paper`): normal means and low variability. `survivors`: any, at random.',
    ),
  count: z
    .int()
    .min(1)
    .optional()
    .describe('The maximum number of seeds. Default: 100, or 5 under `rule: paper` (3 for cancer).'),
  least: z
    .int()
    .min(0)
    .optional()
    .describe('The minimum number of seeds; fewer is an error. Default: 0, or `count` under `rule: paper`.'),
  bounds: z
    .record(z.string(), z.tuple([z.number(), z.number()]))
    .default({})
    .describe(
      "By attribute, the `[low, high]` interval in which a seed's mean must lie. `rule: paper` defaults to the normal zones.",
    ),
});
type BaseRecordOptions = z.output<typeof baseRecordOptions>;

interface Candidate {
  readonly rowIndex: number;
  readonly record: PatientRecord;
  getMean(attribute: string): number;
}

interface Criterion {
  readonly name: string;
  /** A criterion on an attribute accepts a record in which that attribute was never measured. */
  accepts(candidate: Candidate): boolean;
}

export interface SelectionContext {
  readonly cohort: Cohort;
  readonly split: Split;
  readonly accessor: RecordAccessor;
  readonly zones: Zones;
  readonly seed: number;
}

/** Returns `rowIndices` in a random order that depends only on `streamKey` and the indices. */
export const shuffleRows = (rowIndices: Iterable<number>, ...streamKey: (string | number)[]): number[] =>
  createRandomStream(...streamKey).shuffle([...rowIndices]);

/** The number of training rows from which the cohort's mean within-stay standard deviation is estimated. */
const SPREAD_SAMPLE_SIZE = 2000;

function computeSpread(accessor: RecordAccessor, record: PatientRecord, attribute: string): number {
  return deviation(accessor.readSeries(record, attribute).values) ?? Number.NaN;
}

/** Whether the NEWS2 of the record's latest values is under 3. */
export const hasLowFinalNews2 = (accessor: RecordAccessor, record: PatientRecord): boolean =>
  computeNews2(
    Object.fromEntries(
      Object.keys(news2Parameters).map((name) => [name, accessor.readSeries(record, name).values.at(-1)]),
    ),
  ) < 3;

function createNews2Criteria(
  { accessor }: SelectionContext,
  attributes: readonly ZonedAttribute[],
): Criterion[] {
  const news2Attributes = Object.keys(news2Parameters).filter((name) => accessor.hasAttribute(name));
  const sumGcsComponents = (candidate: Candidate): number =>
    accessor.hasAttribute('gcs-total')
      ? Number.NaN
      : gcsComponents.reduce((total, component) => total + candidate.getMean(component), 0);
  return [
    ...news2Attributes.map((name) => ({
      name: `NEWS2 of 0 for ${name}`,
      accepts: (candidate: Candidate) => computeNews2({ [name]: candidate.getMean(name) }) === 0,
    })),
    {
      // Otherwise a rule that reads the latest values would alert on the base record's controls.
      name: 'NEWS2 under 3 on the latest values',
      accepts: ({ record }) => hasLowFinalNews2(accessor, record),
    },
    {
      name: 'no other attribute in a critical zone',
      accepts: (candidate) =>
        computeNews2({ 'gcs-total': sumGcsComponents(candidate) }) === 0 &&
        !isPresentlyCritical(accessor, candidate.record, attributes) &&
        !attributes.some((attribute) => {
          const value = candidate.getMean(attribute.name);
          return !Number.isNaN(value) && findZone(attribute, value).critical;
        }),
    },
  ];
}

/** The attributes that must end in their normal zone under `rule: stable`. */
const STABLE_ATTRIBUTES = ['heart-rate', 'systolic-pressure', 'temperature', 'respiratory-rate', 'ph'];

const createStableCriteria = (
  { accessor }: SelectionContext,
  attributes: readonly ZonedAttribute[],
): Criterion[] => [
  ...attributes
    .filter(({ name }) => STABLE_ATTRIBUTES.includes(name))
    .map((attribute) => ({
      name: `${attribute.name} ends normal`,
      accepts: ({ record }: Candidate) => readPresentState(accessor, record, attribute)?.zone.normal ?? true,
    })),
  {
    name: 'no attribute ends in a critical zone',
    accepts: ({ record }) => !isPresentlyCritical(accessor, record, attributes),
  },
];

function createBoundsCriteria(bounds: BaseRecordOptions['bounds']): Criterion[] {
  return Object.entries(bounds).map(([name, [low, high]]) => ({
    name: `mean ${name} from ${low} to ${high}`,
    accepts: (candidate) => !(candidate.getMean(name) < low || candidate.getMean(name) > high),
  }));
}

export interface BaseRecordSelection {
  readonly rowIndices: readonly number[];
  /** The rows of the split from which they were selected. */
  readonly candidateRows: Int32Array;
  readonly flow: readonly { position: number; criterion: string; records: number }[];
  /** Names the criterion that removed the most records, if fewer than `count` qualified. */
  readonly shortfallReason?: string;
}

/** Selects healthy base records from the test split, or from the published split under the paper's protocol and rule. Under the NEWS2 rule, the least variable come first. */
export function selectBaseRecords(
  context: SelectionContext,
  options: BaseRecordOptions,
  paper: boolean,
): BaseRecordSelection {
  const { cohort, split, accessor, zones } = context;
  const attributes = [...zones.values()].filter(({ name }) => accessor.hasAttribute(name));
  const vitals = attributes.filter(({ group }) => group === 'vital');
  const { rule = paper ? 'paper' : 'news2', count = rule === 'paper' ? (vitals.length ? 5 : 3) : 100 } =
    options;
  const unknownName = Object.keys(options.bounds).find(
    (name) => !accessor.hasAttribute(name) && !zones.has(name),
  );
  if (unknownName)
    throw new InputError(
      `responsiveness.seeds.bounds names "${unknownName}", which is not an attribute or variable of the cohort.`,
    );

  const sample = cohort.batch(
    shuffleRows(split.train, context.seed, 'spread').slice(0, SPREAD_SAMPLE_SIZE),
  ).records;
  const meanSpreadByName = new Map(
    vitals.map(({ name }) => [
      name,
      mean(sample, (record) => computeSpread(accessor, record, name)) ?? Number.NaN,
    ]),
  );
  const computeRelativeSpread = ({ record }: Candidate, name: string): number =>
    computeSpread(accessor, record, name) / (meanSpreadByName.get(name) as number);

  const criteria: Criterion[] = [
    { name: 'without the outcome', accepts: ({ rowIndex }) => cohort.labels[rowIndex] === 0 },
  ];
  if (rule !== 'survivors' && vitals.length > 0) {
    // A record without measurements would otherwise pass every criterion.
    const minVitalCount = Math.min(2, vitals.length);
    criteria.push({
      name: `at least ${minVitalCount} of the vitals measured`,
      accepts: (candidate) =>
        vitals.filter(({ name }) => !Number.isNaN(candidate.getMean(name))).length >= minVitalCount,
    });
  }
  if (rule === 'news2') criteria.push(...createNews2Criteria(context, attributes));
  if (rule === 'stable') criteria.push(...createStableCriteria(context, attributes));
  const boundedVitals = rule === 'paper' ? vitals : [];
  const normalBounds = boundedVitals.map((vital) => [vital.name, findZone(vital, vital.normal)] as const);
  criteria.push(
    ...createBoundsCriteria({
      ...Object.fromEntries(normalBounds.map(([name, { low, high }]) => [name, [low, high]])),
      ...options.bounds,
    }),
    ...boundedVitals.map(({ name }) => ({
      name: `spread of ${name} at most the cohort's mean`,
      accepts: (candidate: Candidate) => !(computeRelativeSpread(candidate, name) > 1),
    })),
  );

  const publishedSplitName = vitals.length > 0 ? 'train' : 'validation';
  // A re-audit has only test rows.
  const splitName =
    paper && rule === 'paper' && split[publishedSplitName].length > 0 ? publishedSplitName : 'test';
  const rowIndices = shuffleRows(split[splitName], context.seed, 'seeds');
  let candidates = cohort.batch(rowIndices).records.map(
    (record, index): Candidate => ({
      rowIndex: rowIndices[index],
      record,
      getMean: (name) => mean(accessor.readSeries(record, name).values) ?? Number.NaN,
    }),
  );
  const flow = [{ position: 1, criterion: `in the ${splitName} split`, records: candidates.length }];
  const recordFlowStep = (criterion: string): void =>
    void flow.push({ position: flow.length + 1, criterion, records: candidates.length });
  for (const { name, accepts } of criteria) {
    candidates = candidates.filter(accepts);
    recordFlowStep(name);
  }
  if (rule === 'news2') {
    const computeMeanSpread = (candidate: Candidate): number =>
      mean(vitals, ({ name }) => computeRelativeSpread(candidate, name)) ?? Number.MAX_VALUE;
    candidates = sort(candidates, computeMeanSpread);
  }
  // The bootstrap resamples base records, so each patient may contribute only one.
  const selectedPatients = new Set<number>();
  candidates = candidates
    .filter(({ rowIndex }) => selectedPatients.size < selectedPatients.add(cohort.patients[rowIndex]).size)
    .slice(0, count);
  recordFlowStep('chosen, one record for each patient');

  const shortfallReason = candidates.length < count ? explainShortfall(flow) : undefined;
  const { least: minCount = rule === 'paper' ? count : 0 } = options;
  if (candidates.length < minCount) {
    const flowText = flow.map(({ criterion, records }) => `  ${records} ${criterion}`).join('\n');
    throw new InputError(
      `${candidates.length} seeds qualify, and ${minCount} are needed. ${shortfallReason ?? ''}\n${flowText}`,
    );
  }
  return {
    rowIndices: candidates.map(({ rowIndex }) => rowIndex),
    candidateRows: split[splitName],
    flow,
    shortfallReason,
  };
}

/** The text contains no counts, because it may appear in the shareable report. */
function explainShortfall(flow: BaseRecordSelection['flow']): string {
  const countRemoved = (stepNumber: number): number =>
    flow[stepNumber - 2].records - flow[stepNumber - 1].records;
  const [strictest] = sort(flow.slice(1), ({ position }) => -countRemoved(position));
  return (
    `The criterion "${strictest.criterion}" removed the most. ` +
    'Use a larger cohort, or change the rule or its bounds under responsiveness.seeds.'
  );
}
