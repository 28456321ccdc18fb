import assert from 'node:assert/strict';
import { join } from 'node:path';
import { readScoreLog } from '#lib/audits/hourly/read-log.ts';
import { scoreLogImporter } from '#lib/importers/score-log.ts';
import { createTempDirectory } from '../../support/helpers.ts';
import { createCohort, createSeries, readTestCohort } from './support.ts';

// Two stays are admitted at 22:00 in New York, on the day before each daylight saving transition of 2021.
const cohort = createCohort(
  ['2021-03-13T22:00-05:00', '2021-11-06T22:00-04:00', '2021-06-01T00:00Z'].map((time) => ({
    admitted: Date.parse(time),
  })),
);

function readLogLines(lines, options = {}) {
  const path = join(createTempDirectory({ 'log.csv': `${lines.join('\n')}\n` }), 'log.csv');
  return readScoreLog(cohort, scoreLogImporter.options.parse({ path, threshold: 0.5, ...options }));
}

describe('a log of scores', () => {
  const expected = [
    createSeries([
      [1, 0.25],
      [2.5, 0.75],
    ]),
    createSeries([[3, 0.5]]),
    undefined,
  ];
  // biome-ignore format: a table
  const formatVariants = [
    ['in order', ['record,time,score', 'stay-0,1,0.25', 'stay-0,2.5,0.75', 'stay-1,3,0.5']],
    ['in any order, with padded ids', ['Score,Record,Time', '0.75,stay-0 ,2.5', '0.5,stay-1,3', '0.25,stay-0,1']],
    ['with decimal commas', ['record;time;score', 'stay-0;1;0,25', 'stay-0;2,5;0,75', 'stay-1;3;0,5']],
    ['in hours and minutes', ['record,time,score', 'stay-0,1:00,0.25', 'stay-0,2:30,0.75', 'stay-1,3:00,0.5']],
['with custom column names and unit', ['id,t,p', 'stay-0,60,0.25', 'stay-0,150,0.75', 'stay-1,180,0.5'], { record: 'id', time: 't', score: 'p', time_unit: 'minutes' }],
    ['in UTC', ['record,time,score', 'stay-0,2021-03-14 04:00,0.25', 'stay-0,2021-03-14 05:30,0.75', 'stay-1,2021-11-07 05:00,0.5']],
  ];
  for (const [name, lines, options] of formatVariants)
    it(`is read ${name}`, async () => assert.deepEqual((await readLogLines(lines, options)).log, expected));

  it('includes a stay whose scores are all missing, as an empty series', async () => {
    const { log } = await readLogLines(['record,time,score', 'stay-0,1,0.25', 'stay-1,1,', 'stay-1,2,NA']);
    assert.deepEqual(log, [createSeries([[1, 0.25]]), createSeries([]), undefined]);
  });

  it("rejects a spreadsheet's serial dates, which would be read as hours", () =>
    assert.rejects(
      readLogLines(['record,time,score', 'stay-0,44269.167,0.25', 'stay-1,44507.208,0.5']),
      /serial numbers for dates/,
    ));

  it('counts elapsed hours across a daylight saving transition', async () => {
    const local = [
      'stay-0,2021-03-14 01:00:00',
      'stay-0,2021-03-14 03:00:00',
      'stay-1,2021-11-07 00:00:00',
      'stay-1,2021-11-07 02:00:00',
    ];
    const withOffsets = [
      'stay-0,2021-03-14T01:00-05:00',
      'stay-0,2021-03-14T03:00-04:00',
      'stay-1,2021-11-07T00:00-04:00',
      'stay-1,2021-11-07T02:00-05:00',
    ];
    for (const rows of [local, withOffsets]) {
      const { log } = await readLogLines(['record,time,score', ...rows.map((row) => `${row},0.1`)], {
        time_zone: 'America/New_York',
      });
      assert.deepEqual(
        [[...log[0].hours], [...log[1].hours]],
        [
          [3, 4],
          [2, 5],
        ],
      );
    }
  });

  it('accounts for every row that it cannot use', async () => {
    const rows = [
      'stay-0,1,0.2',
      'stay-0,1,0.6',
      'stay-0,2,',
      'stay-0,NA,0.1',
      'other,1,0.9',
      'other,2,0.9',
      'stay-0,3',
    ];
    const { log, itemCounts } = await readLogLines(['record,time,score', ...rows], {
      unreadable: 'skip',
    });
    assert.deepEqual(log, [createSeries([[1, 0.6]]), undefined, undefined]);
    assert.deepEqual(itemCounts, {
      'log-rows-not-in-cohort': 2,
      'log-rows-without-time-or-score': 2,
      'log-rows-malformed': 1,
      'log-rows-at-a-repeated-time': 1,
    });
  });

  const validLines = Array.from({ length: 600 }, (_, hour) => `stay-0,${hour},0.1`);
  const invalidLogs = [
    [
      'non-numeric text in a late row of its scores',
      [...validLines, 'stay-0,600,SECRET'],
      /row 601.*not a number/,
    ],
    ['no id of the cohort', ['SECRET,1,0.1'], /none of these ids/],
    ['ids in another case', ['stay-1,1,0.1', 'STAY-0,1,0.1'], /case/],
    ['scores out of 100 and a threshold under 1', ['stay-0,1,45'], /outside 0 to 1/],
    ['probabilities and a threshold out of 100', ['stay-0,1,0.4'], /under 1/, { threshold: 40 }],
    ['no rows', [], /no rows/],
  ];
  for (const [name, rows, message, options] of invalidLogs) {
    it(`is rejected with ${name}`, () =>
      assert.rejects(readLogLines(['record,time,score', ...rows], options), (error) => {
        assert.equal(error.name, 'InputError');
        assert.match(error.message, message);
        return !/SECRET|stay-\d/i.test(error.message);
      }));
  }
});

describe('the physionet-2019 format', () => {
  const header =
    'HR|O2Sat|Temp|SBP|MAP|DBP|Resp|EtCO2|BaseExcess|HCO3|FiO2|pH|PaCO2|SaO2|AST|BUN|Alkalinephos|Calcium|Chloride|Creatinine|' +
    'Bilirubin_direct|Glucose|Lactate|Magnesium|Phosphate|Potassium|Bilirubin_total|TroponinI|Hct|Hgb|PTT|WBC|Fibrinogen|Platelets|' +
    'Age|Gender|Unit1|Unit2|HospAdmTime|ICULOS|SepsisLabel';
  const formatStayFile = (...rows) =>
    [
      header,
      ...rows.map(([hour, rate, label]) => `${rate}${'|NaN'.repeat(33)}|61|1|0|1|-5.5|${hour}|${label}`),
    ].join('\n');

  it('names a record by its file, times it by ICULOS, and puts onset six hours after the label', async () => {
    const path = createTempDirectory({
      'training_setA/p000007.psv': formatStayFile([3, 80, 0], [4, 'NaN', 1], [5, 120, 1]),
      'training_setA/p000002.psv': formatStayFile([1, 70, 0], [2, 71, 0]),
      'training_setA/p000009.psv': formatStayFile([1, 70, 'NaN']),
    });
    const physionetCohort = await readTestCohort({ format: 'physionet-2019', path, whole_window: false });
    assert.deepEqual(physionetCohort.ids, ['p000002', 'p000007']);
    assert.deepEqual(
      [...physionetCohort.outcomes.sepsis.hour, ...physionetCohort.stayHours],
      [Number.NaN, 10, 2, 5],
    );
    const [{ series, staticFeatures }] = physionetCohort.batch([1]).records;
    assert.deepEqual(
      series[physionetCohort.layout.channels.findIndex(({ name }) => name === 'heart-rate')],
      createSeries([
        [3, 80],
        [5, 120],
      ]),
    );
    assert.deepEqual([...staticFeatures], [61, 1, 1, 5.5]);
  });
});
