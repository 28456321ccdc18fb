import { bisectRight, group } from 'd3-array';
import type { InputBin } from '../lib/audits/drift/drift.ts';
import { inputBinsTable, inputMetricsTable } from '../lib/audits/drift/tables.ts';
import type { BaselineProfile } from '../lib/audits/feed/baseline.ts';
import {
  checkFeed,
  type FeedContext,
  type ModelChangeRow,
  type ModelFeed,
} from '../lib/audits/feed/faults.ts';
import { compareProbeScores, createProbes, scoreProbes } from '../lib/audits/feed/probes.ts';
import { readFeed, scoreFeed, summarizeScoreLog } from '../lib/audits/feed/read-feed.ts';
import {
  feedFaultsTable,
  modelChangesTable,
  probeInputsTable,
  probeScoresTable,
} from '../lib/audits/feed/tables.ts';
import { readScoreLog } from '../lib/audits/hourly/read-log.ts';
import type { Cohort } from '../lib/cohort/cohort.ts';
import { feedNotesFile, getFeedDirectory } from '../lib/cohort/feed-cohort.ts';
import { cohortPeriod, cohortVariables } from '../lib/cohort/tables.ts';
import { listVariables } from '../lib/cohort/variables.ts';
import { type ActivityContext, defineActivity } from '../lib/dag/activity.ts';
import { InputError } from '../lib/errors.ts';
import type { ScoreLogOptions } from '../lib/importers/score-log.ts';
import { normalizeColumnName } from '../lib/io/header.ts';
import type { Predictor } from '../lib/learners/predictor.ts';
import { queryRows, quoteLiteral, withDatabase } from '../lib/storage/database.ts';
import type { InputPath } from '../lib/storage/input-path.ts';
import { type ResultTable, readTable, type TableRow, writeTable } from '../lib/storage/tables.ts';
import { openCohort, withPredictor } from './inputs.ts';

/** The results database of an earlier run. `key` stands for its content. */
export interface EarlierResults {
  readonly database: InputPath;
  readonly key?: string;
}

export interface FeedParams
  extends Pick<
    FeedContext,
    'previousAuditTime' | 'acceptedChanges' | 'scoreColumns' | 'falseAlarmRate' | 'modelCount'
  > {
  readonly baseline?: EarlierResults;
}

/** Reads `table` without its labels. Returns no rows if `results` are from a release that lacks the table. */
async function readEarlierTable<Table extends ResultTable>(
  results: EarlierResults | undefined,
  table: Table,
  condition = 'true',
): Promise<TableRow<Table>[]> {
  if (!results) return [];
  return withDatabase({ file: results.database.location, readOnly: true }, async (database) => {
    const tables = await queryRows<{ name: string }>(database, 'SHOW TABLES');
    if (!tables.some(({ name }) => name === table.name)) return [];
    const labels = ['cohort', 'variant', ...Object.keys(table.labels)];
    return queryRows(
      database,
      `SELECT * EXCLUDE (${labels}) FROM ${table.name} WHERE ${condition} ORDER BY ALL`,
    );
  });
}

async function readBaselineProfiles(baseline?: EarlierResults): Promise<Map<string, BaselineProfile>> {
  const bins = (await readEarlierTable(baseline, inputBinsTable)) as InputBin[];
  const binsByVariable = group(bins, ({ variable }) => variable);
  const missingRows = await readEarlierTable(baseline, inputMetricsTable, "metric = 'missing-share'");
  return new Map(
    missingRows.map(({ variable, value, records }) => [
      variable ?? '',
      {
        missing: { count: Math.round((value ?? 0) * (records ?? 0)), total: records ?? 0 },
        bins: binsByVariable.get(variable ?? '') ?? [],
      },
    ]),
  );
}

const openFeedCohort = (cohortDirectory: string): Promise<Cohort> =>
  openCohort(getFeedDirectory(cohortDirectory));

/** Checks the cohort's inputs and score columns, and those of `model`. Writes the faults, and returns the model's changes. */
async function writeFeedFaults(
  { params, inputs, outputDirectory }: ActivityContext<FeedParams, { cohort: 'one' }>,
  model?: ModelFeed,
): Promise<ModelChangeRow[]> {
  const cohort = await openFeedCohort(inputs.cohort);
  const notes = await feedNotesFile.read(getFeedDirectory(inputs.cohort));
  const variables = listVariables(cohort.layout).map(({ variable }) => variable);
  const unknownName = Object.keys(params.acceptedChanges).find(
    (name) => name !== 'volume' && !variables.some((variable) => variable.name === name),
  );
  if (unknownName)
    throw new InputError(
      `\`re_audit.accepted_changes\` has the key "${unknownName}". Give the name of a variable or of a model, or \`volume\`.`,
    );
  const scoreColumnKeys = params.scoreColumns.map(normalizeColumnName);
  const scoreColumns = variables.flatMap(({ name }) =>
    scoreColumnKeys.includes(normalizeColumnName(name)) ? name : [],
  );
  const names = new Set([
    ...variables.flatMap(({ name, input }) => (input ? name : [])),
    ...[...notes.unitProblems, ...notes.readProblems].map(({ variable }) => variable),
    ...(model ? model.inputs : scoreColumns),
  ]);
  const context = {
    ...params,
    ...notes,
    scoreColumns,
    isDated: cohort.timeOrder === 'dates',
    variableCount: variables.length,
    baseline: await readBaselineProfiles(params.baseline),
  };
  const { faults, modelChanges } = checkFeed(readFeed(cohort, names), context, model);
  await writeTable(outputDirectory, feedFaultsTable, faults);
  return modelChanges;
}

const writeModelChanges = (outputDirectory: string, changes: readonly ModelChangeRow[]): Promise<void> =>
  writeTable(
    outputDirectory,
    modelChangesTable,
    changes.map((change, position) => ({ position, ...change })),
  );

/** It needs no model, so it reports a fault even if that fault makes a model fail. */
export const checkInputFeedActivity = defineActivity<FeedParams>()({
  name: 'checkInputFeed',
  stage: 'evaluate',
  version: 1,
  inputs: { cohort: 'one' },
  tables: [feedFaultsTable],
  isModelIndependent: true,
  hasFindings: async (directory) => (await readTable(directory, feedFaultsTable)).some(({ fails }) => fails),
  async run(context) {
    await writeFeedFaults(context);
  },
});

interface ModelFeedParams extends FeedParams {
  readonly acceptedDate?: string;
  /** For a frozen model: the run that trained it. */
  readonly training?: EarlierResults;
  /** For an imported model: its `trained_until`. */
  readonly trainedUntil?: string;
  /** The previous audit, and the model's name in it. */
  readonly previous?: EarlierResults & { readonly asOf: string; readonly model: string };
}

/** Scores the previous audit's probes, or new ones if it has too few that still apply. */
async function probeModel(
  predictor: Predictor,
  cohort: Cohort,
  { params: { previous }, outputDirectory }: ActivityContext<ModelFeedParams>,
): Promise<ModelChangeRow[]> {
  const condition = `model = ${quoteLiteral(previous?.model ?? '')}`;
  const previousScores = await readEarlierTable(previous, probeScoresTable, condition);
  let inputs = await readEarlierTable(previous, probeInputsTable, condition);
  let scores = await scoreProbes(predictor, cohort.layout, inputs);
  const description = previous && compareProbeScores(previousScores, scores, previous.asOf);
  const isProbeable = !predictor.fixedCases;
  if (isProbeable && (description || scores.length === 0 || scores.length < previousScores.length)) {
    inputs = createProbes(cohort, predictor.inputs);
    scores = await scoreProbes(predictor, cohort.layout, inputs);
  }
  await writeTable(outputDirectory, probeInputsTable, inputs);
  await writeTable(outputDirectory, probeScoresTable, scores);
  return description ? [{ week: null, description }] : [];
}

export const checkModelFeedActivity = defineActivity<ModelFeedParams>()({
  name: 'checkModelFeed',
  stage: 'evaluate',
  version: 1,
  inputs: { cohort: 'one', predictor: 'one' },
  tables: [feedFaultsTable, modelChangesTable, probeInputsTable, probeScoresTable],
  async run(context) {
    const { params, inputs, outputDirectory, signal } = context;
    const cohort = await openFeedCohort(inputs.cohort);
    // A model scores its training records more extremely, which would look like a change.
    const [trainingPeriod] = await readEarlierTable(params.training, cohortPeriod);
    const firstRow = bisectRight(
      cohort.admitted,
      Date.parse(params.trainedUntil ?? trainingPeriod?.last_admitted ?? '') || -1,
    );
    const trainingVariables = await readEarlierTable(params.training, cohortVariables);
    const changes = await withPredictor(inputs.predictor, signal, async (predictor) => {
      const { fixedCases, hasRecordedScores = false, optionalInputs } = predictor;
      const isRequired = ({ name, attribute }: { name: string; attribute?: string }): boolean =>
        optionalInputs?.every((input) => input !== name && input !== attribute) ?? false;
      const relationChanges = await writeFeedFaults(context, {
        inputs: predictor.inputs,
        requiredInputs: listVariables(cohort.layout).flatMap(({ variable }) =>
          predictor.inputs.includes(variable.name) && isRequired(variable) ? variable.name : [],
        ),
        trainingVariables,
        scores: fixedCases && !hasRecordedScores ? undefined : await scoreFeed(predictor, cohort, firstRow),
        isRecorded: hasRecordedScores,
        acceptedDate: params.acceptedDate,
      });
      const probeParams = fixedCases ? { ...params, previous: undefined } : params;
      return [
        ...(await probeModel(predictor, cohort, { ...context, params: probeParams })),
        ...relationChanges,
      ];
    });
    await writeModelChanges(outputDirectory, changes);
  },
});

export const checkScoreLogFeedActivity = defineActivity<
  FeedParams & { log: ScoreLogOptions; acceptedDate?: string }
>()({
  name: 'checkScoreLogFeed',
  stage: 'evaluate',
  version: 1,
  inputs: { cohort: 'one' },
  tables: [feedFaultsTable, modelChangesTable],
  async run(context) {
    const { params, inputs, outputDirectory } = context;
    const cohort = await openFeedCohort(inputs.cohort);
    const { log } = await readScoreLog(cohort, params.log, context);
    const scores = summarizeScoreLog(cohort, log, params.log.threshold);
    const model = { inputs: [], scores, isRecorded: true, acceptedDate: params.acceptedDate };
    await writeModelChanges(outputDirectory, await writeFeedFaults(context, model));
  },
});
