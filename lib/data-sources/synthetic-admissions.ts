// Ten years of admissions, summarised at entry, in which kidney injury can lead to death. The risks are invented.
import { z } from 'zod';
import { createAttributeVariable, getAttributes } from '../cohort/attributes.ts';
import { createRandomStream, type Random } from '../statistics/random.ts';
import { sigmoid } from '../statistics/sigmoid.ts';
import { cohortKeys, createSizeOption, defineDataSource } from './data-source.ts';
import { type GeneratedRecord, generateRecords } from './generate-records.ts';

/** Static features that shift a patient's log-odds of treatment after an alert, and of responding to it. */
export const interventionShiftFeatures = {
  adherence: 'adherence-shift',
  response: 'response-shift',
} as const;

const FIRST_DAY = Date.UTC(2015, 0, 1);
const LAST_DAY = Date.UTC(2025, 0, 1);
const FOLLOW_UP_HOURS = 120;

/** Each z-score is the latent factors `illness` and `kidney` times these loadings, plus independent noise. */
// biome-ignore format: a table
const measurements = {
  'heart-rate':        { centre: 88,   spread: 16,   illness: 0.45,  kidney: 0,     missing: 0.01 },
  'systolic-pressure': { centre: 120,  spread: 20,   illness: -0.45, kidney: 0,     missing: 0.01 },
  'mean-pressure':     { centre: 80,   spread: 12,   illness: -0.45, kidney: -0.15, missing: 0.02 },
  'respiratory-rate':  { centre: 19,   spread: 0.22, illness: 0.45,  kidney: 0,     missing: 0.02, skewed: true },
  'oxygen-saturation': { centre: 96.5, spread: 2.2,  illness: -0.35, kidney: 0,     missing: 0.02 },
  temperature:         { centre: 37,   spread: 0.7,  illness: 0.1,   kidney: 0,     missing: 0.05 },
  glucose:             { centre: 130,  spread: 0.3,  illness: 0.2,   kidney: 0,     missing: 0.08, skewed: true },
  ph:                  { centre: 7.38, spread: 0.07, illness: -0.4,  kidney: -0.25, missing: 0.35 },
  lactate:             { centre: 1.7,  spread: 0.55, illness: 0.6,   kidney: 0.1,   missing: 0.3,  skewed: true },
  creatinine:          { centre: 1.05, spread: 0.5,  illness: 0.2,   kidney: 0.75,  missing: 0.03, skewed: true },
  'urea-nitrogen':     { centre: 20,   spread: 0.55, illness: 0.25,  kidney: 0.65,  missing: 0.03, skewed: true },
  potassium:           { centre: 4.2,  spread: 0.55, illness: 0.05,  kidney: 0.4,   missing: 0.03 },
  sodium:              { centre: 139,  spread: 4.5,  illness: 0,     kidney: 0,     missing: 0.03 },
  bicarbonate:         { centre: 24,   spread: 4,    illness: -0.35, kidney: -0.3,  missing: 0.04 },
  albumin:             { centre: 3.4,  spread: 0.55, illness: -0.4,  kidney: -0.1,  missing: 0.45 },
  haemoglobin:         { centre: 11.5, spread: 2,    illness: -0.15, kidney: -0.25, missing: 0.04 },
  platelets:           { centre: 205,  spread: 0.42, illness: -0.2,  kidney: 0,     missing: 0.04, skewed: true },
  'white-cells':       { centre: 10.5, spread: 0.42, illness: 0.3,   kidney: 0,     missing: 0.04, skewed: true },
};
type ZScores = Record<keyof typeof measurements | 'age', number>;

const createAdherenceOption = (condition: string): z.ZodDefault<z.ZodNumber> =>
  z
    .number()
    .min(0)
    .max(5)
    .default(0)
    .describe(`The rise in the log-odds that an alert is acted on, ${condition}.`);

const optionsSchema = z.strictObject({
  format: z
    .literal('synthetic-admissions')
    .describe('Generated, dated admissions with a known true risk of kidney injury and of death.'),
  ...cohortKeys,
  size: createSizeOption(20_000),
  drift: z
    .number()
    .min(0)
    .max(2)
    .default(0)
    .describe('How far patients and their risks change over the years; 1 is a marked change.'),
  adherence_by_severity: createAdherenceOption('for each standard deviation of recorded severity'),
  adherence_by_frailty: createAdherenceOption(
    'for each standard deviation of a frailty that no record shows',
  ),
  effect_by_severity: z
    .number()
    .min(-5)
    .max(5)
    .default(0)
    .describe('The change in the log-odds that treatment works, for each standard deviation of severity.'),
});
type AdmissionOptions = z.output<typeof optionsSchema>;

/**
 * The log-odds of death that the recorded values explain, with a mean near 0. `drift` transfers weight from the
 * shock terms to the breathing terms.
 */
function computeRecordedLogOdds(scores: ZScores, drift: number): number {
  const shock =
    0.4 * scores.lactate -
    0.22 * scores['systolic-pressure'] +
    0.15 * scores['heart-rate'] -
    0.15 * scores.ph;
  const breathing = 0.25 * scores['respiratory-rate'] - 0.18 * scores['oxygen-saturation'];
  const reserve =
    0.45 * scores.age - 0.18 * scores.albumin + 0.2 * scores['urea-nitrogen'] - 0.1 * scores.platelets;
  const quadraticTerms = 0.12 * (scores.temperature ** 2 - 1) + 0.07 * (scores.sodium ** 2 - 1);
  return (1 - 0.7 * drift) * shock + (1 + drift) * breathing + reserve + quadraticTerms;
}

/** The standard deviation of `computeRecordedLogOdds`. */
const RECORDED_LOG_ODDS_SD = 1.1;

function sampleMeasurements(random: Random, drift: number): { scores: ZScores; staticFeatures: number[] } {
  const [illness, kidney] = [random.normal() + 0.4 * drift, random.normal()];
  const age = Math.max(18, Math.min(99, Math.round(64 + 16 * random.normal())));
  const scores = { age: (age - 64) / 16 } as ZScores;
  const values = Object.entries(measurements).map(([name, measurement]) => {
    const noiseWeight = Math.sqrt(1 - measurement.illness ** 2 - measurement.kidney ** 2);
    const score = measurement.illness * illness + measurement.kidney * kidney + noiseWeight * random.normal();
    scores[name as keyof ZScores] = score;
    const { centre, spread, missing } = measurement;
    const value = 'skewed' in measurement ? centre * Math.exp(spread * score) : centre + spread * score;
    const [low, high] = getAttributes().get(name)?.valid ?? [value, value];
    return random.uniform() < missing
      ? Number.NaN
      : Math.max(low, Math.min(high, Math.round(100 * value) / 100));
  });
  return { scores, staticFeatures: [age, Number(random.uniform() < 0.56), ...values] };
}

/** Lists the `interventionShiftFeatures` that `options` enables, each as a function of severity and frailty. */
function listInterventionShifts(
  options: AdmissionOptions,
): [name: string, shift: (severity: number, frailty: number) => number][] {
  const { adherence_by_severity: bySeverity, adherence_by_frailty: byFrailty, effect_by_severity } = options;
  const shifts: ReturnType<typeof listInterventionShifts> = [];
  if (bySeverity > 0 || byFrailty > 0)
    shifts.push([
      interventionShiftFeatures.adherence,
      (severity, frailty) => bySeverity * severity + byFrailty * frailty,
    ]);
  if (effect_by_severity !== 0)
    shifts.push([interventionShiftFeatures.response, (severity) => effect_by_severity * severity]);
  return shifts;
}

/** `elapsedFraction` is the fraction of the ten years that precedes this admission. */
function generateAdmission(
  random: Random,
  elapsedFraction: number,
  options: AdmissionOptions,
): GeneratedRecord {
  const drift = options.drift * elapsedFraction;
  const { scores, staticFeatures } = sampleMeasurements(random, drift);
  const [recordedLogOdds, frailty] = [computeRecordedLogOdds(scores, drift), random.normal()];
  const injuryRisk = sigmoid(
    -1.7 + 0.75 * scores.creatinine - 0.25 * scores['mean-pressure'] + 0.4 * recordedLogOdds + 0.3 * frailty,
  );
  const deathRisks = [0, 1].map((injured) =>
    sigmoid(-3.3 - 0.6 * drift + recordedLogOdds + 0.6 * frailty + injured),
  );
  const injured = Number(random.uniform() < injuryRisk);
  const died = Number(random.uniform() < deathRisks[injured]);
  const injuryHour = injured ? 96 * random.uniform() : Number.NaN;
  const onset = injured ? injuryHour : 0;
  const deathHour = died ? onset + (FOLLOW_UP_HOURS - onset) * random.uniform() : Number.NaN;
  return {
    staticFeatures: [
      ...staticFeatures,
      (1 - injuryRisk) * deathRisks[0] + injuryRisk * deathRisks[1],
      injuryRisk,
      ...listInterventionShifts(options).map(([, computeShift]) =>
        computeShift(recordedLogOdds / RECORDED_LOG_ODDS_SD, frailty),
      ),
    ],
    outcomes: {
      'hospital-death': { occurred: died, hour: deathHour },
      aki: { occurred: injured, hour: injuryHour },
    },
    admissionTime: FIRST_DAY + Math.floor(elapsedFraction * (LAST_DAY - FIRST_DAY)),
    stayHours: died ? deathHour : FOLLOW_UP_HOURS,
  };
}

export const syntheticAdmissions = defineDataSource({
  version: 1,
  options: optionsSchema,
  async loadTables(builder, options) {
    const inputs = ['age', 'sex', ...Object.keys(measurements)].map((name) =>
      createAttributeVariable(name, true),
    );
    const nonInputNames = [
      'true-risk',
      'true-aki-risk',
      ...listInterventionShifts(options).map(([name]) => name),
    ];
    const layout = {
      channels: [],
      staticFeatures: [...inputs, ...nonInputNames.map((name) => ({ name, input: false }))],
      hours: 0,
    };
    const random = createRandomStream(...builder.seed, 'synthetic-admissions');
    await generateRecords(builder, layout, options.size, (record) =>
      generateAdmission(random, (record + random.uniform()) / options.size, options),
    );
    return { layout, outcome: 'hospital-death', timeOrder: 'dates' };
  },
});
