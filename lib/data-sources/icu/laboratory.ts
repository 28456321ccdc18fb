// Selects the laboratory results that describe the patient, and dates each to when it became available.
import type { CohortBuilder } from '../../cohort/builder.ts';
import { FIRST_BLOOD_GAS_CHANNEL, markerChannels } from './items.ts';

const SOURCE_NAME = 'laboratory results';

/**
 * Moves the arterial blood gases to their attributes' channels, and deletes the rest. A gas is arterial if there is
 * a specimen type for its time, and every such type is arterial.
 */
export async function selectArterialGases(builder: CohortBuilder): Promise<void> {
  await builder.database.run(`
    UPDATE observations SET channel = ${FIRST_BLOOD_GAS_CHANNEL} - channel
    FROM (
      SELECT record, hour FROM observations WHERE channel = ${markerChannels['specimen-type']} GROUP BY ALL HAVING min(value) = 1
    ) AS arterial
    WHERE channel <= ${FIRST_BLOOD_GAS_CHANNEL} AND observations.record = arterial.record AND observations.hour = arterial.hour`);
  const { rowsChanged } = await builder.database.run(
    `DELETE FROM observations WHERE channel <= ${FIRST_BLOOD_GAS_CHANNEL}`,
  );
  builder.recordDropped(SOURCE_NAME, 'A blood gas that is not known to be arterial', rowsChanged);
}

/** Deletes the results that have a `reported` hour and satisfy the window `condition`. */
async function deleteResults(builder: CohortBuilder, reason: string, condition: string): Promise<void> {
  const { rowsChanged } = await builder.database.run(`
    DELETE FROM observations
    WHERE rowid IN (SELECT rowid FROM observations WHERE reported IS NOT NULL AND channel >= 0 QUALIFY ${condition})`);
  builder.recordDropped(SOURCE_NAME, reason, rowsChanged);
}

/** Keeps only the last report of each sample's result. */
export const deleteRevisedResults = (builder: CohortBuilder): Promise<void> =>
  deleteResults(
    builder,
    'Revised or reported again later',
    'reported < max(reported) OVER (PARTITION BY record, channel, hour)',
  );

/**
 * Moves each result from its sample's hour to its `reported` hour. One that arrives after a later sample's result is
 * deleted, because it would become the patient's latest value.
 */
export async function applyReportTimes(builder: CohortBuilder): Promise<void> {
  await deleteResults(
    builder,
    "Reported after a later sample's result",
    `reported >= min(reported) OVER (
      PARTITION BY record, channel ORDER BY hour DESC RANGE UNBOUNDED PRECEDING EXCLUDE GROUP)`,
  );
  await builder.database.run('UPDATE observations SET hour = reported WHERE reported IS NOT NULL');
}
