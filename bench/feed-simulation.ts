// Simulates a ward's feed with seasonal case mix and planted faults, and runs the feed checks on it.
import { bisectLeft } from 'd3-array';
import { randomPoisson } from 'd3-random';
import { DAY_MS } from '../lib/audits/feed/change-points.ts';
import {
  coincidesWith,
  detectFeedChanges,
  detectScoreChanges,
  type Feed,
  type FeedChange,
  type FeedScores,
} from '../lib/audits/feed/detect.ts';
import { createRandomStream, type Random } from '../lib/statistics/random.ts';
import { sigmoid } from '../lib/statistics/sigmoid.ts';

export const FIRST_DAY = Date.UTC(2024, 0, 1);
/** The default audit window and follow-up, and the history that a re-audit reads before them. */
export const HISTORY_DAYS = 365 + 30 + 182;
const WARDS = ['medical', 'surgical', 'oncology', 'ONC'];
const INPUT_NAMES = ['age', 'hr', 'sbp', 'temp', 'lactate', 'creatinine', 'diabetes', 'ward'] as const;

export type Admission = Record<(typeof INPUT_NAMES)[number], number>;

export interface PlantedFault {
  /** The expected `FeedChange.variable` and `FeedChange.kind`. */
  readonly variable: string | null;
  readonly kind: FeedChange['kind'];
  /** Multiplies the rate of admissions. */
  readonly volumeRatio?: number;
  changeInputs?(admission: Admission, random: Random): Partial<Admission>;
  changeScore?(score: number, admission: Admission): number;
}

const createInputFault = (
  variable: keyof Admission,
  kind: FeedChange['kind'],
  changeValue: (value: number) => number,
  affectedFraction = 1,
): PlantedFault => ({
  variable,
  kind,
  changeInputs: (admission, random) =>
    random.uniform() < affectedFraction ? { [variable]: changeValue(admission[variable]) } : {},
});

export const plantedFaults: Readonly<Record<string, PlantedFault>> = {
  'creatinine in µmol/L': createInputFault('creatinine', 'unit', (value) => value * 88.4),
  'creatinine in µmol/L at one of three sites': createInputFault(
    'creatinine',
    'unit',
    (value) => value * 88.4,
    0.33,
  ),
  'temperature in °F': createInputFault('temp', 'unit', (value) => value * 1.8 + 32),
  'age in months': createInputFault('age', 'unit', (value) => value * 12),
  'pressure higher by 25 mmHg': createInputFault('sbp', 'shift', (value) => value + 25),
  'lactate stops': createInputFault('lactate', 'missing', () => Number.NaN),
  'a quarter of lactates lost': createInputFault('lactate', 'missing', () => Number.NaN, 0.25),
  'heart rate stuck at a normal value': createInputFault('hr', 'stuck', () => 85),
  'half of the pressures default to 120': createInputFault('sbp', 'stuck', () => 120, 0.5),
  'a tenth of the ages are the code 999': createInputFault('age', 'stuck', () => 999, 0.1),
  'a flag is always 0': createInputFault('diabetes', 'stuck', () => 0),
  'a ward is renamed': createInputFault('ward', 'category', (value) => (value === 2 ? 3 : value)),
  'a ward is merged into another': createInputFault('ward', 'category', (value) => value % 2),
  'half of the admissions lost': { variable: null, kind: 'volume', volumeRatio: 0.5 },
  'admissions doubled': { variable: null, kind: 'volume', volumeRatio: 2 },
  'score in percent': { variable: null, kind: 'unit', changeScore: (score) => 100 * score },
  'score stuck': { variable: null, kind: 'stuck', changeScore: () => 0.05 },
};

/** `season` is from -1 to 1, and shifts each mean by up to `amplitude` standard deviations. */
function drawAdmission(random: Random, season: number, amplitude: number): Admission {
  const drawNormal = (): number => random.normal() + amplitude * season;
  const drawLogNormal = (median: number): number =>
    Math.round(100 * median * Math.exp(0.45 * drawNormal())) / 100;
  const wardDraw = random.uniform();
  return {
    age: Math.round(65 + 14 * drawNormal()),
    hr: Math.round(86 + 16 * drawNormal()),
    sbp: Math.round(124 - 20 * drawNormal()),
    temp: Math.round(370 + 7 * drawNormal()) / 10,
    lactate: random.uniform() < 0.09 - 0.02 * season ? Number.NaN : drawLogNormal(1.6),
    creatinine: drawLogNormal(1),
    diabetes: Number(random.uniform() < 0.2),
    ward: wardDraw < 0.55 + 0.04 * season ? 0 : wardDraw < 0.85 ? 1 : 2,
  };
}

const computeRisk = ({ age, hr, sbp, temp, lactate, creatinine, ward }: Admission): number =>
  sigmoid(
    -15.3 +
      0.03 * age +
      0.025 * hr -
      0.02 * sbp +
      0.25 * temp +
      0.55 * (lactate || 1.5) +
      0.6 * creatinine +
      0.7 * Number(ward === 2),
  );

export interface SimulationOptions {
  readonly seed: number;
  readonly dayCount: number;
  /** The mean number of admissions a day. Default: 30. */
  readonly dailyRate?: number;
  /** The seasonal amplitude of each input, in standard deviations. Default: 0.15. */
  readonly amplitude?: number;
  readonly fault?: PlantedFault;
  /** The first day of `fault`, and the day after its last. */
  readonly faultDays?: readonly [start: number, end: number];
}

/** Volume varies by 10% with the season, and is a third lower at weekends. */
export function simulateFeed(options: SimulationOptions): Feed & FeedScores {
  const {
    seed,
    dayCount,
    dailyRate = 30,
    amplitude = 0.15,
    faultDays: [startDay, endDay] = [0, 0],
  } = options;
  const random = createRandomStream('feed', seed);
  const phase = 2 * Math.PI * random.uniform();
  const records: { time: number; score: number; admission: Admission }[] = [];
  for (let day = 0; day < dayCount; day++) {
    const season = Math.sin(phase + (2 * Math.PI * day) / 365);
    const fault = day >= startDay && day < endDay ? options.fault : undefined;
    const rate = dailyRate * (1 + 0.1 * season) * (day % 7 < 5 ? 1.1 : 0.75) * (fault?.volumeRatio ?? 1);
    for (let count = randomPoisson.source(random.uniform)(rate)(); count > 0; count--) {
      const admission = drawAdmission(random, season, amplitude);
      Object.assign(admission, fault?.changeInputs?.(admission, random));
      const risk = computeRisk(admission);
      records.push({
        time: FIRST_DAY + day * DAY_MS,
        score: fault?.changeScore?.(risk, admission) ?? risk,
        admission,
      });
    }
  }
  const scores = Float64Array.from(records, ({ score }) => score);
  return {
    admitted: Float64Array.from(records, ({ time }) => time),
    patients: Int32Array.from(records.keys()),
    variables: INPUT_NAMES.map((name) => ({
      name,
      values: Float64Array.from(records, ({ admission }) => admission[name]),
      ...(name === 'ward' && { categories: WARDS }),
    })),
    scores,
    alerts: scores.map((score) => Number(score >= 0.15)),
  };
}

/** Runs the checks of the inputs and of the scores on the `HISTORY_DAYS` before `auditDay`. */
export function listFeedAlarms(
  feed: Feed & FeedScores,
  auditDay: number,
  falseAlarmRate: number,
): FeedChange[] {
  const [start, end] = [auditDay - HISTORY_DAYS, auditDay].map((day) =>
    bisectLeft(feed.admitted, FIRST_DAY + day * DAY_MS),
  );
  const extract = {
    admitted: feed.admitted.subarray(start, end),
    patients: feed.patients.subarray(start, end),
    variables: feed.variables.map((variable) => ({
      ...variable,
      values: variable.values.subarray(start, end),
    })),
  };
  const scores = { scores: feed.scores.subarray(start, end), alerts: feed.alerts.subarray(start, end) };
  const options = { falseAlarmRate: falseAlarmRate / 4 };
  const inputChanges = detectFeedChanges(extract, options);
  const scoreChanges = detectScoreChanges(extract, scores, options);
  return [...inputChanges, ...scoreChanges.filter((change) => !coincidesWith(change, inputChanges))];
}

/** Counts the years of monthly audits that have any alarm. */
export function countAlarmYears(
  yearCount: number,
  falseAlarmRate: number,
  options: Partial<SimulationOptions> = {},
): number {
  let alarmYearCount = 0;
  for (let seed = 0; seed < yearCount; seed++) {
    const feed = simulateFeed({ ...options, seed, dayCount: 90 + 366 });
    const auditDays = Array.from({ length: 12 }, (_, month) => 90 + Math.round(30.4 * (month + 1)));
    if (auditDays.some((day) => listFeedAlarms(feed, day, falseAlarmRate).length > 0)) alarmYearCount++;
  }
  return alarmYearCount;
}

/** Plants `fault` three weeks before an audit. A run is `caught` if the variable is right and the date within a week. */
export function measureDetection(
  fault: PlantedFault,
  runCount: number,
  falseAlarmRate: number,
): { caught: number; rightKind: number; otherAlarms: number } {
  const counts = { caught: 0, rightKind: 0, otherAlarms: 0 };
  for (let seed = 0; seed < runCount; seed++) {
    const dayCount = 180 + (seed % 7);
    const feed = simulateFeed({ seed: 1000 + seed, dayCount, fault, faultDays: [dayCount - 21, dayCount] });
    const alarms = listFeedAlarms(feed, dayCount, falseAlarmRate);
    const match = alarms.find(
      ({ variable, start, end }) =>
        variable === fault.variable &&
        end === undefined &&
        Math.abs((start - FIRST_DAY) / DAY_MS - (dayCount - 21)) <= 7,
    );
    counts.caught += Number(match !== undefined);
    counts.rightKind += Number(match?.kind === fault.kind);
    counts.otherAlarms += alarms.filter((alarm) => alarm !== match).length;
  }
  return counts;
}
