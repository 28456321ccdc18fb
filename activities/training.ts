import { cp, mkdir } from 'node:fs/promises';
import { mean } from 'd3-array';
import { z } from 'zod';
import { defineActivity } from '../lib/dag/activity.ts';
import { InputError } from '../lib/errors.ts';
import { chooseThreshold } from '../lib/evaluation/threshold.ts';
import { loadEncoder } from '../lib/features/encoders.ts';
import { selectRows } from '../lib/features/features.ts';
import { openTaskLearner } from '../lib/learners/configure.ts';
import { type ImbalanceMethod, rebalanceClasses } from '../lib/learners/imbalance.ts';
import type { Dataset } from '../lib/learners/learner.ts';
import { trainingHistoryTable } from '../lib/learners/tables.ts';
import { getModelDirectory, predictorFile } from '../lib/learners/trained-predictor.ts';
import { addWeightSupport } from '../lib/learners/weight-support.ts';
import { fitRepaired, type RepairData, type RepairSettings } from '../lib/repair/fit.ts';
import {
  type CalibrationMethod,
  calibrateScores,
  calibratorSchema,
  fitCalibrator,
} from '../lib/statistics/calibration.ts';
import type { Seed } from '../lib/statistics/random.ts';
import { defineJsonFile } from '../lib/storage/json-file.ts';
import { writeTable } from '../lib/storage/tables.ts';
import type { TrainedModelOptions } from '../lib/study/model-options.ts';
import { type ParseOptions, parseOptionsFile } from '../lib/study/parse-options.ts';
import { loadCohortZones } from '../lib/test-cases/cohort-zones.ts';
import { openTargets } from './deployment-log.ts';
import { openCohortAndSplit, openFeatures } from './inputs.ts';
import { readChosenOptions } from './search.ts';

const numbers = z.array(z.number());

/** A model's scores on the real validation patients, the only data that calibration and thresholds use. */
export const validationFile = defineJsonFile(
  'validation.json',
  1,
  z.strictObject({ scores: numbers, targets: numbers, weights: numbers.optional() }),
);

export const calibrationFile = defineJsonFile(
  'calibration.json',
  1,
  z.strictObject({ calibrator: calibratorSchema.nullable() }),
);

export const thresholdsFile = defineJsonFile('thresholds.json', 1, z.strictObject({ byInstance: numbers }));

export const trainModelActivity = defineActivity<{
  kind: string;
  options: Record<string, unknown>;
  imbalance: ImbalanceMethod;
  seed: Seed;
  engine?: string;
  repair?: RepairSettings;
}>()({
  name: 'trainModel',
  stage: 'train',
  version: 2,
  inputs: {
    cohort: 'one',
    split: 'one',
    encoder: 'one',
    features: 'one',
    search: 'optional',
    adjustment: 'optional',
    unrepaired: 'optional',
  },
  tables: [trainingHistoryTable],
  async run({ params, inputs, outputDirectory, reportProgress, checkpoint }) {
    const { imbalance, seed, repair } = params;
    const learner = addWeightSupport(openTaskLearner(params));
    const options = { ...params.options, ...(await readChosenOptions(inputs.search)) };
    const { cohort, split } = await openCohortAndSplit(inputs);
    const features = await openFeatures(inputs.features);
    const selectTargets = await openTargets(cohort, inputs.adjustment, learner);
    const selectDataset = (splitName: 'train' | 'validation'): Dataset => ({
      features: selectRows(features, split[splitName]),
      ...selectTargets(split[splitName], splitName),
    });
    const train = rebalanceClasses(
      { train: selectDataset('train'), seed, reportProgress: () => reportProgress(0) },
      imbalance,
    );
    const validation = selectDataset('validation');
    const task = { train, validation, seed, reportProgress, checkpoint };
    const loadRepairData = async (): Promise<RepairData> => ({
      encoder: await loadEncoder(inputs.encoder),
      training: cohort.batch(split.train),
      cohortZones: loadCohortZones(repair?.zones ?? {}, cohort, split.train),
      unrepaired: inputs.unrepaired ? await learner.load(getModelDirectory(inputs.unrepaired)) : undefined,
    });
    const model = await (repair
      ? fitRepaired(learner, task, options, await loadRepairData(), repair)
      : learner.fit(task, options));
    using _model = { [Symbol.dispose]: () => model.close?.() };

    await mkdir(getModelDirectory(outputDirectory));
    await model.save(getModelDirectory(outputDirectory));
    await validationFile.write(outputDirectory, {
      scores: [...model.predictProba(validation.features)],
      targets: [...validation.targets],
      weights: validation.sampleWeights && [...validation.sampleWeights],
    });
    const history = (model.history ?? []).map(
      ({ epoch, trainLoss, validationLoss, validationAuprc, chosen }) => ({
        epoch,
        train_loss: trainLoss,
        validation_loss: validationLoss,
        validation_auprc: validationAuprc,
        chosen,
      }),
    );
    await writeTable(outputDirectory, trainingHistoryTable, history);
  },
});

export const calibrateModelActivity = defineActivity<{ calibration: CalibrationMethod; centred?: true }>()({
  name: 'calibrateModel',
  stage: 'train',
  version: 1,
  inputs: { trained: 'one' },
  async run({ params, inputs, outputDirectory }) {
    const { scores, targets, weights } = await validationFile.read(inputs.trained);
    const calibrator = fitCalibrator(params.calibration, { scores, targets, weights }, params.centred);
    await calibrationFile.write(outputDirectory, { calibrator });
    const risks = calibrator ? [...calibrateScores(calibrator, Float64Array.from(scores))] : scores;
    await validationFile.write(outputDirectory, { scores: risks, targets, weights });
  },
});

export const tuneThresholdActivity = defineActivity<Pick<TrainedModelOptions, 'threshold'>>()({
  name: 'tuneThreshold',
  stage: 'train',
  version: 1,
  inputs: { calibrated: 'many' },
  async run({ params: { threshold: rule }, inputs, outputDirectory }) {
    const validations = await Promise.all(inputs.calibrated.map(validationFile.read));
    const thresholds = validations.map(({ scores, targets, weights }) =>
      typeof rule === 'number' ? rule : chooseThreshold(rule, scores, targets, weights),
    );
    if (thresholds.some(Number.isNaN))
      throw new InputError(
        'The validation records have one class, so no threshold can be tuned. Enlarge `split.validation`, or set `threshold` to a number.',
      );
    // Pias et al. give all instances the mean threshold. Rounding keeps a risk of 0.2 alerting at a mean of 0.2s.
    const meanThreshold = Number(mean(thresholds)?.toFixed(12));
    const byInstance = rule === 'f1' ? thresholds.map(() => meanThreshold) : thresholds;
    await thresholdsFile.write(outputDirectory, { byInstance });
  },
});

export const assemblePredictorActivity = defineActivity<{
  kind: string;
  instance: number;
  reading: ParseOptions;
}>()({
  name: 'assemblePredictor',
  stage: 'train',
  version: 1,
  inputs: { encoder: 'one', trained: 'one', calibrated: 'one', thresholds: 'one' },
  async run({ params: { kind, instance, reading }, inputs, outputDirectory }) {
    const { calibrator } = await calibrationFile.read(inputs.calibrated);
    const { byInstance } = await thresholdsFile.read(inputs.thresholds);
    await predictorFile.write(outputDirectory, { kind, calibrator, threshold: byInstance[instance - 1] });
    await parseOptionsFile.write(outputDirectory, reading);
    await (await loadEncoder(inputs.encoder)).save(outputDirectory);
    await cp(getModelDirectory(inputs.trained), getModelDirectory(outputDirectory), { recursive: true });
  },
});
