#!/usr/bin/env node
// Declares the commands. Each handler is imported only when it runs, which keeps `--help` fast.
import { enableCompileCache } from 'node:module';
import { Command, CommanderError, InvalidArgumentError, Option } from 'commander';
import { getErrorMessage, InputError } from '../lib/errors.ts';
import { packageJson } from '../lib/storage/package.ts';
import { exitStatus } from './exit-status.ts';

// Each running DuckDB query occupies a libuv thread, so with the default pool of 4, file I/O would block.
process.env.UV_THREADPOOL_SIZE ??= '64';
// Threads and child processes inherit the variable, and with it the cache of compiled modules.
process.env.NODE_COMPILE_CACHE ??= enableCompileCache().directory;
// A reader such as `head` may close the pipe early.
process.stdout.on('error', () => process.exit());

function reportError(error: unknown): void {
  console.error(
    `crashcart: ${process.env.CRASHCART_DEBUG ? (error as Error).stack : getErrorMessage(error)}`,
  );
  process.exitCode = error instanceof InputError ? exitStatus.badInput : exitStatus.otherError;
}

// Node.js exits with status 1 on a crash, which is the status of a failed policy.
process.on('uncaughtException', (error) => {
  reportError(error);
  process.exit();
});

function parseCount(text: string): number {
  if (!/^\d{1,3}$/.test(text)) throw new InvalidArgumentError('It must be an integer from 0 to 999.');
  return Number(text);
}

function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65535)
    throw new InvalidArgumentError('It must be an integer from 0 to 65535.');
  return Number(text);
}

const appendValue = (value: string, previousValues: string[] = []): string[] => [...previousValues, value];
const fileSettingOption = [
  '--set <key=value>',
  'a file setting, such as date_order=day-first; repeatable',
  appendValue,
] as const;

const program = new Command('crashcart')
  .description('Audits clinical prediction models.')
  .version(packageJson.version)
  .option(
    '--workspace <dir>',
    'holds artifacts and server state (default: $CRASHCART_WORKSPACE or .crashcart)',
  )
  .configureHelp({ showGlobalOptions: true })
  .exitOverride();

/** Creates an action that loads a handler, and calls it with the positional arguments and then all options. */
function createLazyAction(loadHandler: () => Promise<(...args: never[]) => Promise<void>>) {
  return async function (this: Command): Promise<void> {
    const handleCommand = (await loadHandler()) as (...args: unknown[]) => Promise<void>;
    await handleCommand(...this.processedArgs, this.optsWithGlobals());
  };
}

program
  .command('fetch <dataset>')
  .description('download an open data set, such as physionet-2012, from its publisher')
  .option('--out <dir>', "the directory to create (default: the data set's name)")
  .option('--mirror <url>', "download from this mirror of the publisher's directory")
  .action(createLazyAction(async () => (await import('./fetch.ts')).handleFetchCommand));

program
  .command('init <data>')
  .description('inspect a data file or directory, and write a commented starter study')
  .option('--out <file>', 'the new study file', 'study.yaml')
  .option('--outcome <column>', 'the column to predict (default: inferred from the column names)')
  .option('--event <value>', 'the outcome value that denotes the adverse event')
  .option(...fileSettingOption)
  .action(createLazyAction(async () => (await import('./init.ts')).handleInitCommand));

program
  .command('check <study>')
  .description('validate a study and its data; print the cohort flow and the plan, without training')
  .action(createLazyAction(async () => (await import('./check.ts')).handleCheckCommand));

program
  .command('run <study>')
  .description('run a study, or resume an interrupted run')
  .option('--out <dir>', 'the results directory (default: results/<name>)')
  .option('--jobs <n>', 'concurrent activities in this process (default: one per core)', parseCount)
  .addOption(
    new Option(
      '--as-of <date>',
      're-audit the frozen models on that date; --out then holds every audit',
    ).conflicts('detach'),
  )
  .option('--detach', 'start the run in the background and print its id')
  .action(createLazyAction(async () => (await import('./run.ts')).handleRunCommand));

program
  .command('predict <results> <file>')
  .description("score a new file, or a study's cohort, with a trained model; print CSV")
  .option('--model <name>', 'the model, if the results hold several')
  .option('--instance <n>', "the model's instance number (default: 1)", parseCount)
  .option(
    '--measurements <file>',
    'measurements over time, for a model that reads them; repeatable',
    appendValue,
  )
  .option('--study <file>', "load this study's plug-ins, for a model of a kind that one defines")
  .option('--id <column>', "the column of record ids (default: the study's)")
  .option('--python <interpreter>', "permit a Python model's stored code to run, with this interpreter")
  .option(...fileSettingOption)
  .option('--out <file>', 'a new CSV file to write instead')
  .action(createLazyAction(async () => (await import('./predict.ts')).handlePredictCommand));

program
  .command('split <study>')
  .description("write each record's split as CSV, to train a model on it elsewhere")
  .option('--out <file>', 'the CSV file to write (default: split.csv)')
  .action(createLazyAction(async () => (await import('./split.ts')).handleSplitCommand));

program
  .command('explore <results...>')
  .description('serve a local web app that edits patients and compares models and runs; print its URL')
  .option('--port <n>', 'the port on the loopback address (default: any free one)', parsePort)
  .option('--python <interpreter>', "the interpreter with which a Python model's stored code may be started")
  .option('--study <file>', "load this study's plug-ins, for a model of a kind that one defines")
  .action(createLazyAction(async () => (await import('./explore.ts')).handleExploreCommand));

program
  .command('cases <study>')
  .description('write the records that a model of kind `scores` must score externally')
  .option('--out <file>', 'the CSV file to write (default: cases.csv)')
  .option('--model <name>', 'the model, if the study has several of that kind')
  .action(createLazyAction(async () => (await import('./cases.ts')).handleCasesCommand));

program
  .command('status [run]')
  .description('show the progress of all runs, or of one by its id or name')
  .option('--json', 'print an array of objects')
  .action(createLazyAction(async () => (await import('./status.ts')).handleStatusCommand));

program
  .command('cancel [run]')
  .description('stop a run; its completed steps stay cached')
  .option('--all', 'stop every active run')
  .action(createLazyAction(async () => (await import('./cancel.ts')).handleCancelCommand));

program
  .command('query <out> <sql>')
  .description('run SQL over a results directory')
  .option('--json', 'print an array of row objects')
  .action(createLazyAction(async () => (await import('./query.ts')).handleQueryCommand));

program
  .command('export <results>')
  .description('write every figure as SVG, and every table as CSV, Parquet, Markdown and LaTeX')
  .option('--out <dir>', "a new directory (default: the results directory's name, with -export)")
  .option('--unsuppressed', 'show counts of 1 to 10 patients; the files are then patient data')
  .action(createLazyAction(async () => (await import('./export.ts')).handleExportCommand));

const scheduleCommand = program.command('schedule').description('manage periodic re-audits');
scheduleCommand
  .command('create <study>')
  .description('create a schedule, or replace the one with that name')
  .requiredOption(
    '--cron <fields>',
    'when to audit, such as "0 6 1 * *" for 06:00 on the first of each month',
  )
  .option('--time-zone <zone>', "such as Europe/London (default: this machine's)")
  .option('--name <name>', "default: the study's")
  .option('--out <dir>', 'holds every audit and the trend page (default: results/<name>-audits)')
  .action(createLazyAction(async () => (await import('./schedule.ts')).handleScheduleCreateCommand));
scheduleCommand
  .command('list')
  .description('list the schedules')
  .action(createLazyAction(async () => (await import('./schedule.ts')).handleScheduleListCommand));
for (const [action, description] of [
  ['trigger', 'run an audit now'],
  ['pause', 'pause a schedule'],
  ['resume', 'resume a paused schedule'],
  ['delete', 'delete a schedule, but not its audits'],
] as const) {
  scheduleCommand
    .command(`${action} <name>`)
    .description(description)
    .action(
      createLazyAction(async () => (await import('./schedule.ts')).createScheduleActionHandler(action)),
    );
}

program
  .command('worker')
  .description('run a long-running worker, for schedules, detached runs and additional machines')
  .option('--jobs <n>', 'concurrent activities (default: one per core)', parseCount)
  .action(createLazyAction(async () => (await import('./worker.ts')).handleWorkerCommand));

program
  .command('verify')
  .description("check the workspace's checksums, and that a sample of artifacts recomputes bit for bit")
  .option('--sample <n>', 'how many artifacts to recompute (default: 5)', parseCount)
  .action(createLazyAction(async () => (await import('./verify.ts')).handleVerifyCommand));

program
  .command('gc')
  .description('delete the artifacts that no current run uses')
  .option('--all', 'also delete those of finished runs; their results directories stay')
  .option('--dry-run', 'only print how much would be deleted')
  .action(createLazyAction(async () => (await import('./gc.ts')).handleGcCommand));

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError)
    process.exitCode = error.exitCode === 0 ? exitStatus.success : exitStatus.badInput;
  else reportError(error);
}
// Temporal's SDK leaves a thread running if a worker fails to start, which would prevent the process from exiting.
setTimeout(() => process.stdout.write('', () => process.exit()), 1000).unref();
