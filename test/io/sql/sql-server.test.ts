// These tests run the real driver against a mock server.
import assert from 'node:assert/strict';
import { inspect } from 'node:util';
import { extractRows } from './support.ts';
import { encodeError, encodeInteger, encodeResultSet, fromHex, startTdsServer } from './tds-server.ts';

const CONNECTION = { env: 'CRASHCART_TEST_SQL_SERVER' };
/** 2021-03-14, in days since 0001-01-01. */
const DAY_NUMBER = 737_862;

function encodeCell(...parts) {
  const bytes = Buffer.concat(parts);
  return Buffer.concat([encodeInteger(bytes.length, 1), bytes]);
}
const encodeDecimal = (unscaledValue) => encodeCell(fromHex('01'), encodeInteger(unscaledValue, 16));
const encodeIdRows = (rowCount) =>
  encodeResultSet(
    { id: '26 08' },
    Array.from({ length: rowCount }, (_, id) => [encodeCell(encodeInteger(id, 8))]),
  );

function queryServer(server, query = 'SELECT * FROM stays', context = {}) {
  process.env[CONNECTION.env] = server.connectionString;
  return extractRows(CONNECTION, query, context);
}

describe('a query on SQL Server', () => {
  it('keeps types, binds its parameters, and is rolled back', async () => {
    const dateTime = [encodeInteger(306_001_234_560, 5), encodeInteger(DAY_NUMBER, 3)];
    const cases = [
      ['26 08', encodeCell(encodeInteger(-9007199254740993n, 8)), 'BIGINT', '-9007199254740993'],
      ['68 01', encodeCell(fromHex('01')), 'BOOLEAN', 'true'],
      ['6a 11 26 12', encodeDecimal(366n * 10n ** 17n), 'DECIMAL(15,13)', '36.6000000000000'],
      ['6d 04', encodeCell(Buffer.from(Float32Array.of(37.1).buffer)), 'DOUBLE', '37.1'],
      ['28', encodeCell(dateTime[1]), 'DATE', '2021-03-14'],
      ['2a 07', encodeCell(...dateTime), 'TIMESTAMP', '2021-03-14 08:30:00.123456'],
      [
        '2b 07',
        encodeCell(...dateTime, fromHex('3c00')),
        'TIMESTAMP WITH TIME ZONE',
        '2021-03-14 08:30:00.123456+00',
      ],
      ['e7 1000 0904d00034', fromHex('0000'), 'VARCHAR', ''],
      ['e7 1000 0904d00034', fromHex('ffff'), 'VARCHAR', null],
    ];
    const columns = Object.fromEntries(cases.map(([typeInfo], index) => [`column${index}`, typeInfo]));
    using server = await startTdsServer(encodeResultSet(columns, [cases.map(([, cell]) => cell)]));
    const { types, rows } = await queryServer(server, 'SELECT * FROM stays WHERE admitted < :as_of', {
      parameters: { as_of: new Date('2021-03-14') },
    });
    assert.deepEqual(
      types.map((type, index) => [type, rows[0][index]]),
      cases.map((entry) => entry.slice(2)),
    );
    const [firstRequest, queryRequest, ...laterRequests] = server.requests;
    assert.deepEqual([firstRequest, ...laterRequests], ['begin', 'rollback']);
    assert.ok(queryRequest.includes(Buffer.from('admitted < @as_of', 'utf16le')));
    assert.ok(queryRequest.includes(encodeInteger(DAY_NUMBER, 3)));
  });

  it('streams several batches', async () => {
    using server = await startTdsServer(encodeIdRows(25_000));
    assert.equal((await queryServer(server)).rows.length, 25_000);
  });

  it('refuses a decimal id that the driver would round, and rolls back', async () => {
    const rows = Array.from({ length: 30_000 }, () => [encodeDecimal(9007199254740993n)]);
    using server = await startTdsServer(encodeResultSet({ id: '6a 11 26 00' }, rows));
    await assert.rejects(queryServer(server), /"id" has more than 15 digits/);
    assert.equal(server.requests.at(-1), 'rollback');
  });

  it('fails after some rows without quoting a cell', async () => {
    using server = await startTdsServer(
      Buffer.concat([encodeIdRows(3), encodeError(245, "Cannot convert 'Jane Roe'")]),
    );
    await assert.rejects(
      queryServer(server),
      (error) => /error 245/.test(error.message) && !/Jane/.test(inspect(error)),
    );
  });

  it('fails if the connection is lost', async () => {
    using server = await startTdsServer(encodeIdRows(3), { disconnects: true });
    await assert.rejects(queryServer(server), /connection failed or was lost/);
  });
});
