// Rewrites what is derived from the code: the study reference, the JSON Schemas and the golden outputs.
import { readFileSync, writeFileSync } from 'node:fs';
import { computeGoldenOutputs } from '../test/support/golden.ts';
import { describeStoredFormats } from '../test/support/stored-formats.ts';
import { generateReferenceFiles } from './reference.ts';

for (const [path, content] of Object.entries(generateReferenceFiles())) writeFileSync(path, content);

/** An entry that is already recorded stays, so that a change without a new version keeps failing. */
function updateFixture(path: string, current: Record<string, unknown>): void {
  const recorded = JSON.parse(readFileSync(path, 'utf8'));
  const lines = Object.entries(current).map(
    ([key, value]) => `"${key}": ${JSON.stringify(recorded[key] ?? value)}`,
  );
  writeFileSync(path, `{\n${lines.join(',\n')}\n}\n`);
}

updateFixture('test/fixtures/golden/formats.json', await describeStoredFormats());
updateFixture('test/fixtures/golden/outputs.json', await computeGoldenOutputs());
