import assert from 'node:assert/strict';
import { createStarterStudy } from '#lib/study/starter.ts';
import { assertInputError, getStaticValues, readTestCohort } from '../../io/support.ts';
import { createTempDirectory } from '../../support/helpers.ts';
import { formatCsv, getMeasurements, getOutcomesById, listMatchingSources } from '../icu/support.ts';

/** The time that is `hours` after 08:00 on 1 March 2020. */
const formatTime = (hours) => new Date(Date.UTC(2020, 2, 1, 8 + hours)).toISOString().slice(0, 19);
/** Consecutive ids that are equal as doubles. */
const getPersonId = (index) => 9_100_000_000_000_000_000n + BigInt(index);

const createVisit = (id, person, endHour, fields = {}) => ({
  visit_occurrence_id: id,
  person_id: getPersonId(person),
  visit_concept_id: 9201,
  visit_start_datetime: formatTime(0),
  visit_end_datetime: endHour === undefined ? '' : formatTime(endHour),
  ...fields,
});
const createMeasurement = (concept, hour, value, fields = {}) => ({
  person_id: getPersonId(1),
  measurement_concept_id: concept,
  measurement_datetime: formatTime(hour),
  value_as_number: value,
  ...fields,
});
const createIcuDetail = (startHour, endHour) => ({
  person_id: getPersonId(1),
  visit_occurrence_id: 1,
  visit_detail_concept_id: 32037,
  visit_detail_start_datetime: formatTime(startHour),
  visit_detail_end_datetime: formatTime(endHour),
});

const persons = [1, 2, 3, 4, 5];
const defaultVisits = [
  createVisit(1, 1, 100),
  createVisit(2, 2, 60, { discharged_to_concept_id: 4216643 }),
  createVisit(3, 3, 55),
  createVisit(4, 4, 55, { discharged_to_concept_id: 8546 }),
  createVisit(5, 5, undefined),
  createVisit(6, 1, 1, { visit_concept_id: 9202 }),
];

const createFiles = (measurements = [], visits = defaultVisits) => ({
  'PERSON.csv': formatCsv(
    'person_id,gender_concept_id,year_of_birth',
    persons.map((index) => ({
      person_id: getPersonId(index),
      gender_concept_id: index === 1 ? 8532 : 8507,
      year_of_birth: 1950,
    })),
  ),
  'visit_occurrence.csv': formatCsv(
    'visit_occurrence_id,person_id,visit_concept_id,visit_start_date,visit_start_datetime,visit_end_date,visit_end_datetime,discharged_to_concept_id',
    visits,
  ),
  'visit_detail.csv': formatCsv(
    'person_id,visit_occurrence_id,visit_detail_concept_id,visit_detail_start_date,visit_detail_start_datetime,visit_detail_end_date,visit_detail_end_datetime',
    [createIcuDetail(20, 30), createIcuDetail(30, 50), createIcuDetail(70, 90)],
  ),
  'death.csv': `person_id,death_date\n${getPersonId(3)},2020-03-03\n${getPersonId(4)},2020-03-03\n`,
  'measurement.csv': formatCsv(
    'person_id,measurement_concept_id,measurement_date,measurement_datetime,value_as_number,unit_concept_id,unit_source_value,measurement_source_value',
    [
      ...persons.map((index) => createMeasurement(3027018, 1, 80 + index, { person_id: getPersonId(index) })),
      ...measurements,
    ],
  ),
});
const readOmop = (options, ...args) =>
  readTestCohort({ format: 'omop', path: '.', ...options }, createFiles(...args));

describe('omop', () => {
  it('reads admissions, deaths and measurements, with 64-bit ids and the unit of each row', async () => {
    const cohort = await readOmop(
      {
        codes: { 'respiratory-rate': ['RESP'] },
        ignore_codes: ['TARGET'],
        units: { 'mg%': 'mg/dL', ratio: false },
      },
      [
        createMeasurement(3020891, 1, 100.4, { unit_concept_id: '9289.0' }),
        createMeasurement(3020891, 2, 37, { unit_concept_id: 586323 }),
        createMeasurement(3020891, 3, 102.2),
        createMeasurement(3016723, 1, 176.8, { unit_concept_id: 0, unit_source_value: 'umol/L' }),
        createMeasurement(3016723, 2, 1.5, { unit_source_value: 'mg%' }),
        createMeasurement(3016723, 3, 9, { unit_source_value: 'ratio' }),
        createMeasurement(0, 1, 22, { measurement_source_value: 'RESP' }),
        createMeasurement(0, 2, 24, { measurement_source_value: '9279-1' }),
        createMeasurement(3024171, 3, 12, { measurement_source_value: 'TARGET' }),
        createMeasurement(3023103, 0, 4, { measurement_datetime: '', measurement_date: '2020-03-01' }),
      ],
    );
    assert.deepEqual(getOutcomesById(cohort, 'hospital-death'), { 1: false, 2: 60, 3: 55, 4: false });
    assert.deepEqual(getOutcomesById(cohort, 'five-day-death'), { 1: false, 2: 60, 3: 55, 4: 55 });
    assert.deepEqual(getMeasurements(cohort, '2', 'heart-rate'), [[1, 82]]);
    assert.deepEqual(getMeasurements(cohort, '1', 'temperature'), [
      [1, 38],
      [2, 37],
      [3, 39],
    ]);
    assert.deepEqual(getMeasurements(cohort, '1', 'creatinine'), [
      [1, 2],
      [2, 1.5],
    ]);
    assert.deepEqual(getMeasurements(cohort, '1', 'respiratory-rate'), [
      [1, 22],
      [2, 24],
    ]);
    assert.equal(getMeasurements(cohort, '1', 'potassium')[0][0].toFixed(2), '16.00');
    assert.deepEqual(getStaticValues(cohort.batch(), 'sex'), ['female', 'male', 'male', 'male']);
    assert.equal(cohort.timeOrder, 'dates');
    const { dropped } = await cohort.readExclusions();
    assert.equal(dropped['Not a hospital admission by `visit_concepts`'], 1);
    assert.equal(dropped['A unit that the study drops'], 1);
  });

  it('times ICU transfers, and keeps every stay without `whole_window`', async () => {
    const cohort = await readOmop({ outcome: 'icu-transfer-or-death', window: 72, whole_window: false });
    assert.deepEqual(getOutcomesById(cohort, 'icu-transfer-or-death'), { 1: 20, 2: 60, 3: 55, 4: false });
  });

  it('merges contiguous ICU periods, and treats an ICU visit as part of the admission that it overlaps', async () => {
    const icuVisit = createVisit(7, 2, 60, { visit_concept_id: 32037, visit_start_datetime: formatTime(1) });
    const cohort = await readOmop(
      { stays: 'icu', window: 12 },
      [createMeasurement(3027018, 22, 90)],
      [...defaultVisits, icuVisit],
    );
    assert.deepEqual(getOutcomesById(cohort, 'hospital-death'), { '1-1': false, '2-1': 59 });
    assert.deepEqual([...cohort.stayHours], [59, 30]);
    assert.deepEqual(getMeasurements(cohort, '1-1', 'heart-rate'), [[2, 90]]);
  });

  it('refuses an unknown unit, and rows without a unit beside rows in a non-clinical unit', async () => {
    await assertInputError(
      readOmop({}, [createMeasurement(3016723, 1, 1, { unit_source_value: 'mg%' })]),
      /units: \{ "mg%": "mg\/dL" \}/,
    );
    const weights = [
      createMeasurement(3025315, 1, 150, { unit_concept_id: 8739 }),
      createMeasurement(3025315, 2, 100),
    ];
    await assertInputError(readOmop({}, weights), /code 3025315 have no unit, and others are not in kg/);
    const cohort = await readOmop({ codes: { weight: [{ codes: [3025315], unit: 'kg' }] } }, weights);
    assert.deepEqual(getMeasurements(cohort, '1', 'weight'), [
      [1, 68.039],
      [2, 100],
    ]);
  });

  it('refuses rounded ids, and admissions without times unless `whole_days` is set', async () => {
    await assertInputError(
      readOmop({}, [], [createVisit(1, 1, 60, { person_id: '9.1e+18' })]),
      /person_id: some ids are not integers/,
    );
    const dates = { visit_start_date: '2020-03-01', visit_end_date: '2020-03-03', visit_start_datetime: '' };
    const visits = [1, 3].map((index) => createVisit(index, index, undefined, dates));
    await assertInputError(readOmop({}, [], visits), /whole_days: true/);
    const cohort = await readOmop({ whole_days: true }, [], visits);
    assert.deepEqual([...cohort.labels], [0, 1]);
    assert.deepEqual([...cohort.stayHours].map(Math.round), [72, 72]);
  });

  it('is recognised by init, which lists the unmapped codes', async () => {
    const files = createFiles(
      [1, 2].map((hour) => createMeasurement(0, hour, 5, { measurement_source_value: 'PAIN' })),
    );
    assert.deepEqual(await listMatchingSources(files), ['omop']);
    const directory = createTempDirectory(files);
    assert.match(
      await createStarterStudy(directory, directory),
      /format: omop.*# - PAIN: 2 rows\n {2}# Each/s,
    );
  });
});
