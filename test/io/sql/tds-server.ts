// A mock of SQL Server that speaks enough of TDS 7.4 for the real driver to log in and receive canned rows.
import { once } from 'node:events';
import { createServer } from 'node:net';

const packetTypes = { rpc: 3, attention: 6, transaction: 14, login: 16, prelogin: 18 };
const transactionRequestNames = { 5: 'begin', 7: 'commit', 8: 'rollback' };
const HEADER_LENGTH = 8;

export const fromHex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');
export function encodeInteger(value, byteCount) {
  const hex = BigInt.asUintN(8 * byteCount, BigInt(value)).toString(16);
  return fromHex(hex.padStart(2 * byteCount, '0')).reverse();
}
const encodeString = (text, lengthByteCount = 1) =>
  Buffer.concat([encodeInteger(text.length, lengthByteCount), Buffer.from(text, 'utf16le')]);
function encodeToken(type, ...parts) {
  const body = Buffer.concat(parts);
  return Buffer.concat([fromHex(type), encodeInteger(body.length, 2), body]);
}
const encodeDone = (status = 0) => Buffer.concat([fromHex('fd'), encodeInteger(status, 12)]);

/** `columns` maps each name to its TYPE_INFO in hex. Each row is a list of encoded cells. */
export const encodeResultSet = (columns, rows) =>
  Buffer.concat([
    fromHex('81'),
    encodeInteger(Object.keys(columns).length, 2),
    ...Object.entries(columns).flatMap(([name, type]) => [
      fromHex(`00000000 0100 ${type}`),
      encodeString(name),
    ]),
    ...rows.flatMap((cells) => [fromHex('d1'), ...cells]),
  ]);

export const encodeError = (number, message) =>
  encodeToken(
    'aa',
    encodeInteger(number, 4),
    fromHex('01 10'),
    encodeString(message, 2),
    fromHex('00 00 01000000'),
  );

function writeMessage(socket, message, isComplete) {
  for (let start = 0; start < message.length; start += 4000) {
    const body = message.subarray(start, start + 4000);
    const header = Buffer.from([4, Number(isComplete && start + 4000 >= message.length), 0, 0, 0, 0, 1, 0]);
    header.writeUInt16BE(HEADER_LENGTH + body.length, 2);
    socket.write(Buffer.concat([header, body]));
  }
}

/**
 * Answers each query that contains `FROM` with the tokens `response`, and then drops the connection if `disconnects`.
 * `requests` lists the transaction requests by name, and those queries as bytes.
 */
export async function startTdsServer(response, { disconnects = false } = {}) {
  const requests = [];
  function createResponse(type, body) {
    if (type === packetTypes.prelogin) return fromHex('00 000b 0006 01 0011 0001 ff 100000000000 02');
    if (type === packetTypes.attention) return encodeDone(0x20);
    if (type === packetTypes.login)
      return Buffer.concat([
        encodeToken('e3', fromHex('07 05 0904d00034 00')),
        encodeToken('ad', fromHex('01 74000004'), encodeString('mock'), fromHex('10000000')),
        encodeDone(),
      ]);
    if (type === packetTypes.transaction)
      requests.push(transactionRequestNames[body.readUInt16LE(body.readUInt32LE(0))]);
    return encodeDone();
  }
  const server = createServer((socket) => {
    let pending = Buffer.alloc(0);
    socket.on('error', () => {});
    socket.on('data', (chunk) => {
      pending = Buffer.concat([pending, chunk]);
      while (pending.length >= HEADER_LENGTH && pending.length >= pending.readUInt16BE(2)) {
        const [type, body] = [pending[0], pending.subarray(HEADER_LENGTH, pending.readUInt16BE(2))];
        pending = pending.subarray(HEADER_LENGTH + body.length);
        if (type !== packetTypes.rpc || !body.includes(Buffer.from('FROM', 'utf16le'))) {
          writeMessage(socket, createResponse(type, body), true);
          continue;
        }
        requests.push(body);
        writeMessage(socket, disconnects ? response : Buffer.concat([response, encodeDone()]), !disconnects);
        if (disconnects) socket.end();
      }
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    connectionString: `Server=127.0.0.1,${server.address().port};User Id=user;Password=password;Encrypt=false`,
    requests,
    [Symbol.dispose]: () => server.close(),
  };
}
