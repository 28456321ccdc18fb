// The chapter with each fold's figures and their mean.
import { getMetricFormatter, getMetricLabel, renderMeasure } from '../evaluation/report/metrics.ts';
import type { Content } from '../rendering/html.ts';
import type { Measure } from '../rendering/measure.ts';
import type { Chapter } from '../rendering/page.ts';
import type { Results } from '../rendering/results.ts';
import { filterRows, listDistinct } from '../rendering/section.ts';
import { renderTable } from '../rendering/table.ts';
import { listMetrics } from './contributions.ts';
import { computeFoldMean, type Fold, readModelFolds } from './folds.ts';

interface FoldRow {
  readonly label: string;
  readonly fold: string;
  renderMetric(metric: string): Content;
}

function formatMean(measures: readonly (Measure | undefined)[], metric: string): string {
  const { mean, sd } = computeFoldMean(measures);
  const format = getMetricFormatter(metric);
  return Number.isNaN(mean) ? '–' : `${format(mean)} ± ${format(sd)}`;
}

function createModelRows(label: string, folds: readonly Fold[]): FoldRow[] {
  const findMeasure = ({ measures }: Fold, metric: string): Measure | undefined =>
    filterRows(measures, { metric })[0];
  const foldRows = folds.map((fold) => ({
    label,
    fold: String(fold.settings.fold),
    renderMetric: (metric: string) => renderMeasure(findMeasure(fold, metric)),
  }));
  const renderMean = (metric: string): string =>
    formatMean(
      folds.map((fold) => findMeasure(fold, metric)),
      metric,
    );
  return [...foldRows, { label, fold: 'Mean ± SD', renderMetric: renderMean }];
}

/** Returns one chapter, or none if the study is not cross-validated. */
export async function createCrossValidationChapters(scopes: readonly Results[]): Promise<Chapter[]> {
  const modelFolds = await readModelFolds(scopes);
  const allFolds = modelFolds.flatMap(({ folds }) => folds);
  const hasSeveralCohorts = listDistinct(modelFolds, 'cohort').length > 1;
  const rows = modelFolds.flatMap(({ cohort, variant, model, folds }) => {
    const label = [hasSeveralCohorts && cohort, variant !== 'default' && variant, model];
    return createModelRows(label.filter(Boolean).join(', '), folds);
  });
  if (rows.length === 0) return [];
  const { chartMetrics, tableMetrics } = await listMetrics('comparisonMetrics');
  const metrics = [...chartMetrics, ...tableMetrics].filter((metric) =>
    allFolds.some(({ measures }) => filterRows(measures, { metric }).length > 0),
  );
  const body = renderTable({
    id: 'cross-validation-table',
    title: 'Each fold, and the mean',
    caption:
      'Each patient is in the test split of one fold. The standard deviation (SD) is between folds, and is not a confidence interval. There is no mean if a fold has no figure.',
    rows,
    columns: [
      { label: 'Model', renderCell: ({ label }) => label },
      { label: 'Fold', isText: true, renderCell: ({ fold }) => fold },
      ...metrics.map((metric) => ({
        label: getMetricLabel(metric),
        renderCell: (row: FoldRow) => row.renderMetric(metric),
      })),
    ],
  });
  return [{ id: 'cross-validation', title: 'Cross-validation', body }];
}
