// Each table is written under its publisher's full header, with invented rows.
import assert from 'node:assert/strict';
import { range } from 'd3-array';
import { readTestCohort } from '../../io/support.ts';
import {
  formatCsv,
  getMeasurements,
  getOutcomesById,
  listMatchingSources,
  readVariableCounts,
} from './support.ts';

const createPatientRow = (stayId, overrides) => ({
  ...{
    patientunitstayid: stayId,
    patienthealthsystemstayid: stayId,
    uniquepid: `002-${stayId}`,
    gender: 'Male',
    age: 50,
    unitvisitnumber: 1,
  },
  ...{
    unitdischargeoffset: 2880,
    hospitaldischargeoffset: 6000,
    hospitaldischargestatus: 'Alive',
    hospitaldischargeyear: 2014,
  },
  ...overrides,
});
const createNurseChartingRow = (stayId, minute, label, name, value) => ({
  ...{ patientunitstayid: stayId, nursingchartoffset: minute, nursingchartvalue: value },
  ...{ nursingchartcelltypevallabel: label, nursingchartcelltypevalname: name },
});
const eicuFiles = {
  'patient.csv': formatCsv(
    'patientunitstayid,patienthealthsystemstayid,gender,age,ethnicity,hospitalid,wardid,apacheadmissiondx,admissionheight,hospitaladmittime24,hospitaladmitoffset,hospitaladmitsource,hospitaldischargeyear,hospitaldischargetime24,hospitaldischargeoffset,hospitaldischargelocation,hospitaldischargestatus,unittype,unitadmittime24,unitadmitsource,unitvisitnumber,unitstaytype,admissionweight,dischargeweight,unitdischargetime24,unitdischargeoffset,unitdischargelocation,unitdischargestatus,uniquepid',
    [
      createPatientRow(1, {
        hospitaldischargestatus: 'Expired',
        hospitaldischargeyear: 2015,
        admissionweight: 70,
      }),
      ...[
        createPatientRow(2),
        createPatientRow(3, { age: '> 89' }),
        createPatientRow(4),
        createPatientRow(5, { uniquepid: '002-4' }),
        createPatientRow(6, { gender: 'Unknown' }),
      ],
      ...[
        createPatientRow(7, { unitdischargeoffset: 2879 }),
        createPatientRow(8),
        createPatientRow(9, { hospitaldischargestatus: '' }),
      ],
    ],
  ),
  'nurseCharting.csv': formatCsv(
    'nursingchartid,patientunitstayid,nursingchartoffset,nursingchartentryoffset,nursingchartcelltypecat,nursingchartcelltypevallabel,nursingchartcelltypevalname,nursingchartvalue',
    [
      ...range(1, 10).flatMap((stayId) =>
        range(stayId === 8 ? 14 : 15).map((hour) =>
          createNurseChartingRow(stayId, 60 * hour, 'Heart Rate', 'Heart Rate', 80),
        ),
      ),
      ...[
        createNurseChartingRow(1, 30, 'Glasgow coma score', 'Motor', 5),
        createNurseChartingRow(1, 60, 'Other scale', 'Motor', 1),
      ],
      ...[
        createNurseChartingRow(1, 30, 'MAP (mmHg)', 'Value', 75),
        createNurseChartingRow(1, 30, 'Temperature', 'Temperature (F)', 98.6),
      ],
      ...[
        createNurseChartingRow(1, 30, 'Glasgow coma score', 'GCS Total', 'Unable to score due to medication'),
      ],
      ...[createNurseChartingRow(1, 30, 'Non-Invasive BP', 'Non-Invasive BP Systolic', 121)],
    ],
  ),
  'lab.csv': formatCsv(
    'labid,patientunitstayid,labresultoffset,labtypeid,labname,labresult,labresulttext,labmeasurenamesystem,labmeasurenameinterface,labresultrevisedoffset',
    [{ patientunitstayid: 1, labresultoffset: 90, labname: 'FiO2', labresult: 35 }],
  ),
  'intakeOutput.csv': formatCsv(
    'intakeoutputid,patientunitstayid,intakeoutputoffset,intaketotal,outputtotal,dialysistotal,nettotal,intakeoutputentryoffset,cellpath,celllabel,cellvaluenumeric,cellvaluetext',
    [
      ['Output', 'Urine', 25],
      ['Output', 'Indwelling Catheter Output', 12],
      ['Output', 'Output (mL)-Urethral Catheter 14 Fr.', 8],
      ['Output', 'Urine Count', 1],
      ['Intake', 'foley flush', 30],
      ['Intake', 'albumin', 5],
    ].map(([direction, celllabel, cellvaluenumeric]) => ({
      ...{ patientunitstayid: 1, intakeoutputoffset: 120, celllabel, cellvaluenumeric },
      cellpath: `flowsheet|Flowsheet Cell Labels|I&O|${direction} (ml)|${celllabel}`,
    })),
  ),
  'vitalPeriodic.csv': formatCsv(
    'vitalperiodicid,patientunitstayid,observationoffset,temperature,sao2,heartrate,respiration,cvp,etco2,systemicsystolic,systemicdiastolic,systemicmean,pasystolic,padiastolic,pamean,st1,st2,st3,icp',
    [1, 2].map((stayId) => ({ patientunitstayid: stayId, observationoffset: 15, sao2: 93, heartrate: 99 })),
  ),
};

describe('eicu', () => {
  it("applies the benchmark's cohort rules to nurseCharting", async () => {
    const cohort = await readTestCohort({ format: 'eicu', path: '.' }, eicuFiles);
    assert.deepEqual(Object.values((await cohort.readExclusions()).flow), [9, 9, 8, 6, 5, 5, 4, 3, 3, 3, 2]);
    assert.deepEqual(cohort.ids, ['2', '1']);
    assert.deepEqual(getOutcomesById(cohort, 'hospital-death'), { 1: 100, 2: false });
    const expected = {
      'gcs-motor': [0.5, 5],
      'mean-pressure': [0.5, 75],
      temperature: [0.5, 37],
      'systolic-pressure': [0.5, 121],
      'inspired-oxygen': [1.5, 0.35],
      weight: [0, 70],
      'urine-output': [2, 45],
    };
    for (const [attribute, pair] of Object.entries(expected))
      assert.deepEqual(getMeasurements(cohort, '1', attribute), [pair], attribute);
    assert.deepEqual(getMeasurements(cohort, '1', 'albumin'), []);
    assert.equal((await readVariableCounts(cohort, 'gcs-total')).unreadable, 1);
  });

  it('reads the monitor tables when nurseCharting is false, and adds a note', async () => {
    const tables = { nurseCharting: false, vitalAperiodic: false };
    const cohort = await readTestCohort(
      { format: 'eicu', path: '.', tables, selection: 'first-stay' },
      eicuFiles,
    );
    assert.deepEqual(
      [getMeasurements(cohort, '1', 'heart-rate'), getMeasurements(cohort, '1', 'oxygen-saturation')],
      [[[0.25, 99]], [[0.25, 93]]],
    );
    assert.match((await cohort.readExclusions()).notes, /not read.*nurseCharting, vitalAperiodic/);
  });

  it('matches no other data source', async () =>
    assert.deepEqual(await listMatchingSources(eicuFiles), ['eicu']));
});
