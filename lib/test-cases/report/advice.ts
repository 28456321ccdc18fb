// Recommended actions that name only the repairs which a model accepts and does not have yet.
import { learners } from '../../learners/index.ts';
import type { Results } from '../../rendering/results.ts';
import { filterRows } from '../../rendering/section.ts';

/** The repairs that need no training, so that imported models accept them too. */
const POST_TRAINING_REPAIRS = ['offset', 'guard'];

function getModelSettings(results: Results, model: string): { kind: string; repairMethod?: string } {
  const [entry] = filterRows(results.modelEntries, { name: model });
  return { kind: entry?.kind ?? '', repairMethod: (entry?.repair as { method: string } | undefined)?.method };
}

export function getMissedCasesAction(results: Results, model: string): string {
  const { repairMethod } = getModelSettings(results, model);
  const repairs = POST_TRAINING_REPAIRS.filter((method) => method !== repairMethod).map(
    (method) => `\`repair: ${method}\``,
  );
  return `Do not rely on a model alone to notice such patients. Keep a clinical rule beside it, such as NEWS2 for vital signs, or audit it again with ${repairs.join(' or ')}.`;
}

export function getReversedRiskAction(results: Results, model: string): string {
  const { kind, repairMethod } = getModelSettings(results, model);
  const learner = learners.find(kind);
  const warning = 'Where risk moves the wrong way, tell users that a falling score is no reassurance';
  if (!learner) return `${warning}, and report it to the model's developer.`;
  return learner.capabilities.includes('monotone') && repairMethod !== 'monotone'
    ? `${warning}, and try \`repair: monotone\` on a model of kind \`${kind}\`.`
    : `${warning}.`;
}
