// Shows a model's alerts as natural frequencies: "of 100 patients, 43 alert, 18 of them rightly".
import { range, sum } from 'd3-array';
import { cohortOutcomes } from '../../cohort/tables.ts';
import { formatInteger } from '../../rendering/format.ts';
import { type Content, html } from '../../rendering/html.ts';
import { RISK_COLORS } from '../../rendering/palette.ts';
import type { Results } from '../../rendering/results.ts';

export interface AlertRates {
  /** The fraction of patients who have the outcome. */
  readonly prevalence: number;
  readonly sensitivity: number;
  readonly specificity: number;
}

/** Below this prevalence, 100 patients would include too few events to show. */
const MIN_PREVALENCE_PER_100 = 0.04;

/** Returns the plural noun for the cohort's outcome. */
export async function readEventNoun(results: Results): Promise<string> {
  const [row] = await results.readTable(cohortOutcomes, 'predicted');
  return /^(in.?)?(hospital.?|icu.?)?(death|died|mortality)$/i.test(row?.outcome ?? '') ? 'deaths' : 'events';
}

/** Rounds to whole patients, such that the events and the total are the same at every threshold. */
function countPatients({ prevalence, sensitivity, specificity }: AlertRates): number[] {
  const total = prevalence < MIN_PREVALENCE_PER_100 ? 1000 : 100;
  const eventCount = Math.round(total * prevalence);
  const caughtCount = Math.round(eventCount * sensitivity);
  const falseAlertCount = Math.round((total - eventCount) * (1 - specificity));
  return [caughtCount, falseAlertCount, eventCount - caughtCount, total - eventCount - falseAlertCount];
}

/** A filled dot has the outcome and a ring does not, so the picture also reads without color. */
const DOT_STYLES = [
  { label: 'alert, and have the outcome', color: RISK_COLORS.high, isFilled: true },
  { label: 'alert, and do not', color: RISK_COLORS.high, isFilled: false },
  { label: 'have the outcome, with no alert', color: '#1b232b', isFilled: true },
  { label: 'neither alert nor have it', color: '#aab3bc', isFilled: false },
];

/** Draws dots as the round caps of zero-length lines, which is far smaller than an element for each. */
function renderDots(
  centers: readonly (readonly number[])[],
  { color, isFilled }: (typeof DOT_STYLES)[number],
): Content {
  const path = centers.map(([x, y]) => `M${x} ${y}h0`).join('');
  const renderPath = (stroke: string, width: number): Content =>
    html`<path d="${path}" stroke="${stroke}" stroke-width="${width}" stroke-linecap="round"/>`;
  return [renderPath(color, 8), !isFilled && renderPath('#fff', 5)];
}

export function renderPictogram(rates: AlertRates, eventNoun: string): Content {
  const counts = countPatients(rates);
  const [caughtCount, falseAlertCount, missedCount] = counts;
  const total = sum(counts);
  const rowCount = total === 100 ? 5 : 16;
  const missedClause =
    missedCount === 1 ? `1 ${eventNoun.slice(0, -1)} is` : `${missedCount} ${eventNoun} are`;
  const sentence = `Of ${formatInteger(total)} patients, ${caughtCount + falseAlertCount} alert, ${caughtCount} of them rightly, and ${missedClause} missed.`;
  const dots = DOT_STYLES.map((style, index) => {
    const start = sum(counts.slice(0, index));
    const centers = range(start, start + counts[index]).map((dot) => [
      5 + 10 * Math.floor(dot / rowCount),
      5 + 10 * (dot % rowCount),
    ]);
    return renderDots(centers, style);
  });
  const legend = DOT_STYLES.map(
    (style, index) =>
      html`<li><svg viewBox="0 0 10 10" aria-hidden="true">${renderDots([[5, 5]], style)}</svg>${counts[index]} ${style.label}</li>`,
  );
  return html`<p><b>${sentence}</b></p><div class="pictogram">
    <svg viewBox="0 0 ${10 * Math.ceil(total / rowCount)} ${10 * rowCount}" role="img" aria-label="${sentence}">${dots}</svg><ul>${legend}</ul></div>`;
}
