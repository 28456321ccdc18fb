import assert from 'node:assert/strict';
import { join } from 'node:path';
import { mean } from 'd3-array';
import { cohortLimits } from '#lib/cohort/limits.ts';
import { readUnlabeledRecords } from '#lib/data-sources/tabular/unlabeled.ts';
import { fitEncoder } from '#lib/features/encoders.ts';
import { assertInputError, getStaticValues, readTestCohort } from '../../io/support.ts';
import { assertClose, createTempDirectory } from '../../support/helpers.ts';

const getStaticRows = ({ records }) => records.map(({ staticFeatures }) => [...staticFeatures]);

describe('the table format', () => {
  const fileText = `encounter,person,start,temp,grade,site,status,months,aki,aki_at
007,p1,2021-01-01,100.4,Moderately differentiated; Grade II,A,Dead,10,yes,2021-01-02 12:00
7,p1,2021-01-02,98.6,G1,B,Alive,20,no,
8,p2,2021-01-03,-1,III,A,Dead,30,no,
9,p3,2021-01-04,212,G1,A,Dead,60,,
10,p4,2021-01-05,95,,B,Alive,70,no,
11,p5,2021-01-06,95,G1,B,,5,no,
`;
  const options = {
    format: 'table',
    path: 'a.csv',
    id: 'encounter',
    outcome: { column: 'status', event: 'Dead' },
    features: ['temp', 'grade'],
    attributes: { temperature: 'temp', grade: 'grade' },
    columns: { temp: { unit: '°F', missing: [-1] } },
  };
  const readWithOptions = (overrides, content = fileText) =>
    readTestCohort({ ...options, ...overrides }, { 'a.csv': content });
  let cohort;
  before(async () => {
    cohort = await readWithOptions({
      patient: 'person',
      time: 'start',
      keep: ['site'],
      outcomes: { aki: { column: 'aki', time: 'aki_at' } },
    });
  });

  it('reads ids, patients, dates and every outcome', () => {
    assert.deepEqual(cohort.ids, ['007', '7', '8', '9', '10']);
    assert.deepEqual([...cohort.patients], [0, 0, 1, 2, 3]);
    assert.deepEqual([...cohort.labels], [1, 0, 1, 1, 0]);
    assert.equal(cohort.admitted[1], Date.UTC(2021, 0, 2));
    assertClose(cohort.outcomes.aki.occurred, [1, 0, 0, Number.NaN, 0]);
    assert.equal(cohort.outcomes.aki.hour[0], 36);
  });

  it('converts units, parses grades as numbers and marks `keep` columns as non-inputs', () => {
    assert.deepEqual(getStaticValues(cohort.batch(), 'temp'), [38, 37, null, null, 35]);
    const [, grade, site] = cohort.layout.staticFeatures;
    assert.deepEqual(
      grade.categories.map(({ score }) => score),
      [1, 2, 3],
    );
    assert.equal(site.input, false);
  });

  it('gives the Kaplan–Meier rate under `censoring: exclude`', async () => {
    const { ids, labels, readExclusions } = await readWithOptions({
      censoring: 'exclude',
      outcome: { ...options.outcome, time: 'months', time_unit: 'months', horizon: 60 },
    });
    assert.deepEqual(
      [ids, [...labels]],
      [
        ['007', '8', '9', '10'],
        [1, 1, 0, 0],
      ],
    );
    const { flow, notes } = await readExclusions();
    assert.deepEqual(flow, {
      'Records in the source': 6,
      'Censored before 60 months': 5,
      'Outcome not known': 4,
    });
    // 1 − (4/5)(2/3)
    assert.match(notes, /50\.0% in this cohort, and 46\.7% by the Kaplan–Meier/);
  });

  it('ends a horizon in years on the anniversary', async () => {
    const rows = ['2018-05-31,1', '2018-06-01,1', '2018-06-01,0', '2018-05-31,0'].map(
      (row, index) => `${index},2013-06-01,${row}`,
    );
    const outcome = { column: 'died', time: 'seen', time_unit: 'years', horizon: 5 };
    const { labels } = await readTestCohort(
      { format: 'table', path: 'a.csv', time: 'start', outcome, features: ['age'] },
      { 'a.csv': ['age,start,seen,died', ...rows].join('\n') },
    );
    assert.deepEqual([...labels], [1, 0, 0]);
  });

  it("parses a file without outcomes like the cohort's file", async () => {
    const path = join(
      createTempDirectory({ 'b.csv': `${fileText.replace('status', 'other')}12,,,99,IV,,,,,\n` }),
      'b.csv',
    );
    const { batch, dropped } = await readUnlabeledRecords(path, cohort.layout, cohort.options);
    assert.deepEqual(getStaticRows(batch).slice(0, 5), getStaticRows(cohort.batch()));
    assert.deepEqual(
      dropped.map(({ reason }) => reason),
      ['Out of range, in "temp"', 'A category not seen in training, in "grade"'],
    );
  });

  const invalidInputs = {
    'undeclared Fahrenheit': [{ columns: {} }, /look like °F, not °C. Set `columns: \{ temp: \{ unit: °F/],
    'mixed units': [
      {},
      /some values of temperature look like °C/,
      fileText.replaceAll(',95,', ',37,').replace('212', '99'),
    ],
    'duplicate ids': [
      {},
      /row 3 below the header: this id is a duplicate of the one in row 2/,
      fileText.replace(/^[78],/gm, 'SECRET,'),
    ],
    'a third status': [{}, /"status", row 5 .*`no_event`/, fileText.replace('Alive,70', 'SECRET,70')],
    'an event that never occurs': [
      { outcome: { column: 'status', event: 'Died' } },
      /one class.*Set `event`/,
    ],
    'the outcome among the features': [{ features: ['temp', 'Status'] }, /reveals the outcome/],
    'an invalid grade': [{}, /"grade", row 3 .*values:/, fileText.replace(',III,', ',SECRET,')],
    'settings for a column not read': [{ columns: { tmp: { unit: '°F' } } }, /settings for "tmp"/],
    'a misspelt attribute': [{ attributes: { 'tumor-size': 'temp' } }, /is spelt tumour-size/],
    'free text as a feature': [
      { id: undefined, features: ['note'], attributes: {}, columns: {} },
      /"note" has 2,001 categories, and the limit is 2,000/,
      `note,status\n${Array.from({ length: 2001 }, (_, row) => `SECRET ${row},Dead\n`).join('')}`,
    ],
  };
  for (const [description, [overrides, pattern, content]] of Object.entries(invalidInputs)) {
    it(`rejects ${description}`, () => assertInputError(readWithOptions(overrides, content), pattern));
  }
});

describe('the events format', () => {
  const stays = `stay,start,end,age,died
01,2021-01-01 00:00,2021-01-05,70,1
02,2021-02-01 00:00,2021-02-05,50,0
03,2021-03-01 00:00,2021-03-01 02:00,60,1
04,2021-04-01 00:00,2021-04-05,40,0
05,,,40,0
`;
  const longCsv = `stay,at,item,value,unit
01,2021-01-01 02:00,Temp,100.4,°F
01,2021-01-01 00:30,temp,37,°C
01,2021-01-01 00:30,NA,140,mEq/L
01,2020-12-31 23:00,NA,130,mmol/L
01,2021-01-01 01:00,Note,stable,
01,2021-01-01 03:00,Temp,,°C
02,2021-02-01 04:00,Temp,36.5,
03,2021-03-01 01:00,Temp,36,°C
99,2021-02-01 04:00,Temp,36,°C
`;
  const wideCsv = 'stay,minute,temp,na\n01,120,38,\n01,30,37,140\n02,240,36.5,NA\n';
  const longFile = { path: 'long.csv', time: 'at', variable: 'item', value: 'value', unit: 'unit' };
  const readWithOptions = (overrides, content = longCsv) =>
    readTestCohort(
      {
        format: 'events',
        path: 'stays.csv',
        id: 'stay',
        time: 'start',
        end: 'end',
        window: 4,
        outcome: { column: 'died' },
        measurements: longFile,
        features: ['temp', 'na', 'age'],
        attributes: { temperature: 'temp', sodium: 'na' },
        ...overrides,
      },
      { 'stays.csv': stays, 'long.csv': content, 'wide.csv': wideCsv },
    );
  const formatSeries = ({ records }) =>
    records.map(({ series }) =>
      series.map(({ hours, values }) => [...hours].map((hour, index) => `${hour}h ${values[index]}`).join()),
    );
  const expected = [
    ['0.5h 37,2h 38', '0.5h 140'],
    ['4h 36.5', ''],
  ];

  it('rejects more measurements than the limit', async () => {
    const { observations } = cohortLimits;
    cohortLimits.observations = 5;
    try {
      await assertInputError(readWithOptions(), /has 6 observations, and the limit is 5/);
    } finally {
      cohortLimits.observations = observations;
    }
  });

  it('reads a long file, and counts every dropped row', async () => {
    const cohort = await readWithOptions({});
    assert.deepEqual(formatSeries(cohort.batch()), expected);
    assert.deepEqual(getStaticValues(cohort.batch(), 'age'), [70, 50]);
    const { flow, dropped } = await cohort.readExclusions();
    assert.deepEqual(Object.values(flow), [5, 4, 3, 2, 2]);
    assert.deepEqual(dropped, {
      'Belongs to no record': 1,
      'No value, or a code for none, in "temp"': 1,
      'A variable that the study does not list': 1,
    });
    const unlabeled = await readUnlabeledRecords(cohort.options.path.location, cohort.layout, cohort.options);
    assert.deepEqual(formatSeries(unlabeled.batch).slice(0, 2), expected);
  });

  it('reads the same series from a wide file', async () => {
    const cohort = await readWithOptions({
      measurements: { path: 'wide.csv', time: 'minute', time_unit: 'minutes' },
      missing: [120, '02'],
    });
    assert.deepEqual(formatSeries(cohort.batch()), expected);
  });

  it('rejects ids without their leading zeros, unknown units and variables that no file has', async () => {
    await assertInputError(readWithOptions({}, longCsv.replace(/^02/m, '2')), /row 7 .*leading zeros/);
    await assertInputError(
      readWithOptions({}, longCsv.replace('°F', 'SECRET')),
      /row 1 .*not a known unit of temperature/,
    );
    await assertInputError(readWithOptions({ keep: ['pulse'] }), /have "pulse"/);
  });
});

describe('the seer format', () => {
  const [cancerDeath, otherStatus] = [
    'Dead (attributable to this cancer dx)',
    'Alive or dead of other cause',
  ];
  const fileText = [
    'Patient ID|Site recode ICD-O-3/WHO 2008|Year of diagnosis|Age recode with single ages and 90+|CS tumor size (2004-2015)|Tumor Size Summary (2016+)|Regional nodes positive (1988+)|Grade Recode (thru 2017)|Histologic Type ICD-O-3|Radiation recode|Survival months|SEER cause-specific death classification|Vital status recode (study cutoff used)',
    `1|Breast|2005|45 years|022|Blank(s)|00|Well differentiated; Grade I|8500|Beam|0100|${otherStatus}|Alive`,
    `2|Breast|2006|90+ years|999|Blank(s)|98|Unknown|8520|None|0012|${cancerDeath}|Dead`,
    `2|Breast|2016|60 years|Blank(s)|989|12|Poorly differentiated; Grade III|8500|None|0060|${cancerDeath}|Dead`,
    `3|Breast|2007|70 years|991|Blank(s)|99|Unknown|8500|None|0030|${otherStatus}|Alive`,
    `4|Breast|2007|70 years|010|Blank(s)|01|Unknown|8500|None|Unknown|${cancerDeath}|Dead`,
    `5|Breast|2020|70 years|Blank(s)|010|01|Blank(s)|8500|None|0003|${cancerDeath}|Dead`,
    `6|Lung and Bronchus|2005|70 years|010|Blank(s)|01|Unknown|8140|None|0003|${cancerDeath}|Dead`,
  ]
    .join('\r\n')
    .replaceAll('|', '\t');
  const readWithOptions = (options) =>
    readTestCohort({ format: 'seer', path: 'export.txt', ...options }, { 'export.txt': fileText });

  it('decodes special codes, labels at five years and omits post-diagnosis columns', async () => {
    const cohort = await readWithOptions({ site: 'breast' });
    const batch = cohort.batch();
    assert.deepEqual(
      [[...cohort.labels], [...cohort.patients]],
      [
        [0, 1, 0],
        [0, 1, 1],
      ],
    );
    assert.deepEqual(getStaticValues(batch, 'Age recode with single ages and 90+'), [45, 90, 60]);
    assert.deepEqual(getStaticValues(batch, 'CS tumor size (2004-2015)'), [22, null, 989]);
    assert.deepEqual(getStaticValues(batch, 'Regional nodes positive (1988+) code'), [
      null,
      'none examined',
      null,
    ]);
    assert.deepEqual(getStaticValues(batch, 'Histologic Type ICD-O-3'), ['8500', '8520', '8500']);
    assert.doesNotMatch(
      cohort.layout.staticFeatures.map(({ name }) => name).join(),
      /Radiation|Survival|death|Patient/,
    );
    assert.deepEqual((await cohort.readExclusions()).flow, {
      'Records in the source': 7,
      'Not breast cancer': 6,
      'Diagnosed too late for 60 months of follow-up': 5,
      'Censored before 60 months': 4,
      'Outcome not known': 3,
    });
    const unlabeled = await readUnlabeledRecords(cohort.options.path.location, cohort.layout, cohort.options);
    assert.deepEqual(getStaticRows(unlabeled.batch).slice(0, 3), getStaticRows(batch));
  });

  it('counts a death from another cause as a non-event, which needs the vital status', async () => {
    const readExport = (text, options = {}) =>
      readTestCohort({ format: 'seer', path: 'a.txt', site: 'breast', ...options }, { 'a.txt': text });
    const otherCauseExport = fileText.replace(`0030\t${otherStatus}\tAlive`, `0030\t${otherStatus}\tDead`);
    assert.deepEqual([...(await readExport(otherCauseExport)).labels], [0, 1, 0, 0]);
    assert.deepEqual([...(await readExport(otherCauseExport, { censoring: 'exclude' })).labels], [0, 1, 0]);
    await assertInputError(
      readExport(fileText.replace('Vital status', 'Other')),
      /Export it with "Vital status recode"/,
    );
  });

  it('requires `site` if the export has several cancers', () =>
    assertInputError(readWithOptions({}), /Set `site`/));

  it('adds a note when it pools sites that `site` cannot select', async () => {
    const colorectalExport = fileText
      .replaceAll('\tBreast\t', '\tCecum\t')
      .replace('Lung and Bronchus', 'Rectum');
    const cohort = await readTestCohort({ format: 'seer', path: 'a.txt' }, { 'a.txt': colorectalExport });
    assert.match((await cohort.readExclusions()).notes, /several sites, which are pooled/);
  });

  it('takes the site from the primary site if there is no recode', async () => {
    let quadrant = 0;
    const labeledExport = fileText
      .replace(/Site recode ICD-O-3[^\t"]*/, 'Primary Site - labeled')
      .replaceAll('\tBreast\t', () => `\tC50.${quadrant++}-Breast\t`)
      .replace('Lung and Bronchus', 'C34.1-Upper lobe');
    const cohort = await readTestCohort(
      { format: 'seer', path: 'a.txt', site: 'breast' },
      { 'a.txt': labeledExport },
    );
    assert.equal((await cohort.readExclusions()).flow['Not breast cancer'], 6);
  });
});

describe('the synthetic cancer registry', () => {
  for (const [site, featureCount, largestT1] of [
    ['breast', 1418, 20],
    ['lung', 1314, 30],
  ]) {
    it(`gives ${site} cancer SEER's feature count, a true risk and stages that follow from size`, async () => {
      const cohort = await readTestCohort({ format: 'synthetic-cancer', site, size: 1500 });
      const batch = cohort.batch();
      const inputs = cohort.layout.staticFeatures.filter(({ input }) => input);
      assert.equal(
        inputs.reduce((sum, { categories }) => sum + (categories?.length ?? 1), 0),
        featureCount,
      );
      assert.ok(
        fitEncoder(batch, { shape: 'table', imputation: 'mean' }).columns.length > 0.9 * featureCount,
      );
      assertClose(mean(cohort.labels), mean(getStaticValues(batch, 'true-risk')), 0.025);
      assert.deepEqual(
        getStaticValues(batch, 't-stage').map((stage) => stage === 'T1'),
        getStaticValues(batch, 'tumour-size').map((size) => size <= largestT1),
      );
    });
  }
});

describe('a measurement without a unit', () => {
  it('gets the most frequent unit, counting all of its spellings', async () => {
    const cells = ['88,umol/L', '88,umol/L', '88,umol/L', '1,mg/dL', '1,mg/dL', '1,mg/dl', '1,mg/dl', '12,'];
    const cohort = await readTestCohort(
      {
        format: 'events',
        path: 'stays.csv',
        id: 'id',
        outcome: { column: 'died' },
        measurements: { path: 'long.csv', time: 'hour', variable: 'item', value: 'value', unit: 'unit' },
        features: ['creatinine'],
        attributes: { creatinine: 'creatinine' },
      },
      {
        'stays.csv': 'id,died\n1,1\n2,0\n',
        'long.csv': [
          'id,hour,item,value,unit',
          ...cells.map((cell, hour) => `1,${hour},creatinine,${cell}`),
          '2,0,creatinine,1,MG/DL',
        ].join('\n'),
      },
    );
    assert.equal(cohort.batch().records[0].series[0].values.at(-1), 12);
  });
});
