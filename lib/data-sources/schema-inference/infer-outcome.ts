// Infers a file's outcome, and detects columns with target leakage.

import { groups, mean, rollup, sum } from 'd3-array';
import { InputError } from '../../errors.ts';
import { normalizeValue } from '../../io/column.ts';
import { filterNamesByPatterns, normalizeText, normalizeWords } from '../../io/header.ts';
import type { FileTable } from '../../io/table.ts';
import { computeAuroc } from '../../statistics/discrimination.ts';
import type { OutcomeOptions } from '../tabular/outcomes.ts';
import { inferFollowUp } from './infer-follow-up.ts';
import type { InferenceHints } from './inferred-config.ts';

const outcomeNamePatterns = [
  /^(overall survival (status|event)|os( status| event)?)$/,
  /death|\bdied\b|\bdead\b|mortality|expire|deceased/,
  /^((vital|patient|discharge|survival|os) )?status$|discharge ?status|outcome|surviv(ed|or)|^alive$/,
  /^(label|target|event|y|y true|class)$|readmi|sepsis|\baki\b|recur|relapse|deteriorat/,
];
const adversePattern = /^(dead|died|deceased|expired|death|yes|y|true|t|1)\b/;
const benignPattern = /^(alive|living|surviv|discharged|censored|no\b|none|n$|false|f$|0$)/;

export interface InferredOutcome extends Partial<OutcomeOptions> {
  column: string;
  /** The values of `column` that mean an unknown outcome. */
  missing?: string[];
}

async function inferEventValues(
  table: FileTable,
  column: string,
  specifiedEvent: string | undefined,
): Promise<InferredOutcome | undefined> {
  const valueCounts = await table.getColumn(column).countNonMissingValues('true', 50);
  const labels = groups(valueCounts, ({ text }) => normalizeValue(text)).map(([key, [{ text }]]) => ({
    key,
    label: normalizeText(text),
  }));
  if (specifiedEvent !== undefined)
    return { column, event: specifiedEvent, ...(labels.length > 2 && { no_event: 'others' }) };
  const unknownLabels = labels.filter(({ key }) => /^unk/.test(key));
  const informativeLabels = labels.filter((entry) => !unknownLabels.includes(entry));
  if (informativeLabels.length < 2 || informativeLabels.length > 5) return undefined;
  const filterLabels = (pattern: RegExp, expectedMatch = true): string[] =>
    informativeLabels.filter(({ key }) => pattern.test(key) === expectedMatch).map(({ label }) => label);
  // Numbers other than 0 and 1 are codes whose meaning cannot be guessed.
  if (informativeLabels.some(({ key }) => /^-?\d+$/.test(key) && !['0', '1'].includes(key))) return undefined;
  const positiveLabels =
    filterLabels(adversePattern).length > 0
      ? filterLabels(adversePattern)
      : filterLabels(benignPattern, false);
  const negativeLabels = informativeLabels
    .map(({ label }) => label)
    .filter((label) => !positiveLabels.includes(label));
  if (positiveLabels.length === 0 || negativeLabels.length === 0) return undefined;
  const isSurvivalFlag =
    /surviv(ed|or)|^alive$/.test(normalizeWords(column)) &&
    /^(yes|y|true|t|1)$/.test(normalizeValue(positiveLabels[0]));
  const [event, nonEvent] = isSurvivalFlag
    ? [negativeLabels, positiveLabels]
    : [positiveLabels, negativeLabels];
  return {
    column,
    event: event.length > 1 ? event : event[0],
    ...(labels.length > 2 && { no_event: nonEvent }),
    ...(unknownLabels.length > 0 && { missing: unknownLabels.map(({ label }) => label) }),
  };
}

/** Infers the outcome column and its event values. Returns undefined if no column looks like an outcome. */
export async function inferOutcome(
  table: FileTable,
  hints: InferenceHints,
): Promise<InferredOutcome | undefined> {
  const { header } = table.file;
  const candidates = hints.outcome
    ? [hints.outcome].filter((name) => header.hasColumn(name))
    : filterNamesByPatterns(header.columns, ...outcomeNamePatterns);
  for (const column of candidates) {
    const outcome = await inferEventValues(table, column, hints.event);
    if (outcome) return { ...outcome, ...(await inferFollowUp(table, outcome)) };
  }
  if (hints.outcome && candidates.length > 0)
    throw new InputError(
      `The value of "${hints.outcome}" that means the adverse event cannot be inferred. Specify it with --event.`,
    );
  return undefined;
}

const leakageNamePattern = new RegExp(
  [
    'death|\\bdied\\d*\\b|dead(?! ?space)|alive|deceased|expire|mortality|surviv|autopsy|\\bdod\\b|\\bcod\\b|outcome|censor|follow ?up',
    'disch|disposition|length of stay|\\blos\\b|(time|days|hours) in (hospital|icu)|readmi|recur|relapse|progression',
    '^(surv|prg)\\d+m$|\\b(os|dss|dfs|pfs|rfs|pfi|dfi)\\b|(disease|event) free|last (contact|known)|to event$|^(sfdm2|avtisst|dnr ?day)$',
    '^[a-z]{0,3} ?time$|^(status|vital status|label|target|event|risk|score|true risk)$|predict|probability',
  ].join('|'),
);

/** Totals of the stay's length and cost, which are known only when it ends. */
const stayTotalPattern = new RegExp(
  [
    '\\b(s|h|hosp|hospital|icu|total)?los\\b|(duration of|length) stay|stay (length|duration)',
    '\\b(icu|hosp|hospital|inpatient|bed|stay|vent|ventilator|ventilation) ?(free )?(days|hours)\\b|(days|hours) (on|of) vent',
    '\\b(tot|total)? ?(charges?|chg|costs?|m?cst)\\b|\\bbilled\\b|reimburs|\\bdrg\\b',
  ].join('|'),
);
const earlierStayPattern = /\b(prior|previous|prev|past|pre|before|last year)\b/;

/** Whether `name` suggests a value that is recorded only after the outcome, or a model's prediction. */
export function isLeakageColumnName(name: string): boolean {
  const words = normalizeWords(name);
  return leakageNamePattern.test(words) || (stayTotalPattern.test(words) && !earlierStayPattern.test(words));
}

/** No single legitimate predictor reaches this AUROC. */
const LEAKAGE_AUROC = 0.95;

/** Whether `values`, or their missingness, almost determine `labels`. False with fewer than 10 records in either class. */
export function hasTargetLeakage(
  values: Float64Array,
  isCategorical: boolean,
  labels: Float64Array,
): boolean {
  const rows = [...labels.keys()].filter((row) => !Number.isNaN(labels[row]));
  const eventCount = sum(labels);
  if (Math.min(eventCount, rows.length - eventCount) < 10) return false;
  const isSeparating = (rowIndices: readonly number[], getScore: (row: number) => number): boolean =>
    Math.abs(
      computeAuroc(
        rowIndices.map(getScore),
        rowIndices.map((row) => labels[row]),
      ) - 0.5,
    ) >
    LEAKAGE_AUROC - 0.5;
  const getGroup = (row: number): number =>
    Number.isNaN(values[row]) ? -1 : isCategorical ? values[row] : 0;
  const groupStats = rollup(
    rows,
    (group) => ({ size: group.length, rate: mean(group, (row) => labels[row]) ?? 0 }),
    getGroup,
  );
  // A value such as "mortuary" occurs in only some of the events, but in no other record.
  const hasEventOnlyGroup = [...groupStats.values()].some(
    ({ size, rate }) =>
      rate === 1 && size >= Math.max(10, eventCount / 10) && (eventCount / rows.length) ** size < 1e-6,
  );
  const largeGroupRows = rows.filter((row) => (groupStats.get(getGroup(row))?.size ?? 0) >= 5);
  const measuredRows = rows.filter((row) => !Number.isNaN(values[row]));
  return (
    hasEventOnlyGroup ||
    (largeGroupRows.length > rows.length / 2 &&
      isSeparating(largeGroupRows, (row) => groupStats.get(getGroup(row))?.rate ?? 0)) ||
    (!isCategorical &&
      measuredRows.length > rows.length / 2 &&
      isSeparating(measuredRows, (row) => values[row]))
  );
}
