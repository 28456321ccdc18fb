import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { InputError } from '../lib/errors.ts';
import { createStarterStudy } from '../lib/study/starter.ts';
import { parseFileSettings } from './file-settings.ts';

interface InitOptions {
  out: string;
  outcome?: string;
  event?: string;
  set?: string[];
}

export async function handleInitCommand(
  dataPath: string,
  { out, outcome, event, set = [] }: InitOptions,
): Promise<void> {
  const fileExistsError = new InputError(
    `${out} already exists. Remove it, or name another file with --out.`,
  );
  if (existsSync(out)) throw fileExistsError;
  const studyText = await createStarterStudy(
    dataPath,
    dirname(out),
    {
      outcome,
      event,
      files: parseFileSettings(set),
    },
    (description) => console.error(`Ignored ${description}`),
  );
  await mkdir(dirname(out), { recursive: true });
  await writeFile(out, studyText, { flag: 'wx' }).catch((error) =>
    Promise.reject(error.code === 'EEXIST' ? fileExistsError : error),
  );
  console.log(out);
  console.error(
    `The outcome and features are inferred, so review the file's comments. Then run: crashcart check ${out}`,
  );
}
