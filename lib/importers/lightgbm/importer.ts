import { z } from 'zod';
import type { DeclaredInput } from '../../cohort/declared-inputs.ts';
import type { RecordBatch, RecordSchema } from '../../cohort/records.ts';
import { InputError } from '../../errors.ts';
import { sigmoid } from '../../statistics/sigmoid.ts';
import { inputPathSchema } from '../../storage/input-path.ts';
import { checkColumnOrder } from '../column-order.ts';
import type { Frame } from '../frame.ts';
import { auditOptions, defineImporter, eventClassOption } from '../importer.ts';
import { createModelInputs, inputOptions } from '../inputs.ts';
import { extractEventScores, getEventClassIndex, isEventClassAssumed } from '../outputs.ts';
import { assignPandasCategories, createCodeLookup, encodeCategories } from './categories.ts';
import { type LightgbmModel, readLightgbmModel } from './model-file.ts';
import { createMarginScorer, listNumericSplits } from './trees.ts';

const options = auditOptions.extend({
  ...inputOptions.shape,
  path: inputPathSchema.describe('The text file that `save_model` wrote.'),
  scale: z
    .enum(['probability', 'points'])
    .default('probability')
    .describe(
      'Use `points` for a regression output that is not a probability, or for the margin of a custom objective.',
    ),
  event_class: eventClassOption,
});
type LightgbmOptions = z.output<typeof options>;

const IDENTITY_OBJECTIVES = ['regression', 'regression_l1', 'huber', 'fair', 'quantile', 'mape'];

/** Returns the model's input names, unless they are LightGBM's defaults. LightGBM writes a space as an underscore. */
function getDeclaredNames({ feature_names }: LightgbmModel, layout?: RecordSchema): string[] | undefined {
  if (feature_names.every((name, column) => name === `Column_${column}`)) return undefined;
  const names = layout ? [...layout.staticFeatures, ...layout.channels].map(({ name }) => name) : [];
  return feature_names.map((name) =>
    names.includes(name)
      ? name
      : (names.find((candidate) => candidate.replaceAll(' ', '_') === name) ?? name),
  );
}

/** Returns a function that converts the margins of a batch to the adverse event's scores. */
function createLinkFunction(
  { objective: [name, ...parameters], num_tree_per_iteration: outputCount }: LightgbmModel,
  { scale }: LightgbmOptions,
  eventClassIndex: number,
): (margins: Float64Array) => Float64Array {
  if (['binary', 'cross_entropy', 'multiclass'].includes(name)) {
    const slope = Number(/sigmoid:(\S+)/.exec(parameters.join(' '))?.[1] ?? 1);
    return (margins) =>
      extractEventScores(margins, outputCount, eventClassIndex, 'logit').map((logit) =>
        sigmoid(slope * logit),
      );
  }
  if (IDENTITY_OBJECTIVES.includes(name) ? parameters.length === 0 : name === 'custom' && scale === 'points')
    return (margins) => extractEventScores(margins, outputCount, eventClassIndex, scale);
  throw new InputError(
    `LightGBM's objective "${[name, ...parameters].join(' ')}" is not supported. Use \`kind: command\`${name === 'custom' ? ', or `scale: points` for its margin' : ''}.`,
  );
}

export const lightgbmImporter = defineImporter({
  name: 'lightgbm',
  version: 1,
  options,
  async declareInputs({ path, columns, input }, features) {
    // Opening the model reports a file that is missing or invalid.
    const model = await readLightgbmModel(path.location).catch(() => undefined);
    const categoriesByColumn = model && assignPandasCategories(model);
    if (!categoriesByColumn || input !== 'columns') return [];
    return (columns ?? getDeclaredNames(model) ?? features).flatMap((name, column): DeclaredInput[] => {
      const categories = categoriesByColumn.get(column);
      if (!categories) return model.feature_infos[column]?.startsWith('[') ? [{ name, type: 'number' }] : [];
      return categories.every((category) => typeof category === 'string')
        ? [{ name, type: 'category', categories }]
        : [];
    });
  },
  async open(settings, { layout, eventLabel }) {
    const model = await readLightgbmModel(settings.path.location);
    const declaredNames = getDeclaredNames(model, layout);
    const inputs = await createModelInputs(layout, settings, declaredNames);
    if (inputs.timeStepCount > 1)
      throw new InputError('LightGBM takes one row per record. Use `input: columns` or `input: statistics`.');
    if (inputs.columns.length !== model.feature_names.length)
      throw new InputError(
        `The model takes ${model.feature_names.length} columns, but receives ${inputs.columns.length}. List its inputs in \`columns\`.`,
      );

    const { columns } = inputs.readFrame({ layout, records: [] });
    const hasCodes = (column: number): boolean => Object.hasOwn(settings.codes, columns[column].name);
    const matchesLabels = (column: number, getCode: (label: string) => number): boolean | undefined =>
      columns[column].labels?.some((label, index) =>
        [label, columns[column].spellings?.[index] ?? label].some((text) => getCode(text) >= 0),
      );
    const categoriesByColumn =
      assignPandasCategories(
        model,
        (column, categories) =>
          hasCodes(column) ||
          (matchesLabels(column, createCodeLookup(categories)) ??
            categories.every((category) => !Number.isNaN(Number(category)))),
      ) ??
      // A text column without any value has no labels.
      assignPandasCategories(
        model,
        (column, categories) => matchesLabels(column, createCodeLookup(categories)) ?? true,
      );
    if (!categoriesByColumn && Object.keys(settings.codes).length < model.pandas_categorical.length)
      throw new InputError(
        `The ${model.pandas_categorical.length} lists under pandas_categorical, on the last line of ${settings.path.location}, do not match the cohort's columns unambiguously. ` +
          "In `codes`, map each category of every such column to its zero-based index in that column's list.",
      );
    const codeLookups = columns.map((_, column) => {
      const categories = categoriesByColumn?.get(column);
      return categories && !hasCodes(column) ? createCodeLookup(categories) : undefined;
    });
    function readFrame(batch: RecordBatch): Frame {
      const frame = inputs.readFrame(batch);
      const encodedColumns = frame.columns.map((column, index) =>
        codeLookups[index] ? encodeCategories(column, codeLookups[index]) : column,
      );
      return { ...frame, columns: encodedColumns };
    }

    const computeMargins = createMarginScorer(model);
    const applyLink = createLinkFunction(model, settings, getEventClassIndex(settings, eventLabel));
    return {
      inputs: inputs.variables,
      isEventClassAssumed: isEventClassAssumed(settings, eventLabel),
      score: async (batch) => applyLink(computeMargins(readFrame(batch))),
      checkColumnOrder(batch) {
        if (!declaredNames) checkColumnOrder(listNumericSplits(model), readFrame(batch));
      },
    };
  },
});
