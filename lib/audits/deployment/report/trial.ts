// The retraining scenario, replayed on a randomised trial.
import { greatest, max } from 'd3-array';
import { getMetricFormatter, getMetricLabel } from '../../../evaluation/report/metrics.ts';
import {
  formatExactPercent,
  formatPatientCount,
  formatPercent,
  SUPPRESSED_LABEL,
} from '../../../rendering/format.ts';
import { type Content, html, renderNote } from '../../../rendering/html.ts';
import { type Finding, filterRows, listDistinct, type SectionLoader } from '../../../rendering/section.ts';
import { isSmallCount } from '../../../rendering/small-counts.ts';
import { type Estimate, renderEstimate, renderTable } from '../../../rendering/table.ts';
import { deploymentIntervalsTable, deploymentNotesTable } from '../tables.ts';
import { deploymentTrialTable } from '../trial/arms.ts';
import { type ArmMetric, getMitigationLabel } from './charts.ts';

const findMetric = (
  rows: readonly ArmMetric[],
  { mitigation, rate }: ArmMetric,
  metric: string,
  period: string,
): ArmMetric | undefined => filterRows(rows, { mitigation, rate, metric, period })[0];

/** Returns an effect and the ends of its interval, each a mean over replicates. */
function getEffect(rows: readonly ArmMetric[], arm: ArmMetric, name: string): Record<keyof Estimate, number> {
  const [value, low, high] = ['', '-low', '-high'].map(
    (suffix) => findMetric(rows, arm, name + suffix, 'current')?.mean ?? Number.NaN,
  );
  return { value, low, high };
}

function listTrialFindings(rows: readonly ArmMetric[], arm: ArmMetric, evidenceId: string): Finding[] {
  const { value, low, high } = getEffect(rows, arm, 'trial-effect');
  const calibration = findMetric(rows, arm, 'predicted-observed', 'prospective');
  if (Number.isNaN(value) || !calibration || Number.isNaN(calibration.change))
    return [{ tone: 'neutral', weight: 1, evidenceId, text: 'The trial has too few events to replay.' }];
  const effectText =
    low > 0
      ? `lowered the risk by ${formatPercent(value)}`
      : high < 0
        ? `raised the risk by ${formatPercent(-value)}`
        : 'had no clear effect';
  const formatRatio = getMetricFormatter('predicted-observed');
  // Intervals over replicates omit the trial's sampling error, so a drift counts only if the trial shows an effect.
  const hasDrift = (low > 0 && calibration.change_high < 0) || (high < 0 && calibration.change_low > 0);
  return [
    {
      tone: high < 0 ? 'bad' : hasDrift ? 'doubtful' : 'neutral',
      weight: 1,
      evidenceId,
      ...(high < 0 && { headline: 'acting on alerts causes harm' }),
      text: `Among the trial's patients who alert, treatment ${effectText}. With ${formatExactPercent(arm.rate)} of alerts acted on, the retrained model's predicted ÷ observed untreated risk is ${formatRatio(calibration.mean)}, against ${formatRatio(calibration.mean - calibration.change)} with none.`,
    },
  ];
}

export const loadTrialSection: SectionLoader = async (results) => {
  const trialArms = await results.queryTable<{ arm: string; records: number }>(
    deploymentTrialTable,
    'FROM deployment_trial WHERE cohort = $cohort AND variant = $variant',
  );
  if (trialArms.length === 0) return undefined;
  const allRows = await results.readTable(deploymentIntervalsTable, "truth = 'untreated'");
  const rows = filterRows(allRows, { round: max(allRows, ({ round }) => round) });
  const arms = filterRows(rows, { metric: 'auroc', period: 'prospective' })
    .filter(({ rate, mitigation }) => rate > 0 || mitigation === 'none')
    .toSorted((a, b) => a.rate - b.rate || Number(b.mitigation === 'none') - Number(a.mitigation === 'none'));
  const notes = await results.readTable(deploymentNotesTable);
  const tableId = results.getAnchorId('trial-table');
  // The cohort's size is published, so two exact arm sizes would reveal a small third one.
  const hasSmallArm = trialArms.some(({ records }) => isSmallCount(records));
  const suppressedArm = hasSmallArm ? greatest(trialArms, ({ records }) => records)?.arm : undefined;
  const formatArmSize = (arm: string): string =>
    arm === suppressedArm ? SUPPRESSED_LABEL : formatPatientCount(filterRows(trialArms, { arm })[0].records);
  const renderMetric = (arm: ArmMetric, metric: string): Content => {
    const row = findMetric(rows, arm, metric, 'prospective');
    return renderEstimate({ ...row, value: row?.mean }, getMetricFormatter(metric));
  };
  const [timingNote] = filterRows(notes, { topic: 'no-follow-up' });
  const headlineArm = filterRows(arms, { mitigation: 'none' }).at(-1);
  return {
    id: 'retraining',
    title: 'Retraining, replayed on a trial',
    question: 'What happens once people act on it?',
    findings:
      headlineArm &&
      listTrialFindings(rows, headlineArm, tableId).map((finding) => ({
        ...finding,
        text: [finding.text, timingNote && ` ${timingNote.note}`],
      })),
    render: () => [
      html`<p>Every outcome here is real. A patient who alerts and is acted on is kept only if randomised to treatment, and any
        other only if randomised to control. Treated: ${formatArmSize('treated')}. Control: ${formatArmSize('control')}.
        Excluded, in neither arm: ${formatArmSize('excluded')}.</p>`,
      renderTable({
        id: tableId,
        title: 'The effect of acting, and the last model on control patients',
        caption: `An effect is the share of the risk that treatment removes among patients who alert, so a harm is negative. The replay's
          estimate uses only the kept patients, and the trial's uses both whole arms. Their 95% intervals cover the sampling of patients.
          The other intervals are over replicates, and do not. An effect needs five events in each arm.`,
        rows: arms,
        columns: [
          { label: 'Alerts acted on', renderCell: ({ rate }) => formatExactPercent(rate) },
          {
            label: 'Mitigation',
            isText: true,
            renderCell: ({ mitigation }) => getMitigationLabel(mitigation),
          },
          {
            label: 'Effect in the replay',
            renderCell: (arm) =>
              arm.rate === 0 ? '–' : renderEstimate(getEffect(rows, arm, 'estimated-effect'), formatPercent),
          },
          {
            label: 'Effect in the trial',
            renderCell: (arm) => renderEstimate(getEffect(rows, arm, 'trial-effect'), formatPercent),
          },
          ...['predicted-observed', 'alert-rate', 'auroc'].map((metric) => ({
            label: getMetricLabel(metric),
            renderCell: (arm: ArmMetric) => renderMetric(arm, metric),
          })),
        ],
      }),
      listDistinct(notes, 'note').map(renderNote),
    ],
  };
};
