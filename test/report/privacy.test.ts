// Audits random cohorts with rare categories, and searches every shareable output for groups of 1 to 10 patients.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { groups, range, sum } from 'd3-array';
import { csvFormat, csvParse } from 'd3-dsv';
import { POOLED_SUBGROUP, POOLED_SUFFIX } from '#lib/evaluation/pool-subgroups.ts';
import { finalizeAudit, getTrendPath } from '#lib/report/trend/finalize-audit.ts';
import { sendNotifications } from '#lib/report/trend/notifications.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { resolveReAudit } from '#lib/study/audit-series.ts';
import { parseStudy } from '#lib/study/load.ts';
import { queryResults } from '#lib/study/query.ts';
import { executeTasksLocally } from '../../activities/runtime/execute-task.ts';
import { publishResults } from '../../activities/runtime/publish-results.ts';
import { prepareRun } from '../../client/run.ts';
import { createTempDirectory } from '../support/helpers.ts';
import { readReport } from './support.ts';

const SEED_COUNT = Number(process.env.PRIVACY_SEEDS ?? 2);
const AS_OF = '2025-12-31';
const GROUPINGS = ['ward', 'diagnosis'];
const vendor = {
  name: 'vendor',
  kind: 'formula',
  equation: 'score',
  scale: 'probability',
  threshold: 0.5,
  independent: true,
};

const isSmall = (count) => count >= 1 && count <= 10;
const countPatients = (records) => new Set(records.map(({ patient }) => patient)).size;

/** Runs `file` without Temporal, and returns its report. */
async function executeStudy(file, out) {
  const { workspace, run } = await prepareRun(file, { workspace: join(file.directory, 'workspace'), out });
  await executeTasksLocally(workspace, run.dag.tasks);
  await publishResults(workspace, run, true);
  return readReport(out);
}

/** Each category named `RARE-…` has 1 to 10 patients. The first has over 10 records in each class. */
function generateRecords(seed) {
  const random = createRandomStream('privacy', seed);
  const records = [];
  const addPatient = (categories, recordCount = 1) => {
    const patient = `p${records.length}`;
    for (const _ of range(recordCount)) {
      const score = (1 + random.integer(98)) / 100;
      const commonCategories = GROUPINGS.map((name) => [
        name,
        `common-${Math.floor(5 * random.uniform() ** 3)}`,
      ]);
      records.push({
        id: `r${records.length}`,
        patient,
        admitted: new Date(Date.UTC(2025, 9, 5 + random.integer(50))).toISOString(),
        score,
        heart_rate: 55 + random.integer(60),
        died: Number(random.uniform() < score),
        ...Object.fromEntries(commonCategories),
        ...categories,
      });
    }
  };
  for (const _ of range(400 + random.integer(600))) addPatient({});
  for (const grouping of GROUPINGS)
    for (const index of range(1 + random.integer(5)))
      for (const _ of range(1 + random.integer(10)))
        addPatient({ [grouping]: `RARE-${index}` }, index === 0 ? 40 : 1);
  return records;
}

async function captureWebhookBody(alerts) {
  let body;
  await using server = createServer(async (request, response) => {
    body = await text(request);
    response.end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  await sendNotifications(
    { webhook: `http://127.0.0.1:${server.address().port}` },
    { study: 'privacy', asOf: AS_OF, alerts },
  );
  return body;
}

/** Returns the records that the displayed subgroup `name` stands for, given all `names` of its grouping. */
function selectMembers(records, grouping, name, names) {
  const namedCategories = names.map((otherName) => otherName.replace(POOLED_SUFFIX, ''));
  const includesPool = name === POOLED_SUBGROUP || name.endsWith(POOLED_SUFFIX);
  return records.filter(
    (record) =>
      record[grouping] === name.replace(POOLED_SUFFIX, '') ||
      (includesPool && !namedCategories.includes(record[grouping])),
  );
}

function assertNoSmallClass(records, label) {
  for (const [, classRecords] of groups(records, ({ died }) => died))
    assert.ok(!isSmall(countPatients(classRecords)), `${label} has 1 to 10 patients in a class`);
}

function assertSafeSubgroups(records, grouping, report, summary) {
  const rows = report
    .getTableRows('subgroups-table-model-1')
    .filter(([label]) => label.startsWith(grouping))
    .map(([label, recordCount, eventCount]) => [label.slice(grouping.length + 2), recordCount, eventCount]);
  const names = rows.map(([name]) => name);
  assert.ok(names.length > 1);
  // The subgroups partition the cohort, so their difference from its totals is 0.
  assert.equal(
    sum(rows, ([, recordCount]) => Number(recordCount.replace(',', ''))),
    records.length,
  );
  for (const [name, , eventCount] of rows) {
    const members = selectMembers(records, grouping, name, names);
    assert.equal(
      Number(eventCount),
      sum(members, ({ died }) => died),
    );
    assertNoSmallClass(members, name);
  }
  const checks = summary.policy.filter(({ scope }) => scope.startsWith(grouping));
  assert.deepEqual(new Set(checks.map(({ scope }) => scope.slice(grouping.length + 3))), new Set(names));

  let remainingEvents = records.filter(({ died }) => died);
  for (const { scope, value } of checks.filter(({ metric }) => metric === 'sensitivity')) {
    const events = selectMembers(remainingEvents, grouping, scope.slice(grouping.length + 3), names);
    const alertCount = events.filter(({ score }) => score >= vendor.threshold).length;
    if (value === null || Math.abs(value - alertCount / events.length) > 1e-9) continue;
    assert.ok(![alertCount, events.length - alertCount].some(isSmall), scope);
    remainingEvents = remainingEvents.filter((record) => !events.includes(record));
  }
  for (const [, cell] of groups(remainingEvents, ({ score }) => score >= vendor.threshold))
    assert.ok(
      !isSmall(cell.length),
      `Subtracting the exact sensitivities by ${grouping} gives a small count`,
    );
}

function assertSafeHistogram(records, variable, report) {
  const bars = csvParse(
    report.exports.find((csv) => csv.includes('variable,outcome')).replace(/^\ufeff/, ''),
  );
  const categories = bars.filter((bar) => bar.variable === variable).map(({ category }) => category);
  for (const category of categories.filter((name) => name !== '(other)'))
    assertNoSmallClass(
      records.filter((record) => record[variable] === category),
      category,
    );
  assertNoSmallClass(
    records.filter((record) => !categories.includes(record[variable])),
    `The rest of ${variable}`,
  );
}

describe('shareable outputs', () => {
  for (const seed of range(SEED_COUNT)) {
    it(`have no name, count or verdict of 1 to 10 patients, with seed ${seed}`, async () => {
      const records = generateRecords(seed).map((record) => ({ ...record, unit: record.ward }));
      const directory = createTempDirectory({ 'records.csv': csvFormat(records) });
      const study = {
        name: 'privacy',
        cohort: {
          format: 'table',
          path: 'records.csv',
          id: 'id',
          patient: 'patient',
          time: 'admitted',
          outcome: { column: 'died' },
          features: ['score', 'heart_rate', 'unit', ...GROUPINGS],
          attributes: { 'heart-rate': 'heart_rate' },
        },
        models: [vendor],
        evaluation: { resamples: 200 },
        responsiveness: { suites: ['single'], seeds: { count: 40 } },
        policy: GROUPINGS.flatMap((subgroup) =>
          ['sensitivity', 'critical-caught'].map((metric) => ({ metric, min: 0.99, subgroup })),
        ),
      };
      const seriesDirectory = join(directory, 'series');
      const firstReport = await executeStudy(parseStudy(study, directory), join(directory, 'first'));
      const { file, outputDirectory } = await resolveReAudit(
        parseStudy(study, directory),
        AS_OF,
        seriesDirectory,
        firstReport.resultsDirectory,
      );
      const reAuditReport = await executeStudy(file, outputDirectory);
      const alerts = await finalizeAudit(file.variants[0].studies[0], seriesDirectory, {
        asOf: AS_OF,
        isPublished: true,
      });
      const webhookBody = await captureWebhookBody(alerts);
      assert.match(webhookBody, /ward = common-0/);
      const outputs = [webhookBody, readFileSync(getTrendPath(seriesDirectory), 'utf8')];

      for (const report of [firstReport, reAuditReport]) {
        const [summary, junit] = ['summary.json', 'junit.xml'].map((name) =>
          readFileSync(join(report.resultsDirectory, name), 'utf8'),
        );
        outputs.push(report.source, ...report.exports, summary, junit);
        assert.equal(junit.match(/<testcase /g).length, JSON.parse(summary).policy.length);
        for (const grouping of GROUPINGS) assertSafeSubgroups(records, grouping, report, JSON.parse(summary));
        assertSafeHistogram(records, 'unit', report);
      }
      for (const output of outputs) assert.doesNotMatch(output, /RARE-/);
    });
  }
});

describe('an independent model', () => {
  // Each entry is a group's true positives, false negatives and non-events.
  const cellCountsByGroup = {
    a: [350, 131, 300],
    b: [76, 29, 90],
    c: [9, 1, 12],
    d: [6, 6, 70],
    e: [10, 3, 29],
  };
  let report;
  before(async () => {
    const records = Object.entries(cellCountsByGroup).flatMap(([group, counts]) =>
      counts.flatMap((count, cell) =>
        range(count).map((index) => ({
          group,
          died: Number(cell < 2),
          score: cell === 0 || (cell === 2 && index % 2) ? 0.8 : 0.2,
          heart_rate: group === 'c' && cell === 2 && index < 7 ? 70 : 100,
        })),
      ),
    );
    const directory = createTempDirectory({ 'records.csv': csvFormat(records) });
    const cohort = {
      format: 'table',
      path: 'records.csv',
      outcome: { column: 'died' },
      features: ['score', 'heart_rate'],
      keep: ['group'],
      attributes: { 'heart-rate': 'heart_rate' },
    };
    const study = {
      name: 'pooling',
      cohort,
      instances: 1,
      models: [{ ...vendor, equation: 'score + heart_rate / 10000' }, 'logistic'],
      evaluation: { resamples: 200 },
      responsiveness: { suites: ['single'] },
      policy: [{ metric: 'sensitivity', min: 0.6, subgroup: 'group', model: 'vendor' }],
    };
    report = await executeStudy(parseStudy(study, directory), join(directory, 'results'));
  });

  it('has the sensitivity of both large subgroups, the largest rounded, and pools the others', () => {
    const { policy } = JSON.parse(readFileSync(join(report.resultsDirectory, 'summary.json'), 'utf8'));
    assert.deepEqual(Object.fromEntries(policy.map(({ scope, value }) => [scope, value])), {
      'group = a': 0.73,
      'group = b': 76 / 105,
      [`group = ${POOLED_SUBGROUP}`]: null,
    });
  });

  it('takes base records from every split, beside a trained model that takes them from the test split', async () => {
    const queryRows = async (sql) => (await queryResults(report.resultsDirectory, sql)).rows;
    assert.deepEqual(
      await queryRows(`SELECT seeds FROM responsiveness_metrics
        WHERE model = 'vendor' AND suite = 'all' AND metric = 'critical-caught'`),
      [{ seeds: 7 }],
    );
    const [{ testCount }] = await queryRows(
      "SELECT count(*) AS testCount FROM predictions WHERE model = 'logistic' AND split = 'test'",
    );
    assert.deepEqual(
      await queryRows('SELECT source, records FROM seed_flow WHERE position = 1 ORDER BY source'),
      [
        { source: 'all records', records: sum(Object.values(cellCountsByGroup).flat()) },
        { source: 'split', records: testCount },
      ],
    );
  });
});

describe('a few patients with many records each', () => {
  /** Re-audits a cohort in which each entry of `cells` has `patientCount` patients with `recordCount` records each. */
  async function auditCells(cells) {
    const records = cells.flatMap(({ patientCount, recordCount = 1, ...columns }, cellIndex) =>
      range(patientCount * recordCount).map((index) => ({
        id: `r${cellIndex}-${index}`,
        patient: `p${cellIndex}-${index % patientCount}`,
        admitted: '2025-10-05',
        lactate: 1 + (index % 7),
        ...columns,
      })),
    );
    const directory = createTempDirectory({ 'records.csv': csvFormat(records) });
    const study = {
      name: 'recurring',
      cohort: {
        format: 'table',
        path: 'records.csv',
        id: 'id',
        patient: 'patient',
        time: 'admitted',
        outcome: { column: 'died' },
        features: ['score', 'lactate'],
      },
      models: [vendor],
      evaluation: { resamples: 200 },
      policy: [
        { metric: 'sensitivity', min: 0.5 },
        { metric: 'missing-share', variable: 'lactate', max: 0.5 },
      ],
    };
    const { file, outputDirectory } = await resolveReAudit(
      parseStudy(study, directory),
      AS_OF,
      join(directory, 'series'),
      join(directory, 'frozen'),
    );
    const report = await executeStudy(file, outputDirectory);
    return { report, summary: JSON.parse(readFileSync(join(outputDirectory, 'summary.json'), 'utf8')) };
  }
  const nonEventCells = [
    { died: 0, score: 0.2, patientCount: 150 },
    { died: 0, score: 0.8, patientCount: 50 },
  ];

  it('suppress the rates that count their missed events and missing values', async () => {
    const { report, summary } = await auditCells([
      ...nonEventCells,
      { died: 1, score: 0.8, patientCount: 100 },
      { died: 1, score: 0.2, patientCount: 2, recordCount: 20, lactate: '' },
    ]);
    const [{ events, metrics }] = summary.models;
    assert.equal(events, 140);
    assert.equal(metrics.specificity.value, 0.75);
    assert.deepEqual([metrics.sensitivity.value, metrics.precision.value], [null, null]);
    assert.deepEqual(
      summary.policy.map(({ value, passed }) => [value, passed]),
      [
        [null, true],
        [null, true],
      ],
    );
    assert.equal(
      summary.inputs.find(({ variable, metric }) => variable === 'lactate' && metric === 'missing-share')
        .value,
      null,
    );
    const calibrationCsv = report.exports.find((csv) => csv.includes('predicted,observed'));
    assert.equal(csvParse(calibrationCsv).length, 1);
    const curve = csvParse(report.exports.find((csv) => csv.includes('net_benefit_per_100')));
    const shownPoints = curve.filter((point) => Number(point.net_benefit_per_100) > 0);
    assert.equal(shownPoints.at(-1).threshold, '0.2');
  });

  it('suppress every metric if they are the only patients with the outcome', async () => {
    const { report, summary } = await auditCells([
      ...nonEventCells,
      { died: 1, score: 0.8, patientCount: 2, recordCount: 31 },
      { died: 1, score: 0.2, patientCount: 1, recordCount: 31 },
    ]);
    const [{ events, metrics }] = summary.models;
    assert.deepEqual([events, metrics.auroc.value, metrics.sensitivity.value], [null, null, null]);
    assert.equal(report.getTableRows('cohort-flow').at(-1).at(-1), 'hidden');
    assert.match(report.source, /a hidden fraction with the outcome/);
    assert.match(report.source, /cannot be judged on real patients/);
  });
});
