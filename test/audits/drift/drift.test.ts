import assert from 'node:assert/strict';
import { computePsi, profileInputs } from '#lib/audits/drift/drift.ts';
import { computeChanges } from '#lib/policy/change.ts';
import { assertClose } from '../../support/helpers.ts';

const createBatch = (wards, rows) => ({
  layout: {
    hours: 0,
    channels: [],
    staticFeatures: [
      { name: 'age', input: true },
      { name: 'ward', input: true, categories: wards.map((label) => ({ label })) },
    ],
  },
  records: rows.map(([age, ward]) => ({
    series: [],
    staticFeatures: Float64Array.of(age, wards.indexOf(ward)),
  })),
});
const getMetricValue = ({ metrics }, variable, name) =>
  metrics.find((row) => row.variable === variable && row.metric === name).value;

describe('input drift', () => {
  const rows = Array.from({ length: 1000 }, (_, row) => [row % 100, row % 2 ? 'surgical' : 'medical']);
  const baseline = profileInputs(createBatch(['medical', 'surgical'], rows));

  it('is the population stability index', () => {
    assertClose(computePsi([5e6, 5e6], [8e6, 2e6]), 0.3 * Math.log(1.6) - 0.3 * Math.log(0.4), 1e-6);
  });

  it('is 0 for the same patients, however their categories are numbered', () => {
    const reordered = profileInputs(createBatch(['surgical', 'medical'], rows.toReversed()), baseline.bins);
    assertClose(
      ['age', 'ward'].map((variable) => getMetricValue(reordered, variable, 'input-drift')),
      [0, 0],
    );
  });

  const createAgeBatch = (getAge) =>
    createBatch(
      ['medical'],
      rows.map((_, row) => [getAge(row), 'medical']),
    );

  it('detects a decrease from a value that nearly every record had', () => {
    const { bins } = profileInputs(createAgeBatch((row) => (row < 920 ? 15 : 14)));
    assertClose(
      getMetricValue(
        profileInputs(
          createAgeBatch(() => 3),
          bins,
        ),
        'age',
        'input-drift',
      ),
      computePsi([80, 920, 0], [1000, 0, 0]),
    );
  });

  it('uses the deciles of a later baseline', () => {
    const later = profileInputs(
      createAgeBatch((row) => 1000 + row),
      baseline.bins,
    );
    assertClose(
      getMetricValue(
        profileInputs(
          createAgeBatch((row) => 3000 + row),
          later.bins,
        ),
        'age',
        'input-drift',
      ),
      computePsi(Array(10).fill(100), [...Array(9).fill(0), 1000]),
    );
  });

  it('includes a variable that only an imported model reads, and bins a categorical channel by label', () => {
    const createRhythmBatch = (labels, getCategoryIndex) => ({
      layout: {
        hours: 2,
        staticFeatures: [],
        channels: [{ name: 'rhythm', input: false, categories: labels.map((label) => ({ label })) }],
      },
      records: rows.map((_, row) => ({
        series: [{ hours: Float64Array.of(1), values: Float64Array.of(getCategoryIndex(row)) }],
      })),
    });
    const { bins } = profileInputs(
      createRhythmBatch(['AF', 'sinus'], (row) => row % 2),
      undefined,
      ['rhythm'],
    );
    const computeDrift = (batch) =>
      getMetricValue(profileInputs(batch, bins, ['rhythm']), 'rhythm', 'input-drift');
    assert.ok(
      computeDrift(createRhythmBatch(['AF', 'flutter', 'sinus'], (row) => (row ? 2 * (row % 2) : 1))) < 0.01,
    );
    assert.ok(computeDrift(createRhythmBatch(['AF', 'VT'], (row) => row % 2)) > 1);
  });

  it('attributes a shift, a new category and missing values to the correct variables', () => {
    const changed = rows.map(([age, ward], row) => [
      row < 250 ? Number.NaN : age + 50,
      ward === 'medical' ? 'cardiac' : ward,
    ]);
    const current = profileInputs(createBatch(['cardiac', 'surgical'], changed), baseline.bins);
    assert.ok(
      getMetricValue(current, 'age', 'input-drift') > 1 && getMetricValue(current, 'ward', 'input-drift') > 1,
    );
    assertClose(
      ['age', 'ward'].map((variable) => getMetricValue(current, variable, 'missing-share')),
      [0.25, 0],
    );
  });
});

describe('change from the baseline', () => {
  const createEstimate = (value, lower, upper) => ({
    model: 'a',
    scope: '',
    value,
    lower,
    upper,
    records: 500,
  });

  it("adds the two audits' errors in quadrature", () => {
    const [{ value, lower, upper }] = computeChanges(
      [createEstimate(0.8, 0.77, 0.83)],
      [createEstimate(0.7, 0.66, 0.74)],
    );
    assertClose([value, lower, upper], [-0.1, -0.15, -0.05]);
  });

  it('cannot be computed between synthetic cases and real episodes', () => {
    const [{ value, reason }] = computeChanges(
      [{ ...createEstimate(0.9, 0.8, 1), basis: 'synthetic cases' }],
      [{ ...createEstimate(0.3, 0.2, 0.4), basis: 'real episodes' }],
    );
    assert.equal(value, null);
    assert.match(reason, /real episodes, and the baseline's on synthetic cases/);
  });

  it('cannot be computed where the baseline lacks the result', () => {
    assert.equal(computeChanges([], [createEstimate(0.7, 0.6, 0.8)])[0].value, null);
  });
});
