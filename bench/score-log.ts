// Audits a generated score log, from the CSV files to the metrics, against pandas.
import { join } from 'node:path';
import { auditStays, type HourlyAudit } from '../lib/audits/hourly/audit.ts';
import { predictionOptions } from '../lib/audits/hourly/options.ts';
import { readScoreLog } from '../lib/audits/hourly/read-log.ts';
import { selectScoredStays } from '../lib/audits/hourly/stays.ts';
import { loadCohort } from '../lib/cohort/load.ts';
import { cohortOptions } from '../lib/data-sources/index.ts';
import { readCohort } from '../lib/data-sources/read-cohort.ts';
import { scoreLogImporter } from '../lib/importers/score-log.ts';
import { quoteLiteral, withDatabase } from '../lib/storage/database.ts';
import { type Comparison, measureMinSeconds, runPeer } from './harness.ts';

const MEAN_STAY_HOURS = 100;
const THRESHOLD = 0.2;
const prediction = predictionOptions.parse({});

/** One stay in twelve has an event, before which its score rises. */
function writeScoreLog(staysPath: string, logPath: string, scoreCount: number): Promise<unknown> {
  const buildUniformSql = (...hashKeys: string[]): string => `(hash(${hashKeys}) % 1000003 + 0.5) / 1000003`;
  return withDatabase({}, (database) =>
    database
      .run(`
      CREATE TABLE stays AS
      SELECT stay, 'E' || (10000000 + stay) AS record, 20 + stay % 70 AS age, (${buildUniformSql('stay', '1')} < 1 / 12)::INTEGER AS status,
        20 + (hash(stay, 2) % ${2 * (MEAN_STAY_HOURS - 20) + 1})::INTEGER AS "end",
        CASE WHEN status = 1 THEN "end" - 4.5 END AS event_time, ${buildUniformSql('stay', '3')} AS frailty
      FROM range(${scoreCount / MEAN_STAY_HOURS}) AS numbers(stay);
      COPY (SELECT record, age, status, event_time, "end" FROM stays) TO ${quoteLiteral(staysPath)} (HEADER)`)
      .then(async () => {
        await database.run(`COPY (
          SELECT record, time, round(1 / (1 + exp(4.5 - 1.8 * frailty - 1.8 * ${buildUniformSql('stay', 'time', '4')}
            - coalesce(1.5 * exp(-abs(event_time - time) / 12), 0))), 6) AS score
          FROM (SELECT *, unnest(range(1, "end" + 1)) AS time FROM stays)) TO ${quoteLiteral(logPath)} (HEADER)`);
      }),
  );
}

async function auditScoreLog(tempDirectory: string, staysPath: string, path: string): Promise<HourlyAudit> {
  const outcome = { column: 'status', time: 'event_time' };
  const options = cohortOptions.parse({
    format: 'table',
    path: staysPath,
    id: 'record',
    end: 'end',
    outcome,
    features: ['age'],
  });
  await readCohort(options, join(tempDirectory, 'cohort'), { seed: 1 });
  const cohort = await loadCohort(join(tempDirectory, 'cohort'));
  const { log } = await readScoreLog(cohort, scoreLogImporter.options.parse({ path, threshold: THRESHOLD }), {
    tempDirectory,
  });
  return auditStays(
    cohort,
    selectScoredStays(cohort, cohort.ids.keys(), log, prediction).stays,
    THRESHOLD,
    prediction,
  );
}

type Metrics = Record<string, number>;

export async function* compareLogAudit(
  tempDirectory: string,
  scoreCount: number,
  repeats: number,
): AsyncGenerator<Comparison> {
  const [staysPath, logPath] = [join(tempDirectory, 'stays.csv'), join(tempDirectory, 'log.csv')];
  await writeScoreLog(staysPath, logPath, scoreCount);
  let audit: HourlyAudit = { metrics: [], curve: [] };
  const seconds = await measureMinSeconds(repeats, async () => {
    audit = await auditScoreLog(tempDirectory, staysPath, logPath);
  });
  const peakGigabytes = process.resourceUsage().maxRSS / 2 ** 20;

  const thresholds = audit.curve.map(({ threshold }) => threshold);
  for (const peer of ['pandas with PyArrow', 'Polars']) {
    const peerRuns = Array.from({ length: repeats }, () =>
      runPeer<{ seconds: number; model: Metrics & { curve: Metrics[] } }>('score_log.py', {
        stays: staysPath,
        log: logPath,
        thresholds,
        polars: peer === 'Polars',
        ...prediction,
      }),
    );
    const peerMetrics = { ...peerRuns[0].model, ...peerRuns[0].model.curve[thresholds.indexOf(THRESHOLD)] };
    const differences = audit.metrics
      .filter(({ metric }) => metric in peerMetrics)
      .map(({ metric, value }) => Math.abs(value - peerMetrics[metric]));
    yield {
      job: `Audit a log of ${scoreCount / 1e6} million scores at ${thresholds.length} thresholds`,
      seconds,
      peer,
      peerSeconds: Math.min(...peerRuns.map((run) => run.seconds)),
      note: `${differences.length} metrics agree to ${Math.max(...differences).toExponential(0)}; peak memory ${peakGigabytes.toFixed(2)} GB`,
    };
  }
}
