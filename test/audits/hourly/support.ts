import { join } from 'node:path';
import { predictionOptions } from '#lib/audits/hourly/options.ts';
import { loadCohort } from '#lib/cohort/load.ts';
import { cohortOptions } from '#lib/data-sources/index.ts';
import { readCohort } from '#lib/data-sources/read-cohort.ts';
import { createTempDirectory } from '../../support/helpers.ts';

export const prediction = predictionOptions.parse({ every: '1h', horizon: '12h', silence: '4h' });

/** Converts `[hour, value]` pairs to a series. */
export const createSeries = (pairs) => ({
  hours: Float64Array.from(pairs, ([hour]) => hour),
  values: Float64Array.from(pairs, ([, value]) => value),
});

/** Creates a cohort of `stays`, each `{ event, end, series }`, where `series` has pairs for each of `attributes`. */
export function createCohort(stays, attributes = [], hours = 24) {
  const layout = {
    channels: attributes.map((name) => ({ name, attribute: name, input: true })),
    staticFeatures: [],
    hours,
  };
  const records = stays.map(({ series = [] }) => ({
    series: attributes.map((_, channel) => createSeries(series[channel] ?? [])),
    staticFeatures: new Float64Array(),
  }));
  const getColumn = (key) => Float64Array.from(stays, (stay) => stay[key] ?? Number.NaN);
  const labels = Uint8Array.from(stays, (stay) => Number('event' in stay));
  return {
    layout,
    size: stays.length,
    ids: stays.map((_, row) => `stay-${row}`),
    patients: Int32Array.from(stays, ({ patient }, row) => patient ?? row),
    outcome: 'event',
    labels,
    outcomes: { event: { occurred: Float64Array.from(labels), hour: getColumn('event') } },
    admitted: getColumn('admitted'),
    timeOrder: 'dates',
    stayHours: getColumn('end'),
    batch: (rows = [...stays.keys()]) => ({ layout, records: Array.from(rows, (row) => records[row]) }),
  };
}

export async function readTestCohort(options) {
  const directory = join(createTempDirectory(), 'cohort');
  await readCohort(cohortOptions.parse(options), directory, { seed: 1 });
  return loadCohort(directory);
}
