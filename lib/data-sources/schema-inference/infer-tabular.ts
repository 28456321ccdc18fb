// Infers a `table` or `events` cohort from a user's files.

import { groups, mean } from 'd3-array';
import { InputError } from '../../errors.ts';
import type { FileColumn } from '../../io/column.ts';
import { isDateLike } from '../../io/date-text.ts';
import {
  filterNamesByPatterns,
  normalizeColumnName,
  normalizeText,
  normalizeWords,
} from '../../io/header.ts';
import type { FileTable } from '../../io/table.ts';
import { parseTimeColumn } from '../../io/times.ts';
import { queryRows, quoteLiteral } from '../../storage/database.ts';
import { InputPath } from '../../storage/input-path.ts';
import { getEventStatusSql } from '../tabular/outcomes.ts';
import { patientIdPattern } from '../tabular/recurring-patients.ts';
import { hasTargetLeakage, type InferredOutcome, isLeakageColumnName } from './infer-outcome.ts';
import { inferScoreColumns } from './infer-scores.ts';
import { type InferredVariable, inferVariable } from './infer-variable.ts';
import { catchInputError, type InferredCohortConfig } from './inferred-config.ts';

const recordIdPattern =
  /^(encounter|stay|icustay|admission|hadm|visit|record|case|episode) ?(id|nbr|no|number|key)?$|^(id|csn)$/;
const rowNumberPattern = /^(rownames|row ?id|index|unnamed \d+|column 1)$/;
const resultTimePattern =
  /^(lab )?(store|stored|result|resulted|verified|verification|report|reported|release|released) ?(time|date|datetime|date time|dttm|dt|at|on|hours?|minutes?|offset)$|^(resulted|reported|released|issued|available( at)?)$/;
const MAX_CHANNEL_COUNT = 40;

/** Collects the inferred variables, and a comment for each omitted column. */
class VariableCollector {
  readonly variables: InferredVariable[] = [];
  readonly comments: string[] = [];

  get attributes(): [attribute: string, name: string][] {
    return this.variables.flatMap(({ variable: { attribute, name } }) =>
      attribute ? [[attribute, name] as [string, string]] : [],
    );
  }

  /** Infers a variable from `column`, or adds a comment with the reason to omit it. */
  async addColumn(
    column: FileColumn,
    context: Parameters<typeof inferVariable>[2],
    hasLeakage?: (variable: InferredVariable) => Promise<boolean>,
  ): Promise<void> {
    const { name } = column;
    const result = isLeakageColumnName(name)
      ? 'by its name, it is known only after the outcome'
      : await inferVariable(column, new Set(this.attributes.map(([attribute]) => attribute)), context);
    if (typeof result === 'string') this.comments.push(`Left out "${name}": ${result}`);
    else if (await hasLeakage?.(result))
      this.comments.push(`Left out "${name}": on its own it predicts the outcome almost perfectly`);
    else {
      this.variables.push(result);
      if (result.attributeWarning) this.comments.push(`No attribute assigned: ${result.attributeWarning}`);
    }
  }
}

/** The counts of a column's non-null values and of its distinct values, as fractions of all rows. */
interface Coverage {
  readonly nonNullFraction: number;
  readonly distinctFraction: number;
}

async function queryCoverage(table: FileTable, sql: string): Promise<Coverage> {
  const [coverage] = await queryRows<Coverage>(
    table.database,
    `SELECT count(${sql}) / count(*) AS nonNullFraction, count(DISTINCT ${sql}) / count(*) AS distinctFraction FROM ${table.from}`,
  );
  return coverage;
}

async function findFirstName(
  names: readonly string[],
  predicate: (name: string) => Promise<boolean>,
): Promise<string | undefined> {
  for (const name of names) if (await predicate(name)) return name;
  return undefined;
}

async function isDateColumn(column: FileColumn): Promise<boolean> {
  const [mostFrequent] = await column.countNonMissingValues('true', 5);
  return isDateLike(mostFrequent?.text ?? '') && (await parseTimeColumn(column)).kind === 'date';
}

/** Finds the columns with the record id, the patient id, the start and the end. Throws if their dates cannot be parsed. */
async function inferColumnRoles(
  table: FileTable,
): Promise<Partial<Record<'id' | 'patient' | 'time' | 'end', string>>> {
  const { columns } = table.file.header;
  const isUnique = async (name: string): Promise<boolean> =>
    (await queryCoverage(table, table.getColumn(name).sql)).distinctFraction === 1;
  const id = await findFirstName(
    filterNamesByPatterns(columns, recordIdPattern, patientIdPattern, /id$/),
    isUnique,
  );
  const patient = filterNamesByPatterns(columns, patientIdPattern).find((name) => name !== id);
  const hasDates = (name: string): Promise<boolean> => isDateColumn(table.getColumn(name));
  const startCandidates = filterNamesByPatterns(
    columns,
    /admi|start|intime|arriv|diagnos|index|surgery/,
    /^(date|time|timestamp|datetime)$/,
  ).filter((name) => !isLeakageColumnName(name) || normalizeWords(name) === 'time');
  const start = await findFirstName(startCandidates, hasDates);
  const end =
    start && (await findFirstName(filterNamesByPatterns(columns, /disch|outtime|^end\b/), hasDates));
  const isYear = async (name: string): Promise<boolean> =>
    (await table.getColumn(name).countNonMissingValues()).every(({ text }) => /^(19|20)\d\d$/.test(text));
  const time =
    start ??
    (await findFirstName(
      filterNamesByPatterns(columns, /^year$|year of (diagnosis|admission)|(diagnosis|admission) year/),
      isYear,
    ));
  return { id, patient, time, end };
}

/** Finds a date column that is filled only for records with the event. */
async function findEventDateColumn(table: FileTable, labels: Float64Array): Promise<string | undefined> {
  return findFirstName(table.file.header.columns, async (name) => {
    const column = await catchInputError(Promise.try(() => table.getColumn(name)));
    if (column instanceof InputError || !(await isDateColumn(column))) return false;
    const times = await table.queryNumbers((await parseTimeColumn(column)).sql);
    const getDatedFraction = (label: number): number =>
      mean(
        times.filter((_, row) => labels[row] === label),
        (time) => Number(!Number.isNaN(time)),
      ) ?? 0;
    return getDatedFraction(1) > 0.5 && getDatedFraction(0) === 0;
  });
}

async function inferStaticFeatures(
  table: FileTable,
  labels: Float64Array,
  usedColumns: readonly unknown[],
  collector: VariableCollector,
): Promise<void> {
  const { columns } = table.file.header;
  const hasLeakage = async ({ variable, sql }: InferredVariable): Promise<boolean> =>
    hasTargetLeakage(await table.queryNumbers(sql), !!variable.categories, labels);
  const isCancerCohort = filterNamesByPatterns(columns, /nodes?\b|^grade$/).length > 0;
  for (const name of columns.filter(
    (candidate) =>
      !usedColumns.some(
        (usedColumn) => normalizeColumnName(String(usedColumn)) === normalizeColumnName(candidate),
      ),
  )) {
    const column = await catchInputError(Promise.try(() => table.getColumn(name)));
    if (column instanceof InputError) collector.comments.push(`Left out: ${column.message}`);
    else if (filterNamesByPatterns([name], recordIdPattern, patientIdPattern, rowNumberPattern).length > 0)
      collector.comments.push(`Left out "${name}": it is an identifier`);
    else if ((await queryCoverage(table, column.sql)).nonNullFraction > 0) {
      await collector.addColumn(
        column,
        { implied: isCancerCohort && normalizeWords(name) === 'size' ? 'tumour-size' : undefined },
        hasLeakage,
      );
    }
  }
}

/** Infers the `measurements` entry for `table`. Returns undefined if it lacks the column `id` or a time column. */
async function inferMeasurementFile(
  table: FileTable,
  id: string,
  collector: VariableCollector,
): Promise<Record<string, unknown> | undefined> {
  const { columns } = table.file.header;
  const [resultTime] = filterNamesByPatterns(columns, resultTimePattern);
  const [time = resultTime] = filterNamesByPatterns(
    columns.filter((name) => name !== resultTime),
    /^(chart ?time|time|timestamp|datetime|date time|at|t)$/,
    /time|date|hour|minute|offset|measured|recorded|taken|collect|drawn|sampled|dttm/,
  );
  if (!table.hasColumn(id) || !time) return undefined;
  const otherColumns = columns.filter((name) => name !== time && name !== resultTime);
  const [value] = filterNamesByPatterns(
    otherColumns,
    /^(value|result|valuenum|numeric value|reading)$/,
    /value|result/,
  );
  const [variable] = filterNamesByPatterns(
    columns,
    /^(variable|parameter|measure(ment)?|vital|item|label|test|name|code)$/,
    /variable|parameter|item|label|test|name|code/,
  ).filter((name) => name !== value);
  const [unit] = filterNamesByPatterns(columns, /^(units?|uom|valueuom)$/);
  const time_unit = /min|offset/.test(normalizeWords(time))
    ? 'minutes'
    : /days?\b/.test(normalizeWords(time))
      ? 'days'
      : undefined;
  const file = {
    path: new InputPath(table.file.path),
    time,
    result_time: time === resultTime ? undefined : resultTime,
    time_unit,
  };
  // Throws for ambiguous dates now, while the user can still set `date_order`.
  await parseTimeColumn(table.getColumn(time));
  if (!value || !variable) {
    const channelColumns = otherColumns.filter(
      (name) =>
        normalizeColumnName(name) !== normalizeColumnName(id) &&
        filterNamesByPatterns([name], recordIdPattern, patientIdPattern, rowNumberPattern).length === 0,
    );
    for (const name of channelColumns) await collector.addColumn(table.getColumn(name), {});
    return file;
  }
  const variableColumn = table.getColumn(variable);
  const valueCounts = await variableColumn.countValues();
  const variableGroups = groups(valueCounts, ({ text }) => normalizeColumnName(text));
  for (const [, group] of variableGroups.slice(0, MAX_CHANNEL_COUNT)) {
    const source = {
      ...table,
      from: `(FROM ${table.from} WHERE ${variableColumn.textSql} IN (${group.map(({ text }) => quoteLiteral(text))}))`,
    };
    await collector.addColumn(table.getColumn(value).withSource(source, normalizeText(group[0].text)), {
      units: unit ? table.getColumn(unit).withSource(source) : undefined,
    });
  }
  if (variableGroups.length > MAX_CHANNEL_COUNT)
    collector.comments.push(
      `Left out the ${variableGroups.length - MAX_CHANNEL_COUNT} least often measured variables`,
    );
  return { ...file, variable, value, unit };
}

/** `recordTable` has the outcome. Each of `otherTables` that has its id column and a time column holds measurements. */
export async function inferTabularConfig(
  recordTable: FileTable,
  inferredOutcome: InferredOutcome,
  otherTables: readonly FileTable[],
): Promise<InferredCohortConfig> {
  const roles = await inferColumnRoles(recordTable);
  const collector = new VariableCollector();
  const files = [];
  const ignoredFiles = [];
  for (const table of otherTables) {
    const file = roles.id && (await inferMeasurementFile(table, roles.id, collector));
    const reason =
      roles.id && table.hasColumn(roles.id)
        ? 'it has no time column'
        : 'it has no record id in common with the outcomes';
    if (file) files.push(file);
    else ignoredFiles.push(`${table.file.header.fileName}: ${reason}`);
  }
  if (files.length > 0)
    roles.end ??= filterNamesByPatterns(
      recordTable.file.header.columns,
      /^(los|length of stay|stay) (hours|hrs|h)$/,
    )[0];
  const channels = collector.variables.map(({ variable }) => variable.name);
  const labels = await recordTable.queryNumbers(
    await getEventStatusSql(
      recordTable.getColumn(inferredOutcome.column, inferredOutcome.missing),
      inferredOutcome,
    ),
  );
  // Without the event's time, the measurements would leak an event that happens inside the window.
  const needsEventTime =
    files.length > 0 && roles.time && (await isDateColumn(recordTable.getColumn(roles.time)));
  const outcome = {
    ...inferredOutcome,
    time:
      inferredOutcome.time ?? (needsEventTime ? await findEventDateColumn(recordTable, labels) : undefined),
  };
  const usedColumns = [
    ...Object.values(roles),
    outcome.column,
    outcome.time,
    outcome.censoring_time,
    ...channels,
  ];
  const scoreColumns = await inferScoreColumns(recordTable, usedColumns);
  for (const { column } of scoreColumns)
    collector.comments.push(`Left out "${column}": it is a model's score`);
  await inferStaticFeatures(
    recordTable,
    labels,
    [...usedColumns, ...scoreColumns.map(({ column }) => column)],
    collector,
  );
  if (collector.variables.length + scoreColumns.length === 0) {
    throw new InputError(
      `No column of ${recordTable.file.header.fileName} can be used as a feature.\n${collector.comments.join('\n')}`,
    );
  }
  const { missing, ...predicted } = outcome;
  const columns = collector.variables
    .filter(({ settings }) => Object.keys(settings).length > 0)
    .map(({ variable, settings }) => [variable.name, settings]);
  if (missing) columns.push([outcome.column, { missing }]);
  return {
    settings: {
      format: files.length > 0 ? 'events' : 'table',
      path: new InputPath(recordTable.file.path),
      ...(files.length > 0 && { measurements: files.length > 1 ? files : files[0], window: 48 }),
      ...roles,
      outcome: predicted,
      features:
        collector.variables.length > 0 ? collector.variables.map(({ variable }) => variable.name) : undefined,
      attributes: Object.fromEntries(collector.attributes),
      ...(columns.length > 0 && { columns: Object.fromEntries(columns) }),
    },
    comments: {
      window: ["The hours of measurements that models see, from each record's start."],
      outcome: [
        `Check that \`event\` is the adverse outcome${outcome.horizon ? ', and that the unit and horizon are right' : ''}.`,
      ],
      features: ['Keep only what is known when the prediction is made.', ...collector.comments],
      attributes: [
        'The clinical meaning of each column, which test cases and range cleaning need.',
        'Unless `columns` gives a unit, each is assumed to be in its standard unit, such as °C, mg/dL, kg or mm.',
      ],
      columns: ['Check these inferred settings. A range such as 20-50 is mapped to its midpoint.'],
    },
    ignoredFiles,
    scoreColumns,
    hasTimeSeries: files.length > 0,
    attributes: collector.attributes.map(([attribute]) => attribute),
  };
}
