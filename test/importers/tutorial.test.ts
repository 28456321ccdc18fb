import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runCrashcart } from '../support/cli.ts';
import { parseCommandArguments, readDocsBlocks } from '../support/docs.ts';
import { createTempDirectory } from '../support/helpers.ts';
import { readModelFixtures } from './support.ts';

const readTutorialBlocks = (language) => readDocsBlocks('tutorial-hospital.md', language);

describe('the hospital tutorial', function () {
  // It starts three commands and a server.
  this.timeout(300_000);

  it('reaches the verdict that it shows', async () => {
    const directory = createTempDirectory({
      ...readModelFixtures('scored-admissions.csv'),
      'study.yaml': readTutorialBlocks('yaml')[0],
    });
    let lastResult;
    for (const block of readTutorialBlocks('sh')) {
      const [line, expectedStatus = 0] = block.trim().split(/\s+# exits with status /);
      lastResult = await runCrashcart(directory, ...parseCommandArguments(line));
      assert.equal(lastResult.status, Number(expectedStatus), lastResult.stderr);
    }
    assert.equal(lastResult.stdout, readTutorialBlocks('text').at(-1));

    const readResultFile = (file) => readFileSync(join(directory, 'results/vendor-model', file), 'utf8');
    assert.equal(JSON.parse(readResultFile('summary.json')).verdict, 'fail');
    assert.match(readResultFile('report.html'), /Policy failed/);
    assert.match(
      readResultFile('junit.xml'),
      /tests="4" failures="1".*critical-patients-alerted is at least 0.9"><failure/s,
    );
  });
});
