// Opens the report of a real run in Chromium. `npm run test:browser` finds Chromium on the PATH or in CRASHCART_CHROMIUM.
import assert from 'node:assert/strict';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { csvParseRows } from 'd3-dsv';
import { runStudyCommand } from '../support/cli.ts';
import { assertAccessible, assertBriefFits, launchBrowser } from './support.ts';

const hostileNames = [
  '<img src=x onerror="window.ran=1">',
  '</script></svg><script>window.ran=1</script>',
  "=cmd|' /C calc'!A0",
  "'); DROP TABLE performance; --",
  `${'A very long name without an end '.repeat(3)}&amp; 模型`,
  '__proto__',
];

const study = {
  name: '</title><script>window.ran=1</script>',
  cohort: { format: 'synthetic-icu', size: 1200, name: '"><svg onload="window.ran=1">' },
  instances: 1,
  models: [
    { kind: 'lstm', epochs: 3 },
    { name: 'guarded', kind: 'naive-bayes', repair: 'guard' },
    'news2',
    'logistic',
    ...hostileNames.map((name, index) => ({ name, kind: 'naive-bayes', threshold: 0.1 + index / 20 })),
  ],
  responsiveness: { seeds: { count: 12 } },
  evaluation: { resamples: 200 },
  deployment: {
    model: 'naive-bayes',
    scenarios: ['retraining'],
    rates: [0, 0.5],
    replicates: 2,
    intervals: 3,
  },
  policy: [{ metric: 'critical-caught', min: 0.9 }],
};

/** A user-supplied table whose column names and categories contain markup and spreadsheet formulas. */
const [column, ward] = ['<b onmouseover="window.ran=1">x</b>', '@SUM(1)<i>'];
const tableStudy = {
  cohort: { format: 'table', path: 'rows.csv', outcome: { column: 'died' }, features: [column, ward] },
  instances: 1,
  models: ['naive-bayes'],
  evaluation: { resamples: 200, subgroups: [ward] },
};
const rows = Array.from(
  { length: 900 },
  (_, rowIndex) =>
    `${Number(rowIndex % 7 < 2)},${(rowIndex % 7) + (rowIndex % 5)},${hostileNames[rowIndex % 2 ? 2 : 5]}`,
);

const runs = {
  'of ten models': () => runStudyCommand(study, { status: 1 }),
  'of user-supplied columns': () =>
    runStudyCommand(tableStudy, {
      files: { 'rows.csv': [`died,"${column.replaceAll('"', '""')}",${ward}`, ...rows].join('\n') },
    }),
};

for (const [name, run] of Object.entries(runs)) {
  describe(`in a browser, the report ${name}`, function () {
    this.timeout(900_000);
    let browser;
    let page;
    let reportPath;
    const [browserMessages, requests] = [[], []];

    before(async () => {
      browser = await launchBrowser();
      reportPath = join((await run()).out, 'report.html');
      page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
      page.setDefaultTimeout(120_000);
      page.on('console', (message) => browserMessages.push(message.text()));
      page.on('pageerror', (error) => browserMessages.push(error.message));
      page.on('request', (request) => requests.push(request.url()));
      await page.goto(pathToFileURL(reportPath).href);
    });
    after(() => browser?.close());

    it('is under 5 MB, loads nothing and logs nothing', () => {
      assert.ok(statSync(reportPath).size < 5e6);
      assert.deepEqual([requests, browserMessages], [[pathToFileURL(reportPath).href], []]);
    });

    it('has its verdict and the answers of its brief on the first screen', async () => {
      const { y, height } = await page.locator('#summary .answers').boundingBox();
      assert.ok(y + height < 800);
    });

    it('has a brief that prints on one page', () => assertBriefFits(browser, reportPath));

    it("keeps users' text as text", async () => {
      assert.deepEqual(
        await page.evaluate(() => [
          window.ran,
          document.scripts.length,
          document.querySelectorAll('img, [onload], [onmouseover]').length,
        ]),
        [undefined, 1, 0],
      );
      const text = await page.locator('main').textContent();
      for (const expectedText of name.includes('ten') ? hostileNames : [column, ward])
        assert.ok(text.includes(expectedText), expectedText);
      assert.doesNotMatch(await page.locator('main').innerHTML(), /NaN|Infinity|\[object/);
    });

    it('fits a phone and a printed page, with all details expanded', async () => {
      await page.pdf({ pageRanges: '1' });
      assert.equal(await page.locator('details:not([open])').count(), 0);
      for (const [media, width] of [
        ['screen', 375],
        ['print', 690],
        ['screen', 1280],
      ]) {
        await page.emulateMedia({ media });
        await page.setViewportSize({ width, height: 800 });
        assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width, media);
      }
    });

    it('passes an accessibility check', () => assertAccessible(page));

    it('exports a figure as a standalone SVG', async () => {
      const figure = page.locator('figure:has(button)').nth(1);
      const [download] = await Promise.all([page.waitForEvent('download'), figure.locator('button').click()]);
      const countPanels = (text) =>
        new DOMParser().parseFromString(text, 'image/svg+xml').querySelectorAll('svg[role=img]').length;
      const panels = await page.evaluate(countPanels, readFileSync(await download.path(), 'utf8'));
      assert.ok(panels > 0);
      assert.equal(panels, await figure.locator('.panel').count());
    });

    it('exports CSV in which no cell is a formula', async () => {
      const [download] = await Promise.all([
        page.waitForEvent('download'),
        page.locator('a[download]').first().click(),
      ]);
      assert.match(readFileSync(await download.path(), 'utf8'), /^\uFEFFvariable,outcome/);
      const links = await page
        .locator('a[download]')
        .evaluateAll((anchors) => anchors.map(({ href }) => href));
      const cells = links.flatMap((href) =>
        csvParseRows(decodeURIComponent(href.replace(/^[^,]*,/, ''))).flat(),
      );
      assert.ok(cells.includes(`'${hostileNames[2]}`));
      assert.deepEqual(
        cells.filter((cell) => /^\s*[=+\-@]/.test(cell) && Number.isNaN(Number(cell))),
        [],
      );
    });
  });
}
