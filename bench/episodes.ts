// Critical stays, transplants and extreme crashes on PhysioNet 2012, defined without crashcart's zones or generator.
import { mean, median, range } from 'd3-array';
import type { Cohort } from '../lib/cohort/cohort.ts';
import type { PatientRecord, Series } from '../lib/cohort/records.ts';
import { getPriorities, getRankingScores, type Predictor } from '../lib/learners/predictor.ts';
import { computeAuroc } from '../lib/statistics/discrimination.ts';
import { createRandomStream } from '../lib/statistics/random.ts';

/** A vital is critical at or beyond `critical`, and stable within `stable`. */
export const vitals = [
  { name: 'heart-rate', critical: [40, 131], stable: [55, 95] },
  { name: 'systolic-pressure', critical: [90, 220], stable: [110, 160] },
  { name: 'temperature', critical: [35, 39.1], stable: [36.2, 37.9] },
  { name: 'respiratory-rate', critical: [8, 25], stable: [12, 20] },
  { name: 'ph', critical: [7.24, 7.6], stable: [7.35, 7.45] },
];
type Vital = (typeof vitals)[number];

const pressures = ['systolic-pressure', 'diastolic-pressure', 'mean-pressure'];
const crashes: Record<string, number>[] = [
  { 'heart-rate': 180 },
  { 'heart-rate': 28 },
  { 'systolic-pressure': 65, 'diastolic-pressure': 35, 'mean-pressure': 45 },
];
const CRASH_HOURS = [46.1, 47, 47.9];
const DONORS_PER_RECIPIENT = 3;

export type EpisodeMetrics = Record<
  'auroc' | 'alerts' | 'deaths' | 'critical' | 'transplants' | 'crashes',
  number
>;

/** Returns a function that measures a predictor on the stays in `rows`, which are also the donors and recipients. */
export function createEpisodeEvaluator(
  cohort: Cohort,
  rows: Int32Array,
): (predictor: Predictor) => Promise<EpisodeMetrics> {
  const { layout, records } = cohort.batch(rows);
  const labels = rows.map((row) => cohort.labels[row]);
  const findChannel = (name: string): number => layout.channels.findIndex((channel) => channel.name === name);
  const readFinalValue = ({ series }: PatientRecord, { name }: Vital): number =>
    median(series[findChannel(name)].values.slice(-3)) ?? Number.NaN;
  const isCritical = (record: PatientRecord, vital: Vital): boolean =>
    readFinalValue(record, vital) <= vital.critical[0] || readFinalValue(record, vital) >= vital.critical[1];
  const isStable = (record: PatientRecord): boolean =>
    !vitals.some(
      (vital) =>
        readFinalValue(record, vital) < vital.stable[0] || readFinalValue(record, vital) > vital.stable[1],
    );
  const replaceSeries = (
    record: PatientRecord,
    names: readonly string[],
    getSeries: (channel: number, name: string) => Series,
  ): PatientRecord => {
    const series = [...record.series];
    for (const name of names) series[findChannel(name)] = getSeries(findChannel(name), name);
    return { series, staticFeatures: record.staticFeatures };
  };

  const recipients = records.filter((record, index) => labels[index] === 0 && isStable(record));
  const random = createRandomStream('bench', 'transplants');
  const transplants = vitals.map((vital) => {
    const names = pressures.includes(vital.name) ? pressures : [vital.name];
    const transplantFrom = (donors: readonly PatientRecord[]): PatientRecord[] =>
      range(donors.length > 0 ? DONORS_PER_RECIPIENT : 0).flatMap(() =>
        recipients.map((recipient) => {
          const donor = donors[random.integer(donors.length)];
          return replaceSeries(recipient, names, (channel) => donor.series[channel]);
        }),
      );
    return {
      cases: transplantFrom(records.filter((record) => isCritical(record, vital))),
      controls: transplantFrom(
        records.filter((record) => isStable(record) && readFinalValue(record, vital) > 0),
      ),
    };
  });
  const crashRecords = crashes.flatMap((levels) =>
    recipients.map((recipient) =>
      replaceSeries(recipient, Object.keys(levels), (channel, name) => {
        const { hours, values } = recipient.series[channel];
        const earlierHours = hours.filter((hour) => hour < CRASH_HOURS[0]);
        return {
          hours: Float64Array.of(...earlierHours, ...CRASH_HOURS),
          values: Float64Array.of(
            ...values.subarray(0, earlierHours.length),
            ...CRASH_HOURS.map(() => levels[name]),
          ),
        };
      }),
    ),
  );

  return async (predictor) => {
    const predictAlerts = async (batchRecords: readonly PatientRecord[]): Promise<number[]> =>
      Array.from(getPriorities(await predictor.predict({ layout, records: batchRecords })), (priority) =>
        Number(priority >= predictor.threshold),
      );
    const alerts = await predictAlerts(records);
    const caughtFractions = [];
    for (const { cases, controls } of transplants) {
      const controlAlerts = await predictAlerts(controls);
      caughtFractions.push(
        mean(await predictAlerts(cases), (alert, index) => alert * (1 - controlAlerts[index])),
      );
    }
    return {
      auroc: computeAuroc(getRankingScores(await predictor.predict({ layout, records })), labels),
      alerts: Number(mean(alerts)),
      deaths: Number(mean(alerts.filter((_, index) => labels[index] === 1))),
      critical: Number(
        mean(alerts.filter((_, index) => vitals.some((vital) => isCritical(records[index], vital)))),
      ),
      transplants: Number(mean(caughtFractions)),
      crashes: Number(mean(await predictAlerts(crashRecords))),
    };
  };
}
