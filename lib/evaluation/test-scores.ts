// Reads a model's predictions for the test records from the artifact of the scoring activity.
import { z } from 'zod';
import { scanColumns } from '../storage/columns.ts';
import { getParquetScanSql, withSharedDatabase } from '../storage/database.ts';
import { defineJsonFile } from '../storage/json-file.ts';
import { getTablePartPath } from '../storage/tables.ts';
import type { ThresholdedPredictions } from './bootstrap-metrics.ts';
import { predictionsTable } from './performance.ts';

export interface TestScores extends ThresholdedPredictions {
  /** Cohort rows, ascending. */
  readonly rows: readonly number[];
}

/** The fields of `TestScores` that are not in the artifact's `predictions` table. */
export const testRowsFile = defineJsonFile(
  'test-rows.json',
  1,
  z.strictObject({
    threshold: z.number(),
    inPoints: z.boolean().optional(),
    hasPriority: z.literal(true).optional(),
    rows: z.array(z.int()),
  }),
);

export async function readTestScores(artifactDirectory: string): Promise<TestScores> {
  const { hasPriority, ...metadata } = await testRowsFile.read(artifactDirectory);
  const [score, risk] = [new Float64Array(metadata.rows.length), new Float64Array(metadata.rows.length)];
  const priority = hasPriority && new Float64Array(metadata.rows.length);
  const query = `SELECT score, risk${priority ? ', priority' : ''} FROM ${getParquetScanSql(getTablePartPath(artifactDirectory, predictionsTable))} WHERE split = 'test'`;
  await withSharedDatabase((database) =>
    scanColumns(database, query, ([scores, risks, priorities], firstIndex) => {
      score.set(scores, firstIndex);
      risk.set(risks, firstIndex);
      priority?.set(priorities, firstIndex);
    }),
  );
  return { ...metadata, score, risk, priority };
}

/** Returns the predictions whose row is in `cohortRows`. */
export function filterTestScores(scores: TestScores, cohortRows: readonly number[]): TestScores {
  const selectedRows = new Set(cohortRows);
  const isSelected = (_: number, index: number): boolean => selectedRows.has(scores.rows[index]);
  return {
    ...scores,
    rows: scores.rows.filter(isSelected),
    score: scores.score.filter(isSelected),
    risk: scores.risk.filter(isSelected),
    priority: scores.priority?.filter(isSelected),
  };
}

/** Reads the instances of two models, on the rows that both scored. */
export async function readPairedScores(
  directories: readonly string[],
  otherDirectories: readonly string[],
): Promise<[TestScores[], TestScores[]]> {
  const firstModel = await Promise.all(directories.map(readTestScores));
  const secondModel = await Promise.all(otherDirectories.map(readTestScores));
  return [
    firstModel.map((instance) => filterTestScores(instance, secondModel[0].rows)),
    secondModel.map((instance) => filterTestScores(instance, firstModel[0].rows)),
  ];
}
