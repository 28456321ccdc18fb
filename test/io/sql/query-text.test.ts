import assert from 'node:assert/strict';
import { parseQuery } from '#lib/io/sql/query-text.ts';
import { parseStudy } from '#lib/study/load.ts';

describe('the text of a query', () => {
  it('has parameters only outside literals, identifiers, casts and comments', () => {
    const inertSql = String.raw`':as_of', E'\':as_of', $a$ :as_of $a$, ":as_of", x::as_of /* /* */ :as_of */ -- :as_of`;
    const { text, parameters } = parseQuery(`SELECT ${inertSql}\n, :window_start, :window_start`, 'postgres');
    assert.equal(text, `SELECT ${inertSql}\n, ($1::timestamptz), ($1::timestamptz)`);
    assert.deepEqual(parameters, ['window_start']);
    assert.equal(parseQuery('SELECT [:as_of], :as_of', 'sql-server').text, 'SELECT [:as_of], @as_of');
  });

  it('has the sort keys of its top-level ORDER BY only', () => {
    const listColumns = (text) => parseQuery(text, 'postgres').sortKeys.map(({ column }) => column);
    assert.deepEqual(listColumns('SELECT rank() OVER (ORDER BY a) FROM (SELECT a FROM t ORDER BY a) s'), []);
    assert.deepEqual(listColumns('SELECT * FROM t ORDER BY t."A b" DESC, 2, f(a, b), a + b, -a LIMIT 5;'), [
      ...['A b', 2],
      ...[undefined, undefined, undefined],
    ]);
  });

  it('cannot end the transaction on SQL Server', () => {
    assert.throws(() => parseQuery('SELECT 1 AS a commit', 'sql-server'), /COMMIT/);
    parseQuery("SELECT 'commit' AS [commit]", 'sql-server');
  });
});

describe('a connection string in a study', () => {
  it('is refused without being quoted', () => {
    for (const secret of ['postgresql://user:hunter2@127.0.0.1/db', 'Server=127.0.0.1;Password=hunter2'])
      for (const path of [
        secret,
        ...[secret, { env: secret }].map((connection) => ({ connection, query: 'SELECT 1' })),
      ]) {
        const cohort = { format: 'table', path, outcome: { column: 'died' }, features: ['age'] };
        assert.throws(
          () => parseStudy({ name: 'test', cohort, models: ['logistic'] }, '.'),
          ({ message }) => message.includes('cohort.path') && !message.includes('hunter2'),
        );
      }
  });
});
