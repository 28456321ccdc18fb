import type { Cohort } from '../../cohort/cohort.ts';
import type { TableRow } from '../../storage/tables.ts';
import { getFollowUpDays } from './follow-up.ts';
import type { Conditions, ScenarioName } from './options.ts';
import type { deploymentNotesTable } from './tables.ts';
import { hasAdherenceLimits } from './ward.ts';

const timeOrderNotes = {
  dates: undefined,
  years: 'This cohort gives only years, so each interval holds whole years or none.',
  'estimated-dates':
    'Dates in this cohort are right only to about a year, so the intervals blur into each other.',
  'record-order': 'This cohort has no dates, so the order of its records stands in for time.',
};

function describeFollowUp(cohort: Cohort, conditions: Conditions): Record<string, string> {
  const followUpDays = getFollowUpDays(cohort, conditions);
  if (followUpDays > 0) {
    return {
      'follow-up': `A record enters training ${Math.ceil(followUpDays)} days after admission, whether or not it has the event.`,
    };
  }
  const cause = cohort.timeOrder === 'record-order' ? 'The cohort has no dates' : 'No follow-up time applies';
  return {
    'no-follow-up': `${cause}, so each outcome counts as known at admission; real feedback comes later.`,
  };
}

/** Returns the caveats that are shown beside a scenario's results. */
export function listScenarioNotes(
  scenario: ScenarioName,
  cohort: Cohort,
  { skipped, alreadyLive, conditions }: { skipped?: string; alreadyLive: boolean; conditions: Conditions },
): TableRow<typeof deploymentNotesTable>[] {
  if (skipped) return [{ scenario, topic: 'skipped', note: `This scenario was skipped. ${skipped}` }];
  const notes = {
    'already-live':
      alreadyLive &&
      'A model was already live when these data were recorded, so "untreated" is not the truth: it holds whatever that model changed, and the simulation adds to it.',
    'time-order': timeOrderNotes[cohort.timeOrder],
    ...describeFollowUp(cohort, conditions),
    ward:
      scenario !== 'concurrent' &&
      conditions.ward &&
      hasAdherenceLimits(conditions.ward) &&
      'Each rate is the one before capacity and fatigue reduce it, and the sizing of a holdout assumes it. The counts of outcomes include the reduction.',
    ethics:
      scenario !== 'concurrent' &&
      'A real holdout withholds a score that might have helped the patient. It is research, and needs ethics approval before it starts.',
    rescore:
      scenario === 'concurrent' &&
      'Rescoring leaves no prediction stale, by definition. Its accuracy is the best case, in which a model does as well on treated patients as on others.',
  };
  return Object.entries(notes).flatMap(([topic, note]) => (note ? { scenario, topic, note } : []));
}
