// Decides whether a model serves a subgroup worse, or whether chance or case mix accounts for a gap.
import { greatest } from 'd3-array';
import { getUnsuppressedEstimate } from '../../evaluation/report/measures.ts';
import { getMetricFormatter, getMetricLabel } from '../../evaluation/report/metrics.ts';
import { html } from '../../rendering/html.ts';
import type { Measure, SubgroupMeasure } from '../../rendering/measure.ts';
import { type Finding, filterRows } from '../../rendering/section.ts';
import { getBonferroniFactor } from '../../statistics/simultaneous.ts';

export const formatSubgroup = ({ grouping, subgroup }: SubgroupMeasure): string => `${grouping}: ${subgroup}`;

/** A smaller gap is not reported, however certain. */
const MIN_REPORTED_GAP = 0.05;

export interface CaseMixGap {
  readonly model: string;
  readonly grouping: string;
  readonly subgroup: string;
  readonly metric: string;
  readonly expected_gap: number;
}

export interface SubgroupGap {
  readonly measure: SubgroupMeasure;
  readonly overallMeasure: Measure;
  /** The overall value minus the subgroup's. */
  readonly gap: number;
  readonly cause: 'model' | 'case-mix' | 'unclear';
}

/** Lists the material gaps among `measures`. Every one of `measures` counts as a comparison that chance could decide. */
export function listSubgroupGaps(
  measures: readonly SubgroupMeasure[],
  overallMeasures: readonly Measure[],
  caseMixGaps: readonly CaseMixGap[],
): SubgroupGap[] {
  const factor = getBonferroniFactor(measures.length);
  return measures.flatMap((measure): SubgroupGap | [] => {
    const { model, grouping, subgroup, metric } = measure;
    const [overallMeasure] = filterRows(overallMeasures, { model, metric });
    if (!overallMeasure) return [];
    const { value, high } = getUnsuppressedEstimate(measure);
    const gap = getUnsuppressedEstimate(overallMeasure).value - value;
    const margin = (high ?? 1) - value;
    if (!(gap - margin > MIN_REPORTED_GAP)) return [];
    const expectedGap = Math.max(
      0,
      filterRows(caseMixGaps, { model, grouping, subgroup, metric })[0]?.expected_gap || 0,
    );
    const isConclusive = gap - expectedGap > Math.max(factor * margin, MIN_REPORTED_GAP);
    return {
      measure,
      overallMeasure,
      gap,
      cause: isConclusive ? 'model' : expectedGap > gap / 2 ? 'case-mix' : 'unclear',
    };
  });
}

const CAUSE_SENTENCES = {
  model: '',
  'case-mix':
    ' Case mix explains this: those patients are sicker or healthier than the rest, and a given score means about the same risk for them.',
  unclear: ' With this many comparisons, that could be chance.',
};

/** Returns a finding on the largest gap of each cause, the model's own first. `gaps` are those of one model. */
export const listGapFindings = (gaps: readonly SubgroupGap[], evidenceId: string): Finding[] =>
  Object.entries(CAUSE_SENTENCES).flatMap(([cause, causeSentence]): Finding | [] => {
    const largestGap = greatest(
      gaps.filter((gap) => gap.cause === cause),
      ({ gap }) => gap,
    );
    if (!largestGap) return [];
    const { measure, overallMeasure, gap } = largestGap;
    const { model, metric, eventCount, grouping, subgroup } = measure;
    const format = getMetricFormatter(metric);
    const comparison =
      measure.hidden || overallMeasure.hidden
        ? 'is clearly lower there, but showing it would reveal a count of a few patients'
        : `is ${format(measure.value)} there, against ${format(overallMeasure.value)} overall`;
    const text = html`<b>${model}</b> ${cause === 'model' ? 'does worse for' : 'has a gap in'} the subgroup “${formatSubgroup(measure)}”. ${getMetricLabel(metric)} ${comparison}.${causeSentence}`;
    const filter = metric === 'specificity' ? 'false-alerts' : 'missed';
    const cases = { kind: 'patients', model, filter, grouping, subgroup } as const;
    const finding = { weight: gap, eventCount, text, evidenceId, cases };
    if (cause !== 'model') return { ...finding, tone: 'neutral' };
    return {
      ...finding,
      tone: 'doubtful',
      headline: 'a subgroup is served worse',
      action: 'Ask clinicians who know the subgroup why it is served worse, and set a policy limit for it.',
    };
  });
