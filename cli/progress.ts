import { createLogUpdate } from 'log-update';
import type { Progress } from '../lib/study/progress.ts';
import { escapeControlCharacters } from './text-table.ts';

const BAR_WIDTH = 30;
const MAX_LISTED_TASKS = 8;
/** Without a terminal, the interval between lines while the same tasks are running. */
const REPEAT_INTERVAL_SECONDS = 30;
/** Without a terminal, the minimum interval between any two lines. */
const MIN_INTERVAL_SECONDS = 1;

function formatDuration(seconds: number): string {
  // An estimate from negligible progress can exceed the range of a Duration.
  const duration = Temporal.Duration.from({ seconds: Math.min(Math.ceil(seconds), 2 ** 32) });
  const rounded = seconds < 90 ? duration : duration.round({ largestUnit: 'hours', smallestUnit: 'minutes' });
  return rounded.toLocaleString('en');
}

const formatPercent = (fraction: number): string => `${Math.floor(100 * fraction)}%`;

export const formatRunningTasks = ({ running }: Progress): string[] =>
  running
    .slice(0, MAX_LISTED_TASKS)
    .map(({ task, fraction }) =>
      escapeControlCharacters(fraction > 0 ? `${task.title} (${formatPercent(fraction)})` : task.title),
    );

export function formatProgressSummary({ finishedCount, taskCount, fraction, secondsLeft }: Progress): string {
  return [
    formatPercent(fraction),
    `${finishedCount} of ${taskCount} steps`,
    ...(secondsLeft ? [`about ${formatDuration(secondsLeft)} left`] : []),
  ].join(', ');
}

/** Shows a run's progress on stderr: redrawn on a terminal, and otherwise as one line per update. */
export class ProgressDisplay {
  private readonly redraw = process.stderr.isTTY
    ? createLogUpdate(process.stderr, { showCursor: true })
    : undefined;
  private lastPrinted = { taskState: '', timeSeconds: Number.NEGATIVE_INFINITY };

  update(progress: Progress): void {
    if (this.redraw) {
      const bar = '█'.repeat(progress.fraction * BAR_WIDTH).padEnd(BAR_WIDTH, '░');
      this.redraw(
        [`${bar} ${formatProgressSummary(progress)}`, ...formatRunningTasks(progress)].join('\n  '),
      );
      return;
    }
    const timeSeconds = performance.now() / 1000;
    const taskState = [progress.finishedCount, ...progress.running.map(({ task }) => task.key)].join();
    const changeInterval = progress.finishedCount === progress.taskCount ? 0 : MIN_INTERVAL_SECONDS;
    const interval = taskState === this.lastPrinted.taskState ? REPEAT_INTERVAL_SECONDS : changeInterval;
    if (timeSeconds - this.lastPrinted.timeSeconds < interval) return;
    this.lastPrinted = { taskState, timeSeconds };
    console.error(
      [formatProgressSummary(progress), formatRunningTasks(progress).join(', ')].filter(Boolean).join(': '),
    );
  }

  printNotice(line: string): void {
    this.redraw?.clear();
    console.error(line);
  }

  clear(): void {
    this.redraw?.clear();
  }
}
