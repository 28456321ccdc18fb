// Installs the package outside the checkout, from a tarball and from a git URL, and uses it as a dependency.
import assert from 'node:assert/strict';
import { existsSync, globSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { execa } from 'execa';
import { resolvePackagePath } from '#lib/storage/package.ts';
import { startExplorer } from '../support/explorer.ts';
import { createTempDirectory } from '../support/helpers.ts';
import { readPluginExamples } from '../support/plugins.ts';

const checkoutDirectory = resolvePackagePath('.');

const program = `import { queryResults, type RunOutcome } from 'crashcart';
const outcome: Pick<RunOutcome, 'out'> = { out: 'results/demo' };
// @ts-expect-error Fails to compile if the package's types resolve to \`any\`.
const result: string = await queryResults(outcome.out as string, 'SELECT count(*) > 0 AS scored FROM predictions');
console.log(JSON.stringify(result));
`;

/** Each function returns the argument for `npm install`. */
const packageSources = {
  async 'a tarball'() {
    const directory = createTempDirectory();
    await execa({ cwd: checkoutDirectory })`npm pack --pack-destination ${directory}`;
    return join(directory, globSync('*.tgz', { cwd: directory })[0]);
  },
  // A new repository, so that the test includes uncommitted changes. npm clones it and runs `prepare`.
  async 'a git URL'() {
    // .gitignore does not match a node_modules that is a symbolic link.
    const directory = createTempDirectory({ 'info/exclude': 'node_modules' });
    await execa`git init --bare ${directory}`;
    const runGit = execa({ cwd: checkoutDirectory, env: { GIT_DIR: directory, GIT_WORK_TREE: '.' } });
    await runGit`git add --all`;
    await runGit`git -c user.name=test -c user.email=test@example.invalid commit --message snapshot`;
    return `git+${pathToFileURL(directory)}`;
  },
};

for (const [sourceName, createPackageSpec] of Object.entries(packageSources)) {
  describe(`the package, installed from ${sourceName}`, function () {
    this.timeout(600_000);
    const directory = createTempDirectory({ 'package.json': '{ "type": "module" }', 'use.ts': program });
    const runInProject = execa({ cwd: directory });
    let reportPath;

    before(async () => {
      await runInProject`npm install --prefer-offline ${await createPackageSpec()} @types/node@26`;
      reportPath = (await runInProject`npx crashcart run node_modules/crashcart/data/studies/demo.yaml`)
        .stdout;
    });

    it('contains no tests, benchmarks or sources', () => {
      const files = globSync('**', {
        cwd: join(directory, 'node_modules/crashcart'),
        exclude: ['node_modules'],
      });
      assert.ok(files.includes('package.json'));
      assert.deepEqual(
        files.filter((file) =>
          /^(test|kernels|scripts|(dist\/)?bench)\/|(?<!\.d)\.ts$|tsbuildinfo/.test(file),
        ),
        [],
      );
    });

    it('runs the demo', () => {
      assert.ok(reportPath.endsWith(join('results', 'demo', 'report.html')) && existsSync(reportPath));
    });

    it("serves the explorer's modules itself, and scores a patient", async () => {
      const explorer = await startExplorer(
        directory,
        ['results/demo'],
        'node_modules/crashcart/dist/cli/main.js',
      );
      try {
        for (const path of ['main.js', 'curve-editor.js', 'preact.js', 'preact-hooks.js', 'style.css'])
          assert.equal((await fetch(explorer.url + path)).status, 200, path);
        const [{ id }] = (await explorer.call('listCases', { query: { kind: 'patients', model: 'lstm' } }))
          .items;
        const scores = await explorer.call('scorePatient', {
          patient: await explorer.call('getPatient', { id }),
          edits: {},
        });
        assert.deepEqual(
          scores.map(({ score }) => score.risk > 0),
          [true, true],
        );
      } finally {
        await explorer.stop();
      }
    });

    it("reports a plug-in's mitigation of under 30 lines", async () => {
      const source = readPluginExamples()['down-weight.ts'];
      assert.ok(source.split('\n').length < 30);
      const study = {
        name: 'plugin',
        plugins: ['./down-weight.ts'],
        cohort: { format: 'synthetic-admissions', size: 4000 },
        deployment: { scenarios: ['retraining'], mitigations: ['down-weight'], rates: [0.5], replicates: 2 },
      };
      writeFileSync(join(directory, 'down-weight.ts'), source);
      writeFileSync(join(directory, 'plugin.json'), JSON.stringify(study));
      const { stdout } = await runInProject`npx crashcart run plugin.json`;
      assert.match(readFileSync(stdout, 'utf8'), /<t[dh][^>]*>down.weight</i);
    });

    it('can be imported, with its types', async () => {
      const compiler = resolvePackagePath('node_modules/typescript/bin/tsc');
      const examples = readPluginExamples();
      for (const [fileName, source] of Object.entries(examples))
        writeFileSync(join(directory, fileName), source);
      await runInProject`node ${compiler} --strict --skipLibCheck --module nodenext --target es2022 --types node use.ts ${Object.keys(examples)}`;
      const { stdout } = await runInProject`node use.js`;
      assert.deepEqual(JSON.parse(stdout).rows, [{ scored: true }]);
    });
  });
}
