// Conformance checks for every Predictor, whether it is trained or imported.
import assert from 'node:assert/strict';
import { emptySeries } from '../../cohort/align.ts';
import type { PatientRecord, RecordBatch, Variable } from '../../cohort/records.ts';
import { InputError } from '../../errors.ts';
import type { Predictor } from '../predictor.ts';

/** A test of one property. `run` rejects if the property does not hold, so any test runner can call it. */
export interface ConformanceCheck {
  readonly name: string;
  run(): Promise<void>;
}

export interface PredictorSubject {
  /** Opens the predictor under test. Each check calls it at least once, and closes the result. */
  open(): Predictor | Promise<Predictor>;
  /** At least three records that the predictor can score. */
  readonly batch: RecordBatch;
  /** The allowed absolute difference between risks, for a runtime whose summation order varies. Default: 0. */
  readonly tolerance?: number;
}

export function assertRisks(risks: Float64Array, expectedCount: number): void {
  assert.equal(
    risks.length,
    expectedCount,
    `Expected ${expectedCount} risks, one for each record, got ${risks.length}.`,
  );
  assert.ok(
    risks.every((risk) => risk >= 0 && risk <= 1),
    'Every risk must be a number from 0 to 1.',
  );
}

/** Maps a points score, which may be any finite number, monotonically into 0 to 1. */
const toUnitInterval = (risk: Float64Array, { inPoints }: Predictor): Float64Array =>
  inPoints ? risk.map((points) => 0.5 + points / (2 + 2 * Math.abs(points))) : risk;

export function assertRisksClose(
  actual: ArrayLike<number>,
  expected: ArrayLike<number>,
  tolerance = 0,
): void {
  assert.equal(
    actual.length,
    expected.length,
    `Expected ${expected.length} risks, one for each record, got ${actual.length}.`,
  );
  for (let rowIndex = 0; rowIndex < actual.length; rowIndex++) {
    const difference = Math.abs(actual[rowIndex] - expected[rowIndex]);
    assert.ok(
      difference <= tolerance,
      `The risk of row ${rowIndex} changed by ${difference}, which exceeds the tolerance of ${tolerance}.`,
    );
  }
}

/** A model may reject input that it cannot score, but only with an InputError. */
export async function assertRisksOrInputError(
  risks: Promise<Float64Array>,
  expectedCount: number,
): Promise<void> {
  try {
    assertRisks(await risks, expectedCount);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
  }
}

/** Returns a copy of the batch in which every categorical static feature has a category absent from training. */
function setUnseenCategories({ layout, records }: RecordBatch): RecordBatch {
  const addCategory = (variable: Variable): Variable =>
    variable.categories
      ? { ...variable, categories: [...variable.categories, { label: 'never seen before' }] }
      : variable;
  return {
    layout: { ...layout, staticFeatures: layout.staticFeatures.map(addCategory) },
    records: records.map(({ series, staticFeatures }) => ({
      series,
      staticFeatures: staticFeatures.map(
        (value, index) => layout.staticFeatures[index].categories?.length ?? value,
      ),
    })),
  };
}

/**
 * Creates the conformance checks for a predictor. They test that risks are valid, are independent of batch size and
 * record order, and are reproducible, and that inputs are not modified.
 *
 * @param subject - `open` creates the predictor, `batch` contains records that it can score, and `tolerance` is the
 *   allowed difference between risks.
 * @returns Named checks for any test runner.
 * @example
 * ```ts
 * const open = () => loadTrainedPredictor('results/models/lasso/1');
 * for (const { name, run } of predictorChecks({ open, batch })) it(name, run);
 * ```
 */
export function predictorChecks(subject: PredictorSubject): ConformanceCheck[] {
  const { open, batch, tolerance } = subject;
  const { layout, records } = batch;
  type PredictRisks = (batchRecords: readonly PatientRecord[]) => Promise<Float64Array>;
  const createCheck = (
    name: string,
    assertProperty: (predictRisks: PredictRisks, predictor: Predictor) => Promise<void>,
  ): ConformanceCheck => ({
    name,
    async run() {
      const predictor = await open();
      try {
        await assertProperty(
          async (batchRecords) =>
            toUnitInterval((await predictor.predict({ layout, records: batchRecords })).risk, predictor),
          predictor,
        );
      } finally {
        await predictor.close?.();
      }
    },
  });
  return [
    createCheck('gives each record a finite score and a risk from 0 to 1', async (_, predictor) => {
      const { score, risk } = await predictor.predict(batch);
      assertRisks(toUnitInterval(risk, predictor), records.length);
      assert.ok(
        score.length === records.length && score.every(Number.isFinite),
        'Every score must be finite.',
      );
    }),
    createCheck('gives the same risks for any batch size', async (predictRisks) => {
      const batchedRisks: number[] = [];
      for (
        let start = 0, batchSize = 0;
        start < records.length;
        start += batchSize, batchSize = 2 * batchSize + 1
      ) {
        batchedRisks.push(...(await predictRisks(records.slice(start, start + batchSize))));
      }
      assertRisksClose(batchedRisks, await predictRisks(records), tolerance);
    }),
    createCheck('gives the same risks for any order of the records', async (predictRisks) => {
      assertRisksClose(
        (await predictRisks(records.toReversed())).toReversed(),
        await predictRisks(records),
        tolerance,
      );
    }),
    createCheck('does not modify its inputs or its earlier outputs', async (predictRisks) => {
      const originalBatch = structuredClone(batch);
      const risks = await predictRisks(records);
      const originalRisks = risks.slice();
      await predictRisks(records.slice(1));
      assert.deepEqual(structuredClone(batch), originalBatch);
      assertRisksClose(risks, originalRisks);
    }),
    createCheck('gives the same risks when opened again', async (predictRisks) => {
      const secondPredictor = await open();
      const { risk } = await secondPredictor.predict(batch).finally(() => secondPredictor.close?.());
      assertRisksClose(toUnitInterval(risk, secondPredictor), await predictRisks(records), tolerance);
    }),
    createCheck('gives a risk or an InputError for an empty record', async (predictRisks) => {
      const staticFeatures = new Float64Array(layout.staticFeatures.length).fill(Number.NaN);
      await assertRisksOrInputError(
        predictRisks([{ series: layout.channels.map(() => emptySeries), staticFeatures }]),
        1,
      );
    }),
    createCheck('gives risks or an InputError for an unseen category', async (_, predictor) => {
      const risks = predictor
        .predict(setUnseenCategories(batch))
        .then(({ risk }) => toUnitInterval(risk, predictor));
      await assertRisksOrInputError(risks, records.length);
    }),
  ];
}
