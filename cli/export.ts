import { basename, resolve } from 'node:path';
import { type ExportOptions, exportResults } from '../lib/report/export/export.ts';

export async function handleExportCommand(
  resultsDirectory: string,
  { out = `${basename(resolve(resultsDirectory))}-export`, unsuppressed }: ExportOptions & { out?: string },
): Promise<void> {
  const { figures, tables } = await exportResults(resultsDirectory, out, { unsuppressed });
  console.error(`Wrote ${figures.length} figures and ${tables.length} tables.`);
  if (unsuppressed) console.error('They show counts of 1 to 10 patients, so handle them as patient data.');
  if (figures.includes('calibration') && !figures.includes('importance'))
    console.error(
      'For permutation importance, set `evaluation: { importance: true }` and run the study again.',
    );
  console.log(out);
}
