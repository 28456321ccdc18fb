import { max } from 'd3-array';
import { generateCasesActivity, summarizeBySubgroupActivity } from '../activities/test-cases.ts';
import type { DagNode } from '../lib/dag/builder.ts';
import type { Repair } from '../lib/repair/options.ts';
import { getDatabaseInput } from '../lib/study/audit-series.ts';
import { isImported, type ModelOptions, splitAlertRate } from '../lib/study/model-options.ts';
import type { Study } from '../lib/study/schema.ts';
import { suites } from '../lib/test-cases/suites/index.ts';
import type { ZoneSettings } from '../lib/test-cases/zones.ts';
import type { AuditContext, DagContext } from './context.ts';
import { canPredict } from './imports.ts';

/** Returns the study's zone settings, which its repairs use too. */
export function getZoneSettings({ responsiveness, cohort, protocol }: Study): Required<ZoneSettings> {
  const site = responsiveness?.site ?? ('site' in cohort && cohort.site === 'lung' ? 'lung' : 'breast');
  const laboratory_zones =
    responsiveness?.laboratory_zones ?? (protocol === 'paper' ? 'none' : 'excess-risk');
  return { attributes: responsiveness?.attributes ?? {}, site, laboratory_zones };
}

/** Whether the study's models are tested on synthetic cases. */
export function hasTestCases({ responsiveness: options, models }: Study): boolean {
  if (!options || (models.length > 0 && !models.some(canPredict))) return false;
  const isObservedOnly = options.suites?.every((suite) => suite === 'observed') ?? false;
  return !isObservedOnly || options.labelled !== undefined || Object.keys(options.custom).length > 0;
}

/** Whether no part of the model is fitted on the cohort, so that any eligible record can be a base record. */
const isIndependentOfSplit = (model: ModelOptions): boolean =>
  isImported(model) &&
  !model.trained_on_split &&
  !model.recalibrate &&
  splitAlertRate(model).alertRate === undefined &&
  ((model.repair as Repair | undefined)?.method ?? 'guard') === 'guard';

/**
 * Adds the artifact that `loadCaseSet` opens, if the study has a `responsiveness` section. Without `model`, the cases
 * are valid for every model of the study.
 */
export function addTestCases(
  { dag, study, cohort, split, reAudit }: DagContext & Pick<AuditContext, 'reAudit'>,
  model?: ModelOptions,
): DagNode | undefined {
  if (!study.responsiveness) return undefined;
  const options = { ...study.responsiveness, ...getZoneSettings(study) };
  const models = model && isIndependentOfSplit(model) ? [model] : study.models;
  const trainedUntil = max(models.filter(isImported), ({ trained_until }) => trained_until);
  const usesAllRecords = models.length > 0 && models.every(isIndependentOfSplit);
  const baseline = reAudit?.baseline && {
    database: getDatabaseInput(reAudit.baseline),
    key: reAudit.baseline.key,
  };
  return dag.add(generateCasesActivity, {
    title: 'choose seeds and generate cases',
    params: {
      options,
      seed: study.seed,
      paper: study.protocol === 'paper',
      trainedUntil,
      usesAllRecords,
      baseline,
    },
    inputs: { cohort, split },
    entries: suites.list().filter(({ name }) => options.suites?.includes(name) ?? true),
  });
}

/** `scored` holds one instance's results for each base record, and `subgroups` its pooled subgroups. */
export function addSubgroupResponsiveness(context: DagContext, scored: DagNode, subgroups: DagNode): void {
  const { labels } = scored;
  context.dag.add(summarizeBySubgroupActivity, {
    title: `summarise ${labels.model} ${labels.instance} by subgroup`,
    params: { seed: context.study.seed },
    inputs: { cohort: context.cohort, subgroups, scored },
    labels,
    cost: 0.3,
  });
}
