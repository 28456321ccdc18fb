// Turns zod's issues into sentences that name the remedy.

import type { z } from 'zod';
import { formatSuggestion } from '../suggestions.ts';

export interface ValidationError {
  readonly path: readonly PropertyKey[];
  readonly message: string;
}

const describeUnknownValue = (value: unknown, choices: readonly unknown[]): string =>
  value === undefined
    ? `It is required. Choose from: ${choices.join(', ')}.`
    : `${JSON.stringify(value)} is not known. ${formatSuggestion(value, choices)}`;

function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'unrecognized_keys': {
      const validKeys = Object.keys((issue.inst as z.ZodObject).shape);
      return issue.keys.map((key) => `Unknown key "${key}". ${formatSuggestion(key, validKeys)}`).join(' ');
    }
    case 'invalid_value':
      return describeUnknownValue(issue.input, issue.values);
    case 'invalid_union': {
      if (!issue.discriminator) return undefined;
      const choices = (issue.inst as z.ZodDiscriminatedUnion)._zod.propValues[issue.discriminator];
      return describeUnknownValue((issue.input as Record<string, unknown>)[issue.discriminator], [
        ...choices,
      ]);
    }
    case 'invalid_type':
      if (issue.input === undefined) return 'It is required.';
      if (issue.input === null && issue.expected === 'object')
        return 'It is empty. Write {} for the defaults.';
      if (typeof issue.input === 'number' && issue.expected === 'string')
        return 'It must be text. Put it in quotes.';
      return undefined;
    default:
      return undefined;
  }
}

/** Scores how badly a value fits one alternative of a union. A value of another type costs most. */
function computeMismatchCost(issues: readonly z.core.$ZodIssue[]): number {
  const costs = issues.map((issue) => {
    if (issue.path.length > 0 || issue.code === 'unrecognized_keys') return 1;
    if (issue.code === 'invalid_union') return Math.min(...issue.errors.map(computeMismatchCost));
    if (issue.code === 'invalid_value') return typeof issue.input === typeof issue.values[0] ? 1 : 1000;
    return issue.code === 'invalid_type' ? 1000 : 1;
  });
  return costs.reduce((total, cost) => total + cost, 0);
}

function flattenIssue(issue: z.core.$ZodIssue, parentPath: readonly PropertyKey[]): ValidationError[] {
  const path = [...parentPath, ...issue.path];
  if (issue.code === 'invalid_union' && issue.errors.length > 0) {
    const [closestAlternative] = issue.errors.toSorted(
      (a, b) => computeMismatchCost(a) - computeMismatchCost(b),
    );
    return closestAlternative.flatMap((inner) => flattenIssue(inner, path));
  }
  const message = /[.?]$/.test(issue.message) ? issue.message : `${issue.message}.`;
  return [{ path: issue.code === 'unrecognized_keys' ? [...path, issue.keys[0]] : path, message }];
}

export function parseOrExplain<Output>(
  schema: z.ZodType<Output>,
  input: unknown,
): { data: Output } | { errors: ValidationError[] } {
  const parsed = schema.safeParse(input, { error: describeIssue, reportInput: true });
  return parsed.success
    ? { data: parsed.data }
    : { errors: parsed.error.issues.flatMap((issue) => flattenIssue(issue, [])) };
}
