// Trains any Python class that has scikit-learn's `fit` and `predict_proba`.
import { resolve } from 'node:path';
import { z } from 'zod';
import { InputError } from '../../errors.ts';
import { createRandomStream } from '../../statistics/random.ts';
import { InputPath, inputPathSchema } from '../../storage/input-path.ts';
import { computeEventRate } from '../fitting.ts';
import type { Capability, Dataset, FitTask, Learner, Model } from '../learner.ts';
import type { Frame } from './bridge-thread.ts';
import { createPythonModel, loadPythonModel, toFeatureBuffer } from './model.ts';
import { getPythonProcess, type PythonProcess } from './process.ts';

const options = z.strictObject({
  estimator: z
    .string({ error: '`estimator` is required, such as sklearn.ensemble.ExtraTreesClassifier.' })
    .regex(/^[\p{L}_][\p{L}\d_-]*(\.[\p{L}_][\p{L}\d_-]*)+$/u, {
      error: '`estimator` must be a module and a class, such as my_model.Classifier for my_model.py.',
    })
    .describe(
      'A class with `fit` and `predict_proba`, or a function that returns an instance of one, as `module.Name`.',
    ),
  params: z.record(z.string(), z.unknown()).default({}).describe("The estimator's keyword arguments."),
  python: z
    .string()
    .min(1)
    .transform((python) => (/[\\/]/.test(python) ? new InputPath(python) : python))
    .optional()
    .describe(
      'The path of the interpreter, or a command on `PATH`. Default: `python3`, or `python` on Windows.',
    ),
  input: z
    .enum(['table', 'sequence'])
    .default('table')
    .describe(
      'Whether `X` has the shape (records, columns), or is the hourly grid (records, hours, columns).',
    ),
  directory: inputPathSchema
    .prefault('.')
    .describe(
      "The working directory, where modules are looked for first. Default: the study file's directory.",
    ),
  timeout: z
    .number()
    .positive()
    .max(2_000_000)
    .default(3600)
    .describe(
      'The seconds after which a call that has reported no progress and saved no checkpoint is terminated.',
    ),
});
type PythonOptions = z.output<typeof options>;

/** A search grid names an entry of `params` with this prefix. */
export const PARAMETER_PREFIX = 'params.';
const CANCELLATION_POLL_INTERVAL_MS = 250;

function getInterpreter({ python }: Pick<PythonOptions, 'python'>): string {
  if (python instanceof InputPath) return resolve(python.location);
  return python ?? (process.platform === 'win32' ? 'python' : 'python3');
}

/** Returns the interpreter of a study's model, or undefined if it is not a Python model. */
export const findInterpreter = (model: { readonly kind: string }): string | undefined =>
  model.kind === pythonLearner.name ? getInterpreter(model as Pick<PythonOptions, 'python'>) : undefined;

function getProcess(settings: PythonOptions): PythonProcess {
  const directory = resolve(settings.directory.location);
  const python = getInterpreter(settings);
  return getPythonProcess({ python, estimator: settings.estimator, directory, workingDirectory: directory });
}

/** Returns `params`, overridden by any search candidate that is merged into `settings`. */
function getParameters(settings: PythonOptions): Record<string, unknown> {
  const overrides = Object.entries(settings)
    .filter(([key]) => key.startsWith(PARAMETER_PREFIX))
    .map(([key, value]) => [key.slice(PARAMETER_PREFIX.length), value]);
  return { ...settings.params, ...Object.fromEntries(overrides) };
}

/** Constructs the estimator, which validates its parameters, and returns its capabilities. */
function inspectEstimator(settings: PythonOptions): Capability[] {
  const fields = { params: getParameters(settings) };
  return getProcess(settings).callSync({ operation: 'inspect', fields, timeoutSeconds: settings.timeout })
    .value as Capability[];
}

const toDatasetBuffers = (
  name: string,
  { features, targets, sampleWeights }: Dataset,
): Record<string, ArrayBufferView<ArrayBuffer>> => ({
  [`${name}.features`]: toFeatureBuffer(features),
  [`${name}.targets`]: targets.slice(),
  ...(sampleWeights && { [`${name}.weights`]: sampleWeights.slice() }),
});

async function fitEstimator(task: FitTask, settings: PythonOptions): Promise<Model> {
  const { train, validation, checkpoint, reportProgress } = task;
  computeEventRate(train);
  reportProgress?.(0);
  const { columns, timeStepCount } = train.features;
  const rowShape = settings.input === 'sequence' ? [timeStepCount, columns.length] : [columns.length];
  const savedState = await checkpoint?.load<Uint8Array>();
  const buffers = {
    ...toDatasetBuffers('train', train),
    ...(validation && toDatasetBuffers('validation', validation)),
    ...(savedState && { checkpoint: new Uint8Array(savedState) }),
  };
  const seed = createRandomStream(...task.seed, 'python').integer(2 ** 31 - 1);
  const [pythonProcess, timeoutSeconds] = [getProcess(settings), settings.timeout];

  let progressFraction = 0;
  const controller = new AbortController();
  // `reportProgress` throws after cancellation, and most estimators report no progress of their own.
  using _timer = setInterval(() => {
    try {
      reportProgress?.(progressFraction);
    } catch (error) {
      controller.abort(error);
    }
  }, CANCELLATION_POLL_INTERVAL_MS);
  const handleFrame = async ({ type, value, body }: Frame): Promise<void> => {
    if (type === 'checkpoint') await checkpoint?.save(body);
    else progressFraction = value as number;
  };
  return await createPythonModel(pythonProcess, { rowShape, timeoutSeconds }, (modelId) => {
    const fields = { model_id: modelId, params: getParameters(settings), seed, row_shape: rowShape };
    const signal = AbortSignal.any([controller.signal, ...(task.signal ? [task.signal] : [])]);
    return pythonProcess.call({ operation: 'fit', fields, buffers, timeoutSeconds }, handleFrame, signal);
  });
}

export const pythonLearner: Learner<typeof options> = {
  name: 'python',
  version: 1,
  options,
  input: 'table',
  capabilities: [],
  runsStoredCode: true,
  configure(settings) {
    let capabilities: Capability[] | undefined;
    return {
      ...pythonLearner,
      input: settings.input,
      get capabilities() {
        capabilities ??= inspectEstimator(settings);
        return capabilities;
      },
      validateCandidate(candidate) {
        const invalidKey = Object.keys(candidate).find((key) => !key.startsWith(PARAMETER_PREFIX));
        if (invalidKey)
          throw new InputError(
            `A Python model's \`search.grid\` names entries of \`params\`. Replace \`${invalidKey}\` by \`${PARAMETER_PREFIX}${invalidKey}\`.`,
          );
        inspectEstimator({ ...settings, ...candidate });
      },
    };
  },
  resolveEngine(settings) {
    inspectEstimator(settings);
    const { pythonVersion, packages } = getProcess(settings).environment;
    return Object.entries({ python: pythonVersion, ...packages })
      .map((nameAndVersion) => nameAndVersion.join(' '))
      .join(', ');
  },
  listFiles: (settings) => getProcess(settings).environment.sourceFiles,
  estimateFitSeconds: ({ input }) => (input === 'sequence' ? 60 : 5),
  fit: fitEstimator,
  load: loadPythonModel,
};
