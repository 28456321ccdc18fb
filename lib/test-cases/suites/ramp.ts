import { z } from 'zod';
import { InputError } from '../../errors.ts';
import { createPointsOption } from './single.ts';
import { defineSuite, getCaseLabel, type Ramp, sampleZoneValues } from './suite.ts';

const shapeOptions = z.strictObject({
  onset: z
    .number()
    .describe(
      'The hour at which the value leaves normal. A negative hour counts back from the end of the window.',
    ),
  duration: z.number().min(0).default(0).describe('The hours that the value takes to reach its target.'),
});
type Shapes = Readonly<Record<string, z.output<typeof shapeOptions>>>;

/** In a 48-hour window: over hours 12 to 36, at hour 24, and over hours 36 to 44. Each then holds its value. */
const ESTABLISHED_RAMPS: readonly Ramp[] = [
  { shape: 'gradual', from: 1 / 4, to: 3 / 4 },
  { shape: 'sudden', from: 1 / 2, to: 1 / 2 },
  { shape: 'late', from: 3 / 4, to: 11 / 12 },
];

/** The first two give one and two critical readings. The third worsens until the last reading. */
const RECENT_SHAPES: Shapes = {
  'last-1h': { onset: -1, duration: 0 },
  'last-2h': { onset: -2, duration: 0 },
  'last-3h': { onset: -3, duration: 2.5 },
};

function createRamps(shapes: Shapes, windowHours: number): Ramp[] {
  return Object.entries(shapes).map(([shape, { onset, duration }]) => {
    const startHour = onset < 0 ? windowHours + onset : onset;
    return { shape, from: startHour / windowHours, to: (startHour + duration) / windowHours };
  });
}

const isInsideWindow = ({ from, to }: Ramp): boolean => from >= 0 && from < 1 && to <= 1;

function selectRamps(shapes: Shapes | undefined, windowHours: number): Ramp[] {
  // A cohort without channels has no window, and its families are skipped.
  if (!shapes || windowHours === 0)
    return [...ESTABLISHED_RAMPS, ...createRamps(RECENT_SHAPES, windowHours).filter(isInsideWindow)];
  const ramps = createRamps(shapes, windowHours);
  const invalidRamp = ramps.find((ramp) => !isInsideWindow(ramp));
  if (!invalidRamp) return ramps;
  throw new InputError(
    `responsiveness.ramp.shapes.${invalidRamp.shape} does not fit in the cohort's window of ${windowHours} hours. Change its \`onset\` or \`duration\`.`,
  );
}

/** Each vital starts normal and deteriorates into each of its critical zones. */
export const rampSuite = defineSuite({
  name: 'ramp',
  version: 1,
  options: z.strictObject({
    points: createPointsOption(2),
    shapes: z
      .record(z.string(), shapeOptions)
      .refine((shapes) => Object.keys(shapes).length > 0, 'Name at least one shape.')
      .optional()
      .describe(
        'Named courses of deterioration. They replace the default: `gradual`, `sudden`, `late`, `last-1h`, `last-2h` and `last-3h`.',
      ),
    timed_seeds: z
      .int()
      .min(0)
      .default(15)
      .describe('The number of seeds on which a sequence model is also scored repeatedly during each ramp.'),
    every: z.number().min(0.25).default(2).describe('The interval between those repeated scores, in hours.'),
  }),
  createFamilies({ testedAttributes, windowHours }, { points, shapes }) {
    const ramps = selectRamps(shapes, windowHours);
    return testedAttributes
      .filter(({ group }) => group === 'vital')
      .map((attribute) => ({
        name: attribute.name,
        requiredAttributes: [attribute.name],
        requiresTimeSeries: true,
        control: { [attribute.name]: attribute.normal },
        caseSpecs: attribute.zones
          .filter(({ critical }) => critical)
          .flatMap((zone) => sampleZoneValues(zone, attribute.resolution, points))
          .flatMap((value) =>
            ramps.map((ramp) => ({
              ...getCaseLabel(attribute, value),
              targets: { [attribute.name]: value },
              coordinates: [value],
              ramp,
            })),
          ),
      }))
      .filter((family) => family.caseSpecs.length > 0);
  },
});
