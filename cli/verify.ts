import { verifyWorkspace } from '../client/verify.ts';
import { exitStatus } from './exit-status.ts';
import { escapeControlCharacters } from './text-table.ts';

export async function handleVerifyCommand(options: { workspace?: string; sample?: number }): Promise<void> {
  const { artifactCount, damaged, directoryCount, altered, recomputed } = await verifyWorkspace(options);
  console.log(
    `${artifactCount - damaged.length} of ${artifactCount} artifacts and ${directoryCount - altered.length} of ${directoryCount} results directories match their checksums.`,
  );
  for (const key of damaged)
    console.log(`Artifact ${key} was damaged. It has been discarded, and the next run recomputes it.`);
  for (const directory of altered)
    console.log(`${directory} has changed since it was published. Running its study again restores it.`);
  for (const { title, identical } of recomputed)
    console.log(
      `Recomputed "${escapeControlCharacters(title)}": ${identical ? 'the same bits' : 'DIFFERENT'}.`,
    );
  if (damaged.length + altered.length > 0 || recomputed.some(({ identical }) => !identical))
    process.exitCode = exitStatus.otherError;
}
