// The patient model of `synthetic-icu`. Six latent syndromes determine the measurements and the true risk.
import type { Random } from '../../statistics/random.ts';
import { sigmoid } from '../../statistics/sigmoid.ts';

const syndromes = ['shock', 'sepsis', 'lungs', 'brain', 'sugar', 'kidneys'] as const;

/** How severe each syndrome is: 0 absent, about 1 marked, 3 extreme. */
export type SyndromeSeverities = Record<(typeof syndromes)[number], number>;

/** The log-odds of death that each unit of severity at hour 48 adds. */
const logOddsPerSeverity: SyndromeSeverities = {
  shock: 0.75,
  sepsis: 0.4,
  lungs: 0.65,
  brain: 0.7,
  sugar: 0.25,
  kidneys: 0.4,
};

export interface SyntheticPatient {
  readonly age: number;
  readonly male: boolean;
  readonly height: number;
  readonly weight: number;
  /** The true probability of dying in hospital. */
  readonly risk: number;
  getSeverities(hour: number): SyndromeSeverities;
}

export const clampValue = (value: number, low: number, high: number): number =>
  Math.min(high, Math.max(low, value));

export function samplePatient(random: Random): SyntheticPatient {
  const age = Math.round(clampValue(64 + 16 * random.normal(), 18, 95));
  const male = random.uniform() < 0.56;
  const height = Math.round((male ? 176 : 162) + 7 * random.normal());
  const frailty = random.normal();
  const sharedTrend = 0.45 * random.normal();
  const trajectories = syndromes.map((name) => ({
    name,
    start: 0.55 * frailty + 0.85 * random.normal() - 0.15,
    change: sharedTrend + 0.4 * random.normal() - 0.15,
  }));
  const getSeverities = (hour: number): SyndromeSeverities => {
    const severities = {} as SyndromeSeverities;
    for (const { name, start, change } of trajectories)
      severities[name] = clampValue(start + (change * Math.min(hour, 72)) / 48, 0, 3.5);
    return severities;
  };
  const finalSeverities = getSeverities(48);
  const logOdds = syndromes.reduce(
    (total, name) => total + logOddsPerSeverity[name] * finalSeverities[name],
    0.02 * (age - 64) - 3.4,
  );
  const weight = Math.round(27 * Math.exp(0.17 * random.normal()) * (height / 100) ** 2);
  return { age, male, height, weight, risk: sigmoid(logOdds), getSeverities };
}

/** Rounds to the precision of a charted value. */
const roundToDecimals = (value: number, decimals = 0): number =>
  Math.round(value * 10 ** decimals) / 10 ** decimals;

/** Measurements that are taken together. */
export interface MeasurementPanel {
  readonly attributes: readonly string[];
  /** The fraction of patients who have any measurement of this panel. */
  readonly patientFraction: number;
  /** The mean time between measurements. */
  readonly intervalHours: number;
  /** The last hour at which it is taken. Default: the end of the window. */
  readonly lastHour?: number;
  /** Returns one value for each of `attributes`. `sampleNoise` takes the between-patient and within-patient SDs. */
  sampleValues(
    severities: SyndromeSeverities,
    sampleNoise: (betweenSd: number, withinSd: number) => number,
    patient: SyntheticPatient,
  ): number[];
}

export const measurementPanels: readonly MeasurementPanel[] = [
  {
    attributes: ['heart-rate', 'respiratory-rate', 'oxygen-saturation'],
    patientFraction: 1,
    intervalHours: 1.1,
    sampleValues: ({ shock, sepsis, lungs }, sampleNoise) => [
      roundToDecimals(clampValue(77 + 11 * shock + 9 * sepsis + 3 * lungs + sampleNoise(9, 6), 25, 220)),
      roundToDecimals(clampValue(16 + 4.5 * lungs + 2 * sepsis + sampleNoise(1.8, 2.2), 4, 60)),
      roundToDecimals(clampValue(98 - 2.2 * lungs - 0.5 * lungs ** 2 + sampleNoise(0.9, 1.2), 50, 100)),
    ],
  },
  {
    attributes: ['systolic-pressure', 'diastolic-pressure', 'mean-pressure'],
    patientFraction: 0.99,
    intervalHours: 1.1,
    sampleValues({ shock, sepsis, brain }, sampleNoise) {
      const systolic = clampValue(126 - 16 * shock - 4 * sepsis + 5 * brain + sampleNoise(11, 9), 45, 250);
      const diastolic = clampValue(0.52 * systolic - 2 * sepsis + sampleNoise(6, 5), 20, systolic - 10);
      return [systolic, diastolic, (systolic + 2 * diastolic) / 3].map((pressure) =>
        roundToDecimals(pressure),
      );
    },
  },
  {
    attributes: ['temperature'],
    patientFraction: 0.98,
    intervalHours: 3.5,
    sampleValues: ({ sepsis, shock }, sampleNoise) => [
      roundToDecimals(36.8 + 0.8 * sepsis - 0.25 * shock + sampleNoise(0.25, 0.3), 1),
    ],
  },
  {
    attributes: ['gcs-eye', 'gcs-motor', 'gcs-verbal', 'gcs-total'],
    patientFraction: 0.98,
    intervalHours: 4,
    sampleValues({ brain, shock }, sampleNoise) {
      const impairment = 0.38 * brain + 0.06 * shock + sampleNoise(0.04, 0.05);
      const componentScores = [4, 6, 5].map((maxScore) =>
        roundToDecimals(
          clampValue(maxScore - (maxScore - 1) * (impairment + sampleNoise(0, 0.06)), 1, maxScore),
        ),
      );
      return [...componentScores, componentScores[0] + componentScores[1] + componentScores[2]];
    },
  },
  {
    attributes: ['glucose'],
    patientFraction: 0.97,
    intervalHours: 6,
    sampleValues: ({ sugar, sepsis }, sampleNoise) => [
      roundToDecimals(112 * Math.exp(0.38 * sugar + 0.05 * sepsis + sampleNoise(0.13, 0.16))),
    ],
  },
  {
    attributes: ['ph', 'lactate'],
    patientFraction: 0.7,
    intervalHours: 9,
    sampleValues: ({ shock, lungs, kidneys, sepsis }, sampleNoise) => [
      roundToDecimals(7.41 - 0.04 * shock - 0.03 * lungs - 0.02 * kidneys + sampleNoise(0.02, 0.025), 2),
      roundToDecimals(1.2 * Math.exp(0.55 * shock + 0.2 * sepsis + sampleNoise(0.2, 0.15)), 1),
    ],
  },
  {
    attributes: ['inspired-oxygen'],
    patientFraction: 0.45,
    intervalHours: 5,
    sampleValues: ({ lungs }, sampleNoise) => [
      roundToDecimals(clampValue(0.32 + 0.17 * lungs + sampleNoise(0.05, 0.04), 0.21, 1), 2),
    ],
  },
  {
    attributes: ['capillary-refill'],
    patientFraction: 0.15,
    intervalHours: 10,
    sampleValues: ({ shock }, sampleNoise) => [Number(shock + sampleNoise(0.3, 0.3) > 1.2)],
  },
  {
    attributes: ['height'],
    patientFraction: 0.5,
    intervalHours: 200,
    sampleValues: (_, __, { height }) => [height],
  },
  {
    attributes: ['weight'],
    patientFraction: 0.9,
    intervalHours: 30,
    sampleValues: (_, sampleNoise, { weight }) => [roundToDecimals(weight + sampleNoise(0, 0.8), 1)],
  },
  {
    attributes: ['creatinine'],
    patientFraction: 0.99,
    intervalHours: 14,
    lastHour: 120,
    sampleValues: ({ kidneys, shock }, sampleNoise) => [
      roundToDecimals(0.9 * Math.exp(0.5 * kidneys + 0.1 * shock + sampleNoise(0.2, 0.04)), 2),
    ],
  },
  {
    attributes: ['urine-output'],
    patientFraction: 0.9,
    intervalHours: 2,
    sampleValues: ({ kidneys, shock }, sampleNoise, { weight }) => [
      roundToDecimals(2.6 * weight * Math.exp(-0.4 * kidneys - 0.2 * shock + sampleNoise(0.2, 0.3))),
    ],
  },
];
