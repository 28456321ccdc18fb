// The eICU Collaborative Research Database, whose times are minutes from admission to the unit.
import { z } from 'zod';
import type { CohortBuilder } from '../../cohort/builder.ts';
import type { RecordSchema } from '../../cohort/records.ts';
import type { OpenFile } from '../../io/scan.ts';
import { quoteLiteral } from '../../storage/database.ts';
import { inputPathSchema } from '../../storage/input-path.ts';
import { defineDataSource } from '../data-source.ts';
import { type EventColumns, readEvents } from './events.ts';
import { loadBuiltInItems } from './items.ts';
import { findChannelIndex } from './record-schema.ts';
import {
  databaseKeys,
  finalizeStays,
  getDuplicateValueSql,
  getInputChannelSql,
  noteSkippedTables,
  selectStays,
  usesBenchmarkSelection,
} from './selection.ts';
import { loadTable, openTable } from './source-tables.ts';
import { addStayColumns } from './stays.ts';
import { createTablesOption, findSubstituteTables, findTable, findTables } from './table-files.ts';

const STAY_ID_COLUMN = 'patientunitstayid';

// Output labels differ between hospitals. Counts, running totals and mixed outputs are not urine volumes.
const URINE_LABEL_PATTERN =
  'urin|foley|void|urethra|nephrostomy|urostomy|suprapubic|(indwelling|straight|condom) cath';
const NON_VOLUME_LABEL_PATTERN = 'count|occur|number|# ?of|unmeasured|incontinen|total|24 ?h|stool|irrig';
const DIALYSIS_PATTERN = '\\|((hemo|peritoneal )?dialysis$|hemodialysis|peritoneal dialysis|C [AV] V H|SLED)';

interface EventTable {
  readonly offset: string;
  /** The column with the minute at which a result was last revised. */
  readonly reportedOffset?: string;
  readonly columns: readonly string[];
  /** Takes the SQL names of `columns`. If it is omitted, the table is in wide format: each column is an item. */
  getItemSql?(columns: string[]): Pick<EventColumns, 'code' | 'number'>;
}

const eventTables: Record<string, EventTable> = {
  nurseCharting: {
    offset: 'nursingchartoffset',
    columns: ['nursingchartcelltypevallabel', 'nursingchartcelltypevalname', 'nursingchartvalue'],
    // Names such as "Motor" are also used by other scales.
    getItemSql: ([label, name, number]) => ({
      code: `CASE WHEN ${name} = 'Value' THEN ${label}
        WHEN ${label} = 'Glasgow coma score' OR ${name} NOT IN ('Eyes', 'Motor', 'Verbal') THEN ${name} END`,
      // The item holds flows and percentages, and 21% is room air.
      number: `CASE WHEN ${name} = 'O2 L/%' AND TRY_CAST(${number} AS DOUBLE) = 21 THEN '0' ELSE ${number}::VARCHAR END`,
    }),
  },
  // In this table, "Respiratory Rate" is a ventilator setting.
  lab: {
    offset: 'labresultoffset',
    reportedOffset: 'labresultrevisedoffset',
    columns: ['labname', 'labresult'],
    getItemSql: ([name, number]) => ({ code: `nullif(${name}, 'Respiratory Rate')`, number }),
  },
  intakeOutput: {
    offset: 'intakeoutputoffset',
    columns: ['cellpath', 'celllabel', 'cellvaluenumeric'],
    getItemSql: ([path, label, number]) => ({
      code: `CASE WHEN contains(${path}, 'Output (ml)') AND regexp_matches(${label}, '${URINE_LABEL_PATTERN}', 'i')
        AND NOT regexp_matches(${label}, '${NON_VOLUME_LABEL_PATTERN}', 'i') THEN 'I&O|Urine' END`,
      number,
    }),
  },
  treatment: {
    offset: 'treatmentoffset',
    columns: ['treatmentstring'],
    getItemSql: ([path]) => ({
      code: `CASE WHEN NOT regexp_matches(${path}, '${DIALYSIS_PATTERN}') THEN NULL
        WHEN contains(${path}, 'chronic') THEN 'treatment|chronic dialysis' ELSE 'treatment|dialysis' END`,
      number: '1',
    }),
  },
  pastHistory: {
    offset: 'pasthistoryoffset',
    columns: ['pasthistorypath'],
    getItemSql: ([path]) => ({
      code: `CASE WHEN regexp_matches(${path}, '(hemo|peritoneal )dialysis') THEN 'treatment|chronic dialysis' END`,
      number: '1',
    }),
  },
  vitalPeriodic: {
    offset: 'observationoffset',
    columns: [
      'temperature',
      'sao2',
      'heartrate',
      'respiration',
      'systemicsystolic',
      'systemicdiastolic',
      'systemicmean',
    ],
  },
  vitalAperiodic: {
    offset: 'observationoffset',
    columns: ['noninvasivesystolic', 'noninvasivediastolic', 'noninvasivemean'],
  },
};

const monitorTables = ['vitalPeriodic', 'vitalAperiodic'];
/** Read if they are present. */
const dialysisTables = ['treatment', 'pastHistory'];

/** Lists the required tables. The monitor tables are read only if `nurseCharting` is disabled. */
const listEventTables = (usesNurseCharting: boolean): string[] =>
  Object.keys(eventTables).filter(
    (name) => !dialysisTables.includes(name) && !(usesNurseCharting && monitorTables.includes(name)),
  );

const optionsSchema = z.strictObject({
  format: z
    .literal('eicu')
    .describe('The tables of the eICU Collaborative Research Database, as downloaded.'),
  path: inputPathSchema.describe('The downloaded directory.'),
  tables: createTablesOption(['patient'], Object.keys(eventTables)),
  ...databaseKeys,
});
type Options = z.output<typeof optionsSchema>;

const findFiles = (options: Options): Promise<Record<string, string>> =>
  findTables(options, ['patient'], listEventTables(options.tables.nurseCharting !== false), dialysisTables);

async function readStays(builder: CohortBuilder, path: string, options: Options): Promise<void> {
  const declareColumns = (type: string, ...names: string[]): object =>
    Object.fromEntries(names.map((name) => [name, type]));
  const columns = {
    ...declareColumns(
      'BIGINT',
      STAY_ID_COLUMN,
      'patienthealthsystemstayid',
      'unitvisitnumber',
      'hospitaldischargeyear',
    ),
    ...declareColumns(
      'DOUBLE',
      'unitdischargeoffset',
      'hospitaldischargeoffset',
      'admissionheight',
      'admissionweight',
    ),
    ...declareColumns(
      'VARCHAR',
      'uniquepid',
      'age',
      'gender',
      'ethnicity',
      'unittype',
      'hospitaldischargestatus',
      'unitdischargestatus',
    ),
  };
  await loadTable(builder, 'patient', [path], columns, options);
  await addStayColumns(builder);
  await builder.database.run(`
    INSERT INTO records BY NAME
    SELECT row_number() OVER (ORDER BY hospitaldischargeyear, ${STAY_ID_COLUMN}) - 1 AS record, ${STAY_ID_COLUMN} AS id,
      uniquepid AS patient, patienthealthsystemstayid AS admission, unitvisitnumber AS visit, 0 AS entered,
      unitdischargeoffset / 60 AS stay_hours, gender AS sex, ethnicity, unittype AS care_unit,
      CASE age WHEN '> 89' THEN 90 ELSE TRY_CAST(age AS DOUBLE) END AS age,
      CASE WHEN 'Expired' IN (hospitaldischargestatus, unitdischargestatus) THEN 1
        WHEN hospitaldischargestatus = 'Alive' THEN 0 END AS died,
      CASE WHEN unitdischargestatus = 'Expired' THEN stay_hours WHEN died = 1 THEN hospitaldischargeoffset / 60
        WHEN died = 0 THEN 'infinity' END AS death_hour
    FROM patient`);
}

/** Converts a wide table to long format, with an `item` and a `reading` for each cell of `columns`. */
function unpivotColumns(file: OpenFile, columns: readonly string[]): OpenFile {
  const cells = columns.map((name) => `${file.getColumnSql(name)}::VARCHAR`);
  const getUnpivotSql = (rows: string): string =>
    `(SELECT *, unnest([${columns.map(quoteLiteral)}]) AS item, unnest([${cells}]) AS reading FROM ${rows})`;
  return { ...file, scan: (statement) => file.scan((rows) => statement(getUnpivotSql(rows))) };
}

async function readEventTable(
  builder: CohortBuilder,
  layout: RecordSchema,
  name: string,
  path: string,
  options: Options,
): Promise<void> {
  const { offset, reportedOffset, columns, getItemSql } = eventTables[name];
  const file = await openTable(builder, path, [STAY_ID_COLUMN, offset, ...columns], options);
  const getSecondSql = (column: string): string => `60 * TRY_CAST(${file.getColumnSql(column)} AS DOUBLE)`;
  await readEvents(builder, layout, name, getItemSql ? file : unpivotColumns(file, columns), {
    joinKey: ['id', file.getColumnSql(STAY_ID_COLUMN)],
    second: getSecondSql(offset),
    reportedSecond:
      options.extraction === 'corrected' && reportedOffset && file.header.hasColumn(reportedOffset)
        ? getSecondSql(reportedOffset)
        : undefined,
    ...(getItemSql?.(columns.map(file.getColumnSql)) ?? { code: 'item', number: 'reading' }),
  });
}

export const eicu = defineDataSource({
  version: 1,
  options: optionsSchema,

  listFiles: async (options) => Object.values(await findFiles(options)),

  async matchesPath(path) {
    const [patient, ...eventFiles] = await Promise.all(
      ['patient', ...Object.keys(eventTables)].map((name) => findTable(path, name)),
    );
    return patient !== undefined && eventFiles.some(Boolean);
  },

  async suggestOptions(path) {
    const { nurseCharting } = await findSubstituteTables(path, ['nurseCharting']);
    return { tables: await findSubstituteTables(path, listEventTables(nurseCharting !== false)) };
  },

  async loadTables(builder, options) {
    const { patient, ...events } = await findFiles(options);
    await readStays(builder, patient, options);
    const layout = await selectStays(builder, loadBuiltInItems('eicu', options.extraction), options, {
      'Older than 89, or age not known': 'age IS NULL OR age > 89',
      'Several ICU stays for one patient': getDuplicateValueSql('patient'),
      'Sex not known': "sex IS NULL OR sex NOT IN ('Female', 'Male')",
    });
    for (const [name, path] of Object.entries(events))
      await readEventTable(builder, layout, name, path, options);
    for (const attribute of ['height', 'weight']) {
      await builder.database.run(`
        INSERT INTO observations (record, channel, hour, value)
        SELECT record, ${findChannelIndex(layout, attribute)}, 0, admission${attribute}
        FROM records JOIN patient ON id = ${STAY_ID_COLUMN}::VARCHAR WHERE excluded IS NULL AND admission${attribute} IS NOT NULL`);
    }
    if (usesBenchmarkSelection(options)) {
      await builder.excludeRecords(
        'Measured in under 15 or over 200 hours',
        `record NOT IN (
          SELECT record FROM observations JOIN records USING (record)
          WHERE ${getInputChannelSql(layout)} AND hour BETWEEN 0 AND stay_hours
          GROUP BY record HAVING count(DISTINCT floor(hour)) BETWEEN 15 AND 200)`,
      );
    }
    const absentTables = options.outcome === 'aki' ? dialysisTables.filter((name) => !(name in events)) : [];
    noteSkippedTables(builder, {
      ...options.tables,
      ...Object.fromEntries(absentTables.map((name) => [name, false])),
    });
    if (options.outcome === 'five-day-death')
      builder.addNote(
        'follow-up',
        'eICU records no deaths after discharge, so a patient who left alive counts as a survivor.',
      );
    return finalizeStays(builder, layout, options, 'record-order');
  },
});
