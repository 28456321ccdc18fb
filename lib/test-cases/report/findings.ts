// Findings about the responses to test cases.
import { least, sort } from 'd3-array';
import {
  formatCount,
  formatInteger,
  formatList,
  formatName,
  formatPercent,
  isFiniteNumber,
  SUPPRESSED_LABEL,
} from '../../rendering/format.ts';
import { html } from '../../rendering/html.ts';
import type { Measure } from '../../rendering/measure.ts';
import type { Results } from '../../rendering/results.ts';
import { type CaseQuery, type Finding, filterRows, listDistinct } from '../../rendering/section.ts';
import { isSmallCount } from '../../rendering/small-counts.ts';
import { RECORDED_SCORES_REASON, UNREAD_ATTRIBUTE_REASON_PREFIX } from '../tables.ts';
import { getMissedCasesAction, getReversedRiskAction } from './advice.ts';
import type { ZoneIndex, ZoneRef } from './zones.ts';

/** One model's results in one critical zone. `caught` and the alert rates are fractions of the zone's cases. */
export interface ZoneResult extends ZoneRef {
  readonly model: string;
  readonly suite: string;
  readonly caught: number;
  readonly alerted: number;
  readonly controls_alerted: number;
  readonly risk_change: number;
  readonly seeds: number;
  readonly verdict: string;
  readonly advisory: boolean;
}

/** A model that catches this fraction is reported as responsive. Catching less than `HALF` is a serious finding. */
export const MIN_RESPONSIVE_FRACTION = 0.9;
export const HALF = 0.5;
/** A smaller difference between two fractions is rounding error. */
const FRACTION_TOLERANCE = 1e-9;
/** Starts each reason for a family of cases that needs data which the cohort lacks. */
const COHORT_REASON_PREFIX = 'The cohort has ';

export const CONTROL_ALERT_FINDING = {
  tone: 'doubtful',
  headline: 'healthy patients set off alerts',
  action:
    'Review the threshold of a model that alerts on healthy controls, and whether it reacts to how often a patient is measured.',
} as const;

/** Whether the cases for `attribute` use every test patient as a base record, regardless of outcome. */
export const usesWholeTestSplit = (attribute: string): boolean => attribute.split(' + ').includes('grade');

/** Returns text such as "96 of 100 healthy patients". `alerted` is a mean over cases and instances, and never rounds to 0. */
function describeMissedPatients({ alerted, seeds, suite, attribute }: ZoneResult): string {
  const syntheticPopulation = usesWholeTestSplit(attribute) ? 'test patients' : 'healthy patients';
  const population = suite === 'transplant' ? 'stable patients' : syntheticPopulation;
  if (isSmallCount(seeds)) return `${formatPercent(1 - alerted)} of the ${population}`;
  if (alerted < FRACTION_TOLERANCE) return `any of ${formatInteger(seeds)} ${population}`;
  return `${formatInteger(Math.min(seeds - 1, (1 - alerted) * seeds))} of ${formatInteger(seeds)} ${population}`;
}

/** Whether the zone holds one attribute constant within one range, which is the simplest case to describe. */
const isSingleRange = (zoneIndex: ZoneIndex, zone: ZoneResult): boolean =>
  zone.suite !== 'ramp' && !!zoneIndex.formatRange(zone);

const describeScenario = (zoneIndex: ZoneIndex, zone: ZoneResult): string =>
  isSingleRange(zoneIndex, zone)
    ? `when their ${formatName(zone.attribute)} ${zone.suite === 'transplant' ? 'followed a real episode of' : 'was set to'} ${zoneIndex.formatRange(zone)}`
    : `in the ${zone.suite === 'ramp' ? 'ramps' : 'cases'} “${zoneIndex.formatLabel(zone)}”`;

const describeCriticalPatients = (patients?: Measure): string =>
  patients && patients.hidden !== SUPPRESSED_LABEL
    ? ` It alerts on ${patients.hidden ?? formatPercent(patients.value)} of the real critical patients.`
    : '';

const toCaseQuery = ({
  model,
  suite,
  attribute,
  zone,
}: Partial<ZoneResult> & { model: string }): CaseQuery => ({
  kind: 'test-cases',
  model,
  suite,
  attribute,
  zone,
});

function createOverallFinding(
  results: Results,
  { model, value }: Measure,
  alerted: number,
  worstZone: ZoneResult | undefined,
  zoneIndex: ZoneIndex,
  { hasRealEpisodes, patients }: { hasRealEpisodes: boolean; patients?: Measure },
): Finding {
  const evidenceId = results.getAnchorId(hasRealEpisodes ? 'episodes' : 'zone-grid');
  const cases = hasRealEpisodes ? 'real critical episodes given to stable patients' : 'critical cases';
  const patientsNote = describeCriticalPatients(patients);
  const example =
    worstZone &&
    ` It did not alert for ${describeMissedPatients(worstZone)} ${describeScenario(zoneIndex, worstZone)}.`;
  if (value >= MIN_RESPONSIVE_FRACTION && !example) {
    return {
      tone: 'good',
      weight: value,
      evidenceId,
      text: html`<b>${model}</b> caught ${formatPercent(value)} of the ${cases}.${patientsNote}`,
    };
  }
  // A case is caught only if it alerts and its control does not, so `1 - value` has two causes.
  const missedFraction = 1 - alerted;
  const controlAlertFraction = alerted - value;
  const controlClause = `for ${formatPercent(controlAlertFraction)} of them it alerted on the healthy control too`;
  const description =
    missedFraction < FRACTION_TOLERANCE
      ? `alerted on all of the ${cases}, but ${controlClause}`
      : `missed ${formatPercent(missedFraction)} of the ${cases}${controlAlertFraction > FRACTION_TOLERANCE ? `, and ${controlClause}` : ''}`;
  const cause =
    controlAlertFraction > missedFraction
      ? CONTROL_ALERT_FINDING
      : {
          headline: `${missedFraction > HALF ? 'most' : 'some'} critical cases are missed`,
          action: getMissedCasesAction(results, model),
        };
  return {
    ...cause,
    tone: value < HALF ? 'bad' : 'doubtful',
    weight: 1 - value,
    text: html`<b>${model}</b> ${description}.${example}${patientsNote}`,
    cases: toCaseQuery(worstZone ?? { model }),
    evidenceId,
  };
}

function listAnomalyFindings(
  results: Results,
  zoneIndex: ZoneIndex,
  zones: readonly ZoneResult[],
): Finding[] {
  const { model } = zones[0];
  const findings: Finding[] = [];
  const reversedZones = sort(
    filterRows(zones, { verdict: 'reversed' }),
    (zone) => !isSingleRange(zoneIndex, zone),
    (zone) => zone.risk_change,
  );
  if (reversedZones.length > 0) {
    const otherZonesClause =
      reversedZones.length > 1 && `, and in ${formatCount(reversedZones.length - 1, 'other group')} of cases`;
    findings.push({
      tone: 'bad',
      weight: 0.3 + (0.2 * reversedZones.length) / zones.length,
      text: html`<b>${model}</b> rated patients as <i>safer</i> ${describeScenario(zoneIndex, reversedZones[0])}${otherZonesClause}.`,
      evidenceId: results.getAnchorId('risk-curves'),
      cases: toCaseQuery(reversedZones[0]),
      headline: 'risk can fall as a patient gets worse',
      action: getReversedRiskAction(results, model),
    });
  }
  const controlAlertZones = filterRows(zones, { verdict: 'alerts-on-controls' });
  if (controlAlertZones.length > 0) {
    findings.push({
      ...CONTROL_ALERT_FINDING,
      weight: controlAlertZones.length / zones.length,
      text: html`<b>${model}</b> also alerts on healthy controls with normal ${formatList(listDistinct(controlAlertZones, 'attribute').map(formatName), 3)}, so its alerts there say little.`,
      evidenceId: results.getAnchorId('responsiveness-table'),
    });
  }
  return findings;
}

interface UntestedCases {
  readonly model: string;
  readonly suite: string;
  readonly attribute: string;
  readonly reason: string;
}

/** Lists findings about untested attributes, which must not be read as a pass. */
function listCoverageFindings(
  results: Results,
  model: string,
  untested: readonly UntestedCases[],
  isTested: boolean,
  patients?: Measure,
): Finding[] {
  const unreadCases = untested.filter(
    ({ suite, reason }) => suite === 'single' && reason.startsWith(UNREAD_ATTRIBUTE_REASON_PREFIX),
  );
  const baseFinding = {
    tone: 'doubtful',
    weight: 0.2,
    evidenceId: results.getAnchorId('not-tested'),
  } as const;
  if (unreadCases.length > 0) {
    const text = html`<b>${model}</b> does not read ${formatList(listDistinct(unreadCases, 'attribute').map(formatName), 4)}, so it cannot notice a critical value there.`;
    return [
      {
        ...baseFinding,
        text,
        headline: 'some critical values go unread',
        action: getMissedCasesAction(results, model),
      },
    ];
  }
  if (isTested) return [];
  if (untested.some(({ reason }) => reason === RECORDED_SCORES_REASON))
    return [
      {
        ...baseFinding,
        text: html`<b>${model}</b> is known only by its recorded scores, so its response to a change in one patient's values cannot be tested.${describeCriticalPatients(patients)}`,
        headline: 'responsiveness could not be tested',
        action:
          'Ask the vendor for the model file or a scoring endpoint, or to score the cases that `crashcart cases` exports.',
      },
    ];
  // Every cohort lacks some attribute, so that is the cause only if there is no other.
  const cause = untested.find(({ reason }) => !reason.startsWith(COHORT_REASON_PREFIX));
  const text = html`<b>${model}</b> could not be tested on any critical case. ${cause?.reason ?? 'The cohort lacks the attributes that the cases need.'}`;
  const action = cause
    ? 'Resolve the reasons that “Not tested” lists, and run the study again.'
    : "Name the cohort's clinical columns under `attributes`, and see what else “Not tested” lists.";
  return [{ ...baseFinding, text, headline: 'responsiveness could not be tested', action }];
}

export function listResponsivenessFindings(
  results: Results,
  zoneIndex: ZoneIndex,
  overallMeasures: readonly Measure[],
  zones: readonly ZoneResult[],
  untested: readonly UntestedCases[],
  realEpisodeModels: readonly string[],
): Finding[] {
  const findings = listDistinct([...zones, ...untested], 'model').flatMap((model) => {
    // Gradient cases result from optimization, so they are a biased sample of their zone.
    const modelZones = filterRows(zones, { model }).filter(({ suite }) => suite !== 'gradient');
    const hasRealEpisodes = realEpisodeModels.includes(model);
    const missedZones = modelZones.filter(
      ({ suite, alerted }) => alerted < HALF && (suite === 'transplant') === hasRealEpisodes,
    );
    const singleRangeZones = missedZones.filter((zone) => isSingleRange(zoneIndex, zone));
    const getSupportScore = (zone: ZoneResult): number =>
      Number(
        filterRows(zoneIndex.listZones(zone.attribute), { zone: zone.zone })[0]?.support === 'supported',
      );
    // Among zones that are missed about equally, one that the data shows to be dangerous is the better example.
    const worstZone = least(
      singleRangeZones.length > 0 ? singleRangeZones : missedZones,
      (zone) => zone.alerted - 0.1 * getSupportScore(zone),
    );
    const [caught, alerted, patients] = [
      'critical-caught',
      'critical-alerted',
      'critical-patients-alerted',
    ].map((metric) => filterRows(overallMeasures, { model, metric })[0]);
    const isTested = isFiniteNumber(caught?.value);
    return [
      ...(isTested
        ? [
            createOverallFinding(results, caught, alerted?.value ?? caught.value, worstZone, zoneIndex, {
              hasRealEpisodes,
              patients,
            }),
          ]
        : []),
      ...(modelZones.length > 0 ? listAnomalyFindings(results, zoneIndex, modelZones) : []),
      ...listCoverageFindings(
        results,
        model,
        filterRows(untested, { model }),
        isTested || filterRows(zones, { model }).length > 0,
        patients,
      ),
    ];
  });
  const untestableCases = filterRows(untested, { suite: 'single' }).filter(
    ({ attribute, reason }) =>
      reason !== RECORDED_SCORES_REASON &&
      !reason.startsWith(UNREAD_ATTRIBUTE_REASON_PREFIX) &&
      filterRows(zones, { attribute }).length === 0,
  );
  if (untestableCases.length === 0) return findings;
  const text = `This cohort allowed no test of ${formatList(listDistinct(untestableCases, 'attribute').map(formatName), 4)}.`;
  return [...findings, { tone: 'neutral', weight: 0, text, evidenceId: results.getAnchorId('not-tested') }];
}
