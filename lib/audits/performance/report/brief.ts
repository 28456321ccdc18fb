// The brief's answers on what a model's alerts catch, and how many there are.
import { renderPictogram } from '../../../evaluation/report/pictogram.ts';
import { type CoverageRow, includeUnscoredRecords } from '../../../evaluation/report/score-coverage.ts';
import { describeWorkload } from '../../../evaluation/report/workload.ts';
import { formatPercent, SUPPRESSED_LABEL } from '../../../rendering/format.ts';
import type { Measure } from '../../../rendering/measure.ts';
import { type BriefAnswers, filterRows } from '../../../rendering/section.ts';

export interface BriefContext {
  readonly eventNoun: string;
  readonly admissionsPerDay?: number;
  /** Whether a live model changed the recorded outcomes. */
  readonly isTreated: boolean;
  /** The unscored records of every model. */
  readonly coverage: readonly CoverageRow[];
}

/** `measures` are one model's on the test split. */
export function describeAlerts(
  measures: readonly Measure[],
  prevalence: number,
  { eventNoun, admissionsPerDay, isTreated, coverage }: BriefContext,
): BriefAnswers {
  const [sensitivity, specificity, alertRate] = ['sensitivity', 'specificity', 'alert-rate'].map((metric) =>
    filterRows(measures, { metric }).at(0),
  );
  if (!sensitivity || !specificity || !alertRate) return {};
  const rates = includeUnscoredRecords(
    {
      prevalence,
      sensitivity: sensitivity.value,
      specificity: specificity.value,
      alertRate: alertRate.value,
    },
    filterRows(coverage, { model: sensitivity.model }),
  );
  const scoredQualifier = rates.coverageNote ? ' with a score' : '';
  const describeRate = (
    { value, hidden = formatPercent(value) }: Measure,
    verb: string,
    population: string,
  ): string =>
    hidden === SUPPRESSED_LABEL || hidden === 'undefined'
      ? ''
      : `It ${verb} ${hidden} of ${population}${scoredQualifier}. `;
  const text = Number.isNaN(sensitivity.value + specificity.value)
    ? `${describeRate(sensitivity, 'catches', eventNoun)}${describeRate(specificity, 'stays quiet for', 'the other patients')}The exact figures rest on too few patients to show.`
    : [renderPictogram(rates, eventNoun), rates.coverageNote];
  const treatmentNote =
    isTreated && ' A model was already live, so some alerts that look false averted the outcome.';
  return {
    alerts: { text: [text, treatmentNote] },
    workload: {
      text: Number.isNaN(alertRate.value)
        ? 'The number would reveal a count of a few patients.'
        : describeWorkload(rates.alertRate, admissionsPerDay),
    },
  };
}
