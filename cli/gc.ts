import { openWorkspace } from '../lib/storage/workspace.ts';
import { collectGarbage } from '../lib/study/collect-garbage.ts';

export async function handleGcCommand(options: {
  workspace?: string;
  all?: boolean;
  dryRun?: boolean;
}): Promise<void> {
  const { artifactCount, byteCount } = await collectGarbage(await openWorkspace(options.workspace), options);
  console.log(
    `${options.dryRun ? 'Would remove' : 'Removed'} ${artifactCount} artifacts (${(byteCount / 1e6).toFixed(1)} MB).`,
  );
}
