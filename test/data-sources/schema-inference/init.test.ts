import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { createRandomStream } from '#lib/statistics/random.ts';
import { createStarterStudy } from '#lib/study/starter.ts';
import { assertInputError, readTestCohort } from '../../io/support.ts';
import { runCrashcart } from '../../support/cli.ts';
import { createTempDirectory } from '../../support/helpers.ts';

const random = createRandomStream('init');
const formatRows = (count, formatRow) =>
  `${Array.from({ length: count }, (_, index) => formatRow(index))
    .flat()
    .join('\n')}\n`;
const formatDay = (index) => `2021-03-${String(1 + (index % 28)).padStart(2, '0')}`;

const stays = `Encounter ID,MRN,Admit date,Age,Temp,Glucose (mmol/L),"Ward: #1, ""A""",LOS,Went to,Bill,Status\n${formatRows(
  200,
  (index) => {
    const died = index % 4 === 0;
    return [
      `E${index}`,
      `P${index % 150}`,
      formatDay(index),
      index % 50 === 1 ? '> 89' : 40 + random.integer(45),
      (98.6 + random.normal()).toFixed(1),
      (5 + 3 * random.uniform()).toFixed(1),
      ['North', 'South'][random.integer(2)],
      random.integer(9),
      died && index % 16 === 0 ? 'Basement' : 'Upstairs',
      (died ? 900 : 100) + random.integer(99),
      died ? 'Expired' : 'Alive',
    ].join();
  },
)}`;

async function inferStudy(files, dataPath, hints) {
  const directory = createTempDirectory(files);
  const text = await createStarterStudy(join(directory, dataPath), directory, hints);
  return { text, ...parse(text) };
}

describe('a starter study', () => {
  it('infers the roles, attributes and units of a table, and omits columns with target leakage', async () => {
    const { cohort, text, responsiveness } = await inferStudy({ 'stays.csv': stays }, 'stays.csv');
    assert.deepEqual(cohort, {
      format: 'table',
      path: 'stays.csv',
      id: 'Encounter ID',
      patient: 'MRN',
      time: 'Admit date',
      outcome: { column: 'Status', event: 'Expired' },
      features: ['Age', 'Temp', 'Glucose (mmol/L)', 'Ward: #1, "A"'],
      attributes: { age: 'Age', temperature: 'Temp', glucose: 'Glucose (mmol/L)' },
      columns: {
        Temp: { unit: '°F' },
        'Glucose (mmol/L)': { unit: 'mmol/L' },
      },
    });
    assert.match(text, /"LOS": by its name.*\n.*"Went to": on its own.*\n.*"Bill": on its own/);
    assert.deepEqual(responsiveness, {});
    assert.equal((await readTestCohort(cohort, { 'stays.csv': stays })).size, 200);
  });

  it('proposes missing-value codes that lie apart from the other values, and keeps codes as text', async () => {
    const formatRow = (row) =>
      [
        row % 9 ? 40 + (row % 31) : -1,
        row % 7 ? row % 13 : 999,
        (row % 11) - 5,
        (row % 3) - 1,
        `0${41 + (row % 5)}`,
        Number(row % 4 === 0),
      ].join();
    const { cohort } = await inferStudy(
      { 'a.csv': `severity,visits,balance,trend,dx,died\n${formatRows(200, formatRow)}` },
      'a.csv',
    );
    assert.deepEqual(cohort.columns, {
      severity: { missing: [-1] },
      visits: { missing: [999] },
      dx: { type: 'category' },
    });
  });

  it('joins long and wide measurements to their outcomes', async () => {
    const files = {
      'data/outcomes.csv': `stay,survived\n${formatRows(12, (stay) => `${stay},${stay % 3 > 0}`)}`,
      'data/labs.csv': `stay,minute,test,result,unit\n${formatRows(24, (row) => `${row % 12},${row},Creatinine,${80 + row},umol/L`)}`,
      'data/vitals.tsv': `stay\thour\tHR\n${formatRows(24, (row) => `${row % 12}\t${row}\t${70 + row}`)}`,
    };
    const { cohort } = await inferStudy(files, 'data');
    assert.deepEqual(cohort.attributes, { creatinine: 'Creatinine', 'heart-rate': 'HR' });
    const loadedCohort = await readTestCohort(cohort, files);
    assert.deepEqual([...loadedCohort.labels.slice(0, 3)], [1, 0, 0]);
    const [creatinine, heartRate] = loadedCohort.batch([0]).records[0].series;
    assert.deepEqual(
      [[...creatinine.hours], creatinine.values[0], [...heartRate.values]],
      [[0, 0.2], 0.90496, [70, 82]],
    );
  });

  it("infers the outcome's time from a date column that only events have, and excludes events inside the window", async () => {
    const files = {
      'data/stays.csv': `id,admitted,deteriorated,called\n${formatRows(60, (id) =>
        id % 2 ? `${id},2021-03-01 08:00,0,` : `${id},2021-03-01 08:00,1,2021-03-0${id % 4 ? 2 : 5} 09:00`,
      )}`,
      'data/vitals.csv': `id,hour,HR\n${formatRows(60, (id) => `${id},1,${70 + (id % 31)}`)}`,
    };
    const { cohort } = await inferStudy(files, 'data');
    assert.equal(cohort.outcome.time, 'called');
    assert.equal(
      (await (await readTestCohort(cohort, files)).readExclusions()).flow['Event in the first 48 hours'],
      45,
    );
  });

  it('names the option for each setting that it cannot infer, and accepts that option', async () => {
    const files = { 'a.csv': 'admitted,age,result\n03/04/2021,50,2\n05/06/2021,60,1\n' };
    await assertInputError(inferStudy(files, 'a.csv'), /--outcome/);
    await assertInputError(inferStudy(files, 'a.csv', { outcome: 'result' }), /--event/);
    await assertInputError(inferStudy(files, 'a.csv', { outcome: 'result', event: '2' }), /date_order/);
    const directory = createTempDirectory(files);
    const args = ['init', 'a.csv', '--outcome', 'result', '--event', '2', '--set', 'date_order=day-first'];
    assert.equal((await runCrashcart(directory, ...args)).status, 0);
    const studyText = readFileSync(join(directory, 'study.yaml'), 'utf8');
    assert.equal((await readTestCohort(parse(studyText).cohort, files)).admitted[0], Date.UTC(2021, 3, 3));

    const secondRun = await runCrashcart(directory, 'init', 'a.csv');
    assert.deepEqual([secondRun.status, readFileSync(join(directory, 'study.yaml'), 'utf8')], [2, studyText]);
    assert.match(secondRun.stderr, /already exists/);
  });
});
