import * as Plot from '@observablehq/plot';
import { extent, groups, mean } from 'd3-array';
import { downsampleRows } from '../../../rendering/downsample.ts';
import { renderFigure } from '../../../rendering/figure.ts';
import {
  formatHeading,
  formatName,
  formatThreeDecimals,
  formatTwoDecimals,
} from '../../../rendering/format.ts';
import { createHeatmapPanel } from '../../../rendering/grids.ts';
import { type Content, html, renderDetails } from '../../../rendering/html.ts';
import { getFirstInstanceFilter, type Results, type Row } from '../../../rendering/results.ts';
import { filterRows, listDistinct, type SectionLoader, selectColumns } from '../../../rendering/section.ts';
import { renderTable } from '../../../rendering/table.ts';
import { MULTIPLE_BASE_RECORDS_FILTER, ZoneIndex } from '../../../test-cases/report/zones.ts';
import { neuronDifferencesTable, neuronMapTable } from '../tables.ts';

/** Samples of the cividis color scheme, which stays ordered under color vision deficiencies. */
const ACTIVATION_COLORS = ['#002051', '#2b446e', '#575c6e', '#7f7c75', '#a49d78', '#d5c164', '#fdea45'];
const MAX_UNITS = 32;

function renderActivationFigure(
  results: Results,
  zoneIndex: ZoneIndex,
  rows: readonly Row<typeof neuronMapTable>[],
  modelIndex: number,
): Content {
  const { model } = rows[0];
  const sweeps = groups(rows, ({ attribute }) => attribute).map(([, attributeRows]) =>
    downsampleRows(attributeRows, ({ value }) => value, 20),
  );
  const [low, high] = extent(rows, ({ activation }) => activation) as number[];
  const binWidth = (high - low) / ACTIVATION_COLORS.length || 1;
  const getColor = (activation: number): string =>
    ACTIVATION_COLORS[Math.min(ACTIVATION_COLORS.length - 1, Math.floor((activation - low) / binWidth))];
  const figure = renderFigure({
    id: results.getAnchorId(`neurons-model-${modelIndex + 1}`),
    title: `Neuron activation: ${model}`,
    caption: `Each row is one of the first ${MAX_UNITS} units of the last hidden layer, in the first instance. Colour is its activation
      (a sigmoid, from 0 to 1), and dashed lines are where the attribute turns critical. Rows that keep one colour across them
      mean that the change does not reach that layer.`,
    legend: ACTIVATION_COLORS.map((color, index) => ({
      color,
      shape: 'area',
      label: `from ${formatTwoDecimals(low + index * binWidth)}`,
    })),
    panelsPerRow: 3,
    panels: sweeps.map((attributeRows) =>
      createHeatmapPanel({
        x: zoneIndex.createAxis(attributeRows[0].attribute),
        y: { label: 'Unit' },
        cells: attributeRows.map(({ value, unit, activation }) => ({
          x: value,
          y: unit,
          color: getColor(activation),
        })),
        foregroundMarks: Plot.ruleX(
          zoneIndex.listCriticalBoundaries(
            attributeRows[0].attribute,
            extent(attributeRows, ({ value }) => value) as number[],
          ),
          { stroke: '#fff', strokeDasharray: '4 3' },
        ),
      }),
    ),
    data: selectColumns(sweeps.flat(), 'attribute', 'value', 'unit', 'activation'),
  });
  return modelIndex === 0 ? figure : renderDetails(`The same maps for ${model}`, figure);
}

export const loadNeuronsSection: SectionLoader = async (results) => {
  // Units do not correspond between instances, so they cannot be averaged.
  const activations = await results.readTable(
    neuronMapTable,
    `${getFirstInstanceFilter(neuronMapTable)} AND unit <= ${MAX_UNITS} AND ${MULTIPLE_BASE_RECORDS_FILTER}`,
  );
  if (activations.length === 0) return undefined;
  const differences = await results.readTable(neuronDifferencesTable, MULTIPLE_BASE_RECORDS_FILTER);
  const zoneIndex = await ZoneIndex.read(results);
  const renderDifferencesTable = (): Content =>
    renderTable({
      id: results.getAnchorId('neuron-differences'),
      title: 'Change in activation between zones (ΔNZA)',
      caption:
        'The mean over units and instances of the absolute difference between two zones. Near 0, the network treats them alike.',
      rows: groups(
        differences,
        (row) =>
          `${formatHeading(row.attribute)}: ${formatName(row.zone)} against ${formatName(row.other_zone)}`,
      ),
      columns: [
        { label: 'Zones', renderCell: ([label]) => label },
        ...listDistinct(differences, 'model').map((model) => ({
          label: model,
          renderCell: ([, zoneRows]: [string, typeof differences]) =>
            formatThreeDecimals(mean(filterRows(zoneRows, { model }), (row) => row.delta_nza)),
        })),
      ],
    });
  return {
    id: 'neurons',
    title: 'Inside the networks',
    question: 'Do the networks tell critical from normal values?',
    answer: 'The maps show which units change between zones. They describe a network, and are not graded.',
    render: () => [
      html`<p>Whether a dangerous value changes anything inside a network, even when its risk does not move.</p>`,
      groups(activations, ({ model }) => model).map(([, modelRows], modelIndex) =>
        renderActivationFigure(results, zoneIndex, modelRows, modelIndex),
      ),
      renderDetails('Differences between zones', renderDifferencesTable()),
    ],
  };
};
