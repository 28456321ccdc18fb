import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { execa } from 'execa';
import { resolvePackagePath } from '#lib/storage/package.ts';
import * as library from '../../index.ts';
import { readDocsBlocks } from '../support/docs.ts';
import { createTempDirectory } from '../support/helpers.ts';

describe('the library page', () => {
  it('names every export', () => {
    const page = readFileSync(resolvePackagePath('docs/library.md'), 'utf8');
    assert.deepEqual(
      Object.keys(library).filter((name) => !new RegExp(`\\b${name}\\b`).test(page)),
      [],
    );
  });

  it("runs as written, as do the other pages' library examples", async () => {
    const indexUrl = pathToFileURL(resolvePackagePath('index.ts'));
    const otherExamples = ['features.md', 'responsiveness.md'].flatMap((page) => readDocsBlocks(page, 'js'));
    const script = [
      ...readDocsBlocks('library.md', 'js').map((block) => block.replace("'crashcart'", `'${indexUrl}'`)),
      ...otherExamples.map((block) => `{${block.replace(/^import .*/gm, '')}}`),
      'console.log(JSON.stringify({ failures, rows, criticalCaught, scoreCount: scores.length, isRepaired: !!repaired }));',
    ].join('\n');
    const { stdout } = await execa(process.execPath, ['example.mjs'], {
      cwd: createTempDirectory({ 'example.mjs': script }),
    });
    const { failures, rows, criticalCaught, scoreCount, isRepaired } = JSON.parse(stdout);
    assert.deepEqual([failures, isRepaired], [[], true]);
    assert.ok(rows.find(({ metric }) => metric === 'auroc').value > 0.6);
    assert.equal(typeof criticalCaught, 'number');
    assert.ok(Math.abs(scoreCount - 60) <= 1);
  });
});
