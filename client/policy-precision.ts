// Says, before any training, whether the test patients will have enough events to judge each rule.
import { openCohort, splitFile } from '../activities/inputs.ts';
import { executeTasksLocally } from '../activities/runtime/execute-task.ts';
import { subgroupsFile } from '../activities/subgroups.ts';
import { getDependencies, type Task } from '../lib/dag/compile.ts';
import { poolSubgroups } from '../lib/evaluation/pool-subgroups.ts';
import { assessRulePrecision, type RulePrecision } from '../lib/policy/precision.ts';
import { getArtifactPath } from '../lib/storage/artifacts.ts';
import type { Workspace } from '../lib/storage/workspace.ts';
import type { PipelineRun } from '../lib/study/run-file.ts';

export type PolicyCheck = RulePrecision & { readonly cohort: string; readonly model: string };

export async function checkPolicyPrecision(
  workspace: Workspace,
  { dag, study }: PipelineRun,
): Promise<PolicyCheck[]> {
  if (study.policy.length === 0) return [];
  const taskByKey = new Map(dag.tasks.map((task) => [task.key, task]));
  const getTask = (key: string): Task => taskByKey.get(key) as Task;
  const listAncestors = (key: string): Task[] => [
    ...getDependencies(getTask(key)).flatMap(listAncestors),
    getTask(key),
  ];
  const checks = new Map<string, PolicyCheck[]>();
  // The tasks that evaluate a model on real patients are those that write `subgroup_performance`.
  for (const { key, tables, labels } of dag.resultBindings) {
    const [cohortName, model] = [String(labels.cohort), String(labels.model)];
    const checkKey = JSON.stringify([cohortName, model]);
    if (!tables.includes('subgroup_performance') || checks.has(checkKey)) continue;
    const inputs = getTask(key).inputs as Record<string, string>;
    const splitKey = inputs.split ?? (getTask(inputs.subgroups).inputs.split as string | undefined);
    await executeTasksLocally(workspace, [
      ...new Set([inputs.subgroups, splitKey ?? []].flat().flatMap(listAncestors)),
    ]);
    const cohort = await openCohort(getArtifactPath(workspace, inputs.cohort));
    const rows = splitKey
      ? (await splitFile.read(getArtifactPath(workspace, splitKey))).test
      : cohort.labels.keys();
    const labelByRow = new Map(Array.from(rows, (row) => [row, cohort.labels[row]]));
    const { subgroups } = await subgroupsFile.read(getArtifactPath(workspace, inputs.subgroups));
    const pooledSubgroups = poolSubgroups(subgroups, { labelByRow, patients: cohort.patients });
    const precisions = assessRulePrecision(study.policy, model, labelByRow, pooledSubgroups);
    checks.set(
      checkKey,
      precisions.map((precision) => ({ cohort: cohortName, model, ...precision })),
    );
  }
  return [...checks.values()].flat();
}
