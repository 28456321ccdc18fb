// Validates an imported model for an audit: selects the rows that may evaluate it, and checks its scores.

import { type Cohort, type Split, selectCensoringWeights } from '../cohort/cohort.ts';
import type { RecordBatch } from '../cohort/records.ts';
import { assertSameSplit } from '../cohort/split-csv.ts';
import { InputError } from '../errors.ts';
import type { Predictions, Predictor } from '../learners/predictor.ts';
import { findAlertRateThreshold } from '../statistics/alert-rate.ts';
import { computeAuroc } from '../statistics/discrimination.ts';
import {
  computeLogisticRisk,
  fitLogisticCalibration,
  type LogisticCoefficients,
  toClippedLogit,
} from '../statistics/recalibration.ts';
import { checkAssumedEventClass } from './event-class.ts';
import { describeFeed, type FeedSettings, type InputFeed, selectScoredRows } from './feed.ts';
import type { AuditOptions, Scorer } from './importer.ts';
import { createImportedPredictor, toDeployedBatch } from './predictor.ts';
import { checkReference } from './reference.ts';

const DAY_MS = 86_400_000;

/** Returns the rows that cannot have been in the model's training data. */
export function selectEligibleRows(
  cohort: Cohort,
  { trained_until }: Pick<AuditOptions, 'trained_until'>,
): Int32Array {
  const allRows = Int32Array.from(cohort.labels.keys());
  if (trained_until === undefined) return allRows;
  if (cohort.timeOrder === 'record-order')
    throw new InputError(
      "`trained_until` requires admission dates, and the cohort has none. Set the cohort's `time` to their column.",
    );
  const cutoff = new Date(trained_until);
  const earliestAdmissionTime = {
    dates: cutoff.getTime() + DAY_MS,
    years: Date.UTC(cutoff.getUTCFullYear() + 1, 0),
    // Estimated dates are accurate only to about a year.
    'estimated-dates': cutoff.getTime() + 366 * DAY_MS,
  }[cohort.timeOrder];
  const eligibleRows = allRows.filter((row) => cohort.admitted[row] >= earliestAdmissionTime);
  if (eligibleRows.length > 0) return eligibleRows;
  throw new InputError(
    `No record was admitted after ${trained_until}, the model's \`trained_until\`. Audit it on later data.`,
  );
}

type ValidationOptions = AuditOptions & { readonly holdsOutValidation?: true; readonly alertRate?: number };

/** Returns the rows on which a recalibration, an alert rate or an offset is fitted, if the model has one. */
const getFittingRows = (options: ValidationOptions, split: Split): Set<number> =>
  new Set(options.recalibrate || options.alertRate || options.holdsOutValidation ? split.validation : []);

/** Returns the eligible rows that the audit scores. Under `trained_on_split`, these are the test and fitting rows. */
export function selectAuditedRows(cohort: Cohort, options: ValidationOptions, split: Split): Int32Array {
  const rows = selectEligibleRows(cohort, options);
  if (!options.trained_on_split) return rows;
  const heldOutRows = new Set(split.test).union(getFittingRows(options, split));
  return rows.filter((row) => heldOutRows.has(row));
}

/** Returns up to `count` evenly spaced elements of `rows`. */
export function sampleEvenly(rows: Int32Array, count: number): Int32Array {
  const length = Math.min(count, rows.length);
  return Int32Array.from({ length }, (_, index) => rows[Math.floor((index * rows.length) / length)]);
}

export const areAllClose = (
  expected: ArrayLike<number>,
  actual: ArrayLike<number>,
  tolerance: number,
): boolean =>
  Array.from(expected).every(
    (value, row) => Math.abs(value - actual[row]) <= tolerance * (1 + Math.abs(value)),
  );

/** The number of records that are scored a second time, in reverse order and in a smaller batch. */
const RESCORED_RECORD_COUNT = 16;

async function checkDeterminism(
  predictor: Predictor,
  sample: RecordBatch,
  risk: Float64Array,
): Promise<void> {
  const repeatedPredictions = await predictor.predict({
    ...sample,
    records: sample.records.slice(0, RESCORED_RECORD_COUNT).reverse(),
  });
  if (!areAllClose(repeatedPredictions.risk.reverse(), risk, 1e-4)) {
    throw new InputError(
      'The model returned two different scores for one record. It must return scores in request order, with no ' +
        'dropout or other randomness, and with no statistics fitted to the batch.',
    );
  }
}

/** With fewer scores, the values could match another scale by chance. */
const MIN_SCORES_FOR_SCALE_CHECK = 50;

/** Throws if the scores are in the range of `scale` but evidently are probabilities or class labels. */
function checkScale({ score, risk }: Predictions, { scale, threshold, reference }: AuditOptions): void {
  if (scale === 'points' || score.length < MIN_SCORES_FOR_SCALE_CHECK || new Set(score).size < 2) return;
  const isScaleSuspect = !reference && (scale === 'logit' || (scale === 'percent' && threshold > 1));
  if (isScaleSuspect && score.every((value) => value >= 0 && value <= 1)) {
    throw new InputError(
      `The model's scores all lie from 0 to 1, as probabilities do. Remove \`scale: ${scale}\` or, if it is right, give \`reference\` rows.`,
    );
  }
  if (risk.every((value) => value === 0 || value === 1)) {
    throw new InputError(
      'The model returns only 0 and 1, which are class labels. Make it return probabilities (`predict_proba`), ' +
        'or set `scale: points` if it is a binary rule.',
    );
  }
}

const getRecalibrationTransform = ({ inPoints }: Predictor): ((risk: number) => number) =>
  inPoints ? Number : toClippedLogit;

/** Applies a strictly increasing map to both risks and `threshold`, so that the same records alert. */
export function recalibratePredictor(predictor: Predictor, coefficients: LogisticCoefficients): Predictor {
  const transform = getRecalibrationTransform(predictor);
  const recalibrateRisk = (risk: number): number => computeLogisticRisk(coefficients, transform(risk));
  return {
    ...predictor,
    inPoints: false,
    threshold: recalibrateRisk(predictor.threshold),
    async predict(batch) {
      const { score, risk } = await predictor.predict(batch);
      return { score, risk: risk.map(recalibrateRisk) };
    },
  };
}

async function fitRecalibration(
  predictor: Predictor,
  { cohort, rows }: ReturnType<ValidationSelector>,
): Promise<LogisticCoefficients> {
  const { risk } = await predictor.predict(cohort.batch(rows));
  const coefficients = fitLogisticCalibration(
    risk.map(getRecalibrationTransform(predictor)),
    rows.map((row) => cohort.labels[row]),
    { weights: selectCensoringWeights(cohort, rows) },
  );
  if (coefficients.slope > 0) return coefficients;
  throw new InputError(
    `The model cannot be recalibrated on its ${rows.length} validation records: they are too few, or the event rate does not increase with the score. Remove \`recalibrate\`.`,
  );
}

async function fitAlertRateThreshold(
  predictor: Predictor,
  { cohort, rows }: ReturnType<ValidationSelector>,
  scale: AuditOptions['scale'],
  alertRate: number,
): Promise<number> {
  if (rows.length * alertRate < 1)
    throw new InputError(
      `The model has too few validation records for \`alert_rate: ${alertRate}\`. Give \`threshold\` as a number.`,
    );
  const { score, risk } = await predictor.predict(cohort.batch(rows));
  return findAlertRateThreshold(
    scale === 'percent' ? score : risk,
    alertRate,
    selectCensoringWeights(cohort, rows),
  );
}

export interface ImportValidation {
  /** `test` holds the evaluation rows, and `validation` the rows that fit `recalibration`, an alert rate or an offset. */
  readonly split: Split;
  /** The stated threshold, or the one that gives `alertRate`, on the same scale. */
  readonly threshold: number;
  readonly preCutoffRecordCount: number;
  /** The number of records that have none of the model's inputs, and no score. */
  readonly unscoredRecordCount: number;
  readonly feed: readonly InputFeed[];
  readonly reference?: { readonly rows: number; readonly maxAbsoluteError: number };
  readonly recalibration?: LogisticCoefficients;
  /** Sample records and their scores, which detect a later change to the model. */
  readonly probe: { readonly batch: RecordBatch; readonly score: Float64Array };
}

const PROBE_RECORD_COUNT = 256;
const ORDER_CHECK_RECORD_COUNT = 5000;

/** Scores a larger sample only if `probeScores` do not already increase with the outcome. */
async function checkEventClass(
  predictor: Predictor,
  cohort: Cohort,
  rows: Int32Array,
  probeScores: Float64Array,
): Promise<void> {
  const selectOutcomes = (sample: Int32Array): number[] => Array.from(sample, (row) => cohort.labels[row]);
  if (computeAuroc(probeScores, selectOutcomes(sampleEvenly(rows, PROBE_RECORD_COUNT))) > 0.6) return;
  const sample = sampleEvenly(rows, ORDER_CHECK_RECORD_COUNT);
  const scores =
    sample.length > probeScores.length ? (await predictor.predict(cohort.batch(sample))).score : probeScores;
  checkAssumedEventClass(scores, selectOutcomes(sample));
}

/** Maps validation rows to the records on which a threshold or a recalibration is fitted. */
export type ValidationSelector = (rows: Int32Array) => { cohort: Cohort; rows: Int32Array };

/** Runs every check on an imported model. `split` is the cohort's split. */
export async function validateImportedModel(
  scorer: Scorer,
  options: ValidationOptions,
  cohort: Cohort,
  split: Split,
  feedSettings: FeedSettings = {},
  selectValidation: ValidationSelector = (rows) => ({ cohort, rows }),
): Promise<ImportValidation> {
  if (options.trained_on_split) await assertSameSplit(options.trained_on_split.location, cohort, split);
  const postCutoffRows = selectAuditedRows(cohort, options, split);
  const feed = describeFeed(scorer, options, cohort, postCutoffRows, feedSettings);
  if (scorer.hasRecordedScores && feed[0].measured === 0)
    throw new InputError(
      `No eligible record has a value in "${feed[0].variable}". Check the extract, the cohort's \`missing\` codes and the model's \`trained_until\`.`,
    );
  const eligibleRows = await selectScoredRows(scorer, options, cohort, postCutoffRows);
  const predictor = createImportedPredictor(scorer, options);
  const reference =
    options.reference && (await checkReference(predictor, options.reference, options.scale, cohort));
  const sampleBatch = (recordCount: number): RecordBatch =>
    toDeployedBatch(cohort.batch(sampleEvenly(eligibleRows, recordCount)), options);
  if (!reference) scorer.checkColumnOrder?.(sampleBatch(ORDER_CHECK_RECORD_COUNT));
  const batch = sampleBatch(PROBE_RECORD_COUNT);
  const { score, risk } = await predictor.predict(batch);
  await checkDeterminism(predictor, batch, risk);
  checkScale({ score, risk }, options);
  if (!reference) await scorer.checkOutputs?.(batch);
  if (scorer.isEventClassAssumed) await checkEventClass(predictor, cohort, eligibleRows, score);

  const recalibrationRows = getFittingRows(options, split);
  const validation = eligibleRows.filter((row) => recalibrationRows.has(row));
  return {
    split: {
      train: new Int32Array(),
      validation,
      test: eligibleRows.filter((row) => !recalibrationRows.has(row)),
    },
    threshold: options.alertRate
      ? await fitAlertRateThreshold(predictor, selectValidation(validation), options.scale, options.alertRate)
      : options.threshold,
    preCutoffRecordCount: cohort.size - postCutoffRows.length,
    unscoredRecordCount: postCutoffRows.length - eligibleRows.length,
    feed,
    reference,
    recalibration: options.recalibrate
      ? await fitRecalibration(predictor, selectValidation(validation))
      : undefined,
    probe: { batch, score },
  };
}
