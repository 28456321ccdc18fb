import { greatest, groups } from 'd3-array';
import { renderMeasuresTable } from '../../../evaluation/report/metrics.ts';
import { renderFigure } from '../../../rendering/figure.ts';
import {
  formatName,
  formatOneDecimal,
  formatPatientCount,
  formatPatientFraction,
  formatPercent,
  SUPPRESSED_LABEL,
} from '../../../rendering/format.ts';
import { createGridPanel, getGridPanelsPerRow } from '../../../rendering/grids.ts';
import { type Content, html, renderDetails } from '../../../rendering/html.ts';
import type { Measure } from '../../../rendering/measure.ts';
import type { Results, Row } from '../../../rendering/results.ts';
import {
  type BriefAnswers,
  type Finding,
  filterRows,
  listDistinct,
  type SectionLoader,
} from '../../../rendering/section.ts';
import { isSmallCount, revealsSmallCount } from '../../../rendering/small-counts.ts';
import { renderTable } from '../../../rendering/table.ts';
import { describeResponsiveness } from '../../../test-cases/report/brief.ts';
import { CONTROL_ALERT_FINDING } from '../../../test-cases/report/findings.ts';
import { readResponsivenessMeasures } from '../../../test-cases/report/measures.ts';
import { ZoneIndex } from '../../../test-cases/report/zones.ts';
import { observedTable } from '../tables.ts';

type ZoneRow = Row<typeof observedTable>;

const hasEnoughMatchedStays = ({ matched_stays }: ZoneRow): boolean =>
  matched_stays > 0 && !isSmallCount(matched_stays);

/** Returns NaN if the fraction would reveal a small count. */
function getAlertedFraction(row: ZoneRow): number {
  const fraction = row.alerted / row.episodes;
  return isSmallCount(row.stays) || revealsSmallCount(fraction, row.episodes) ? Number.NaN : fraction;
}

function renderZoneTable(
  results: Results,
  zoneIndex: ZoneIndex,
  rows: readonly ZoneRow[],
  modelIndex: number,
): Content {
  const formatMatchedFraction = (row: ZoneRow, count: number): string =>
    hasEnoughMatchedStays(row)
      ? formatPatientFraction(count / row.matched, row.matched)
      : row.matched > 0
        ? SUPPRESSED_LABEL
        : '–';
  const suppressIfSmall = (row: ZoneRow, text: string): string =>
    row.episodes === 0 ? '–' : isSmallCount(row.stays) ? SUPPRESSED_LABEL : text;
  const table = renderTable({
    id: results.getAnchorId(`observed-model-${modelIndex + 1}`),
    title: `Real episodes: ${rows[0].model}`,
    caption:
      'The last four columns are among episodes whose stay also has a normal stretch. A score that rises no more often than it does there is not reacting.',
    rows,
    columns: [
      { label: 'Zone', renderCell: (row) => zoneIndex.formatLabel(row) },
      {
        label: 'Episodes',
        renderCell: (row) => (isSmallCount(row.stays) ? SUPPRESSED_LABEL : formatPatientCount(row.episodes)),
      },
      {
        label: 'Alert followed',
        renderCell: (row) =>
          suppressIfSmall(row, formatPatientFraction(row.alerted / row.episodes, row.episodes)),
      },
      {
        label: 'Median hours to it',
        renderCell: (row) =>
          row.alerted > 0
            ? suppressIfSmall(
                row,
                isSmallCount(row.alerted) ? SUPPRESSED_LABEL : formatOneDecimal(row.median_hours),
              )
            : '–',
      },
      { label: 'Score rose', renderCell: (row) => formatMatchedFraction(row, row.rose) },
      { label: 'Rose when normal', renderCell: (row) => formatMatchedFraction(row, row.controls_rose) },
      { label: 'Alert when normal', renderCell: (row) => formatMatchedFraction(row, row.controls_alerted) },
      { label: 'Caught', renderCell: (row) => formatMatchedFraction(row, row.caught) },
    ],
  });
  return modelIndex === 0 ? table : renderDetails(`The same table for ${rows[0].model}`, table);
}

function listMissedEpisodeFindings(
  results: Results,
  zoneIndex: ZoneIndex,
  rows: readonly ZoneRow[],
): Finding[] {
  const getMissedFraction = ({ alerted, episodes }: ZoneRow): number => 1 - alerted / episodes;
  const worstZone = greatest(
    rows.filter((row) => !isSmallCount(row.stays) && getMissedFraction(row) > 0.5),
    getMissedFraction,
  );
  if (!worstZone) return [];
  const missedFractionText = formatPatientFraction(getMissedFraction(worstZone), worstZone.episodes);
  const range = zoneIndex.formatRange(worstZone) ?? `the zone “${formatName(worstZone.zone)}”`;
  return [
    {
      tone: 'doubtful',
      weight: getMissedFraction(worstZone) - 0.1,
      eventCount: worstZone.episodes,
      text: html`When a real patient's ${formatName(worstZone.attribute)} reached ${range}, <b>${worstZone.model}</b> stayed quiet ${missedFractionText === SUPPRESSED_LABEL ? 'most' : missedFractionText} of the time.`,
      evidenceId: results.getAnchorId('observed-grid'),
      headline: 'real critical episodes often raise no alert',
      action:
        'Keep bedside escalation rules for critical vitals: a quiet score does not mean a stable patient.',
    },
  ];
}

/** `measures` are one model's. The responsiveness section, if the study has one, replaces this answer. */
function describeObservedEpisodes(measures: readonly Measure[]): BriefAnswers {
  const fallback = { text: 'Too few real critical episodes could be compared with a normal period to tell.' };
  return { deterioration: fallback, ...describeResponsiveness(measures, 'observed') };
}

export const loadObservedSection: SectionLoader = async (results) => {
  const rows = await results.readTable(observedTable);
  if (rows.length === 0) return undefined;
  const pooledMeasures = await readResponsivenessMeasures(results, 'observed');
  const overallTable = {
    id: results.getAnchorId('observed-table'),
    title: 'Over the common critical zones',
    caption:
      'Zones in which 20 stays or more have a control are weighted equally, or all zones if none has. Intervals resample stays. A control is the normal stretch.',
  };
  const zoneIndex = await ZoneIndex.read(results);
  const models = listDistinct(rows, 'model');
  const zones = groups(rows, (row) => zoneIndex.formatLabel(row)).filter(([, zoneRows]) =>
    zoneRows.some(({ episodes }) => episodes > 0),
  );
  const getFraction = (rowIndex: number, columnIndex: number): number =>
    filterRows(zones[rowIndex][1], { model: models[columnIndex] }).map(getAlertedFraction)[0];
  const renderGrid = (): Content =>
    renderFigure({
      id: results.getAnchorId('observed-grid'),
      title: 'Real episodes that an alert followed',
      caption:
        'The share of episodes after which the score reached the threshold in time, silenced or not. Red is quiet and blue is alerting. A share that rests on 1 to 10 is hidden.',
      panelsPerRow: getGridPanelsPerRow(models.length),
      panels:
        zones.length > 0
          ? [
              createGridPanel({
                rowLabels: zones.map(([label]) => label),
                columnLabels: models,
                getFraction,
                format: formatPercent,
                missingLabel: SUPPRESSED_LABEL,
              }),
            ]
          : [],
      data: rows.map((row) => ({
        model: row.model,
        attribute: row.attribute,
        zone: row.zone,
        alert_followed: getAlertedFraction(row),
      })),
    });
  return {
    id: 'observed',
    title: 'Real critical episodes',
    question: 'Does it alert when a real patient turns critical?',
    describeModel: (model) => describeObservedEpisodes(filterRows(pooledMeasures, { model })),
    findings: [
      ...models.flatMap((model) =>
        listMissedEpisodeFindings(results, zoneIndex, filterRows(rows, { model })),
      ),
      ...filterRows(pooledMeasures, { metric: 'controls-alerted' })
        .filter(({ value }) => value > 0.5)
        .map(({ model, value }) => ({
          ...CONTROL_ALERT_FINDING,
          weight: value,
          text: html`<b>${model}</b> also alerts in most stretches when a real patient's vitals are normal, so its alerts say little.`,
          evidenceId: overallTable.id,
        })),
    ],
    render: () => [
      html`<p>These need no synthetic cases. Each time that a real patient's measurement entered a critical zone, the score that followed is
        compared with a normal stretch of the same stay. An episode is <i>caught</i> when an alert follows it and not that stretch.</p>`,
      renderMeasuresTable(overallTable, pooledMeasures, [
        'critical-caught',
        'critical-alerted',
        'controls-alerted',
      ]),
      renderGrid(),
      models.map((model, modelIndex) =>
        renderZoneTable(results, zoneIndex, filterRows(rows, { model }), modelIndex),
      ),
    ],
  };
};
