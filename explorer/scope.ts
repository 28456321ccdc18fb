// One cohort and variant of a results directory, with its records and predictors, each opened when first needed.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Cohort } from '../lib/cohort/cohort.ts';
import { cohortSummaryFile } from '../lib/cohort/cohort-files.ts';
import { loadCohort } from '../lib/cohort/load.ts';
import type { RecordSchema } from '../lib/cohort/records.ts';
import type { ExplorerEntry } from '../lib/dag/builder.ts';
import { getErrorMessage, InputError } from '../lib/errors.ts';
import { type Grouping, getGroupingName } from '../lib/evaluation/subgroups.ts';
import { loadEncoder } from '../lib/features/encoders.ts';
import { importers } from '../lib/importers/index.ts';
import { hasStoredImport, importFile, openImport } from '../lib/importers/stored-import.ts';
import type { LoadOptions } from '../lib/learners/learner.ts';
import type { Predictor } from '../lib/learners/predictor.ts';
import { applySavedRepair } from '../lib/learners/saved-repair.ts';
import { listExecutableModels, loadTrainedPredictor } from '../lib/learners/trained-predictor.ts';
import type { Results } from '../lib/rendering/results.ts';
import { createExportLocator, explorerIndexFile } from '../lib/study/exported-artifacts.ts';
import type { ModelInfo } from './api.ts';

type IndexEntry = Omit<ExplorerEntry, 'key'> & { readonly directory: string };

export interface OpenModel extends ModelInfo {
  readonly predictor?: Predictor;
  readonly unrepaired?: Predictor;
}

/** Says what opening the predictor in `directory` would run or contact, if anything. */
async function describeSideEffect(directory: string): Promise<string | undefined> {
  if (!hasStoredImport(directory))
    return (await listExecutableModels(directory)).length > 0
      ? 'Starting it runs its stored Python code.'
      : undefined;
  const { model } = await importFile.read(directory);
  if (!importers.get(model.kind).isVolatile) return undefined;
  return model.url
    ? `Starting it sends patients' values to ${model.url}.`
    : `Starting it runs ${JSON.stringify(model.command)}.`;
}

export class ExplorerScope implements AsyncDisposable {
  readonly name: string;
  readonly results: Results;
  private readonly directory: string;
  private readonly entries: readonly IndexEntry[];
  private readonly loadOptions: LoadOptions;
  private readonly models = new Map<string, Promise<OpenModel>>();
  private readonly stack = new AsyncDisposableStack();
  private cohort?: Promise<Cohort>;

  constructor(
    name: string,
    results: Results,
    directory: string,
    entries: readonly IndexEntry[],
    loadOptions: LoadOptions,
  ) {
    this.name = name;
    this.results = results;
    this.directory = directory;
    this.entries = entries;
    this.loadOptions = loadOptions;
  }

  get modelNames(): string[] {
    return this.results.modelEntries.map(({ name }) => name);
  }

  /** The study's `evaluation.subgroups`, by name. */
  get studyGroupings(): Map<string, Grouping> {
    const groupings =
      (this.results.study.evaluation as { subgroups?: Grouping[] } | undefined)?.subgroups ?? [];
    return new Map(groupings.map((grouping) => [getGroupingName(grouping), grouping]));
  }

  findDirectory(role: IndexEntry['role'], model?: string): string | undefined {
    const entry = this.entries.find((candidate) => candidate.role === role && candidate.model === model);
    const directory = entry && join(this.directory, entry.directory);
    return directory && existsSync(directory) ? directory : undefined;
  }

  loadCohort(): Promise<Cohort> {
    const directory = this.findDirectory('cohort');
    if (!directory)
      throw new InputError(
        'These results hold no patient records. Run the study again to add them, or type a patient in.',
      );
    this.cohort ??= loadCohort(directory);
    return this.cohort;
  }

  /** Without a cohort, the variables are those of the trained models. */
  async loadLayout(): Promise<RecordSchema> {
    const cohortDirectory = this.findDirectory('cohort');
    if (cohortDirectory) return (await cohortSummaryFile.read(cohortDirectory)).layout;
    const [modelDirectory] = this.modelNames.flatMap((name) => this.findDirectory('model', name) ?? []);
    return modelDirectory
      ? (await loadEncoder(modelDirectory)).layout
      : { channels: [], staticFeatures: [], hours: 0 };
  }

  private async openPredictor(directory: string): Promise<Predictor> {
    const predictor = hasStoredImport(directory)
      ? await applySavedRepair(directory, await openImport(directory))
      : await loadTrainedPredictor(directory, this.loadOptions);
    this.stack.defer(() => predictor.close?.());
    return predictor;
  }

  private async openModel(name: string, isRequested: boolean): Promise<OpenModel> {
    const directories = (['model', 'unrepaired'] as const).flatMap(
      (role) => this.findDirectory(role, name) ?? [],
    );
    if (!this.findDirectory('model', name))
      return { name, state: 'unavailable', detail: 'These results do not hold the model.' };
    let sideEffect: string | undefined;
    try {
      [sideEffect] = (await Promise.all(directories.map(describeSideEffect))).filter(Boolean);
      if (sideEffect && !isRequested) return { name, state: 'not-started', detail: sideEffect };
      const [predictor, unrepaired] = await Array.fromAsync(directories, (directory) =>
        this.openPredictor(directory),
      );
      if (predictor.fixedCases || predictor.hasRecordedScores)
        return {
          name,
          state: 'unavailable',
          detail: 'Only its scores for real patients are known, so it cannot score a change.',
        };
      return { name, state: 'ready', predictor, unrepaired };
    } catch (error) {
      return {
        name,
        state: sideEffect ? 'not-started' : 'unavailable',
        detail: [getErrorMessage(error), sideEffect].join(' ').trim(),
      };
    }
  }

  /** Opens a model, unless that would run a program or contact a server. */
  getModel(name: string): Promise<OpenModel> {
    return this.models.getOrInsertComputed(name, () => this.openModel(name, false));
  }

  async startModel(name: string): Promise<void> {
    const started = this.getModel(name).then((model) =>
      model.state === 'not-started' ? this.openModel(name, true) : model,
    );
    this.models.set(name, started);
    await started;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stack.disposeAsync();
  }
}

/** Creates the explorer's view of each of `scopes`, which are those of the results in `directory`. */
export async function createScopes(
  directory: string,
  scopes: readonly Results[],
  loadOptions: LoadOptions,
): Promise<ExplorerScope[]> {
  const locateExport = createExportLocator(scopes.map(({ scope }) => ({ ...scope })));
  // Results of release 0.1.0 have no index, and hold only the trained models.
  const entries: readonly IndexEntry[] = existsSync(join(directory, explorerIndexFile.fileName))
    ? (await explorerIndexFile.read(directory)).entries
    : scopes.flatMap(({ scope, modelEntries }) =>
        modelEntries.map(({ name }) => ({
          ...scope,
          role: 'model' as const,
          model: name,
          directory: locateExport({ ...scope }, ['models', name, '1']),
        })),
      );
  return scopes.map((results) => {
    const { scope, manifest } = results;
    const name = [manifest.name, manifest.asOf, scopes.length > 1 && `${scope.cohort}, ${scope.variant}`]
      .filter(Boolean)
      .join(', ');
    const scopeEntries = entries.filter(
      ({ cohort, variant }) => cohort === scope.cohort && variant === scope.variant,
    );
    return new ExplorerScope(`${name} (${directory})`, results, directory, scopeEntries, loadOptions);
  });
}
