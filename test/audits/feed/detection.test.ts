import assert from 'node:assert/strict';
import { computeEvidence, DAY_MS } from '#lib/audits/feed/change-points.ts';
import { detectFeedChanges } from '#lib/audits/feed/detect.ts';
import { checkFeed, formatWeek } from '#lib/audits/feed/faults.ts';
import { markPendingValues } from '#lib/audits/feed/pending-values.ts';
import { sigmoid } from '#lib/statistics/sigmoid.ts';
import {
  countAlarmYears,
  FIRST_DAY,
  listFeedAlarms,
  measureDetection,
  plantedFaults,
  simulateFeed,
} from '../../../bench/feed-simulation.ts';
import { assertClose } from '../../support/helpers.ts';

const FALSE_ALARM_RATE = 0.03;
const getDayTime = (day) => FIRST_DAY + day * DAY_MS;
const getDayWeek = (day) => formatWeek(getDayTime(day));
const simulateFault = (fault, faultDays, options = {}) =>
  simulateFeed({ seed: 1, dayCount: 180, fault: plantedFaults[fault] ?? fault, faultDays, ...options });
const runChecks = (feed, context = {}, model = undefined) =>
  checkFeed(
    feed,
    {
      windowStart: getDayTime(90),
      unitProblems: [],
      readProblems: [],
      isDated: true,
      baseline: new Map(),
      acceptedChanges: {},
      scoreColumns: [],
      falseAlarmRate: FALSE_ALARM_RATE,
      variableCount: 8,
      modelCount: 1,
      ...context,
    },
    model,
  );

describe('feed change detection', () => {
  it('computes half of the G statistic, and no evidence within the tolerated odds ratio', () => {
    const [first, second] = [
      { count: 10, total: 100 },
      { count: 30, total: 100 },
    ];
    const halfG =
      10 * Math.log(10 / 20) + 90 * Math.log(90 / 80) + 30 * Math.log(30 / 20) + 70 * Math.log(70 / 80);
    assertClose(computeEvidence(first, second), halfG);
    assertClose(computeEvidence(second, first, 27 / 7 - 1e-9), 0);
    assert.equal(computeEvidence(first, second, 4), 0);
  });

  for (const [name, fault] of Object.entries(plantedFaults))
    it(`reports the variable, kind and date of: ${name}`, () =>
      assert.deepEqual(measureDetection(fault, 2, FALSE_ALARM_RATE), {
        caught: 2,
        rightKind: 2,
        otherAlarms: 0,
      }));

  it('raises no alarm in stable years with mild or strong seasons', () => {
    assert.equal(countAlarmYears(3, FALSE_ALARM_RATE), 0);
    assert.equal(countAlarmYears(2, FALSE_ALARM_RATE, { amplitude: 0.3 }), 0);
  });

  it('ignores a significant change that is too small to matter', () => {
    const fault = { changeInputs: ({ sbp }) => ({ sbp: sbp + 4 }) };
    assert.deepEqual(
      listFeedAlarms(simulateFault(fault, [60, 90], { dayCount: 90, dailyRate: 400 }), 90, FALSE_ALARM_RATE),
      [],
    );
  });

  it('detects the loss of a variable that only 8% of admissions have', () => {
    const feed = simulateFault('lactate stops', [159, 180]);
    const lactate = feed.variables.find(({ name }) => name === 'lactate');
    const values = lactate.values.map((value, row) => (row % 11 === 0 ? value : Number.NaN));
    const { faults } = runChecks({ ...feed, variables: [{ ...lactate, values }] });
    assert.deepEqual(
      faults.map(({ kind, week }) => [kind, week]),
      [['missing', getDayWeek(159)]],
    );
  });

  it('does not report a scale change of all values of a skewed variable as partial', () => {
    const fault = { changeInputs: ({ lactate }) => ({ lactate: 3 * lactate }) };
    assert.match(
      runChecks(simulateFault(fault, [159, 180])).faults[0].description,
      /, lactate is about (2\.9|3|3\.1) times larger/,
    );
  });

  it('gives no ratio of the values of 10 patients or fewer', () => {
    const feed = simulateFault('creatinine in µmol/L at one of three sites', [159, 180]);
    const { values } = feed.variables.find(({ name }) => name === 'creatinine');
    const patients = feed.patients.map((patient, row) =>
      values[row] > 3 || values[row] < 0.2 ? row % 5 : patient,
    );
    const [{ variable, description }] = runChecks({ ...feed, patients }).faults;
    assert.equal(variable, 'creatinine');
    assert.doesNotMatch(description, /times/);
  });

  it('finds no change of volume in dates that are rounded to the month', () => {
    const feed = simulateFeed({ seed: 1, dayCount: 540 });
    const admitted = feed.admitted.map((time) => new Date(time).setUTCDate(1));
    assert.deepEqual(detectFeedChanges({ ...feed, admitted }, { falseAlarmRate: FALSE_ALARM_RATE }), []);
  });

  it('does not name a category of 10 patients or fewer, or give their fraction', () => {
    const feed = simulateFault('a ward is renamed', [159, 180]);
    const wards = feed.variables.at(-1).values;
    const patients = feed.patients.map((patient, row) => (wards[row] === 3 ? row % 5 : patient));
    const [{ description }] = runChecks({ ...feed, patients }).faults;
    assert.match(description, /ward has lost “oncology”/);
    assert.doesNotMatch(description, /ONC/);
  });
});

describe('feed faults of an audit', () => {
  it('fails on a fault that has ended only until an audit has reported it', () => {
    const feed = simulateFault('lactate stops', [112, 133]);
    const listFaults = (previousDay) =>
      runChecks(feed, { previousAuditTime: getDayTime(previousDay) }).faults.map(
        ({ week, end_week, fails }) => [week, end_week, fails],
      );
    assert.deepEqual(listFaults(100), [[getDayWeek(112), getDayWeek(133), true]]);
    assert.deepEqual(listFaults(150), [[getDayWeek(112), getDayWeek(133), false]]);
  });

  it('ignores the values that ongoing stays lack until discharge, but not a stopped feed', () => {
    const listWeeks = (faultDays, hasEnd) => {
      const feed = simulateFault('lactate stops', faultDays);
      const stayHours = feed.admitted.map((time, row) => {
        const stayDays = 1 + (row % 16);
        return time + stayDays * DAY_MS < getDayTime(180) ? 24 * stayDays : Number.NaN;
      });
      const lactate = feed.variables.find(({ name }) => name === 'lactate');
      const values = lactate.values.map((value, row) => (stayHours[row] ? value : Number.NaN));
      const variable = markPendingValues(
        { ...lactate, values },
        feed.admitted,
        hasEnd ? stayHours : stayHours.fill(Number.NaN),
      );
      const trainingVariables = [{ variable: 'lactate', categories: null, measured: 4550, missing: 450 }];
      const model = { inputs: ['lactate'], trainingVariables, isRecorded: false };
      return runChecks({ ...feed, variables: [variable] }, {}, model).faults.map(({ week }) => week);
    };
    assert.equal(listWeeks([0, 0], false).length, 1);
    assert.deepEqual(listWeeks([0, 0], true), []);
    assert.deepEqual(listWeeks([157, 180], true), [getDayWeek(157)]);
  });

  it('accepts a listed change, but not a later one', () => {
    const feed = simulateFault('lactate stops', [154, 180]);
    const countFaults = (day) =>
      runChecks(feed, { acceptedChanges: { lactate: getDayWeek(day) } }).faults.length;
    assert.deepEqual([countFaults(154), countFaults(147)], [0, 1]);
  });

  const bins = [0.56, 0.68, 0.79, 0.89, 1, 1.12, 1.27, 1.46, 1.78, null].map((upper) => ({
    upper,
    category: null,
    records: 300,
  }));
  const baseline = new Map([['creatinine', { missing: { count: 0, total: 3000 }, bins }]]);

  it('finds by the baseline a fault that is older than the extract', () => {
    const { faults } = runChecks(simulateFault('creatinine in µmol/L', [0, 180]), { baseline });
    assert.deepEqual(
      faults.map(({ week, description }) => [week, description]),
      [[null, 'Compared with the baseline audit, creatinine is about 88 times larger: µmol/L?']],
    );
  });

  it('does not report a return to the baseline', () =>
    assert.deepEqual(runChecks(simulateFault('creatinine in µmol/L', [0, 150]), { baseline }).faults, []));

  it('reports a required input that stopped before the window of the first audit', () => {
    const feed = simulateFault('lactate stops', [63, 180]);
    const model = { inputs: ['lactate'], requiredInputs: ['lactate'], isRecorded: false };
    const listDescriptions = (acceptedChanges) =>
      runChecks(feed, { acceptedChanges }, model).faults.map(({ description }) => description);
    assert.deepEqual(listDescriptions({}), [
      'lactate has no value in the audit window: a changed interface or code?',
    ]);
    assert.deepEqual(listDescriptions({ lactate: getDayWeek(63) }), []);
  });

  it("compares the missing fraction of a frozen model's input with its training cohort", () => {
    const countFaults = (feed, variable, measured) => {
      const trainingVariables = [{ variable, categories: null, measured, missing: 5000 - measured }];
      return runChecks(feed, {}, { inputs: [variable], trainingVariables, isRecorded: false }).faults.length;
    };
    const [emptyFeed, stableFeed] = [180, 0].map((endDay) => simulateFault('lactate stops', [0, endDay]));
    assert.deepEqual(
      [4500, 500, 10].map((measured) => countFaults(emptyFeed, 'lactate', measured)),
      [1, 1, 0],
    );
    assert.deepEqual(
      [4500, 500].map((measured) => countFaults(stableFeed, 'lactate', measured)),
      [0, 0],
    );
    // `ward` holds text, and the training cohort had numbers.
    assert.equal(countFaults(stableFeed, 'ward', 5000), 1);
  });

  it('reports an input without values only if the model requires it', () => {
    const feed = simulateFault('lactate stops', [0, 180]);
    const listVariables = (requiredInputs) =>
      runChecks(feed, {}, { inputs: ['lactate'], requiredInputs, isRecorded: false }).faults.map(
        ({ variable }) => variable,
      );
    assert.deepEqual([listVariables(['lactate']), listVariables([])], [['lactate'], []]);
  });
});

describe('the relation between inputs and recorded scores', () => {
  const listModelChanges = (feed) =>
    runChecks(feed, {}, { inputs: [], scores: feed, isRecorded: true }).modelChanges;

  it('shows a changed coefficient that leaves the mean score the same', () => {
    const changeScore = (score, { age }) => sigmoid(Math.log(score / (1 - score)) - 0.04 * (age - 65));
    const changes = listModelChanges(simulateFault({ changeScore }, [157, 180]));
    assert.deepEqual(
      changes.map(({ week }) => week),
      [getDayWeek(157)],
    );
  });

  it('shows no change for a season, or for a fault of an input', () => {
    assert.deepEqual(listModelChanges(simulateFeed({ seed: 2, dayCount: 400, amplitude: 0.3 })), []);
    assert.deepEqual(listModelChanges(simulateFault('creatinine in µmol/L', [157, 180])), []);
  });
});
