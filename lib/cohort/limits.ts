import { InputError } from '../errors.ts';
import type { RecordSchema } from './records.ts';
import { listVariables } from './variables.ts';

/** The maximum size of a cohort. A loaded cohort takes 8 bytes per static value and 16 per observation. */
export const cohortLimits = {
  records: 5_000_000,
  variables: 5_000,
  /** Per variable. */
  categories: 2_000,
  /** Records × variables. */
  cells: 250_000_000,
  observations: 250_000_000,
} as const;

const limitMessages: Record<keyof typeof cohortLimits, readonly [noun: string, remedy: string]> = {
  records: ['records', 'Audit a sample or a shorter period.'],
  variables: ['variables', 'List fewer variables under `features`.'],
  categories: ['categories', 'If it is an identifier or free text, remove it; otherwise group its values.'],
  cells: ['cells (records × variables)', 'Use fewer records or fewer features.'],
  observations: ['observations', 'Use fewer records or fewer channels.'],
};

/** Throws if `count` exceeds `limit`. Data sources call it as soon as they have a count, to fail early. */
export function checkLimit(limit: keyof typeof cohortLimits, count: number, subject = 'The cohort'): void {
  if (count <= cohortLimits[limit]) return;
  const [noun, remedy] = limitMessages[limit];
  const [countText, limitText] = [count, cohortLimits[limit]].map((number) => number.toLocaleString('en'));
  throw new InputError(`${subject} has ${countText} ${noun}, and the limit is ${limitText}. ${remedy}`);
}

export function checkCohortSize(layout: RecordSchema, recordCount: number): void {
  const variables = listVariables(layout);
  checkLimit('records', recordCount);
  checkLimit('variables', variables.length);
  checkLimit('cells', recordCount * variables.length);
  for (const { variable } of variables)
    checkLimit('categories', variable.categories?.length ?? 0, `"${variable.name}"`);
}
