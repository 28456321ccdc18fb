import { createEmptyLog } from '#lib/audits/deployment/log.ts';
import { parseConditions } from '#lib/audits/deployment/options.ts';
import { loadCohort } from '#lib/cohort/load.ts';
import { cohortOptions } from '#lib/data-sources/index.ts';
import { readCohort } from '#lib/data-sources/read-cohort.ts';
import { createDenseFeatures } from '#lib/features/features.ts';
import { logistic } from '#lib/learners/linear/learners.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { sigmoid } from '#lib/statistics/sigmoid.ts';
import { createTempDirectory } from '../../support/helpers.ts';

export async function generateCohort(options) {
  const directory = createTempDirectory();
  await readCohort(cohortOptions.parse({ format: 'synthetic-admissions', ...options }), directory, {
    seed: 1,
  });
  return loadCohort(directory);
}

let cachedCohort;
export function getAdmissionsCohort() {
  cachedCohort ??= generateCohort({ size: 8000 });
  return cachedCohort;
}

/** Creates a logistic trainer that records each fit's task in `tasks`. */
export function createRecordingTrainer() {
  const tasks = [];
  const fit = (task) => {
    tasks.push(task);
    return logistic.fit(task, {});
  };
  return { tasks, learner: logistic, encoding: { shape: 'table', imputation: 'mean' }, fit };
}

export const createSimulation = (cohort, rates, arms, conditions = {}) => ({
  cohort,
  trainer: createRecordingTrainer(),
  conditions: parseConditions({ intervals: 4, ...conditions }),
  seed: 1,
  replicate: 1,
  rates,
  arms,
});

export const filterFindings = (findings, filter) =>
  findings.filter((finding) => Object.entries(filter).every(([key, value]) => finding[key] === value));

/** Returns the only finding that matches `filter`, by default prospective and against untreated outcomes. */
export function getFinding(findings, filter) {
  const matches = filterFindings(findings, { period: 'prospective', truth: 'untreated', ...filter });
  if (matches.length !== 1) throw new Error(`${matches.length} findings match ${JSON.stringify(filter)}`);
  return matches[0];
}

/** Generates a deployment log with planted effects, independently of the simulator. Each outcome is an independent draw. */
export function generatePlantedLog({
  size = 100_000,
  getHoldoutFraction = () => 0,
  getActionProbability,
  effectiveness = 1,
  neglect = 0,
  getRisk,
}) {
  const random = createRandomStream('planted');
  const severity = new Float32Array(size).map(random.normal);
  const log = createEmptyLog(new Uint8Array(size));
  const untreated = new Uint8Array(size);
  severity.forEach((rowSeverity, row) => {
    const [release, frailty] = [1 + Math.floor((2 * row) / size), random.normal()];
    untreated[row] = random.uniform() < (getRisk?.(release) ?? sigmoid(-2 + rowSeverity + 0.7 * frailty));
    log.release[row] = release;
    log.score[row] = release === 1 ? rowSeverity : 1000 * Math.exp(rowSeverity);
    log.alert[row] = rowSeverity > -0.3;
    log.shown[row] = random.uniform() >= getHoldoutFraction(release);
    log.acted[row] =
      log.shown[row] && log.alert[row] && random.uniform() < getActionProbability(rowSeverity, frailty);
    const harmed = log.shown[row] && !log.alert[row] && random.uniform() < neglect;
    log.recorded[row] = harmed || (untreated[row] && !(log.acted[row] && random.uniform() < effectiveness));
  });
  const features = createDenseFeatures(severity, [
    { name: 'x', variable: 'x', role: 'value', centre: 0, scale: 1 },
  ]);
  return {
    mitigationInput: { log, features, patients: Int32Array.from(severity.keys()), seed: [1] },
    severity,
    untreated,
  };
}
