// Detects a file's kind, and decodes its bytes into text with \n line endings.

import { createReadStream } from 'node:fs';
import { open } from 'node:fs/promises';
import { basename } from 'node:path';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { InputError } from '../errors.ts';
import { rejectUnsupportedFormat, SIGNATURE_LENGTH } from './unsupported-formats.ts';

const signatures = {
  gzip: '\x1f\x8b',
  parquet: 'PAR1',
  workbook: 'PK\x03\x04',
  'old-workbook': '\xd0\xcf\x11\xe0',
};
export type FileKind = keyof typeof signatures | 'text';

/** Detects the kind of a file from its magic bytes, because exports often have the wrong extension. */
export async function detectFileKind(path: string): Promise<FileKind> {
  const magicBytes = Buffer.alloc(SIGNATURE_LENGTH);
  try {
    const file = await open(path);
    await file.read(magicBytes, 0, SIGNATURE_LENGTH, 0).finally(() => file.close());
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    const causes: Record<string, string> = { ENOENT: 'does not exist', EISDIR: 'is a directory, not a file' };
    throw new InputError(`${path} ${causes[code] ?? `cannot be opened (${code})`}. Check the path.`);
  }
  rejectUnsupportedFormat(path, magicBytes);
  const match = Object.entries(signatures).find(([, bytes]) =>
    magicBytes.toString('latin1').startsWith(bytes),
  );
  return (match?.[0] ?? 'text') as FileKind;
}

/** Returns `paths`. Throws an InputError if any of them cannot be opened as a file. */
export async function requireReadableFiles(...paths: string[]): Promise<string[]> {
  for (const path of paths) await detectFileKind(path);
  return paths;
}

export const createCorruptFileError = (path: string): InputError =>
  new InputError(`${basename(path)} is cut short or damaged. Download or export it again.`);

/** Yields a file's bytes, decompressing gzip. Reading to the end verifies the gzip checksum, which DuckDB ignores. */
export async function* readFileBytes(path: string, chunkSize = 1 << 20): AsyncGenerator<Buffer> {
  const isGzipped = (await detectFileKind(path)) === 'gzip';
  const file = createReadStream(path, { highWaterMark: chunkSize });
  const bytes: Readable = isGzipped ? pipeline(file, createGunzip({ chunkSize }), () => {}) : file;
  try {
    yield* bytes;
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code?.startsWith('Z_') ? createCorruptFileError(path) : error;
  }
}

export const isUtf16 = (head: Buffer): boolean => ['fffe', 'feff'].includes(head.toString('hex', 0, 2));

/** Yields a file's text in chunks, without a byte-order mark or NUL padding, and with \n for each line ending. */
export async function* readFileText(
  path: string,
  encoding?: string,
  chunkSize?: number,
): AsyncGenerator<string> {
  const { default: iconv } = await import('iconv-lite');
  if (encoding && !iconv.encodingExists(encoding)) {
    throw new InputError(
      `\`encoding: ${encoding}\` is not supported. Use a name such as windows-1252 or shift_jis.`,
    );
  }
  let decoder: ReturnType<typeof iconv.getDecoder> | undefined;
  let followsCarriageReturn = false;
  for await (const bytes of readFileBytes(path, chunkSize)) {
    if (!decoder) rejectUnsupportedFormat(path, bytes);
    decoder ??= iconv.getDecoder(
      isUtf16(bytes) ? (bytes[0] === 0xff ? 'utf16le' : 'utf16be') : ((encoding ?? 'utf8') as 'utf8'),
    );
    const text = decoder.write(bytes);
    yield text
      .slice(followsCarriageReturn && text[0] === '\n' ? 1 : 0)
      .replace(/\r\n?/g, '\n')
      .replaceAll('\0', '');
    followsCarriageReturn = text.endsWith('\r');
  }
  yield decoder?.end() ?? '';
}

/** Throws if `text` contains U+FFFD, which the decoder substitutes for invalid bytes. */
export function assertDecoded(text: string, path: string): void {
  if (text.includes('\ufffd')) throw createEncodingError(path);
}

export const createEncodingError = (path: string): InputError =>
  new InputError(
    `${basename(path)} is not UTF-8 text. Set \`encoding\` to the encoding that it was saved in; ` +
      'for Excel in Western Europe and the Americas that is windows-1252.',
  );
