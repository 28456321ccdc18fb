// A renamed schema key still type-checks, so the keys of each released format are recorded.
import assert from 'node:assert/strict';
import { readFixture } from '../support/helpers.ts';
import { describeStoredFormats } from '../support/stored-formats.ts';

describe('the stored JSON formats', () => {
  const recordedFormats = readFixture('golden/formats.json');
  let formats;
  before(async () => {
    formats = await describeStoredFormats();
  });

  it('are all recorded', () => {
    assert.deepEqual(Object.keys(formats), Object.keys(recordedFormats), '`npm run generate` records them.');
  });

  for (const [name, recordedKeys] of Object.entries(recordedFormats)) {
    it(`keep every key of ${name}`, () => {
      assert.deepEqual([...new Set(recordedKeys).difference(new Set(formats[name]))], []);
    });
  }
});
