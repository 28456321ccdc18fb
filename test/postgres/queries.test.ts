import assert from 'node:assert/strict';
import { inspect } from 'node:util';
import { parseDurationHours } from '#lib/io/durations.ts';
import { hashFile } from '#lib/storage/hash.ts';
import { extractRows } from '../io/sql/support.ts';
import { waitUntil } from '../support/cli.ts';
import { assertClose } from '../support/helpers.ts';
import { CONNECTION, PASSWORD, USER_NAME, usePostgresServer } from './support.ts';

const runQuery = (query, context) => extractRows(CONNECTION, query, context);

describe('a query on PostgreSQL', () => {
  const server = usePostgresServer();

  it('keeps the type and the exact value of each column', async () => {
    const cases = [
      ['-9223372036854775807::bigint', 'BIGINT', '-9223372036854775807'],
      ['12345678901234567890123::numeric', 'DECIMAL(23,0)', '12345678901234567890123'],
      ['-1.2345678901234567890', 'DECIMAL(20,19)', '-1.2345678901234567890'],
      ["'NaN'::numeric", 'VARCHAR', 'NaN'],
      ['1e40', 'VARCHAR', `1${'0'.repeat(40)}`],
      ['0.1::float8 + 0.2::float8', 'DOUBLE', '0.30000000000000004'],
      ['37.1::real', 'DOUBLE', '37.1'],
      ['false', 'BOOLEAN', 'false'],
      ["date '2021-03-04'", 'DATE', '2021-03-04'],
      ["timestamp '2021-03-14 02:30:00.123456'", 'TIMESTAMP', '2021-03-14 02:30:00.123456'],
      ["date '2021-03-04 BC'", 'DATE', '2021-03-04 (BC)'],
      ["timestamp 'infinity'", 'TIMESTAMP', 'infinity'],
      ["timestamptz '2021-03-14 02:30-05'", 'TIMESTAMP WITH TIME ZONE', '2021-03-14 07:30:00+00'],
      ["timestamptz '1850-01-01 00:00Z'", 'TIMESTAMP WITH TIME ZONE', '1850-01-01 00:00:00+00'],
      ["time '08:30'", 'TIME', '08:30:00'],
      ["interval '-1.000001 seconds'", 'VARCHAR', '-PT1.000001S'],
      ["''", 'VARCHAR', ''],
      ['NULL::text', 'VARCHAR', null],
      ['NULL::numeric', 'DECIMAL(1,0)', null],
      [String.raw`E' "é,\\\r\n007 '`, 'VARCHAR', ' "é,\\\r\n007 '],
    ];
    const { types, rows } = await runQuery(`SELECT ${cases.map(([sql], index) => `${sql} AS c${index}`)};`);
    assert.deepEqual(
      cases.map(([sql], index) => [sql, types[index], rows[0][index]]),
      cases,
    );
  });

  it("gives each interval the server's number of hours", async () => {
    const intervals = [
      '0',
      '100 s',
      '2000 h',
      '-36 h -30 min',
      '-1 day +2 h',
      '1 year 2 mons 3 days 0.5 s',
      '-0.25 s',
    ];
    const { rows } = await runQuery(
      `SELECT span, extract(epoch FROM span) AS seconds FROM unnest('{${intervals}}'::interval[]) AS span`,
    );
    assert.equal(rows.length, intervals.length);
    for (const [span, seconds] of rows) assertClose(parseDurationHours(span), seconds / 3600);
  });

  it('keeps rows of NULL, and the columns of an empty result', async () => {
    assert.deepEqual((await runQuery("SELECT unnest(ARRAY[NULL, '', NULL]) AS a")).rows, [
      [''],
      [null],
      [null],
    ]);
    const { types, rows } = await runQuery('SELECT 1 AS a, 1.5 AS b WHERE false');
    assert.deepEqual([types.length, rows], [2, []]);
  });

  it('writes the same bytes whatever the order of unordered or tied rows', async () => {
    const shuffledSql =
      'SELECT * FROM (SELECT n % 7 AS a, n, n / 8.0 AS b FROM generate_series(1, 20000) n ORDER BY random()) s';
    for (const [orderSql, expectedRow] of [
      ['', ['0', '7']],
      ['ORDER BY s.a DESC', ['6', '6']],
    ]) {
      const [first, second] = [
        await runQuery(`${shuffledSql} ${orderSql}`),
        await runQuery(`${shuffledSql} ${orderSql}`),
      ];
      assert.equal(await hashFile(first.path), await hashFile(second.path));
      assert.deepEqual([first.rows.length, first.rows[0].slice(0, 2)], [20000, expectedRow]);
    }
    await assert.rejects(runQuery(`${shuffledSql} ORDER BY a + n`), /term 1 of its ORDER BY/);
  });

  it('cannot write', async () => {
    await server.client.query(`CREATE TABLE notes AS SELECT 1 AS id;
      CREATE FUNCTION delete_notes() RETURNS int LANGUAGE sql AS 'DELETE FROM notes RETURNING id'`);
    for (const query of ['DELETE FROM notes', 'SELECT delete_notes()', 'SELECT 1; COMMIT; DELETE FROM notes'])
      await assert.rejects(runQuery(query), { name: 'InputError' });
    assert.equal((await server.client.query('SELECT * FROM notes')).rowCount, 1);
  });

  it('explains each failure without a cell or any part of the connection string', async () => {
    await server.client.query(
      "CREATE TABLE people AS SELECT 'Jane Roe' AS name, timestamp '294276-03-04' AS born",
    );
    const privatePattern = new RegExp(`Jane|294276|127.0.0.1|${USER_NAME}|${PASSWORD}|absent_database`, 'i');
    for (const [query, expectedPattern, url = server.url] of [
      ['SELECT name::int FROM people', /could not be cast.*22P02/],
      ['SELECT name::regclass FROM people', /SQLSTATE 42602/],
      ['SELECT born FROM people', /column "born" has a timestamp out of range/],
      ['SELECT name,\n nam FROM people', /a column does not exist \(SQLSTATE 42703, line 2, at nam\)/],
      ['SELECT name, name FROM people', /column 2 .* no unique name/],
      ['SELECT 1', /rejected the user name or password/, server.url.replace(PASSWORD, `${PASSWORD}x`)],
      ['SELECT 1', /database does not exist/, server.url.replace(/postgres$/, 'absent_database')],
      ['SELECT 1', /not a valid URL/, server.url.replace(/:\d+\//, ':port/')],
      ['SELECT 1', /unknown syntax/, PASSWORD],
      ['SELECT 1', /CRASHCART_TEST_DATABASE: that environment variable is not set/, ''],
    ]) {
      process.env[CONNECTION.env] = url;
      await assert.rejects(runQuery(query), (error) => {
        assert.match(error.message, expectedPattern);
        assert.doesNotMatch(inspect(error), privatePattern);
        return error.name === 'InputError';
      });
    }
  });

  it('stops waiting for the server when its signal aborts', async () => {
    const controller = new AbortController();
    const rejection = assert.rejects(runQuery('SELECT pg_sleep(600)', { signal: controller.signal }));
    await waitUntil(
      async () =>
        (await server.client.query("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'")).rowCount,
    );
    controller.abort();
    await rejection;
  });
});
