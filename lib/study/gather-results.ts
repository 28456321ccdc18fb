// Gathers a run's artifacts into the files of a results directory, except the report and its summary.

import { join, relative, sep } from 'node:path';
import { getDependencies } from '../dag/compile.ts';
import { getResultsDatabasePath, type Manifest, manifestFile } from '../dag/manifest.ts';
import { type ReAuditContext, recordPolicy } from '../policy/verdict.ts';
import { getAuditAlarmRate } from '../statistics/alarm-budget.ts';
import { getArtifactPath, hasArtifact } from '../storage/artifacts.ts';
import { withDatabase } from '../storage/database.ts';
import { hashValue } from '../storage/hash.ts';
import { mapInputPaths } from '../storage/input-path.ts';
import { packageJson } from '../storage/package.ts';
import { type TableRow, writeTable } from '../storage/tables.ts';
import type { Workspace } from '../storage/workspace.ts';
import { getDatabaseInput, toEpochMilliseconds } from './audit-series.ts';
import { recordFoldMeans } from './cross-validation.ts';
import { exportArtifacts } from './exported-artifacts.ts';
import type { Failure } from './failures.ts';
import { getModelName } from './model-options.ts';
import { omitNotificationKeys } from './notification-options.ts';
import { DAY_MS } from './re-audit-options.ts';
import { listResultTables } from './result-tables.ts';
import { gatherTable, type TablePartSource } from './results-database.ts';
import type { PipelineRun } from './run-file.ts';
import type { Study } from './schema.ts';
import { missingTable, variantsTable } from './tables.ts';

export type MissingResult = TableRow<typeof missingTable>;

/** Lists the results that the run should have produced and has not. */
export function findMissingResults(
  workspace: Workspace,
  { dag }: PipelineRun,
  failures: readonly Failure[],
): MissingResult[] {
  const missingTasks = new Map(
    dag.tasks.filter(({ key }) => !hasArtifact(workspace, key)).map((task) => [task.key, task]),
  );
  return dag.resultBindings.flatMap(({ key, title, labels: { cohort, variant, model } }) => {
    const task = missingTasks.get(key);
    if (!task) return [];
    const isBlocked = getDependencies(task).some((dependency) => missingTasks.has(dependency));
    const reason =
      failures.find((failure) => failure.key === key)?.reason ?? (isBlocked ? 'blocked' : 'error');
    return [
      {
        cohort,
        variant,
        model: model ?? null,
        stage: task.stage,
        title,
        artifact: key,
        reason,
      } as MissingResult,
    ];
  });
}

function createReAuditContext({ study, reAudit }: PipelineRun): ReAuditContext | undefined {
  if (!reAudit) return undefined;
  const { asOf, baseline, previous = baseline } = reAudit;
  const elapsedDays =
    Math.abs(toEpochMilliseconds(asOf) - toEpochMilliseconds(previous?.asOf ?? asOf)) / DAY_MS;
  return {
    baselineDatabase: baseline && getDatabaseInput(baseline).location,
    changeBudget: {
      alarmRate: getAuditAlarmRate(study.re_audit.false_alarm_rate, 'change', elapsedDays),
      confidence: study.evaluation.confidence,
    },
  };
}

function createManifest(
  { study, studyDirectory, variants, dag, reAudit, plugins }: PipelineRun,
  missingResults: readonly MissingResult[],
): Manifest {
  const numericLibraries = Object.entries(packageJson.dependencies).filter(([name]) =>
    /^(@duckdb\/node-api|@tensorflow\/tfjs-core|onnx)/.test(name),
  );
  const toManifestStudy = <StudyPart extends Pick<Study, 'models'>>(part: StudyPart): Manifest['study'] =>
    mapInputPaths(
      { ...part, models: part.models.map((model) => ({ ...model, name: getModelName(model) })) },
      ({ location }) => relative(studyDirectory, location).replaceAll(sep, '/') || '.',
    ) as Manifest['study'];
  const variantEntries = variants.map(({ variant, models, prediction, settings: { trained_on } }) => [
    variant,
    toManifestStudy({ models, prediction, trained_on }),
  ]);
  return {
    name: study.name,
    complete: missingResults.length === 0,
    asOf: reAudit?.asOf,
    baseline: reAudit?.baseline && { asOf: reAudit.baseline.asOf, key: reAudit.baseline.key },
    study: toManifestStudy({
      ...study,
      ...(plugins && { plugins: plugins.references }),
      re_audit: reAudit && omitNotificationKeys(study.re_audit),
    }),
    variants: variantEntries.length > 1 ? Object.fromEntries(variantEntries) : undefined,
    plugins: plugins && { metrics: [...plugins.metrics], hash: plugins.hash },
    inputs: dag.tasks.flatMap(({ title, sources }) =>
      sources ? [{ title, files: sources.files.length, hash: sources.hash }] : [],
    ),
    versions: {
      crashcart: packageJson.version,
      node: process.versions.node,
      ...Object.fromEntries(numericLibraries),
    },
    plan: dag.tasks.map((task) => ({
      key: task.key,
      step: task.activityName,
      stage: task.stage,
      title: task.title,
      needs: getDependencies(task),
    })),
  };
}

/** Computes the key of the artifact that holds a run's results, given those that are missing. */
export function computeResultsKey(run: PipelineRun, missingResults: readonly MissingResult[]): string {
  const { versions, ...manifest } = createManifest(run, missingResults);
  return hashValue([
    run.release,
    manifest,
    run.variants,
    run.dag.resultBindings,
    missingResults,
    ...(run.auditVersions ? [run.auditVersions] : []),
  ]).slice(0, 32);
}

export async function gatherResults(
  workspace: Workspace,
  run: PipelineRun,
  missingResults: readonly MissingResult[],
  { outputDirectory, tempDirectory }: { outputDirectory: string; tempDirectory: string },
): Promise<void> {
  const variants = run.variants.map(({ variant, seed, settings }) => ({
    variant,
    seed,
    settings: JSON.stringify(settings),
  }));
  await writeTable(tempDirectory, variantsTable, variants);
  await writeTable(tempDirectory, missingTable, missingResults);
  const missingKeys = new Set(missingResults.map(({ artifact }) => artifact));
  const parts: TablePartSource[] = run.dag.resultBindings
    .filter(({ key }) => !missingKeys.has(key))
    .map(({ key, tables, labels }) => ({ directory: getArtifactPath(workspace, key), tables, labels }));
  parts.push({ directory: tempDirectory, tables: [variantsTable.name, missingTable.name], labels: {} });

  await withDatabase(
    { file: getResultsDatabasePath(outputDirectory), tempDirectory: join(tempDirectory, 'spill') },
    async (database) => {
      await database.run('BEGIN');
      for (const table of listResultTables()) await gatherTable(database, table, parts);
      await recordFoldMeans(database, run.variants);
      // An incomplete audit gets no verdict.
      if (missingResults.length === 0)
        await recordPolicy(database, outputDirectory, run.study, createReAuditContext(run));
      await database.run('COMMIT');
    },
  );
  await exportArtifacts(workspace, run.dag, outputDirectory);
  await manifestFile.write(outputDirectory, createManifest(run, missingResults));
}
