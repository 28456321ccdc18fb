import { compareStays, findEqualRateThreshold, type ThresholdedStays } from '../lib/audits/hourly/compare.ts';
import type { PredictionOptions } from '../lib/audits/hourly/options.ts';
import { selectScoredStays } from '../lib/audits/hourly/stays.ts';
import {
  compareRepair,
  type RepairComparison,
  type RepairComparisonInput,
} from '../lib/audits/repair/compare.ts';
import { type AlertRule, compareCases, getBootstrapSettings } from '../lib/audits/repair/compare-cases.ts';
import { repairComparisonTable, repairTradeOffTable } from '../lib/audits/repair/tables.ts';
import { defineActivity } from '../lib/dag/activity.ts';
import { selectProbedAttribute, selectRepairedAttributes } from '../lib/repair/attributes.ts';
import type { Repair } from '../lib/repair/options.ts';
import type { ExecutionContext } from '../lib/storage/execution-context.ts';
import { writeTable } from '../lib/storage/tables.ts';
import { type CaseFamily, loadCaseSet } from '../lib/test-cases/case-set.ts';
import { loadCohortZones } from '../lib/test-cases/cohort-zones.ts';
import type { ZoneSettings } from '../lib/test-cases/zones.ts';
import { readHourlyScores } from './hourly.ts';
import { openCohortAndSplit, splitFile, withPredictors } from './inputs.ts';

/** `scoreDirectories` has the hourly scores of `input.before`, and then of `input.after`. */
async function compareHourlyRepair(
  input: RepairComparisonInput,
  scoreDirectories: readonly string[],
  prediction: PredictionOptions,
  context: ExecutionContext,
): Promise<RepairComparison> {
  const { method, cohort, rowIndices, attributes } = input;
  const models: (ThresholdedStays & { modelIndex: number })[] = [];
  for (const [modelIndex, directory] of scoreDirectories.entries()) {
    const { log, threshold, limit } = await readHourlyScores(directory, cohort, context);
    models.push({
      modelIndex,
      threshold,
      stays: selectScoredStays(cohort, rowIndices, log, prediction, limit).stays,
    });
  }
  const [before, after] = [models.slice(0, input.before.length), models.slice(input.before.length)];
  const sidesByThreshold: Record<string, (typeof models)[]> = { own: [before, after] };
  // No threshold removes a guard's own alerts.
  if (method !== 'guard')
    sidesByThreshold['equal-alert-rate'] = [
      before,
      after.map((model, index) => ({
        ...model,
        threshold: findEqualRateThreshold(model.stays, before[index], prediction),
      })),
    ];
  const zones = new Map(
    attributes
      .filter(({ group }) => group !== 'consciousness')
      .map((attribute) => [attribute.name, attribute]),
  );
  const rulesByThreshold: Record<string, AlertRule[][]> = {};
  const stayRows = Object.entries(sidesByThreshold).flatMap(([threshold, sides]) => {
    rulesByThreshold[threshold] = sides.map((side) =>
      side.map((model) => ({ modelIndex: model.modelIndex, scoreName: 'priority', cutoff: model.threshold })),
    );
    const rows = compareStays(cohort, sides, zones, prediction, getBootstrapSettings(input.seed));
    return rows.map((row) => ({ method, threshold, name: '', ...row }));
  });
  const { comparison } = await compareCases(input, rulesByThreshold, context);
  return { comparison: [...stayRows, ...comparison], tradeOff: [] };
}

/** `repair` is the name of an imbalance method where that is what is being compared. */
export const compareRepairActivity = defineActivity<{
  repair: Repair | string;
  zones: ZoneSettings;
  seed: number;
  prediction?: PredictionOptions;
}>()({
  name: 'compareBeforeAndAfter',
  stage: 'responsiveness',
  version: 2,
  inputs: {
    cohort: 'one',
    split: 'one',
    cohortSplit: 'one',
    cases: 'optional',
    before: 'many',
    after: 'many',
    probe: 'optional',
    hourlyScores: 'many',
  },
  tables: [repairComparisonTable, repairTradeOffTable],
  async run(context) {
    const { params, inputs, outputDirectory, reportProgress, signal } = context;
    const { repair, seed, prediction } = params;
    const { cohort, split } = await openCohortAndSplit(inputs);
    const cases = inputs.cases ? await loadCaseSet(inputs.cases) : undefined;
    const zones = loadCohortZones(params.zones, cohort, (await splitFile.read(inputs.cohortSplit)).train);
    const instanceCount = inputs.before.length;
    const directories = [inputs.before, inputs.after, inputs.probe ?? []].flat();
    const { comparison, tradeOff } = await withPredictors(directories, signal, (predictors) => {
      const before = predictors.slice(0, instanceCount);
      const after = predictors.slice(instanceCount, 2 * instanceCount);
      const probePredictor = predictors.at(2 * instanceCount);
      const method = typeof repair === 'string' ? repair : repair.method;
      const hasRules = method === 'guard' || method === 'offset';
      const layout = (!hasRules && after[0].internals?.encoder.layout) || cohort.layout;
      const attributes = typeof repair === 'string' ? [] : selectRepairedAttributes(repair, zones, layout);
      // A rule detects its zone in any suite. The other methods are trained on one attribute at a time.
      const isUsedFamily = ({ suite, name: familyName, control }: CaseFamily): boolean =>
        (hasRules || ['single', 'laboratory', 'transplant'].includes(suite)) &&
        attributes.some(
          ({ name }) => name in control || name === familyName || (name === 'gcs-total' && suite === 'gcs'),
        );
      const attribute = selectProbedAttribute(attributes)?.name;
      const probe = probePredictor && attribute ? { attribute, predictor: probePredictor } : undefined;
      const input = {
        method,
        before,
        after,
        probe,
        isUsedFamily,
        cohort,
        rowIndices: split.test,
        attributes: attributes.length > 0 ? attributes : [...zones.values()],
        cases,
        seed,
      };
      return prediction
        ? compareHourlyRepair(input, inputs.hourlyScores, prediction, context)
        : compareRepair(input, { reportProgress });
    });
    await writeTable(outputDirectory, repairComparisonTable, comparison);
    await writeTable(outputDirectory, repairTradeOffTable, tradeOff);
  },
});
