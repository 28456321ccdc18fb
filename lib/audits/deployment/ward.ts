// The conditions under `deployment.ward`: who responds to treatment, and which alerts staff do not act on.
import { deviation, group, mean } from 'd3-array';
import type { Cohort } from '../../cohort/cohort.ts';
import { InputError } from '../../errors.ts';
import { MS_PER_HOUR } from '../../io/times.ts';
import type { DeploymentLog } from './log.ts';
import type { Timeline } from './timeline.ts';
import type { WardOptions } from './ward-options.ts';

/** Returns a category's indicator, or a numeric feature's z-score, by cohort row. A missing value is NaN. */
function readEffectFeature(cohort: Cohort, key: string, featureHours: number): Float64Array {
  const { staticFeatures, channels } = cohort.layout;
  const variables = [...staticFeatures, ...channels];
  const variableIndex = variables.findIndex(({ name, categories }) =>
    categories ? categories.some(({ label }) => key === `${name}=${label}`) : key === name,
  );
  if (variableIndex < 0) {
    const keys = variables.map(({ name, categories }) => (categories ? `${name}=LABEL` : name));
    throw new InputError(
      `deployment.ward.effect_by: the cohort has no feature "${key}". Use one of ${keys.join(', ')}.`,
    );
  }
  const { name, categories } = variables[variableIndex];
  const category = categories?.findIndex(({ label }) => key === `${name}=${label}`);
  const convertValue = (value: number): number =>
    categories && !Number.isNaN(value) ? +(value === category) : value;
  const values = Float64Array.from(cohort.batch().records, (record) => {
    if (variableIndex < staticFeatures.length) return convertValue(record.staticFeatures[variableIndex]);
    const series = record.series[variableIndex - staticFeatures.length];
    return (
      mean(
        series.values.filter((_, index) => series.hours[index] <= featureHours),
        convertValue,
      ) ?? Number.NaN
    );
  });
  const [center, scale] = [mean(values) ?? 0, deviation(values)];
  if (!scale)
    throw new InputError(
      `deployment.ward.effect_by: "${key}" is equal in all records. Name another feature.`,
    );
  return values.map((value) => (value - center) / (categories ? 1 : scale));
}

/** Returns each cohort row's shift in the log odds that an action succeeds. A missing value counts as the mean. */
export function computeResponseShifts(
  cohort: Cohort,
  { effect_by }: WardOptions,
  featureHours: number,
): Float64Array | undefined {
  if (!effect_by) return undefined;
  const shifts = new Float64Array(cohort.size);
  for (const [key, coefficient] of Object.entries(effect_by)) {
    for (const [row, value] of readEffectFeature(cohort, key, featureHours).entries())
      shifts[row] += coefficient * (value || 0);
  }
  return shifts;
}

/** Throws an InputError if `cohort` lacks the features or the dates that `options` need. */
export function validateWardOptions(cohort: Cohort, options: WardOptions, featureHours: number): void {
  computeResponseShifts(cohort, options, featureHours);
  const datedKey = (['daily_capacity', 'adherence_half_life_days'] as const).find((key) => options[key]);
  if (datedKey && cohort.timeOrder !== 'dates' && !options.admissions_per_day)
    throw new InputError(
      `deployment.ward.${datedKey} needs each admission's day, and the cohort has no exact dates. Set \`deployment.ward.admissions_per_day\`.`,
    );
}

export const hasAdherenceLimits = (options: WardOptions): boolean =>
  Boolean(options.daily_capacity || options.adherence_half_life_days || options.false_alert_fatigue);

/** Returns those of a period's shown `alerts` that nobody acts on, because of capacity or of reduced adherence. */
export function listUnservedAlerts(
  options: WardOptions,
  { times, priorities }: Timeline,
  log: DeploymentLog,
  alerts: Int32Array,
  falseAlertFraction: number,
): Set<number> {
  const { admissions_per_day, adherence_half_life_days = Number.POSITIVE_INFINITY, daily_capacity } = options;
  const getElapsedDays = (index: number): number =>
    admissions_per_day ? index / admissions_per_day : times[index] / (24 * MS_PER_HOUR);
  const getDay = (index: number): number => Math.floor(getElapsedDays(index));
  const goLiveDays = getElapsedDays(log.release.findIndex((release) => release > 0));
  const computeRetainedAdherence = (index: number): number =>
    (1 - options.false_alert_fatigue * falseAlertFraction) *
    0.5 ** ((getElapsedDays(index) - goLiveDays) / adherence_half_life_days);
  const unservedAlerts = new Set(
    alerts.filter((index) => priorities.fatigue[index] >= computeRetainedAdherence(index)),
  );
  if (!daily_capacity) return unservedAlerts;
  for (const [day, dayAlerts] of group(alerts, getDay)) {
    // A period can start within a day, whose earlier alerts have used some of its capacity.
    let capacity = daily_capacity;
    for (let index = dayAlerts[0] - 1; index >= 0 && getDay(index) === day; index--)
      capacity -= log.alert[index] & log.shown[index];
    if (options.served_by === 'risk') dayAlerts.sort((a, b) => log.score[b] - log.score[a]);
    for (const index of dayAlerts.slice(Math.max(0, capacity))) unservedAlerts.add(index);
  }
  return unservedAlerts;
}
