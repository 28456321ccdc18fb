import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { dumpResults, runCrashcart, runStudyCommand } from '../support/cli.ts';
import { createTempDirectory } from '../support/helpers.ts';

const study = {
  name: 'test',
  cohort: { format: 'synthetic-icu', size: 1500 },
  instances: 1,
  models: ['logistic'],
};

describe('a full disk', () => {
  it('gives a clear error and no results, and the run resumes with correct results once space is available', async function () {
    const directory = createTempDirectory({ 'study.json': JSON.stringify(study), 'disk/.DS_Store': '' });
    const mountPoint = join(directory, 'disk');
    // Only root can mount a disk small enough.
    if (spawnSync('mount', ['-t', 'tmpfs', '-o', 'size=8m', 'tmpfs', mountPoint]).status !== 0) this.skip();
    try {
      const runOnSmallDisk = () =>
        runCrashcart(directory, 'run', 'study.json', '--out', 'out', '--workspace', mountPoint);
      const failedRun = await runOnSmallDisk();
      assert.equal(failedRun.status, 3);
      assert.match(failedRun.stderr, /disk is full/);
      assert.equal(existsSync(join(directory, 'out/report.html')), false);

      execFileSync('mount', ['-o', 'remount,size=200m', mountPoint]);
      assert.equal((await runOnSmallDisk()).status, 0);
      assert.deepEqual(
        await dumpResults(join(directory, 'out')),
        await dumpResults((await runStudyCommand(study)).out),
      );
    } finally {
      execFileSync('umount', ['--lazy', mountPoint]);
    }
  });
});
