// The coverage of intervals under censoring, and the time for one cohort's intervals.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { simulatePatients } from '../censored-cohorts.ts';
import { estimateMetrics, isCensored, measureCoverage } from '../censoring-coverage.ts';
import { type Comparison, measureMinSeconds, runPeer } from '../harness.ts';

const SETTINGS = { cohortCount: 500, patientCount: 1000, resamples: 400 };

export default async function* (tempDirectory: string): AsyncIterable<Comparison> {
  for (const kind of ['independent', 'dependent'] as const) {
    const patients = simulatePatients(1, SETTINGS.patientCount, kind);
    const path = join(tempDirectory, `${kind}.json`);
    await writeFile(
      path,
      JSON.stringify(
        patients.map((patient) =>
          [patient.months, isCensored(patient), patient.status === 'event', patient.risk].map(Number),
        ),
      ),
    );
    const { coverage, censoredFraction } = await measureCoverage(kind, SETTINGS);
    const percentages = Object.entries(coverage).map(
      ([metric, fraction]) => `${metric} ${(100 * fraction).toFixed(1)}%`,
    );
    yield {
      job: `${SETTINGS.resamples} resamples of 1,000 patients, ${kind} censoring`,
      seconds: await measureMinSeconds(3, () => estimateMetrics(patients, SETTINGS.resamples, 1)),
      peer: 'scikit-learn loop with Kaplan–Meier weights, AUROC only',
      peerSeconds: runPeer<{ seconds: number }>('censoring.py', { path, resamples: SETTINGS.resamples })
        .seconds,
      note: `Coverage over ${SETTINGS.cohortCount} cohorts, ${(100 * censoredFraction).toFixed(0)}% censored: ${percentages.join(', ')}`,
    };
  }
}
