import * as Plot from '@observablehq/plot';
import { flatGroup, groups, sum } from 'd3-array';
import { censoringTopics } from '../../cohort/censoring.ts';
import {
  cohortCharacteristics,
  cohortDropped,
  cohortFlow,
  cohortHistograms,
  cohortNotes,
  cohortOutcomes,
  cohortVariables,
} from '../../cohort/tables.ts';
import { hasSmallClass } from '../../evaluation/patient-counts.ts';
import { subgroupPerformanceTable } from '../../evaluation/tables.ts';
import { createDotPanel, createPercentAxis, createXScale } from '../../rendering/charts.ts';
import { type Panel, renderFigure } from '../../rendering/figure.ts';
import {
  appendUnit,
  formatInteger,
  formatName,
  formatPatientCount,
  formatPatientFraction,
  SUPPRESSED_LABEL,
} from '../../rendering/format.ts';
import { type Content, renderDetails, renderNote } from '../../rendering/html.ts';
import { getSeriesStyle } from '../../rendering/palette.ts';
import { getRenderOptions } from '../../rendering/render-options.ts';
import type { Results, Row } from '../../rendering/results.ts';
import { filterRows, type SectionLoader } from '../../rendering/section.ts';
import {
  getFlowSuppressionMask,
  getGroupSuppressionMask,
  isSmallCount,
  MAX_SMALL_COUNT,
  mergeSmallBins,
} from '../../rendering/small-counts.ts';
import { renderTable } from '../../rendering/table.ts';
import { readVariantSettings } from '../folds.ts';
import { getBinCounts, renderCharacteristicsTable } from './characteristics.ts';

type Variable = Row<typeof cohortVariables>;
type RecordCounts = { readonly records: number; readonly events: number };

const getClassCounts = ({ records, events }: RecordCounts): number[] => [events, records - events];

function renderFlowTable(results: Results, flow: readonly Row<typeof cohortFlow>[]): Content {
  const eventMask = getFlowSuppressionMask(
    flow.map((step) => [step.records, ...getClassCounts(step), step.event_patients, step.non_event_patients]),
  );
  const recordMask = getFlowSuppressionMask(
    flow.map((step) => [step.records, step.event_patients + step.non_event_patients]),
  );
  const formatExcludedCount = (index: number): string => {
    const count = flow[index - 1].records - flow[index].records;
    return count > 0 && !isSmallCount(count) && (recordMask[index] || recordMask[index - 1])
      ? SUPPRESSED_LABEL
      : formatPatientCount(count);
  };
  return renderTable({
    id: results.getAnchorId('cohort-flow'),
    title: 'Cohort flow',
    caption: 'Each step after the first names the records that it leaves out.',
    rows: [...flow.keys()],
    columns: [
      { label: 'Step', renderCell: (index) => flow[index].step },
      { label: 'Left out', renderCell: (index) => (index === 0 ? '' : formatExcludedCount(index)) },
      {
        label: 'Records',
        renderCell: (index) => (recordMask[index] ? SUPPRESSED_LABEL : formatInteger(flow[index].records)),
      },
      {
        label: 'With the outcome',
        renderCell: (index) => (eventMask[index] ? SUPPRESSED_LABEL : formatInteger(flow[index].events)),
      },
    ],
  });
}

/** One histogram bar. The property names are the CSV export's columns. */
interface Bar {
  readonly variable: string;
  readonly outcome: string;
  readonly category?: string;
  readonly from?: number;
  readonly to?: number;
  readonly share: number;
}

const OUTCOME_LABELS = ['with the outcome', 'without it'];
const getOutcomeColor = (outcome: string): string =>
  getSeriesStyle(1 - OUTCOME_LABELS.indexOf(outcome)).color;
const MAX_CATEGORIES = 8;
const MAX_VARIABLES = 18;

function computeBars(variable: string, bins: readonly Row<typeof cohortHistograms>[]): Bar[] {
  const isCategorical = Number.isNaN(bins[0].low);
  const mask = getGroupSuppressionMask(bins.map(getBinCounts));
  const binGroups = isCategorical
    ? bins
        .flatMap((bin, index) => (mask[index] ? [] : [[bin]]))
        .sort(([a], [b]) => b.records - a.records)
        .slice(0, MAX_CATEGORIES)
    : mergeSmallBins(bins, getBinCounts);
  return OUTCOME_LABELS.flatMap((outcome, classIndex) =>
    binGroups.map((binGroup) => ({
      variable,
      outcome,
      ...(isCategorical
        ? { category: binGroup[0].category }
        : { from: binGroup[0].low, to: binGroup[binGroup.length - 1].high }),
      share:
        sum(binGroup, (bin) => getClassCounts(bin)[classIndex]) /
        sum(bins, (bin) => getClassCounts(bin)[classIndex]),
    })),
  );
}

function createDistributionPanel({ label, unit }: Variable, bars: readonly Bar[]): Panel {
  if (bars[0].category !== undefined) {
    const dots = bars.map(({ category = '', share, outcome }) => ({
      label: category,
      value: share,
      color: getOutcomeColor(outcome),
    }));
    return createDotPanel({ title: label, x: createPercentAxis('Share of records', { zero: true }), dots });
  }
  const getDensity = ({ share, from = 0, to = 0 }: Bar): number => share / (to - from);
  const marks = groups(bars, ({ outcome }) => outcome).map(([outcome, outcomeBars]) =>
    Plot.rectY(outcomeBars, {
      x1: 'from',
      x2: 'to',
      y2: getDensity,
      fill: getOutcomeColor(outcome),
      fillOpacity: 0.5,
    }),
  );
  const x = createXScale({ label: appendUnit(label, unit) });
  return { plot: { height: 130, marginTop: 8, marginLeft: 14, x, y: { axis: null }, marks } };
}

function renderDistributions(
  results: Results,
  variables: readonly Variable[],
  bins: readonly Row<typeof cohortHistograms>[],
): Content {
  const distributions = variables
    .toSorted((a, b) => Number(b.input) - Number(a.input))
    .map((variable) => ({ variable, variableBins: filterRows(bins, { variable: variable.variable }) }))
    .filter(({ variableBins }) => variableBins.length > 0)
    .map(({ variable, variableBins }) => ({ variable, bars: computeBars(variable.label, variableBins) }))
    // A single bin is uninformative, and would reveal the count of measured records, which may be suppressed.
    .filter(({ bars }) => bars.length > OUTCOME_LABELS.length)
    .slice(0, MAX_VARIABLES);
  return renderFigure({
    id: results.getAnchorId('distributions'),
    title: 'Attributes by outcome',
    caption: `Each record counts once, with its mean over the window. A bar's area is its share of the records with that
      outcome, so a gap between the two colours is something that a model can learn. Bins are joined until none holds
      1 to 10 patients; an attribute left with one bin is not drawn, nor is one that Subgroups counts over the whole cohort, and at most ${MAX_VARIABLES} are.`,
    legend: OUTCOME_LABELS.map((label) => ({ label, color: `${getOutcomeColor(label)}99`, shape: 'area' })),
    panelsPerRow: 3,
    panels: distributions.map(({ variable, bars }) => createDistributionPanel(variable, bars)),
    data: distributions.flatMap(({ bars }) => bars),
  });
}

const renderVariablesTable = (results: Results, rows: readonly Variable[]): Content =>
  renderTable({
    id: results.getAnchorId('variables'),
    title: 'Variables',
    caption:
      'Unreadable values and those before the window are dropped. For trained models, so are those beyond any plausible range, and borderline ones are moved into range.',
    rows,
    columns: [
      { label: 'Variable', renderCell: ({ label, unit }) => appendUnit(label, unit) },
      { label: 'Model input', isText: true, renderCell: ({ input }) => (input ? 'yes' : 'no') },
      {
        label: 'Records without it',
        renderCell: ({ missing, measured }) =>
          formatPatientFraction(missing / (missing + measured), missing + measured),
      },
      { label: 'Unreadable', renderCell: (row) => formatPatientCount(row.unreadable) },
      { label: 'Before the window', renderCell: (row) => formatPatientCount(row.before_window) },
      { label: 'Implausible', renderCell: (row) => formatPatientCount(row.out_of_range) },
      { label: 'Moved into range', renderCell: (row) => formatPatientCount(row.clamped) },
      { label: 'At a detection limit', renderCell: (row) => formatPatientCount(row.at_limit) },
    ],
  });

/** Returns a phrase with the cohort's name, size and outcome prevalence. */
export async function describeCohort(results: Results): Promise<string> {
  const [outcome] = await results.readTable(cohortOutcomes, 'predicted');
  if (!outcome) return results.scope.cohort;
  const { records, events } = outcome;
  // The fraction of uncensored records with the outcome overstates its rate, which the cohort's note gives.
  if ((await results.readTable(cohortNotes)).some(({ topic }) => topic === censoringTopics.weight))
    return `${results.scope.cohort}: ${formatPatientCount(records)} uncensored records, weighted for censoring of the outcome “${formatName(outcome.outcome)}”`;
  const lastStep = (await results.readTable(cohortFlow)).at(-1);
  const prevalence =
    lastStep && hasSmallClass(lastStep) && !hasSmallClass(outcome)
      ? `a ${SUPPRESSED_LABEL} fraction`
      : formatPatientFraction(events / records, records);
  return `${results.scope.cohort}: ${formatPatientCount(records)} records, ${prevalence} with the outcome “${formatName(outcome.outcome)}”`;
}

/**
 * Lists the groupings whose subgroups cover the whole cohort, as an independent model's do. A histogram of such a
 * variable has other bins, so its counts could differ from a subgroup's by a few patients.
 */
async function listWholeCohortGroupings(results: Results, recordCount: number): Promise<string[]> {
  if (getRenderOptions().isUnsuppressed) return [];
  // The folds partition the cohort, so a total less the other folds' subgroups would reveal one that a fold omits.
  if ('fold' in (await readVariantSettings(results))) {
    const foldRows = await results.queryTable<{ grouping: string }>(
      subgroupPerformanceTable,
      'SELECT DISTINCT "grouping", $variant FROM subgroup_performance WHERE cohort = $cohort',
    );
    return foldRows.map(({ grouping }) => grouping);
  }
  const rows = await results.readTable(subgroupPerformanceTable);
  return flatGroup(
    rows,
    ({ grouping }) => grouping,
    ({ model }) => model,
    ({ metric }) => metric,
  )
    .filter(([, , , subgroups]) => sum(subgroups, ({ records }) => records) >= recordCount - MAX_SMALL_COUNT)
    .map(([grouping]) => grouping);
}

export const loadCohortSection: SectionLoader = async (results) => {
  const flow = await results.readTable(cohortFlow);
  if (flow.length === 0) return undefined;
  const description = await describeCohort(results);
  const notes = await results.readTable(cohortNotes);
  const dropped = await results.readTable(cohortDropped);
  const variables = (await results.readTable(cohortVariables)).toSorted((a, b) => a.position - b.position);
  const bins = await results.readTable(cohortHistograms);
  const groupings = await listWholeCohortGroupings(results, flow[flow.length - 1].records);
  const plottedVariables = variables.filter(
    ({ variable, attribute }) => !groupings.includes(variable) && !groupings.includes(attribute),
  );
  const characteristics = await results.readTable(cohortCharacteristics);
  const plottedNames = new Set(plottedVariables.map(({ variable }) => variable));
  const plottedBins = bins.filter(({ variable }) => plottedNames.has(variable));
  const renderDroppedTable = (): Content =>
    renderTable({
      id: results.getAnchorId('dropped-rows'),
      title: 'Source rows that were not used',
      rows: dropped,
      columns: [
        { label: 'Source', renderCell: ({ source }) => source },
        { label: 'Reason', isText: true, renderCell: ({ reason }) => reason },
        { label: 'Rows', renderCell: ({ rows }) => formatPatientCount(rows) },
      ],
    });
  return {
    id: 'cohort',
    title: 'Cohort',
    question: 'Who are the patients?',
    answer: `${description}.`,
    findings: filterRows(notes, { topic: 'absent-inputs' }).map((row) => ({
      tone: 'doubtful',
      weight: 1,
      text: row.note,
      evidenceId: results.getAnchorId('cohort-flow'),
      headline: 'some inputs are absent',
      action:
        'If the cohort has those inputs under other names, give them the same names or attributes in both.',
    })),
    render: () => [
      notes.map((row) => renderNote(row.note)),
      renderFlowTable(results, flow),
      renderDistributions(results, plottedVariables, bins),
      renderDetails(
        'Baseline characteristics',
        renderCharacteristicsTable(results, variables, characteristics, plottedBins),
      ),
      renderDetails('Missing and dropped values', [
        renderVariablesTable(results, variables),
        renderDroppedTable(),
      ]),
    ],
  };
};
