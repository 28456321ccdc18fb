import * as Plot from '@observablehq/plot';
import { groups } from 'd3-array';
import { searchResultsTable, trainingHistoryTable } from '../../learners/tables.ts';
import { createLinePanel } from '../../rendering/charts.ts';
import { downsampleRows } from '../../rendering/downsample.ts';
import { renderFigure } from '../../rendering/figure.ts';
import { formatInteger, formatThreeDecimals } from '../../rendering/format.ts';
import type { Content } from '../../rendering/html.ts';
import { getSeriesStyle } from '../../rendering/palette.ts';
import type { Results, Row } from '../../rendering/results.ts';
import type { SectionLoader } from '../../rendering/section.ts';
import { renderTable } from '../../rendering/table.ts';

const [TRAINING_STYLE, VALIDATION_STYLE] = [getSeriesStyle(0), getSeriesStyle(1)];

type Candidate = Row<typeof searchResultsTable>;

function renderSearchTable(results: Results, candidates: readonly Candidate[]): Content {
  const findChosen = (modelCandidates: readonly Candidate[]): Candidate | undefined =>
    modelCandidates.find(({ chosen }) => chosen);
  return renderTable({
    id: results.getAnchorId('search'),
    title: 'Settings chosen by search',
    caption:
      'By mean AUROC over folds of the training split. It flatters the winner a little, so judge a model by the test split.',
    rows: groups(candidates, ({ model }) => model),
    columns: [
      { label: 'Model', renderCell: ([model]) => model },
      {
        label: 'Chosen',
        isText: true,
        renderCell: ([, modelCandidates]) =>
          findChosen(modelCandidates)?.options.replace(/[{}"]/g, '').replace(/[:,]/g, '$& '),
      },
      { label: 'Candidates', renderCell: ([, modelCandidates]) => formatInteger(modelCandidates.length) },
      {
        label: 'AUROC',
        renderCell: ([, modelCandidates]) => formatThreeDecimals(findChosen(modelCandidates)?.auroc),
      },
    ],
  });
}

export const loadTrainingSection: SectionLoader = async (results) => {
  const history = await results.readTable(trainingHistoryTable);
  const candidates = await results.readTable(searchResultsTable);
  if (history.length + candidates.length === 0) return undefined;
  const histories = groups(history, ({ model }) => model).map(([, modelHistory]) =>
    downsampleRows(modelHistory, ({ epoch }) => epoch, 200),
  );
  const listLossPoints = (
    modelHistory: readonly Row<typeof trainingHistoryTable>[],
    column: 'train_loss' | 'validation_loss',
  ) => modelHistory.map((row) => ({ x: row.epoch, value: row[column] }));
  return {
    id: 'training',
    title: 'Training',
    question: 'How were the models trained?',
    answer:
      'Each model learned from the training patients, and its settings were chosen without the test patients.',
    render: () => [
      renderFigure({
        id: results.getAnchorId('loss'),
        title: 'Training and validation loss',
        caption: `Means over each network's instances; lower is better. Where validation loss rises while training loss
          falls, the network is learning its training patients by heart. Each instance keeps the weights of a ringed epoch.`,
        legend: [
          { label: 'training', ...TRAINING_STYLE },
          { label: 'validation', ...VALIDATION_STYLE },
          { label: 'epoch kept', color: '#000', shape: 'ring' },
        ],
        panelsPerRow: 3,
        panels: histories.map((modelHistory) =>
          createLinePanel({
            title: modelHistory[0].model,
            x: { label: 'Epoch', interval: 1, tickFormat: 'd' },
            y: { label: 'Loss (cross-entropy)' },
            lines: [
              { ...TRAINING_STYLE, points: listLossPoints(modelHistory, 'train_loss') },
              { ...VALIDATION_STYLE, points: listLossPoints(modelHistory, 'validation_loss') },
            ],
            foregroundMarks: Plot.dot(
              history.filter(({ model, chosen }) => chosen && model === modelHistory[0].model),
              { x: 'epoch', y: 'validation_loss', r: 4, stroke: '#000' },
            ),
          }),
        ),
        data: histories.flat(),
      }),
      renderSearchTable(results, candidates),
    ],
  };
};
