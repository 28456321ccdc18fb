import { closest, distance } from 'fastest-levenshtein';

/** Returns the candidate that `name` is probably a misspelling or an abbreviation of, ignoring case. */
export function findSimilarName(name: string, candidates: readonly string[]): string | undefined {
  if (candidates.length === 0) return undefined;
  const query = name.toLowerCase();
  const keys = candidates.map((candidate) => candidate.toLowerCase());
  const nearest = closest(query, keys);
  const isSimilar =
    distance(query, nearest) <= Math.max(2, nearest.length / 3) ||
    (query.length > 3 && nearest.includes(query));
  return isSimilar ? candidates[keys.indexOf(nearest)] : undefined;
}

/** Returns `Did you mean "…"?` if a choice is similar to `value`, and otherwise lists all `choices`. */
export function formatSuggestion(value: unknown, choices: readonly unknown[]): string {
  const names = choices.map(String);
  const similarName = findSimilarName(String(value), names);
  return similarName === undefined ? `Choose from: ${names.join(', ')}.` : `Did you mean "${similarName}"?`;
}
