import assert from 'node:assert/strict';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { range } from 'd3-array';
import { csvFormat } from 'd3-dsv';
import { queryResults } from '#lib/study/query.ts';
import { runCrashcart } from '../support/cli.ts';
import { createTempDirectory } from '../support/helpers.ts';

const formatDate = (day) => new Date(Date.UTC(2024, 0, 1 + day)).toISOString().slice(0, 10);

/** Four admissions a day for 300 days, of whom the first dies. Each stays for 20 days. */
const admissions = range(1200).map((row) => ({
  id: String(row).padStart(6, '0'),
  admitted: formatDate(row >> 2),
  left: formatDate((row >> 2) + 20),
  marker: (row % 7) + (row % 4 ? 0 : 3),
  died: row % 4 ? 0 : 1,
}));

describe("a re-audit's window", () => {
  const directory = createTempDirectory();
  const cohort = { format: 'table', path: 'rows.csv', id: 'id', time: 'admitted', features: ['marker'] };
  const vendor = {
    kind: 'formula',
    equation: 'marker - 6',
    scale: 'logit',
    threshold: 0.3,
    independent: true,
  };

  function runStudy(rows, { outcome, end, ...study }, ...args) {
    const fullStudy = {
      name: 'ward',
      cohort: { ...cohort, end, outcome: { column: 'died', ...outcome } },
      instances: 1,
      models: [vendor],
      evaluation: { resamples: 200 },
      re_audit: { window: '100d', follow_up: '10d', stale_after: '20d' },
      ...study,
    };
    writeFileSync(join(directory, 'rows.csv'), csvFormat(rows));
    writeFileSync(join(directory, 'study.json'), JSON.stringify(fullStudy));
    return runCrashcart(directory, 'run', 'study.json', ...args);
  }
  const tryAudit = (series, day, rows, study = {}) =>
    runStudy(rows, study, '--as-of', formatDate(day), '--out', series);
  const readText = (...path) => readFileSync(join(directory, ...path), 'utf8');
  async function runAudit(series, day, ...rest) {
    const { status, stderr } = await tryAudit(series, day, ...rest);
    assert.equal(status, 0, stderr);
    const summary = JSON.parse(readText(series, formatDate(day), 'summary.json'));
    return { ...summary, ...summary.models[0] };
  }

  it('ends a whole horizon before the audit, so that recent deaths do not outnumber survivors', async () => {
    const followed = admissions.map((row, index) => ({ ...row, days: row.died ? 1 : 299 - (index >> 2) }));
    const outcome = { time: 'days', time_unit: 'days', horizon: 60 };
    const { records, events } = await runAudit('horizon', 299, followed, { outcome });
    assert.deepEqual([records, events], [400, 100]);
    const { rows } = await queryResults(
      join(directory, 'horizon', formatDate(299)),
      'SELECT note FROM cohort_notes',
    );
    // The censored records are all after the window, so the window needs no weights.
    assert.doesNotMatch(rows.map(({ note }) => note).join(), /censored/);
  });

  it('leaves out those who were still in hospital', async () => {
    // The window holds days 190 to 289, and those admitted after day 280 leave after the audit.
    assert.equal((await runAudit('staying', 299, admissions, { end: 'left' })).records, 4 * 91);
  });

  it('keeps its baseline when an earlier date is audited later, and shows feeds that have stopped', async () => {
    await runAudit('feeds', 200, admissions);
    assert.equal((await runAudit('feeds', 150, admissions)).baseline, formatDate(200));
    const broken = admissions.map((row, index) => ({
      ...row,
      marker: index >= 765 ? '' : row.marker,
      died: index >= 1000 ? '' : row.died,
    }));
    const models = [{ ...vendor, missing: 3 }];
    assert.equal((await tryAudit('feeds', 299, broken, { models })).status, 1);
    const { baseline, window, feed_faults } = JSON.parse(readText('feeds', formatDate(299), 'summary.json'));
    assert.deepEqual(
      feed_faults.map(({ variable, kind }) => [variable, kind]),
      [['marker', 'missing']],
    );
    assert.deepEqual([baseline, window.days_without_data], [formatDate(200), 41]);
    assert.match(readText('feeds/trend.html'), /No new data has arrived for 41 days/);
    assert.match(readText('feeds/trend.html'), /without <b>marker<\/b> went from 0% to at least 95%/);
  });

  it('is not in the future', async () =>
    assert.match((await tryAudit('future', 40_000, admissions)).stderr, /is in the future/));

  describe('for a frozen model', () => {
    const frozen = { models: ['logistic'] };
    const renameIds = (rename) => admissions.map((row) => ({ ...row, id: rename(row.id) }));
    let unseenCount;
    before(async () => {
      assert.equal((await runStudy(admissions.slice(0, 1000), frozen)).status, 0);
      unseenCount = (await runAudit('frozen', 299, admissions, frozen)).records;
    });

    it('leaves out its training records when their ids lose their zeros', async () => {
      assert.ok(unseenCount > 160 && unseenCount < 240, `${unseenCount}`);
      assert.equal((await runAudit('zeros', 299, renameIds(Number), frozen)).records, unseenCount);
    });

    it('leaves out the whole training period when every id is new', async () => {
      const rows = renameIds((id) => `new-${id}`);
      assert.equal((await runAudit('renamed', 299, rows, frozen)).records, 160);
    });

    it('does so too when rows are numbered afresh', async () => {
      const rows = admissions.slice(600).map((row, id) => ({ ...row, id }));
      assert.equal((await runAudit('renumbered', 299, rows, frozen)).records, 160);
    });

    it('refuses settings that it was not trained with', async () => {
      const edited = { models: [{ kind: 'logistic', threshold: 0.1 }] };
      const { status, stderr } = await tryAudit('edited', 299, admissions, edited);
      assert.equal(status, 2);
      assert.match(stderr, /not those that it was trained with/);
    });

    it('keeps a complete audit when a second attempt judges no model', async () => {
      const rowsWithoutMarker = admissions.map(({ marker, ...row }) => ({ ...row, other: marker }));
      const study = { ...frozen, cohort: { ...cohort, outcome: { column: 'died' }, features: ['other'] } };
      assert.match(
        (await tryAudit('frozen', 299, rowsWithoutMarker, study)).stderr,
        /lacks variables.*marker/,
      );
      assert.equal(JSON.parse(readText('frozen', formatDate(299), 'summary.json')).complete, true);
    });

    it('records a failed audit when its baseline has been altered', async () => {
      appendFileSync(join(directory, 'frozen', formatDate(299), 'report.html'), ' ');
      assert.match((await tryAudit('frozen', 310, admissions, frozen)).stderr, /has changed since/);
      assert.match(readText('frozen/trend.html'), /Did not finish/);
    });
  });
});
