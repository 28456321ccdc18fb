// Findings about the deployment scenarios.
import { greatest, sum } from 'd3-array';
import { MISCALIBRATION_RATIO } from '../../../evaluation/report/findings.ts';
import {
  formatExactPercent,
  formatName,
  formatPatientCount,
  formatPercent,
} from '../../../rendering/format.ts';
import { html } from '../../../rendering/html.ts';
import type { Row } from '../../../rendering/results.ts';
import { type Finding, filterRows } from '../../../rendering/section.ts';
import type { deploymentCalibrationTable, deploymentHoldoutTable } from '../tables.ts';
import { type ArmMetric, VIEWS } from './charts.ts';

/** One scenario's results for one learner. */
export interface ScenarioResults {
  readonly arms: readonly ArmMetric[];
  readonly finalRoundArms: readonly ArmMetric[];
  /** The rate that findings and tables report: the positive rate nearest to 0.5. */
  readonly rate: number;
  readonly calibrationBins: readonly Row<typeof deploymentCalibrationTable>[];
  readonly holdouts: readonly Row<typeof deploymentHoldoutTable>[];
  getAnchorId(name: string): string;
}

/** Selects the final round's arms at `rate`, evaluated on untreated outcomes, prospectively if available. */
export function selectFinalArms({ finalRoundArms, rate }: ScenarioResults, metric: string): ArmMetric[] {
  const metricArms = filterRows(finalRoundArms, { rate, metric });
  const prospectiveArms = filterRows(metricArms, VIEWS[0].where);
  return prospectiveArms.length > 0 ? prospectiveArms : filterRows(metricArms, { truth: 'untreated' });
}

/** Returns one row for each arm of the final round, with `none` first. */
export const listFinalArms = (scenarioResults: ScenarioResults): ArmMetric[] =>
  selectFinalArms(scenarioResults, 'specificity').sort(
    (a, b) => Number(b.mitigation === 'none') - Number(a.mitigation === 'none'),
  );

/** Returns a count over the whole time that a model is live, or NaN if the results do not have `metric`. */
export function computeTotalCount(
  { finalRoundArms, rate }: ScenarioResults,
  mitigation: string,
  metric: string,
): number {
  const periodArms = filterRows(finalRoundArms, { rate, mitigation, metric, truth: 'untreated' });
  return periodArms.length > 0 ? sum(periodArms, ({ mean }) => mean) : Number.NaN;
}

const findFinalArm = (
  scenarioResults: ScenarioResults,
  metric: string,
  mitigation = 'none',
): ArmMetric | undefined => filterRows(selectFinalArms(scenarioResults, metric), { mitigation })[0];

const describeChange = ({ mean, change }: ArmMetric): string =>
  `from ${formatPercent(mean - change)} to ${formatPercent(mean)}`;

/** Describes what the unmitigated arm's alerts achieve, and how much of its change in specificity is a moved threshold. */
function describeUnmitigatedArm(scenarioResults: ScenarioResults): string {
  const [alertCount, avertedCount, causedCount] = [
    'alerts-raised',
    'outcomes-averted',
    'outcomes-caused',
  ].map((metric) => computeTotalCount(scenarioResults, 'none', metric));
  const [specificity, sensitivity, matchedSpecificity] = [
    'specificity',
    'sensitivity',
    'specificity-at-equal-sensitivity',
  ].map((metric) => findFinalArm(scenarioResults, metric));
  const harmText = causedCount > 0 ? `, and using the model causes ${formatPatientCount(causedCount)}` : '';
  const outcomes =
    alertCount > 0
      ? ` With no mitigation, ${formatPatientCount(alertCount)} alerts avert ${formatPatientCount(avertedCount)} outcomes${harmText}.`
      : '';
  if (!specificity || !sensitivity || !matchedSpecificity || !isLoss(specificity)) return outcomes;
  return `${outcomes} Specificity goes ${describeChange(specificity)} and sensitivity ${describeChange(sensitivity)}; at equal sensitivity, specificity goes ${describeChange(matchedSpecificity)}.`;
}

/** Validity hardly differs between periods, so the figure and its finding both use the first arm's view. */
export const getValidityView = ([{ period, truth }]: readonly ArmMetric[]): Partial<ArmMetric> => ({
  period,
  truth,
});

/** A smaller absolute loss is not reported as a concern. */
const MIN_REPORTED_LOSS = 0.01;

const isLoss = ({ change }: ArmMetric): boolean => change <= -MIN_REPORTED_LOSS;

/** Calibration is first, because moving the threshold can undo a loss in the other metrics. `sign` is the harmful direction. */
const DEGRADATION_CHECKS = [
  {
    metric: 'predicted-observed',
    effect: 'understates risk: the share of events that it predicts',
    sign: -1,
    isMaterial: ({ mean }: ArmMetric) => mean < 1 / MISCALIBRATION_RATIO,
  },
  {
    metric: 'predicted-observed',
    effect: 'overstates risk: the share of events that it predicts',
    sign: 1,
    isMaterial: ({ mean }: ArmMetric) => mean > MISCALIBRATION_RATIO,
  },
  { metric: 'specificity', effect: 'raises more false alerts: specificity', sign: -1, isMaterial: isLoss },
  { metric: 'sensitivity', effect: 'misses more events: sensitivity', sign: -1, isMaterial: isLoss },
];

export function listDegradationFindings(scenarioResults: ScenarioResults, subject: string): Finding[] {
  const evidenceId = scenarioResults.getAnchorId('outcomes-table');
  const condition = `If acting on alerts averts ${formatExactPercent(scenarioResults.rate)} of the outcomes that they warn of`;
  for (const { metric, effect, sign, isMaterial } of DEGRADATION_CHECKS) {
    const unmitigatedArm = findFinalArm(scenarioResults, metric);
    if (!unmitigatedArm || !isMaterial(unmitigatedArm)) continue;
    if (!(sign < 0 ? unmitigatedArm.change_high < 0 : unmitigatedArm.change_low > 0)) continue;
    // The ideal value of each metric is 1.
    const bestArm = greatest(
      selectFinalArms(scenarioResults, metric).filter(
        (arm) => (sign < 0 ? arm.gain_low > 0 : arm.gain_high < 0) && arm.mitigation !== 'never-retrained',
      ),
      ({ mean }) => -Math.abs(mean - 1),
    );
    const holdoutCost = bestArm
      ? computeTotalCount(scenarioResults, bestArm.mitigation, 'outcomes-not-averted')
      : 0;
    const holdoutNote =
      holdoutCost > 0
        ? `, and its holdout leaves ${formatPatientCount(holdoutCost)} outcomes not averted`
        : '';
    const mitigationNote =
      bestArm &&
      html` With the mitigation <b>${bestArm.mitigation}</b> it is ${formatPercent(bestArm.mean)}${holdoutNote}.`;
    return [
      {
        tone: 'doubtful',
        weight: 0.5 + Math.abs(unmitigatedArm.change),
        text: html`${condition}, ${subject} ${effect} ${sign < 0 ? 'falls' : 'rises'} ${describeChange(unmitigatedArm)}.${mitigationNote}${describeUnmitigatedArm(scenarioResults)}`,
        evidenceId,
        headline: 'acting on alerts would damage later models',
        action:
          'From the first day of use, log each score, whether it was shown and whether anyone acted. Do not train on later outcomes without correcting for that.',
      },
    ];
  }
  const unmitigatedArm = findFinalArm(scenarioResults, 'specificity');
  if (!unmitigatedArm) return [];
  if (Number.isNaN(unmitigatedArm.change)) {
    return [
      {
        tone: 'doubtful',
        weight: 0.5,
        text: `What acting on alerts does to ${subject} could not be simulated. ${unmitigatedArm.reason}`,
        evidenceId,
        headline: 'a scenario gave no answer',
        action: 'Simulate on more patients, or with fewer rounds.',
      },
    ];
  }
  const uncertaintyNote = isLoss(unmitigatedArm)
    ? ' More replicates or patients are needed to tell that from chance.'
    : '';
  const text = `${condition}, ${subject} has a specificity of ${formatPercent(unmitigatedArm.mean)}, against ${formatPercent(unmitigatedArm.mean - unmitigatedArm.change)} otherwise.${uncertaintyNote}${describeUnmitigatedArm(scenarioResults)}`;
  return [{ tone: 'neutral', weight: 0.5, text, evidenceId }];
}

export function listStalePredictionFindings({
  arms,
  finalRoundArms,
  rate,
  getAnchorId,
}: ScenarioResults): Finding[] {
  const worstArm = greatest(
    filterRows(finalRoundArms, {
      ...getValidityView(arms),
      rate,
      mitigation: 'none',
      metric: 'invalid-share',
    }),
    ({ mean }) => mean,
  );
  if (!worstArm || !(worstArm.mean >= MIN_REPORTED_LOSS)) return [];
  return [
    {
      tone: 'doubtful',
      weight: worstArm.mean,
      text: `If several models are live and ${formatExactPercent(worstArm.rate)} of predictions are acted on, ${formatPercent(worstArm.mean)} of those for ${formatName(worstArm.outcome)} are out of date when used.`,
      evidenceId: getAnchorId('validity'),
      headline: 'live models would invalidate each other',
      action: 'Where several models are live, rescore a patient after each action.',
    },
  ];
}
