// A new user's path through each open data set: init, check and, where there are enough events, run.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { queryResults } from '#lib/study/query.ts';
import { runCrashcart } from '../support/cli.ts';
import { assertClose, createTempDirectory, getRealDataPath } from '../support/helpers.ts';

/**
 * `cohort` is the record and event counts at the end of the flow. `auroc` bounds a sound model's result on `split`. The
 * demos' test splits have too few events for a bound, so there the model must fit its training split.
 */
const dataSets = {
  'physionet-2012': { format: 'physionet-2012', auroc: [0.75, 0.9] },
  'mimic3-benchmark-demo': { format: 'mimic3-benchmark', cohort: [57, 17], split: 'train', auroc: [0.9, 1] },
  'mimic-iii-demo': { format: 'mimic3', cohort: [57, 17], split: 'train', auroc: [0.9, 1] },
  'mimic-iv-demo': { format: 'mimic4' },
  'mimic-iv-demo-meds': { format: 'meds' },
  'eicu-demo': { format: 'eicu', auroc: [0.6, 0.95] },
  'seer-breast-4024': { format: 'seer', cohort: [3270, 449], auroc: [0.65, 0.85] },
  rotterdam: { format: 'table', cohort: [2837, 753], auroc: [0.68, 0.85] },
  'diabetes-130': { format: 'table', cohort: [101_766, 46_902], auroc: [0.6, 0.75] },
};

describe('a first audit', function () {
  this.timeout(900_000);
  for (const [name, { format, cohort, split = 'test', auroc }] of Object.entries(dataSets)) {
    it(`of ${name} needs only init, check and run`, async () => {
      const directory = createTempDirectory();
      const runSuccessfully = async (...args) => {
        const { status, stdout, stderr } = await runCrashcart(directory, ...args);
        assert.equal(status, 0, stderr);
        return stdout;
      };
      await runSuccessfully('init', getRealDataPath(name));
      const study = parse(readFileSync(join(directory, 'study.yaml'), 'utf8'));
      assert.equal(study.cohort.format, format);
      const printed = await runSuccessfully('check', 'study.yaml');
      if (cohort) assert.match(printed, new RegExp(`Outcome not known\\W+${cohort.join('\\W+')}\\b`));
      if (!auroc) return;

      writeFileSync(
        join(directory, 'small.json'),
        JSON.stringify({ ...study, instances: 1, models: ['logistic'] }),
      );
      await runSuccessfully('run', 'small.json', '--out', 'out');
      const queryValue = async (sql) => (await queryResults(join(directory, 'out'), sql)).rows[0].value;
      const queryAuroc = (splitName) =>
        queryValue(`SELECT value FROM performance WHERE split = '${splitName}' AND metric = 'auroc'`);
      const value = await queryAuroc(split);
      assert.ok(value >= auroc[0] && value <= auroc[1], `the AUROC is ${value}`);
      const concordance = await queryValue(`
        SELECT weighted_avg((sign(event.score - other.score) + 1) / 2, coalesce(event.weight * other.weight, 1)) AS value
        FROM predictions AS event JOIN predictions AS other USING (split)
        WHERE split = 'test' AND event.label = 1 AND other.label = 0`);
      assertClose(await queryAuroc('test'), concordance);
    });
  }
});
