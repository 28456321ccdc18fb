import {
  ascendGradientsActivity,
  compareWithTrainingActivity,
  mapNeuronsActivity,
  scoreCasesActivity,
  scoreCriticalPatientsActivity,
  searchCasesActivity,
  summarizeResponsivenessActivity,
  timeRampsActivity,
} from '../activities/responsiveness.ts';
import type { ActivityDefinition } from '../lib/dag/activity.ts';
import type { DagNode } from '../lib/dag/builder.ts';
import { InputError } from '../lib/errors.ts';
import { importers } from '../lib/importers/index.ts';
import { getScoreColumn } from '../lib/importers/score-column.ts';
import { findModelLearner } from '../lib/learners/configure.ts';
import { learners } from '../lib/learners/index.ts';
import { RECORDED_SCORES_REASON } from '../lib/test-cases/tables.ts';
import type { AuditContext, ModelNodes } from './context.ts';
import { addPooledSubgroups } from './subgroups.ts';
import { addSubgroupResponsiveness, addTestCases } from './test-cases.ts';

const OFFLINE_REASON = 'Its cases are made during the audit, and cannot be exported.';

const isNetwork = ({ options: { kind } }: ModelNodes): boolean =>
  (learners.find(kind) ?? importers.get(kind)).isNetwork ?? false;

/** Adds the gradient suite's cases, or returns the reason why there are none. */
function addGradientAscent({ dag, study, models }: AuditContext, cases: DagNode): DagNode | string {
  const { model: requestedName, steps } = study.responsiveness?.gradient ?? {};
  const network = models.find((model) => isNetwork(model) && (requestedName ?? model.name) === model.name);
  if (!network && requestedName) {
    throw new InputError(
      `responsiveness.gradient.model is "${requestedName}", but the study has no network of that name.`,
    );
  }
  if (!network) return 'No model in the study has gradients.';
  const pace = steps ?? (study.protocol === 'paper' ? 'paper' : 'coarse');
  return dag.add(ascendGradientsActivity, {
    title: `climb the gradients of ${network.name}`,
    params: { pace },
    inputs: { cases, predictors: network.instances.map(({ predictor }) => predictor) },
    labels: { model: network.name },
    cost: pace === 'paper' ? 15 : 3,
  });
}

/** Scores the test cases with every model, and summarizes which critical cases each one catches. */
export function defineDag(context: AuditContext): void {
  const { dag, study, models, cases, trainingData } = context;
  const options = study.responsiveness;
  if (!options || !cases) return;
  const hasSuite = (suite: string): boolean => options.suites?.includes(suite) ?? true;
  if (trainingData)
    dag.add(compareWithTrainingActivity, {
      title: 'compare cases with the training data',
      params: null,
      inputs: { cases, cohort: trainingData.cohort, split: trainingData.split },
    });
  const gradientAscent = hasSuite('gradient') ? addGradientAscent(context, cases) : undefined;

  for (const model of models) {
    const modelCases = addTestCases(context, model.options) as DagNode;
    const addForEachInstance = <Params>(
      activity: ActivityDefinition<Params, typeof scoreCasesActivity.inputs>,
      titlePrefix: string,
      params: Params,
      caseSet = modelCases,
    ): DagNode[] =>
      model.instances.map(({ labels, predictor }) =>
        dag.add(activity, {
          title: `${titlePrefix} ${model.name} ${labels.instance}`,
          params,
          inputs: { cases: caseSet, predictor },
          labels,
          cost: caseSet === modelCases ? 1.5 : 0.2,
        }),
      );
    const hasRecordedScores = getScoreColumn(model.options) !== undefined;
    const scoresOffline = hasRecordedScores || importers.find(model.options.kind)?.scoresOffline;
    const offlineReason = hasRecordedScores ? RECORDED_SCORES_REASON : OFFLINE_REASON;
    const gradientCases = scoresOffline && gradientAscent ? offlineReason : gradientAscent;
    const scored = addForEachInstance(scoreCasesActivity, 'score cases with', null);
    const gradient =
      typeof gradientCases === 'object'
        ? addForEachInstance(scoreCasesActivity, 'score gradient cases with', null, gradientCases)
        : [];
    dag.add(summarizeResponsivenessActivity, {
      title: `summarise the responsiveness of ${model.name}`,
      params: {
        seed: study.seed,
        withoutGradient: typeof gradientCases === 'string' ? gradientCases : undefined,
        withoutSearch: hasSuite('search') && scoresOffline ? offlineReason : undefined,
      },
      inputs: { scored, gradient },
      labels: { model: model.name },
    });
    dag.add(scoreCriticalPatientsActivity, {
      title: `score real critical patients with ${model.name}`,
      params: { seed: study.seed },
      inputs: {
        cases,
        cohort: context.cohort,
        split: model.instances[0].split ?? context.split,
        predictors: model.instances.map(({ predictor }) => predictor),
      },
      labels: { model: model.name },
      cost: 0.2,
    });
    if (hasSuite('search') && !scoresOffline)
      addForEachInstance(searchCasesActivity, 'search for a miss of', options.search);
    if (hasSuite('ramp') && !scoresOffline && findModelLearner(model.options)?.input !== 'table')
      addForEachInstance(timeRampsActivity, 'time ramps with', options.ramp);
    if (hasSuite('single') && isNetwork(model))
      addForEachInstance(mapNeuronsActivity, 'map the neurons of', null);
    for (const [index, node] of scored.entries())
      addSubgroupResponsiveness(context, node, addPooledSubgroups(context, model.instances[index]));
  }
}
