import { writeFile } from 'node:fs/promises';
import { getErrorMessage, InputError } from '../lib/errors.ts';
import { formatPredictionsCsv, type PredictOptions, predictFile } from '../lib/study/predict.ts';
import { parseFileSettings } from './file-settings.ts';

async function writeNewFile(path: string, content: string): Promise<void> {
  await writeFile(path, content, { flag: 'wx', mode: 0o600 }).catch((error) => {
    const cause = error.code === 'EEXIST' ? `${path} already exists` : getErrorMessage(error);
    throw new InputError(`${cause}. Name another file with --out.`);
  });
}

export async function handlePredictCommand(
  resultsDirectory: string,
  dataPath: string,
  { out, set = [], ...options }: PredictOptions & { out?: string; set?: string[] },
): Promise<void> {
  const { threshold, records, dropped } = await predictFile(resultsDirectory, dataPath, {
    ...options,
    files: parseFileSettings(set),
  });
  if (out) await writeNewFile(out, formatPredictionsCsv(records));
  else process.stdout.write(formatPredictionsCsv(records));
  for (const { reason, rows } of dropped) console.error(`Excluded: ${reason} (${rows})`);
  const alertCount = records.filter(({ alert }) => alert).length;
  const warningCount = records.filter(({ warning }) => warning).length;
  console.error(
    `Scored ${records.length} records; ${alertCount} alert at a priority of ${threshold} or more.`,
  );
  if (warningCount > 0)
    console.error(`${warningCount} had no input values for the model. See the \`warning\` column.`);
}
