// The records of an ICU data source are stays, numbered from 0. Hours are relative to ICU admission until
// `deriveOutcomes` moves hour 0 to the start of the window.

import type { CohortBuilder } from '../../cohort/builder.ts';
import { InputError } from '../../errors.ts';
import { getAnchorHour, getStayLabel, type StayOptions } from './options.ts';

/** Times that differ by less than this are treated as equal. */
export const TIME_TOLERANCE_HOURS = 1e-6;

const stayColumns = [
  // 1 or 0 for death in hospital; NULL if not known.
  'died DOUBLE',
  // The hour of any recorded death, also after discharge. Infinity if none is recorded; NULL if not known.
  'death_hour DOUBLE',
  // The hour at which the window ends. A data source sets it to the stay's first catheterisation, if any.
  'anchor DOUBLE',
  // The remaining columns are for `selectStays` and `readEvents`. `visit` orders the stays of one hospital
  // admission.
  'admission BIGINT',
  'visit DOUBLE',
  // The time of ICU admission, in seconds since the source's time origin.
  'entered DOUBLE',
  'age DOUBLE',
  'sex VARCHAR',
  'ethnicity VARCHAR',
  'care_unit VARCHAR',
];

export async function addStayColumns({ database }: CohortBuilder): Promise<void> {
  for (const column of stayColumns) await database.run(`ALTER TABLE records ADD COLUMN ${column}`);
}

/** Throws if the window ends after `availableHours`, for a source that has only the start of each stay. */
export function assertAnchorWithinHours(
  options: StayOptions & { format: string },
  availableHours: number,
): void {
  if (getAnchorHour(options) <= availableHours) return;
  throw new InputError(
    `${options.format} holds the first ${availableHours} hours of each stay. Lower "window" or "anchor".`,
  );
}

/** Sets each stay's `anchor`, and excludes stays that end before it. */
export async function setStayAnchors(builder: CohortBuilder, options: StayOptions): Promise<void> {
  if (options.outcome === 'post-catheterisation-aki') {
    if (options.anchor !== undefined)
      throw new InputError('The window of post-catheterisation-aki ends at the procedure. Remove "anchor".');
    return builder.excludeRecords('No cardiac catheterisation', 'anchor IS NULL');
  }
  const anchor = getAnchorHour(options);
  await builder.database.run(`UPDATE records SET anchor = ${anchor}`);
  if (options.whole_window === false) return;
  await builder.excludeRecords(
    `In the ${getStayLabel(options)} for under ${anchor} hours`,
    `stay_hours < anchor - ${TIME_TOLERANCE_HOURS}`,
  );
}
