// Many series concatenated in three arrays: the form in which a cohort's observations are sorted, cleaned and stored.
import { scanColumns } from '../storage/columns.ts';
import type { Database } from '../storage/database.ts';
import { emptySeries } from './align.ts';
import { checkLimit } from './limits.ts';
import type { Series } from './records.ts';

export interface PackedSeries extends Series {
  /** The start offset of each series, followed by the end offset of the last one. */
  readonly starts: Int32Array;
}

export function getSeries({ starts, hours, values }: PackedSeries, index: number): Series {
  const start = starts[index];
  const end = starts[index + 1];
  return start === end
    ? emptySeries
    : { hours: hours.subarray(start, end), values: values.subarray(start, end) };
}

function sortByHour({ hours, values }: Series): void {
  const order = Array.from(hours.keys()).sort((a, b) => hours[a] - hours[b] || 0);
  for (const column of [hours, values]) column.set(order.map((index) => column[index]));
}

/**
 * Packs the `hour` and `value` of the rows in `from` into `seriesCount` series, indexed by `seriesIndexSql`. Each series
 * is stably sorted by hour, with unknown hours last, as infinity. This counting sort takes a quarter of the time of
 * DuckDB's sort, and no extra memory.
 */
export async function packSeries(
  database: Database,
  seriesIndexSql: string,
  from: string,
  seriesCount: number,
): Promise<PackedSeries> {
  const starts = new Int32Array(seriesCount + 1);
  let observationCount = 0;
  await scanColumns(database, `SELECT (${seriesIndexSql})::INTEGER FROM ${from}`, ([seriesIndices]) => {
    for (let row = 0; row < seriesIndices.length; row++) starts[seriesIndices[row] + 1]++;
    observationCount += seriesIndices.length;
  });
  checkLimit('observations', observationCount);
  for (let index = 0; index < seriesCount; index++) starts[index + 1] += starts[index];

  const packed = {
    starts,
    hours: new Float64Array(observationCount),
    values: new Float64Array(observationCount),
  };
  const nextWriteIndex = starts.slice();
  const isUnsorted = new Uint8Array(seriesCount);
  const query = `SELECT (${seriesIndexSql})::INTEGER, CASE WHEN isfinite(hour) THEN hour ELSE 'infinity' END, value FROM ${from}`;
  await scanColumns(database, query, ([seriesIndices, hours, values]) => {
    for (let row = 0; row < seriesIndices.length; row++) {
      const seriesIndex = seriesIndices[row];
      const writeIndex = nextWriteIndex[seriesIndex]++;
      if (writeIndex > starts[seriesIndex] && hours[row] < packed.hours[writeIndex - 1])
        isUnsorted[seriesIndex] = 1;
      packed.hours[writeIndex] = hours[row];
      packed.values[writeIndex] = values[row];
    }
  });
  for (let seriesIndex = 0; seriesIndex < seriesCount; seriesIndex++)
    if (isUnsorted[seriesIndex]) sortByHour(getSeries(packed, seriesIndex));
  return packed;
}
