// Scores new records with a model from a results directory.

import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { csvFormatRows } from 'd3-dsv';
import { alignBatch, assertCompatibleSchema } from '../cohort/align.ts';
import { loadCohort } from '../cohort/load.ts';
import type { PatientRecord, RecordSchema } from '../cohort/records.ts';
import { listVariables } from '../cohort/variables.ts';
import { readCohort } from '../data-sources/read-cohort.ts';
import { measurementFileOptions } from '../data-sources/tabular/measurements.ts';
import { readUnlabeledRecords, type UnlabeledRecords } from '../data-sources/tabular/unlabeled.ts';
import { InputError } from '../errors.ts';
import { loadEncoder } from '../features/encoders.ts';
import type { FileOptions } from '../io/options.ts';
import { learners } from '../learners/index.ts';
import type { LoadOptions } from '../learners/learner.ts';
import {
  getUnrepairedDirectory,
  loadTrainedPredictor,
  predictorFile,
} from '../learners/trained-predictor.ts';
import { listFiles, toDirectoryName } from '../storage/files.ts';
import { escapeCsvFormula } from '../storage/spreadsheet.ts';
import { openWorkspace } from '../storage/workspace.ts';
import { applyDeclaredInputs } from './declared-inputs.ts';
import { loadStudy, withStudy } from './load.ts';
import { parseOptionsFile } from './parse-options.ts';
import { resolveQueries } from './snapshots.ts';

export interface PredictOptions extends LoadOptions {
  /** `model` and `instance` select among the models in a directory. The instance defaults to 1. */
  readonly model?: string;
  readonly instance?: number;
  /** A study file whose plug-ins define the model's kind. Default: the scored file, if it is a study. */
  readonly study?: string;
  /** The column that names each record, if it is not the one that the study gave. */
  readonly id?: string;
  /** For a model that reads measurements over time: their files, in the study's order. */
  readonly measurements?: readonly string[];
  /** Overrides the study's own settings for reading files. */
  readonly files?: FileOptions;
}

export interface ScoredRecord {
  readonly record: string;
  readonly score: number;
  readonly risk: number;
  /** The value that is compared with the threshold. It equals `risk` unless the model is repaired. */
  readonly priority: number;
  readonly alert: boolean;
  /** Why this risk says little about the patient; empty if there is no such reason. */
  readonly warning: string;
}

export interface ScoredFile extends Pick<UnlabeledRecords, 'dropped'> {
  readonly threshold: number;
  readonly records: readonly ScoredRecord[];
}

/** Finds the one trained model at or under `directory` that the options select. */
async function findModelDirectory(
  directory: string,
  { model, instance = 1 }: PredictOptions,
): Promise<string> {
  const files = await listFiles(directory).catch((): string[] => []);
  if (files.includes(predictorFile.fileName)) return directory;
  const modelDirectories = files
    .filter((file) => file.endsWith(`/${predictorFile.fileName}`))
    .map((file) => join(directory, dirname(file)))
    .filter((path) => path !== getUnrepairedDirectory(dirname(path)));
  if (modelDirectories.length === 0) {
    throw new InputError(
      `${directory} holds no trained model. Give a results directory, or one under its models/.`,
    );
  }
  const matches = modelDirectories.filter((path) => {
    const [name, instanceName] = path.split(/[\\/]/).slice(-2);
    return instanceName === String(instance) && (model === undefined || name === toDirectoryName(model));
  });
  if (matches.length === 1) return matches[0];
  throw new InputError(
    `${matches.length === 0 ? 'No model matches' : 'Several models match'}. Use --model and --instance, or give one of these directories:\n  ` +
      (matches.length === 0 ? modelDirectories : matches).slice(0, 20).join('\n  '),
  );
}

/** For a model from a data source that has no measurement files of the user's. */
const DEFAULT_MEASUREMENT_LAYOUT = { time: 'hour', variable: 'variable', value: 'value' };

async function readRecordFiles(
  directory: string,
  path: string,
  layout: RecordSchema,
  options: PredictOptions,
): Promise<UnlabeledRecords> {
  const { measurements: fileLayouts = [DEFAULT_MEASUREMENT_LAYOUT], ...parseOptions } =
    await parseOptionsFile.read(directory);
  const paths = options.measurements ?? [];
  const expectedFileCount = layout.channels.length > 0 ? fileLayouts.length : 0;
  if (paths.length !== expectedFileCount) {
    throw new InputError(
      expectedFileCount === 0
        ? 'This model reads one row a record and no measurements. Remove --measurements.'
        : `This model reads measurements over time. Give --measurements for each of its ${expectedFileCount} file(s), in the study's order.`,
    );
  }
  return readUnlabeledRecords(path, layout, {
    ...parseOptions,
    ...options.files,
    id: options.id ?? parseOptions.id ?? (expectedFileCount > 0 ? 'id' : undefined),
    measurements: paths.map((file, index) =>
      measurementFileOptions.parse({ ...fileLayouts[index], ...options.files, path: file }),
    ),
  });
}

/** Reads the cohort of a study file, which may be in any format. */
async function readStudyCohort(path: string, layout: RecordSchema): Promise<UnlabeledRecords> {
  const file = await loadStudy(path);
  if (file.variants.flatMap(({ studies }) => studies).length > 1)
    throw new InputError(`${path} has a matrix. Give a study with one cohort.`);
  await using tempDirectory = await mkdtempDisposable(join(tmpdir(), 'crashcart-predict-'));
  const workspace = await openWorkspace(join(tempDirectory.path, 'workspace'));
  const [study] = (await resolveQueries(workspace, file)).variants[0].studies;
  await readCohort((await applyDeclaredInputs(study)).cohort, tempDirectory.path, { seed: study.seed });
  const cohort = await loadCohort(tempDirectory.path);
  assertCompatibleSchema(cohort.layout, layout);
  return { ids: [...cohort.ids], batch: cohort.batch(), dropped: [] };
}

function getWarning({ series, staticFeatures }: PatientRecord, layout: RecordSchema): string {
  const inputSeries = series.filter((_, channel) => layout.channels[channel].input);
  if (inputSeries.length > 0)
    return inputSeries.some(({ hours }) => hours[0] <= layout.hours) ? '' : 'No measurement in the window';
  return staticFeatures.some((value, index) => layout.staticFeatures[index].input && !Number.isNaN(value))
    ? ''
    : 'Every input is missing';
}

/**
 * Scores new records with a trained model, as `crashcart predict` does.
 *
 * @param modelsDirectory A results directory, or one model's directory under its `models/`.
 * @param path A file with a row for each record, or a study file (.yaml, .yml or .json) whose cohort to score.
 * @returns The model's threshold, and each record's score, risk, priority and alert.
 * @example
 * const { records } = await predictFile('results/demo', 'new.csv', { model: 'logistic' });
 */
export function predictFile(
  modelsDirectory: string,
  path: string,
  options: PredictOptions = {},
): Promise<ScoredFile> {
  const study = options.study ?? (isStudyPath(path) ? path : undefined);
  const score = (): Promise<ScoredFile> => scoreFile(modelsDirectory, path, options);
  return study === undefined ? score() : withStudy(study, score);
}

const isStudyPath = (path: string): boolean => /\.(ya?ml|json)$/i.test(path);

async function scoreFile(
  modelsDirectory: string,
  path: string,
  options: PredictOptions,
): Promise<ScoredFile> {
  const directory = await findModelDirectory(modelsDirectory, options);
  const { kind } = await predictorFile.read(directory);
  if (!learners.find(kind))
    throw new InputError(
      `The model's kind, "${kind}", is not built in. To run the plug-in that defines it, give its study with --study.`,
    );
  const predictor = await loadTrainedPredictor(directory, { python: options.python });
  await using _predictor = { [Symbol.asyncDispose]: async () => predictor.close?.() };
  const { layout } = await loadEncoder(directory);
  const { ids, batch, dropped } = isStudyPath(path)
    ? await readStudyCohort(path, layout)
    : await readRecordFiles(directory, path, layout, options);
  const availableNames = [layout, batch.layout].flatMap(listVariables).map(({ variable }) => variable.name);
  const missingInputs = predictor.inputs.filter((name) => !availableNames.includes(name));
  if (missingInputs.length > 0) {
    throw new InputError(
      `The model's repair reads ${missingInputs.join(', ')}, which the model itself does not. Give a study file whose cohort has them.`,
    );
  }
  const { score, risk, priority = risk } = await predictor.predict(batch);
  const alignedRecords = alignBatch(batch, layout).records;
  const records = ids.map((record, row) => ({
    record,
    score: score[row],
    risk: risk[row],
    priority: priority[row],
    alert: priority[row] >= predictor.threshold,
    warning: getWarning(alignedRecords[row], layout),
  }));
  return { threshold: predictor.threshold, records, dropped };
}

export function formatPredictionsCsv(records: readonly ScoredRecord[]): string {
  const rows = records.map(({ record, score, risk, alert, warning, priority }) =>
    [escapeCsvFormula(record), score, risk, alert, warning, priority].map(String),
  );
  return `${csvFormatRows([['record', 'score', 'risk', 'alert', 'warning', 'priority'], ...rows])}\n`;
}
