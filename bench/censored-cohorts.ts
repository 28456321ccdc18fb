// Simulates censored cohorts with known true metrics. It imports nothing from the product.

export type CensoringKind = 'independent' | 'dependent';

export const HORIZON = 60;
export const THRESHOLD = 0.35;

export interface SimulatedPatient {
  readonly severity: number;
  readonly frailty: number;
  /** The audited model's risk. The model ignores `frailty`, and overestimates. */
  readonly risk: number;
  /** The label if nobody were censored. */
  readonly hasEvent: boolean;
  readonly months: number;
  readonly status: 'event' | 'competing' | 'alive';
}

/** Mulberry32, on (0, 1). */
function createUniformGenerator(seed: number): () => number {
  let state = Math.imul(seed, 0x9e3779b1);
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let bits = Math.imul(state ^ (state >>> 15), 1 | state);
    bits = (bits + Math.imul(bits ^ (bits >>> 7), 61 | bits)) ^ bits;
    return (((bits ^ (bits >>> 14)) >>> 0) + 0.5) / 2 ** 32;
  };
}

const toProbability = (logit: number): number => 1 / (1 + Math.exp(-logit));
const computeTrueRisk = (severity: number, frailty: number): number =>
  toProbability(-1.1 + severity + 0.6 * frailty);
const computeModelRisk = (severity: number): number => toProbability(-0.9 + severity);

/** Half of the patients are censored. `dependent` censoring rises with severity and frailty. */
export function simulatePatients(
  seed: number,
  patientCount: number,
  kind: CensoringKind,
): SimulatedPatient[] {
  const drawUniform = createUniformGenerator(seed);
  const drawNormal = (): number =>
    Math.sqrt(-2 * Math.log(drawUniform())) * Math.cos(2 * Math.PI * drawUniform());
  return Array.from({ length: patientCount }, () => {
    const [severity, frailty] = [drawNormal(), drawNormal()];
    const hasEvent = drawUniform() < computeTrueRisk(severity, frailty);
    const status = hasEvent ? 'event' : drawUniform() < 0.1 ? 'competing' : 'alive';
    const outcomeMonths = HORIZON * (status === 'alive' ? 2 : drawUniform());
    const hazard = (kind === 'dependent' ? 0.92 * Math.exp(0.4 * severity + 0.3 * frailty) : 0.9) / HORIZON;
    const censoringMonths = -Math.log(drawUniform()) / hazard;
    const months = Math.min(outcomeMonths, censoringMonths);
    return {
      severity,
      frailty,
      risk: computeModelRisk(severity),
      hasEvent,
      months,
      status: censoringMonths < outcomeMonths ? 'alive' : status,
    };
  });
}

/** Computes the model's metrics in the population, by the midpoint rule. */
export function computeTrueMetrics(): Record<string, number> {
  const step = 0.005;
  const grid = Array.from({ length: 12 / step }, (_, index) => -6 + (index + 0.5) * step);
  const masses = grid.map((value) => (step * Math.exp(-(value ** 2) / 2)) / Math.sqrt(2 * Math.PI));
  let [events, nonEvents, concordance, predicted, alerts, trueAlerts] = [0, 0, 0, 0, 0, 0];
  for (const [index, severity] of grid.entries()) {
    const mass = masses[index];
    const eventMass =
      mass *
      grid.reduce((sum, frailty, point) => sum + masses[point] * computeTrueRisk(severity, frailty), 0);
    concordance += eventMass * (nonEvents + (mass - eventMass) / 2);
    events += eventMass;
    nonEvents += mass - eventMass;
    predicted += mass * computeModelRisk(severity);
    if (computeModelRisk(severity) < THRESHOLD) continue;
    alerts += mass;
    trueAlerts += eventMass;
  }
  return {
    auroc: concordance / (events * nonEvents),
    precision: trueAlerts / alerts,
    'predicted-to-observed': predicted / events,
  };
}
