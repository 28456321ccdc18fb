import assert from 'node:assert/strict';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { csvFormat } from 'd3-dsv';
import { runStudyCommand } from '../support/cli.ts';
import { createFormulaModel, generateWardPatients, wardCohort } from '../support/ward-table.ts';
import { assertAccessible, assertBriefFits, launchBrowser } from './support.ts';

const createLongText = (length) => 'A text as long as the study allows. '.repeat(10).slice(0, length);
const study = {
  cohort: wardCohort,
  models: [createFormulaModel('vendor', 'logit')],
  evaluation: { resamples: 200 },
  policy: [{ metric: 'auroc', min: 0.7 }],
};
const expiredException = {
  reason: createLongText(300),
  approver: createLongText(100),
  expires: '2020-12-31',
};
const audits = {
  pass: [study, 0],
  failure: [
    {
      ...study,
      name: createLongText(200),
      models: [createFormulaModel('vendor', 'faulty_logit')],
      evaluation: { resamples: 200, subgroups: ['ward'] },
      model_card: {
        purpose: createLongText(250),
        owner: createLongText(100),
        decision: {
          outcome: 'refused',
          approver: createLongText(100),
          date: '2027-01-01',
          conditions: createLongText(250),
        },
      },
      policy: ['auroc', 'sensitivity', 'specificity'].map((metric) => ({
        metric,
        min: 0.99,
        exception: expiredException,
      })),
    },
    1,
  ],
  'partial audit': [
    { ...study, models: [...study.models, createFormulaModel('broken', 'logit + ln(age - 200)')] },
    2,
  ],
};

describe('in a browser, the brief', function () {
  this.timeout(900_000);
  const reportPaths = {};
  let browser;
  before(async () => {
    browser = await launchBrowser();
    const files = { 'patients.csv': csvFormat(generateWardPatients(4000)) };
    for (const [name, [auditStudy, status]] of Object.entries(audits))
      reportPaths[name] = join((await runStudyCommand(auditStudy, { files, status })).out, 'report.html');
  });
  after(() => browser?.close());

  for (const name of Object.keys(audits))
    it(`of a ${name} prints on one A4 or Letter page`, () => assertBriefFits(browser, reportPaths[name]));

  it('is followed by a slider that works by keyboard and mouse, and by evidence that a link expands', async () => {
    const page = await browser.newPage();
    const messages = [];
    page.on('console', (message) => messages.push(message.text()));
    page.on('pageerror', (error) => messages.push(error.message));
    await page.goto(pathToFileURL(reportPaths.failure).href);
    const slider = page.getByRole('slider');
    const readAlertCount = async () =>
      Number((await page.locator('.step:visible').innerText()).match(/(\d+) alert,/)[1]);
    const auditedCount = await readAlertCount();
    assert.ok((await page.locator('.brief').innerText()).includes(`${auditedCount} alert,`));

    await slider.press('End');
    assert.ok((await readAlertCount()) > auditedCount);
    assert.match(await slider.getAttribute('aria-valuetext'), /^Threshold 0\.\d+/);
    await slider.click({ position: { x: 2, y: 10 } });
    assert.ok((await readAlertCount()) < auditedCount);
    assert.match(await page.locator('.step:visible').innerText(), /alerts a day.*All/s);

    await page.locator('.brief').getByRole('link', { name: 'Evidence' }).first().click();
    assert.ok(await page.locator('#policy-table').isVisible());
    await assertAccessible(page);
    assert.deepEqual(messages, []);
  });
});
