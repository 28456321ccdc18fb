import assert from 'node:assert/strict';
import { appendColumn } from '#lib/audits/deployment/feature-views.ts';
import { simulateRetraining } from '#lib/audits/deployment/retraining.ts';
import { scenarioSimulators } from '#lib/audits/deployment/scenarios.ts';
import { createTrainer } from '#lib/audits/deployment/trainer.ts';
import { createDenseFeatures, toDenseValues } from '#lib/features/features.ts';
import { refitAndEncodeRows } from '#lib/features/refitting.ts';
import { createSimulation, generateCohort, getFinding } from './support.ts';

describe('a sequence model in a scenario', () => {
  let cohort;
  before(async () => {
    cohort = await generateCohort({ format: 'synthetic-icu', size: 2000, window: 8 });
  });

  it('is retrained under each kind of mitigation', async () => {
    const arms = ['none', 'feature', 'weighting', 'corrected'];
    const findings = await simulateRetraining({
      ...createSimulation(cohort, [0.3], arms, { intervals: 3, holdout: 0.4 }),
      trainer: createTrainer({ kind: 'lstm', options: { epochs: 4, units: 4, learning_rate: 0.03 } }),
    });
    for (const mitigation of arms) {
      const finding = getFinding(findings, { mitigation, round: 2 });
      assert.ok(finding.metrics?.auroc > 0.65, JSON.stringify(finding));
    }
  });

  for (const scenario of ['future-model', 'concurrent']) {
    it(`is trained in ${scenario}`, async () => {
      const simulation = createSimulation(cohort, [0.3], ['none'], { feature_hours: 2 });
      const trainer = createTrainer({ kind: 'lstm', options: { epochs: 4, units: 4, learning_rate: 0.03 } });
      const findings = await scenarioSimulators[scenario]({ ...simulation, trainer }, {});
      assert.ok(
        findings.some(({ metrics }) => metrics?.auroc > 0.6),
        JSON.stringify(findings[0]),
      );
    });
  }

  it('reads no measurement after `hours`', () => {
    const rows = Int32Array.from({ length: 50 }, (_, row) => row);
    const alterLateValues = ({ hours, values }) => ({
      hours,
      values: values.map((value, index) => (hours[index] > 3.001 ? 1 : value)),
    });
    const alteredCohort = {
      layout: cohort.layout,
      batch(rowIndices) {
        const { layout, records } = cohort.batch(rowIndices);
        return {
          layout,
          records: records.map((record) => ({ ...record, series: record.series.map(alterLateValues) })),
        };
      },
    };
    const encodeRows = (source, hours) =>
      toDenseValues(refitAndEncodeRows(source, { hours, training: rows, rows }, { shape: 'sequence' }));
    assert.deepEqual(encodeRows(alteredCohort, 3), encodeRows(cohort, 3));
    assert.notDeepEqual(encodeRows(alteredCohort, 4), encodeRows(cohort, 4));
  });

  it('receives an appended column at every time step', () => {
    const features = createDenseFeatures(Float32Array.of(1, 2, 3, 4), [{ name: 'x' }, { name: 'y' }], 2);
    assert.deepEqual([...appendColumn(features, 'flag', [9]).row(0)], [1, 2, 9, 3, 4, 9]);
  });
});
