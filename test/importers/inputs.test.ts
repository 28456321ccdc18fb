import assert from 'node:assert/strict';
import { createModelInputs, inputOptions } from '#lib/importers/inputs.ts';
import { readTestCohort } from '../io/support.ts';
import { assertClose } from '../support/helpers.ts';
import { createCommandModel, predictRisks } from './support.ts';

describe("an imported model's hourly grid", () => {
  const rhythm = { name: 'rhythm', input: true, categories: [{ label: 'AF' }, { label: 'sinus' }] };
  const layout = { hours: 1, channels: [rhythm], staticFeatures: [] };
  const createInputsWithFill = (label) =>
    createModelInputs(layout, inputOptions.parse({ input: 'grid', missing: { rhythm: label } }));

  it('fills an unmeasured categorical channel with its value in `missing`', async () => {
    const unmeasuredRecord = {
      series: [{ hours: new Float64Array(), values: new Float64Array() }],
      staticFeatures: new Float64Array(),
    };
    const { columns } = (await createInputsWithFill('sinus')).readFrame({
      layout,
      records: [unmeasuredRecord],
    });
    assert.deepEqual(
      columns.map(({ name, values }) => `${name}: ${values}`),
      ['rhythm=AF: 0', 'rhythm=sinus: 1', 'rhythm|mask: 0'],
    );
    await assert.rejects(createInputsWithFill('sinsu'), /none of its categories/);
    await assert.rejects(
      createModelInputs(layout, inputOptions.parse({ input: 'grid' })),
      /before it is first measured/,
    );
  });

  const source = { unit: 'mmol/L', scale: 18, offset: 0 };
  const glucose = { name: 'Glu', attribute: 'glucose', input: true, normal: 90, source };
  const glucoseLayout = {
    hours: 2,
    channels: [glucose, rhythm, { name: 'auxiliary', input: false }],
    staticFeatures: [],
  };
  const createGridInputs = (options) =>
    createModelInputs(glucoseLayout, inputOptions.parse({ input: 'grid', ...options }));

  it("resolves an attribute's name to the channel's time series, not to its last value", async () => {
    const glucoseSeries = { hours: Float64Array.of(0.5, 1.5), values: Float64Array.of(90, 180) };
    const emptySeries = { hours: new Float64Array(), values: new Float64Array() };
    const records = [
      { series: [glucoseSeries, emptySeries, emptySeries], staticFeatures: new Float64Array() },
    ];
    const { columns } = (await createGridInputs({ columns: ['glucose'] })).readFrame({
      layout: glucoseLayout,
      records,
    });
    assertClose(columns[0].values, [5, 10]);
    await assert.rejects(createGridInputs({ columns: ['auxiliary'] }), /only the cohort's `features`/);
    await assert.rejects(createGridInputs({ columns: ['rhythm'] }), /such as `rhythm=AF`/);
  });

  it('records the unit conversion of window statistics, which gradients require', async () => {
    const { columns } = await createGridInputs({
      input: 'statistics',
      columns: ['Glu|all|mean', 'Glu|all|count'],
    });
    assert.deepEqual(
      columns.map(({ scale }) => scale),
      [18, 1],
    );
  });
});

describe('a category with stray spaces or a ".0"', () => {
  const spellings = ['ICU   ', 'Surgery\u00a0A', '1.0', 'X'];
  let batch;
  before(async () => {
    const rows = spellings.map((ward, row) => `"${ward}",${row % 2}`);
    const options = { format: 'table', path: 'a.csv', outcome: { column: 'died' }, features: ['ward'] };
    batch = (await readTestCohort(options, { 'a.csv': ['ward,died', ...rows].join('\n') })).batch();
  });

  it("reaches a model in the file's text, without its padding", async () => {
    const body = `say(data.map(([ward]) => ${JSON.stringify(spellings.with(0, 'ICU'))}.indexOf(ward)))`;
    assertClose(await predictRisks(createCommandModel(body, { scale: 'points' }), batch), [0, 1, 2, 3]);
  });

  it('is matched by its normalized label in a formula', async () =>
    assertClose(
      await predictRisks({ kind: 'formula', scale: 'points', equation: 'ward == "ICU"' }, batch),
      [1, 0, 0, 0],
    ));
});
