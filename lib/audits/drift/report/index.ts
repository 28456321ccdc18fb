import type { AuditReport } from '../../../rendering/audit-report.ts';
import { driftSummary } from './summary.ts';
import { inputsChapter } from './trend.ts';

/** Drift is a change between audits, so it appears in trend.html and has no section in report.html. */
export const report: AuditReport = { summaryParts: [driftSummary], trendChapters: [inputsChapter] };
