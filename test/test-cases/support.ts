import { mean } from 'd3-array';
import { loadCohort } from '#lib/cohort/load.ts';
import { computeNews2 } from '#lib/cohort/news2.ts';
import { splitCohort } from '#lib/cohort/split.ts';
import { cohortOptions } from '#lib/data-sources/index.ts';
import { readCohort } from '#lib/data-sources/read-cohort.ts';
import { fitEncoder } from '#lib/features/encoders.ts';
import { learners } from '#lib/learners/index.ts';
import { designCases } from '#lib/test-cases/design.ts';
import { getResponsivenessSchema } from '#lib/test-cases/options.ts';
import { RecordAccessor } from '#lib/test-cases/record-accessor.ts';
import { createTempDirectory } from '../support/helpers.ts';

const cohortCache = new Map();

/** Returns `{ cohort, split }` for a study's `cohort` section. Each section is read once. */
export function loadSplitCohort(section) {
  const readAndSplit = async () => {
    const [options, directory] = [cohortOptions.parse(section), createTempDirectory()];
    await readCohort(options, directory, { seed: 1 });
    const cohort = await loadCohort(directory);
    return { cohort, split: splitCohort(cohort, options, 1) };
  };
  return cohortCache.getOrInsertComputed(JSON.stringify(section), readAndSplit);
}

export const loadIcuCohort = () =>
  loadSplitCohort({
    format: 'synthetic-icu',
    size: 900,
    split: { train: 0.5, validation: 0.15, test: 0.35 },
  });

export const loadCancerCohort = () => loadSplitCohort({ format: 'synthetic-cancer', size: 600 });

export async function designCaseSet({ cohort, split }, section = {}, settings = {}) {
  return (
    await designCases(cohort, split, getResponsivenessSchema().parse(section), { seed: 1, ...settings })
  ).cases;
}

/** Creates a predictor whose risk is `computeRisk(readValues)`, where `readValues(attribute)` returns the record's values. */
export function createRulePredictor({ layout }, threshold, computeRisk, excludedAttributes = []) {
  const accessor = new RecordAccessor(layout);
  const variables = [...layout.channels, ...layout.staticFeatures].filter(
    ({ attribute }) => !excludedAttributes.includes(attribute),
  );
  return {
    inputs: variables.map(({ name }) => name),
    threshold,
    async predict({ records }) {
      const score = Float64Array.from(records, (record) =>
        computeRisk((name) => accessor.readSeries(record, name).values),
      );
      return { score, risk: score };
    },
  };
}

export const news2Vitals = [
  'heart-rate',
  'systolic-pressure',
  'respiratory-rate',
  'oxygen-saturation',
  'temperature',
];

export const computeRecordNews2 = (readValues, names = news2Vitals, summarize = (values) => values.at(-1)) =>
  computeNews2(Object.fromEntries(names.map((name) => [name, summarize(readValues(name))])));

export const computeMean = (values) => mean(values) ?? Number.NaN;

/** Returns the learner, its encoder and its task on the cohort's real patients. */
export function prepareFit({ cohort, split }, learnerName) {
  const learner = learners.get(learnerName);
  const imputation = learner.capabilities.includes('missingValues') ? 'none' : 'mean';
  const encoding = learner.input === 'sequence' ? { shape: 'sequence' } : { shape: 'table', imputation };
  const encoder = fitEncoder(cohort.batch(split.train), encoding);
  const createDataset = (rowIndices) => ({
    features: encoder.encode(cohort.batch(rowIndices)),
    targets: Float64Array.from(rowIndices, (rowIndex) => cohort.labels[rowIndex]),
  });
  return {
    learner,
    encoder,
    task: { train: createDataset(split.train), validation: createDataset(split.validation), seed: [1] },
  };
}

export const findMetric = (metrics, metric, suite = 'all', attribute = 'all', zone = 'all') =>
  metrics.find(
    (row) => row.metric === metric && row.suite === suite && row.attribute === attribute && row.zone === zone,
  );

/** Creates one base record's result for one critical case, with `overrides`. */
export const createResultRow = (overrides) => ({
  ...{
    record: 'r',
    test_set: 1,
    suite: 'single',
    attribute: 'a',
    zone: 'z',
    donor: '',
    depth: '',
    duration: '',
  },
  ...{ counted: true, headline: true, critical: true, cases: 1, alerted: 0, controls_alerted: 0, caught: 0 },
  ...{
    mean_risk: 0,
    control_risk: 0,
    rises: 0,
    falls: 0,
    steps: 0,
    wrong_way_steps: 0,
    labelled: 0,
    correct: 0,
  },
  ...overrides,
});
