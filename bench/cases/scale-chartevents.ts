// Needs 12 GB of free disk. Run it by itself, since it reports the peak memory of the whole process.
import { readdirSync, statSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { sum } from 'd3-array';
import { cohortSummaryFile } from '../../lib/cohort/cohort-files.ts';
import { readCohort } from '../../lib/data-sources/read-cohort.ts';
import { writeChartevents } from '../chartevents.ts';
import type { Benchmark } from '../harness.ts';

const getDirectoryBytes = (directory: string): number =>
  sum(
    readdirSync(directory, { recursive: true, encoding: 'utf8' }),
    (name) => statSync(join(directory, name), { throwIfNoEntry: false })?.size,
  );

/** Reports CPU time, because the I/O time depends on how much of the file is in the page cache. */
async function measureRead(
  directory: string,
  rowCount: number,
): Promise<{ seconds: number; spilledBytes: number; observationCount: number }> {
  const options = await writeChartevents(directory, rowCount);
  const [cohortDirectory, spillDirectory] = [join(directory, 'cohort'), join(directory, 'spill')];
  await mkdir(spillDirectory, { recursive: true });
  let spilledBytes = 0;
  const pollTimer = setInterval(() => {
    spilledBytes = Math.max(spilledBytes, getDirectoryBytes(spillDirectory));
  }, 1000);
  const startUsage = process.cpuUsage();
  await readCohort(options, cohortDirectory, { seed: 1, tempDirectory: spillDirectory }).finally(() =>
    clearInterval(pollTimer),
  );
  const { user, system } = process.cpuUsage(startUsage);
  return {
    seconds: (user + system) / 1e6,
    spilledBytes,
    observationCount: (await cohortSummaryFile.read(cohortDirectory)).observations,
  };
}

export default (async function* (tempDirectory) {
  const baseline = await measureRead(tempDirectory, 1e7);
  const { seconds, spilledBytes, observationCount } = await measureRead(tempDirectory, 1e8);
  const formatGigabytes = (bytes: number): string => `${(bytes / 1e9).toFixed(2)} GB`;
  yield {
    job: 'Read 100 million rows of chartevents',
    seconds,
    peer: 'ten times its time for 10 million',
    peerSeconds: 10 * baseline.seconds,
    note:
      `${(seconds / baseline.seconds).toFixed(1)} times the processor time; ${observationCount.toLocaleString('en')} observations kept; ` +
      `peak memory ${formatGigabytes(1024 * process.resourceUsage().maxRSS)}; ${formatGigabytes(spilledBytes)} spilled`,
  };
} satisfies Benchmark);
