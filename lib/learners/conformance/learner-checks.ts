// Conformance checks for every Learner, plus one check for each capability that it declares.
import assert from 'node:assert/strict';
import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { mean, range } from 'd3-array';
import { fitEncoder } from '../../features/encoders.ts';
import {
  createDenseFeatures,
  type Features,
  getRowWidth,
  selectRows,
  toDenseValues,
} from '../../features/features.ts';
import { computeAuroc } from '../../statistics/discrimination.ts';
import type { Capability, Dataset, FitTask, Learner, Model } from '../learner.ts';
import type { Predictor } from '../predictor.ts';
import {
  assertRisks,
  assertRisksClose,
  assertRisksOrInputError,
  type ConformanceCheck,
  predictorChecks,
} from './predictor-checks.ts';
import { generateSampleRecords } from './sample-records.ts';

type ChecksByName = Record<string, () => Promise<void>>;

/** The learner under test, with a small training set and test set. */
interface LearnerFixture {
  readonly learner: Learner;
  readonly train: Dataset;
  readonly test: Dataset;
  fitWith(overrides?: Partial<FitTask>): Promise<Model>;
  /** Returns the memoized result of `fitWith()`. */
  getBaselineModel(): Promise<Model>;
}

/** Returns a copy of `features` with `transform` applied to each value. */
function mapValues(features: Features, transform: (value: number, variable: string) => number): Features {
  const { columns, timeStepCount } = features;
  const values = toDenseValues(features).map((value, index) =>
    transform(value, columns[index % columns.length].variable),
  );
  return createDenseFeatures(values, columns, timeStepCount);
}

const setVariable = (features: Features, name: string, fixedValue: number): Features =>
  mapValues(features, (value, variable) => (variable === name ? fixedValue : value));

function createCommonChecks({
  learner,
  train,
  test,
  fitWith,
  getBaselineModel,
}: LearnerFixture): ChecksByName {
  const scoreTestRows = async (model: Promise<Model>): Promise<Float64Array> =>
    (await model).predictProba(test.features);
  return {
    async 'learns a simple signal in the presence of constant and empty columns'() {
      const auroc = computeAuroc(await scoreTestRows(getBaselineModel()), test.targets);
      assert.ok(auroc > 0.75, `Expected a test AUROC above 0.75, got ${auroc}.`);
    },
    async 'gives the same model for the same seed, and does not modify its inputs'() {
      const originalInputs = [toDenseValues(train.features), train.targets.slice()];
      assertRisksClose(await scoreTestRows(fitWith()), await scoreTestRows(getBaselineModel()));
      assert.deepEqual([toDenseValues(train.features), train.targets], originalInputs);
    },
    async 'gives the same scores after saving and loading'() {
      await using directory = await mkdtempDisposable(join(tmpdir(), 'crashcart-conformance-'));
      await (await getBaselineModel()).save(directory.path);
      assertRisksClose(
        await scoreTestRows(learner.load(directory.path)),
        await scoreTestRows(getBaselineModel()),
      );
    },
    async 'gives risks when every column is constant'() {
      const features = mapValues(train.features, () => 0);
      assertRisks(await scoreTestRows(fitWith({ train: { ...train, features } })), test.features.rowCount);
    },
    async 'gives risks or an InputError, never NaN, when the features overflow'() {
      const features = mapValues(train.features, (value) => value * 1e38);
      await assertRisksOrInputError(
        scoreTestRows(fitWith({ train: { ...train, features } })),
        test.features.rowCount,
      );
      const risks = getBaselineModel().then((fittedModel) => fittedModel.predictProba(features));
      await assertRisksOrInputError(risks, features.rowCount);
    },
    async 'stops when reportProgress throws'() {
      const cancellationError = new Error('Cancelled.');
      const reportProgress = (): never => {
        throw cancellationError;
      };
      await assert.rejects(fitWith({ reportProgress }), cancellationError);
    },
  };
}

function createCapabilityChecks({
  train,
  test,
  fitWith,
}: LearnerFixture): Record<Capability, () => Promise<void>> {
  const computeTestAuroc = (model: Model): number =>
    computeAuroc(model.predictProba(test.features), test.targets);
  /** Computes the change in each test row's risk when the encoded `variable` goes from −1 to 1. */
  function computeRiskChanges(model: Model, variable: string): Float64Array {
    const [lowRisks, highRisks] = [-1, 1].map((value) =>
      model.predictProba(setVariable(test.features, variable, value)),
    );
    return highRisks.map((risk, rowIndex) => risk - lowRisks[rowIndex]);
  }
  const rowIndices = range(train.features.rowCount);
  return {
    async weights() {
      // Each row is duplicated with the opposite label. Only the sample weights distinguish the correct copy.
      const features = selectRows(train.features, [...rowIndices, ...rowIndices]);
      const targets = Float64Array.from([...train.targets.map((target) => 1 - target), ...train.targets]);
      const sampleWeights = targets.map((_, rowIndex) => (rowIndex < rowIndices.length ? 0.01 : 2));
      assert.ok(
        computeTestAuroc(await fitWith({ train: { features, targets, sampleWeights } })) > 0.75,
        'The learner ignored `sampleWeights`.',
      );
    },
    async softTargets() {
      // Labels as if a third of the events had been averted and then corrected for.
      const targets = train.targets.map((target, rowIndex) => (target && rowIndex % 3 ? 1.5 : -0.01));
      const model = await fitWith({ train: { ...train, targets } });
      assertRisks(model.predictProba(test.features), test.features.rowCount);
      assert.ok(
        computeTestAuroc(model) > 0.7,
        'Expected a test AUROC above 0.7 with `targets` outside 0 to 1.',
      );
    },
    async pairs() {
      const column = train.features.columns.findIndex(({ variable }) => variable === 'irrelevant');
      const values = rowIndices.map((rowIndex) => train.features.row(rowIndex)[column]);
      const sortedRows = Int32Array.from(rowIndices).sort((first, second) => values[first] - values[second]);
      const pairs = {
        lower: sortedRows.slice(0, rowIndices.length / 2),
        higher: sortedRows.slice(rowIndices.length / 2),
        weight: 5,
      };
      assert.ok(
        Number(mean(computeRiskChanges(await fitWith({ pairs }), 'irrelevant'))) > 0.1,
        'The learner ignored `pairs`.',
      );
    },
    async monotone() {
      const monotone = Int8Array.from(train.features.columns, ({ variable }) =>
        variable === 'age' ? -1 : 0,
      );
      const riskChanges = computeRiskChanges(await fitWith({ monotone }), 'age');
      assert.ok(
        riskChanges.every((riskChange) => riskChange <= 0),
        'Risk increased with a column whose `monotone` constraint is -1.',
      );
    },
    async missingValues() {
      // Missingness is the only predictor of the event in these features.
      const maskEventRows = ({ features, targets }: Dataset): Features => {
        const width = getRowWidth(features);
        const values = toDenseValues(features).map((_, index) =>
          targets[Math.floor(index / width)] ? Number.NaN : 0,
        );
        return createDenseFeatures(values, features.columns, features.timeStepCount);
      };
      const model = await fitWith({ train: { ...train, features: maskEventRows(train) } });
      assert.equal(
        computeAuroc(model.predictProba(maskEventRows(test)), test.targets),
        1,
        'Expected an AUROC of 1 when missing values determine the label.',
      );
    },
  };
}

/**
 * Creates the conformance checks for a learner: the checks for all learners, one for each of its `capabilities`,
 * and the `predictorChecks` on a model that it fits. The checks use synthetic records.
 *
 * @param learner - The learner under test.
 * @param options - Values for `learner.options` with which it learns quickly from 200 short records.
 * @returns Named checks for any test runner. No model is fitted until a check runs.
 * @example
 * ```ts
 * for (const { name, run } of learnerChecks(myLearner, { epochs: 5 })) it(name, run);
 * ```
 */
export function learnerChecks(learner: Learner, options: object = {}): ConformanceCheck[] {
  const { input, capabilities } = learner.configure?.(learner.options.parse(options)) ?? learner;
  const samples = [generateSampleRecords('train', 200), generateSampleRecords('test', 100)];
  const imputation = capabilities.includes('missingValues') ? 'none' : 'mean';
  const encoder = fitEncoder(
    samples[0].batch,
    input === 'table' ? { shape: 'table', imputation } : { shape: 'sequence' },
  );
  const [train, test] = samples.map(({ batch, targets }) => ({
    features: mapValues(encoder.encode(batch), Number),
    targets,
  }));
  const fitWith: LearnerFixture['fitWith'] = async (overrides) =>
    learner.fit({ train, seed: ['conformance'], ...overrides }, learner.options.parse(options));
  let baselineModel: Promise<Model> | undefined;
  function getBaselineModel(): Promise<Model> {
    baselineModel ??= fitWith();
    return baselineModel;
  }
  async function open(): Promise<Predictor> {
    const fittedModel = await getBaselineModel();
    return {
      inputs: [],
      threshold: 0.5,
      async predict(batch) {
        const score = fittedModel.predictProba(encoder.encode(batch));
        return { score, risk: score };
      },
    };
  }
  const fixture = { learner, train, test, fitWith, getBaselineModel };
  const checksByCapability = createCapabilityChecks(fixture);
  return [
    ...Object.entries(createCommonChecks(fixture)).map(([name, run]) => ({ name, run })),
    ...capabilities.map((capability) => ({
      name: `accepts ${capability}`,
      run: checksByCapability[capability],
    })),
    ...predictorChecks({ open, batch: samples[1].batch }),
  ];
}
