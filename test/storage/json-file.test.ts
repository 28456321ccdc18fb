import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { z } from 'zod';
import { defineJsonFile, renameKeys } from '#lib/storage/json-file.ts';
import { createTempDirectory } from '../support/helpers.ts';

describe('defineJsonFile', () => {
  const schema = z.strictObject({
    rows: z.int(),
    columns: z.array(z.strictObject({ name: z.string(), role: z.enum(['value', 'mask']) })),
    counts: z.record(z.string(), z.int()).optional(),
  });
  const shapeFile = defineJsonFile('shape.json', 1, schema);
  const readText = (directory) => readFileSync(join(directory, 'shape.json'), 'utf8');
  // At both levels, the key order differs from the schema's.
  const storedText = '{"format":1,"columns":[{"role":"mask","name":"a"}],"rows":2}\n';

  it('preserves key order, so that rewriting a file reproduces its bytes', async () => {
    const content = await shapeFile.read(createTempDirectory({ 'shape.json': storedText }));
    assert.deepEqual(content, { rows: 2, columns: [{ name: 'a', role: 'mask' }] });
    const outputDirectory = createTempDirectory();
    await shapeFile.write(outputDirectory, content);
    assert.equal(readText(outputDirectory), storedText);
  });

  it('preserves the stored names and key order through a codec', async () => {
    const renamingFile = defineJsonFile('shape.json', 1, schema, {
      encode: (shape) => renameKeys(shape, { features: 'columns' }),
      decode: (stored) => renameKeys(stored, { columns: 'features' }),
    });
    const content = await renamingFile.read(createTempDirectory({ 'shape.json': storedText }));
    assert.deepEqual(Object.keys(content), ['features', 'rows']);
    const outputDirectory = createTempDirectory();
    await renamingFile.write(outputDirectory, content);
    assert.equal(readText(outputDirectory), storedText);
  });

  // biome-ignore format: a table
  const invalidFiles = [
    ['no content', '', /is damaged: it is not valid JSON/],
    ['truncated JSON', '{"format":1,"rows":"SECRET', /is damaged: it is not valid JSON/],
    ['text that is not JSON', 'SECRET', /is damaged: it is not valid JSON/],
    ['a top-level string', '"SECRET"', /is damaged: its content/],
    ['a non-integer format', '{"format":"SECRET"}', /is damaged: `format`/],
    ['a missing key', '{"format":1,"columns":[]}', /is damaged: `rows`/],
    ['an unknown key', '{"format":1,"rows":2,"columns":[],"SECRET":1}', /is damaged: .*unrecognized_keys/],
    ['an invalid nested value', '{"format":1,"rows":2,"columns":[{"name":"a","role":"SECRET"}]}', /is damaged: `columns\[0\]\.role`/],
    ['an invalid value under a data-defined key', '{"format":1,"rows":2,"columns":[],"counts":{"SECRET":null}}', /is damaged: `counts/],
    ['another format version', '{"format":2,"rows":"SECRET"}', /has format 2, and this release reads format 1/],
  ];
  for (const [description, text, expectedMessage] of invalidFiles) {
    it(`names a file with ${description}, without quoting its content`, async () => {
      const directory = createTempDirectory({ 'shape.json': text });
      await assert.rejects(shapeFile.read(directory), (error) => {
        assert.equal(error.name, 'InputError');
        assert.ok(error.message.startsWith(join(directory, 'shape.json')), error.message);
        assert.match(error.message, expectedMessage);
        assert.doesNotMatch(inspect(error), /SECRET/);
        return true;
      });
    });
  }
});
