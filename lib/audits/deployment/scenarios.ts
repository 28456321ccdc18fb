import type { ExecutionContext } from '../../storage/execution-context.ts';
import { defineTable, type TableRow, writeTable } from '../../storage/tables.ts';
import { simulateConcurrent } from './concurrent.ts';
import { type Finding, getUndefinedMetricReason } from './findings.ts';
import { simulateFutureModel } from './future-model.ts';
import type { ScenarioName } from './options.ts';
import { simulateRetraining } from './retraining.ts';
import type { Simulation } from './simulation.ts';
import { deploymentCalibrationTable, deploymentTable } from './tables.ts';

export const scenarioSimulators: Readonly<
  Record<ScenarioName, (simulation: Simulation, context?: ExecutionContext) => Promise<Finding[]>>
> = { retraining: simulateRetraining, 'future-model': simulateFutureModel, concurrent: simulateConcurrent };

/** One replicate's calibration curves. Only their means over replicates are published. */
export const replicateCalibrationTable = defineTable({
  ...deploymentCalibrationTable,
  name: 'replicate_calibration',
  key: [],
});

export function* generateDeploymentRows(
  scenario: ScenarioName,
  replicate: number,
  findings: readonly Finding[],
): Iterable<TableRow<typeof deploymentTable>> {
  for (const { outcome, mitigation, rate, round, period, truth, metrics, reason } of findings) {
    for (const [metric, value] of Object.entries(metrics)) {
      const isDefined = Number.isFinite(value);
      // biome-ignore format: the table's columns in order
      yield {
        scenario, outcome, mitigation, rate, round, replicate, period, truth, metric,
        value: isDefined ? value : null,
        reason: isDefined ? null : (reason ?? getUndefinedMetricReason(metric)),
      };
    }
  }
}

export async function writeFindings(
  outputDirectory: string,
  scenario: ScenarioName,
  replicate: number,
  findings: readonly Finding[],
): Promise<void> {
  await writeTable(outputDirectory, deploymentTable, generateDeploymentRows(scenario, replicate, findings));
  const bins = findings.flatMap(({ calibration = [], ...keyColumns }) =>
    calibration.map((bin) => ({ scenario, ...keyColumns, ...bin })),
  );
  await writeTable(outputDirectory, replicateCalibrationTable, bins);
}
