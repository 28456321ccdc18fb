// The file that `crashcart split` writes, and that an import's `trained_on_split` names.
import { readFile } from 'node:fs/promises';
import { basename } from 'node:path';
import { csvFormatRows, csvParse } from 'd3-dsv';
import { InputError } from '../errors.ts';
import { escapeCsvFormula } from '../storage/spreadsheet.ts';
import { type Cohort, type Split, splitNames } from './cohort.ts';

const COLUMNS = ['id', 'patient', 'split', 'outcome'];

function listRows({ ids, patients, labels, size }: Cohort, split: Split): string[][] {
  const rows = new Array<string[]>(size);
  for (const name of splitNames)
    for (const row of split[name])
      rows[row] = [escapeCsvFormula(ids[row]), String(patients[row] + 1), name, String(labels[row])];
  return rows;
}

export const formatSplitCsv = (cohort: Cohort, split: Split): string =>
  `${csvFormatRows([COLUMNS, ...listRows(cohort, split)])}\n`;

/** Throws unless the file at `path` assigns exactly the cohort's records to the same splits as `split`. */
export async function assertSameSplit(path: string, cohort: Cohort, split: Split): Promise<void> {
  const fileRows = csvParse((await readFile(path, 'utf8')).replace(/^\uFEFF/, ''));
  if (!fileRows.columns.includes('id') || !fileRows.columns.includes('split'))
    throw new InputError(
      `${basename(path)} lacks the columns id and split. Set \`trained_on_split\` to the file that \`crashcart split\` wrote.`,
    );
  const splitById = new Map(fileRows.map((row) => [row.id, row.split]));
  const isSame =
    fileRows.length === cohort.size &&
    listRows(cohort, split).every(([id, , name]) => splitById.get(id) === name);
  if (isSame) return;
  throw new InputError(
    `${basename(path)}, the model's \`trained_on_split\`, is not this study's split, so the model may have been trained on test patients. ` +
      'Restore the data, `seed` and `cohort` with which it was exported (with `split.folds`, also `split.fold`), or export the split again and retrain the model.',
  );
}
