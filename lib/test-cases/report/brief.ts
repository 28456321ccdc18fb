// The brief's answer on whether a model notices a deteriorating patient.
import { formatPercent, SUPPRESSED_LABEL } from '../../rendering/format.ts';
import type { Measure } from '../../rendering/measure.ts';
import { type BriefAnswer, type BriefAnswers, filterRows } from '../../rendering/section.ts';
import { HALF, MIN_RESPONSIVE_FRACTION } from './findings.ts';

const CASE_DESCRIPTIONS = {
  simulated: 'simulated critical values in otherwise stable patients',
  transplanted: 'real critical episodes in otherwise stable patients',
  observed: 'real critical episodes, by alerting then and not in a normal period of the same stay',
};

function gradeCaughtFraction(fraction: number): BriefAnswer['grade'] {
  if (fraction >= MIN_RESPONSIVE_FRACTION) return ['good', 'Yes'];
  return fraction < HALF ? ['bad', 'Mostly not'] : ['doubtful', 'Not always'];
}

/** `measures` are one model's over all critical zones. */
export function describeResponsiveness(
  measures: readonly Measure[],
  caseKind: keyof typeof CASE_DESCRIPTIONS,
): BriefAnswers {
  const [caught, patients] = ['critical-caught', 'critical-patients-alerted'].map((metric) =>
    filterRows(measures, { metric }).at(0),
  );
  const isTested = caught && !Number.isNaN(caught.value);
  const sentences = [
    isTested && `It picks out ${formatPercent(caught.value)} of ${CASE_DESCRIPTIONS[caseKind]}.`,
    patients &&
      patients.hidden !== SUPPRESSED_LABEL &&
      `It alerts on ${patients.hidden ?? formatPercent(patients.value)} of the patients who were really in a critical state.`,
  ].filter(Boolean);
  if (sentences.length === 0) return {};
  return {
    deterioration: {
      grade: isTested ? gradeCaughtFraction(caught.value) : undefined,
      text: sentences.join(' '),
    },
  };
}
