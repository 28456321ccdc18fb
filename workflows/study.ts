// Expands a study file into pipelines, one for each variant and cohort, and compiles them into one run.

import { resolve } from 'node:path';
import { importModelActivity } from '../activities/imports.ts';
import { audits } from '../lib/audits/index.ts';
import { DagBuilder, type DagNode } from '../lib/dag/builder.ts';
import { compileDag, type Dag } from '../lib/dag/compile.ts';
import { hasModelChanged } from '../lib/importers/stored-import.ts';
import { getArtifactPath } from '../lib/storage/artifacts.ts';
import { resolveModule } from '../lib/storage/package.ts';
import type { Workspace } from '../lib/storage/workspace.ts';
import { applyDeclaredInputs } from '../lib/study/declared-inputs.ts';
import { type StudyFile, type Variant, withStudy } from '../lib/study/load.ts';
import { formatVariantName } from '../lib/study/matrix.ts';
import { isImported } from '../lib/study/model-options.ts';
import { createRun, endAudit, getAuditId } from '../lib/study/pipeline-run.ts';
import type { PipelineRun, RunVariant } from '../lib/study/run-file.ts';
import { getCohortName, type Study } from '../lib/study/schema.ts';
import { resolveQueries } from '../lib/study/snapshots.ts';
import type { AuditWorkflow } from './context.ts';
import { addAudits, definePipeline } from './pipeline.ts';
import { defineReAudit } from './re-audit.ts';
import { addTransferTarget } from './transfer.ts';

const loadAuditWorkflows = (): Promise<AuditWorkflow[]> =>
  Promise.all(audits.listNames().map((name) => import(resolveModule(`./${name}`, import.meta.url).href)));

/** Returns the nodes of every variant of a study, in topological order. */
export async function defineStudy(file: StudyFile): Promise<{ nodes: DagNode[]; variants: RunVariant[] }> {
  const auditWorkflows = await loadAuditWorkflows();
  const nodes: DagNode[] = [];
  const variants = new Map<string, RunVariant>();
  const createBuilder = (
    { cohort, seed, models, prediction }: Study,
    settings: Variant['settings'],
  ): DagBuilder => {
    const variant = formatVariantName(settings);
    variants.set(variant, { variant, seed, settings, models, prediction });
    return new DagBuilder({ cohort: getCohortName(cohort), variant }, nodes);
  };

  for (const { settings, studies: parsedStudies } of file.variants) {
    const studies = await Promise.all(parsedStudies.map(applyDeclaredInputs));
    for (const study of studies) {
      const dag = createBuilder(study, settings);
      if (file.reAudit) {
        defineReAudit(dag, study, file.reAudit, auditWorkflows);
        continue;
      }
      const source = definePipeline(dag, study, auditWorkflows);
      // Each cohort imports its own models, so only trained models transfer.
      const models = source.models.filter(({ options }) => !isImported(options));
      if (!file.transfer || models.length === 0) continue;
      for (const targetStudy of studies.filter((candidate) => candidate !== study)) {
        const targetDag = createBuilder(targetStudy, {
          ...settings,
          trained_on: getCohortName(study.cohort),
        });
        const target = addTransferTarget(targetDag, targetStudy, source);
        addAudits({ ...target, models, trainingData: source }, auditWorkflows);
      }
    }
  }
  return { nodes, variants: variants.values().toArray() };
}

async function hasChangedImport(workspace: Workspace, { tasks }: Dag): Promise<boolean> {
  for (const { key, activityName } of tasks)
    if (activityName === importModelActivity.name && (await hasModelChanged(getArtifactPath(workspace, key))))
      return true;
  return false;
}

/** Compiles a study into a run. It runs the queries, hashes the input files, and asks a remote model only whether it has changed. */
export const planRun = (
  workspace: Workspace,
  studyFile: StudyFile,
  resultsDirectory: string,
): Promise<PipelineRun> =>
  withStudy(studyFile, () => compileRun(workspace, studyFile, resolve(resultsDirectory)));

async function compileRun(
  workspace: Workspace,
  studyFile: StudyFile,
  outputDirectory: string,
): Promise<PipelineRun> {
  const file = await resolveQueries(workspace, studyFile, { outputDirectory });
  const { nodes, variants } = await defineStudy(file);
  const compile = (): Promise<Dag> =>
    compileDag(workspace, nodes, () => getAuditId(workspace, outputDirectory));
  let dag = await compile();
  // An interrupted audit resumes only with the models that it began with.
  if (await hasChangedImport(workspace, dag)) {
    await endAudit(workspace, outputDirectory);
    dag = await compile();
  }
  const { entries: _, ...plugins } = file.plugins ?? {};
  const run = createRun(file, { outputDirectory, variants, dag, ...(file.plugins && { plugins }) });
  return { ...run, snapshots: file.snapshots };
}
