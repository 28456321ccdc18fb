// The outcomes of an ICU stay, and the window before its anchor (Vaid et al. 2023).
import type { CohortBuilder } from '../../cohort/builder.ts';
import type { RecordSchema } from '../../cohort/records.ts';
import { MS_PER_HOUR } from '../../io/times.ts';
import { getAnchorHour, getStayLabel, type StayOptions } from './options.ts';
import { findChannelIndex } from './record-schema.ts';
import { TIME_TOLERANCE_HOURS } from './stays.ts';

/** The follow-up period of five-day death and AKI. */
export const FOLLOW_UP_HOURS = 120;

/**
 * Returns SQL that inserts the first AKI between ICU admission (or the window's start, if earlier) and five days
 * after the outcome's time origin. An earlier AKI is dated to that start if it is the last assessment up to the
 * anchor. Without AKI, the outcome is known only if a stage was assessed in those five days, and after the window
 * if `outcome` is the one that models predict.
 */
function getInsertAkiOutcomeSql(
  outcome: StayOptions['outcome'],
  { hours }: RecordSchema,
  options: StayOptions,
): string {
  const [origin, criteria] = outcome === 'aki' ? ['0', 'true'] : ['anchor', 'by_urine = 0'];
  const followUpStart = outcome === options.outcome ? `anchor + ${TIME_TOLERANCE_HOURS}` : origin;
  const [start, isInjuredSql] = [`least(0, anchor - ${hours})`, `stage >= ${options.aki.stage}`];
  return `
    INSERT INTO outcomes
    SELECT record, '${outcome}', max(${isInjuredSql})::INTEGER, min(greatest(hour, ${start})) FILTER (${isInjuredSql})
    FROM (
      FROM kdigo JOIN records USING (record) WHERE ${criteria} AND hour <= ${origin} + ${FOLLOW_UP_HOURS + TIME_TOLERANCE_HOURS}
      QUALIFY hour >= ${start} OR hour = max(hour) FILTER (hour <= anchor) OVER (PARTITION BY record, by_urine))
    GROUP BY record HAVING max(${isInjuredSql}) OR max(hour > ${followUpStart})`;
}

function noteDefinitions(builder: CohortBuilder, { hours }: RecordSchema, options: StayOptions): void {
  const { outcome, aki } = options;
  const end =
    outcome === 'post-catheterisation-aki'
      ? 'cardiac catheterisation'
      : `hour ${getAnchorHour(options)} of the ${getStayLabel(options)} stay`;
  if (options.whole_window !== false)
    builder.addNote(
      'window',
      `Models see the ${hours} hours before ${end}. Stays with the outcome by then are excluded.`,
    );
  if (!outcome.endsWith('aki')) return;
  const definition =
    outcome === 'aki'
      ? `creatinine${aki.urine ? ' or urine output' : ''}, within five days of ${getStayLabel(options)} admission`
      : 'creatinine, within five days of the procedure';
  builder.addNote('outcome', `AKI is KDIGO stage ${aki.stage} or worse by ${definition}.`);
}

/** Inserts `outcomes` from the stays and the table `kdigo`, then makes all hours relative to the window's start. */
export async function deriveOutcomes(
  builder: CohortBuilder,
  layout: RecordSchema,
  options: StayOptions,
): Promise<void> {
  const { database } = builder;
  const { outcome } = options;
  const { hours } = layout;
  const isPostCatheterization = outcome === 'post-catheterisation-aki';
  await database.run(`
    INSERT INTO outcomes
    SELECT record, 'hospital-death', died, CASE WHEN isfinite(death_hour) THEN death_hour END FROM records;
    INSERT INTO outcomes SELECT record, 'five-day-death', (death_hour <= ${FOLLOW_UP_HOURS})::INTEGER, death_hour FROM records;
    ${getInsertAkiOutcomeSql('aki', layout, options)}`);
  if (isPostCatheterization) await database.run(getInsertAkiOutcomeSql(outcome, layout, options));

  if (isPostCatheterization || getAnchorHour(options) !== hours) {
    const start = `(anchor - ${hours})`;
    for (const table of ['outcomes', 'observations'])
      await database.run(
        `UPDATE ${table} SET hour = hour - ${start} FROM records WHERE records.record = ${table}.record`,
      );
    await database.run(
      `UPDATE records SET admitted = admitted + ${start} * ${MS_PER_HOUR}, stay_hours = stay_hours - ${start}`,
    );
  }
  // Height and weight are often charted once, on admission to hospital, and still hold when the window starts.
  await database.run(`
    INSERT INTO observations SELECT record, channel, 0, arg_max(value, (hour, value)) FROM observations
    WHERE channel IN (${findChannelIndex(layout, 'height')}, ${findChannelIndex(layout, 'weight')}) AND hour < 0 GROUP BY ALL`);
  if (options.whole_window !== false)
    await builder.excludeRecords(
      'Outcome before the end of the window',
      `record IN (SELECT record FROM outcomes WHERE outcome = '${outcome}' AND occurred = 1 AND hour <= ${hours + TIME_TOLERANCE_HOURS})`,
    );
  noteDefinitions(builder, layout, options);
}
