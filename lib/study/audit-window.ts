// Restricts a cohort to the patients that an audit on a given date may evaluate.

import type { CohortBuilder } from '../cohort/builder.ts';
import { TRAINING_EXCLUSION } from '../cohort/censoring.ts';
import type { auditWindowTable } from '../cohort/tables.ts';
import { cohortPeriod } from '../cohort/tables.ts';
import type { CohortMetadata } from '../data-sources/data-source.ts';
import { InputError } from '../errors.ts';
import { MS_PER_HOUR } from '../io/times.ts';
import { queryRows, quoteLiteral } from '../storage/database.ts';
import type { InputPath } from '../storage/input-path.ts';
import type { TableRow } from '../storage/tables.ts';
import { DAY_MS, parseDaysToMilliseconds, type ReAuditOptions } from './re-audit-options.ts';

/** Identifies the failure that is reported as `data-stopped`. */
export const EMPTY_WINDOW_MESSAGE = 'No admission lies in the audit window';

const DEFAULT_WINDOW = '365d';
/** Ids are trusted if more than this fraction of those that match a training record are from the training period. */
const MIN_IN_PERIOD_FRACTION = 0.95;

export interface AuditWindow extends Pick<ReAuditOptions, 'window' | 'follow_up'> {
  /** Milliseconds since 1970. */
  readonly asOf: number;
  /** The results database of the run that trained the frozen models. */
  readonly training?: InputPath;
}

type WindowRow = TableRow<typeof auditWindowTable>;

async function excludeTrainingRecords(
  builder: CohortBuilder,
  trainingDatabase: InputPath,
  isGenerated: boolean,
  isDated: boolean,
): Promise<void> {
  if (!isGenerated && (await builder.countRows('records WHERE excluded IS NULL AND id IS NULL')) > 0) {
    throw new InputError(
      'A re-audit leaves out the records that trained its models, so records need ids that stay the same from ' +
        "one extract to the next. Name their column in the cohort's `id`, and train again.",
    );
  }
  await builder.database.run(`ATTACH ${quoteLiteral(trainingDatabase.location)} AS training (READ_ONLY)`);
  const trainingRowsSql = "training.predictions WHERE split <> 'test'";
  if ((await builder.countRows(trainingRowsSql)) === 0) {
    throw new InputError(
      'The frozen results do not say which records trained their models. In `re_audit.frozen`, name the run that trained them, not an earlier re-audit.',
    );
  }
  // A spreadsheet drops an id's leading zeros, or adds ".0".
  const normalizeIdSql = (id: string): string => `lower(regexp_replace(${id}, '^0+|\\.0$', '', 'g'))`;
  const isTrainingRecordSql = `${normalizeIdSql('coalesce(id, (record + 1)::VARCHAR)')} IN (SELECT ${normalizeIdSql('record')} FROM ${trainingRowsSql})`;
  const isInTrainingPeriodSql = `admitted <= (SELECT max(epoch_ms(last_admitted::TIMESTAMP)) FROM training.${cohortPeriod.name})`;
  const [matchCount, inPeriodCount] = [
    await builder.countRows(`records WHERE ${isTrainingRecordSql}`),
    await builder.countRows(`records WHERE ${isTrainingRecordSql} AND ${isInTrainingPeriodSql}`),
  ];
  // Some warehouses give each extract new ids, or number its rows afresh.
  if (isDated && inPeriodCount <= MIN_IN_PERIOD_FRACTION * matchCount)
    await builder.excludeRecordsIfAny(
      'Admitted in the training period, under ids that have changed since',
      isInTrainingPeriodSql,
    );
  else await builder.excludeRecords(TRAINING_EXCLUSION, isTrainingRecordSql);
  await builder.database.run('DETACH training');
}

/** Returns the bounds of the audited admissions, in milliseconds since 1970. */
export function getWindowBounds(
  { asOf, window, follow_up }: AuditWindow,
  horizonHours = 0,
): { windowStart: number; windowEnd: number } {
  const windowEnd = asOf - Math.max(parseDaysToMilliseconds(follow_up), horizonHours * MS_PER_HOUR);
  return { windowStart: windowEnd - parseDaysToMilliseconds(window ?? DEFAULT_WINDOW), windowEnd };
}

async function excludeByDate(
  builder: CohortBuilder,
  { outcome, horizon }: CohortMetadata,
  window: AuditWindow,
): Promise<WindowRow> {
  const { asOf } = window;
  const { windowStart, windowEnd } = getWindowBounds(window, horizon);
  const outcomesSql = `outcomes WHERE outcome = ${quoteLiteral(outcome)} AND occurred IN (0, 1)`;
  // Outcomes can stop arriving while admissions go on.
  const [{ idle }] = await queryRows<{ idle: number | null }>(
    builder.database,
    `SELECT greatest(${asOf} - max(admitted), ${windowEnd} - max(admitted) FILTER (record IN (SELECT record FROM ${outcomesSql}))) AS idle
     FROM records WHERE admitted < ${asOf}`,
  );
  await builder.excludeRecords(
    'Admitted outside the audit window',
    `admitted IS NULL OR admitted < ${windowStart} OR admitted >= ${asOf}`,
  );
  // Among recent admissions, early deaths are known sooner than survivals, so all of them are excluded.
  await builder.excludeRecords(
    'Admitted too recently for every outcome to be known',
    `admitted >= ${windowEnd}`,
  );
  const eventHourSql = `(SELECT min(hour) FROM ${outcomesSql} AND record = records.record AND occurred = 1)`;
  const outcomeHourSql = horizon === undefined ? `coalesce(${eventHourSql}, stay_hours)` : eventHourSql;
  await builder.excludeRecordsIfAny(
    'Outcome came after the audit date',
    `admitted + ${outcomeHourSql} * ${MS_PER_HOUR} > ${asOf}`,
  );
  const daysWithoutData = idle === null ? null : idle / DAY_MS;
  if ((await builder.countRows('records WHERE excluded IS NULL')) === 0) {
    const gapDescription =
      daysWithoutData === null
        ? 'has none before the audit date'
        : `has none from the last ${Math.floor(daysWithoutData)} days`;
    throw new InputError(
      `${EMPTY_WINDOW_MESSAGE}: the extract ${gapDescription}. Refresh it, or widen \`re_audit.window\`.`,
    );
  }
  return {
    admitted_from: new Date(windowStart).toISOString(),
    admitted_before: new Date(windowEnd).toISOString(),
    days_without_data: daysWithoutData,
  };
}

/** Applies the window's exclusions, which appear in the cohort flow, and returns its row of `audit_window`. */
export async function narrowToWindow(
  builder: CohortBuilder,
  metadata: CohortMetadata,
  window: AuditWindow,
  isGenerated: boolean,
): Promise<WindowRow> {
  let windowRow: WindowRow = { admitted_from: null, admitted_before: null, days_without_data: null };
  const isDated = metadata.timeOrder !== 'record-order';
  if (isDated) windowRow = await excludeByDate(builder, metadata, window);
  else if (window.window) {
    throw new InputError(
      "`re_audit.window` needs admission dates, and the cohort has none. Name their column in the cohort's `time`.",
    );
  } else builder.addNote('window', 'The extract has no dates, so this re-audit covers all of it.');
  if (window.training) await excludeTrainingRecords(builder, window.training, isGenerated, isDated);
  return windowRow;
}
