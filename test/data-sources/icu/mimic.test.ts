// Each table is written under its publisher's full header, with invented rows.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { range } from 'd3-array';
import { getParquetScanSql, withDatabase } from '#lib/storage/database.ts';
import { assertInputError, getStaticValues, readTestCohort } from '../../io/support.ts';
import {
  formatCsv,
  formatTimestamp,
  getMeasurements,
  getOutcomesById,
  listInputNames,
  listMatchingSources,
  readVariableCounts,
} from './support.ts';

/** By default, stay n belongs to patient n and admission n, and lasts from hour 0 to 72. */
const stays = [
  { n: 1, deathtime: formatTimestamp(100), hospital_expire_flag: 1, anchor_year_group: '2017 - 2019' },
  { n: 2, anchor_year: 2148, dod: formatTimestamp(96), dischtime: formatTimestamp(80) },
  { n: 3, last_careunit: 'SICU' },
  { n: 4 },
  { n: 5, subject_id: 4, hadm_id: 4, intime: formatTimestamp(100) },
  { n: 6, dob: '2140-01-01 00:00:00', anchor_age: 10 },
  { n: 7, los: 1.99 },
  { n: 8 },
  { n: 9, intime: 'SECRET' },
].map(({ n, ...overrides }) => ({
  ...{
    subject_id: n,
    hadm_id: n,
    stay_id: n,
    icustay_id: n,
    intime: formatTimestamp(0),
    los: 3,
    gender: 'F',
    race: 'WHITE',
    ethnicity: 'WHITE',
  },
  ...{
    first_careunit: 'MICU',
    last_careunit: 'MICU',
    first_wardid: 1,
    last_wardid: 1,
    admittime: formatTimestamp(-30),
    dischtime: formatTimestamp(100),
  },
  ...{
    hospital_expire_flag: 0,
    dob: '1850-01-01 00:00:00',
    anchor_age: 60,
    anchor_year: 2150,
    anchor_year_group: '2008 - 2010',
  },
  ...overrides,
}));
const patients = stays.filter(({ stay_id }) => stay_id !== 5);

const createEvent = (n, hour, itemid, valuenum, overrides) => ({
  ...{
    subject_id: n,
    hadm_id: n,
    stay_id: n,
    icustay_id: n,
    itemid,
    valuenum,
    value: valuenum,
    charttime: formatTimestamp(hour),
    starttime: formatTimestamp(hour),
  },
  ...overrides,
});
const chartEvents = [
  ...range(1, 8).map((n) => createEvent(n, 1, 220045, 80)),
  ...[
    createEvent(1, 2, 220045, 100),
    createEvent(1, 2, 211, 9),
    createEvent(1, 2, 211, 9000),
    createEvent(1, 3, 220045, 70, { icustay_id: '' }),
  ],
  ...[
    createEvent(1, 4, 220045, 60, { icustay_id: 77, stay_id: 77 }),
    createEvent(1, 5, 220045),
    createEvent(1, 6, 220045, 1, { charttime: 'SECRET' }),
  ],
  ...[
    createEvent(1, 1, 223761, 98.6),
    createEvent(1, 2, 223762, 100.4),
    createEvent(1, 3, 223761, 36),
    createEvent(1, 1, 223835, 40),
    createEvent(1, 2, 223835, 0.5),
  ],
  ...[
    createEvent(1, -20, 226531, 220),
    createEvent(1, 1, 226707, 70),
    createEvent(1, 1, 999, undefined, { value: 'Arm, left' }),
  ],
  ...[
    createEvent(1, 1, 223900, 1, { value: 'No Response-ETT' }),
    createEvent(1, 2, 223900, 4),
    createEvent(1, 1, 223951, undefined, { value: 'Abnormal >3 Seconds' }),
  ],
];
const labHeader = 'ROW_ID,SUBJECT_ID,HADM_ID,ITEMID,CHARTTIME,VALUE,VALUENUM,VALUEUOM,FLAG';
const labEvents = [
  ...[
    createEvent(1, -24, 50912, 1, { hadm_id: '' }),
    createEvent(1, 40, 50912, 1.5),
    createEvent(1, -200, 50912, 0.2),
  ],
  ...[createEvent(2, 2, 50912, 1), createEvent(2, 60, 50912, 1.1), createEvent(2, 3, 51491, 5)],
];
const outputEvents = [
  createEvent(1, 1, 226559, 50),
  createEvent(1, 1, 227489, 330),
  createEvent(1, 1, 227488, 300),
];

const mimic3Files = {
  'PATIENTS.csv': formatCsv('ROW_ID,SUBJECT_ID,GENDER,DOB,DOD,DOD_HOSP,DOD_SSN,EXPIRE_FLAG', patients),
  'ADMISSIONS.csv': formatCsv(
    'ROW_ID,SUBJECT_ID,HADM_ID,ADMITTIME,DISCHTIME,DEATHTIME,ADMISSION_TYPE,ADMISSION_LOCATION,DISCHARGE_LOCATION,INSURANCE,LANGUAGE,RELIGION,MARITAL_STATUS,ETHNICITY,EDREGTIME,EDOUTTIME,DIAGNOSIS,HOSPITAL_EXPIRE_FLAG,HAS_CHARTEVENTS_DATA',
    patients,
  ),
  'ICUSTAYS.csv': formatCsv(
    'ROW_ID,SUBJECT_ID,HADM_ID,ICUSTAY_ID,DBSOURCE,FIRST_CAREUNIT,LAST_CAREUNIT,FIRST_WARDID,LAST_WARDID,INTIME,OUTTIME,LOS',
    stays,
  ),
  'CHARTEVENTS.csv.gz': gzipSync(
    formatCsv(
      'ROW_ID,SUBJECT_ID,HADM_ID,ICUSTAY_ID,ITEMID,CHARTTIME,STORETIME,CGID,VALUE,VALUENUM,VALUEUOM,WARNING,ERROR,RESULTSTATUS,STOPPED',
      [...chartEvents, createEvent(1, 7, 211, 50, { error: 1 })],
    ),
  ),
  'LABEVENTS.csv': formatCsv(labHeader, labEvents),
  'OUTPUTEVENTS.csv': formatCsv(
    'ROW_ID,SUBJECT_ID,HADM_ID,ICUSTAY_ID,CHARTTIME,ITEMID,VALUE,VALUEUOM,STORETIME,CGID,STOPPED,NEWBOTTLE,ISERROR',
    outputEvents,
  ),
};

const chartHeader =
  'subject_id,hadm_id,stay_id,caregiver_id,charttime,storetime,itemid,value,valuenum,valueuom,warning';
const mimic4Files = {
  'hosp/patients.csv': formatCsv('subject_id,gender,anchor_age,anchor_year,anchor_year_group,dod', patients),
  'hosp/admissions.csv': formatCsv(
    'subject_id,hadm_id,admittime,dischtime,deathtime,admission_type,admit_provider_id,admission_location,discharge_location,insurance,language,marital_status,race,edregtime,edouttime,hospital_expire_flag',
    patients,
  ),
  'hosp/labevents.csv': formatCsv(
    'labevent_id,subject_id,hadm_id,specimen_id,itemid,order_provider_id,charttime,storetime,value,valuenum,valueuom,ref_range_lower,ref_range_upper,flag,priority,comments',
    labEvents,
  ),
  'icu/icustays.csv': formatCsv(
    'subject_id,hadm_id,stay_id,first_careunit,last_careunit,intime,outtime,los',
    stays,
  ),
  'icu/chartevents.csv': formatCsv(chartHeader, chartEvents),
  'icu/outputevents.csv': formatCsv(
    'subject_id,hadm_id,stay_id,caregiver_id,charttime,storetime,itemid,value,valueuom',
    outputEvents,
  ),
  'icu/procedureevents.csv': formatCsv(
    'subject_id,hadm_id,stay_id,caregiver_id,starttime,endtime,storetime,itemid,value,valueuom,location,locationcategory,orderid,linkorderid,ordercategoryname,ordercategorydescription,patientweight,isopenbag,continueinnextdept,statusdescription,originalamount,originalrate',
    [
      createEvent(1, 10, 225430),
      createEvent(1, 50, 225430),
      createEvent(2, 4, 225430),
      createEvent(3, 4, 225792),
      createEvent(1, 2, 225430, 1, { statusdescription: 'Rewritten' }),
    ],
  ),
};

describe('mimic3', () => {
  let cohort;
  before(async () => {
    cohort = await readTestCohort({ format: 'mimic3', path: '.' }, mimic3Files);
  });

  it("applies the benchmark's cohort rules in order", async () => {
    assert.deepEqual((await cohort.readExclusions()).flow, {
      'Records in the source': 9,
      'Id, admission or times not known': 8,
      'Moved between units': 7,
      'Several ICU stays in one admission': 5,
      'Younger than 18': 4,
      'In the ICU for under 48 hours': 3,
      'Outcome before the end of the window': 3,
      'Nothing measured in the window': 2,
      'Outcome not known': 2,
    });
    assert.deepEqual(getStaticValues(cohort.batch(), 'age'), [90, 90]);
  });

  it('converts units and labels, and keeps the maximum valid value per timestamp', async () => {
    const expected = {
      'heart-rate': [
        [1, 80],
        [2, 100],
        [3, 70],
      ],
      temperature: [
        [1, 37],
        [2, 38],
        [3, 36],
      ],
      'inspired-oxygen': [
        [1, 0.4],
        [2, 0.5],
      ],
      weight: [[0, 99.79]],
      height: [[1, 177.8]],
      'gcs-verbal': [
        [1, 1],
        [2, 4],
      ],
      'capillary-refill': [[1, 1]],
      'urine-output': [[1, 80]],
    };
    for (const [attribute, pairs] of Object.entries(expected))
      assert.deepEqual(getMeasurements(cohort, '1', attribute), pairs, attribute);
    assert.deepEqual(getMeasurements(cohort, '2', 'ph'), []);
    assert.ok(!listInputNames(cohort).includes('ph'));
    const { superseded, out_of_range } = await readVariableCounts(cohort, 'heart-rate');
    assert.deepEqual([superseded, out_of_range], [1, 1]);
  });

  it('counts each row that it does not use', async () => {
    const rows = await withDatabase({}, async (database) =>
      (
        await database.runAndReadAll(
          `SELECT reason, rows FROM ${getParquetScanSql(join(cohort.directory, 'tables/cohort_dropped.parquet'))} WHERE source = 'chartevents'`,
        )
      ).getRows(),
    );
    assert.deepEqual(Object.fromEntries(rows), {
      'An item that is not used': 1,
      'Time not readable': 1,
      'Not in an included stay': 6,
      'Marked as an error': 1,
      'No value': 1,
    });
  });

  it('counts a death after discharge, and uses a creatinine baseline from before the ICU', () => {
    assert.deepEqual(getOutcomesById(cohort, 'hospital-death'), { 1: 100, 2: false });
    assert.deepEqual(getOutcomesById(cohort, 'five-day-death'), { 1: 100, 2: 108 });
    assert.deepEqual(getOutcomesById(cohort, 'aki'), { 1: 40, 2: false });
  });

  it('labels only AKI with onset after the window, and requires an assessment after the window', async () => {
    const createCreatinineEvents = (n, ...labResults) =>
      labResults.map(([hour, level]) => createEvent(n, hour, 50912, level));
    // biome-ignore format: a table
    const labResults = [
      ...createCreatinineEvents(3, [-48, 1], [-2, 3.5], [14, 3]), // Injured on arrival
      ...createCreatinineEvents(4, [-100, 1], [-90, 1.4], [2, 1], [30, 1.4]), // Recovered, then injured again
      ...createCreatinineEvents(7, [1, 1], [6, 1]), // Never assessed after the window
    ];
    const files = { ...mimic3Files, 'LABEVENTS.csv': formatCsv(labHeader, [...labEvents, ...labResults]) };
    const akiCohort = await readTestCohort({ format: 'mimic3', path: '.', outcome: 'aki' }, files);
    assert.deepEqual(getOutcomesById(akiCohort, 'aki'), { 1: 40, 2: false, 4: 30 });
  });

  it('counts a death timed after its discharge, unless it follows the benchmark', async () => {
    const lateDeath = {
      ...patients[2],
      last_careunit: 'MICU',
      hospital_expire_flag: 1,
      deathtime: formatTimestamp(124),
    };
    const replaceThirdRow = (table, rows) => ({
      [table]: formatCsv(mimic3Files[table].split('\n')[0], rows.with(2, lateDeath)),
    });
    const files = {
      ...mimic3Files,
      ...replaceThirdRow('ADMISSIONS.csv', patients),
      ...replaceThirdRow('ICUSTAYS.csv', stays),
    };
    for (const [selection, died] of Object.entries({ benchmark: false, 'first-stay': 124 })) {
      const selected = await readTestCohort({ format: 'mimic3', path: '.', selection }, files);
      assert.equal(getOutcomesById(selected, 'hospital-death')[3], died);
    }
  });

  it('refuses a truncated table', () => {
    const truncatedFiles = {
      ...mimic3Files,
      'CHARTEVENTS.csv.gz': mimic3Files['CHARTEVENTS.csv.gz'].subarray(0, -20),
    };
    return assertInputError(
      readTestCohort({ format: 'mimic3', path: '.' }, truncatedFiles),
      /CHARTEVENTS.csv.gz is cut short/,
    );
  });

  it('matches no other data source', async () =>
    assert.deepEqual(await listMatchingSources(mimic3Files), ['mimic3']));
});

describe('mimic4', () => {
  const options = { format: 'mimic4', path: '.' };

  it('orders admissions by their real years, whatever the order of the rows', async () => {
    const cohort = await readTestCohort(options, mimic4Files);
    assert.equal(cohort.timeOrder, 'estimated-dates');
    assert.deepEqual([...cohort.admitted], [Date.UTC(2018, 2, 1), Date.UTC(2011, 2, 1)]);
    assert.deepEqual(getStaticValues(cohort.batch(), 'age'), [60, 62]);
    const reversed = await readTestCohort(options, {
      ...mimic4Files,
      'icu/chartevents.csv': formatCsv(chartHeader, chartEvents.toReversed()),
    });
    assert.deepEqual(reversed.batch(), cohort.batch());
  });

  it('keeps each first stay that lasts 12 hours for five-day death', async () => {
    const cohort = await readTestCohort({ ...options, outcome: 'five-day-death' }, mimic4Files);
    assert.deepEqual(getOutcomesById(cohort, 'five-day-death'), {
      1: 100,
      2: 108,
      3: false,
      4: false,
      7: false,
    });
  });

  it('ends the window at the first catheterisation that was not cancelled', async () => {
    const cohort = await readTestCohort({ ...options, outcome: 'post-catheterisation-aki' }, mimic4Files);
    assert.deepEqual(getOutcomesById(cohort, 'post-catheterisation-aki'), { 1: 42, 2: false });
    assert.deepEqual(getMeasurements(cohort, '2', 'heart-rate'), [[9, 80]]);
    assert.equal(cohort.admitted[1], Date.UTC(2011, 2, 1, -8));
  });

  it('names a missing table and the setting that supplies it', async () => {
    const { 'icu/chartevents.csv': chartEventsCsv, ...otherFiles } = mimic4Files;
    const files = { ...otherFiles, 'derived/chartevents_numeric.csv': chartEventsCsv };
    await assertInputError(
      readTestCohort(options, files),
      /no chartevents table.*tables: \{ chartevents: .*chartevents_numeric.csv \}/,
    );
    assert.equal(
      (
        await readTestCohort(
          { ...options, tables: { chartevents: 'derived/chartevents_numeric.csv' } },
          files,
        )
      ).size,
      2,
    );
  });

  it('matches no other data source', async () =>
    assert.deepEqual(await listMatchingSources(mimic4Files), ['mimic4']));
});
