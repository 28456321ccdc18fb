import { groups, least, max } from 'd3-array';
import { getMetricFormatter } from '../../../evaluation/report/metrics.ts';
import {
  formatCount,
  formatExactPercent,
  formatInteger,
  formatName,
  formatOneDecimal,
  formatPercent,
  formatPercentagePoints,
} from '../../../rendering/format.ts';
import { type Content, html, renderDetails, renderNote } from '../../../rendering/html.ts';
import { type Finding, filterRows, listDistinct, type SectionLoader } from '../../../rendering/section.ts';
import { renderEstimate, renderTable } from '../../../rendering/table.ts';
import {
  deploymentCalibrationTable,
  deploymentHoldoutTable,
  deploymentIntervalsTable,
  deploymentNotesTable,
} from '../tables.ts';
import {
  type ArmMetric,
  getMitigationLabel,
  renderCalibrationFigure,
  renderMitigationFigure,
  renderOutcomeFigure,
  renderRoundFigure,
  VIEWS,
} from './charts.ts';
import {
  getValidityView,
  listDegradationFindings,
  listFinalArms,
  listStalePredictionFindings,
  type ScenarioResults,
} from './findings.ts';
import { createMetricColumn, renderOutcomesTable } from './outcomes-table.ts';

function renderMitigationTable(scenarioResults: ScenarioResults): Content {
  const { rate, getAnchorId } = scenarioResults;
  const rows = listFinalArms(scenarioResults);
  return renderTable({
    id: getAnchorId('mitigations-table'),
    title: `The last model's true performance, with ${formatExactPercent(rate)} of true alerts averted`,
    caption: [
      `Intervals are over replicates, and differences are paired. The change in specificity is against a model that was never acted on, and “won back”
      is against no mitigation. Each model is at its own threshold, as in the paper, so read specificity together with sensitivity.`,
      listDistinct(rows, 'reason')
        .filter(Boolean)
        .map((reason) => ` Where undefined: ${reason}`),
    ],
    rows,
    columns: [
      { label: 'Mitigation', renderCell: ({ mitigation }) => getMitigationLabel(mitigation) },
      createMetricColumn(scenarioResults, 'specificity'),
      {
        label: 'Change',
        renderCell: (arm) =>
          renderEstimate(
            { value: arm.change, low: arm.change_low, high: arm.change_high },
            formatPercentagePoints,
          ),
      },
      {
        label: 'Won back',
        renderCell: (arm) =>
          arm.mitigation === 'none'
            ? '–'
            : renderEstimate(
                { value: arm.gain, low: arm.gain_low, high: arm.gain_high },
                formatPercentagePoints,
              ),
      },
      ...['sensitivity', 'auroc'].map((metric) => createMetricColumn(scenarioResults, metric)),
    ],
  });
}

const renderHoldoutTable = ({ holdouts, rate, getAnchorId }: ScenarioResults): Content =>
  renderTable({
    id: getAnchorId('holdout'),
    title: 'Sizing a holdout',
    caption:
      'Expected values at this rate. Power is the chance that comparing shown with withheld patients shows the model to work.',
    rows: filterRows(holdouts, { rate }),
    columns: [
      { label: 'Scores withheld', renderCell: ({ share }) => formatExactPercent(share) },
      { label: 'Expected patients', renderCell: ({ withheld }) => formatInteger(withheld) },
      {
        label: 'Expected outcomes not averted',
        renderCell: (row) => formatOneDecimal(row.outcomes_not_averted),
      },
      {
        label: 'Margin of the estimated rate',
        renderCell: ({ rate_margin }) => `±${formatPercent(rate_margin)}`,
      },
      { label: 'Power', renderCell: ({ power }) => formatPercent(power) },
    ],
  });

const INTERVAL_CAPTION = 'Bands are 95% intervals over replicates.';
const TRUE_EFFECT_CAPTION =
  'The true effect is judged on the outcomes that patients would have had untreated, which only a simulation knows.';

function renderMitigationFigures(scenarioResults: ScenarioResults): Content {
  const { finalRoundArms, calibrationBins, rate, getAnchorId } = scenarioResults;
  return [
    renderMitigationFigure({
      id: getAnchorId('mitigations'),
      title: 'The last model, by rate and mitigation',
      caption: `A mitigation works if its line stays level as more outcomes are averted. ${TRUE_EFFECT_CAPTION} ${INTERVAL_CAPTION}`,
      arms: finalRoundArms,
      metrics: ['predicted-observed', 'specificity', 'sensitivity'],
    }),
    renderMitigationTable(scenarioResults),
    renderDetails('Ranking, calibration and the size of a holdout', [
      renderMitigationFigure({
        id: getAnchorId('mitigations-ranking'),
        title: 'Ranking of the last model, by rate and mitigation',
        caption: `Higher is better. Ranking usually suffers less than the threshold and calibration do. ${INTERVAL_CAPTION}`,
        arms: finalRoundArms,
        metrics: ['auroc', 'auprc'],
      }),
      renderCalibrationFigure(getAnchorId('calibration'), filterRows(calibrationBins, { rate })),
      renderHoldoutTable(scenarioResults),
    ]),
  ];
}

function renderRetrainingFigures(scenarioResults: ScenarioResults): Content {
  const arms = filterRows(scenarioResults.arms, { mitigation: 'none' });
  return [
    renderOutcomesTable(scenarioResults),
    renderRoundFigure({
      id: scenarioResults.getAnchorId('specificity'),
      title: 'Specificity by round of retraining',
      caption: `Each round, the model is retrained on all data so far, with no mitigation. A line below the dashed one means more false
        alerts than if the model had never been acted on. ${TRUE_EFFECT_CAPTION} ${INTERVAL_CAPTION}`,
      arms,
      metrics: ['specificity'],
    }),
    renderDetails('Other measures by round', [
      renderRoundFigure({
        id: scenarioResults.getAnchorId('measures'),
        title: 'Other measures by round of retraining',
        caption: `Read as the figure above. ${INTERVAL_CAPTION}`,
        arms,
        metrics: ['auroc', 'auprc', 'sensitivity'],
      }),
      renderRoundFigure({
        id: scenarioResults.getAnchorId('inversions'),
        title: 'How the labels change',
        caption:
          'An inverted label is a recorded outcome that differs from the untreated one. These pile up in the training data.',
        arms,
        metrics: ['inversions', 'outcomes-averted', 'outcomes-caused'],
        views: [{ where: VIEWS[1].where }],
      }),
    ]),
    renderMitigationFigures(scenarioResults),
  ];
}

const renderConcurrentFigures = ({ arms, getAnchorId }: ScenarioResults): Content =>
  renderOutcomeFigure({
    id: getAnchorId('validity'),
    title: 'Predictions made invalid by acting on another model',
    caption: `Effective accuracy counts a prediction only if it is both right and still valid when it is used. ${INTERVAL_CAPTION}`,
    arms,
    metrics: ['invalid-share', 'effective-accuracy'],
    views: [{ where: getValidityView(arms) }],
  });

const SCENARIOS = {
  retraining: {
    title: 'Retraining after deployment',
    question: 'What happens once people act on it?',
    introduction:
      'When acting on an alert averts an outcome, the record says that a high-risk patient did well. A model retrained on such records learns the wrong lesson.',
    render: renderRetrainingFigures,
    listFindings: (scenarioResults: ScenarioResults) =>
      listDegradationFindings(
        scenarioResults,
        `a model retrained ${formatCount(scenarioResults.finalRoundArms[0].round - 1, 'time')}`,
      ),
  },
  'future-model': {
    title: 'A later model',
    question: 'What does acting on it do to a later model?',
    introduction:
      'A live model for one outcome also averts a linked one. A model that is later developed for the second is trained on those changed records.',
    render: (scenarioResults: ScenarioResults) => [
      renderOutcomesTable(scenarioResults),
      renderMitigationFigures(scenarioResults),
    ],
    listFindings: (scenarioResults: ScenarioResults) =>
      listDegradationFindings(
        scenarioResults,
        `a later model for ${formatName(scenarioResults.finalRoundArms[0].outcome)}`,
      ),
  },
  concurrent: {
    title: 'Several live models',
    question: 'Do live models invalidate each other?',
    introduction:
      'Acting on one model changes the patient, so the predictions that other models have already made no longer apply.',
    render: renderConcurrentFigures,
    listFindings: listStalePredictionFindings,
  },
};

/** Clamps the interval to the metric's range, which a t interval over few replicates can exceed. */
const clampInterval = (arm: ArmMetric): ArmMetric => ({
  ...arm,
  low: Math.max(0, arm.low),
  high:
    getMetricFormatter(arm.metric) === formatPercent || arm.metric.startsWith('au')
      ? Math.min(1, arm.high)
      : arm.high,
});

export const createScenarioSectionLoader =
  (scenario: keyof typeof SCENARIOS): SectionLoader =>
  async (results) => {
    const where = `scenario = '${scenario}'`;
    const allArms = (await results.readTable(deploymentIntervalsTable, where)).map(clampInterval);
    const notes = await results.readTable(deploymentNotesTable, where);
    if (allArms.length + notes.length === 0) return undefined;
    const bins = await results.readTable(deploymentCalibrationTable, where);
    const holdouts = await results.readTable(deploymentHoldoutTable, where);
    const resultsByLearner = groups(allArms, ({ model }) => model).map(
      ([model, arms], modelIndex): ScenarioResults => ({
        arms,
        finalRoundArms: filterRows(arms, { round: max(arms, ({ round }) => round) }),
        rate: least(listDistinct(arms, 'rate'), (rate) => (rate > 0 ? Math.abs(rate - 0.5) : 1)) ?? 0,
        calibrationBins: filterRows(bins, { model }),
        holdouts: filterRows(holdouts, { model }),
        getAnchorId: (name) =>
          results.getAnchorId(`${scenario}-${name}${modelIndex > 0 ? `-model-${modelIndex + 1}` : ''}`),
      }),
    );
    const { title, question, introduction, render, listFindings } = SCENARIOS[scenario];
    const skipFindings = filterRows(notes, { topic: 'skipped' }).map(
      (row): Finding => ({
        tone: 'neutral',
        weight: 1,
        text: `The scenario “${scenario}” was not run. ${row.note}`,
        evidenceId: results.getAnchorId(scenario),
      }),
    );
    // A finding quotes the nominal rate, which capacity and fatigue reduce.
    const caveats = ['ward', 'no-follow-up'].flatMap((topic) => filterRows(notes, { topic })[0]?.note ?? []);
    const scenarioFindings = resultsByLearner
      .flatMap(listFindings)
      .map((finding) =>
        caveats.length > 0 ? { ...finding, text: html`${finding.text} ${caveats.join(' ')}` } : finding,
      );
    const renderMethodNote = ({ arms }: ScenarioResults): Content =>
      html`<p>Simulated with <b>${arms[0].model}</b>, over ${formatCount(max(arms, ({ replicates }) => replicates) ?? 0, 'replicate')}.</p>`;
    return {
      id: scenario,
      title,
      question,
      findings: [...skipFindings, ...scenarioFindings],
      render: () => [
        html`<p>${introduction}</p>`,
        resultsByLearner.map((learnerResults) => [renderMethodNote(learnerResults), render(learnerResults)]),
        listDistinct(notes, 'note').map(renderNote),
      ],
    };
  };
