import { join } from 'node:path';
import { range } from 'd3-array';
import type { Cohort } from '../../lib/cohort/cohort.ts';
import { loadCohort } from '../../lib/cohort/load.ts';
import { cohortOptions } from '../../lib/data-sources/index.ts';
import { readCohort } from '../../lib/data-sources/read-cohort.ts';
import { fitEncoder } from '../../lib/features/encoders.ts';
import { quoteLiteral, withDatabase } from '../../lib/storage/database.ts';
import { type Benchmark, measureMinSeconds, runPeer } from '../harness.ts';

const REPEATS = 2;
const peerScripts = { pandas: 'tabular_files.py', Polars: 'polars_reading.py' };
const [TABLE_ROW_COUNT, STAY_COUNT, MEASUREMENTS_PER_STAY] = [200_000, 10_000, 200];
const numericColumns = range(16).map((index) => `lab_${index}`);
const categoricalColumns = range(8).map((index) => `code_${index}`);
const vitals = ['heart-rate', 'systolic-pressure', 'diastolic-pressure', 'mean-pressure', 'glucose'];

function writeCsvFiles(tablePath: string, staysPath: string, eventsPath: string): Promise<unknown> {
  const buildStartTimeSql = (stay: string): string => `TIMESTAMP '2021-01-01' + to_hours(${stay})`;
  return withDatabase({}, (database) =>
    database.run(`
      COPY (
        SELECT 'E' || range AS id, if(hash(range) % 8 = 0, 'Dead', 'Alive') AS status,
          ${numericColumns.map((name) => `if(hash(range, '${name}') % 7 > 0, hash('${name}', range) % 2000 / 10, NULL) AS ${name}`)},
          ${categoricalColumns.map((name) => `'ward ' || hash(range, '${name}') % 12 AS ${name}`)}
        FROM range(${TABLE_ROW_COUNT})
      ) TO ${quoteLiteral(tablePath)};
      COPY (SELECT 'E' || range AS id, ${buildStartTimeSql('range')} AS start, (hash(range) % 8 = 0)::INTEGER AS died FROM range(${STAY_COUNT}))
      TO ${quoteLiteral(staysPath)};
      COPY (
        SELECT 'E' || range // ${MEASUREMENTS_PER_STAY} AS id, ${buildStartTimeSql(`range // ${MEASUREMENTS_PER_STAY}`)} + to_minutes(range % ${MEASUREMENTS_PER_STAY} * 14) AS time,
          [${vitals.map(quoteLiteral)}][range % ${vitals.length} + 1] AS item, 60 + hash(range) % 900 / 10 AS value
        FROM range(${STAY_COUNT * MEASUREMENTS_PER_STAY})
      ) TO ${quoteLiteral(eventsPath)}`),
  );
}

/** The mean of the encoded table's absolute values. */
function computeMeanMagnitude(cohort: Cohort): number {
  const batch = cohort.batch();
  const features = fitEncoder(batch, { shape: 'table', imputation: 'mean' }).encode(batch);
  let total = 0;
  for (let index = 0; index < features.rowCount; index++) {
    const row = features.row(index);
    for (let column = 0; column < row.length; column++) total += Math.abs(row[column]);
  }
  return total / (features.rowCount * features.columns.length);
}

export default (async function* (tempDirectory) {
  const [tablePath, staysPath, eventsPath] = ['table', 'stays', 'events'].map((name) =>
    join(tempDirectory, `${name}.csv`),
  );
  await writeCsvFiles(tablePath, staysPath, eventsPath);
  const jobs = {
    [`Read, check, store and encode a table of ${TABLE_ROW_COUNT.toLocaleString('en')} rows and 24 features`]:
      {
        format: 'table',
        path: tablePath,
        outcome: { column: 'status', event: 'Dead' },
        features: [...numericColumns, ...categoricalColumns],
      },
    [`Read and store ${(STAY_COUNT * MEASUREMENTS_PER_STAY) / 1e6} million dated measurements, and make the window statistics`]:
      {
        format: 'events',
        path: staysPath,
        time: 'start',
        outcome: { column: 'died' },
        measurements: { path: eventsPath, time: 'time', variable: 'item', value: 'value' },
        features: vitals,
      },
  };
  for (const [job, settings] of Object.entries(jobs)) {
    const options = cohortOptions.parse({ ...settings, id: 'id' });
    const cohortDirectory = join(tempDirectory, settings.format);
    let meanMagnitude = 0;
    const seconds = await measureMinSeconds(REPEATS, async () => {
      await readCohort(options, cohortDirectory, { seed: 1 });
      meanMagnitude = computeMeanMagnitude(await loadCohort(cohortDirectory));
    });
    for (const [peer, script] of Object.entries(peerScripts)) {
      const output = runPeer<{ seconds: number; meanMagnitudes: [number] }>(script, {
        ...settings,
        repeats: REPEATS,
      });
      const note = `Mean absolute feature: ${meanMagnitude.toFixed(5)} against ${output.meanMagnitudes[0].toFixed(5)}. ${peer} neither checks nor stores the cohort`;
      yield { job, seconds, peer, peerSeconds: output.seconds, note };
    }
  }
} satisfies Benchmark);
