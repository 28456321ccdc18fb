import assert from 'node:assert/strict';
import { pathToFileURL } from 'node:url';
import axe from 'axe-core';
import { chromium } from 'playwright-core';
import which from 'which';

function findChromium() {
  const names = [
    process.env.CRASHCART_CHROMIUM,
    'chromium',
    'chromium-browser',
    'google-chrome',
    'chrome',
    'msedge',
  ];
  const executablePath = names.map((name) => name && which.sync(name, { nothrow: true })).find(Boolean);
  return executablePath ?? assert.fail('No Chromium is on the PATH. Install it, or set CRASHCART_CHROMIUM.');
}

export const launchBrowser = () => chromium.launch({ executablePath: findChromium() });

export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() =>
    window.axe.run({ exclude: [['.panel > svg > *']] }, { resultTypes: ['violations'] }),
  );
  assert.deepEqual(
    violations.map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 200)}`),
    [],
  );
}

/** Prints the report without anything that follows its brief, and counts the pages. */
export async function assertBriefFits(browser, reportPath) {
  const page = await browser.newPage();
  await page.goto(pathToFileURL(reportPath).href);
  await page.evaluate(() => {
    for (const element of document.querySelectorAll('#summary ~ *, .brief ~ *')) element.remove();
  });
  for (const format of ['A4', 'Letter'])
    assert.equal((await page.pdf({ format })).toString('latin1').match(/\/Type \/Page\b/g).length, 1, format);
  await page.close();
}
