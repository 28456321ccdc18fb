import assert from 'node:assert/strict';
import { execa } from 'execa';
import { resolvePackagePath } from '#lib/storage/package.ts';
import { createTempDirectory } from '../support/helpers.ts';

const lintImports = (cwd) =>
  execa(process.execPath, [resolvePackagePath('scripts/lint-imports.ts')], { cwd, reject: false });

describe('the import rules', () => {
  it('hold in the source', async () => {
    const { stderr, exitCode } = await lintImports(resolvePackagePath('.'));
    assert.deepEqual({ stderr, exitCode }, { stderr: '', exitCode: 0 });
  });

  const violations = [
    ['lib/io/a.ts', "import type { A } from '../cohort/a.ts';", /lib\/io may not import from lib\/cohort/],
    ['activities/a.ts', "await import('../workflows/a.ts');", /activities may not import from workflows/],
    ['lib/study/a.ts', "import { a } from '@temporalio/common';", /never imports Temporal/],
    ['lib/audits/a/b.ts', "import { a } from '../c/d.ts';", /only the registry imports an audit/],
    ['lib/report/a.ts', "import { a } from '../audits/c/d.ts';", /only the registry imports an audit/],
  ];
  for (const [path, source, message] of violations) {
    it(`reject ${source} in ${path}`, async () => {
      const { stderr, exitCode } = await lintImports(createTempDirectory({ [path]: source }));
      assert.match(stderr, message);
      assert.equal(exitCode, 1);
    });
  }
});
