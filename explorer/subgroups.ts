// Performance by subgroup with no pooling and no suppression, drawn with the report's charts.

import { createEvaluationSet } from '../lib/evaluation/evaluation-set.ts';
import { bootstrapSamples } from '../lib/evaluation/intervals.ts';
import { type Content, html, renderNote } from '../lib/rendering/html.ts';
import { filterRows } from '../lib/rendering/section.ts';
import { listMetrics } from '../lib/report/contributions.ts';
import { loadSubgroupsSection, renderModelSubgroups } from '../lib/report/sections/subgroups.ts';
import { partitionCohort } from './cases.ts';
import { isScoredInPoints, queryPredictions, readThreshold } from './predictions.ts';
import type { ExplorerScope } from './scope.ts';

const BOOTSTRAP_SETTINGS = { resamples: 500, confidence: 0.95, seed: ['explorer'] };

/** Without a `grouping`, renders the stored subgroups of every model. */
export async function renderSubgroups(
  scope: ExplorerScope,
  model: string,
  grouping?: string,
): Promise<Content> {
  const { results } = scope;
  // An hourly audit stores only each stay's highest score, from which its metrics cannot be computed.
  if (!grouping || results.study.prediction)
    return (await loadSubgroupsSection(results))?.render() ?? renderNote('These results have no subgroups.');
  const cohort = await scope.loadCohort();
  const predictionById = new Map(
    (await queryPredictions(scope, model, (table) => `FROM ${table}`)).map((row) => [row.record, row]),
  );
  const hasPriority = predictionById.values().some(({ risk, priority }) => risk !== priority);
  const [threshold, inPoints] = [await readThreshold(scope, model), await isScoredInPoints(scope, model)];
  const subgroups = [
    { subgroup: '', rows: [...cohort.ids.keys()] },
    ...(await partitionCohort(scope, grouping)),
  ]
    .map(({ subgroup, rows }) => ({
      subgroup,
      rows: rows.filter((row) => predictionById.has(cohort.ids[row])),
    }))
    .filter(({ rows }) => rows.length > 0);
  if (subgroups.length === 0) return renderNote('The model scored no test record.');
  const samples = subgroups.map(({ rows }) => {
    const readColumn = (name: 'score' | 'risk' | 'priority'): Float64Array =>
      Float64Array.from(rows, (row) => predictionById.get(cohort.ids[row])?.[name] as number);
    const predictions = {
      score: readColumn('score'),
      risk: readColumn('risk'),
      priority: hasPriority ? readColumn('priority') : undefined,
      threshold,
      inPoints,
    };
    return { predictions, evaluationSet: createEvaluationSet(cohort, rows) };
  });
  const measures = bootstrapSamples(samples, BOOTSTRAP_SETTINGS).flatMap(({ estimates }, index) =>
    estimates.map(({ lower, upper, reason, ...estimate }) => ({
      ...estimate,
      model,
      grouping,
      subgroup: subgroups[index].subgroup,
      low: lower,
      high: upper,
      reason: reason ?? undefined,
    })),
  );
  const subgroupMeasures = measures.filter(({ subgroup }) => subgroup !== '');
  return [
    html`<p>The first instance on the test split, as recorded. No subgroup is pooled or hidden.</p>`,
    renderModelSubgroups(
      results,
      subgroupMeasures,
      filterRows(measures, { subgroup: '' }),
      0,
      await listMetrics('subgroupMetrics'),
    ),
  ];
}
