import { z } from 'zod';
import { auditWindowTable } from '../../../cohort/tables.ts';
import type { SummaryPart } from '../../../rendering/audit-report.ts';
import { type Results, readFromScopes } from '../../../rendering/results.ts';
import { isSmallCount, MAX_SMALL_COUNT, revealsSmallCount } from '../../../rendering/small-counts.ts';
import { estimateFields, reAuditFields, scopeFields } from '../../../rendering/summary-fields.ts';
import type { Estimate } from '../../../rendering/table.ts';
import { inputMetricsTable } from '../tables.ts';

const inputSchema = z.strictObject({
  ...scopeFields,
  variable: z.string(),
  metric: z.string(),
  ...estimateFields,
});

export type InputSummary = z.output<typeof inputSchema>;

const readWindow = (results: Results): Promise<object[]> =>
  results.queryTable(
    auditWindowTable,
    `FROM ${auditWindowTable.name} WHERE cohort = $cohort AND variant = $variant`,
  );

async function readInputMetrics(
  results: Results,
): Promise<(Estimate & { variable: string; metric: string })[]> {
  return (await results.readTable(inputMetricsTable)).map(
    ({ variable, metric, value, records, fewest_patients }) => {
      const isMissingness = metric === 'missing-share';
      const isSuppressed = isMissingness ? revealsSmallCount(value, records) : isSmallCount(records);
      if (!isSuppressed) return { variable, metric, value: isSmallCount(fewest_patients) ? null : value };
      // Bounds keep an input that is almost always missing visible in the trend.
      const hasBounds = isMissingness && records > 2 * MAX_SMALL_COUNT;
      const maxSmallFraction = MAX_SMALL_COUNT / records;
      const bounds =
        value > 0.5 ? { low: 1 - maxSmallFraction, high: 1 } : { low: 0, high: maxSmallFraction };
      return { variable, metric, value: null, ...(hasBounds && bounds) };
    },
  );
}

/** `window` and `inputs` in summary.json: a re-audit's date range, and each input's drift and missingness. */
export const driftSummary: SummaryPart = {
  order: 500,
  fields: { ...reAuditFields, inputs: z.array(inputSchema) },
  read: async (scopes) => ({
    window: (await readFromScopes(scopes, readWindow))[0],
    inputs: await readFromScopes(scopes, readInputMetrics),
  }),
};
