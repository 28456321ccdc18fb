import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { scoreStaysWithNews2 } from '#lib/audits/hourly/comparator.ts';
import { observeEpisodes, summarizeEpisodes } from '#lib/audits/hourly/episodes.ts';
import { selectScoredStays } from '#lib/audits/hourly/stays.ts';
import { createWindowCohort, sampleWindows } from '#lib/audits/hourly/training-windows.ts';
import { extractWindow, scoreThroughStays } from '#lib/audits/hourly/windows.ts';
import { news2Importer } from '#lib/importers/news2.ts';
import { createImportedPredictor } from '#lib/importers/predictor.ts';
import { hashValue } from '#lib/storage/hash.ts';
import { loadZones } from '#lib/test-cases/zones.ts';
import { createCohort, createSeries, prediction, readTestCohort } from './support.ts';

const createPredictor = (getRisk) => ({
  inputs: ['heart-rate', 'lactate'],
  threshold: 0.5,
  predict: async ({ records }) => ({ risk: Float64Array.from(records, getRisk) }),
});

const createHourlyPairs = (length, getValue) =>
  Array.from({ length }, (_, index) => [index + 1, getValue(index + 1)]);

describe('scoring through a stay', () => {
  it('never lets anything recorded later change a prediction', async () => {
    // The risk is a hash of the whole window, so it changes with any input.
    const hashingPredictor = createPredictor(({ series }) => {
      const inputs = series.map(({ hours, values }) => [[...hours], [...values]]);
      return Number.parseInt(hashValue(inputs).slice(0, 12), 16);
    });
    const createPairsArbitrary = (min, max) =>
      fc
        .array(fc.tuple(fc.integer({ min, max }), fc.integer({ min: 30, max: 200 })))
        .map((drawn) => drawn.map(([minute, value]) => [minute / 60, value]).sort(([a], [b]) => a - b));
    const createStayArbitrary = (now) => {
      const later = fc.integer({ min: 60 * now + 1, max: 3000 }).map((minute) => minute / 60);
      const future = fc.record(
        { end: later, event: later, after: createPairsArbitrary(60 * now + 1, 3000) },
        { requiredKeys: ['end', 'after'] },
      );
      return fc.tuple(fc.constant(now), createPairsArbitrary(0, 60 * now), future, future);
    };
    await fc.assert(
      fc.asyncProperty(
        fc.integer({ min: 1, max: 30 }).chain(createStayArbitrary),
        async ([now, past, ...futures]) => {
          const stays = futures.map(({ after, ...ending }) => ({
            ...ending,
            series: [[...past, ...after], [[50, 1]]],
          }));
          const log = await scoreThroughStays(
            hashingPredictor,
            createCohort(stays, ['heart-rate', 'lactate'], 6),
            [0, 1],
            1,
          );
          assert.equal(log[0].hours[now - 1], now);
          assert.deepEqual(log[0].values.slice(0, now), log[1].values.slice(0, now));
        },
      ),
      { numRuns: 200 },
    );
  });

  it('extracts the last hours, with the present at the end of the window', () => {
    const record = {
      series: [
        createSeries([
          [0, 1],
          [4, 2],
          [4.5, 3],
          [10, 4],
          [10.5, 5],
        ]),
      ],
      staticFeatures: [],
    };
    assert.deepEqual(extractWindow(record, 10, 6).series, [
      createSeries([
        [0.5, 3],
        [6, 4],
      ]),
    ]);
    assert.deepEqual(extractWindow(record, 2, 6).series, [createSeries([[4, 1]])]);
  });

  it('stops at the event, at discharge, and where the source stops measuring', async () => {
    const stays = [
      { event: 3, end: 9 },
      { end: 2.5 },
      { end: 500, series: [[[4.5, 80]]] },
      { series: [[[1.5, 80]]] },
    ];
    const log = await scoreThroughStays(
      createPredictor(() => 0),
      createCohort(stays, ['heart-rate']),
      [0, 1, 2, 3],
      1,
    );
    assert.deepEqual(
      log.map(({ hours }) => [...hours]),
      [
        [1, 2],
        [1, 2],
        [1, 2, 3, 4, 5],
        [1, 2],
      ],
    );
  });

  // A GCS total of 15, then two low components, then a total again.
  const mixedGcsSeries = [
    createHourlyPairs(30, () => 135),
    [
      [1, 15],
      [20, 15],
    ],
    [[10, 1]],
    [[10, 2]],
  ];
  const cohorts = {
    'synthetic stays': () => readTestCohort({ format: 'synthetic-icu', size: 40 }),
    'a GCS recorded as totals and as components': () =>
      createCohort(
        [{ end: 30, series: mixedGcsSeries }],
        ['heart-rate', 'gcs-total', 'gcs-eye', 'gcs-motor'],
      ),
  };
  for (const [name, createTestCohort] of Object.entries(cohorts))
    it(`gives the comparator the scores of the news2 kind on ${name}`, async () => {
      const cohort = await createTestCohort();
      const options = news2Importer.options.parse({});
      const predictor = createImportedPredictor(await news2Importer.open(options, cohort), options);
      const rows = [...cohort.ids.keys()];
      const { stays } = selectScoredStays(
        cohort,
        rows,
        await scoreThroughStays(predictor, cohort, rows, 1),
        prediction,
        48,
      );
      assert.ok(stays.some(({ values }) => values.some((total) => total >= 6)));
      assert.deepEqual(
        scoreStaysWithNews2(cohort, stays, 1).map(({ values }) => values),
        stays.map(({ values }) => values),
      );
    });
});

describe('training windows', () => {
  const stays = Array.from({ length: 60 }, (_, row) => ({
    ...(row % 10 === 0 && { event: 40 }),
    end: 50,
    series: [createHourlyPairs(50, (hour) => 100 * row + hour)],
  }));
  const cohort = createCohort(stays, ['heart-rate']);
  const createRowRange = (first) => Int32Array.from({ length: 20 }, (_, index) => first + index);
  const patients = { train: createRowRange(0), validation: createRowRange(20), test: createRowRange(40) };

  it('keep each patient in one split, and are labeled by the horizon', () => {
    const { windows, split } = sampleWindows(cohort, patients, { ...prediction, windows: 200, seed: 1 });
    const windowCohort = createWindowCohort(cohort, windows);
    for (const name of ['train', 'validation']) {
      assert.equal(split[name].length, 200);
      windowCohort.batch(split[name]).records.forEach(({ series: [{ values }] }, index) => {
        const [row, hour] = [Math.floor(values.at(-1) / 100), values.at(-1) % 100];
        assert.ok(patients[name].includes(row));
        assert.equal(windowCohort.patients[split[name][index]], row);
        assert.equal(windowCohort.labels[split[name][index]], Number(row % 10 === 0 && hour >= 28));
        assert.ok(row % 10 !== 0 || hour < 40);
      });
    }
    const countPositives = (name) => split[name].filter((window) => windowCohort.labels[window]).length;
    assert.equal(countPositives('train'), 24);
    assert.ok(countPositives('validation') < 12, 'validation keeps the true rate');
  });

  it('are rejected when no event is within the horizon of a window', () => {
    const lateEventCohort = createCohort(
      stays.map((stay) => ({ ...stay, ...(stay.event && { event: 900 }) })),
      ['heart-rate'],
    );
    assert.throws(() => sampleWindows(lateEventCohort, patients, { ...prediction, seed: 1 }), {
      name: 'InputError',
    });
  });
});

describe('the observed suite', () => {
  const rate = createHourlyPairs(40, (hour) => ([20, 21, 23].includes(hour) ? 150 : 70));
  const pressure = createHourlyPairs(40, (hour) => (hour === 8 ? 80 : 120));

  async function summarizeZones(getRisk, series = [rate, pressure]) {
    const cohort = createCohort([{ end: 40, series }], ['heart-rate', 'systolic-pressure']);
    const log = await scoreThroughStays(createPredictor(getRisk), cohort, [0], 1);
    const zoneEpisodes = observeEpisodes(
      cohort,
      selectScoredStays(cohort, [0], log, prediction).stays,
      loadZones(),
      0.5,
      prediction,
    );
    const rows = zoneEpisodes.map(summarizeEpisodes);
    return Object.fromEntries(rows.map((row) => [`${row.attribute} ${row.zone}`, row]));
  }
  const listCounts = ({ episodes, alerted, median_hours, matched, rose, controls_alerted, caught }) => [
    episodes,
    alerted,
    median_hours,
    matched,
    rose,
    controls_alerted,
    caught,
  ];

  it('detects a response to one vital after an hour, and no response to another', async () => {
    const zones = await summarizeZones(({ series: [{ values }] }) => Number(values.at(-2) > 130));
    assert.deepEqual(listCounts(zones['heart-rate critical-high']), [1, 1, 1, 1, 1, 0, 1]);
    assert.deepEqual(listCounts(zones['systolic-pressure critical-low']), [1, 0, null, 1, 0, 0, 0]);
    assert.equal(zones['heart-rate critical-low'].episodes, 0);
  });

  it('counts no episode as caught for a model that always alerts', async () => {
    assert.deepEqual(
      listCounts((await summarizeZones(() => 1))['heart-rate critical-high']),
      [1, 1, 0, 1, 0, 1, 0],
    );
  });

  it('has no control in a stay that always has a critical value', async () => {
    const zones = await summarizeZones(() => 1, [rate, createHourlyPairs(40, () => 80)]);
    assert.deepEqual(listCounts(zones['heart-rate critical-high']), [1, 1, 0, 0, 0, 0, 0]);
  });
});
