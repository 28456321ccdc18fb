import assert from 'node:assert/strict';
import { join } from 'node:path';
import { scoreThroughStays } from '#lib/audits/hourly/windows.ts';
import { loadCohort } from '#lib/cohort/load.ts';
import { toRawBatch } from '#lib/cohort/raw-values.ts';
import { describeFeed, importedInputsTable } from '#lib/importers/feed.ts';
import { createModelInputs } from '#lib/importers/inputs.ts';
import { openImport } from '#lib/importers/stored-import.ts';
import { loadFeedSection } from '#lib/report/sections/feed.ts';
import { getArtifactPath } from '#lib/storage/artifacts.ts';
import { readTable } from '#lib/storage/tables.ts';
import { openWorkspace } from '#lib/storage/workspace.ts';
import { createRecordBuilderFactory } from '#lib/test-cases/generate.ts';
import { createConstantSeries } from '#lib/test-cases/record-accessor.ts';
import { splitFile } from '../../activities/inputs.ts';
import { checkStudy } from '../../client/check.ts';
import { getStaticValues, readTestCohort } from '../io/support.ts';
import { assertClose, createTempDirectory, readFixture } from '../support/helpers.ts';
import {
  assertInputError,
  createCommandModel,
  predictRisks,
  readModelFixtures,
  withModel,
} from './support.ts';

/** Checks a study of one imported `model` on `csv`, and returns its scores, its feed and the cohort. */
async function checkImport(csv, cohortOptions, model, files = {}) {
  const study = {
    name: 'test',
    cohort: { format: 'table', path: 'a.csv', outcome: { column: 'died' }, ...cohortOptions },
    models: [model === 'news2' ? model : { threshold: 0.5, independent: true, ...model }],
  };
  const directory = createTempDirectory({ ...files, 'a.csv': csv, 'study.json': JSON.stringify(study) });
  const workspace = join(directory, 'workspace');
  const { tasks } = await checkStudy(join(directory, 'study.json'), { workspace });
  const getDirectory = async (name) =>
    getArtifactPath(
      await openWorkspace(workspace),
      tasks.find(({ activityName }) => activityName === name).key,
    );
  const [cohort, importDirectory] = [
    await loadCohort(await getDirectory('readCohort')),
    await getDirectory('importModel'),
  ];
  const predictor = await openImport(importDirectory);
  const { risk } = await predictor.predict(cohort.batch((await splitFile.read(importDirectory)).test));
  await predictor.close?.();
  return { cohort, risk: [...risk], feed: await readTable(importDirectory, importedInputsTable) };
}

/** Returns 60 records that cycle through `rows`. */
const createCsv = (header, rows) =>
  `${header},died\n${Array.from({ length: 60 }, (_, row) => `${rows[row % rows.length]},${Number(row % 7 < 3)}`).join('\n')}\n`;
const createPointsFormula = (equation, options) => ({
  kind: 'formula',
  scale: 'points',
  equation,
  ...options,
});

const listFindingTexts = async (feed) =>
  (
    await loadFeedSection({
      readTable: async () => feed.map((row) => ({ ...row, model: 'vendor' })),
      getAnchorId: String,
    })
  ).findings.map(({ text }) => text);

describe("an imported model's values", () => {
  const csv = createCsv('glucose', [25, 110, 9999, 140, -1]);
  const cohortOptions = { features: ['glucose'], attributes: { glucose: 'glucose' }, missing: [-1] };

  it('are neither clamped nor blanked, while those of trained models are', async () => {
    const { cohort, risk, feed } = await checkImport(
      csv,
      cohortOptions,
      createPointsFormula('glucose', { missing: 0 }),
    );
    assert.deepEqual(risk.slice(0, 5), [25, 110, 9999, 140, 0]);
    assert.deepEqual(getStaticValues(cohort.batch(), 'glucose').slice(0, 5), [33, 110, null, 140, null]);
    assert.deepEqual(feed, [
      { variable: 'glucose', records: 60, measured: 48, implausible: 24, unscored: 0 },
    ]);
    assert.match(
      (await listFindingTexts(feed)).join(),
      /values of glucose that are outside the plausible range/,
    );
  });

  it('are cleaned if the model sets `clean`', async () => {
    const { risk } = await checkImport(
      csv,
      cohortOptions,
      createPointsFormula('glucose', { missing: 0, clean: true }),
    );
    assert.deepEqual(risk.slice(0, 5), [33, 110, 0, 140, 0]);
  });

  describe('in a time series', () => {
    let cohort;
    before(async () => {
      cohort = await readTestCohort(
        {
          format: 'events',
          path: 'stays.csv',
          id: 'id',
          end: 'hours',
          outcome: { column: 'died' },
          window: 2,
          measurements: { path: 'vitals.csv', time: 'hour' },
          features: ['temp', 'cost', 'age'],
          attributes: { temperature: 'temp', age: 'age' },
          columns: { temp: { unit: '°F' } },
        },
        {
          'stays.csv': 'id,hours,age,died\na,3,999,0\nb,3,50,1\n',
          'vitals.csv':
            'id,hour,temp,cost\na,1,98.7,20000053\na,2,0,0.1\na,3,70,1\nb,1,99.1,2\nb,2,97.3,2\nb,3,98,2\n',
        },
      );
    });
    const readColumns = async (input, columns) =>
      (await createModelInputs(cohort.layout, { input, columns, codes: {} }))
        .readFrame(toRawBatch(cohort.batch([0])))
        .columns.map(({ values }) => [...values]);

    it('are exact in a grid and in window statistics', async () => {
      assert.deepEqual(await readColumns('grid', ['temp', 'cost', 'age']), [
        [98.7, 0],
        [20000053, 0.1],
        [999, 999],
      ]);
      assert.deepEqual(await readColumns('statistics', ['temp|all|min', 'temp|all|max', 'cost|all|max']), [
        [0],
        [98.7],
        [20000053],
      ]);
    });

    it('are unchanged at each hour of a stay', async () => {
      const [log] = await withModel(createPointsFormula('temp'), cohort, (predictor) =>
        scoreThroughStays(predictor, cohort, [0], 1),
      );
      assert.deepEqual([...log.values].slice(0, 2), [98.7, 0]);
    });

    it('are unchanged in a test case, except for the attribute that it sets', async () => {
      const { layout, records } = cohort.batch([0]);
      const buildRecord = createRecordBuilderFactory({
        layout,
        unmeasuredVariables: [],
        site: 'breast',
        coherent: true,
      })(records[0]);
      const batch = { layout, records: [buildRecord({ temperature: createConstantSeries(40) })] };
      assert.deepEqual([...(await predictRisks(createPointsFormula('age + temp'), batch))], [999 + 104]);
    });
  });
});

describe("an imported model's declared inputs", () => {
  const { csv, risks } = readFixture('imported/categories.json');
  for (const [name, features] of [
    ['named', ['dose', 'smoking', 'dx', 'region']],
    ['matrix', ['dx', 'region', 'smoking']],
    ['imputed', ['dose', 'smoking', 'dx', 'region']],
  ]) {
    const path = `categories-${name}.onnx`;
    const scoreCsv = async (text) =>
      (await checkImport(text, { features }, { kind: 'onnx', path }, readModelFixtures(path))).risk;
    it(`decide codes, padding and missing values as in scikit-learn (${name})`, async () => {
      assertClose(await scoreCsv(csv), risks[name], 1e-5);
      assertClose(await scoreCsv(csv.replaceAll(',,', ',None,').replaceAll(', ', ',')), risks[name], 1e-5);
    });
  }

  it('keep apart the categories that an equation distinguishes', async () => {
    const equation = '(x == "NA") + 2 * (x == "a") + 4 * (x == "A") + 8 * (code == "07") + 16 * padded';
    const rows = ['NA,07,01', 'a,10,00', 'A,07,00'];
    const { risk } = await checkImport(
      createCsv('x,code,padded', rows),
      { features: ['x', 'code', 'padded'] },
      createPointsFormula(equation),
    );
    assert.deepEqual(risk.slice(0, 3), [25, 2, 12]);
  });

  it('include the texts under `codes`, but not a declared missing-value code', async () => {
    const model = createPointsFormula('x', { codes: { x: { '?': 1, 'N/A': 2, yes: 3 } }, missing: { x: 9 } });
    const { risk } = await checkImport(
      createCsv('x', ['?', 'N/A', 'yes']),
      { features: ['x'], missing: ['N/A'] },
      model,
    );
    assert.deepEqual(risk.slice(0, 3), [1, 9, 3]);
  });

  it('reach a command without padding', async () => {
    const model = createCommandModel("say(data.map(([sex]) => (sex === 'M' ? 0.6 : 0.1)))");
    const { risk } = await checkImport(
      createCsv('age,sex', ['50, M ', '60,\u00a0F']),
      { features: ['sex'] },
      model,
    );
    assert.deepEqual(risk.slice(0, 2), [0.6, 0.1]);
  });
});

describe('an input without values', () => {
  const csv = createCsv('hr,rr', ['80,', '135,NA']);
  const cohortOptions = {
    features: ['hr', 'rr'],
    attributes: { 'heart-rate': 'hr', 'respiratory-rate': 'rr' },
  };

  it('is an error, unless the model lists it as `unmeasured`', async () => {
    const model = createPointsFormula('hr + rr', { missing: 0 });
    await assertInputError(
      checkImport(csv, cohortOptions, model),
      /reads "rr", for which no record .*`unmeasured: \[rr\]`/,
    );
    const { feed } = await checkImport(csv, cohortOptions, { ...model, unmeasured: ['rr'] });
    assert.match((await listFindingTexts(feed)).join(), /no value of rr in any record/);
  });

  it('is counted in a re-audit', async () => {
    const cohort = await readTestCohort(
      { format: 'table', path: 'a.csv', outcome: { column: 'died' }, ...cohortOptions },
      { 'a.csv': csv },
    );
    assert.deepEqual(describeFeed({ inputs: ['rr'] }, {}, cohort, Int32Array.of(0, 1), { isReAudit: true }), [
      { variable: 'rr', records: 2, measured: 0, implausible: 0 },
    ]);
  });

  it('is a finding for NEWS2', async () => {
    const { risk, feed } = await checkImport(csv, cohortOptions, 'news2');
    assert.deepEqual(risk.slice(0, 2), [0, 3]);
    assert.match((await listFindingTexts(feed)).join(), /no value of .*respiratory.rate/);
  });

  it('leaves a record unscored and counted only if it has no other input', async () => {
    const options = { features: ['x', 'y'], missing: [-1] };
    const scoreCsv = createCsv('x,y', ['70,1', '-1,1', '40,1']);
    const { risk, feed } = await checkImport(scoreCsv, options, createPointsFormula('x'));
    assert.deepEqual([risk.length, feed[0].unscored], [40, 20]);
    assert.match((await listFindingTexts(feed)).join(), /gives no score/);
    await assertInputError(checkImport(scoreCsv, options, createPointsFormula('x + y')), /NaN/);
  });
});
