// Checks which mitigations a learner and the rates support, and which scenarios a cohort supports.
import { extent } from 'd3-array';
import type { Cohort } from '../../cohort/cohort.ts';
import type { Learner } from '../../learners/learner.ts';
import { listConcurrentOutcomes } from './concurrent.ts';
import { computeAdherence } from './intervention.ts';
import { filterIndices, MIN_EVENT_COUNT } from './log.ts';
import type { Mitigation } from './mitigations/mitigation.ts';
import type { Conditions, ScenarioName } from './options.ts';
import { createAtRiskPredicate, getFeatureHours } from './simulation.ts';

const capabilityDescriptions: Readonly<Record<string, string>> = {
  weights: 'row weights',
  softTargets: 'labels outside 0 and 1',
};

/** Returns the reason why the learner cannot be trained with the mitigation, or undefined if it can. */
export function checkLearnerSupport(
  { name, requiredCapabilities }: Mitigation,
  { name: learnerName, capabilities }: Pick<Learner, 'name' | 'capabilities'>,
): string | undefined {
  const missingCapability = requiredCapabilities.find((capability) => !capabilities.includes(capability));
  if (!missingCapability) return undefined;
  return `${name} needs a model that takes ${capabilityDescriptions[missingCapability] ?? missingCapability}, and ${learnerName} does not. Use logistic or gradient-boosting.`;
}

/** Returns the reason why the mitigation cannot work at `rates` under the conditions, or undefined if it can. */
export function checkMitigationConditions(
  { name, requiredCapabilities, logRequirements }: Mitigation,
  rates: readonly number[],
  { effectiveness, balance }: Conditions,
): string | undefined {
  const rate = Math.max(...rates);
  if (logRequirements.includes('ignored-alerts') && computeAdherence({ rate, effectiveness }) > 1 - 1e-9) {
    return `${name} needs some alerts to be ignored, and at rate ${rate} all are acted on. Keep \`rates\` below \`effectiveness\` (${effectiveness.toFixed(3)}), or use the holdout mitigation.`;
  }
  if (logRequirements.includes('unaverted-outcomes') && rate === 1)
    return `${name} needs some alerted outcomes to occur, and at rate 1 all are averted. Keep \`rates\` below 1, or use the holdout mitigation.`;
  if (requiredCapabilities.includes('softTargets') && balance)
    return `${name} needs every record, and \`balance\` discards some by their label. Set \`balance: false\`, or use the holdout mitigation.`;
  return undefined;
}

function checkOutcome(
  cohort: Cohort,
  outcome: string,
  featureHours: number,
  studyKey: string,
): string | undefined {
  if (outcome === cohort.outcome) return undefined;
  if (!Object.hasOwn(cohort.outcomes, outcome)) {
    const names = Object.keys(cohort.outcomes).join(', ');
    return `It needs a second outcome, and the cohort has none called ${outcome} (it has ${names}). Give the cohort one, and name it in \`${studyKey}\`.`;
  }
  const { occurred } = cohort.outcomes[outcome];
  const isAtRisk = createAtRiskPredicate(cohort, outcome, featureHours);
  if (filterIndices(0, cohort.size, (row) => occurred[row] === 1 && isAtRisk(row)).length >= MIN_EVENT_COUNT)
    return undefined;
  return featureHours > 0
    ? `Too few records have ${outcome} after the ${featureHours} hours that models read. Lower \`feature_hours\` or the cohort's window, or use more records.`
    : `Too few records have ${outcome}. Use more records.`;
}

function checkUpstreamOutcome(
  cohort: Cohort,
  conditions: Conditions,
  featureHours: number,
): string | undefined {
  const { upstream, link_hours } = conditions.future_model;
  if (upstream === cohort.outcome)
    return `It needs an outcome that comes before ${upstream}, the cohort's own. Name one in \`future_model.upstream\`.`;
  const reason = checkOutcome(cohort, upstream, featureHours, 'future_model.upstream');
  if (reason || link_hours === 'any') return reason;
  const untimedOutcome = [upstream, cohort.outcome].find((name) =>
    cohort.outcomes[name].hour.every(Number.isNaN),
  );
  return (
    untimedOutcome &&
    `The cohort does not say when ${untimedOutcome} happened. Give its time, or set \`future_model.link_hours: any\`.`
  );
}

/** Returns the reason and the remedy if `scenario` cannot run on `cohort`. The text is stored in `deployment_notes`. */
export function getSkipReason(
  scenario: ScenarioName,
  cohort: Cohort,
  conditions: Conditions,
): string | undefined {
  const [first, last] = extent(cohort.admitted);
  if (first === last)
    return "All records have the same time, so none comes before another. Leave out the cohort's time, and their order will stand in.";
  const featureHours = getFeatureHours(cohort, conditions, scenario);
  if (scenario === 'retraining') return undefined;
  if (scenario === 'future-model') return checkUpstreamOutcome(cohort, conditions, featureHours);
  const outcomes = listConcurrentOutcomes(cohort, conditions);
  if (outcomes.length + conditions.concurrent.coin_flips < 2)
    return 'It needs two live models. List more in `concurrent.outcomes`, or set `concurrent.coin_flips`.';
  return outcomes
    .map((outcome) => checkOutcome(cohort, outcome, featureHours, 'concurrent.outcomes'))
    .find(Boolean);
}
