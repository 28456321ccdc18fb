// summary.json: the report's main results in machine-readable form. Like the report, it is safe to share.
import { groups, union } from 'd3-array';
import { z } from 'zod';
import { hasSmallClass } from '../evaluation/patient-counts.ts';
import { readTestSetCounts } from '../evaluation/report/measures.ts';
import type { Measure } from '../rendering/measure.ts';
import { type Results, readFromScopes, withResults } from '../rendering/results.ts';
import { isSmallCount } from '../rendering/small-counts.ts';
import {
  type calibrationAlarmFields,
  estimateFields,
  type feedFields,
  nullableNumber,
  type reAuditFields,
  scopeFields,
} from '../rendering/summary-fields.ts';
import { defineJsonFile, type JsonFile, type Stored } from '../storage/json-file.ts';
import { missingTable } from '../study/tables.ts';
import { listContributions, readModelMeasures } from './contributions.ts';
import { computeFoldMean, type Fold, type ModelFolds, readModelFolds } from './folds.ts';
import { readPolicyResults } from './sections/policy.ts';

const estimateSchema = z.strictObject(estimateFields);

const modelSchema = z.strictObject({
  ...scopeFields,
  model: z.string(),
  /** This count and `events` are those of the test split. */
  records: nullableNumber,
  events: nullableNumber,
  metrics: z.record(z.string(), estimateSchema),
});

const foldMeansSchema = z.strictObject({
  ...scopeFields,
  model: z.string(),
  folds: z.int(),
  /** Null if any fold's value is undefined or suppressed. */
  metrics: z.record(z.string(), z.strictObject({ mean: nullableNumber, sd: nullableNumber })),
});

const policyResultSchema = z.strictObject({
  ...scopeFields,
  ...estimateFields,
  rule: z.int(),
  model: z.string(),
  scope: z.string(),
  min: nullableNumber,
  max: nullableNumber,
  metric: z.string(),
  reason: z.string().optional(),
  passed: z.boolean(),
  inconclusive: z.boolean(),
  /** Whether it passes only by the rule's exception. */
  excepted: z.boolean().optional(),
  hidden: z.string().optional(),
});

const missingTaskSchema = z.strictObject({
  ...scopeFields,
  model: z.string(),
  stage: z.string(),
  title: z.string(),
  artifact: z.string(),
  reason: z.string(),
});

/** The keys that belong to no audit. */
const generalSchema = z.strictObject({
  name: z.string(),
  as_of: z.string().optional(),
  /** The audit that change and drift are measured from, which may be this one. */
  baseline: z.string().optional(),
  complete: z.boolean(),
  /** A feed fault or a calibration alarm always fails. Otherwise null if the study has no policy or the audit is incomplete. */
  verdict: z.enum(['pass', 'fail']).nullable(),
  policy: z.array(policyResultSchema),
  models: z.array(modelSchema),
  /** Present if the study has `split.folds`. */
  cross_validation: z.array(foldMeansSchema).optional(),
  missing: z.array(missingTaskSchema),
});

export type SummaryEstimate = Stored<typeof estimateSchema>;

/** The content of summary.json. Each audit can add top-level keys, through `AuditReport.summaryParts`. */
export type Summary = Stored<typeof generalSchema> &
  Partial<Stored<z.ZodObject<typeof reAuditFields & typeof feedFields & typeof calibrationAlarmFields>>> & {
    readonly [auditKey: string]: unknown;
  };

/** Returns the file's definition. Its schema includes the keys of every registered audit. */
export async function loadSummaryFile(): Promise<JsonFile<Summary>> {
  const parts = await listContributions('summaryParts');
  const auditFields: z.ZodRawShape = Object.assign({}, ...parts.map(({ fields }) => fields));
  return defineJsonFile<z.ZodType, Summary>('summary.json', 1, generalSchema.extend(auditFields));
}

export const readSummary = async (resultsDirectory: string): Promise<Summary> =>
  (await loadSummaryFile()).read(resultsDirectory);

/** Indexes one model's `measures` by metric. A metric whose name is already a key gets its source's `prefix`. */
function indexMeasures(measures: Fold['measures']): Map<string, Measure> {
  const measuresByKey = new Map<string, Measure>();
  for (const measure of measures) {
    const { metric, prefix } = measure;
    measuresByKey.set(measuresByKey.has(metric) ? `${prefix}-${metric}` : metric, measure);
  }
  return measuresByKey;
}

function summarizeFolds({ folds, ...labels }: ModelFolds): Stored<typeof foldMeansSchema> {
  const foldMeasures = folds.map(({ measures }) => indexMeasures(measures));
  const metrics: Stored<typeof foldMeansSchema>['metrics'] = Object.fromEntries(
    union(...foldMeasures.map((measures) => measures.keys()))
      .values()
      .map((key) => [key, computeFoldMean(foldMeasures.map((measures) => measures.get(key)))]),
  );
  return { ...labels, folds: folds.length, metrics };
}

async function summarizeModels(results: Results): Promise<Summary['models']> {
  const testSetCounts = await readTestSetCounts(results);
  return groups(await readModelMeasures(results), ({ model }) => model).map(([model, measures]) => {
    const counts = testSetCounts.find((modelCounts) => modelCounts.model === model) ?? {
      records: 0,
      events: 0,
    };
    const { records, events } = counts;
    const metrics: Record<string, SummaryEstimate> = {};
    for (const [key, { value, low, high }] of indexMeasures(measures)) metrics[key] = { value, low, high };
    return {
      ...results.scope,
      model,
      records: isSmallCount(records) ? null : records,
      events: hasSmallClass(counts) ? null : events,
      metrics,
    };
  });
}

/** Reads `results.duckdb` and `manifest.json` in `resultsDirectory`, and writes `summary.json` there. */
export async function writeSummary(resultsDirectory: string): Promise<void> {
  const summary = await withResults(
    resultsDirectory,
    async (scopes, { name, asOf, baseline }): Promise<Summary> => {
      const missing = await readFromScopes(scopes, (results) => results.readTable(missingTable));
      const policy = (await readFromScopes(scopes, readPolicyResults)).map(
        ({ eventCount, isRounded, ...policyResult }) => policyResult,
      );
      const models = await readFromScopes(scopes, summarizeModels);
      const foldMeans = (await readModelFolds(scopes)).map(summarizeFolds);
      const auditValues: Record<string, unknown> = {};
      for (const part of await listContributions('summaryParts'))
        Object.assign(auditValues, await part.read(scopes));
      const complete = missing.length === 0;
      const passed = policy.every((result) => result.passed);
      const policyVerdict = complete && policy.length > 0 ? (passed ? 'pass' : 'fail') : null;
      const { feed_faults = [], calibration_alarms = [] } = auditValues as Partial<Summary>;
      return {
        name,
        as_of: asOf,
        baseline: baseline?.asOf ?? asOf,
        complete,
        verdict: feed_faults.length + calibration_alarms.length > 0 ? 'fail' : policyVerdict,
        policy,
        models,
        ...(foldMeans.length > 0 && { cross_validation: foldMeans }),
        ...auditValues,
        missing,
      };
    },
  );
  await (await loadSummaryFile()).write(resultsDirectory, summary);
}
