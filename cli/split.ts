import { exportSplit, type SplitExportOptions } from '../client/split.ts';

export async function handleSplitCommand(studyPath: string, options: SplitExportOptions): Promise<void> {
  const out = await exportSplit(studyPath, options);
  console.error(
    'Wrote the split. It has record ids and outcomes, so handle the file as patient data.\n' +
      `Train without its test rows, then import the model with \`trained_on_split: ${out}\`.`,
  );
  console.log(out);
}
