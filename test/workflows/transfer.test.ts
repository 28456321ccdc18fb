import assert from 'node:assert/strict';
import { range } from 'd3-array';
import { selectTransferRows } from '#lib/cohort/transfer.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { createCohort } from '../audits/hourly/support.ts';
import { readReport } from '../report/support.ts';
import { runStudyCommand } from '../support/cli.ts';

function createExtract(size, seed, header = 'id,died,age,lactate') {
  const random = createRandomStream(seed);
  const rows = range(size).map((id) => [
    id,
    Number(random.uniform() < 0.3),
    20 + random.integer(70),
    random.uniform(),
  ]);
  return [header, ...rows].join('\n');
}

describe('models tested on another cohort', () => {
  let run;
  before(async () => {
    const features = { early: ['age', 'lactate'], whole: ['age', 'lactate'], other: ['Age', 'lact'] };
    const cohorts = Object.keys(features).map((name) => ({
      name,
      format: 'table',
      path: `${name}.csv`,
      id: 'id',
      outcome: { column: 'died' },
      features: features[name],
    }));
    const vendor = {
      name: 'vendor',
      kind: 'formula',
      scale: 'points',
      equation: 'age',
      threshold: 60,
      independent: true,
    };
    run = await runStudyCommand(
      {
        instances: 1,
        evaluation: { resamples: 100 },
        models: ['naive-bayes', vendor],
        policy: [{ metric: 'auroc', min: 0.01, model: 'vendor' }],
        matrix: {
          cohorts: cohorts.map((cohort) => ({ ...cohort, attributes: { age: cohort.features[0] } })),
          transfer: true,
        },
      },
      {
        files: {
          'early.csv': createExtract(600, 1),
          'whole.csv': createExtract(900, 1),
          'other.csv': createExtract(900, 2, 'id,died,Age,lact'),
        },
      },
    );
  });
  const queryRecordIds = async (cohort, variant, isTestSplit) =>
    (
      await run.query(`SELECT record FROM predictions WHERE model = 'naive-bayes' AND cohort = '${cohort}'
        AND variant = '${variant}' AND (split = 'test') = ${isTestSplit} ORDER BY record`)
    ).map(({ record }) => record);

  it('never meet a patient that they learned from', async () => {
    const [trainingIds, testIds] = [
      await queryRecordIds('early', 'default', false),
      await queryRecordIds('whole', 'default', true),
    ];
    const unseen = testIds.filter((record) => !trainingIds.includes(record));
    assert.ok(unseen.length < 0.6 * testIds.length);
    assert.deepEqual(await queryRecordIds('whole', 'trained_on=early', true), unseen);
  });

  it('do meet other patients who merely have the same ids', async () => {
    const [transferIds, allIds] = [
      await queryRecordIds('other', 'trained_on=whole', true),
      await queryRecordIds('other', 'default', true),
    ];
    assert.ok(transferIds.length >= 0.97 * allIds.length);
  });

  it('have the inputs that the cohort lacks named on the first screen', () =>
    assert.match(readReport(run.out).getText('#summary'), /read them as missing: lact(ate)?\./));

  it("leave an imported model's rules to the cohort that imports it", async () =>
    assert.deepEqual(await run.query('SELECT variant, count(*) AS n FROM policy GROUP BY ALL'), [
      { variant: 'default', n: 3 },
    ]));

  it('must read a window of the same length', () => {
    const [short, long] = [24, 48].map((hours) => ({ cohort: createCohort([{}], ['heart-rate'], hours) }));
    assert.throws(() => selectTransferRows(short, long), /of 24 hours.*window of 48/);
  });
});
