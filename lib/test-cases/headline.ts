import { MAX_SMALL_COUNT } from '../rendering/small-counts.ts';
import type { CaseSet } from './case-set.ts';

/** The published gradient cases are left out, because they depend on a model. */
const PAPER_SUITES = ['single', 'multi', 'gcs'];

/** Whether `suite` has synthetic cases that are the same for every model. */
export const isSyntheticSuite = (suite: string): boolean =>
  !['transplant', 'observed', 'gradient'].includes(suite);

/** Selects the suites on which the overall metrics rest: real episodes, if they have enough donors to be published. */
export function selectHeadlineSuites({ families, paper }: CaseSet): Set<string> {
  if (paper) return new Set(PAPER_SUITES);
  const donors = new Set(
    families.flatMap(({ caseSpecs }) =>
      caseSpecs.flatMap(({ episode, advisory }) => (episode && !advisory ? episode.donor : [])),
    ),
  );
  return new Set(
    donors.size > MAX_SMALL_COUNT
      ? ['transplant']
      : families.map(({ suite }) => suite).filter(isSyntheticSuite),
  );
}
