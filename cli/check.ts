import { type CohortCheck, checkStudy, type StudyCheck } from '../client/check.ts';
import { getDependencies } from '../lib/dag/compile.ts';
import { MIN_CLASS_SIZE } from '../lib/policy/precision.ts';
import { escapeControlCharacters, formatTable } from './text-table.ts';

const MAX_LISTED_TASKS = 300;

function formatCohortSections({ name, flow, variables, dropped, notes }: CohortCheck): string[] {
  const countColumns = [
    'measured',
    'missing',
    'readings',
    'unreadable',
    'before_window',
    'out_of_range',
    'clamped',
    'at_limit',
  ];
  return [
    `Cohort ${escapeControlCharacters(name)}\n${formatTable(['step', 'records', 'events'], flow)}`,
    formatTable(['variable', 'unit', 'categories', 'input', ...countColumns], variables),
    dropped.length > 0 ? `Excluded rows\n${formatTable(['source', 'reason', 'rows'], dropped)}` : '',
    notes.map(({ note }) => escapeControlCharacters(note ?? '')).join('\n'),
  ];
}

function formatPolicy(checks: StudyCheck['policy']): string {
  if (checks.length === 0) return '';
  const rows = checks.map(({ nonEvents, margin, isEnough, ...check }) => ({
    ...check,
    non_events: nonEvents,
    margin: margin === undefined ? '' : `±${margin.toFixed(2)}`,
    enough: isEnough ? 'yes' : 'no',
  }));
  const columns = [
    'rule',
    'metric',
    'cohort',
    'model',
    'subgroup',
    'events',
    'non_events',
    'margin',
    'enough',
  ];
  const ruleNumbers = [...new Set(checks.filter(({ isEnough }) => !isEnough).map(({ rule }) => rule))];
  const conclusion =
    ruleNumbers.length > 0
      ? `There are too few events to judge rule ${ruleNumbers.join(', ')} reliably: each needs ${MIN_CLASS_SIZE} test records in the class that it measures. Add patients, or enlarge the test split.`
      : 'There are enough events to judge these rules.';
  return `Policy, on the test split\n${formatTable(columns, rows)}\n${conclusion}`;
}

function formatDag(tasks: StudyCheck['tasks']): string {
  const taskNumberByKey = new Map(tasks.map(({ key }, index) => [key, index + 1]));
  const rows = tasks.slice(0, MAX_LISTED_TASKS).map((task) => {
    const dependencies = getDependencies(task).map((key) => taskNumberByKey.get(key));
    const listedDependencies =
      dependencies.length > 8 ? [...dependencies.slice(0, 4), '…', dependencies.at(-1)] : dependencies;
    return {
      '#': taskNumberByKey.get(task.key),
      stage: task.stage,
      step: task.title,
      state: task.cached ? 'cached' : 'pending',
      needs: listedDependencies.join(' '),
    };
  });
  const cachedCount = tasks.filter((task) => task.cached).length;
  const truncationNote = tasks.length > rows.length ? `\n… and ${tasks.length - rows.length} more` : '';
  return `Plan: ${tasks.length} steps, ${cachedCount} cached\n${formatTable(['#', 'stage', 'step', 'state', 'needs'], rows)}${truncationNote}`;
}

export async function handleCheckCommand(studyPath: string, options: { workspace?: string }): Promise<void> {
  const { cohorts, policy, tasks } = await checkStudy(studyPath, options);
  console.log(
    [...cohorts.flatMap(formatCohortSections), formatPolicy(policy), formatDag(tasks)]
      .filter(Boolean)
      .join('\n\n'),
  );
}
