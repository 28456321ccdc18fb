import { groups, mean } from 'd3-array';
import { renderMeasuresTable } from '../../../evaluation/report/metrics.ts';
import { renderFigure } from '../../../rendering/figure.ts';
import {
  formatHeading,
  formatInteger,
  formatList,
  formatMeasurement,
  formatName,
  formatPatientCount,
  formatPatientFraction,
  formatPercent,
  SUPPRESSED_LABEL,
} from '../../../rendering/format.ts';
import { createGridPanel, getGridPanelsPerRow } from '../../../rendering/grids.ts';
import { type Content, html, renderDetails } from '../../../rendering/html.ts';
import type { Results, Row } from '../../../rendering/results.ts';
import { filterRows, listDistinct, type SectionLoader } from '../../../rendering/section.ts';
import {
  getFlowSuppressionMask,
  isSmallCount,
  suppressSmallCounts,
} from '../../../rendering/small-counts.ts';
import { renderTable } from '../../../rendering/table.ts';
import { describeResponsiveness } from '../../../test-cases/report/brief.ts';
import {
  listResponsivenessFindings,
  usesWholeTestSplit,
  type ZoneResult,
} from '../../../test-cases/report/findings.ts';
import { readResponsivenessMeasures } from '../../../test-cases/report/measures.ts';
import { MULTIPLE_BASE_RECORDS_FILTER, ZoneIndex } from '../../../test-cases/report/zones.ts';
import {
  baseRecordFlowTable,
  FEW_DONORS_REASON,
  notTestedTable,
  RECORDED_SCORES_REASON,
  responsivenessMetricsTable,
  verdictsTable,
} from '../../../test-cases/tables.ts';
import { distancesTable } from '../tables.ts';

type MetricRow = Row<typeof responsivenessMetricsTable>;

const SUITE_TITLES: Readonly<Record<string, string>> = {
  single: 'One attribute at a time',
  multi: 'Several attributes, and named conditions',
  gcs: 'Level of consciousness',
  ramp: 'Deterioration over time',
  laboratory: 'Laboratory values',
  gradient: 'Cases found by gradient ascent',
};

const getSuiteTitle = (suite: string): string =>
  Object.hasOwn(SUITE_TITLES, suite) ? SUITE_TITLES[suite] : formatHeading(suite);

async function readZoneResults(results: Results, metrics: readonly MetricRow[]): Promise<ZoneResult[]> {
  const verdicts = await results.readTable(verdictsTable);
  const zoneMetrics = metrics.filter(
    ({ suite, attribute, zone, donors }) =>
      ![suite, attribute, zone].includes('all') && !isSmallCount(donors),
  );
  const rowsByZone = groups(zoneMetrics, ({ model, suite, attribute, zone }) =>
    JSON.stringify([model, suite, attribute, zone]),
  );
  return rowsByZone.flatMap(([, zoneRows]) => {
    const { model, suite, attribute, zone } = zoneRows[0];
    const getValue = (metric: string): number => filterRows(zoneRows, { metric })[0]?.value ?? Number.NaN;
    const verdict = filterRows(verdicts, { model, suite, attribute, zone })[0]?.verdict ?? '';
    const fractions = {
      caught: getValue('critical-caught'),
      alerted: getValue('critical-alerted'),
      controls_alerted: getValue('controls-alerted'),
    };
    return Number.isNaN(fractions.caught)
      ? []
      : {
          model,
          suite,
          attribute,
          zone,
          ...fractions,
          risk_change: getValue('risk-change'),
          seeds: zoneRows[0].seeds,
          verdict,
          advisory: zoneRows[0].advisory,
        };
  });
}

/** A suite with more zones than this has one grid row per case family instead of per zone. */
const MAX_ZONE_ROWS = 24;

function renderZoneGrid(results: Results, zoneIndex: ZoneIndex, zones: readonly ZoneResult[]): Content {
  const models = listDistinct(zones, 'model');
  const getSuiteRank = (suite: string): number => (Object.keys(SUITE_TITLES).indexOf(suite) + 100) % 100;
  const suites = groups(zones, ({ suite }) => suite).sort(([a], [b]) => getSuiteRank(a) - getSuiteRank(b));
  const panels = suites.map(([suite, suiteZones]) => {
    const zoneGroups = groups(
      suiteZones,
      (row) => `${zoneIndex.formatLabel(row)}${row.advisory ? ' (not counted)' : ''}`,
    );
    const rows =
      zoneGroups.length > MAX_ZONE_ROWS && suite !== 'laboratory'
        ? groups(suiteZones, ({ attribute }) => formatHeading(attribute))
        : zoneGroups;
    return createGridPanel({
      title: getSuiteTitle(suite),
      rowLabels: rows.map(([label]) => label),
      columnLabels: models,
      getFraction: (rowIndex, columnIndex) =>
        mean(filterRows(rows[rowIndex][1], { model: models[columnIndex] }), ({ caught }) => caught),
      format: formatPercent,
      missingLabel: 'not tested',
    });
  });
  return renderFigure({
    id: results.getAnchorId('zone-grid'),
    title: 'Synthetic critical cases caught, by model and zone',
    caption: `Each cell is the share of cases in that zone on which the model alerts while staying quiet on the matched control.
      Darker blue is caught more; a pale cell means that the case did not alert, or that its control did too. A suite with many zones has a row for each family, with its zones weighted equally.`,
    panelsPerRow: getGridPanelsPerRow(models.length),
    panels,
    data: zones.map(({ seeds, ...shareableColumns }) => shareableColumns),
  });
}

function renderSupportTable(results: Results, zoneIndex: ZoneIndex): Content {
  const rows = listDistinct(zoneIndex.rows, 'attribute').flatMap((attribute) => {
    const zones = zoneIndex.listZones(attribute);
    const visibleCounts = suppressSmallCounts(zones.map((zone) => zone.patients));
    return zones.flatMap((zone, index) =>
      zone.critical ? { ...zone, hidden: visibleCounts[index] === null } : [],
    );
  });
  return renderTable({
    id: results.getAnchorId('zone-support'),
    title: 'What the training data says about each critical zone',
    caption: `Real training patients who ended the window in the zone. Where they are too few, or did no worse than others, a model
      could not have learnt the danger from this data: the gap is still a gap, but more training will not close it.`,
    rows,
    columns: [
      { label: 'Zone', renderCell: (row) => zoneIndex.formatLabel(row) },
      {
        label: 'Patients',
        renderCell: (row) => (row.hidden ? SUPPRESSED_LABEL : formatInteger(row.patients)),
      },
      {
        label: 'With the outcome',
        renderCell: (row) =>
          row.hidden
            ? SUPPRESSED_LABEL
            : row.patients
              ? formatPatientFraction(row.events / row.patients, row.patients)
              : '–',
      },
      { label: 'Support', isText: true, renderCell: ({ support }) => formatName(support) },
      {
        label: 'Source of the limits',
        isText: true,
        renderCell: ({ source }) => html`<small>${source}</small>`,
      },
    ],
  });
}

/** Renders how the base records were selected, and the distance of the cases from the training data. */
async function renderProvenanceTables(results: Results): Promise<Content> {
  const flow = await results.readTable(baseRecordFlowTable);
  const flowsBySource = groups(flow, ({ source }) => source);
  const mask = flowsBySource.flatMap(([, steps]) =>
    getFlowSuppressionMask(steps.map(({ records }) => [records])),
  );
  const distances = await results.readTable(
    distancesTable,
    `variable = 'all' AND ${MULTIPLE_BASE_RECORDS_FILTER}`,
  );
  return [
    renderTable({
      id: results.getAnchorId('seeds'),
      title: 'How the seed patients were chosen',
      rows: flow,
      columns: [
        {
          label: 'Criterion',
          renderCell: ({ source, criterion }) =>
            flowsBySource.length > 1 ? `${criterion} (from ${source})` : criterion,
        },
        {
          label: 'Records left',
          renderCell: (row) => (mask[flow.indexOf(row)] ? SUPPRESSED_LABEL : formatPatientCount(row.records)),
        },
      ],
    }),
    renderTable({
      id: results.getAnchorId('distances'),
      title: 'Distance of the cases from the training data',
      caption:
        'The Wasserstein distance, as a mean over variables. The further the cases, the less the model has seen anything like them.',
      rows: distances,
      columns: [
        { label: 'Cases', renderCell: ({ attribute }) => formatHeading(attribute) },
        { label: 'Suite', isText: true, renderCell: ({ suite }) => suite },
        { label: 'Raw (mixed units)', renderCell: ({ raw }) => formatMeasurement(raw) },
        { label: 'Standard deviations', renderCell: ({ standardised }) => formatMeasurement(standardised) },
      ],
    }),
  ];
}

function renderUntestedTable(results: Results, rows: readonly Row<typeof notTestedTable>[]): Content {
  return renderTable({
    id: results.getAnchorId('not-tested'),
    title: 'Not tested',
    caption: 'These were neither passed nor failed.',
    rows: groups(rows, ({ reason }) => reason),
    columns: [
      {
        label: 'Cases',
        renderCell: ([, reasonRows]) => formatList(listDistinct(reasonRows, 'attribute').map(formatName), 12),
      },
      {
        label: 'Models',
        isText: true,
        renderCell: ([, reasonRows]) => formatList(listDistinct(reasonRows, 'model')),
      },
      { label: 'Why', isText: true, renderCell: ([reason]) => reason },
    ],
  });
}

const OVERALL_METRICS = [
  'critical-caught',
  'critical-alerted',
  'controls-alerted',
  'critical-patients-alerted',
  'risk-rises',
  'risk-falls',
  'wrong-way-steps',
  'accuracy',
];

export const loadResponsivenessSection: SectionLoader = async (results) => {
  const metrics = await results.readTable(responsivenessMetricsTable, "suite <> 'observed'");
  const untested = await results.readTable(notTestedTable);
  const zones = await readZoneResults(results, metrics);
  if (zones.length + untested.length === 0) return undefined;
  const zoneIndex = await ZoneIndex.read(results);
  const testedModels = listDistinct([...zones, ...untested], 'model');
  const overallMeasures = (await readResponsivenessMeasures(results)).filter(({ model }) =>
    testedModels.includes(model),
  );
  const provenanceTables = await renderProvenanceTables(results);
  const baseRecordCounts = groups(
    filterRows(metrics, { suite: 'synthetic', metric: 'critical-caught' }).filter(({ seeds }) => seeds > 0),
    ({ seeds }) => formatPatientCount(seeds),
  );
  const baseRecordText = baseRecordCounts
    .map(([count, rows]) =>
      baseRecordCounts.length > 1 ? `${count} for ${formatList(listDistinct(rows, 'model'))}` : count,
    )
    .join('; ');
  const realEpisodeModels = listDistinct(
    filterRows(metrics, { suite: 'all', metric: 'critical-caught' }).filter(({ donors }) => donors > 0),
    'model',
  );
  const recordedModels = listDistinct(filterRows(untested, { reason: RECORDED_SCORES_REASON }), 'model');
  const hasOnlyRecordedScores = recordedModels.length === testedModels.length;
  const syntheticModels = testedModels.filter(
    (model) => ![...realEpisodeModels, ...recordedModels].includes(model),
  );
  const basisNotes = [
    realEpisodeModels.length > 0 &&
      `The figures of ${formatList(realEpisodeModels)} rest on real episodes, with attributes weighted equally; only wrong-way steps and accuracy come from synthetic cases. `,
    syntheticModels.length > 0 &&
      `The figures of ${formatList(syntheticModels)} rest on synthetic cases, with zones weighted equally. `,
  ];
  const overallTable = {
    id: results.getAnchorId('responsiveness-table'),
    title: 'Over all critical zones',
    caption: [
      basisNotes,
      !hasOnlyRecordedScores &&
        `Intervals resample seed patients and donors. “Risk rises” and “risk falls” compare each case with
      its control, since an abnormal value need not be fatal. A wrong-way step is one further from normal on which risk
      falls. Accuracy is the measure of Pias et al., which has no controls.`,
    ],
  };
  return {
    id: 'responsiveness',
    title: 'Responsiveness',
    question: 'Does it notice a deteriorating patient?',
    describeModel: (model) =>
      describeResponsiveness(
        filterRows(overallMeasures, { model }),
        realEpisodeModels.includes(model) ? 'transplanted' : 'simulated',
      ),
    findings: listResponsivenessFindings(
      results,
      zoneIndex,
      overallMeasures,
      zones.filter(({ advisory }) => !advisory),
      untested,
      realEpisodeModels,
    ),
    render: () => [
      hasOnlyRecordedScores
        ? html`<p>Recorded scores show how many real patients with a critical value raised an alert. They cannot show whether that value caused the alert.</p>`
        : html`<p>Healthy seed patients${baseRecordText && ` (${baseRecordText})`}
        were each given dangerous synthetic values, and stable patients were given other patients' real episodes. A case is <i>caught</i> only when it alerts and its
        control, the same patient with normal values, does not.${zones.some(({ attribute }) => usesWholeTestSplit(attribute)) && ' Grade was set in every test patient, whatever their outcome.'}</p>`,
      renderMeasuresTable(overallTable, overallMeasures, OVERALL_METRICS),
      renderZoneGrid(
        results,
        zoneIndex,
        zones.filter(({ suite }) => suite !== 'transplant'),
      ),
      // A list of the attributes with too few donors would show which small groups exist.
      renderUntestedTable(
        results,
        untested.filter(({ reason }) => reason !== FEW_DONORS_REASON),
      ),
      renderDetails('Zones, their support in the data, and the seed patients', [
        renderSupportTable(results, zoneIndex),
        provenanceTables,
      ]),
    ],
  };
};
