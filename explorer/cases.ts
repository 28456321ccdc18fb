// Lists patients, test cases and the search's worst cases.
import { groups, sort } from 'd3-array';
import { searchExamplesTable, searchResultsTable } from '../lib/audits/responsiveness/tables.ts';
import { inheritRawValues } from '../lib/cohort/raw-values.ts';
import { InputError } from '../lib/errors.ts';
import { POOLED_SUFFIX } from '../lib/evaluation/pool-subgroups.ts';
import { listSubgroups, type Subgroup } from '../lib/evaluation/subgroups.ts';
import { getPriorities } from '../lib/learners/predictor.ts';
import { formatMeasurement, formatName } from '../lib/rendering/format.ts';
import { filterRows } from '../lib/rendering/section.ts';
import { quoteLiteral, quoteLiteralList } from '../lib/storage/database.ts';
import { createRecordAccessor, loadCaseSet } from '../lib/test-cases/case-set.ts';
import { generateCaseBatches, type TestCase } from '../lib/test-cases/generate.ts';
import type { CaseItem, CaseList, CaseQuery } from './api.ts';
import { toPatient } from './patients.ts';
import { type Prediction, queryPredictions } from './predictions.ts';
import type { ExplorerScope } from './scope.ts';

const MAX_ITEM_COUNT = 50;

const describeAlert = (priority: number, alert: boolean): string =>
  `${alert ? 'alert' : 'no alert'} at ${formatMeasurement(priority)}`;

export async function partitionCohort(scope: ExplorerScope, grouping: string): Promise<Subgroup[]> {
  return listSubgroups(
    await scope.loadCohort(),
    [scope.studyGroupings.get(grouping) ?? { column: grouping }],
    false,
  );
}

/** Returns undefined for a pool of small subgroups, which has no records of its own here. */
async function listSubgroupIds(
  scope: ExplorerScope,
  grouping: string,
  name: string,
): Promise<string[] | undefined> {
  const { ids } = await scope.loadCohort();
  const subgroup = (await partitionCohort(scope, grouping)).find(
    (candidate) => candidate.subgroup === name.replace(POOLED_SUFFIX, ''),
  );
  return subgroup?.rows.map((row) => ids[row]);
}

const PATIENT_FILTERS = {
  all: ['true', 'priority DESC'],
  alerts: ['alert', 'priority DESC'],
  missed: ['label = 1 AND NOT alert', 'priority'],
  'false-alerts': ['label = 0 AND alert', 'priority DESC'],
};

async function listPatients(
  scope: ExplorerScope,
  { model, filter = 'all', text = '', grouping, subgroup }: CaseQuery,
): Promise<CaseList> {
  const [condition, order] = PATIENT_FILTERS[filter];
  const memberIds = grouping && subgroup && (await listSubgroupIds(scope, grouping, subgroup));
  const memberCondition = memberIds ? `record IN (SELECT unnest(${quoteLiteralList(memberIds)}))` : 'true';
  const rows = await queryPredictions<Prediction & { total: number }>(
    scope,
    model,
    (table) => `SELECT *, count(*) OVER ()::INTEGER AS total FROM ${table}
      WHERE ${condition} AND ${memberCondition} AND contains(record, ${quoteLiteral(text)})
      ORDER BY record <> ${quoteLiteral(text)}, ${order}, record LIMIT ${MAX_ITEM_COUNT}`,
  );
  // An hourly audit stores each stay's highest score, which differs from the editor's score at one hour.
  const qualifier = scope.results.study.prediction ? " (the stay's highest score)" : '';
  const items = rows.map(({ record, label, priority, alert }) => ({
    id: record,
    title: record,
    detail: `${label ? 'outcome' : 'no outcome'}, ${describeAlert(priority, alert)}${qualifier}`,
  }));
  // A record outside the test split has no stored prediction, but can still be opened by its id.
  if (
    text &&
    !items.some(({ id }) => id === text) &&
    scope.findDirectory('cohort') &&
    (await scope.loadCohort()).ids.includes(text)
  )
    items.unshift({ id: text, title: text, detail: 'not in this list' });
  return { total: Math.max(items.length, rows[0]?.total ?? 0), items };
}

function findCaseDirectory(scope: ExplorerScope, model: string): string {
  const directory = scope.findDirectory('cases', model);
  if (!directory) throw new InputError('These results hold no test cases for that model.');
  return directory;
}

/** Generates and scores one zone's critical cases again, and lists those with the lowest priority. */
async function listTestCases(
  scope: ExplorerScope,
  { model, suite, attribute, zone }: CaseQuery,
): Promise<CaseList> {
  const caseSet = await loadCaseSet(findCaseDirectory(scope, model));
  const { predictor, detail } = await scope.getModel(model);
  if (!predictor) throw new InputError(`The cases need the model. ${detail}`);
  let lowestCases: { testCase: TestCase; priority: number }[] = [];
  let total = 0;
  for (const batch of generateCaseBatches({
    ...caseSet,
    families: filterRows(caseSet.families, { suite, name: attribute }),
  })) {
    const cases = batch.cases.filter(({ group, specIndex }) => {
      const spec = group.family.caseSpecs[specIndex];
      return spec?.critical && spec.zone === zone;
    });
    if (cases.length === 0) continue;
    const priorities = getPriorities(
      await predictor.predict({ layout: batch.layout, records: cases.map(({ record }) => record) }),
    );
    total += cases.length;
    const scoredCases = cases.map((testCase, index) => ({ testCase, priority: priorities[index] }));
    lowestCases = sort([...lowestCases, ...scoredCases], ({ priority }) => priority).slice(0, MAX_ITEM_COUNT);
  }
  const items = lowestCases.map(({ testCase: { group, record }, priority }): CaseItem => {
    const title = `Record ${group.baseRecord.id} with critical ${formatName(group.family.name)}`;
    return {
      title,
      detail: describeAlert(priority, priority >= predictor.threshold),
      patient: toPatient(title, record),
    };
  });
  return { total, items };
}

/** Rebuilds the search's patients from their base records and the stored readings. */
async function listSearchCases(scope: ExplorerScope, { model }: CaseQuery): Promise<CaseList> {
  const caseSet = await loadCaseSet(findCaseDirectory(scope, model));
  const readings = await scope.results.readTable(searchExamplesTable, 'instance <= 1');
  const searches = filterRows(await scope.results.readTable(searchResultsTable, 'instance <= 1'), { model });
  const items = sort(searches, ({ priority }) => priority).flatMap(
    ({ scenario, record, attribute, priority, missed }): CaseItem | [] => {
      const baseRecord = caseSet.baseRecords.find(({ id }) => id === record)?.record;
      if (!baseRecord) return [];
      const changes = groups(filterRows(readings, { model, scenario }), (row) => row.attribute).map(
        ([name, rows]) => [
          name,
          {
            hours: Float64Array.from(rows, ({ hour }) => hour),
            values: Float64Array.from(rows, ({ value }) => value),
          },
        ],
      );
      const changedRecord = inheritRawValues(
        createRecordAccessor(caseSet).applyChanges(baseRecord, Object.fromEntries(changes)),
        baseRecord,
      );
      const title = `Record ${record} with ${scenario === 'shock' ? 'shock' : `critical ${formatName(attribute)}`}`;
      return { title, detail: describeAlert(priority, !missed), patient: toPatient(title, changedRecord) };
    },
  );
  return { total: items.length, items };
}

const CASE_LISTERS = { patients: listPatients, 'test-cases': listTestCases, search: listSearchCases };

export const listCases = (scope: ExplorerScope, query: CaseQuery): Promise<CaseList> =>
  CASE_LISTERS[query.kind](scope, query);
