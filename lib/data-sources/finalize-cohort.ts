// Converts the staging tables of any data source into a stored cohort.
import { sum } from 'd3-array';
import type { CohortBuilder } from '../cohort/builder.ts';
import { cleanValues } from '../cohort/clean.ts';
import { splitNames } from '../cohort/cohort.ts';
import { cohortSummaryFile, getCohortTablePath, writeCohortValues } from '../cohort/cohort-files.ts';
import { describeVariables } from '../cohort/describe.ts';
import { checkCohortSize, checkLimit } from '../cohort/limits.ts';
import { cohortDropped, cohortFlow, cohortNotes, cohortOutcomes, cohortPeriod } from '../cohort/tables.ts';
import { InputError } from '../errors.ts';
import { queryRows, quoteLiteral, writeParquet } from '../storage/database.ts';
import { type TableRow, writeTable } from '../storage/tables.ts';
import type { CohortMetadata } from './data-source.ts';

type FlowStep = TableRow<typeof cohortFlow> & { records: number; events: number };

const timeOrderNotes = {
  dates: undefined,
  years: 'The source gives only the year of each record, so records of one year have no order.',
  'estimated-dates':
    'Dates are shifted in the source, so the order of admissions is right only to about a year.',
  'record-order': 'The source gives no usable dates, so record order stands in for time.',
};

/** Creates the table `included` of the records that are not excluded, numbered by `row`. Returns the cohort flow. */
async function createIncludedTable(builder: CohortBuilder, outcome: string): Promise<FlowStep[]> {
  await builder.database.run(`
    CREATE TABLE record_labels AS
    SELECT record, occurred::UTINYINT AS label FROM outcomes WHERE outcome = ${quoteLiteral(outcome)} AND occurred IN (0, 1)`);
  await builder.excludeRecords('Outcome not known', 'record NOT IN (SELECT record FROM record_labels)');
  // Each window function sorts the records, which is unnecessary if every record is a separate patient.
  const hasPatients = (await builder.countRows('records WHERE patient IS NOT NULL')) > 0;
  const [firstRecordSql, patientSql, weightSql] = hasPatients
    ? [
        'CASE WHEN patient IS NULL THEN record ELSE min(record) OVER (PARTITION BY patient) END',
        '(dense_rank() OVER (ORDER BY first_record) - 1)::INTEGER',
        'if(patient IS NULL, 1, 1 / count(*) OVER (PARTITION BY patient, label))',
      ]
    : ['record', 'row', '1'];
  await builder.database.run(`
    CREATE TABLE included AS
    SELECT * EXCLUDE (first_record), ${patientSql} AS patient FROM (
      SELECT (row_number() OVER (ORDER BY record) - 1)::INTEGER AS row, record,
        coalesce(id, (record + 1)::VARCHAR) AS id, ${firstRecordSql} AS first_record,
        label, coalesce(admitted, record) AS admitted, nullif(stay_hours, 'infinity') AS stay_hours, split
      FROM records JOIN record_labels USING (record) WHERE excluded IS NULL)`);
  const groups = await queryRows<
    { excluded: number | null } & Record<'records' | 'events' | 'event_patients' | 'patients', number>
  >(
    builder.database,
    // Decimal sums do not depend on the order of the rows.
    `SELECT excluded, count(*) AS records, count(*) FILTER (label = 1) AS events,
       sum(weight)::DOUBLE AS patients, coalesce(sum(weight) FILTER (label = 1), 0)::DOUBLE AS event_patients
     FROM (SELECT excluded, label, (${weightSql})::DECIMAL(18, 9) AS weight
       FROM records LEFT JOIN record_labels USING (record))
     GROUP BY ALL ORDER BY excluded`,
  );
  return ['Records in the source', ...builder.exclusions].map((step, stepIndex) => {
    const remainingGroups = groups.filter(({ excluded }) => excluded === null || excluded > stepIndex);
    return {
      position: stepIndex,
      step,
      records: sum(remainingGroups, (group) => group.records),
      events: sum(remainingGroups, (group) => group.events),
      event_patients: sum(remainingGroups, (group) => group.event_patients),
      non_event_patients: sum(remainingGroups, (group) => group.patients - group.event_patients),
    };
  });
}

function assertBothClasses(flow: readonly FlowStep[], outcome: string): void {
  const { records, events } = flow[flow.length - 1];
  if (events > 0 && events < records) return;
  const stepLines = flow.map(
    (step) => `  ${step.step}: ${step.records} left, ${step.events} with the outcome`,
  );
  const cause =
    records === 0
      ? 'No record is left in the cohort'
      : `The outcome "${outcome}" has one class: ${events === 0 ? 'no' : 'every'} record has it`;
  throw new InputError(
    `${cause}. Check the cohort's "outcome" setting, or supply records both with and without the event.\n${stepLines.join('\n')}`,
  );
}

/** Writes the records and their outcomes, and returns the outcomes' names. */
async function storeRecords(
  { database }: CohortBuilder,
  outputDirectory: string,
  predictedOutcome: string,
): Promise<string[]> {
  const getListIndexSql = (names: readonly string[], column: string): string =>
    `(list_position([${names.map(quoteLiteral)}], ${column}) - 1)::INTEGER AS ${column}`;
  // Without `nullif`, DuckDB can declare `patient` as required, and `verify` would find other bytes for a stored cohort.
  await writeParquet(
    database,
    `SELECT row, id, nullif(patient, -1) AS patient, label, admitted, stay_hours, ${getListIndexSql(splitNames, 'split')}
     FROM included ORDER BY row`,
    getCohortTablePath(outputDirectory, 'records'),
  );
  const knownOutcomesSql = 'outcomes JOIN included USING (record) WHERE occurred IN (0, 1)';
  const outcomes = await queryRows<TableRow<typeof cohortOutcomes> & { outcome: string }>(
    database,
    `SELECT outcome, outcome = ${quoteLiteral(predictedOutcome)} AS predicted, count(*) AS records,
       count(*) FILTER (occurred = 1) AS events
     FROM ${knownOutcomesSql} GROUP BY ALL ORDER BY outcome`,
  );
  const names = outcomes.map(({ outcome }) => outcome);
  await writeParquet(
    database,
    `SELECT row, ${getListIndexSql(names, 'outcome')}, occurred, CASE WHEN occurred = 1 THEN hour END AS hour
     FROM ${knownOutcomesSql} ORDER BY ALL`,
    getCohortTablePath(outputDirectory, 'outcomes'),
  );
  await writeTable(outputDirectory, cohortOutcomes, outcomes);
  return names;
}

export async function finalizeCohort(
  builder: CohortBuilder,
  metadata: CohortMetadata,
  clean: boolean,
  outputDirectory: string,
): Promise<void> {
  const { layout, outcome, timeOrder } = metadata;
  const flow = await createIncludedTable(builder, outcome);
  const size = flow[flow.length - 1].records;
  checkCohortSize(layout, size);
  checkLimit('observations', await builder.countRows('observations'));
  await builder.checkUniqueIds();
  assertBothClasses(flow, outcome);
  const { database } = builder;
  const { values, counts } = await cleanValues(builder, { ...metadata, size, clean });
  await writeCohortValues(outputDirectory, values);
  const outcomes = await storeRecords(builder, outputDirectory, outcome);
  const observations = values.values.length;
  await cohortSummaryFile.write(outputDirectory, {
    layout,
    size,
    outcome,
    horizon: metadata.horizon,
    timeOrder,
    outcomes,
    observations,
    checks: builder.checks,
    raw: values.raw && { series: values.raw.rows.length, observations: values.raw.values.length },
  });

  const timeOrderNote = timeOrderNotes[timeOrder];
  if (timeOrderNote) builder.addNote('time-order', timeOrderNote);
  if (!clean)
    builder.addNote('cleaning', 'Range cleaning is off, so values that no patient could have are kept.');
  await describeVariables(database, outputDirectory, {
    layout,
    size,
    values,
    counts,
    limitCounts: builder.limitCounts,
  });
  const getIsoTimestampSql = (time: string): string =>
    `strftime(epoch_ms(${time}::BIGINT), '%Y-%m-%dT%H:%M:%S.%gZ')`;
  const period = await queryRows<TableRow<typeof cohortPeriod>>(
    database,
    `SELECT ${getIsoTimestampSql('min(admitted)')} AS first_admitted, ${getIsoTimestampSql('max(admitted)')} AS last_admitted
     FROM included HAVING ${timeOrder !== 'record-order'}`,
  );
  await writeTable(outputDirectory, cohortPeriod, period);
  await writeTable(outputDirectory, cohortFlow, flow);
  await writeTable(outputDirectory, cohortDropped, builder.dropped);
  await writeTable(outputDirectory, cohortNotes, builder.notes);
}
