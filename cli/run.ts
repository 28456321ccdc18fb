import { join, resolve } from 'node:path';
import { detachStudy } from '../client/detach.ts';
import { type RunOptions, type RunOutcome, runStudy } from '../client/run.ts';
import { exitStatus } from './exit-status.ts';
import { ProgressDisplay } from './progress.ts';
import { createShutdownSignal } from './signals.ts';

/** Prints the report's path and any failures, and returns the exit status. */
function printOutcome({ out, failures, policyFailures }: RunOutcome): number {
  // The instances of one model usually fail with the same message, which is printed once.
  for (const message of new Set(failures.map((failure) => failure.message))) {
    const { title, stack } = failures.find((failure) => failure.message === message) ?? {};
    console.error(`crashcart: could not ${title}: ${(process.env.CRASHCART_DEBUG && stack) || message}`);
  }
  if (out && failures.length > 0)
    console.error('The results are incomplete, and the report lists what is missing.');
  if (out) console.log(join(out, 'report.html'));
  if (policyFailures > 0)
    console.error(`The policy failed ${policyFailures} of its checks. The report lists them.`);
  if (failures.length === 0) return policyFailures > 0 ? exitStatus.policyFailed : exitStatus.success;
  return failures.every(({ reason }) => reason === 'bad-input') ? exitStatus.badInput : exitStatus.otherError;
}

export async function handleRunCommand(
  studyPath: string,
  options: RunOptions & { detach?: boolean; asOf?: string },
): Promise<void> {
  if (options.detach) {
    console.log(await detachStudy(studyPath, { ...options, onNotice: console.error }));
    return console.error(
      'Started. Use `crashcart status` to see its progress, and `crashcart cancel` to stop it.',
    );
  }
  const display = new ProgressDisplay();
  const runOptions: RunOptions = {
    ...options,
    signal: createShutdownSignal(),
    onProgress: (progress) => display.update(progress),
    onNotice: (line) => display.printNotice(line),
  };
  if (options.asOf === undefined) {
    process.exitCode = printOutcome(await runStudy(studyPath, runOptions).finally(() => display.clear()));
    return;
  }
  const { runReAudit } = await import('../client/re-audit.ts');
  const outcome = await runReAudit(studyPath, options.asOf, runOptions).finally(() => display.clear());
  for (const { text } of outcome.feedFaults) console.error(`Feed fault: ${text}`);
  for (const { text } of [...outcome.modelChanges, ...outcome.calibrationAlarms]) console.error(text);
  const status = printOutcome(outcome);
  // A feed fault can also make a model fail, and is then the cause to report.
  const hasAlarm =
    outcome.feedFaults.length > 0 || (status === exitStatus.success && outcome.calibrationAlarms.length > 0);
  process.exitCode = hasAlarm ? exitStatus.policyFailed : status;
  console.log(resolve(outcome.trend));
  for (const { kind, text } of outcome.alerts) if (kind === 'data-stopped') console.error(text);
}
