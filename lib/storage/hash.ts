import { createHash } from 'node:crypto';
import { open } from 'node:fs/promises';
import stringify from 'safe-stable-stringify';

export const hashBytes = (bytes: Uint8Array | string): string =>
  createHash('sha256').update(bytes).digest('hex');

/** The SHA-256 of a JSON value, whatever the order of its keys. */
export const hashValue = (value: unknown): string => hashBytes(stringify(value) ?? '');

const [MIN_BUFFER_BYTES, MAX_BUFFER_BYTES] = [1 << 14, 1 << 20];

/** Reuses one buffer. A stream allocates one for each read, which causes a major garbage collection every few dozen files. */
export async function hashFile(path: string): Promise<string> {
  const hash = createHash('sha256');
  await using file = await open(path);
  let buffer = Buffer.allocUnsafe(MIN_BUFFER_BYTES);
  for (;;) {
    const { bytesRead } = await file.read(buffer, 0, buffer.length, null);
    if (bytesRead === 0) return hash.digest('hex');
    hash.update(buffer.subarray(0, bytesRead));
    if (bytesRead === buffer.length && bytesRead < MAX_BUFFER_BYTES)
      buffer = Buffer.allocUnsafe(4 * bytesRead);
  }
}
