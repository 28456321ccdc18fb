import {
  auditHourlyScoresActivity,
  auditScoreLogActivity,
  describeZonesActivity,
  sampleWindowsActivity,
  scoreThroughStaysActivity,
  summarizeEpisodesActivity,
} from '../activities/hourly.ts';
import type { DagNode } from '../lib/dag/builder.ts';
import { type ScoreLogOptions, scoreLogImporter } from '../lib/importers/score-log.ts';
import { getModelName, type ModelOptions } from '../lib/study/model-options.ts';
import { type AuditContext, type DagContext, getWindowSampling, type InstanceNodes } from './context.ts';
import { getLogColumns } from './deployment-log.ts';
import { canPredict } from './imports.ts';
import { addSubgroups } from './subgroups.ts';
import { addSubgroupResponsiveness, getZoneSettings } from './test-cases.ts';

/** Returns the data that models train on: under `prediction`, windows sampled from the stays. */
export function addTrainingWindows(context: DagContext): DagContext {
  const { dag, study, cohort, split } = context;
  const sampling = getWindowSampling(study);
  if (!sampling) return context;
  const sampled = dag.add(sampleWindowsActivity, {
    title: 'sample windows of the stays',
    params: sampling,
    inputs: { cohort, split },
  });
  return { ...context, cohort: sampled, split: sampled, stays: { cohort, split } };
}

/** Scores the test stays with one instance of a model. */
export const addHourlyScores = (
  { dag, cohort, split: cohortSplit }: DagContext,
  { labels, predictor, split = cohortSplit }: InstanceNodes,
  every: number,
): DagNode =>
  dag.add(scoreThroughStaysActivity, {
    title: `score through the stays with ${labels.model} ${labels.instance}`,
    params: { every },
    inputs: { cohort, split, predictor },
    labels,
    cost: 4,
  });

/** Times without an offset are in the cohort's time zone. */
export function getScoreLogOptions({ cohort }: DagContext['study'], model: ModelOptions): ScoreLogOptions {
  const { time_zone } = cohort as { time_zone?: string };
  return { time_zone, ...model, name: undefined } as unknown as ScoreLogOptions;
}

/** Audits each model's scores through the stays, and the study's score logs. */
export function defineDag(context: AuditContext): void {
  const { dag, study, cohort, models, cases, trainingData = context } = context;
  const { prediction, seed } = study;
  if (!prediction) return;
  const log = getLogColumns(study);
  const params = {
    prediction: { ...prediction, windows: 0 },
    zones: getZoneSettings(study),
    ...(log && { correction: { log, seed } }),
  };
  const subgroups = addSubgroups(context);
  const addEpisodeSummary = (model: string, audited: readonly DagNode[], headline: boolean): void => {
    dag.add(summarizeEpisodesActivity, {
      title: `summarise the real episodes of ${model}`,
      params: { seed, headline },
      inputs: { audited },
      labels: { model },
    });
    if (headline) for (const node of audited) addSubgroupResponsiveness(context, node, node);
  };

  for (const { name, instances } of models) {
    const audited = instances.map((instance) => {
      const { labels, split = context.split } = instance;
      const scores = addHourlyScores(context, instance, prediction.every);
      return dag.add(auditHourlyScoresActivity, {
        title: `audit the alerts of ${name} ${labels.instance}`,
        params,
        inputs: { cohort, split, subgroups, scores },
        labels,
      });
    });
    addEpisodeSummary(name, audited, !cases);
  }

  // A log belongs to its cohort, so it does not transfer.
  const scoreLogs = trainingData.cohort === cohort ? study.models.filter((model) => !canPredict(model)) : [];
  for (const model of scoreLogs) {
    const name = getModelName(model);
    const audited = dag.add(auditScoreLogActivity, {
      title: `audit the log of ${name}`,
      params: { ...params, log: getScoreLogOptions(study, model) },
      inputs: { cohort, subgroups },
      entries: [scoreLogImporter],
      labels: { model: name, instance: 0 },
    });
    addEpisodeSummary(name, [audited], true);
  }

  // With test cases, the responsiveness audit counts the patients in each zone.
  if (cases) return;
  dag.add(describeZonesActivity, {
    title: 'count patients by zone',
    params: params.zones,
    inputs: { cohort: trainingData.cohort, split: trainingData.split },
  });
}
