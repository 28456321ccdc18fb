import type { DeferredReadError } from '../../cohort/feed-cohort.ts';
import type { FileColumn, ValueCount } from '../../io/column.ts';

/**
 * In a re-audit, adds `unreadableValues` to `deferredReadErrors`, and returns `column` under `unreadable: skip`.
 * Otherwise it returns `column` itself.
 */
export async function deferUnreadableValues(
  column: FileColumn,
  unreadableValues: readonly ValueCount[],
  { name, deferredReadErrors }: { name: string; deferredReadErrors?: Map<string, DeferredReadError> },
): Promise<FileColumn> {
  const { source } = column;
  if (!deferredReadErrors || unreadableValues.length === 0 || source.options.unreadable === 'skip')
    return column;
  const flagSql = await column.createLookupSql(unreadableValues, () => 1);
  deferredReadErrors.set(name, { rowsSql: `${source.from} WHERE ${flagSql} IS NOT NULL` });
  return column.withSource({ ...source, options: { ...source.options, unreadable: 'skip' } });
}
