import { z } from 'zod';
import type { CohortBuilder } from '../../cohort/builder.ts';
import { InputError } from '../../errors.ts';
import { filterNamesByPatterns, type Header } from '../../io/header.ts';
import { getNumberSql } from '../../io/numbers.ts';
import { fileOptions } from '../../io/options.ts';
import { openFile } from '../../io/scan.ts';
import type { FileTable } from '../../io/table.ts';
import { requireReadableFiles } from '../../io/text-stream.ts';
import { withDatabase } from '../../storage/database.ts';
import { tablePathSchema } from '../../storage/input-path.ts';
import { cohortKeys, defineDataSource } from '../data-source.ts';
import { censoringOption } from '../tabular/censoring.ts';
import { getValueMatchSql, type OutcomeOptions } from '../tabular/outcomes.ts';
import {
  insertOutcomes,
  insertRecords,
  insertStaticFeatures,
  loadRecordFile,
  type RecordOptions,
  recordDroppedRows,
  validateDeclaredVariables,
} from '../tabular/record-file.ts';
import { columnNameSchema, variableKeys } from '../tabular/variables.ts';
import { cancerSite, registrySplit } from './options.ts';
import { BLANK, listDefaultFeatures, readSeerStaticFeatures, yearHeaderPattern } from './seer-fields.ts';

const seerOptions = z.strictObject({
  format: z
    .literal('seer')
    .describe('A case listing exported from SEER*Stat, or the open breast cancer extract.'),
  ...cohortKeys,
  split: registrySplit,
  path: tablePathSchema.describe('The exported file, with variable names in its first row.'),
  site: cancerSite.optional().describe('Keep only this site. Needed if the export has several.'),
  outcome: z
    .enum(['cancer-death', 'death'])
    .optional()
    .describe('Default: death from this cancer if the export says, and otherwise any death.'),
  horizon: z.int().min(1).default(60).describe('Deaths before this many months count.'),
  censoring: censoringOption,
  features: z
    .array(columnNameSchema)
    .min(1)
    .optional()
    .describe('The columns that models read. Default: those recognised as known at diagnosis.'),
  keep: variableKeys.keep,
  ...fileOptions,
});

export type SeerOptions = z.output<typeof seerOptions>;

const SURVIVAL_MONTHS_COLUMN = 'Survival months';
const UNKNOWN_MONTHS = [BLANK, 'Unknown', 999, 9999];
const findColumn = ({ columns }: Header, pattern: RegExp): string | undefined =>
  filterNamesByPatterns(columns, pattern)[0];

/** Numeric exports code a death in the vital status as 0, or 4 before 2018. */
const vitalStatus = { name: 'death', header: /^vital status/, event: ['Dead', 0, 4], no_event: ['Alive', 1] };

const statusColumns = [
  {
    name: 'cancer-death',
    header: /^seer cause specific death/,
    event: ['Dead (attributable to this cancer dx)', 1],
    no_event: 'others',
  },
  vitalStatus,
  { name: 'death', header: /^status$/, event: 'Dead', no_event: 'Alive' },
];

function resolveOutcomeOptions(header: Header, { outcome, horizon }: SeerOptions): OutcomeOptions {
  for (const { header: pattern, ...status } of statusColumns) {
    const column = findColumn(header, pattern);
    if (column && (outcome ?? status.name) === status.name)
      return { ...status, column, time: SURVIVAL_MONTHS_COLUMN, time_unit: 'months', horizon };
  }
  const requiredColumns = {
    'cancer-death': '"SEER cause-specific death classification"',
    death: '"Vital status recode"',
  };
  throw new InputError(
    `${header.fileName} does not say who died. Export it with ${outcome ? requiredColumns[outcome] : Object.values(requiredColumns).join(' or ')}.`,
  );
}

/** A site recode, as a label or a number; or an ICD-O-3 primary site, such as "C50.4-Upper-outer quadrant" or 504. */
function parseSite(text: string): string {
  const site = /^C?(\d\d)\.?\d(?!\d)/.exec(text.trim())?.[1] ?? text.trim();
  if (/^(breast|26000|50)$/i.test(site)) return 'breast';
  return /^(lung and bronchus|22030|34)$/i.test(site) ? 'lung' : site;
}

async function excludeOtherSites(
  builder: CohortBuilder,
  table: FileTable,
  name: string,
  site: SeerOptions['site'],
): Promise<void> {
  const column = table.getColumn(name);
  const cells = await column.countNonMissingValues();
  if (!site) {
    const sites = new Set(cells.map(({ text }) => parseSite(text)));
    if (sites.size < 2) return;
    if (cancerSite.options.some((supportedSite) => sites.has(supportedSite)))
      throw column.createError('the export holds several cancers. Set `site` to breast or lung.');
    return builder.addNote('site', 'The export holds cancers of several sites, which are pooled.');
  }
  const isSite = await column.createLookupSql(cells, (text) => Number(parseSite(text) === site));
  await builder.excludeRecords(
    `Not ${site} cancer`,
    `record NOT IN (SELECT row FROM ${table.from} WHERE ${isSite} = 1)`,
  );
}

/**
 * Excludes diagnosis years with less than `horizon` months of follow-up. After censored records are excluded, only
 * deaths would remain in those years, so the year would leak the outcome.
 */
async function excludeRecentYears(builder: CohortBuilder, table: FileTable, horizon: number): Promise<void> {
  const months = await getNumberSql(table.getColumn(SURVIVAL_MONTHS_COLUMN, UNKNOWN_MONTHS));
  const fullFollowUpSql = `records WHERE record IN (SELECT row FROM ${table.from} WHERE ${months} >= ${horizon})`;
  await builder.excludeRecordsIfAny(
    `Diagnosed too late for ${horizon} months of follow-up`,
    `admitted > (SELECT max(admitted) FROM ${fullFollowUpSql})`,
  );
}

/** Excludes the tumours for which SEER gives no cause-specific status, whether or not the patient died. */
async function excludeLaterTumors(
  builder: CohortBuilder,
  table: FileTable,
  statusColumn: string,
): Promise<void> {
  const isLaterTumor = await getValueMatchSql(table.getColumn(statusColumn), ['N/A not first tumor', 9]);
  await builder.excludeRecordsIfAny(
    "Not the patient's first tumour",
    `record IN (SELECT row FROM ${table.from} WHERE ${isLaterTumor})`,
  );
}

/** Returns SQL for a death from another cause, which the cause-specific `statusColumn` does not tell from survival. */
async function getOtherCauseDeathSql(
  table: FileTable,
  statusColumn: string,
  vitalStatusColumn: string | undefined,
): Promise<string> {
  if (!vitalStatusColumn)
    throw new InputError(
      `${table.file.header.fileName} does not tell a death from another cause from the end of follow-up. Export it with "Vital status recode".`,
    );
  const conditions = [
    await getValueMatchSql(table.getColumn(statusColumn), ['Alive or dead of other cause', 0]),
    await getValueMatchSql(table.getColumn(vitalStatusColumn), vitalStatus.event),
  ];
  return conditions.join(' AND ');
}

export const seer = defineDataSource({
  version: 1,
  options: seerOptions,

  listFiles: ({ path }) => requireReadableFiles(path.location),

  matchesPath: (path) =>
    withDatabase({}, async (database) => {
      const { header } = await openFile(database, path, { required: [SURVIVAL_MONTHS_COLUMN] });
      return (
        statusColumns.some((status) => findColumn(header, status.header)) &&
        listDefaultFeatures(header).length > 3
      );
    }).catch(() => false),

  async loadTables(builder, options) {
    const { header } = await openFile(builder.database, options.path.location, options);
    if (!header.hasColumn(SURVIVAL_MONTHS_COLUMN)) {
      throw new InputError(
        `${header.fileName} has no column "${SURVIVAL_MONTHS_COLUMN}". Export a case listing with that variable, and with variable names in its first row.`,
      );
    }
    const features = options.features ?? listDefaultFeatures(header);
    const site =
      findColumn(header, /^site recode icd o 3/) ?? findColumn(header, /^primary site( labeled)?$/);
    const vitalStatusColumn = findColumn(header, vitalStatus.header);
    const recordOptions: RecordOptions = {
      ...options,
      patient: findColumn(header, /^patient id$/),
      time: findColumn(header, yearHeaderPattern),
      outcome: resolveOutcomeOptions(header, options),
      outcomes: {},
      columns: { [SURVIVAL_MONTHS_COLUMN]: { missing: UNKNOWN_MONTHS } },
    };
    validateDeclaredVariables(
      recordOptions,
      features.map((name) => ({ name, input: true })),
    );
    const retainedColumns = [...options.keep, ...listDefaultFeatures(header)];
    const table = await loadRecordFile(
      builder,
      options.path.location,
      recordOptions,
      [...new Set([...features, ...retainedColumns])],
      [site, vitalStatusColumn].filter((name) => name !== undefined),
    );
    const timing = await insertRecords(builder, table, recordOptions);
    if (site) await excludeOtherSites(builder, table, site, options.site);
    else if (options.site)
      builder.addNote('site', `The export names no site, so every case is taken for ${options.site} cancer.`);
    if (recordOptions.outcome.name === 'cancer-death')
      await excludeLaterTumors(builder, table, recordOptions.outcome.column);
    if (recordOptions.time) await excludeRecentYears(builder, table, options.horizon);
    const hasCompetingDeaths =
      recordOptions.outcome.name === 'cancer-death' && options.censoring !== 'exclude';
    const outcome = {
      ...recordOptions.outcome,
      competingSql: hasCompetingDeaths
        ? await getOtherCauseDeathSql(table, recordOptions.outcome.column, vitalStatusColumn)
        : undefined,
    };
    const metadata = await insertOutcomes(builder, table, { ...recordOptions, outcome }, timing);
    const staticFeatures = await insertStaticFeatures(
      builder,
      table,
      readSeerStaticFeatures(table, features, retainedColumns),
    );
    recordDroppedRows(builder, 'case listing', table);
    const unusedColumns = header.columns.filter(
      (name) => !retainedColumns.includes(name) && !features.includes(name),
    );
    builder.addNote(
      'features',
      `Models do not read these columns unless the study lists them under features: ${unusedColumns.join('; ')}.`,
    );
    builder.addNote(
      'outcome',
      metadata.outcome === 'death'
        ? `The outcome is death from any cause before ${options.horizon} months.`
        : `The outcome is death from this cancer before ${options.horizon} months. An earlier death from ${hasCompetingDeaths ? 'another cause is a non-event, and one from' : 'another or'} an unknown cause counts as censoring.`,
    );
    return { ...metadata, layout: { channels: [], staticFeatures, hours: 0 } };
  },
});
