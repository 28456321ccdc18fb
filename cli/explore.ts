import { once } from 'node:events';
import { type ExplorerOptions, withExplorer } from '../explorer/server.ts';
import { createShutdownSignal } from './signals.ts';

export async function handleExploreCommand(
  directories: string[],
  { study, ...options }: ExplorerOptions & { study?: string },
): Promise<void> {
  const signal = createShutdownSignal();
  const serveUntilStopped = (): Promise<void> =>
    withExplorer(directories, options, async (url) => {
      console.error('The explorer shows patient data, so do not share its URL. Press Ctrl+C to stop it.');
      console.log(url);
      if (!signal.aborted) await once(signal, 'abort');
    });
  return study
    ? (await import('../lib/study/load.ts')).withStudy(study, serveUntilStopped)
    : serveUntilStopped();
}
