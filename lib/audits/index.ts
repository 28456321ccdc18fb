import { defineCategory } from '../registry.ts';
import type { Audit } from './audit.ts';
import { cusumAudit } from './cusum/index.ts';
import { deploymentAudit } from './deployment/index.ts';
import { driftAudit } from './drift/index.ts';
import { feedAudit } from './feed/index.ts';
import { hourlyAudit } from './hourly/index.ts';
import { performanceAudit } from './performance/index.ts';
import { repairAudit } from './repair/index.ts';
import { responsivenessAudit } from './responsiveness/index.ts';

// The order is that of their tasks, and a policy rule reads the first audit that has its metric.
// biome-ignore format: one per line
const builtInAudits = [
  performanceAudit,
  hourlyAudit,
  responsivenessAudit,
  deploymentAudit,
  driftAudit,
  feedAudit,
  cusumAudit,
  repairAudit,
] as const;

export const audits = defineCategory<Audit>('audit');

audits.register(...builtInAudits);

type MergeShapes<Audits> = Audits extends readonly [Audit<infer Options>, ...infer Rest]
  ? Options['shape'] & MergeShapes<Rest>
  : unknown;

/** The schemas of the top-level study keys that the built-in audits add. */
export type AuditOptions = MergeShapes<typeof builtInAudits>;
