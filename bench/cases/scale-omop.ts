// OMOP_ROWS lists the sizes, in ascending order. 50 million rows need 9 GB of free disk. Run it by itself, since it
// reports the peak memory of the whole process.
import { join } from 'node:path';
import { mean } from 'd3-array';
import { loadCohort } from '../../lib/cohort/load.ts';
import { cohortOptions } from '../../lib/data-sources/index.ts';
import { readCohort } from '../../lib/data-sources/read-cohort.ts';
import { type Benchmark, runPeer } from '../harness.ts';
import { writeOmopTables } from '../omop.ts';

const formatGigabytes = (bytes: number): string => `${(bytes / 1e9).toFixed(2)} GB`;

function* iterateValues(cohort: Awaited<ReturnType<typeof loadCohort>>): Generator<number> {
  for (const { series } of cohort.batch().records) for (const { values } of series) yield* values;
}

export default (async function* (directory) {
  for (const rowCount of (process.env.OMOP_ROWS ?? '5e6,5e7').split(',').map(Number)) {
    await writeOmopTables(directory, rowCount);
    const cohortDirectory = join(directory, 'cohort');
    // Both sides may use every core, and pandas uses one. The note therefore has each side's CPU time as well.
    const [startUsage, startTime] = [process.cpuUsage(), performance.now()];
    await readCohort(cohortOptions.parse({ format: 'omop', path: directory }), cohortDirectory, { seed: 1 });
    const { user, system } = process.cpuUsage(startUsage);
    const elapsedSeconds = (performance.now() - startTime) / 1000;
    const peakBytes = 1024 * process.resourceUsage().maxRSS;
    const peer = runPeer<Record<'seconds' | 'cpuSeconds' | 'meanValue' | 'peakBytes', number>>('omop.py', {
      directory,
    });
    const meanValue = mean(iterateValues(await loadCohort(cohortDirectory)));
    yield {
      job: `Read ${rowCount / 1e6} million OMOP measurements from CSV`,
      seconds: elapsedSeconds,
      peer: 'pandas',
      peerSeconds: peer.seconds,
      note:
        `CPU time ${((user + system) / 1e6).toFixed(1)} s against ${peer.cpuSeconds.toFixed(1)} s; ` +
        `peak memory ${formatGigabytes(peakBytes)} against ${formatGigabytes(peer.peakBytes)}; ` +
        `mean value ${meanValue?.toFixed(5)} against ${peer.meanValue.toFixed(5)}`,
    };
  }
} satisfies Benchmark);
