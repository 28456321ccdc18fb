import { z } from 'zod';

const HOURS_PER_UNIT = { m: 1 / 60, h: 1, d: 24 };
const DURATION_PATTERN = /^(\d+(?:\.\d+)?) ?(m|min|h|d)$/;
const DURATION_ERROR = 'Give a length of time with its unit, such as 30m, 12h or 2d.';

function parseHours(duration: number | string): number {
  if (typeof duration === 'number') return duration;
  const [, count, unit] = DURATION_PATTERN.exec(duration) as RegExpExecArray;
  return Number(count) * HOURS_PER_UNIT[unit[0] as keyof typeof HOURS_PER_UNIT];
}

/** The schema parses a duration to hours. A number without a unit is in hours. */
const createDurationSchema = (minHours: number, message: string): z.ZodType<number, number | string> =>
  z
    .union([z.number(), z.string().regex(DURATION_PATTERN, DURATION_ERROR)], DURATION_ERROR)
    .transform(parseHours)
    .refine((hours) => hours >= minHours, message);

const positiveDuration = createDurationSchema(1 / 60, 'Give at least a minute.');

export const predictionOptions = z
  .strictObject({
    every: positiveDuration.prefault('1h').describe('How often a model scores a patient.'),
    horizon: positiveDuration
      .prefault('12h')
      .describe('An alert catches an event if it occurs at most this long before the event.'),
    silence: createDurationSchema(0, 'Give 0h or more.')
      .prefault('4h')
      .describe('How long further alerts are suppressed after an alert.'),
    response: positiveDuration
      .optional()
      .describe(
        'How long a model has to react to a real critical episode, in the `observed` suite. Default: 4h, or `every` if that is longer.',
      ),
    max_stay: positiveDuration
      .optional()
      .describe(
        'The longest real stay. Longer ones are excluded and counted. Required only if a stay is implausibly long.',
      ),
    windows: z
      .int()
      .min(100)
      .default(30_000)
      .describe(
        'The maximum number of windows sampled from each split, for training, calibration and threshold tuning.',
      ),
  })
  .refine(({ every, horizon }) => every <= horizon, {
    path: ['horizon'],
    message: 'The horizon must be at least `every`, or some events could never be caught.',
  })
  .refine(({ every, response = every }) => every <= response, {
    path: ['response'],
    message: 'The response must be at least `every`, or some episodes would get no score.',
  })
  .transform(({ response, ...rest }) => ({ ...rest, response: response ?? Math.max(4, rest.every) }));

/** Durations are in hours. */
export type PredictionOptions = z.output<typeof predictionOptions>;

/** Times that differ by at most this many hours (4 ms) are equal, so that rounding never moves a score across a boundary. */
export const TIME_TOLERANCE = 1e-6;
