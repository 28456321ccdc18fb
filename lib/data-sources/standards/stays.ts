// Turns the admissions, persons and ICU periods of a standard data model into records and their outcomes.
import type { CohortBuilder } from '../../cohort/builder.ts';
import { InputError } from '../../errors.ts';
import { FOLLOW_UP_HOURS } from '../icu/outcomes.ts';
import { addStayColumns } from '../icu/stays.ts';
import type { StandardOptions } from './options.ts';

export const DAY_SECONDS = 86_400;
export const THIRTY_DAY_HOURS = 720;
/** ICU periods that are at most this far apart are one stay with a transfer between beds or units. */
const MAX_TRANSFER_GAP_SECONDS = 60;
const YEAR_2100_SECONDS = Date.UTC(2100, 0, 1) / 1000;

const isMidnightSql = (time: string): string => `(${time} + utc_offset) % ${DAY_SECONDS} = 0`;

/** Whether most admissions start at midnight, which is how exports write a date without a time. */
export const hasDateOnlyAdmissions = async (builder: CohortBuilder): Promise<boolean> =>
  2 * (await builder.countRows(`admissions WHERE ${isMidnightSql('started')}`)) >
  (await builder.countRows('admissions WHERE started IS NOT NULL'));

async function applyWholeDays(builder: CohortBuilder, { whole_days }: StandardOptions): Promise<void> {
  const getDayEndSql = (condition: string): string => `ended = ended + ${DAY_SECONDS - 1} WHERE ${condition}`;
  await builder.database.run(
    `UPDATE admissions SET ${getDayEndSql(whole_days ? isMidnightSql('ended') : 'has_no_end_time')}`,
  );
  if (whole_days) {
    await builder.database.run(`UPDATE icu_periods SET ${getDayEndSql(`ended % ${DAY_SECONDS} = 0`)}`);
    builder.addNote(
      'whole-days',
      'A stay without times runs from the start of its first day to the end of its last.',
    );
  } else if (await hasDateOnlyAdmissions(builder)) {
    throw new InputError(
      'Most admissions have a date without a time of day (or 00:00), which decides what is in the window. Export the ' +
        'times, or set `whole_days: true` and a `window` of at least 24 to count hours from the start of the day of admission.',
    );
  }
}

/** Throws if most ICU periods start at midnight, which would date each transfer up to a day early. */
async function assertIcuStartTimes(builder: CohortBuilder): Promise<void> {
  const midnightCount = await builder.countRows(`icu_periods WHERE started % ${DAY_SECONDS} = 0`);
  if (2 * midnightCount > (await builder.countRows('icu_periods WHERE started IS NOT NULL')))
    throw new InputError(
      'Most ICU periods have a start date without a time of day (or 00:00), which dates each transfer up to a day early. ' +
        'Export the times, or set `whole_days: true` and a `window` of at least 24 to date each transfer to the start of its day.',
    );
}

/**
 * Creates `admission_outcomes`, with `died` and the patient's `death_time`. The discharge disposition decides, unless
 * it is missing or the death is at least a day before discharge. A date of death is an interval of one day.
 * `is_end_missing` marks a stay without `ended` whose patient has left, so that a later death is not this stay's.
 */
async function deriveDeaths({ database }: CohortBuilder): Promise<void> {
  await database.run(`
    CREATE TABLE admission_outcomes AS
    WITH joined AS (
      SELECT *, coalesce(has_no_death_time, death % ${DAY_SECONDS} = 0) AS is_death_date, death - if(is_death_date, utc_offset, 0) AS death_from,
        death_from + if(is_death_date, ${DAY_SECONDS - 1}, 0) AS death_to,
        ended IS NULL AND is_fatal IS NOT true
          AND coalesce(is_discharged OR NOT is_fatal OR started < max(started) OVER (PARTITION BY patient), false) AS is_end_missing
      FROM admissions LEFT JOIN persons USING (patient)
    ), decided AS (
      SELECT *, CASE WHEN is_fatal THEN true
          WHEN ended IS NULL THEN CASE WHEN death IS NOT NULL AND NOT is_end_missing THEN true END
          WHEN NOT is_fatal THEN coalesce(death_from <= ended - ${DAY_SECONDS}, false)
          WHEN death IS NOT NULL THEN death_from <= ended + if(${isMidnightSql('ended')}, ${DAY_SECONDS - 1}, 0)
          WHEN is_deceased IS NOT true OR started < max(started) OVER (PARTITION BY patient) THEN false END AS died,
        CASE WHEN died THEN if(is_death_date, least(ended, death_to), least(coalesce(death, ended), ended + ${DAY_SECONDS})) END AS hospital_death
      FROM joined
    )
    -- A death after discharge that has only a date is set to noon.
    SELECT *, CASE WHEN died THEN hospital_death
        ELSE coalesce(min(hospital_death) FILTER (death_to IS NULL OR death_to >= started) OVER (PARTITION BY patient),
          CASE WHEN death IS NOT NULL THEN greatest(ended, (death_from + death_to) / 2)
            WHEN ended IS NOT NULL AND is_deceased IS NOT true THEN 'infinity'::DOUBLE END) END AS death_time
    FROM decided`);
}

/** Creates `icu_stays` by merging the contiguous and overlapping `icu_periods` of each admission. */
async function mergeIcuPeriods({ database }: CohortBuilder): Promise<void> {
  await database.run(`
    CREATE TABLE icu_stays AS
    WITH linked AS (
      SELECT admission_id, period.started, coalesce(period.ended, admissions.ended, 'infinity') AS ended, period.care_unit
      FROM icu_periods AS period JOIN admissions USING (admission_id)
      UNION
      SELECT admissions.admission_id, period.started, coalesce(period.ended, admissions.ended, 'infinity'), period.care_unit
      FROM icu_periods AS period JOIN admissions USING (patient)
      WHERE period.admission_id IS NULL AND period.started < coalesce(admissions.ended, 'infinity')
        AND coalesce(period.ended, period.started + 1) > admissions.started
    ), flagged AS (
      SELECT *, coalesce(started > ${MAX_TRANSFER_GAP_SECONDS} + max(ended) OVER (
        PARTITION BY admission_id ORDER BY started, ended ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), true) AS is_new_stay
      FROM linked WHERE started IS NOT NULL
    )
    SELECT admission_id, stay_number, min(started) AS icu_started, max(ended) AS icu_ended,
      first(care_unit ORDER BY started, care_unit) AS icu_name
    FROM (SELECT *, sum(is_new_stay::INTEGER) OVER (PARTITION BY admission_id ORDER BY started) AS stay_number FROM flagged)
    GROUP BY admission_id, stay_number`);
}

/** Inserts `options.outcome` if it is one that `deriveOutcomes` does not derive. */
async function insertHospitalOutcome(
  { database }: CohortBuilder,
  { outcome }: StandardOptions,
): Promise<void> {
  if (outcome === 'thirty-day-death')
    await database.run(
      `INSERT INTO outcomes SELECT record, '${outcome}', (death_hour <= ${THIRTY_DAY_HOURS})::INTEGER, death_hour FROM records`,
    );
  if (outcome === 'icu-transfer-or-death')
    await database.run(`
      INSERT INTO outcomes
      SELECT record, '${outcome}', if(icu_started IS NULL, died, 1), least((icu_started - entered) / 3600, CASE WHEN died = 1 THEN death_hour END)
      FROM records LEFT JOIN icu_stays ON admission_id = id AND stay_number = 1`);
}

/**
 * Makes a death within a fixed period unknown for each stay whose period ends after the source's last admission,
 * discharge or death. Deaths are removed too, since keeping only them would raise the event rate.
 */
export async function deleteUnfollowedOutcomes(
  { database }: CohortBuilder,
  { outcome }: StandardOptions,
): Promise<void> {
  if (outcome !== 'five-day-death' && outcome !== 'thirty-day-death') return;
  const periodSeconds = 3600 * (outcome === 'five-day-death' ? FOLLOW_UP_HOURS : THIRTY_DAY_HOURS);
  await database.run(`
    DELETE FROM outcomes WHERE outcome = '${outcome}' AND record IN (
      SELECT record FROM records
      WHERE entered + ${periodSeconds} > (SELECT max(greatest(started, ended, death)) FROM admission_outcomes))`);
}

/** Fills `records` from the tables of `mappingTablesSql`. Returns whether their dates give an order. */
export async function createStayRecords(builder: CohortBuilder, options: StandardOptions): Promise<boolean> {
  const isIcu = options.stays === 'icu';
  const isIcuOutcome = options.outcome === 'icu-transfer-or-death';
  if (isIcu && isIcuOutcome)
    throw new InputError('`outcome: icu-transfer-or-death` needs `stays: hospital`.');
  await applyWholeDays(builder, options);
  await deriveDeaths(builder);
  await mergeIcuPeriods(builder);
  if ((isIcu || isIcuOutcome) && (await builder.countRows('icu_stays')) === 0)
    throw new InputError(
      `\`${isIcu ? 'stays: icu' : `outcome: ${options.outcome}`}\` needs ICU stays, and no admission has one. Supply visit_detail and set ` +
        "`icu_concepts` for OMOP, supply Location resources and set `icu_locations` for FHIR, or check CLIF's adt table.",
    );
  if ((isIcu || isIcuOutcome) && !options.whole_days) await assertIcuStartTimes(builder);
  const isShifted =
    options.shifted_dates ??
    (await builder.countRows(`admissions WHERE started >= ${YEAR_2100_SECONDS}`)) > 0;
  const staysSql = isIcu
    ? `SELECT *, admission_id || '-' || stay_number AS id, icu_started AS entered, icu_ended AS exited, icu_name AS unit_name
       FROM admission_outcomes JOIN icu_stays USING (admission_id)`
    : `SELECT *, admission_id AS id, started AS entered, coalesce(ended, hospital_death, 'infinity') AS exited, care_unit AS unit_name
       FROM admission_outcomes`;
  await addStayColumns(builder);
  await builder.database.run(`
    CREATE TABLE stays AS SELECT row_number() OVER (ORDER BY entered, id) - 1 AS record, * FROM (${staysSql});
    INSERT INTO records BY NAME
    SELECT record, id, patient, entered, entered AS visit, sex, ethnicity, unit_name AS care_unit,
      CASE WHEN patient IS NOT NULL THEN dense_rank() OVER (ORDER BY admission_id) END AS admission,
      (exited - entered) / 3600 AS stay_hours, died::INTEGER AS died, (death_time - entered) / 3600 AS death_hour,
      coalesce(age, (entered - birth) / (365.25 * ${DAY_SECONDS})) AS age, ${isShifted ? 'NULL' : '1000 * entered'} AS admitted
    FROM stays ORDER BY record`);
  const excludeStays = (label: string, condition: string): Promise<void> =>
    builder.excludeRecordsIfAny(label, `record IN (SELECT record FROM stays WHERE ${condition})`);
  await excludeStays(
    'Patient not in the source',
    'patient NOT IN (SELECT patient FROM persons WHERE patient IS NOT NULL)',
  );
  await excludeStays('Time of discharge not known', 'is_end_missing');
  await excludeStays('Ended before it started', 'exited < entered');
  await excludeStays('Death recorded before admission', 'death_to < started');
  if (!options.whole_days) await excludeStays('Time of admission not known', 'has_no_start_time');
  await insertHospitalOutcome(builder, options);
  return !isShifted;
}
