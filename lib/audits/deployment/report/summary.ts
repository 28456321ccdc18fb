import { z } from 'zod';
import type { SummaryPart } from '../../../rendering/audit-report.ts';
import { type Results, readFromScopes } from '../../../rendering/results.ts';
import { estimateFields, nullableNumber, scopeFields } from '../../../rendering/summary-fields.ts';
import type { Stored } from '../../../storage/json-file.ts';
import { deploymentIntervalsTable } from '../tables.ts';

const armSchema = z.strictObject({
  scenario: z.string(),
  model: z.string(),
  outcome: z.string(),
  mitigation: z.string(),
  rate: nullableNumber,
  round: nullableNumber,
  metric: z.string(),
  ...estimateFields,
});

async function readFinalRounds(results: Results): Promise<Stored<typeof armSchema>[]> {
  const metrics = `'auroc', 'sensitivity', 'specificity', 'specificity-at-equal-sensitivity',
    'sensitivity-at-equal-alert-rate', 'predicted-observed', 'invalid-share', 'effective-accuracy'`;
  const rows = await results.readTable(
    deploymentIntervalsTable,
    `period = 'prospective' AND truth = 'untreated' AND metric IN (${metrics})`,
  );
  const finalRounds = new Map(
    rows.toSorted((a, b) => a.round - b.round).map(({ scenario, round }) => [scenario, round]),
  );
  return rows
    .filter(({ scenario, round }) => round === finalRounds.get(scenario))
    .map(({ scenario, model, outcome, mitigation, rate, round, metric, mean, low, high }) => ({
      scenario,
      model,
      outcome,
      mitigation,
      rate,
      round,
      metric,
      value: mean,
      low,
      high,
    }));
}

/** `deployment` in summary.json: each arm's final round, evaluated on the untreated outcomes of later patients. */
export const deploymentSummary: SummaryPart = {
  order: 400,
  fields: { deployment: z.array(armSchema.extend(scopeFields)) },
  read: async (scopes) => ({ deployment: await readFromScopes(scopes, readFinalRounds) }),
};
