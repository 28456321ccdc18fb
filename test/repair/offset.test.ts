import assert from 'node:assert/strict';
import { measurePerformance } from '#lib/evaluation/performance.ts';
import { computeSeverities, wrapWithOffset } from '#lib/learners/offset.ts';
import { createSeverityScale, selectRepairedAttributes } from '#lib/repair/attributes.ts';
import { fitOffset } from '#lib/repair/frontier.ts';
import { repairOption } from '#lib/repair/options.ts';
import { findAlertRateThreshold } from '#lib/statistics/alert-rate.ts';
import { computeAuroc } from '#lib/statistics/discrimination.ts';
import { createConstantSeries, RecordAccessor } from '#lib/test-cases/record-accessor.ts';
import { loadZones } from '#lib/test-cases/zones.ts';
import { assertClose } from '../support/helpers.ts';
import { computeMean, createRulePredictor, loadIcuCohort } from '../test-cases/support.ts';

const toLogit = (risk) => Math.log(risk / (1 - risk));

/** Fits an offset to a model that reads only the mean heart rate and alerts on 20% of the training records. */
async function fitExampleOffset(options, inPoints = false) {
  const { cohort, split } = await loadIcuCohort();
  const validation = {
    batch: cohort.batch(split.train),
    labels: split.train.map((row) => cohort.labels[row]),
  };
  const model = createRulePredictor(
    cohort,
    0,
    (readValues) => (computeMean(readValues('heart-rate')) || 80) / (inPoints ? 1 : 1000),
  );
  const predictor = {
    ...model,
    inPoints,
    threshold: findAlertRateThreshold((await model.predict(validation.batch)).risk, 0.2),
  };
  const repair = repairOption.parse({ method: 'offset', ...options });
  const attributes = selectRepairedAttributes(repair, loadZones(), cohort.layout);
  const scale = createSeverityScale(attributes, validation.batch, repair.readings);
  const { offset, frontier } = await fitOffset(predictor, validation, scale, repair);
  return { ...validation, predictor, offset, frontier, repaired: wrapWithOffset(predictor, offset) };
}

describe('repair: offset', () => {
  it('adds strength × severity to the log odds, and changes neither score nor risk', async () => {
    const { batch, predictor, offset, repaired } = await fitExampleOffset({
      strength: 2,
      attributes: ['heart-rate', 'temperature'],
    });
    const accessor = new RecordAccessor(batch.layout);
    const createRecord = (heartRates, temperature = 37, ph = 7.4) =>
      accessor.applyChanges(batch.records[0], {
        'heart-rate': { hours: Float64Array.of(45, 46, 47), values: Float64Array.from(heartRates) },
        temperature: { hours: Float64Array.of(40), values: Float64Array.of(temperature) },
        ph: { hours: Float64Array.of(40), values: Float64Array.of(ph) },
      });
    // The limits are 131, 40 and 35, and the normal values 72 and 37. pH is not among `attributes`.
    const examples = [
      [createRecord([130, 130, 130], 37, 7), 0],
      [createRecord([80, 200, 80]), 0],
      [createRecord([80, 131, 131]), 1],
      [createRecord([24, 24, 24]), 1.5],
      [createRecord([250, 250, 250]), 2],
      [createRecord([131, 131, 131], 34), 2.5],
    ];
    const exampleBatch = { layout: batch.layout, records: examples.map(([record]) => record) };
    assertClose(
      [...computeSeverities(offset, exampleBatch)],
      examples.map(([, severity]) => severity),
    );
    const [before, after] = [await predictor.predict(exampleBatch), await repaired.predict(exampleBatch)];
    assert.deepEqual([after.score, after.risk], [before.score, before.risk]);
    assertClose(
      [...after.priority].map((priority, index) => toLogit(priority) - toLogit(before.risk[index])),
      examples.map(([, severity]) => 2 * severity),
      1e-6,
    );
  });

  for (const inPoints of [false, true]) {
    it(`preserves the alert rate of a ${inPoints ? 'points' : 'probability'} score, and is measured by its priority`, async () => {
      const { batch, labels, repaired, frontier } = await fitExampleOffset({}, inPoints);
      for (const { alert_rate } of frontier) assertClose(alert_rate, 0.2, 0.005);
      const criticalFractions = frontier.map(({ critical_alerted }) => critical_alerted);
      assert.deepEqual(
        criticalFractions,
        criticalFractions.toSorted((a, b) => a - b),
      );
      assert.ok(criticalFractions.at(-1) > criticalFractions[0]);
      const predictions = await repaired.predict(batch);
      const metrics = measurePerformance(predictions, labels, repaired.threshold);
      const { alert_rate, events_caught } = frontier.find(({ chosen }) => chosen);
      assertClose(
        [metrics['alert-rate'], metrics.sensitivity, metrics.auroc],
        [alert_rate, events_caught, computeAuroc(predictions.priority, labels)],
      );
      assert.notEqual(metrics.auroc, computeAuroc(predictions.score, labels));
    });
  }

  it('weights a limit by its surprisal among the patients', async () => {
    const { cohort } = await loadIcuCohort();
    const { layout, records } = cohort.batch(Int32Array.from({ length: 100 }, (_, row) => row));
    const accessor = new RecordAccessor(layout);
    const patients = records.map((record, index) =>
      accessor.applyChanges(record, {
        'heart-rate': createConstantSeries(index < 4 ? 150 : index < 5 ? 30 : 80),
      }),
    );
    const { rules } = createSeverityScale([loadZones().get('heart-rate')], { layout, records: patients }, 3);
    assertClose(rules[0].weights, [1, Math.log(0.04) / Math.log(0.01)]);
  });

  it('selects the point of the frontier that a target names, and rejects an unreachable one', async () => {
    const { frontier } = await fitExampleOffset({});
    const target = (frontier[0].critical_alerted + frontier.at(-1).critical_alerted) / 2;
    const { offset } = await fitExampleOffset({ critical_alerted: target });
    assert.equal(
      offset.strength,
      Math.min(
        ...frontier.filter((point) => point.critical_alerted >= target).map(({ strength }) => strength),
      ),
    );
    assert.ok(offset.strength > 0);
    assert.equal((await fitExampleOffset({ events_caught: 0.01 })).offset.strength, 8);
    await assert.rejects(
      fitExampleOffset({ events_caught: 1 }),
      /No strength up to 8 reaches `events_caught: 1`/,
    );
    await assert.rejects(fitExampleOffset({ strength: 1, critical_alerted: 0.9 }), /only one of/);
    await assert.rejects(fitExampleOffset({ attributes: ['tumour-size'] }), /not among the model's inputs/);
  });
});
