import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { median, pairs, range } from 'd3-array';
import { csvFormat, csvParse, csvParseRows } from 'd3-dsv';
import { exportResults } from '#lib/report/export/export.ts';
import { formatLatexTable, formatMarkdownTable } from '#lib/report/export/text-tables.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { queryResults } from '#lib/study/query.ts';
import { runCrashcart, runStudyCommand } from '../support/cli.ts';
import { assertClose, createTempDirectory } from '../support/helpers.ts';
import { createReport, readReport } from './support.ts';

const random = createRandomStream('export');
/** Only `signal` predicts the outcome. Fewer than 11 patients of the ward `=A&B` die. */
const patients = range(600).map((id) => {
  const signal = Math.round(100 * random.normal()) / 100;
  const died = +(random.uniform() < 1 / (1 + Math.exp(1 - 2 * signal)));
  const ward = id < 40 && (!died || id < 12) ? '=A&B' : ['east', 'west', 'north'][id % 3];
  return { id, signal, noise: Math.round(100 * random.normal()) / 100, smoker: id % 2, ward, died };
});

describe('crashcart export', () => {
  let run;
  const readFile = (path) => readFileSync(join(run.directory, path), 'utf8').replace(/^\uFEFF/, '');
  const countCurveSteps = (directory) => {
    const points = csvParse(readFile(`${directory}/figures/roc-and-precision-recall.csv`));
    const eventCount = patients.filter(({ died }) => died).length;
    return pairs(points, (a, b) => Math.round((b.sensitivity - a.sensitivity) * eventCount));
  };
  before(async () => {
    const study = {
      cohort: {
        format: 'table',
        path: 'data.csv',
        id: 'id',
        outcome: { column: 'died' },
        features: ['signal', 'noise', 'smoker', 'ward'],
      },
      models: [
        {
          kind: 'formula',
          scale: 'logit',
          equation: '2 * signal - 1 + 0.01 * noise',
          threshold: 0.3,
          independent: true,
        },
      ],
      evaluation: { importance: true, resamples: 100 },
    };
    run = await runStudyCommand(study, { files: { 'data.csv': csvFormat(patients) } });
    for (const args of [[], ['--out', 'full', '--unsuppressed']]) {
      const { status, stderr } = await runCrashcart(run.directory, 'export', 'out', ...args);
      assert.equal(status, 0, stderr);
    }
  });

  it('writes each figure of the report as SVG, and each table in four formats with the same cells', async () => {
    for (const { id, classList } of readReport(run.out).document.querySelectorAll('figure')) {
      if (!classList.contains('table')) {
        assert.match(readFile(`out-export/figures/${id}.svg`), /^<svg xmlns.*<\/svg>\n$/s);
        continue;
      }
      const [, ...csvRows] = csvParseRows(readFile(`out-export/tables/${id}.csv`));
      const { rows } = await queryResults(
        run.out,
        `FROM '${join(run.directory, `out-export/tables/${id}.parquet`)}'`,
      );
      assert.deepEqual(
        rows.map(Object.values),
        csvRows.map((row) => row.map((cell) => cell.replace(/^'/, ''))),
      );
      assert.equal(readFile(`out-export/tables/${id}.md`).match(/^\|/gm).length, rows.length + 2);
      assert.equal(readFile(`out-export/tables/${id}.tex`).match(/\\\\$/gm).length, rows.length + 1);
    }
  });

  it('gives the baseline characteristics by outcome', () => {
    const rows = new Map(
      csvParseRows(readFile('out-export/tables/baseline-characteristics.csv')).map(([label, ...cells]) => [
        label,
        cells,
      ]),
    );
    const deaths = patients.filter(({ died }) => died);
    assertClose(
      Number.parseFloat(rows.get('signal')[1]),
      median(deaths, ({ signal }) => signal),
    );
    assert.equal(rows.get('smoker: 1')[0], '300 (50%)');
    assert.equal(Number.parseInt(rows.get('smoker: 1')[1], 10), deaths.filter(({ smoker }) => smoker).length);
  });

  it('suppresses small counts unless asked not to', () => {
    assert.doesNotMatch(readFile('out-export/tables/baseline-characteristics.csv'), /A&B/);
    assert.match(readFile('full/tables/baseline-characteristics.csv'), /ward: =A&B/);
    const isSmall = (count) => count >= 1 && count <= 10;
    assert.ok(countCurveSteps('out-export').length > 5 && !countCurveSteps('out-export').some(isSmall));
    assert.ok(countCurveSteps('full').some(isSmall));
  });

  it('has the operating points that counting the predictions gives', async () => {
    const rows = await run.query(`
      SELECT c.sensitivity, c.precision, sum(label) / any_value(e.events) AS countedSensitivity, avg(label) AS countedPrecision
      FROM operating_curve c JOIN predictions p ON p.risk >= c.threshold, (SELECT sum(label) AS events FROM predictions) e
      GROUP BY c.point, c.sensitivity, c.precision`);
    assert.ok(rows.length > 100);
    for (const row of rows)
      assertClose([row.sensitivity, row.precision], [row.countedSensitivity, row.countedPrecision]);
  });

  it('finds that shuffling the only predictor leaves an AUROC of one half', async () => {
    const [{ value: auroc }] = await run.query("FROM performance WHERE metric = 'auroc'");
    const rows = csvParse(readFile('out-export/figures/importance.csv'));
    assert.deepEqual(
      rows.map(({ variable }) => variable),
      ['signal', 'noise'],
    );
    assertClose(
      rows.map((row) => Number(row.auroc_loss)),
      [auroc - 0.5, 0],
      0.04,
    );
  });

  it('refuses to write into a directory that has files', async () => {
    await assert.rejects(exportResults(run.out, join(run.directory, 'full')), /is not empty/);
  });

  it('keeps the rows that the report truncates', async () => {
    const { resultsDirectory, getTableRows } = await createReport({
      cohort_flow: [{ position: 0, step: 'all', records: 100, events: 50 }],
      cohort_dropped: range(350).map((position) => ({ position, source: 'file', reason: 'blank', rows: 20 })),
    });
    const outputDirectory = createTempDirectory();
    await exportResults(resultsDirectory, outputDirectory);
    assert.equal(getTableRows('dropped-rows').length, 300);
    assert.equal(
      csvParse(readFileSync(join(outputDirectory, 'tables/dropped-rows.csv'), 'utf8')).length,
      350,
    );
  });

  it("keeps a user's text from becoming Markdown or LaTeX", () => {
    const table = {
      id: 'a',
      title: 'A',
      caption: '',
      columns: [{ label: 'x', isNumeric: false }],
      rows: [['\\input{a_b} 5% | <b>']],
    };
    assert.ok(
      formatLatexTable(table).includes('\\textbackslash{}input\\{a\\_b\\} 5\\% \\textbar{} $<$b$>$ \\\\'),
    );
    assert.ok(formatMarkdownTable(table).includes('| \\\\input{a\\_b} 5% \\| \\<b\\> |'));
  });
});
