import assert from 'node:assert/strict';
import { assertInputError, readTestCohort } from '../../io/support.ts';
import { getMeasurements, getOutcomesById, listMatchingSources, readVariableCounts } from '../icu/support.ts';

/** The time that is `hours` after 08:00 on 1 March 2020, written at `offsetHours` behind UTC. */
const formatTime = (hours, offsetHours = 5) =>
  `${new Date(Date.UTC(2020, 2, 1, 13 + hours - offsetHours)).toISOString().slice(0, 19)}-0${offsetHours}:00`;
const formatNdjson = (resourceType, resources) =>
  resources.map((resource) => `${JSON.stringify({ resourceType, ...resource })}\n`).join('');
const createConcept = (code, system = 'http://loinc.org') => ({ coding: [{ system, code }] });
const createPeriod = (startHour, endHour) => ({ start: formatTime(startHour), end: formatTime(endHour) });

const createEncounter = (id, patient, fields = {}) => ({
  id,
  status: 'finished',
  class: { code: 'IMP' },
  subject: { reference: `Patient/${patient}` },
  period: createPeriod(0, 60),
  ...fields,
});
const createObservation = (code, hour, valueQuantity, fields = {}) => ({
  status: 'final',
  subject: { reference: 'Patient/a' },
  code: createConcept(code),
  effectiveDateTime: formatTime(hour),
  valueQuantity,
  ...fields,
});

const files = {
  'Patient.ndjson': formatNdjson('Patient', [
    { id: 'a', gender: 'female', birthDate: '1950' },
    { id: 'b', gender: 'male', birthDate: '1950-02-03' },
    { id: 'c', gender: 'male', birthDate: '1950-02', deceasedDateTime: '2020-03-03' },
    { id: 'd', gender: 'male', birthDate: '1950', deceasedBoolean: true },
  ]),
  'Location.ndjson': formatNdjson('Location', [
    { id: 'unit', name: '4 North', type: [createConcept('ICU')] },
    { id: 'bed', name: 'Bed 2', partOf: { reference: 'Location/unit' } },
  ]),
  '1.ndjson': formatNdjson('Encounter', [
    createEncounter('A', 'a', {
      location: [{ location: { reference: 'Location/bed' }, period: createPeriod(50, 55) }],
    }),
    createEncounter('A2', 'a', { partOf: { reference: 'Encounter/A' } }),
    createEncounter('A3', 'a', { status: 'entered-in-error' }),
    createEncounter('A4', 'a', { class: { code: 'AMB' } }),
    createEncounter('B', 'b', { hospitalization: { dischargeDisposition: createConcept('exp') } }),
    createEncounter('C', 'c'),
    createEncounter('D', 'd'),
    createEncounter('A5', 'a', { period: createPeriod(1000, 1060) }),
  ]),
  'Observation.ndjson': formatNdjson('Observation', [
    ...['urn:uuid:a', 'https://example.org/fhir/Patient/b/_history/2', 'Patient/c', 'Patient/d'].map(
      (reference) =>
        createObservation('8867-4', 1, { value: 80, unit: 'beats/minute' }, { subject: { reference } }),
    ),
    createObservation('8867-4', 2, { value: 200 }, { status: 'entered-in-error' }),
    createObservation('8867-4', 3, { value: 201 }, { code: createConcept('8867-4', 'urn:other') }),
    createObservation(
      '',
      0,
      { value: 90 },
      { code: createConcept('HR', 'urn:local'), effectiveDateTime: formatTime(4, 4) },
    ),
    createObservation('8310-5', 1, { value: 100.4, code: '[degF]', system: 'http://unitsofmeasure.org' }),
    createObservation('2160-0', 1, { value: 0.2, comparator: '<', unit: 'mg/dL' }, { issued: formatTime(3) }),
    createObservation('2823-3', 0, { value: 4, unit: 'mmol/L' }, { effectiveDateTime: '2020-03-01' }),
    createObservation('85354-9', 1, undefined, {
      component: [
        { code: createConcept('8480-6'), valueQuantity: { value: 120, code: 'mm[Hg]' } },
        { code: createConcept('8462-4'), valueQuantity: { value: 70, code: 'mm[Hg]' } },
      ],
    }),
  ]),
};
const readFhir = (options, overrides) =>
  readTestCohort({ format: 'fhir', path: '.', ...options }, { ...files, ...overrides });

describe('fhir', () => {
  it('honours status, comparator, components, issued and UTC offsets', async () => {
    const cohort = await readFhir({ codes: { 'heart-rate': ['urn:local|HR'] } });
    assert.deepEqual(getOutcomesById(cohort, 'hospital-death'), { A: false, B: 60, C: 60 });
    assert.deepEqual(getMeasurements(cohort, 'A', 'heart-rate'), [
      [1, 80],
      [4, 90],
    ]);
    assert.deepEqual(getMeasurements(cohort, 'A', 'temperature'), [[1, 38]]);
    assert.deepEqual(getMeasurements(cohort, 'A', 'systolic-pressure'), [[1, 120]]);
    assert.deepEqual(getMeasurements(cohort, 'A', 'diastolic-pressure'), [[1, 70]]);
    assert.deepEqual(getMeasurements(cohort, 'A', 'creatinine'), [[3, 0.2]]);
    assert.equal(getMeasurements(cohort, 'A', 'potassium')[0][0].toFixed(2), '16.00');
    assert.equal((await readVariableCounts(cohort, 'creatinine')).at_limit, 1);
    assert.equal((await cohort.readExclusions()).dropped['Marked as an error'], 1);
  });

  it('finds an ICU transfer through the hierarchy of locations', async () => {
    const cohort = await readFhir({ outcome: 'icu-transfer-or-death', whole_window: false });
    assert.deepEqual(getOutcomesById(cohort, 'icu-transfer-or-death'), { A: 50, B: 60, C: 60, A5: false });
  });

  const fatalEncounter = createEncounter('D', 'd', {
    hospitalization: { dischargeDisposition: createConcept('exp') },
  });
  const readEncounters = (encounters, options) =>
    readFhir(
      { whole_window: false, ...options },
      { '1.ndjson': formatNdjson('Encounter', [...encounters, fatalEncounter]) },
    );

  it('leaves a death within a fixed period unknown if the source ends before that period', async () => {
    const encounters = [
      createEncounter('A', 'a'),
      createEncounter('A5', 'a', { period: createPeriod(600, 660) }),
      createEncounter('B', 'b', {
        period: createPeriod(900, 960),
        hospitalization: { dischargeDisposition: createConcept('exp') },
      }),
    ];
    for (const [outcome, expected] of [
      ['thirty-day-death', { A: false, D: 60 }],
      ['five-day-death', { A: false, A5: false, D: 60 }],
    ])
      assert.deepEqual(getOutcomesById(await readEncounters(encounters, { outcome }), outcome), expected);
  });

  it('does not attribute a later death to an ended stay that has no discharge date', async () => {
    const period = { start: formatTime(-5000) };
    const dischargeDisposition = createConcept('home', 'http://terminology.hl7.org/discharge-disposition');
    for (const encounters of [
      [createEncounter('C0', 'c', { period })],
      [createEncounter('C0', 'c', { period, status: 'unknown', hospitalization: { dischargeDisposition } })],
      [createEncounter('C0', 'c', { period, status: 'in-progress' }), createEncounter('C', 'c')],
    ]) {
      const cohort = await readEncounters([createEncounter('A', 'a'), ...encounters]);
      const expected = encounters.length === 1 ? { A: false, D: 60 } : { A: false, C: 60, D: 60 };
      assert.deepEqual(getOutcomesById(cohort, 'hospital-death'), expected);
    }
  });

  it('keeps a death on the day of admission when the discharge has only a date', async () => {
    const cohort = await readEncounters([
      createEncounter('A', 'a'),
      createEncounter('B', 'b', {
        period: { start: formatTime(0), end: '2020-03-01' },
        hospitalization: { dischargeDisposition: createConcept('exp') },
      }),
    ]);
    assert.equal(getOutcomesById(cohort, 'hospital-death').B.toFixed(2), '16.00');
  });

  it('drops every version of a retracted Encounter', async () => {
    const cohort = await readEncounters([
      createEncounter('A', 'a', { status: 'planned' }),
      createEncounter('A', 'a'),
      createEncounter('B', 'b'),
      createEncounter('B', 'b', { status: 'entered-in-error' }),
    ]);
    assert.deepEqual(getOutcomesById(cohort, 'hospital-death'), { A: false, D: 60 });
  });

  it('counts a repeated urine Observation once, and drops every version of a retracted one', async () => {
    const createUrine = (id, value, fields = {}) =>
      createObservation('9187-6', 5, { value, unit: 'mL' }, { id, ...fields });
    const cohort = await readFhir(
      {},
      {
        'Observation2.ndjson': formatNdjson('Observation', [
          createUrine('u1', 100),
          createUrine('u1', 100),
          createUrine('u2', 30, { status: 'corrected', issued: formatTime(6) }),
          createUrine('u2', 300, { issued: formatTime(5) }),
          createObservation('8867-4', 7, { value: 190 }, { id: 'h1' }),
          createObservation('8867-4', 7, undefined, { id: 'h1', status: 'entered-in-error' }),
        ]),
      },
    );
    assert.deepEqual(getMeasurements(cohort, 'A', 'urine-output'), [[5, 130]]);
    assert.deepEqual(getMeasurements(cohort, 'A', 'heart-rate'), [[1, 80]]);
  });

  it('refuses ICU periods without times if the outcome depends on them', async () => {
    const location = [{ location: { reference: 'Location/bed' }, period: { start: '2020-03-03' } }];
    await assertInputError(
      readEncounters([createEncounter('A', 'a', { location })], { outcome: 'icu-transfer-or-death' }),
      /Most ICU periods have a start date without a time/,
    );
  });

  it('refuses a truncated file and a file of mixed resources, without quoting them', async () => {
    const appendLine = (line) => ({ 'Observation.ndjson': files['Observation.ndjson'] + line });
    await assertInputError(readFhir({}, appendLine('{"id": "SECRET')), /Observation.ndjson is not NDJSON/);
    await assertInputError(
      readFhir({}, appendLine(formatNdjson('Encounter', [{ id: 'SECRET' }]))),
      /other resources besides Observation/,
    );
  });

  it('matches no other data source', async () =>
    assert.deepEqual(await listMatchingSources(files), ['fhir']));
});
