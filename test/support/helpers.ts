import assert from 'node:assert/strict';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** Asserts that two numbers, or two lists of numbers, differ by at most `tolerance`. NaN equals NaN. */
export function assertClose(actual, expected, tolerance = 1e-9, label = 'value') {
  if (typeof expected !== 'number') {
    assert.equal(actual.length, expected.length, `${label} has the wrong length`);
    for (let index = 0; index < expected.length; index++)
      assertClose(actual[index], expected[index], tolerance, `${label}[${index}]`);
    return;
  }
  const isClose = typeof actual === 'number' && Math.abs(actual - expected) <= tolerance;
  assert.ok(isClose || Object.is(actual, expected), `${label} is ${actual}, not ${expected} ± ${tolerance}`);
}

const root = mkdtempSync(join(tmpdir(), 'crashcart-test-'));
process.on('exit', () => rmSync(root, { recursive: true, force: true }));

/** Creates a directory with `files` (relative path → content), which is removed when the tests end. */
export function createTempDirectory(files = {}) {
  const directory = mkdtempSync(join(root, 'case-'));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), content);
  }
  return directory;
}

export const getFixturePath = (path) => fileURLToPath(new URL(`../fixtures/${path}`, import.meta.url));

export const readFixture = (path) => JSON.parse(readFileSync(getFixturePath(path), 'utf8'));

/** Returns a path in the directory of real data sets, for the tests in test/real-data. */
export const getRealDataPath = (path) =>
  join(process.env.CRASHCART_DATA ?? fileURLToPath(new URL('../../../shared/data', import.meta.url)), path);
