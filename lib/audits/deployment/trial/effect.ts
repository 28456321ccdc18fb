import { rollup, sum } from 'd3-array';
import { MIN_EVENT_COUNT } from '../log.ts';

const NORMAL_QUANTILE = 1.959964;

/**
 * Estimates 1 − the risk ratio of `treatedIndices` to `controlIndices`, with a 95% Wald interval on the log scale. Its
 * variance is clustered by `patients`. Every field is NaN if an arm has fewer than `MIN_EVENT_COUNT` events.
 */
export function estimateRiskReduction(
  labels: Uint8Array,
  patients: Int32Array,
  treatedIndices: Int32Array,
  controlIndices: Int32Array,
): { value: number; low: number; high: number } {
  const [treated, control] = [treatedIndices, controlIndices].map((indices) => {
    const eventCount = sum(indices, (index) => labels[index]);
    const risk = eventCount < MIN_EVENT_COUNT ? Number.NaN : eventCount / indices.length;
    const residuals = rollup(
      indices,
      (patientIndices) => sum(patientIndices, (index) => labels[index] - risk),
      (index) => patients[index],
    );
    return { risk, logVariance: sum(residuals.values(), (residual) => (residual / eventCount) ** 2) };
  });
  const riskRatio = treated.risk / control.risk;
  const factor = Math.exp(NORMAL_QUANTILE * Math.sqrt(treated.logVariance + control.logVariance));
  return { value: 1 - riskRatio, low: 1 - riskRatio * factor, high: 1 - riskRatio / factor };
}
