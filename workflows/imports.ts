import { importModelActivity } from '../activities/imports.ts';
import { readAuditWindowActivity } from '../activities/re-audit.ts';
import { type ImportedModel, importers } from '../lib/importers/index.ts';
import { getScoreColumn } from '../lib/importers/score-column.ts';
import { scoreLogImporter } from '../lib/importers/score-log.ts';
import { listImportFiles } from '../lib/importers/stored-import.ts';
import { getModelName, type ModelOptions } from '../lib/study/model-options.ts';
import type { Study } from '../lib/study/schema.ts';
import { type DagContext, getWindowSampling, type ModelNodes } from './context.ts';

/** False for a log of past scores, which cannot score any other record. */
export const canPredict = ({ kind }: ModelOptions): boolean => importers.find(kind) !== scoreLogImporter;

/** Returns how the user's file spells the adverse event, if it has one spelling. */
function getEventLabel(cohort: Study['cohort']): string | undefined {
  const { outcome } = cohort as { outcome?: { event?: unknown } };
  const spellings = [outcome?.event ?? []].flat();
  return spellings.length === 1 ? String(spellings[0]) : undefined;
}

export function addImportedModel(
  { dag, study, cohort, split }: DagContext,
  options: ImportedModel,
): ModelNodes {
  const name = getModelName(options);
  const labels = { model: name, instance: 0 };
  const model = { ...options, name: undefined };
  const importer = importers.get(model.kind);
  const predictor = dag.add(importModelActivity, {
    title: `import ${name}`,
    params: {
      model,
      eventLabel: getEventLabel(study.cohort),
      groupings: getScoreColumn(model) ? study.evaluation.subgroups : undefined,
      feed: {
        isHourly: !!study.prediction,
        isReAudit: cohort.activity.name === readAuditWindowActivity.name,
      },
      sampling: getWindowSampling(study),
    },
    inputs: { cohort, split },
    entries: [importer],
    labels,
    listFiles: () => listImportFiles(model),
    isVolatile: importer.isVolatile,
  });
  return { name, options, instances: [{ labels, predictor, split: predictor }] };
}
