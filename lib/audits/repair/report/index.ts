import type { AuditReport } from '../../../rendering/audit-report.ts';
import { loadRepairSection } from './section.ts';

export const report: AuditReport = { sections: [{ order: 600, load: loadRepairSection }] };
