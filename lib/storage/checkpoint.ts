import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { writeFileAtomic } from './files.ts';
import { hashBytes } from './hash.ts';
import { packageJson } from './package.ts';

/** The state of an unfinished computation, from which a later attempt resumes. It may contain typed arrays. */
export interface Checkpoint {
  load<State>(): Promise<State | undefined>;
  save(state: unknown): Promise<void>;
}

const CHECKSUM_LENGTH = 64;

/** Includes the package version, because a state has no schema and its property names may differ between releases. */
const computeChecksum = (stateBytes: Uint8Array): string =>
  hashBytes(`${packageJson.version} ${hashBytes(stateBytes)}`);

/**
 * Creates a checkpoint stored in `directory`. A file that is incomplete, or that another release wrote, fails its
 * checksum and loads as undefined.
 */
export function createFileCheckpoint(directory: string): Checkpoint {
  const path = join(directory, 'checkpoint');
  return {
    async load() {
      const fileBytes = await readFile(path).catch(() => Buffer.alloc(0));
      const stateBytes = fileBytes.subarray(CHECKSUM_LENGTH);
      return fileBytes.toString('latin1', 0, CHECKSUM_LENGTH) === computeChecksum(stateBytes)
        ? deserialize(stateBytes)
        : undefined;
    },
    async save(state) {
      const stateBytes = serialize(state);
      await writeFileAtomic(path, [computeChecksum(stateBytes), stateBytes]);
    },
  };
}
