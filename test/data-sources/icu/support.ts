import { cohortVariables } from '#lib/cohort/tables.ts';
import { findAttribute, toClinicalValue } from '#lib/cohort/variables.ts';
import { dataSources } from '#lib/data-sources/index.ts';
import { readTable } from '#lib/storage/tables.ts';
import { createTempDirectory } from '../../support/helpers.ts';

/** Formats `rows` as CSV with `header`. Row keys are lower-case column names; other columns are left empty. */
export function formatCsv(header, rows) {
  const quoteCell = (value = '') => (/[,"]/.test(value) ? `"${value}"` : value);
  const lines = rows.map((row) => header.split(',').map((name) => quoteCell(row[name.toLowerCase()])));
  return `${[header, ...lines].join('\n')}\n`;
}

/** The time that is `hours` after midnight on 1 March 2150. */
export const formatTimestamp = (hours) =>
  new Date(Date.UTC(2150, 2, 1) + Math.round(hours * 3600) * 1000)
    .toISOString()
    .slice(0, 19)
    .replace('T', ' ');

/** A record's measurements of an attribute, as [hour, clinical number to 3 decimals]. */
export function getMeasurements(cohort, id, attribute) {
  const { index, variable } = findAttribute(cohort.layout, attribute);
  const { hours, values } = cohort.batch([cohort.ids.indexOf(id)]).records[0].series[index];
  return Array.from(hours, (hour, valueIndex) => [
    hour,
    Number(toClinicalValue(variable, values[valueIndex]).toFixed(3)),
  ]);
}

/** Each record's outcome: its hour if it happened and is timed, true if untimed, false if not, null if unknown. */
export function getOutcomesById({ ids, outcomes }, name) {
  const { occurred, hour } = outcomes[name];
  const getOutcomeValue = (row) =>
    occurred[row] === 1 ? (Number.isNaN(hour[row]) ? true : hour[row]) : occurred[row] === 0 ? false : null;
  return Object.fromEntries(ids.map((id, row) => [id, getOutcomeValue(row)]));
}

export const readVariableCounts = async ({ directory }, name) =>
  (await readTable(directory, cohortVariables)).find(({ variable }) => variable === name);

export const listInputNames = ({ layout }) =>
  [...layout.channels, ...layout.staticFeatures].filter(({ input }) => input).map(({ name }) => name);

/** Lists the data sources whose `matchesPath` accepts a directory containing `files`. */
export async function listMatchingSources(files) {
  const directory = createTempDirectory(files);
  const matches = await Promise.all(
    dataSources.list().map((dataSource) => dataSource.matchesPath?.(directory)),
  );
  return dataSources.listNames().filter((_, index) => matches[index]);
}
