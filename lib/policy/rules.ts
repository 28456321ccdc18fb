// The `policy` section of a study.
import { z } from 'zod';
import { audits } from '../audits/index.ts';
import { EACH, type MetricSource } from '../evaluation/metric-source.ts';
import { INTERSECTION_SEPARATOR } from '../evaluation/subgroups.ts';
import { validateModelReference } from '../learners/model-options.ts';
import { memoizeUntilRegistration } from '../registry.ts';
import { formatSuggestion } from '../suggestions.ts';
import { exceptionOptions, type RuleException } from './exceptions.ts';

const limitKeys = {
  metric: z.string().describe('Any metric of the results, such as `auroc` or `critical-caught`.'),
  min: z.number().optional().describe('The lowest value that passes.'),
  max: z.number().optional().describe('The highest value that passes.'),
  model: z.string().optional().describe('The model that it applies to. Default: each.'),
  change_from: z
    .literal('baseline')
    .optional()
    .describe('In re-audits: `min` and `max` limit the change since the baseline audit.'),
  disparity: z
    .enum(['gap', 'ratio'])
    .optional()
    .describe(
      'With `subgroup`: limits the highest value minus the lowest (`gap`), or the lowest over the highest (`ratio`).',
    ),
  exception: exceptionOptions
    .optional()
    .describe('Lets the audit pass although this rule fails, until a date.'),
};

/** A limit on a metric. Its other keys are the audits' selectors. */
export type Rule = z.output<z.ZodObject<typeof limitKeys>> & {
  readonly minus?: string;
  readonly subgroup?: string | string[] | Readonly<Record<string, string | number>>;
  readonly exception?: RuleException;
};

/** Whether `subgroup` names one subgroup by its values, and not every subgroup of some columns. */
const isSingleSubgroup = (subgroup: Rule['subgroup']): subgroup is Record<string, string | number> =>
  typeof subgroup === 'object' && !Array.isArray(subgroup);

export const listSubgroupColumns = ({ subgroup = [] }: Pick<Rule, 'subgroup'>): string[] =>
  isSingleSubgroup(subgroup) ? Object.keys(subgroup) : [subgroup].flat();

const listMetricSources = (): MetricSource[] => audits.list().flatMap(({ metricSources }) => metricSources);

/** Returns the selectors that a rule states, by the columns that they filter. */
export function getStatedSelectors({ subgroup, ...rule }: Rule): Record<string, string | number> {
  const selectors = Object.entries(rule).filter(([key, value]) => !(key in limitKeys) && value !== undefined);
  if (subgroup !== undefined) {
    selectors.push(
      ['grouping', listSubgroupColumns({ subgroup }).join(INTERSECTION_SEPARATOR)],
      ['subgroup', isSingleSubgroup(subgroup) ? Object.values(subgroup).join(INTERSECTION_SEPARATOR) : EACH],
    );
  }
  return Object.fromEntries(selectors) as Record<string, string | number>;
}

/** Finds the first source that has the rule's metric and all of its selectors. */
export function findMetricSource(rule: Rule): MetricSource | undefined {
  const selectorNames = Object.keys(getStatedSelectors(rule));
  return listMetricSources().find(
    (source) =>
      source.listMetrics().includes(rule.metric) &&
      selectorNames.every((name) => name in source.getSelectors(rule)),
  );
}

/** Metrics that are fractions. A limit of 90, meant as 0.9, would always pass or always fail. */
const FRACTION_METRICS =
  /^(auroc(-per-\w+)?|auprc(-trapezoid)?|(news2-)?(event-)?sensitivity|specificity|precision|f1|(\w+-)?accuracy|alert-rate|brier|critical-\w+|controls-alerted|risk-(rises|falls)|wrong-way-steps|(invalid|missing|scored)-share)$/;

function validateRule(rule: Rule, context: z.RefinementCtx): void {
  const addIssue = (key: string, message: string): void =>
    context.addIssue({ code: 'custom', path: [key], message });
  const { metric, min = Number.NEGATIVE_INFINITY, max = Number.POSITIVE_INFINITY } = rule;
  const metricNames = [...new Set(listMetricSources().flatMap((source) => source.listMetrics()))];
  if (!metricNames.includes(metric))
    addIssue('metric', `There is no metric "${metric}". ${formatSuggestion(metric, metricNames)}`);
  else if (!findMetricSource(rule)) {
    const keys = Object.keys(rule).filter((key) => !(key in limitKeys));
    addIssue(
      'metric',
      `${metric} is not reported by ${keys.join(' and ')}. Leave ${keys.length > 1 ? 'one' : 'it'} out`,
    );
  }
  if (rule.min === undefined && rule.max === undefined)
    addIssue('metric', 'Give the rule a `min`, a `max` or both');
  if (rule.disparity && (rule.subgroup === undefined || isSingleSubgroup(rule.subgroup)))
    addIssue('disparity', 'It compares the subgroups of a column. Name one, as in `subgroup: sex`');
  if (rule.disparity && rule.change_from) addIssue('disparity', 'It cannot be combined with `change_from`');
  if (rule.disparity === 'gap' && rule.min !== undefined)
    addIssue('min', 'A gap is 0 when subgroups are equal, so give it a `max`');
  if (rule.disparity === 'ratio' && (rule.max !== undefined || min > 1))
    addIssue(
      'disparity',
      'A ratio is the lowest value over the highest, so give it only a `min` from 0 to 1',
    );
  if (min > max) addIssue('min', `No value could pass, since \`min\` (${min}) is above \`max\` (${max})`);
  for (const key of ['min', 'max'] as const)
    if (FRACTION_METRICS.test(metric) && Math.abs(rule[key] ?? 0) > 1)
      addIssue(key, `${metric} is a fraction from 0 to 1, so write 90% as 0.9`);
}

export const getPolicySchema = memoizeUntilRegistration(() => {
  const selectors = Object.assign({}, ...audits.list().map(({ policySelectors }) => policySelectors));
  const ruleSchema = z.strictObject({ ...limitKeys, ...selectors }) as unknown as z.ZodType<Rule>;
  return z.array(ruleSchema.superRefine(validateRule)).max(500);
});

/** Rejects rules that name a model outside `modelNames`. */
export function validateRuleModels(
  rules: readonly Rule[],
  modelNames: readonly string[],
  context: z.RefinementCtx,
): void {
  for (const [index, rule] of rules.entries()) {
    if (!findMetricSource(rule)?.hasSeparateModels)
      validateModelReference(rule.model, modelNames, ['policy', index, 'model'], context);
    const path = ['policy', index, 'minus'];
    if (rule.minus !== undefined && (rule.minus === rule.model || modelNames.length < 2))
      context.addIssue({ code: 'custom', path, message: '`minus` compares two different models' });
    if (rule.minus !== EACH) validateModelReference(rule.minus, modelNames, path, context);
  }
}
