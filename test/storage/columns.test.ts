import assert from 'node:assert/strict';
import { join } from 'node:path';
import { appendColumns, scanColumns } from '#lib/storage/columns.ts';
import { getParquetScanSql, queryRows, withDatabase, writeParquet } from '#lib/storage/database.ts';
import { createTempDirectory } from '../support/helpers.ts';

describe('numeric columns', () => {
  it('round-trip through DuckDB across vector boundaries, with NaN as NULL', () =>
    withDatabase({}, async (database) => {
      const rows = Int32Array.from({ length: 5000 }, (_, row) => row);
      const values = Float32Array.from(rows, (row) => (row < 3000 && row % 7 === 0 ? Number.NaN : row / 4));
      await appendColumns(database, 'vitals', [
        ['row', rows],
        ['heart "rate"', values],
      ]);
      const counts = await queryRows(database, 'SELECT count("heart ""rate""") AS measured FROM vitals');
      assert.deepEqual(counts, [{ measured: 5000 - 429 }]);

      const scannedValues = new Float32Array(5000);
      await scanColumns(database, 'FROM vitals', ([, chunkValues], firstRow) =>
        scannedValues.set(chunkValues, firstRow),
      );
      assert.deepEqual(scannedValues, values);
    }));

  it('are read from the literal path, without glob expansion or Hive partitioning', () =>
    withDatabase({}, async (database) => {
      const directory = join(createTempDirectory({ 'a=9/keep': '' }), 'a=9');
      await writeParquet(database, 'SELECT 1 AS a', join(directory, 'g[1].parquet'));
      await writeParquet(database, 'SELECT 2 AS a', join(directory, 'g1.parquet'));
      assert.deepEqual(
        await queryRows(database, `FROM ${getParquetScanSql(join(directory, 'g[1].parquet'))}`),
        [{ a: 1 }],
      );
    }));
});
