import assert from 'node:assert/strict';
import { range } from 'd3-array';
import { cohortLimits } from '#lib/cohort/limits.ts';
import { news2Importer } from '#lib/importers/news2.ts';
import { assertInputError, readTestCohort } from '../../io/support.ts';
import { formatCsv, formatTimestamp, getMeasurements, getOutcomesById } from './support.ts';

const stays = range(1, 5).map((n) => ({
  ...{ subject_id: n, hadm_id: n, stay_id: n, los: 6, gender: 'F', hospital_expire_flag: Number(n === 1) },
  ...{ intime: formatTimestamp(0), admittime: formatTimestamp(0), dischtime: formatTimestamp(200) },
  ...{ anchor_age: 60, anchor_year: 2150, anchor_year_group: '2008 - 2010' },
}));

/** Each event is [stay, hour, item, value, hour at which it was stored]. */
const formatEvents = (events) =>
  formatCsv(
    'subject_id,hadm_id,stay_id,itemid,charttime,starttime,storetime,value,valuenum,statusdescription',
    events.map(([n, hour, itemid, value, storedHour = hour]) => ({
      ...{ subject_id: n, hadm_id: n, stay_id: n, itemid, value },
      valuenum: typeof value === 'number' ? value : '',
      charttime: formatTimestamp(hour),
      starttime: formatTimestamp(hour),
      storetime: formatTimestamp(storedHour),
    })),
  );

const readMimic = ({ chart = [], lab = [], procedures = [] }, settings = {}) =>
  readTestCohort(
    { format: 'mimic4', path: '.', tables: { outputevents: false }, ...settings },
    {
      'patients.csv': formatCsv('subject_id,gender,anchor_age,anchor_year,anchor_year_group,dod', stays),
      'admissions.csv': formatCsv('hadm_id,admittime,dischtime,deathtime,race,hospital_expire_flag', stays),
      'icustays.csv': formatCsv('subject_id,hadm_id,stay_id,first_careunit,last_careunit,intime,los', stays),
      'chartevents.csv': formatEvents([...range(1, 5).map((n) => [n, 1, 220045, 80]), ...chart]),
      'labevents.csv': formatEvents(lab),
      'procedureevents.csv': formatEvents(procedures),
    },
  );

describe("MIMIC's laboratory results", () => {
  // biome-ignore format: a table
  const events = {
    lab: [
      [1, 2, 52033, 'ART.'], [1, 2, 50817, 97], [1, 2, 50821, 110],
      [1, 4, 52033, 'VEN.'], [1, 4, 50817, 65], [1, 4, 50821, 40],
      [1, 6, 50817, 70],
      [1, 10, 50912, 1, 11], [1, 47, 50912, 2, 49],
      [2, 10, 50813, 9, 20], [2, 12, 50813, 2, 13],
    ],
    chart: [[2, 5, 220621, 140, 7], [2, 6, 220045, 90, 9], [2, 6, 224689, 0], [2, 6, 190, 0.5], [2, 6, 920, 70]],
  };

  it('keep only arterial gases, and enter the record when they are reported', async () => {
    const cohort = await readMimic(events);
    // biome-ignore format: a table
    const expected = [
      ['1', 'oxygen-saturation', [[2, 97]]],
      ['1', 'oxygen-tension', [[2, 110]]],
      ['1', 'creatinine', [[11, 1], [49, 2]]],
      ['2', 'lactate', [[13, 2]]],
      ['2', 'glucose', [[7, 140]]],
      ['2', 'heart-rate', [[1, 80], [6, 90]]],
      ['2', 'respiratory-rate', []],
      ['2', 'inspired-oxygen', [[6, 0.5]]],
      ['2', 'height', [[6, 177.8]]],
    ];
    for (const [id, attribute, pairs] of expected)
      assert.deepEqual(getMeasurements(cohort, id, attribute), pairs, attribute);
    assert.equal(getOutcomesById(cohort, 'aki')[1], 47);
  });

  it('follow the benchmark with `extraction: published`', async () => {
    const cohort = await readMimic(events, { extraction: 'published' });
    assert.deepEqual(getMeasurements(cohort, '1', 'oxygen-saturation').flat(), [2, 97, 4, 65, 6, 70]);
    assert.deepEqual(getMeasurements(cohort, '1', 'creatinine').flat(), [10, 1, 47, 2]);
    assert.deepEqual(getMeasurements(cohort, '2', 'inspired-oxygen'), []);
  });
});

describe("MIMIC's treatments", () => {
  it('make new dialysis, but not chronic dialysis, KDIGO stage 3', async () => {
    const cohort = await readMimic(
      {
        lab: range(1, 5).flatMap((n) => [2, 60].map((hour) => [n, hour, 50912, 2])),
        chart: [
          [2, 70, 227290, 'CVVHDF'],
          [3, 1, 225126, 1],
          [1, 1, 225126, 0],
        ],
        procedures: [1, 3].map((n) => [n, 50, 225441, 240]),
      },
      { outcome: 'aki', aki: { stage: 3 } },
    );
    assert.deepEqual(getOutcomesById(cohort, 'aki'), { 1: 50, 2: 70, 3: false, 4: false });
  });

  it('give NEWS2 points for the latest of oxygen flow and inspired fraction', async () => {
    // biome-ignore format: a table
    const chart = [
      [1, 5, 223834, 2],
      [2, 5, 223835, 40], [2, 9, 223834, 0],
      [3, 5, 223834, 2], [3, 9, 223835, 21],
      [4, 5, 223835, 40], [4, 5, 223834, 0],
    ];
    const cohort = await readMimic({ chart });
    const model = await news2Importer.open({}, cohort);
    assert.deepEqual([...(await model.score(cohort.batch()))], [2, 0, 0, 2]);
  });
});

describe('eICU', () => {
  it("keeps a result's last revision, counts a death in the unit, and stages new dialysis", async () => {
    const cohort = await readTestCohort(
      { format: 'eicu', path: '.', selection: 'first-stay', tables: { intakeOutput: false } },
      {
        'patient.csv': [
          'patientunitstayid,patienthealthsystemstayid,uniquepid,unitvisitnumber,hospitaldischargeyear,unitdischargeoffset,hospitaldischargeoffset,admissionheight,admissionweight,age,gender,ethnicity,unittype,hospitaldischargestatus,unitdischargestatus',
          '1,1,a,1,2014,6000,6600,,70,50,Male,,,Alive,Expired',
          '2,2,b,1,2014,6000,6600,,70,50,Male,,,Alive,Alive',
        ].join('\n'),
        'nurseCharting.csv':
          'patientunitstayid,nursingchartoffset,nursingchartcelltypevallabel,nursingchartcelltypevalname,nursingchartvalue\n1,60,O2 L/%,O2 L/%,3\n2,60,O2 L/%,O2 L/%,21\n',
        'lab.csv':
          'patientunitstayid,labresultoffset,labname,labresult,labresultrevisedoffset\n1,60,potassium,7.9,90\n1,60,potassium,4.1,180\n',
        'treatment.csv': [
          'patientunitstayid,treatmentoffset,treatmentstring',
          '1,600,renal|dialysis|insertion of venous catheter for hemodialysis',
          '1,3000,renal|dialysis|C V V H',
          '2,3000,renal|dialysis|hemodialysis|for chronic renal failure',
        ].join('\n'),
      },
    );
    assert.deepEqual(getMeasurements(cohort, '1', 'potassium'), [[3, 4.1]]);
    assert.deepEqual(
      ['1', '2'].flatMap((id) => getMeasurements(cohort, id, 'oxygen-flow')),
      [
        [1, 3],
        [1, 0],
      ],
    );
    assert.deepEqual(getOutcomesById(cohort, 'hospital-death'), { 1: 100, 2: false });
    assert.deepEqual(getOutcomesById(cohort, 'aki'), { 1: 50, 2: null });
  });
});

describe('MEDS', () => {
  it('reads `LAB//RESULT` codes, and not `LAB//SPECIMEN_COLLECTED`', async () => {
    // biome-ignore format: a table
    const events = [1, 2].flatMap((subject) => [
      [0, 'ICU_ADMISSION//MICU'], [1, 'LAB//220045//bpm', 80], [2, 'LAB//SPECIMEN_COLLECTED//50912//mg/dL'],
      [3, 'LAB//RESULT//50912//mg/dL', 1.2], [60, 'ICU_DISCHARGE//MICU'], [70, 'HOSPITAL_DISCHARGE//HOME'],
      ...(subject === 1 ? [[70, 'MEDS_DEATH']] : []),
    ].map(([hour, code, value = '']) => [subject, formatTimestamp(hour), code, value].join()));
    const cohort = await readTestCohort(
      { format: 'meds', path: '.', tables: { events: 'events.csv' } },
      { 'events.csv': ['subject_id,time,code,numeric_value', ...events].join('\n') },
    );
    assert.deepEqual(getMeasurements(cohort, '1-1', 'creatinine'), [[3, 1.2]]);
  });
});

describe('SEER', () => {
  const createListing = (rows) => ({
    'cases.csv': [
      'Age,Sex,Tumor Size Over Time Recode (1988+),Survival months,SEER cause-specific death classification,Vital status recode (study cutoff used)',
      '60,Female,020,0020,Dead (attributable to this cancer dx),Dead',
      '61,Female,030,0090,Alive or dead of other cause,Alive',
      ...rows,
    ].join('\n'),
  });

  it('excludes and counts later tumours, of the living and the dead', async () => {
    const cohort = await readTestCohort(
      { format: 'seer', path: 'cases.csv' },
      createListing([
        '62,Female,030,0090,N/A not first tumor,Alive',
        '63,Female,030,0020,N/A not first tumor,Dead',
      ]),
    );
    assert.equal((await cohort.readExclusions()).flow["Not the patient's first tumour"], 2);
    assert.deepEqual([...cohort.labels], [1, 0]);
  });

  it('reads a label in the size column as a missing size with a code', async () => {
    const cohort = await readTestCohort(
      { format: 'seer', path: 'cases.csv' },
      createListing([
        '62,Female,Tumor Size Not Consistent Over Time or Not Applicable for this Site,0090,Alive or dead of other cause,Alive',
      ]),
    );
    const { categories } = cohort.layout.staticFeatures.find(({ name }) => name.endsWith(' code'));
    assert.deepEqual(categories, [{ label: 'not applicable' }]);
  });
});

describe('the limit on observations', () => {
  const { observations } = cohortLimits;
  before(() => Object.assign(cohortLimits, { observations: 10 }));
  after(() => Object.assign(cohortLimits, { observations }));

  it("stops the scan of a database's table", () =>
    assertInputError(
      readMimic({ chart: range(5000).map((index) => [1, index / 100, 220045, 80]) }),
      /read so far has [\d,]+ observations, and the limit is 10/,
    ));

  it("counts a file's values for the listed records and variables before loading it", async () => {
    const readEvents = (rowCount) =>
      readTestCohort(
        {
          ...{
            format: 'events',
            path: 'stays.csv',
            id: 'id',
            outcome: { column: 'died' },
            window: 24,
            features: ['pulse'],
          },
          measurements: { path: 'vitals.csv', time: 'hour', variable: 'name', value: 'value' },
        },
        {
          'stays.csv': 'id,died\n1,1\n2,0\n',
          'vitals.csv': `id,hour,name,value\n2,1,pulse,70\n${range(rowCount)
            .map((hour) => `1,${hour},Pulse,80\n1,${hour},other,1\n9,${hour},pulse,80\n`)
            .join('')}`,
        },
      );
    assert.equal((await readEvents(9)).size, 2);
    await assertInputError(readEvents(10), /vitals\.csv has 11 observations/);
  });
});
