// Reads sources that have one small file per stay. The files are concatenated, so that DuckDB needs only one scan.
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { CohortBuilder } from '../../cohort/builder.ts';
import { checkLimit } from '../../cohort/limits.ts';
import { InputError } from '../../errors.ts';
import type { ReadOptions } from '../../io/options.ts';
import { type OpenFile, openFile } from '../../io/scan.ts';
import { createCorruptFileError, readFileBytes } from '../../io/text-stream.ts';
import { quoteLiteralList } from '../../storage/database.ts';

export const pathExists = (path: string): Promise<boolean> => stat(path).then(Boolean, () => false);

/**
 * Lists the entries of `directory` in sorted order, except hidden ones such as macOS's "._" files. Returns an empty
 * list if it is not a readable directory.
 */
export async function listVisibleNames(directory: string): Promise<string[]> {
  const names = await readdir(directory).catch(() => []);
  return names.filter((name) => !name.startsWith('.')).sort();
}

type FileCallback = (name: string, content: Buffer) => void;

/** Calls `onFile` for each visible file in the archive at `path` whose name ends with `extension`. */
async function readArchiveFiles(path: string, extension: string, onFile: FileCallback): Promise<void> {
  const { entries } = await import('tar');
  // tar stops at the end-of-archive block, before the gzip checksum. The stream is therefore decompressed here,
  // passed to tar without a `return` method so that it stays open, and then read to its end.
  await using chunks = readFileBytes(path, 1 << 18);
  const tarInput = { [Symbol.asyncIterator]: () => ({ next: () => chunks.next() }) };
  try {
    for await (const entry of entries(tarInput, { strict: true })) {
      const name = basename(entry.path);
      if (entry.type !== 'File' || name.startsWith('.') || !name.endsWith(extension)) continue;
      onFile(name, Buffer.from(await entry.arrayBuffer()));
    }
  } catch (error) {
    throw (error as { tarCode?: string }).tarCode ? createCorruptFileError(path) : error;
  }
  while (!(await chunks.next()).done);
}

const LINE_FEED = 10;
const CARRIAGE_RETURN = 13;

/** Copies each non-blank line of `lines` to `output`, preceded by `prefix`. Returns the written part of `output`. */
function prefixLines(lines: Buffer, prefix: Buffer, output: Buffer): Buffer {
  let length = 0;
  for (let index = 0; index < lines.length; index++) {
    const byte = lines[index];
    if (byte === LINE_FEED || byte === CARRIAGE_RETURN) continue;
    for (let prefixIndex = 0; prefixIndex < prefix.length; prefixIndex++)
      output[length++] = prefix[prefixIndex];
    for (; index < lines.length && lines[index] !== LINE_FEED && lines[index] !== CARRIAGE_RETURN; index++)
      output[length++] = lines[index];
  }
  return output.subarray(0, length);
}

/**
 * Concatenates `paths`, and the files inside any .tar.gz archives among them. An added first column, `file`,
 * references the new table `stay_files (file, name)`. A file name is a record id, so error messages omit it.
 */
export async function concatenateStayFiles(
  builder: CohortBuilder,
  paths: readonly string[],
  { extension, delimiter = ',', ...options }: ReadOptions & { extension: string },
): Promise<OpenFile> {
  const concatenatedPath = join(builder.tempDirectory, "The stays' files, joined end to end");
  const fileDescriptor = openSync(concatenatedPath, 'w');
  const names: string[] = [];
  let outputBuffer = Buffer.alloc(0);
  let header: string | undefined;
  const appendFile: FileCallback = (name, content) => {
    const headerEnd = content.indexOf(LINE_FEED) + 1 || content.length;
    const fileHeader = content.toString('utf8', 0, headerEnd).trim();
    header ??= fileHeader;
    if (fileHeader !== header) {
      throw new InputError(
        `Stay file number ${names.length + 1} is empty, or its header differs from the first file's. Download the data again.`,
      );
    }
    if (names.length === 0) writeFileSync(fileDescriptor, `file${delimiter}${header}`);
    const prefix = Buffer.from(`\n${names.length}${delimiter}`);
    if (outputBuffer.length < content.length * prefix.length)
      outputBuffer = Buffer.allocUnsafe(2 * content.length * prefix.length);
    writeFileSync(fileDescriptor, prefixLines(content.subarray(headerEnd), prefix, outputBuffer));
    checkLimit('records', names.push(name.slice(0, -extension.length)));
    builder.executionContext.reportProgress?.(0.1);
  };
  try {
    for (const path of paths) {
      if (path.endsWith('.tar.gz')) await readArchiveFiles(path, extension, appendFile);
      else appendFile(basename(path), readFileSync(path));
    }
  } finally {
    closeSync(fileDescriptor);
  }
  if (names.length === 0)
    throw new InputError(`No ${extension} file of a stay was found. Download the data again.`);
  await builder.database.run(`
    CREATE TABLE stay_files AS
    SELECT unnest(range(${names.length})) AS file, unnest(${quoteLiteralList(names)}) AS name`);
  return openFile(builder.database, concatenatedPath, {
    ...options,
    delimiter,
    header_line: 1,
    tempDirectory: builder.tempDirectory,
  });
}
