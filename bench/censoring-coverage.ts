import { estimateCensoring } from '../lib/cohort/censoring.ts';
import { bootstrapPerformance, type Estimate } from '../lib/evaluation/intervals.ts';
import {
  type CensoringKind,
  computeTrueMetrics,
  HORIZON,
  type SimulatedPatient,
  simulatePatients,
  THRESHOLD,
} from './censored-cohorts.ts';

export const isCensored = ({ status, months }: SimulatedPatient): boolean =>
  status === 'alive' && months < HORIZON;

/** Estimates the simulated model's metrics as a run does. */
export async function estimateMetrics(
  patients: readonly SimulatedPatient[],
  resamples: number,
  seed: number,
): Promise<Estimate[]> {
  const labeled = patients.filter((patient) => !isCensored(patient));
  const ordered = [...labeled, ...patients.filter(isCensored)];
  const censoring = await estimateCensoring(
    {
      horizon: HORIZON,
      times: Float64Array.from(ordered, ({ months }) => Math.min(months, HORIZON)),
      isCensored: Uint8Array.from(ordered, (patient) => Number(isCensored(patient))),
    },
    (['severity', 'frailty'] as const).map((name) => ({
      name,
      values: Float64Array.from(ordered, (patient) => patient[name]),
    })),
  );
  const rows = Int32Array.from(labeled.keys());
  const risk = Float64Array.from(labeled, (patient) => patient.risk);
  const evaluationSet = {
    labels: labeled.map(({ status }) => Number(status === 'event')),
    patients: rows,
    censoring: { ...censoring, patients: Int32Array.from(ordered.keys()), rows },
  };
  return bootstrapPerformance({ score: risk, risk, threshold: THRESHOLD }, evaluationSet, {
    resamples,
    confidence: 0.95,
    seed: [seed],
  }).estimates;
}

/** Returns, by metric, the fraction of cohorts whose 95% interval contains the true value, and the mean fraction censored. */
export async function measureCoverage(
  kind: CensoringKind,
  { cohortCount, patientCount, resamples }: { cohortCount: number; patientCount: number; resamples: number },
): Promise<{ coverage: Record<string, number>; censoredFraction: number }> {
  const trueMetrics = computeTrueMetrics();
  const coverage = Object.fromEntries(Object.keys(trueMetrics).map((metric) => [metric, 0]));
  let censoredCount = 0;
  for (let seed = 1; seed <= cohortCount; seed++) {
    const patients = simulatePatients(seed, patientCount, kind);
    censoredCount += patients.filter(isCensored).length;
    for (const { metric, lower, upper } of await estimateMetrics(patients, resamples, seed))
      if (lower <= trueMetrics[metric] && trueMetrics[metric] <= upper) coverage[metric] += 1 / cohortCount;
  }
  return { coverage, censoredFraction: censoredCount / (cohortCount * patientCount) };
}
