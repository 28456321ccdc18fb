// Handles the records of the table `follow_up` that were censored before the outcome's horizon.
import { mean, sum } from 'd3-array';
import { z } from 'zod';
import type { CohortBuilder } from '../../cohort/builder.ts';
import {
  assertEnoughFollowUp,
  type CensoringPredictor,
  censoringTopics,
  estimateCensoring,
  findFollowUpCutoff,
  type ObservedFollowUp,
  TRAINING_EXCLUSION,
} from '../../cohort/censoring.ts';
import { writeCensoring } from '../../cohort/censoring-file.ts';
import type { RecordSchema } from '../../cohort/records.ts';
import { scanColumns } from '../../storage/columns.ts';
import { queryRows } from '../../storage/database.ts';
import type { CohortMetadata } from '../data-source.ts';
import type { OutcomeOptions } from './outcomes.ts';
import { computeKaplanMeierRate } from './survival.ts';

export const censoringOption = z
  .enum(['weight', 'exclude'])
  .optional()
  .describe(
    'Whether the other records are weighted to represent those censored before the horizon. `exclude` inflates the event rate. Default: `weight`, or `exclude` under `protocol: paper`.',
  );

const formatPercent = (fraction: number): string => `${(100 * fraction).toFixed(1)}%`;

/** Returns the value of each SQL expression for each of the `size` rows of `from`, which have a `position` from 0. */
async function readColumns(
  { database }: CohortBuilder,
  from: string,
  size: number,
  expressions: readonly string[],
): Promise<Float64Array[]> {
  const columns = expressions.map(() => new Float64Array(size).fill(Number.NaN));
  const query = `SELECT position, ${expressions.map((sql) => `(${sql})::DOUBLE`)} FROM ${from}`;
  await scanColumns(database, query, ([positions, ...chunks]) => {
    for (const [column, values] of columns.entries())
      for (let index = 0; index < positions.length; index++) values[positions[index]] = chunks[column][index];
  });
  return columns;
}

/**
 * Creates the table `followed` of the remaining records that have a label or are censored. The cohort's records come
 * first, so that their `position` is their row. `entryCutoff` is an exclusive limit on `admitted`.
 */
async function readFollowUp(
  builder: CohortBuilder,
  horizon: number,
  hasEntryTimes: boolean,
  entryCutoff?: number,
): Promise<ObservedFollowUp & { labels: Float64Array; patients: Int32Array }> {
  await builder.database.run(`
    CREATE OR REPLACE TABLE followed AS
    SELECT record, admitted, least(time, ${horizon}) AS time, (time < ${horizon} AND event = 1) AS label,
      (time < ${horizon} AND event = 0 AND NOT competing) AS censored,
      (row_number() OVER (ORDER BY excluded IS NOT NULL, censored, record) - 1)::INTEGER AS position,
      dense_rank() OVER (ORDER BY patient, CASE WHEN patient IS NULL THEN record END) - 1 AS patient_number
    FROM follow_up JOIN records USING (record)
    WHERE (excluded IS NULL OR excluded = ${builder.exclusions.indexOf(TRAINING_EXCLUSION) + 1})
      AND ${entryCutoff === undefined ? 'true' : `admitted < ${entryCutoff}`} AND (time >= ${horizon} OR (time >= 0 AND event IS NOT NULL))`);
  const [times, censored, entryTimes, labels, patients] = await readColumns(
    builder,
    'followed',
    await builder.countRows('followed'),
    ['time', 'censored', 'admitted', 'label', 'patient_number'],
  );
  return {
    times,
    horizon,
    labels,
    isCensored: Uint8Array.from(censored),
    entryTimes: hasEntryTimes ? entryTimes : undefined,
    patients: Int32Array.from(patients),
  };
}

/** Yields each model input, and for a channel its last value in the window. Other columns may reveal the outcome. */
async function* readPredictors(
  builder: CohortBuilder,
  layout: RecordSchema,
  size: number,
): AsyncGenerator<CensoringPredictor> {
  const { from, values } = builder.staticFeatures;
  const queries = [
    ...layout.staticFeatures.map((variable, index) => ({
      variable,
      query: `SELECT record, ${values[index]} AS value FROM ${from}`,
    })),
    ...layout.channels.map((variable, index) => ({
      variable,
      query: `SELECT record, max([hour, value])[2] AS value FROM observations
        WHERE channel = ${index} AND hour BETWEEN 0 AND ${layout.hours} AND value IS NOT NULL GROUP BY record`,
    })),
  ];
  for (const { variable, query } of queries.filter(({ variable }) => variable.input)) {
    builder.executionContext.reportProgress?.(0.6);
    const [column] = await readColumns(builder, `followed JOIN (${query}) USING (record)`, size, ['value']);
    yield { name: variable.name, values: column, isCategorical: variable.categories !== undefined };
  }
}

/** Stores the weights of the records that will remain, and returns early if none is censored. */
async function weightRecords(
  builder: CohortBuilder,
  { layout, timeOrder }: Pick<CohortMetadata, 'layout' | 'timeOrder'>,
  outputDirectory: string,
  horizon: number,
  period: string,
): Promise<void> {
  let followUp = await readFollowUp(builder, horizon, timeOrder !== 'record-order');
  const lateEntryTime = findFollowUpCutoff(followUp, followUp.entryTimes);
  assertEnoughFollowUp(followUp, lateEntryTime, period);
  if (Number.isFinite(lateEntryTime)) {
    await builder.excludeRecords(
      `Started too late for ${period} of follow-up`,
      `admitted >= ${lateEntryTime}`,
    );
    followUp = await readFollowUp(builder, horizon, true, lateEntryTime);
  }
  const { labels, isCensored, patients } = followUp;
  if (!isCensored.includes(1)) return;
  const censoring = await estimateCensoring(followUp, readPredictors(builder, layout, labels.length));
  await writeCensoring(builder.database, outputDirectory, { ...censoring, patients });
  const eventRate =
    sum(censoring.weights, (weight, record) => weight * labels[record]) / sum(censoring.weights);
  const unweightedRate = mean(labels.filter((_, record) => !isCensored[record])) as number;
  builder.addNote(
    censoringTopics.weight,
    `The event rate before ${period} is ${formatPercent(eventRate)}. Records that were censored earlier have no label, so estimates and training ` +
      `weight the others by the inverse of their probability of being followed. Counts are not weighted, and give ${formatPercent(unweightedRate)}.`,
  );
}

/** Adds a note on the bias in the event rate that excluding the censored records causes. */
async function addExclusionNote(
  builder: CohortBuilder,
  horizon: number,
  period: string,
  censoredSql: string,
): Promise<void> {
  const includedSql = 'follow_up JOIN records USING (record) WHERE excluded IS NULL';
  // A record with a competing event stays in the risk set, which gives the cumulative incidence.
  const followUpSql = `SELECT event, CASE WHEN competing THEN ${horizon} ELSE time END AS time FROM ${includedSql}`;
  const estimate = await computeKaplanMeierRate(builder.database, followUpSql, horizon);
  const [{ rate }] = await queryRows<{ rate: number | null }>(
    builder.database,
    `SELECT avg((time < ${horizon} AND event = 1)::INTEGER) AS rate FROM ${includedSql} AND event IS NOT NULL AND NOT (${censoredSql})`,
  );
  if (rate === null) return;
  builder.addNote(
    censoringTopics.exclude,
    `The event rate before ${period} is ${formatPercent(rate)} in this cohort, and ${formatPercent(estimate)} by the Kaplan–Meier estimate, ` +
      'which also uses those who were censored. Excluding them inflates the rate, and so the risks that models learn.',
  );
}

/** Removes the censored records from the cohort. Unless `method` is `exclude`, the others get weights that represent them. */
export async function handleCensoring(
  builder: CohortBuilder,
  metadata: Pick<CohortMetadata, 'layout' | 'timeOrder'>,
  outputDirectory: string,
  { horizon = 0, time_unit }: OutcomeOptions,
  method: z.output<typeof censoringOption>,
): Promise<void> {
  const period = `${horizon} ${time_unit}`;
  const censoredSql = `event = 0 AND NOT competing AND time < ${horizon}`;
  if (
    (await builder.countRows(
      `follow_up JOIN records USING (record) WHERE excluded IS NULL AND ${censoredSql}`,
    )) > 0
  ) {
    if (method === 'exclude') await addExclusionNote(builder, horizon, period, censoredSql);
    else await weightRecords(builder, metadata, outputDirectory, horizon, period);
  }
  await builder.excludeRecords(
    `Censored before ${period}`,
    `record IN (SELECT record FROM follow_up WHERE ${censoredSql})`,
  );
}
