// Real episodes in stable patients, beside the real critical patients and the synthetic cases, and the search's result.
import { groups } from 'd3-array';
import {
  formatHeading,
  formatInteger,
  formatList,
  formatPatientFraction,
  formatPercent,
  SUPPRESSED_LABEL,
} from '../../../rendering/format.ts';
import { type Content, html, renderDetails } from '../../../rendering/html.ts';
import type { Results, Row } from '../../../rendering/results.ts';
import { type Finding, filterRows, listDistinct, type SectionLoader } from '../../../rendering/section.ts';
import {
  getGroupSuppressionMask,
  MAX_SMALL_COUNT,
  revealsSmallCount,
} from '../../../rendering/small-counts.ts';
import { renderEstimate, renderTable } from '../../../rendering/table.ts';
import { EPISODE_BANDS, type EpisodeDimension } from '../../../test-cases/episode-bands.ts';
import {
  criticalPatientsTable,
  curvesTable,
  episodeMetricsTable,
  responsivenessMetricsTable,
} from '../../../test-cases/tables.ts';
import { searchResultsTable } from '../tables.ts';

type MetricRow = Row<typeof responsivenessMetricsTable>;
type PatientsRow = Row<typeof criticalPatientsTable>;
/** Only these columns are read, because the others describe one patient. */
type SearchRow = Pick<Row<typeof searchResultsTable>, 'model' | 'scenario'> & {
  misses: number;
  searches: number;
};

/** A missing row looks like a suppressed one, so that the table does not show which small groups exist. */
const renderFraction = (row?: Pick<MetricRow, 'value' | 'lower' | 'upper'>): Content =>
  row
    ? renderEstimate({ value: row.value, low: row.lower, high: row.upper }, formatPercent)
    : SUPPRESSED_LABEL;

function renderPatientsFraction(row?: PatientsRow): Content {
  return row && revealsSmallCount(row.value, row.patients)
    ? formatPatientFraction(row.value, row.patients)
    : renderFraction(row);
}

/** Returns a function that renders one of `rows`, which partition a published result, unless it has few donors. */
function createDonorCellRenderer<Item extends Pick<MetricRow, 'value' | 'lower' | 'upper' | 'donors'>>(
  rows: readonly Item[],
): (row?: Item) => Content {
  const mask = getGroupSuppressionMask(rows.map(({ donors }) => [donors]));
  return (row) => (row && mask[rows.indexOf(row)] ? SUPPRESSED_LABEL : renderFraction(row));
}

function renderAttributeTable(
  results: Results,
  metrics: readonly MetricRow[],
  patients: readonly PatientsRow[],
  modelIndex: number,
): Content {
  const { model } = metrics[0];
  const findMetric = (suites: readonly string[], attribute: string): MetricRow | undefined =>
    filterRows(metrics, { attribute }).find(({ suite }) => suites.includes(suite));
  const attributeMetrics = metrics.filter(
    ({ suite, attribute }) => attribute !== 'all' && ['transplant', 'single', 'laboratory'].includes(suite),
  );
  const episodeRows = filterRows(attributeMetrics, { suite: 'transplant' });
  const renderEpisodes = createDonorCellRenderer(episodeRows);
  const renderOverallEpisodes = createDonorCellRenderer(
    filterRows(metrics, { suite: 'transplant', attribute: 'all' }),
  );
  const isAdvisory = (attribute: string): boolean =>
    filterRows(attributeMetrics, { attribute }).every(({ advisory }) => advisory);
  const table = renderTable({
    id: results.getAnchorId(`episodes-model-${modelIndex + 1}`),
    title: `Real and synthetic results by attribute: ${model}`,
    caption: `Intervals for real episodes resample both the stable patients and the donors. Real patients are unmodified and have no
      controls. Their first row includes attributes that the model does not read, but not the GCS, which sedation lowers. A laboratory
      value is “not counted” in that row if the training patients showed no excess risk at its limits. Results on few patients are hidden.`,
    rows: ['all', ...listDistinct(attributeMetrics, 'attribute')],
    columns: [
      {
        label: 'Critical in',
        renderCell: (attribute) =>
          attribute === 'all'
            ? 'Any attribute'
            : [formatHeading(attribute), isAdvisory(attribute) && ' (not counted)'],
      },
      {
        label: 'Real episodes caught',
        renderCell: (attribute) =>
          (attribute === 'all' ? renderOverallEpisodes : renderEpisodes)(
            findMetric(['transplant'], attribute),
          ),
      },
      {
        label: 'Real critical patients who alert',
        renderCell: (attribute) =>
          renderPatientsFraction(
            filterRows(patients, { model, attribute }).find(
              ({ zone }) => zone === 'all' || isAdvisory(attribute),
            ),
          ),
      },
      {
        label: 'Synthetic cases caught',
        renderCell: (attribute) => {
          const row =
            attribute === 'gcs-total'
              ? findMetric(['gcs'], 'all')
              : findMetric(attribute === 'all' ? ['synthetic'] : ['single', 'laboratory'], attribute);
          return row ? renderFraction(row) : '–';
        },
      },
    ],
  });
  return modelIndex === 0 ? table : renderDetails(`The same table for ${model}`, table);
}

const BAND_CAPTIONS: Readonly<Record<EpisodeDimension, string>> = {
  duration: 'The hours from the first critical reading of the episode to the end of the window.',
  depth:
    'How far the value lies beyond its critical limit, against the distance from normal to that limit: up to 10% is marginal, and over 30% is deep.',
};

function renderBandTable(
  results: Results,
  dimension: EpisodeDimension,
  rows: readonly Row<typeof episodeMetricsTable>[],
): Content {
  return renderTable({
    id: results.getAnchorId(`episodes-by-${dimension}`),
    title: `Real episodes caught, by ${dimension}`,
    caption: BAND_CAPTIONS[dimension],
    rows: groups(filterRows(rows, { dimension }), ({ model }) => model),
    columns: [
      { label: 'Model', renderCell: ([model]) => model },
      ...EPISODE_BANDS[dimension].map(({ name: band }) => ({
        label: formatHeading(band).replace(/(\d)h$/, '$1 h'),
        renderCell: ([, modelRows]: [string, typeof rows]) =>
          createDonorCellRenderer(modelRows)(filterRows(modelRows, { band })[0]),
      })),
    ],
  });
}

interface RampRow {
  readonly model: string;
  readonly shape: string;
  readonly caught: number;
}

const renderRampTable = (results: Results, rows: readonly RampRow[]): Content =>
  renderTable({
    id: results.getAnchorId('ramps-by-shape'),
    title: 'For comparison: synthetic ramps caught, by shape',
    rows: listDistinct(rows, 'model'),
    columns: [
      { label: 'Model', renderCell: (model) => model },
      ...listDistinct(rows, 'shape').map((shape) => ({
        label: formatHeading(shape),
        renderCell: (model: string) => formatPercent(filterRows(rows, { model, shape })[0]?.caught),
      })),
    ],
  });

const SCENARIO_LABELS: Readonly<Record<string, string>> = {
  'one-attribute': 'One critical attribute',
  shock: 'Shock for 12 hours or more',
};

function renderSearchTable(results: Results, rows: readonly SearchRow[]): Content {
  return renderTable({
    id: results.getAnchorId('search'),
    title: 'Did a search find a critical patient who raises no alert?',
    caption: `A miss shows that such a patient can exist, and not how common they are. Finding none proves nothing. The examples derive
      from real patients, so they are only in results.duckdb, in search_misses and search_examples.`,
    rows: groups(rows, ({ model }) => model),
    columns: [
      { label: 'Model', renderCell: ([model]) => model },
      ...listDistinct(rows, 'scenario').map((scenario) => ({
        label: SCENARIO_LABELS[scenario],
        renderCell: ([, modelRows]: [string, readonly SearchRow[]]) => {
          const [row] = filterRows(modelRows, { scenario });
          if (!row) return '–';
          if (row.misses === 0) return 'no';
          return row.searches === 1
            ? 'yes'
            : `yes, in ${formatInteger(row.misses)} of ${formatInteger(row.searches)} instances`;
        },
      })),
    ],
  });
}

function listSearchFindings(results: Results, rows: readonly SearchRow[]): Finding[] {
  const models = listDistinct(
    filterRows(rows, { scenario: 'shock' }).filter(({ misses }) => misses > 0),
    'model',
  );
  if (models.length === 0) return [];
  const text = html`A search found a patient with 12 hours of shock who raises no alert from <b>${formatList(models)}</b>.`;
  return [
    {
      tone: 'doubtful',
      weight: 0.3,
      text,
      evidenceId: results.getAnchorId('search'),
      cases: { kind: 'search', model: models[0] },
      headline: 'a patient in shock can be missed',
    },
  ];
}

export const loadEpisodesSection: SectionLoader = async (results) => {
  const patients = await results.readTable(criticalPatientsTable);
  const searches = await results.queryTable<SearchRow>(
    searchResultsTable,
    `SELECT model, scenario, count(*) FILTER (missed)::INTEGER AS misses, count(*)::INTEGER AS searches FROM search_misses
     WHERE cohort = $cohort AND variant = $variant GROUP BY ALL ORDER BY ALL`,
  );
  if (patients.length + searches.length === 0) return undefined;
  const metrics = await results.readTable(
    responsivenessMetricsTable,
    "metric = 'critical-caught' AND zone = 'all' AND suite NOT IN ('all', 'observed')",
  );
  const bands = await results.readTable(
    episodeMetricsTable,
    "metric = 'critical-caught' AND attribute = 'all'",
  );
  const ramps = await results.queryTable<RampRow>(
    curvesTable,
    `SELECT model, shape, avg(caught) AS caught FROM responsiveness_curves
     WHERE cohort = $cohort AND variant = $variant AND suite = 'ramp' AND seeds > ${MAX_SMALL_COUNT} GROUP BY ALL ORDER BY ALL`,
  );
  return {
    id: 'episodes',
    title: 'Real episodes',
    question: 'Which real episodes does it miss?',
    answer:
      'The results are broken down by vital sign, depth and duration, beside the real critical patients who alert.',
    findings: listSearchFindings(results, searches),
    render: () => [
      html`<p>A patient is <i>critical</i> when the median of their last three readings lies in a critical zone. Stable patients were given
        the whole course of such a patient, the donor, with its own timing and noise. Their controls were given a real normal course.</p>`,
      groups(metrics, ({ model }) => model).map(([, modelMetrics], modelIndex) =>
        renderAttributeTable(results, modelMetrics, patients, modelIndex),
      ),
      renderBandTable(results, 'duration', bands),
      renderBandTable(results, 'depth', bands),
      renderRampTable(results, ramps),
      renderSearchTable(results, searches),
    ],
  };
};
