// The table of baseline characteristics, by outcome.
import { sum } from 'd3-array';
import type { cohortCharacteristics, cohortHistograms, cohortVariables } from '../../cohort/tables.ts';
import {
  appendUnit,
  formatInteger,
  formatMeasurement,
  formatPercent,
  SUPPRESSED_LABEL,
} from '../../rendering/format.ts';
import type { Content } from '../../rendering/html.ts';
import type { Results, Row } from '../../rendering/results.ts';
import { filterRows } from '../../rendering/section.ts';
import { getGroupSuppressionMask, isSmallCount } from '../../rendering/small-counts.ts';
import { renderTable } from '../../rendering/table.ts';

type Bin = Row<typeof cohortHistograms>;
type Characteristic = Row<typeof cohortCharacteristics>;

/** A label, and a cell for each of `POPULATIONS`. */
type CharacteristicRow = readonly [label: string, ...cells: string[]];

const POPULATIONS = { all: 'All records', event: 'With the outcome', 'no-event': 'Without it' };

export const getBinCounts = ({ records, events, event_patients, non_event_patients }: Bin): number[] => [
  events,
  records - events,
  event_patients,
  non_event_patients,
];

function listCountRows(label: string, bins: readonly Bin[]): CharacteristicRow[] {
  const mask = getGroupSuppressionMask(bins.map(getBinCounts));
  const getPopulationCounts = ({ records, events }: Bin): number[] => [records, events, records - events];
  return bins.flatMap((bin, binIndex): CharacteristicRow[] => {
    if (mask[binIndex]) return [];
    const cells = getPopulationCounts(bin).map((count, population) => {
      const total = sum(bins, (other) => getPopulationCounts(other)[population]);
      return `${formatInteger(count)} (${formatPercent(total && count / total)})`;
    });
    return [[`${label}: ${bin.category || bin.low}`, ...cells]];
  });
}

function createQuartileRow(label: string, rows: readonly Characteristic[]): CharacteristicRow {
  const isSuppressed = rows.some(({ patients }) => isSmallCount(patients));
  const cells = Object.keys(POPULATIONS).map((population) => {
    const [{ median, q1, q3, measured }] = filterRows(rows, { population });
    if (measured === 0) return '–';
    return isSuppressed
      ? SUPPRESSED_LABEL
      : `${formatMeasurement(median)} (${formatMeasurement(q1)} to ${formatMeasurement(q3)})`;
  });
  return [label, ...cells];
}

/** `bins` omits the variables whose counts must not be shown. */
export function renderCharacteristicsTable(
  results: Results,
  variables: readonly Row<typeof cohortVariables>[],
  characteristics: readonly Characteristic[],
  bins: readonly Bin[],
): Content {
  const rows = variables.flatMap(({ variable, label, unit }): CharacteristicRow[] => {
    const [summaries, variableBins] = [
      filterRows(characteristics, { variable }),
      filterRows(bins, { variable }),
    ];
    const [{ mean = Number.NaN, measured = 0 } = {}] = filterRows(summaries, { population: 'all' });
    // Bins of width 1 hold whole numbers, and the mean shows that the last bin holds no larger value.
    const isBinary =
      variableBins.length === 2 &&
      variableBins[0].low === 0 &&
      variableBins[1].low === 1 &&
      Math.abs(mean * measured - variableBins[1].records) < 1e-6;
    if (isBinary || variableBins[0]?.category) return listCountRows(label, variableBins);
    return summaries.length > 0 ? [createQuartileRow(appendUnit(label, unit), summaries)] : [];
  });
  return renderTable({
    id: results.getAnchorId('baseline-characteristics'),
    title: 'Baseline characteristics',
    caption: `Medians with quartiles, or counts with percentages, among the records that have a value. A measurement over time is first averaged
      over the window. A category is left out if it would reveal a count of 1 to 10 patients.`,
    rows,
    columns: ['Variable', ...Object.values(POPULATIONS)].map((label, index) => ({
      label,
      renderCell: (row: CharacteristicRow) => row[index],
    })),
  });
}
