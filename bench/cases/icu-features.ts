import { join } from 'node:path';
import { loadCohort } from '../../lib/cohort/load.ts';
import type { RecordSchema } from '../../lib/cohort/records.ts';
import { attributeByParameter } from '../../lib/data-sources/icu/physionet-2012.ts';
import { type CohortOptions, cohortOptions } from '../../lib/data-sources/index.ts';
import { readCohort } from '../../lib/data-sources/read-cohort.ts';
import type { Encoding } from '../../lib/features/encoder.ts';
import { fitEncoder } from '../../lib/features/encoders.ts';
import { toDenseValues } from '../../lib/features/features.ts';
import { chartItems, writeChartevents } from '../chartevents.ts';
import { type Benchmark, type Comparison, measureMinSeconds, runPeer } from '../harness.ts';
import { describePeerChannels, physionetOptions, physionetPaths } from '../physionet.ts';

const REPEATS = 3;
const peerScripts = { pandas: 'icu_features.py', Polars: 'polars_reading.py' };
const encodings: Encoding[] = [{ shape: 'sequence' }, { shape: 'table', imputation: 'mean' }];

/** Both encodings of every stay, as dense arrays. */
async function encodeCohort(
  cohortDirectory: string,
): Promise<{ layout: RecordSchema; arrays: Float32Array[] }> {
  const batch = (await loadCohort(cohortDirectory)).batch();
  const arrays = encodings.map((encoding) => toDenseValues(fitEncoder(batch, encoding).encode(batch)));
  return { layout: batch.layout, arrays };
}

async function* compareIcuFeatures(
  job: string,
  options: CohortOptions,
  cohortDirectory: string,
  attributeCodes: Parameters<typeof describePeerChannels>[1],
  peerPaths: object,
): AsyncGenerator<Comparison> {
  const readSeconds = await measureMinSeconds(REPEATS, () =>
    readCohort(options, cohortDirectory, { seed: 1 }),
  );
  const encodeSeconds = await measureMinSeconds(REPEATS, () => encodeCohort(cohortDirectory));
  const { layout, arrays } = await encodeCohort(cohortDirectory);
  const meanMagnitudes = arrays.map(
    (values) => values.reduce((total, value) => total + Math.abs(value), 0) / values.length,
  );
  const input = { ...describePeerChannels(layout, attributeCodes), ...peerPaths, repeats: REPEATS };
  const formatValues = (numbers: number[]): string =>
    numbers.map((number) => number.toFixed(5)).join(' and ');
  for (const [peer, script] of Object.entries(peerScripts)) {
    const output = runPeer<{ seconds: number; meanMagnitudes: number[] }>(script, input);
    yield {
      job: `Read ${job}, then make the hourly grid and the window statistics`,
      seconds: readSeconds + encodeSeconds,
      peer,
      peerSeconds: output.seconds,
      note:
        `Reading takes ${readSeconds.toFixed(2)} s, and also stages AKI, counts what it drops and stores the cohort. ` +
        `Mean absolute feature: ${formatValues(meanMagnitudes)} against ${formatValues(output.meanMagnitudes)}`,
    };
  }
}

export default (async function* (tempDirectory) {
  const cohortDirectory = join(tempDirectory, 'cohort');
  const options = cohortOptions.parse(physionetOptions);
  yield* compareIcuFeatures(
    'PhysioNet 2012 (8,000 stays)',
    options,
    cohortDirectory,
    Object.entries(attributeByParameter),
    physionetPaths,
  );
  const mimicOptions = await writeChartevents(tempDirectory, 3e6);
  yield* compareIcuFeatures('3 million rows of chartevents', mimicOptions, cohortDirectory, chartItems, {
    directory: tempDirectory,
  });
} satisfies Benchmark);
