// What each release stored must open in every later one.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import proto from '@temporalio/proto';
import { csvParse } from 'd3-dsv';
import { extract } from 'tar';
import { listAudits } from '#lib/study/audit-series.ts';
import { queryResults } from '#lib/study/query.ts';
import { collectReplayErrors, runCrashcart } from '../support/cli.ts';
import { assertClose, createTempDirectory, getFixturePath } from '../support/helpers.ts';

for (const archive of readdirSync(getFixturePath('releases')).filter((file) => file.endsWith('.tar.gz'))) {
  describe(`what release ${archive.replace('.tar.gz', '')} stored`, () => {
    const directory = createTempDirectory();
    before(() => extract({ file: getFixturePath(`releases/${archive}`), cwd: directory }));
    const runSuccessfully = async (...args) => {
      const { status, stdout, stderr } = await runCrashcart(directory, ...args);
      assert.equal(status, 0, stdout + stderr);
      return stdout;
    };

    it('has models that give the risks in its results', async () => {
      for (const model of ['logistic', 'gradient-boosting', 'mlp']) {
        const { rows } = await queryResults(
          join(directory, 'results/stored'),
          `SELECT risk FROM predictions WHERE model = '${model}' ORDER BY record::INTEGER`,
        );
        const scored = csvParse(
          await runSuccessfully('predict', 'results/stored', 'rows.csv', '--model', model),
        );
        assertClose(
          scored.map(({ risk }) => Number(risk)),
          rows.map(({ risk }) => risk),
          1e-6,
        );
      }
    });

    it('has results whose figures and tables export', async () => {
      await runSuccessfully('export', 'results/stored');
      assert.match(
        readFileSync(join(directory, 'stored-export/tables/performance-table.md'), 'utf8'),
        /gradient-boosting \| 0\.\d+/,
      );
    });

    it('has a workspace whose runs, artifacts and schedule open', async () => {
      assert.match(await runSuccessfully('status'), /stored \(\w+\): finished/);
      assert.match(
        await runSuccessfully('verify', '--sample', '0'),
        /^(\d\d+) of \1 artifacts and (\d) of \2 results/,
      );
      assert.match(await runSuccessfully('schedule', 'list'), /stored: paused[\s\S]*finished with no alerts/);
    });

    it('has an audit that serves as the baseline of a new one', async () => {
      await runSuccessfully('run', 'study.json', '--as-of', new Date().toISOString().slice(0, 10));
      assert.equal((await listAudits(join(directory, 'results/stored-audits'))).length, 2);
    });

    it('has workflow histories that replay', async () => {
      const stored = JSON.parse(readFileSync(join(directory, 'histories.json'), 'utf8'));
      assert.ok(stored.length >= 8);
      assert.deepEqual(
        await collectReplayErrors(
          stored.map(({ workflowId, history }) => ({
            workflowId,
            history: proto.temporal.api.history.v1.History.decode(Buffer.from(history, 'base64')),
          })),
        ),
        [],
      );
    });
  });
}
