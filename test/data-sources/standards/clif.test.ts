import assert from 'node:assert/strict';
import { readTestCohort } from '../../io/support.ts';
import { getMeasurements, getOutcomesById, listMatchingSources } from '../icu/support.ts';

const formatTime = (hours) => new Date(Date.UTC(2020, 2, 1, 8 + hours)).toISOString();
const formatRows = (header, ...rows) => `${[header, ...rows].join('\n')}\n`;

const createFiles = (expired, home) => ({
  'clif_patient.csv': formatRows(
    'patient_id,sex_category,race_category,death_dttm',
    'p,Female,White,',
    `q,male,white,${formatTime(59)}`,
  ),
  'clif_hospitalization.csv': formatRows(
    'patient_id,hospitalization_id,admission_dttm,discharge_dttm,age_at_admission,discharge_category',
    ['p', 'H0', formatTime(-50), formatTime(-45), 60, home],
    ['p', 'H1', formatTime(0), formatTime(60), 60, home],
    ['q', 'H2', formatTime(0), formatTime(60), 70, expired],
    ['p', 'H3', formatTime(900), '', 60, 'Still Admitted'],
  ),
  'clif_adt.csv': formatRows('hospitalization_id,in_dttm,out_dttm,location_name,location_category', [
    'H1',
    formatTime(0),
    formatTime(60),
    'W',
    'ward',
  ]),
  'clif_vitals.csv': formatRows(
    'hospitalization_id,recorded_dttm,vital_name,vital_category,vital_value',
    ['H1', '2020-03-01 04:00:00-05:00', 'Pulse', 'heart_rate', 80],
    ['H1', formatTime(2), 'Pulse target', 'heart_rate', 60],
    ['H2', formatTime(1), 'Pulse', 'heart_rate', 120],
    ['H3', formatTime(901), 'Pulse', 'heart_rate', 70],
  ),
  'clif_labs.csv': formatRows(
    'hospitalization_id,lab_collect_dttm,lab_result_dttm,lab_category,lab_value_numeric,reference_unit',
    ['H0', formatTime(-48), formatTime(-47), 'creatinine', 1, 'mg/dL'],
    ['H1', formatTime(20), formatTime(22), 'creatinine', 2, 'mg/dL'],
    ['H1', formatTime(1), '', 'troponin_t', 50, 'ng/L'],
  ),
  'clif_respiratory_support.csv': formatRows('hospitalization_id,recorded_dttm,fio2_set,lpm_set', [
    'H1',
    formatTime(3),
    0.4,
    6,
  ]),
});

describe('clif', () => {
  for (const [version, categories] of Object.entries({
    2.1: ['Expired', 'Home'],
    '3.0': ['expired', 'home'],
  }))
    it(`reads version ${version}, with a creatinine baseline from an earlier hospitalization`, async () => {
      const cohort = await readTestCohort(
        { format: 'clif', path: '.', ignore_codes: ['Pulse target'] },
        createFiles(...categories),
      );
      assert.deepEqual(getOutcomesById(cohort, 'hospital-death'), { H1: false, H2: 59 });
      assert.deepEqual(getOutcomesById(cohort, 'aki'), { H1: 20, H2: null });
      assert.deepEqual(getMeasurements(cohort, 'H1', 'heart-rate'), [[1, 80]]);
      assert.deepEqual(getMeasurements(cohort, 'H1', 'creatinine'), [[22, 2]]);
      assert.deepEqual(getMeasurements(cohort, 'H1', 'troponin-t'), [[1, 0.05]]);
      assert.deepEqual(getMeasurements(cohort, 'H1', 'inspired-oxygen'), [[3, 0.4]]);
      assert.deepEqual(getMeasurements(cohort, 'H1', 'oxygen-flow'), [[3, 6]]);
    });

  it('matches no other data source', async () =>
    assert.deepEqual(await listMatchingSources(createFiles('expired', 'home')), ['clif']));
});
