// Starter studies for the layouts of published exports. All rows are synthetic.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { range } from 'd3-array';
import { parse } from 'yaml';
import { isLeakageColumnName } from '#lib/data-sources/schema-inference/infer-outcome.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { createStarterStudy } from '#lib/study/starter.ts';
import { readTestCohort } from '../../io/support.ts';
import { createTempDirectory } from '../../support/helpers.ts';

const random = createRandomStream('exports');
const toCsv = (headers, getRow) =>
  `${[headers, range(60).map((index) => getRow(index).join())].flat().join('\n')}\n`;
const drawAge = () => 40 + random.integer(45);

async function inferCohort(files, dataPath = 'a.csv') {
  const directory = createTempDirectory(files);
  const ignoredFiles = [];
  const text = await createStarterStudy(join(directory, dataPath), directory, {}, (file) =>
    ignoredFiles.push(file),
  );
  return { cohort: parse(text).cohort, text, ignoredFiles };
}

describe('a starter study of an export', () => {
  it('omits totals of the stay, but not those of earlier stays', () => {
    const laterNames = [
      'hospdead',
      'slos',
      'totcst',
      'TOTCHG',
      'total_charges',
      'icu_days',
      'Ventilator days',
      'surv2m',
      'DFS_MONTHS',
    ];
    const earlierNames = ['prior_icu_days', 'costal_pain', 'glos', 'age_days', 'osmolality', 'hday'];
    assert.deepEqual([...laterNames, ...earlierNames].filter(isLeakageColumnName), laterNames);
  });

  it("maps SUPPORT2's names, and pairs death with its time", async () => {
    const text = toCsv('age,death,d.time,hospdead,hrt,crea', (index) => [
      drawAge(),
      index % 2,
      10 * index,
      index % 4 === 1,
      60 + index,
      1 + index / 50,
    ]);
    const { cohort } = await inferCohort({ 'a.csv': text });
    assert.deepEqual(cohort.outcome, {
      column: 'death',
      event: '1',
      time: 'd.time',
      time_unit: 'days',
      horizon: 365,
    });
    assert.deepEqual(cohort.attributes, { age: 'age', 'heart-rate': 'hrt', creatinine: 'crea' });
  });

  const cBioPortalHeaders = {
    'Overall Survival (Months)':
      'Relapse Free Status (Months),Relapse Free Status,Overall Survival (Months),Overall Survival Status,Neoplasm Histologic Grade,Lymph nodes examined positive',
    OS_MONTHS: [
      '#Relapse,Relapse,Survival,Status,Grade,Nodes',
      '#NUMBER,STRING,NUMBER,STRING,NUMBER,NUMBER',
      '#1,1,1,1,1,1',
      'RFS_MONTHS,RFS_STATUS,OS_MONTHS,OS_STATUS,GRADE,LYMPH_NODES_EXAMINED_POSITIVE',
    ],
  };
  for (const [time, headers] of Object.entries(cBioPortalHeaders))
    it(`takes overall survival and ${time} from cBioPortal`, async () => {
      const text = toCsv(headers, (index) => [
        index,
        index % 3 ? '0:Not Recurred' : '1:Recurred',
        2 * index,
        index % 2 ? '0:LIVING' : '1:DECEASED',
        1 + random.integer(3),
        random.integer(9),
      ]);
      const { outcome, attributes, features } = (await inferCohort({ 'a.csv': text })).cohort;
      assert.deepEqual([outcome.event, outcome.time, outcome.horizon], ['1:DECEASED', time, 60]);
      assert.deepEqual([Object.keys(attributes), features.length], [['grade', 'positive-nodes'], 2]);
    });

  it("reads TCGA's three header rows, missing-value codes and two time columns", async () => {
    const headers = [
      'barcode,age_at_dx,vital_status,death_days_to,last_contact_days_to',
      'barcode,age_at_diagnosis,vital_status,days_to_death,days_to_last_followup',
      'CDE_ID:1,CDE_ID:2,CDE_ID:3,CDE_ID:4,CDE_ID:',
    ];
    const files = {
      'a.csv': toCsv(headers, (index) => [
        `X${index}`,
        index ? drawAge() : '[Not Available]',
        ...(index % 2
          ? ['Dead', index < 40 ? 100 : 400, '[Not Available]']
          : ['Alive', '[Not Applicable]', 500 + index]),
      ]),
    };
    const { cohort } = await inferCohort(files);
    assert.deepEqual(
      [cohort.attributes, cohort.outcome.censoring_time],
      [{ age: 'age_at_dx' }, 'last_contact_days_to'],
    );
    const { labels } = await readTestCohort(cohort, files);
    assert.deepEqual([labels.length, labels.filter(Boolean).length], [60, 20]);
  });

  it('takes the names from the second header row if the first has duplicates', async () => {
    const files = {
      'a.csv': toCsv(['diagnosis,diagnosis,status', 'histology,age,status'], (index) => [
        index % 3,
        drawAge(),
        index % 2,
      ]),
    };
    const { cohort } = await inferCohort(files);
    assert.deepEqual(
      [cohort.features, (await readTestCohort(cohort, files)).size],
      [['histology', 'age'], 60],
    );
  });

  it('does not give death in hospital the follow-up of another outcome', async () => {
    const text = toCsv('age,hospital_death,survival_days', (index) => [drawAge(), index % 2, 20 * index]);
    assert.deepEqual((await inferCohort({ 'a.csv': text })).cohort.outcome, {
      column: 'hospital_death',
      event: '1',
    });
  });

  it('proposes a result time, and names the files that it ignores', async () => {
    const { cohort, text, ignoredFiles } = await inferCohort(
      {
        'data/stays.csv': toCsv('id,died,los_hours', (index) => [index, index % 2, 50 + index]),
        'data/labs.csv': toCsv('id,result_time,collected_time,test,result_value', (index) => [
          index,
          3,
          1,
          'Lactate',
          1 + index / 10,
        ]),
        'data/wards.csv': toCsv('ward,beds', (index) => [index, 20]),
        'data/vitals.json': '{}',
      },
      'data',
    );
    const { time, result_time, value } = cohort.measurements;
    assert.deepEqual(
      [time, result_time, value, cohort.end],
      ['collected_time', 'result_time', 'result_value', 'los_hours'],
    );
    assert.deepEqual(
      ignoredFiles.map((file) => file.split(':')[0]),
      ['wards.csv', 'vitals.json'],
    );
    assert.match(text, /# Ignored wards.csv: it has no record id/);
  });
});
