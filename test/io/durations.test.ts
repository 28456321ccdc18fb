import assert from 'node:assert/strict';
import { join } from 'node:path';
import { parseDurationHours } from '#lib/io/durations.ts';
import { loadTable } from '#lib/io/table.ts';
import { parseTimeColumn } from '#lib/io/times.ts';
import { withDatabase, writeParquet } from '#lib/storage/database.ts';
import { createTempDirectory, getFixturePath } from '../support/helpers.ts';
import { assertInputError } from './support.ts';

const readTimes = (path, name) =>
  withDatabase({}, async (database) => {
    const table = await loadTable(database, path, { required: [name] });
    const { kind, sql } = await parseTimeColumn(table.getColumn(name));
    return [kind, ...(await table.queryNumbers(sql))];
  });

async function readParquetTimes(valuesSql) {
  const path = join(createTempDirectory(), 'a.parquet');
  await withDatabase({}, (database) => writeParquet(database, `SELECT unnest(${valuesSql}) AS x`, path));
  return readTimes(path, 'x');
}

describe('a duration', () => {
  const expected = ['hours', 1.5, 36.5, 1500];
  const typedColumns = [
    ...['s', 'ms', 'us', 'ns'].map((unit) => ['durations.parquet', unit]),
    ['durations.xlsx', 'elapsed'],
    ['durations-1904.xlsx', 'elapsed'],
  ];
  for (const [fileName, name] of typedColumns)
    it(`keeps its unit in the column ${name} of ${fileName}`, async () =>
      assert.deepEqual(await readTimes(getFixturePath(`times/${fileName}`), name), expected));

  it('keeps its unit as a Parquet interval', async () =>
    assert.deepEqual(
      await readParquetTimes("['90 minutes', '1 day 12:30:00', '1500 hours']::INTERVAL[]"),
      expected,
    ));

  it('is not inferred from the integers or dates in the same file', async () => {
    assert.deepEqual(await readTimes(getFixturePath('times/durations.parquet'), 'count'), [
      'elapsed',
      1,
      2,
      3,
    ]);
    assert.equal((await readTimes(getFixturePath('times/durations.xlsx'), 'date'))[1], Date.UTC(2021, 2, 1));
  });

  it('is not a time of day', () =>
    assertInputError(readParquetTimes("['08:30', '09:00']::TIME[]"), /times of day without a date/));

  it('is parsed from the text that pandas, Python, PostgreSQL, .NET and ISO 8601 write', () => {
    for (const text of [
      '36:30',
      '1 days 12:30:00',
      '1 day, 12:30:00',
      '1 day 12:30:00',
      '1.12:30:00',
      'P1DT12H30M',
    ])
      assert.equal(parseDurationHours(text), 36.5, text);
    assert.deepEqual(['-1 days +23:00:00', '-1:00', 'P', '1.5'].map(parseDurationHours), [-1, -1, NaN, NaN]);
  });
});
