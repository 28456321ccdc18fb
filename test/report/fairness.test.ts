import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { groups, max, mean, min, range } from 'd3-array';
import { csvFormat } from 'd3-dsv';
import { computeCaseMixGaps } from '#lib/audits/performance/case-mix.ts';
import { bootstrapPerformance } from '#lib/evaluation/intervals.ts';
import { extendMaskOverMargins } from '#lib/rendering/small-counts.ts';
import { listSubgroupGaps } from '#lib/report/sections/subgroup-gaps.ts';
import { parseStudy } from '#lib/study/load.ts';
import { runCrashcart, runStudyCommand } from '../support/cli.ts';
import { assertClose } from '../support/helpers.ts';
import { createFormulaModel, generateWardPatients, wardCohort } from '../support/ward-table.ts';
import { readReport } from './support.ts';

/** Lists the gaps of the model that states `column` as log odds, over bands of age and wards. */
function findGaps(patients, column) {
  const toPredictions = (members) => {
    const risk = Float64Array.from(members, (patient) => 1 / (1 + Math.exp(-patient[column])));
    return { score: risk, risk, threshold: 0.25 };
  };
  const measure = (members, labels = {}) =>
    bootstrapPerformance(
      toPredictions(members),
      { labels: members.map(({ died }) => died), patients: range(members.length) },
      { resamples: 100, confidence: 0.95, seed: [1] },
    )
      .estimates.filter(({ metric }) => ['auroc', 'sensitivity', 'specificity'].includes(metric))
      .map(({ metric, value, upper }) => ({ model: column, metric, value, high: upper, ...labels }));
  const subgroups = Object.entries({
    age: ({ age }) => Math.floor(age / 15),
    ward: ({ ward }) => ward,
  }).flatMap(([grouping, getKey]) =>
    groups(patients, getKey).map(([subgroup, members]) => ({
      grouping,
      subgroup,
      members,
      indices: members.map(({ id }) => id),
    })),
  );
  const caseMixGaps = computeCaseMixGaps(
    toPredictions(patients),
    patients.map(({ died }) => died),
    subgroups,
  );
  return listSubgroupGaps(
    subgroups.flatMap(({ grouping, subgroup, members }) => measure(members, { grouping, subgroup })),
    measure(patients),
    caseMixGaps.map((row) => ({ ...row, model: column })),
  );
}

describe('gaps between subgroups', () => {
  it('are attributed to case mix, and seldom to the model, if it states the true risk', () => {
    const causes = range(40).map((seed) =>
      findGaps(generateWardPatients(1500, seed), 'logit').map(({ cause }) => cause),
    );
    assert.ok(causes.filter((cohortCauses) => cohortCauses.includes('model')).length <= 2);
    assert.ok(causes.filter((cohortCauses) => cohortCauses.includes('case-mix')).length >= 36);
  });

  it('are attributed to a model whose score is noise in one ward', () => {
    for (const seed of range(5)) {
      const gaps = findGaps(generateWardPatients(3000, seed), 'faulty_logit').filter(
        ({ cause }) => cause === 'model',
      );
      assert.deepEqual([...new Set(gaps.map(({ measure }) => measure.subgroup))], ['C']);
    }
  });

  it("are not derivable from an intersection's margins", () => {
    // The first two cells are one column's subgroup, and the last two another's. Each has a suppressed small cell.
    const mask = [true, false, true, false, false];
    const margins = [
      { counts: [56], indices: [0, 1] },
      { counts: [47], indices: [2, 3] },
    ];
    extendMaskOverMargins(mask, [[6], [50], [7], [40], [90]], margins);
    assert.deepEqual(mask, [true, true, true, true, false]);
  });
});

describe('a study with fairness rules and a recorded decision', () => {
  const patients = generateWardPatients(4000);
  const exception = {
    reason: 'Ward C keeps its own <b>score</b>',
    approver: 'The committee',
    expires: '9999-12-31',
  };
  const gapRule = { metric: 'sensitivity', subgroup: 'ward', disparity: 'gap', max: 0.1 };
  const study = {
    name: 'test',
    cohort: wardCohort,
    models: [createFormulaModel('right', 'logit'), createFormulaModel('faulty', 'faulty_logit')],
    evaluation: { resamples: 200 },
    model_card: {
      purpose: 'Selects patients for review.',
      owner: 'The committee',
      review_date: '2030-01-31',
      decision: { outcome: 'approved-with-conditions', approver: 'The chair', date: '2029-01-31' },
    },
    policy: [
      { ...gapRule, exception },
      { metric: 'alert-rate', subgroup: 'sex', disparity: 'ratio', min: 0.8 },
      { metric: 'auroc', subgroup: { sex: 'F', ward: 'A' }, min: 0.7 },
    ],
  };
  const listAlerts = (members, column) =>
    members.map((patient) => +(1 / (1 + Math.exp(-patient[column])) >= 0.25));
  let run;
  before(async () => {
    run = await runStudyCommand(study, { files: { 'patients.csv': csvFormat(patients) } });
  });

  it('has the gap and the ratio that counting gives, and fails only the faulty model', async () => {
    const rows = await run.query(
      'SELECT rule, model, scope, value, excepted FROM policy ORDER BY rule, model',
    );
    const sensitivities = groups(
      patients.filter(({ died }) => died),
      ({ ward }) => ward,
    ).map(([, members]) => mean(listAlerts(members, 'faulty_logit')));
    const alertRates = groups(patients, ({ sex }) => sex).map(([, members]) =>
      mean(listAlerts(members, 'logit')),
    );
    assertClose(
      [rows[0].value, rows[3].value],
      [max(sensitivities) - min(sensitivities), min(alertRates) / max(alertRates)],
    );
    assert.deepEqual(
      rows.map(({ excepted }) => excepted),
      [true, false, false, false, false, false],
    );
    assert.equal(rows[4].scope, 'sex × ward = F × A');
  });

  it('opens with a brief that has the counts, the workload, the exception and the decision', () => {
    const brief = readReport(run.out).getText('.brief');
    const alertRate = mean(listAlerts(patients, 'logit'));
    const [, alertCount] = brief.match(
      /Of 100 patients, (\d+) alert, \d+ of them rightly, and \d+ deaths are missed/,
    );
    assertClose(Number(alertCount), 100 * alertRate, 1);
    for (const expectedText of [
      'Policy passed by exception: 1 of 6 checks not met',
      'Selects patients for review.',
      'Admitted January 2025 to July 2025.',
      `About ${(20 * alertRate).toPrecision(2)} alerts a day, at 20 admissions a day.`,
      'Case mix explains this',
      'The committee approved an exception until 9999-12-31: Ward C keeps its own <b>score</b>.',
      'Approved with conditions by The chair on 2029-01-31.',
      'Review by 2030-01-31.',
    ])
      assert.ok(brief.includes(expectedText), `${expectedText} is not in: ${brief}`);
    assert.doesNotMatch(brief, /seed|instance|straddl/);
  });

  it('has slider steps that differ by no small count in any visible subgroup', async () => {
    const steps = [...readReport(run.out).document.querySelectorAll('#threshold-slider-model-1 .step')];
    const deaths = patients.filter(({ died, ward }) => died && ward === 'A').length;
    const caughtCounts = steps
      .map(
        (step) =>
          [...step.querySelectorAll('tr')].find((row) => row.children[0].textContent === 'ward: A')
            .children[2].textContent,
      )
      .filter((text) => text !== 'hidden')
      .map((text) => (Number.parseInt(text, 10) * deaths) / 100);
    assert.ok(steps.length >= 10 && caughtCounts.length >= 5);
    // The percentages are rounded, which moves a difference by up to 1% of the deaths.
    assert.ok(
      caughtCounts.every((count, index) => count - (caughtCounts[index - 1] ?? 0) > 11 - deaths / 100),
    );
  });

  it('fails once the exception has expired', async () => {
    const policy = [{ ...gapRule, exception: { ...exception, expires: '2020-12-31' } }];
    writeFileSync(join(run.directory, 'expired.json'), JSON.stringify({ ...study, policy }));
    assert.equal((await runCrashcart(run.directory, 'run', 'expired.json', '--out', 'expired')).status, 1);
    assert.match(
      readReport(join(run.directory, 'expired')).getText('.brief'),
      /^Policy failed.*expired after 2020-12-31/,
    );
    assert.equal(
      JSON.parse(readFileSync(join(run.directory, 'expired/summary.json'), 'utf8')).verdict,
      'fail',
    );
  });

  it('is told by `check` which rules have enough events, before any training', async () => {
    const policy = [
      { metric: 'sensitivity', min: 0.5 },
      { metric: 'sensitivity', min: 0.5, subgroup: 'ward' },
    ];
    writeFileSync(
      join(run.directory, 'trained.json'),
      JSON.stringify({ ...study, models: ['logistic'], policy }),
    );
    const { stdout } = await runCrashcart(run.directory, 'check', 'trained.json');
    const [, eventCount, margin] = stdout.match(
      /^ +1 +sensitivity +table +logistic +(\d+) +\d+ +±([\d.]+) +yes/m,
    );
    assertClose(Number(margin), 1.96 * Math.sqrt(0.25 / eventCount), 0.005);
    assert.match(stdout, /too few events to judge rule 2 /);
    assert.match(stdout, /train logistic 1 +pending/);
  });

  it('rejects a disparity without a column, or with the wrong limit', () => {
    for (const [rule, message] of [
      [{ ...gapRule, subgroup: { ward: 'A' } }, /compares the subgroups of a column/],
      [{ ...gapRule, disparity: 'ratio' }, /only a `min`/],
    ])
      assert.throws(() => parseStudy({ ...study, policy: [rule] }, '.'), message);
  });
});
