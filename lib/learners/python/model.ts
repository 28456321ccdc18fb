// A fitted estimator in a Python process. It is stored as a pickle, with a copy of the local modules that define it.
import { existsSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { isAbsolute, join, relative, resolve } from 'node:path';
import { range } from 'd3-array';
import { z } from 'zod';
import { InputError } from '../../errors.ts';
import { type Features, selectRows, toDenseValues } from '../../features/features.ts';
import { checksumFiles, listFiles } from '../../storage/files.ts';
import { hashValue } from '../../storage/hash.ts';
import { defineJsonFile } from '../../storage/json-file.ts';
import { assertRowWidth } from '../fitting.ts';
import type { LoadOptions, Model } from '../learner.ts';
import { getPythonProcess, type PythonProcess } from './process.ts';

const PICKLE_FILE = 'model.pickle';
const SOURCE_DIRECTORY = 'source';
/** 64 MB of float32 values. */
const MAX_BATCH_VALUE_COUNT = 2 ** 24;

const pythonModelFile = defineJsonFile(
  'python-model.json',
  1,
  z.strictObject({
    estimator: z.string(),
    python: z.string(),
    /** The versions of the estimator's direct imports. */
    packages: z.record(z.string(), z.string()),
    rowShape: z.array(z.int()),
    timeoutSeconds: z.number(),
  }),
);

export interface ModelSettings {
  /** `[columns]` for a table, and `[hours, columns]` for a sequence. */
  readonly rowShape: readonly number[];
  readonly timeoutSeconds: number;
}

export const toFeatureBuffer = (features: Features): Float32Array<ArrayBuffer> =>
  toDenseValues(features) as Float32Array<ArrayBuffer>;

/** Releases the models that are garbage-collected without a call to `close`. */
const finalizers = new FinalizationRegistry<() => void>((release) => release());

/** Allocates a model in `pythonProcess`, and awaits `initialize`, which fits or loads it. */
export async function createPythonModel(
  pythonProcess: PythonProcess,
  { rowShape, timeoutSeconds }: ModelSettings,
  initialize: (modelId: number) => Promise<void>,
): Promise<Model> {
  const modelId = pythonProcess.allocateModelId();
  const close = pythonProcess.releaseModel.bind(pythonProcess, modelId);
  await initialize(modelId).catch((error) => {
    close();
    throw error;
  });
  // Each method refers to `handle`, so a copy of the model also keeps it from being finalized.
  const handle = { model_id: modelId };
  finalizers.register(handle, close);
  const width = rowShape.reduce((product, length) => product * length);
  const batchSize = Math.ceil(MAX_BATCH_VALUE_COUNT / width);
  return {
    close,
    predictProba(features) {
      assertRowWidth(features, width);
      const probabilities = new Float64Array(features.rowCount);
      for (const start of range(0, features.rowCount, batchSize)) {
        const batch = selectRows(features, range(start, Math.min(start + batchSize, features.rowCount)));
        const { body } = pythonProcess.callSync({
          operation: 'predict',
          fields: { ...handle, row_shape: rowShape },
          buffers: { features: toFeatureBuffer(batch) },
          timeoutSeconds,
        });
        probabilities.set(new Float64Array((body as Uint8Array).buffer), start);
      }
      return probabilities;
    },
    async save(directory) {
      const { settings, environment } = pythonProcess;
      const path = resolve(directory, PICKLE_FILE);
      await pythonProcess.call({ operation: 'save', fields: { ...handle, path }, timeoutSeconds });
      for (const file of environment.sourceFiles) {
        const relativePath = relative(settings.directory, file);
        if (!relativePath.startsWith('..') && !isAbsolute(relativePath))
          await cp(file, join(directory, SOURCE_DIRECTORY, relativePath), { dereference: true });
      }
      await pythonModelFile.write(directory, {
        estimator: settings.estimator,
        python: settings.python,
        packages: Object.fromEntries(
          environment.directImports.map((name) => [name, environment.packages[name]]),
        ),
        rowShape: [...rowShape],
        timeoutSeconds,
      });
    },
  };
}

export async function loadPythonModel(directory: string, options: LoadOptions = {}): Promise<Model> {
  const { estimator, packages, python: storedPython, ...settings } = await pythonModelFile.read(directory);
  const requestedPython =
    options.python && /[\\/]/.test(options.python) ? resolve(options.python) : options.python;
  const python = requestedPython ?? storedPython;
  const sourceDirectory = resolve(directory, SOURCE_DIRECTORY);
  const sourceFiles = existsSync(sourceDirectory) ? await listFiles(sourceDirectory) : [];
  const pythonProcess = getPythonProcess(
    { python, estimator, directory: sourceDirectory, workingDirectory: tmpdir() },
    hashValue(await checksumFiles(sourceDirectory, sourceFiles)),
  );
  for (const [name, version] of Object.entries(packages)) {
    const installedVersion = pythonProcess.environment.packages[name] ?? 'none';
    if (installedVersion !== version)
      throw new InputError(
        `${estimator} was trained with ${name} ${version}, and ${python} has ${installedVersion}, which may give other risks. Use an interpreter with ${name} ${version}, or train the model again.`,
      );
  }
  const path = resolve(directory, PICKLE_FILE);
  return createPythonModel(pythonProcess, settings, (modelId) =>
    pythonProcess.call({
      operation: 'load',
      fields: { model_id: modelId, path },
      timeoutSeconds: settings.timeoutSeconds,
    }),
  );
}

/** Replaces the interpreter that the model in `directory` names. */
export async function setStoredInterpreter(directory: string, python: string): Promise<void> {
  await pythonModelFile.write(directory, { ...(await pythonModelFile.read(directory)), python });
}
