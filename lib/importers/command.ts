// A model in a child process. Each batch is one line of JSON on its stdin, and each response one line on its stdout.
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as delay } from 'node:timers/promises';
import { z } from 'zod';
import { InputError } from '../errors.ts';
import { inputPathSchema } from '../storage/input-path.ts';
import { spawnProcessGroup } from '../storage/process-group.ts';
import { defineImporter } from './importer.ts';
import { createRemoteScorer, remoteModelOptions } from './remote-scorer.ts';

const options = remoteModelOptions.extend({
  command: z
    .array(z.string(), {
      error: '`command` must be a list, such as [python, serve.py]. It never runs through a shell.',
    })
    .min(1)
    .describe('The program and its arguments. It never runs through a shell.'),
  directory: inputPathSchema
    .prefault('.')
    .describe("The working directory. Default: the study file's directory."),
});

/** How long the child has to exit after its stdin is closed. */
const EXIT_TIMEOUT_MS = 2000;
const MAX_STDERR_LENGTH = 4000;

/** Quotes only the last exception's name, unless it is a startup error: other messages can hold patient values. */
function formatLastException(stderr: string): string {
  const [line, name] = [...stderr.matchAll(/^([\w.]*(?:Error|Exception))\b.*$/gm)].at(-1) ?? [];
  if (!line) return '';
  return ` with ${/^(ModuleNotFound|Import|FileNotFound|Syntax)Error$/.test(name) ? line : name}`;
}

/** Escapes non-ASCII characters, because a program may decode stdin in its locale's encoding, as Python does on Windows. */
const serializeAsciiJson = (value: unknown): string =>
  JSON.stringify(value).replace(
    /[\u0080-\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

function startModelProcess(
  { command: [program, ...args], directory, timeout }: z.output<typeof options>,
  signal?: AbortSignal,
): { request(line: string): Promise<string>; close(): Promise<void> } {
  const { child, killGroup } = spawnProcessGroup(program, args, directory.location);
  let stderr = '';
  let failure: unknown;
  let pendingRequest: { resolve(line: string): void; reject(error: unknown): void } | undefined;

  function terminateWithError(error: unknown): void {
    failure ??= error;
    pendingRequest?.reject(failure);
    killGroup();
  }
  const terminateWithProblem = (problem: string): void =>
    terminateWithError(new InputError(`The command \`${program}\` ${problem}`));
  const handleAbort = (): void => terminateWithError(signal?.reason);
  signal?.addEventListener('abort', handleAbort);

  child.on('error', ({ code }: NodeJS.ErrnoException) =>
    terminateWithProblem(`could not be started (${code}). Check \`command\` and \`directory\`.`),
  );
  child.on('close', (status, exitSignal) =>
    terminateWithProblem(
      `stopped (${exitSignal ?? `status ${status}`})${formatLastException(stderr)} before it responded. Run it manually to see its messages.`,
    ),
  );
  // A broken pipe means that the child has stopped, which `close` reports.
  child.stdin.on('error', () => undefined);
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    stderr = (stderr + text).slice(-MAX_STDERR_LENGTH);
  });
  createInterface({ input: child.stdout }).on('line', (line) => {
    if (line.trim() === '') return;
    if (pendingRequest) pendingRequest.resolve(line);
    else terminateWithProblem('printed a line without a pending request. Write its log messages to stderr.');
    pendingRequest = undefined;
  });

  return {
    async request(line) {
      if (failure) throw failure;
      const timer = setTimeout(
        terminateWithProblem,
        timeout * 1000,
        `timed out after ${timeout} s. It must flush its output after each line; if it is only slow, raise \`timeout\`.`,
      );
      return new Promise<string>((resolve, reject) => {
        pendingRequest = { resolve, reject };
        child.stdin.write(`${line}\n`);
      }).finally(() => clearTimeout(timer));
    },
    async close() {
      signal?.removeEventListener('abort', handleAbort);
      child.stdin.end();
      if (!failure) await Promise.race([once(child, 'exit'), delay(EXIT_TIMEOUT_MS, null, { ref: false })]);
      killGroup();
      // A process that the child started may still hold these open.
      child.stdout.destroy();
      child.stderr.destroy();
    },
  };
}

export const commandImporter = defineImporter({
  name: 'command',
  version: 1,
  options,
  isVolatile: true,
  async open(settings, context) {
    let child: ReturnType<typeof startModelProcess> | undefined;
    // Requests are serialized, so that a response cannot reach the wrong caller.
    let previousRequest: Promise<unknown> = Promise.resolve();
    const scorer = await createRemoteScorer(settings, context, (rows) => {
      const sendRows = (): Promise<string> => {
        child ??= startModelProcess(settings, context.signal);
        return child.request(serializeAsciiJson(rows));
      };
      const response = previousRequest.then(sendRows, sendRows);
      previousRequest = response;
      return response;
    });
    return { ...scorer, close: async () => child?.close() };
  },
});
