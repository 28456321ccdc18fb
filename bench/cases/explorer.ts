// The explorer in Chromium: from an edit to its result on screen, and from the command to a first patient's risk.
// It has no peer, so each job is set against its limit.
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { median } from 'd3-array';
import { execa } from 'execa';
import { type Browser, chromium, type Page } from 'playwright-core';
import which from 'which';
import { runStudy } from '../../client/run.ts';
import { resolvePackagePath } from '../../lib/storage/package.ts';
import { parseStudy } from '../../lib/study/load.ts';
import type { Benchmark } from '../harness.ts';

const SCORES_SELECTOR = '[aria-label=Risks][aria-busy=false] table';
const EDIT_COUNT = 40;

/** Calls `callback` with the explorer's page, once it shows a risk, and with the seconds that this took. */
async function withPage<Value>(
  browser: Browser,
  resultsDirectory: string,
  callback: (page: Page, seconds: number) => Promise<Value>,
): Promise<Value> {
  const page = await browser.newPage();
  const startTime = performance.now();
  const subprocess = execa(process.execPath, [
    resolvePackagePath('dist/cli/main.js'),
    'explore',
    resultsDirectory,
  ]);
  try {
    const { value: url } = await createInterface({ input: subprocess.stdout })[Symbol.asyncIterator]().next();
    await page.goto(url as string);
    await page.locator(SCORES_SELECTOR).waitFor();
    return await callback(page, (performance.now() - startTime) / 1000);
  } finally {
    subprocess.kill();
    await subprocess;
  }
}

/** Runs in the page. It times a key press on a curve until the frame after the new risks appear. */
async function timeEdit(selector: string): Promise<number> {
  const risks = document.querySelector('[aria-label=Risks]') as Element;
  const startTime = performance.now();
  await new Promise((resolve) => {
    const observer = new MutationObserver(() => {
      if (!document.querySelector(selector)) return;
      observer.disconnect();
      requestAnimationFrame(resolve);
    });
    observer.observe(risks, { attributeFilter: ['aria-busy'] });
    document.querySelector('.curve svg')?.dispatchEvent(new KeyboardEvent('keydown', { key: 'ArrowUp' }));
  });
  return (performance.now() - startTime) / 1000;
}

export default (async function* (tempDirectory) {
  const createResults = async (name: string, study: object): Promise<string> => {
    const out = join(tempDirectory, name);
    const options = { out, workspace: join(tempDirectory, 'workspace') };
    await runStudy(
      parseStudy({ name, instances: 1, evaluation: { resamples: 100 }, ...study }, tempDirectory),
      options,
    );
    return out;
  };
  const icuResults = await createResults('icu', {
    cohort: { format: 'synthetic-icu', size: 1000 },
    models: [{ kind: 'lstm', epochs: 1, repair: 'offset' }],
  });
  const tableResults = await createResults('table', {
    cohort: { format: 'synthetic-admissions', size: 200_000 },
    models: ['logistic'],
  });
  await using browser = await chromium.launch({
    executablePath: process.env.CRASHCART_CHROMIUM ?? (await which('chromium')),
  });
  const editSeconds = await withPage(browser, icuResults, (page) =>
    Array.fromAsync({ length: EDIT_COUNT }, () => page.evaluate(timeEdit, SCORES_SELECTOR)),
  );
  yield {
    job: 'Explorer: an edit, with an LSTM and its repair',
    seconds: median(editSeconds) as number,
    peer: 'the limit',
    peerSeconds: 0.1,
    note: `median of ${EDIT_COUNT}; the slowest took ${Math.max(...editSeconds).toFixed(3)} s`,
  };
  const openSeconds = await withPage(browser, tableResults, async (_, seconds) => seconds);
  yield {
    job: 'Explorer: open 200,000 records',
    seconds: openSeconds,
    peer: 'the limit',
    peerSeconds: 2,
    note: "from the command to a patient's risk",
  };
} satisfies Benchmark);
