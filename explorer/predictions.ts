// Reads a model's stored predictions for the test records, from its first instance.
import { performanceTable, predictionsTable } from '../lib/evaluation/performance.ts';
import { importedModelsTable } from '../lib/evaluation/tables.ts';
import { getFirstInstanceFilter } from '../lib/rendering/results.ts';
import { filterRows } from '../lib/rendering/section.ts';
import { quoteLiteral } from '../lib/storage/database.ts';
import type { Score } from './api.ts';
import type { ExplorerScope } from './scope.ts';

export interface Prediction {
  readonly record: string;
  readonly label: number;
  readonly score: number;
  readonly risk: number;
  readonly priority: number;
  readonly alert: boolean;
}

export async function readThreshold({ results }: ExplorerScope, model: string): Promise<number> {
  const rows = await results.readTable(
    performanceTable,
    `metric = 'threshold' AND split = 'test' AND ${getFirstInstanceFilter(performanceTable)}`,
  );
  return filterRows(rows, { model })[0]?.value ?? Number.NaN;
}

/** `buildQuery` receives a table expression with the columns of `Prediction`. */
export async function queryPredictions<Row = Prediction>(
  scope: ExplorerScope,
  model: string,
  buildQuery: (table: string) => string,
): Promise<Row[]> {
  const priority = scope.results.hasColumn(predictionsTable, 'priority') ? 'priority' : 'risk';
  const threshold = quoteLiteral(String(await readThreshold(scope, model)));
  const table = `(SELECT record, label, score, risk, ${priority} AS priority, ${priority} >= ${threshold}::DOUBLE AS alert
    FROM predictions WHERE cohort = $cohort AND variant = $variant AND model = ${quoteLiteral(model)} AND split = 'test'
    AND instance <= 1 AND risk IS NOT NULL)`;
  return scope.results.queryTable<Row>(predictionsTable, buildQuery(table));
}

export async function isScoredInPoints({ results }: ExplorerScope, model: string): Promise<boolean> {
  return (
    filterRows(await results.readTable(importedModelsTable), { model, scale: 'points', recalibrated: false })
      .length > 0
  );
}

export async function findRecordedScore(
  scope: ExplorerScope,
  model: string,
  record: string,
): Promise<Score | undefined> {
  const [row] = await queryPredictions(
    scope,
    model,
    (table) => `FROM ${table} WHERE record = ${quoteLiteral(record)}`,
  );
  return (
    row && {
      ...row,
      threshold: await readThreshold(scope, model),
      inPoints: await isScoredInPoints(scope, model),
    }
  );
}
