// Trains and repairs models on PhysioNet 2012 as a study does, at an alert rate of 20% of the validation stays.
import type { Cohort, Split } from '../lib/cohort/cohort.ts';
import type { Encoding } from '../lib/features/encoder.ts';
import { fitEncoder } from '../lib/features/encoders.ts';
import { createDenseFeatures, toDenseValues } from '../lib/features/features.ts';
import { learners } from '../lib/learners/index.ts';
import type { Dataset, Model } from '../lib/learners/learner.ts';
import { wrapWithOffset } from '../lib/learners/offset.ts';
import type { Predictor } from '../lib/learners/predictor.ts';
import { createTrainedPredictor } from '../lib/learners/trained-predictor.ts';
import { createSeverityScale, selectRepairedAttributes } from '../lib/repair/attributes.ts';
import { fitRepaired } from '../lib/repair/fit.ts';
import { fitOffset } from '../lib/repair/frontier.ts';
import { repairOption } from '../lib/repair/options.ts';
import { findAlertRateThreshold } from '../lib/statistics/alert-rate.ts';
import { calibrateScores, fitShrunkLogistic } from '../lib/statistics/calibration.ts';
import { loadCohortZones } from '../lib/test-cases/cohort-zones.ts';

const ALERT_RATE = 0.2;

export interface ModelRecipe {
  readonly kind: string;
  readonly options: object;
  readonly encoding: Encoding;
}

/** Trains a model, and returns a function that gives its predictor under a study's `repair`, or under none. */
export async function trainRepairableModel(
  cohort: Cohort,
  split: Split,
  { kind, options: modelOptions, encoding }: ModelRecipe,
  seed: number,
): Promise<(repairEntry?: object) => Promise<Predictor>> {
  const learner = learners.get(kind);
  const options = learner.options.parse(modelOptions);
  const training = cohort.batch(split.train);
  const encoder = fitEncoder(training, encoding);
  const [train, validation] = [split.train, split.validation].map((rows): Dataset => {
    const features = encoder.encode(cohort.batch(rows));
    return {
      features: createDenseFeatures(toDenseValues(features), features.columns, features.timeStepCount),
      targets: Float64Array.from(rows, (row) => cohort.labels[row]),
    };
  });
  const task = { train, validation, seed: [seed, kind, 1] };
  const createPredictor = (model: Model): Predictor => {
    const scores = model.predictProba(validation.features);
    const calibrator = fitShrunkLogistic(scores, validation.targets);
    const threshold = findAlertRateThreshold(calibrateScores(calibrator, scores), ALERT_RATE);
    return createTrainedPredictor({ encoder, model }, { calibrator, threshold });
  };
  const unrepaired = await learner.fit(task, options);
  const cohortZones = loadCohortZones({}, cohort, split.train);

  return async (repairEntry) => {
    const repair = repairOption.parse(repairEntry);
    const baseline = createPredictor(unrepaired);
    if (repair?.method === 'cases')
      return createPredictor(
        await fitRepaired(learner, task, options, { encoder, training, unrepaired, cohortZones }, { repair }),
      );
    if (repair?.method !== 'offset') return baseline;
    const attributes = selectRepairedAttributes(repair, cohortZones, cohort.layout);
    const validationSet = { batch: cohort.batch(split.validation), labels: validation.targets };
    const scale = createSeverityScale(attributes, validationSet.batch, repair.readings);
    return wrapWithOffset(baseline, (await fitOffset(baseline, validationSet, scale, repair)).offset);
  };
}
