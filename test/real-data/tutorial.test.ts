import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { runCrashcart } from '../support/cli.ts';
import { parseCommandArguments, readDocsBlocks } from '../support/docs.ts';
import { createTempDirectory, getRealDataPath } from '../support/helpers.ts';

describe('the research tutorial', () => {
  it('runs as written on PhysioNet 2012, and each query has an answer', async function () {
    this.timeout(600_000);
    const readBlocks = (language) => readDocsBlocks('tutorial-research.md', language);
    const directory = createTempDirectory({ 'icu.yaml': readBlocks('yaml')[0] });
    // In place of the download.
    symlinkSync(getRealDataPath('physionet-2012'), join(directory, 'physionet-2012'));
    const lines = readBlocks('sh').join('').trim().split('\n');
    const answers = [];
    for (const args of lines.map(parseCommandArguments).filter(([command]) => command !== 'fetch')) {
      const { status, stdout, stderr } = await runCrashcart(
        directory,
        ...args,
        ...(args[0] === 'query' ? ['--json'] : []),
      );
      assert.equal(status, 0, stderr);
      if (args[0] === 'query') answers.push(JSON.parse(stdout));
    }
    const [aurocs, misses, specificities] = answers;
    assert.deepEqual(
      aurocs.map(({ auroc }) => auroc > 0.76),
      [true, true],
    );
    assert.ok(misses.length === 10 && misses[0].caught < 0.1);
    assert.ok(specificities.length > 2);
  });
});
