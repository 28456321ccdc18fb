import { cancelRuns } from '../client/status.ts';
import { escapeControlCharacters } from './text-table.ts';

export async function handleCancelCommand(
  runIdOrName: string | undefined,
  options: { workspace?: string; all?: boolean },
): Promise<void> {
  const names = await cancelRuns(runIdOrName, options);
  for (const name of names)
    console.log(
      `Stopped ${escapeControlCharacters(name)}. Completed steps are cached: run it again to resume.`,
    );
  if (names.length === 0) console.log('Nothing is running.');
}
