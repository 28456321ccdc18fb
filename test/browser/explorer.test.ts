import assert from 'node:assert/strict';
import { join } from 'node:path';
import { csvFormat } from 'd3-dsv';
import { runStudyCommand } from '../support/cli.ts';
import { startExplorer } from '../support/explorer.ts';
import { assertClose } from '../support/helpers.ts';
import { createFormulaModel, generateWardPatients, wardCohort } from '../support/ward-table.ts';
import { assertAccessible, launchBrowser } from './support.ts';

const hostileName = '<img src=x onerror="window.ran=1">';

describe('in a browser, the explorer', function () {
  this.timeout(900_000);
  let browser;
  let explorer;
  let page;
  let icuRun;
  const [messages, requests] = [[], []];
  const getButton = (name) => page.getByRole('button', { name, exact: true });
  const waitForScores = () => page.locator('[aria-label=Risks][aria-busy=false] table').waitFor();
  async function readRisk(model, column = 0) {
    await waitForScores();
    const row = page.locator('.scores tr', {
      has: page.getByRole('rowheader', { name: model, exact: true }),
    });
    return Number(await row.locator('td').nth(column).locator('data').getAttribute('value'));
  }
  const waitForPatient = (title) => page.getByRole('heading', { name: title }).waitFor();

  before(async () => {
    icuRun = await runStudyCommand({
      name: hostileName,
      cohort: { format: 'synthetic-icu', size: 900 },
      instances: 1,
      models: [
        { name: 'repaired', kind: 'logistic', repair: 'guard' },
        { name: hostileName, kind: 'logistic' },
      ],
      responsiveness: { suites: ['single', 'search'], seeds: { count: 12 }, search: { queries: 200 } },
      evaluation: { resamples: 100 },
    });
    const patients = generateWardPatients(600).map((patient) => ({
      ...patient,
      id: `${hostileName}${patient.id}`,
      ward: patient.id < 5 ? hostileName : patient.ward,
    }));
    const tableRun = await runStudyCommand(
      {
        cohort: wardCohort,
        models: [createFormulaModel('vendor', 'logit + (ward == "C")')],
        evaluation: { resamples: 100 },
      },
      { files: { 'patients.csv': csvFormat(patients) } },
    );
    explorer = await startExplorer(icuRun.directory, ['out', join(tableRun.directory, 'out')]);
    browser = await launchBrowser();
    page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
    page.setDefaultTimeout(120_000);
    page.on('console', (message) => messages.push(message.text()));
    page.on('pageerror', (error) => messages.push(error.message));
    page.on('request', (request) => requests.push(request.url()));
  });
  beforeEach(async () => {
    await page.goto(explorer.url);
    await waitForScores();
  });
  afterEach(async () => {
    await assertAccessible(page);
    assert.deepEqual(await page.evaluate(() => [window.ran, document.querySelectorAll('img').length]), [
      undefined,
      0,
    ]);
    assert.deepEqual([messages, requests.filter((url) => !url.startsWith(explorer.url))], [[], []]);
  });
  after(() => Promise.all([browser?.close(), explorer?.stop()]));

  it('finds a patient by id, and shows the stored risk', async () => {
    const [{ record, risk }] = await icuRun.query(
      "FROM predictions WHERE model = 'repaired' AND split = 'test' ORDER BY risk LIMIT 1",
    );
    await page.getByLabel('Record id').fill(record);
    await page.locator('.picker li button', { hasText: new RegExp(`^${record}\\D`) }).press('Enter');
    await waitForPatient(`Record ${record},`);
    assertClose(await readRisk(hostileName), risk, 1e-12);
  });

  it('alerts with the repair when a curve is dragged into a critical zone, and undoes that', async () => {
    await getButton('Type a patient in').click();
    await waitForPatient('A new patient');
    const originalRisk = await readRisk('repaired');
    const curve = page.getByRole('slider', { name: /^Heart rate/ });
    await curve.scrollIntoViewIfNeeded();
    const { x, y, width, height } = await curve.boundingBox();
    await page.mouse.move(x + 0.6 * width, y + 0.2 * height);
    await page.mouse.down();
    await page.mouse.move(x + width, y + 0.2 * height, { steps: 5 });
    await page.mouse.up();
    assert.match(await curve.getAttribute('aria-valuetext'), /^\d{3} at hour 48$/);
    assert.notEqual(await readRisk('repaired'), originalRisk);
    assert.equal(await readRisk('repaired', 1), await readRisk(hostileName));
    assert.equal(await page.locator('.scores td .badge').first().innerText(), 'Alert');
    await getButton('Undo changes').click();
    assert.equal(await readRisk('repaired'), originalRisk);
  });

  it('edits a curve by keyboard', async () => {
    const originalRisk = await readRisk('repaired');
    const group = page.getByRole('group', { name: /^Heart rate/ });
    await group.getByLabel('Value').pressSequentially('60');
    await group.getByLabel('Value').press('Enter');
    const curve = group.getByRole('slider');
    for (const key of ['ArrowLeft', 'PageUp', 'ArrowDown']) await curve.press(key);
    assert.match(await curve.getAttribute('aria-valuetext'), /^69 at hour 4[67]/);
    assert.notEqual(await readRisk('repaired'), originalRisk);
    assert.equal(await readRisk('repaired', 2), originalRisk);
  });

  it("scores a typed-in patient with another run's imported model", async () => {
    await page.getByLabel('Run').selectOption({ index: 1 });
    await waitForPatient(`Record ${hostileName}`);
    await getButton('Type a patient in').press('Enter');
    await waitForPatient('A new patient');
    await page.getByLabel('logit', { exact: true }).pressSequentially('-1.5');
    await page.getByLabel('ward').selectOption('C');
    assertClose(await readRisk('vendor'), 1 / (1 + Math.exp(0.5)));
  });

  it("goes from a finding to its cases, and to the search's worst case", async () => {
    await getButton('Findings').click();
    await page.locator('.findings li', { hasText: 'missed' }).getByRole('button').first().click();
    await waitForPatient(/with critical/);
    await getButton('Findings').press('Enter');
    await page
      .locator('.findings li', { hasText: `${hostileName}: the critical patients` })
      .getByRole('button')
      .press('Enter');
    await page.getByText("The search's worst cases").waitFor();
    await page.locator('.picker li button[aria-current=true]').waitFor();
    const [{ risk }] = await icuRun.query(
      "FROM search_misses WHERE model <> 'repaired' ORDER BY priority LIMIT 1",
    );
    assertClose(await readRisk(hostileName), risk, 1e-9);
  });

  it('shows a subgroup of five patients', async () => {
    await page.getByLabel('Run').selectOption({ index: 1 });
    await waitForPatient(`Record ${hostileName}`);
    await getButton('Subgroups').press('Enter');
    await page.getByLabel('Divide by').selectOption('ward');
    const row = page.getByRole('row', { name: `ward: ${hostileName}` });
    assert.equal(await row.getByRole('cell').first().innerText(), '5');
  });

  it('compares two models, and two runs', async () => {
    await getButton('Compare').click();
    const [{ count }] =
      await icuRun.query(`SELECT count(*) AS count FROM predictions a JOIN performance t USING (model, split)
      WHERE model <> 'repaired' AND split = 'test' AND metric = 'threshold' AND label = 1 AND risk >= t.value`);
    assert.equal(
      await page.getByRole('row', { name: /^Both/ }).getByRole('cell').first().innerText(),
      String(count),
    );
    await page.getByLabel('Model B').press('End');
    await page.getByRole('columnheader', { name: 'B: vendor' }).waitFor();
    await page.getByText('no test record in common').waitFor();
  });
});
