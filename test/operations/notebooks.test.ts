import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { csvParseRows } from 'd3-dsv';
import { execa } from 'execa';
import { runStudyCommand } from '../support/cli.ts';
import { readDocsBlocks } from '../support/docs.ts';
import { assertClose, createTempDirectory } from '../support/helpers.ts';

describe("the manual's notebook examples", function () {
  this.timeout(600_000);
  const environment = join(createTempDirectory(), 'environment');
  let run;
  before(async () => {
    const packages = ['r-base', 'r-duckdb', 'python-duckdb', 'pandas'];
    await execa('micromamba', [
      'create',
      '--yes',
      '--prefix',
      environment,
      '--channel',
      'conda-forge',
      ...packages,
    ]);
    run = await runStudyCommand({
      cohort: { format: 'synthetic-icu', size: 600 },
      instances: 1,
      models: ['logistic'],
    });
    cpSync(run.out, join(run.directory, 'results/icu'), { recursive: true });
  });

  for (const [language, program] of [
    ['python', 'python'],
    ['r', 'Rscript'],
  ])
    it(`compute the report's Brier score in ${language}`, async () => {
      const [input] = readDocsBlocks('export.md', language);
      const { stdout } = await execa(join(environment, 'bin', program), ['-'], { input, cwd: run.directory });
      const [{ value }] = await run.query("FROM performance WHERE split = 'test' AND metric = 'brier'");
      assertClose(Number(csvParseRows(stdout).find(([model]) => model === 'logistic')[1]), value, 1e-9);
    });
});
