// A matrix expands one study file into several studies, whose common tasks are then shared by key.
import { cross } from 'd3-array';
import { z } from 'zod';
import { getCohortSchema } from '../data-sources/index.ts';
import { InputError } from '../errors.ts';
import { memoizeUntilRegistration } from '../registry.ts';

const MAX_COMBINATION_COUNT = 1000;

export const getMatrixSchema = memoizeUntilRegistration(() =>
  z
    .strictObject({
      cohorts: z
        .array(getCohortSchema())
        .min(1)
        .optional()
        .describe('Several cohorts, in place of `cohort`.'),
      seeds: z.array(z.int32()).min(1).optional().describe('Several seeds, in place of `seed`.'),
      settings: z
        .record(z.string(), z.array(z.json()).min(1))
        .default({})
        .describe('Values to try for any setting, by its path: `cohort.clean`, or `models.<name>.epochs`.'),
      transfer: z
        .boolean()
        .default(false)
        .describe('Also audit the models trained on each cohort on every other one.'),
    })
    .describe('Runs every combination, and compares them in one report.'),
);

export type Matrix = z.output<ReturnType<typeof getMatrixSchema>>;
type Unparsed = Record<string, unknown>;

/** One combination: the value of each setting that varies, and the study file as it would then be written. */
export interface Combination {
  readonly settings: Readonly<Record<string, unknown>>;
  readonly documents: readonly Unparsed[];
}

/** Keys whose value may be a word, with the option that the word stands for: `repair: cases` is `{ method: cases }`. */
const SHORTHANDS = new Map(Object.entries({ model: 'kind', repair: 'method' }));

/** Returns the object under `segment`, creating it if needed. In `models`, a segment is a model's name. */
function getOrCreateChild(parent: Unparsed, segment: string, setting: string): Unparsed {
  if (!Array.isArray(parent)) {
    const child = Object.hasOwn(parent, segment) ? parent[segment] : undefined;
    const expanded =
      typeof child === 'string' && SHORTHANDS.has(segment)
        ? { [SHORTHANDS.get(segment) as string]: child }
        : {};
    parent[segment] = typeof child === 'object' && child !== null ? child : expanded;
    return parent[segment] as Unparsed;
  }
  const index = parent.findIndex((model) => (model?.name ?? model?.kind ?? model) === segment);
  if (index < 0) throw new InputError(`The matrix varies ${setting}, but no model is called "${segment}".`);
  if (typeof parent[index] === 'string') parent[index] = { kind: parent[index] };
  return parent[index];
}

function applySettings(document: Unparsed, settings: Combination['settings']): Unparsed {
  const copy = JSON.parse(JSON.stringify(document));
  for (const [setting, value] of Object.entries(settings)) {
    const segments = setting.split('.');
    const parent = segments
      .slice(0, -1)
      .reduce((container, segment) => getOrCreateChild(container, segment, setting), copy);
    if (Array.isArray(parent) || segments.includes('__proto__')) {
      throw new InputError(`The matrix cannot vary ${setting}. Name one option, as in models.lstm.epochs.`);
    }
    parent[segments[segments.length - 1]] = structuredClone(value);
  }
  return copy;
}

/** Lists every combination of a study file's matrix, each with one document for each cohort. */
export function expandMatrix(
  { matrix: unparsedMatrix, plugins: _, models = [], ...document }: Unparsed,
  matrix: Matrix,
): Combination[] {
  if (matrix.cohorts && document.cohort)
    throw new InputError('Give either `cohort` or `matrix.cohorts`, not both.');
  if (matrix.transfer && (matrix.cohorts?.length ?? 0) < 2) {
    throw new InputError('`matrix.transfer` needs at least two cohorts in `matrix.cohorts`.');
  }
  const cohorts = matrix.cohorts ? (unparsedMatrix as { cohorts: unknown[] }).cohorts : [document.cohort];
  const axes = Object.entries({ ...(matrix.seeds && { seed: matrix.seeds }), ...matrix.settings });
  const combinationCount = axes.reduce((product, [, values]) => product * values.length, cohorts.length);
  if (combinationCount > MAX_COMBINATION_COUNT) {
    throw new InputError(
      `The matrix has ${combinationCount} combinations, and the limit is ${MAX_COMBINATION_COUNT}. Split the study.`,
    );
  }
  const grid = axes.reduce<Unparsed[]>(
    (partialSettings, [setting, values]) =>
      cross(partialSettings, values, (settings, value) => ({ ...settings, [setting]: value })),
    [{}],
  );
  return grid.map((settings) => ({
    settings,
    documents: cohorts.map((cohort) => applySettings({ ...document, models, cohort }, settings)),
  }));
}

export function formatVariantName(settings: Combination['settings']): string {
  const formatValue = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));
  return (
    Object.entries(settings)
      .map(([setting, value]) => `${setting}=${formatValue(value)}`)
      .join(', ') || 'default'
  );
}
