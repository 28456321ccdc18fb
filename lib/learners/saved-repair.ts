import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { guardFile, wrapWithGuard } from './guard.ts';
import { offsetFile, wrapWithOffset } from './offset.ts';
import type { Predictor } from './predictor.ts';

/** Wraps `predictor` with the guard or the offset saved in `directory`, if there is one. */
export async function applySavedRepair(directory: string, predictor: Predictor): Promise<Predictor> {
  if (existsSync(join(directory, guardFile.fileName)))
    return wrapWithGuard(predictor, await guardFile.read(directory));
  if (existsSync(join(directory, offsetFile.fileName)))
    return wrapWithOffset(predictor, await offsetFile.read(directory));
  return predictor;
}
