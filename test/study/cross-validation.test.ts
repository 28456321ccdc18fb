import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { deviation, mean, range } from 'd3-array';
import { splitCohort } from '#lib/cohort/split.ts';
import { exportResults } from '#lib/report/export/export.ts';
import { computeFoldMean } from '#lib/report/folds.ts';
import { readSummary } from '#lib/report/summary-file.ts';
import { openWorkspace } from '#lib/storage/workspace.ts';
import { parseStudy } from '#lib/study/load.ts';
import { storeRun } from '#lib/study/pipeline-run.ts';
import { queryResults } from '#lib/study/query.ts';
import { executeTasksLocally } from '../../activities/runtime/execute-task.ts';
import { publishResults } from '../../activities/runtime/publish-results.ts';
import { planRun } from '../../workflows/study.ts';
import { readReport } from '../report/support.ts';
import { assertClose, createTempDirectory } from '../support/helpers.ts';

describe('cross-validation', () => {
  it('tests each patient in exactly one fold, with balanced events', () => {
    const patients = Int32Array.from(range(606), (row) => Math.floor(row / 2));
    const cohort = { patients, labels: Uint8Array.from(patients, (patient) => patient % 7 === 0) };
    const splits = range(1, 6).map((fold) => splitCohort(cohort, { split: { folds: 5, fold } }, 1));
    assert.deepEqual(
      splits.flatMap(({ test }) => [...test]).sort((a, b) => a - b),
      range(606),
    );
    for (const split of splits) {
      const [train, validation, test] = Object.values(split).map(
        (rows) => new Set(rows.map((row) => patients[row])),
      );
      assert.equal(train.size + validation.size + test.size, 303);
      assertClose(validation.size, 0.15 * 303, 1);
      assertClose([...test].filter((patient) => patient % 7 === 0).length, 44 / 5, 1);
    }
  });

  it('rejects a fold above `folds`', () => {
    const cohort = { format: 'synthetic-admissions', split: { folds: 3, fold: 4 } };
    assert.throws(() => parseStudy({ name: 'test', cohort }, '.'), /must not exceed `folds`/);
  });

  it('has no mean if the value of a fold is suppressed', () => {
    const measures = [{ value: 0.5 }, { value: 0.9, hidden: '≥83%' }];
    assert.deepEqual(computeFoldMean(measures), { mean: Number.NaN, sd: Number.NaN });
  });

  it("stores and reports each fold's figures and their mean", async () => {
    const directory = createTempDirectory();
    const cohort = { format: 'synthetic-admissions', size: 1500, split: { folds: 3 } };
    const study = {
      name: 'test',
      cohort,
      models: ['logistic'],
      instances: 1,
      evaluation: { resamples: 200 },
    };
    const workspace = await openWorkspace(join(directory, 'workspace'));
    const run = await planRun(workspace, parseStudy(study, directory), join(directory, 'out'));
    await storeRun(workspace, run);
    await executeTasksLocally(workspace, run.dag.tasks);
    await publishResults(workspace, run, true);
    const query = async (sql) => (await queryResults(run.outputDirectory, sql)).rows;

    const folds = await query(
      "SELECT variant, value FROM performance WHERE split = 'test' AND metric = 'auroc'",
    );
    assert.deepEqual(folds.map(({ variant }) => variant).sort(), ['fold=1', 'fold=2', 'fold=3']);
    const aurocs = folds.map(({ value }) => value);
    const [summary] = await query("FROM cross_validation WHERE metric = 'auroc'");
    assertClose([summary.folds, summary.mean, summary.sd], [3, mean(aurocs), deviation(aurocs)]);
    const text = readReport(run.outputDirectory).getText('#cross-validation-table');
    assert.ok(text.includes(`${summary.mean.toFixed(3)} ± ${summary.sd.toFixed(3)}`), text);

    const [{ metrics, ...labels }] = (await readSummary(run.outputDirectory)).cross_validation;
    assert.deepEqual([labels.variant, labels.model, labels.folds], ['default', 'logistic', 3]);
    assertClose([metrics.auroc.mean, metrics.auroc.sd], [summary.mean, summary.sd]);
    await exportResults(run.outputDirectory, join(directory, 'export'));
    const csv = readFileSync(join(directory, 'export/tables/cross-validation-table.csv'), 'utf8');
    assert.ok(csv.includes(`${summary.mean.toFixed(3)} ± ${summary.sd.toFixed(3)}`), csv);

    // A fold's omitted subgroup could be derived from the cohort's counts and the other folds'.
    for (const suffix of ['', '-2', '-3']) {
      const path = join(directory, `export/tables/baseline-characteristics${suffix}.csv`);
      assert.match(readFileSync(path, 'utf8'), /Heart rate/);
      assert.doesNotMatch(readFileSync(path, 'utf8'), /Sex: /);
    }
  });
});
