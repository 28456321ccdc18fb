// Simulates years of monthly re-audits: the calibration chart under treatment, and all three monitors together.
import { bisectLeft, mean, median, range } from 'd3-array';
import { binRecords, WEEK_MS } from '../lib/audits/cusum/batches.ts';
import { type CusumChart, computeCusumChart } from '../lib/audits/cusum/chart.ts';
import { isInPopulation, type Population } from '../lib/audits/cusum/series.ts';
import { bootstrapPerformance } from '../lib/evaluation/intervals.ts';
import { computeChanges } from '../lib/policy/change.ts';
import { applyChangeBudget } from '../lib/policy/change-evidence.ts';
import type { RuleEstimate } from '../lib/policy/estimates.ts';
import { evaluateRule } from '../lib/policy/verdict.ts';
import { getAuditAlarmRate, getYearlyAlarmRate } from '../lib/statistics/alarm-budget.ts';
import { createRandomStream } from '../lib/statistics/random.ts';
import { toClippedLogit } from '../lib/statistics/recalibration.ts';
import { sigmoid } from '../lib/statistics/sigmoid.ts';
import { DAY_MS } from '../lib/study/re-audit-options.ts';
import { FIRST_DAY, listFeedAlarms, simulateFeed } from './feed-simulation.ts';

/** The default `re_audit.false_alarm_rate`. */
const YEARLY_BUDGET = 0.1;
const MONTH_DAYS = 365 / 12;
const ALERT_THRESHOLD = 0.15;
const CHANGE_RULE = { min: -0.03 };

const getTime = (day: number): number => FIRST_DAY + day * DAY_MS;

function chartRecords(
  records: Parameters<typeof binRecords>[0],
  baselineDays: number,
  seed: number,
  isIncluded?: (index: number) => boolean,
): CusumChart {
  const bins = binRecords(records, getTime(baselineDays + 365), isIncluded);
  const referenceCount = bins.findIndex(({ week }) => week + WEEK_MS > getTime(baselineDays));
  const options = { yearlyAlarmRate: getYearlyAlarmRate(YEARLY_BUDGET, 'chart'), seed: [seed] };
  return computeCusumChart(bins.slice(0, referenceCount), bins.slice(referenceCount), options) as CusumChart;
}

export interface TreatmentScenario {
  /** The rise in log odds, from `changeDay` days after the baseline. */
  readonly shift?: number;
  readonly changeDay?: number;
  readonly baselineDays?: number;
  readonly population?: Population;
}

/**
 * Charts a year of 500 patients a month, of whom about 10% have the event and 20% alert. After the baseline, 80% of
 * alerted patients are treated, which halves their risk. The model overstates the log odds by 0.2 throughout.
 */
export function simulateTreatedYear(seed: number, scenario: TreatmentScenario = {}): CusumChart {
  const { shift = 0, changeDay = 0, baselineDays = 365, population = 'untreated' } = scenario;
  const random = createRandomStream('treated-year', seed);
  const days = range(0, baselineDays + 365, MONTH_DAYS / 500);
  const patients = days.map((day) => {
    const logit = -2.6 + 1.05 * random.normal() + 0.15 * Math.sin((2 * Math.PI * day) / 365 + seed);
    const alert = Number(sigmoid(logit) >= ALERT_THRESHOLD);
    const acted = Number(random.uniform() < 0.8 && alert && day >= baselineDays);
    const risk = sigmoid(logit + (day >= baselineDays + changeDay ? shift : 0)) * (acted ? 0.5 : 1);
    return { score: sigmoid(logit + 0.2), label: Number(random.uniform() < risk), alert, acted, shown: 1 };
  });
  const records = {
    admitted: days.map(getTime),
    scores: patients.map(({ score }) => score),
    labels: patients.map(({ label }) => label),
  };
  return chartRecords(records, baselineDays, seed, (index) => isInPopulation(population, patients[index]));
}

/** Returns the fraction of `runCount` years with an alarm, and the median error of the change date in weeks. */
export function measureChart(
  runCount: number,
  scenario: TreatmentScenario,
): { alarmFraction: number; dateErrorWeeks?: number; detectableShift?: number } {
  const charts = range(runCount).map((seed) => simulateTreatedYear(seed, scenario));
  const changeTime = getTime((scenario.baselineDays ?? 365) + (scenario.changeDay ?? 0));
  return {
    alarmFraction: charts.filter(({ alarm }) => alarm).length / runCount,
    dateErrorWeeks: median(charts, ({ alarm }) => alarm && Math.abs(alarm.changeWeek - changeTime) / WEEK_MS),
    detectableShift: mean(charts, ({ detectableShift }) => detectableShift),
  };
}

/** Says which monitors alarm in twelve monthly audits of a stable ward, each of 90 days at 30 admissions a day. */
export function simulateStableYear(
  seed: number,
): Record<'feed' | 'chart' | 'change' | 'pointEstimate', boolean> {
  const windowDays = 90;
  const feed = simulateFeed({ seed, dayCount: windowDays + 365 });
  const { uniform } = createRandomStream('stable-year', seed);
  const labels = Uint8Array.from(feed.scores, (risk) =>
    Number(uniform() < sigmoid(toClippedLogit(risk) - 0.2)),
  );
  const estimateAuroc = (day: number): RuleEstimate => {
    const [start, end] = [day - windowDays, day].map((bound) => bisectLeft(feed.admitted, getTime(bound)));
    const risk = feed.scores.subarray(start, end);
    const { estimates } = bootstrapPerformance(
      { score: risk, risk, threshold: ALERT_THRESHOLD },
      { labels: labels.subarray(start, end), patients: feed.patients.subarray(start, end) },
      { resamples: 100, confidence: 0.95, seed: [seed, day] },
    );
    const { value, lower, upper } = estimates.find(
      ({ metric }) => metric === 'auroc',
    ) as (typeof estimates)[0];
    return {
      cohort: '',
      variant: '',
      model: '',
      scope: '',
      reason: null,
      records: null,
      value,
      lower,
      upper,
    };
  };
  const auditDays = range(1, 13).map((month) => windowDays + Math.round(month * MONTH_DAYS));
  const baseline = estimateAuroc(windowDays);
  const changes = computeChanges([baseline], auditDays.map(estimateAuroc));
  const budget = { alarmRate: getAuditAlarmRate(YEARLY_BUDGET, 'change', MONTH_DAYS), confidence: 0.95 };
  const isFailure = (change: RuleEstimate): boolean => !evaluateRule(CHANGE_RULE, change).passed;
  return {
    feed: auditDays.some(
      (day) => listFeedAlarms(feed, day, getYearlyAlarmRate(YEARLY_BUDGET, 'feed')).length > 0,
    ),
    chart: chartRecords({ ...feed, labels }, windowDays, seed).alarm !== undefined,
    change: changes.flatMap((change) => applyChangeBudget([change], CHANGE_RULE, budget)).some(isFailure),
    pointEstimate: changes.some(isFailure),
  };
}
