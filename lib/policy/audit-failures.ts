// Results that fail a run without a policy rule, such as a feed fault. They count even if the run is incomplete.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { audits } from '../audits/index.ts';
import { getResultsDatabasePath } from '../dag/manifest.ts';
import { policyTable } from '../evaluation/tables.ts';
import { queryRows, withDatabase } from '../storage/database.ts';
import { type AuditFailure, formatJunitReport } from './junit.ts';
import type { RuleResult } from './result.ts';

/** If any audit's `failuresQuery` has rows, rewrites junit.xml in `resultsDirectory` with them and the policy's results. */
export const recordAuditFailures = (resultsDirectory: string, studyName: string): Promise<void> =>
  withDatabase({ file: getResultsDatabasePath(resultsDirectory), readOnly: true }, async (database) => {
    const failures: AuditFailure[] = [];
    for (const { name, failuresQuery } of audits.list()) {
      const rows = failuresQuery ? await queryRows<{ message: string }>(database, failuresQuery) : [];
      failures.push(...rows.map(({ message }) => ({ audit: name, message })));
    }
    if (failures.length === 0) return;
    const results = await queryRows<RuleResult>(database, `FROM ${policyTable.name}`);
    await writeFile(join(resultsDirectory, 'junit.xml'), formatJunitReport(studyName, results, failures));
  });
