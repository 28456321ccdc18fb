import assert from 'node:assert/strict';
import { mean, range, sum } from 'd3-array';
import { estimateCorrectedPerformance } from '#lib/audits/deployment/corrected-performance.ts';
import { crossFitAverted } from '#lib/audits/deployment/cross-fitting.ts';
import { selectEffectModifiers } from '#lib/audits/deployment/effect-modifiers.ts';
import { compareAlertedEvents, correctLabels, estimateEffects } from '#lib/audits/deployment/effects.ts';
import { gatherValues, selectLogRows } from '#lib/audits/deployment/log.ts';
import { corrected } from '#lib/audits/deployment/mitigations/corrected.ts';
import { logColumnOptions } from '#lib/data-sources/tabular/log-columns.ts';
import { selectRows } from '#lib/features/features.ts';
import { assertClose } from '../../support/helpers.ts';
import { effectShapes, generateHeterogeneousLog } from './heterogeneous-log.ts';

describe('an effect that differs between patients', () => {
  for (const [shape, expectedName] of [
    ['binary', 'x0'],
    ['continuous', 'x1'],
    ['time', 'time'],
  ]) {
    it(`is detected and corrected in each group when its shape is ${shape}`, async () => {
      const ratios = [[], []];
      for (const seed of range(4)) {
        const { input, trueRisks, groups } = generateHeterogeneousLog(effectShapes[shape], seed, 60_000);
        const { names, pValue } = selectEffectModifiers(input);
        assert.equal(names[0], expectedName);
        assert.ok(pValue < 1e-6);
        const { targets, estimates } = await corrected.adjust(input);
        assert.equal(estimates['estimated-heterogeneity'], 1);
        for (const group of [0, 1]) {
          const sumGroup = (values) =>
            sum(values, (value: number, row) => (groups[row] === group ? value : 0));
          ratios[group].push(sumGroup(targets) / sumGroup(trueRisks));
        }
      }
      assertClose(
        ratios.map((groupRatios) => mean(groupRatios)),
        [1, 1],
        0.1,
      );
    });
  }

  it('is reported, and allowed for in corrected performance', async () => {
    const { input, trueRisks, groups } = generateHeterogeneousLog(effectShapes.binary, 0, 60_000);
    const rows = input.patients.filter((row) => groups[row]);
    const risk = Float64Array.from(rows, (row) => trueRisks[row]);
    const table = await estimateCorrectedPerformance(
      input,
      logColumnOptions.parse({ alert: 'a', shown: 's' }),
      { rows, risk, score: risk, threshold: 0.1 },
      { resamples: 5, confidence: 0.95, seed: [1] },
    );
    const findRow = (metric) => table.find((row) => row.method === 'corrected' && row.metric === metric);
    const { low, value, high } = findRow('predicted-observed');
    assertClose([low, value, high], [1, 1, 1], 0.2);
    assert.ok(findRow('uniform-effect-p-value').value < 1e-6);
    assert.match(findRow('uniform-effect-p-value').assumptions, /differs with x0/);
  });

  it('is corrected for each patient by a model that did not see that patient', () => {
    const { input } = generateHeterogeneousLog(effectShapes.continuous, 0, 20_000);
    const [row] = compareAlertedEvents(input.log).rows;
    const features = selectRows(input.features, Int32Array.from(input.patients).with(row, row + 1));
    const [original, changed] = [input, { ...input, features }].map(crossFitAverted);
    const alertRows = input.patients.filter((other) => input.log.alert[other] && other !== row);
    // Only the patients in the changed patient's fold keep their estimates.
    assertClose(
      mean(alertRows, (other) => +(original[other] === changed[other])),
      1 / 5,
      0.02,
    );
  });

  it('is not made significant by repeating every row', () => {
    for (const seed of range(5)) {
      const { input } = generateHeterogeneousLog(effectShapes.uniform, seed, 10_000);
      const rows = Int32Array.from({ length: 30_000 }, (_, copy) => copy % 10_000);
      const repeated = {
        ...input,
        log: selectLogRows(input.log, rows),
        features: selectRows(input.features, rows),
        times: gatherValues(input.times, rows),
        patients: rows,
      };
      assertClose(selectEffectModifiers(repeated).pValue, selectEffectModifiers(input).pValue, 0.05);
    }
  });

  it('is seldom reported for a uniform effect, whose correction is then unchanged', async () => {
    const inputs = range(60).map((seed) => generateHeterogeneousLog(effectShapes.uniform, seed, 5000).input);
    const uniformInputs = inputs.filter((input) => selectEffectModifiers(input).pValue >= 0.05);
    assert.ok(uniformInputs.length >= 54);
    const [input] = uniformInputs;
    assert.deepEqual(
      (await corrected.adjust(input)).targets,
      correctLabels(input.log, estimateEffects(input.log)),
    );
  });
});
