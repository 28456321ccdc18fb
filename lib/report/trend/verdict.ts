import { type Content, renderBadge } from '../../rendering/html.ts';
import type { AuditRecord } from './history.ts';

const BADGES = {
  pass: ['good', 'Pass'],
  fail: ['bad', 'Fail'],
  'no-policy': ['neutral', 'No policy'],
  'no-data': ['bad', 'No data'],
  incomplete: ['bad', 'Did not finish'],
} as const;

export type AuditVerdict = keyof typeof BADGES;

export const auditVerdicts = Object.keys(BADGES) as AuditVerdict[];

export function getAuditVerdict({ published, isWindowEmpty }: AuditRecord): AuditVerdict {
  if (isWindowEmpty) return 'no-data';
  return published?.summary.verdict ?? (published?.summary.complete ? 'no-policy' : 'incomplete');
}

export const renderVerdictBadge = (verdict: AuditVerdict): Content =>
  renderBadge(BADGES[verdict][0], BADGES[verdict][1]);

/** A feed fault invalidates every model's results. Any other failure counts only against the model that it names. */
export function getModelVerdict(audit: AuditRecord, modelName: string): AuditVerdict {
  const [verdict, summary] = [getAuditVerdict(audit), audit.published?.summary];
  if (verdict !== 'fail' || !summary || summary.feed_faults?.length) return verdict;
  const failures = [...summary.policy.filter(({ passed }) => !passed), ...(summary.calibration_alarms ?? [])];
  const otherNames = summary.models.map(({ model }) => model).filter((name) => name !== modelName);
  if (failures.length === 0 || failures.some(({ model }) => !otherNames.includes(model))) return 'fail';
  if (!summary.complete) return 'incomplete';
  return summary.policy.length > 0 ? 'pass' : 'no-policy';
}
