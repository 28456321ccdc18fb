// Names the cohort's time columns in error messages.
import type { Cohort } from '../../cohort/cohort.ts';

export type TimeField = 'admissions' | 'events' | 'discharges';

/** Returns the prefix of an error message that names the record file and the columns of `fields`, if they are known. */
export function formatTimeColumns({ checks }: Cohort, ...fields: TimeField[]): string {
  const columns = checks?.timeColumns;
  if (!columns) return '';
  const names = fields.flatMap((field) => (columns[field] ? `"${columns[field]}"` : []));
  return `${[columns.file, ...names].join(', ')}: `;
}
