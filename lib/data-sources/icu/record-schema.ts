// The variables common to the ICU data sources.

import { createAttributeVariable, getAttributes } from '../../cohort/attributes.ts';
import type { RecordSchema, Variable } from '../../cohort/records.ts';
import { toStoredValue } from '../../cohort/variables.ts';
import { InputError } from '../../errors.ts';
import { getWindowHours, listNamedFeatures, type StayOptions } from './options.ts';

/** The channels of the MIMIC-III benchmark come first in data/attributes.yaml, in its order. */
export const listBenchmarkChannels = (): string[] => [...getAttributes().keys()].slice(0, 17);

/**
 * `channels`, and the strings in `staticFeatures`, are attribute names. The model inputs are the benchmark's
 * channels and `options.features`.
 */
export function createIcuSchema(
  channels: Iterable<string>,
  staticFeatures: readonly (string | Omit<Variable, 'input'>)[],
  options: Pick<StayOptions, 'features' | 'window' | 'outcome'>,
): RecordSchema {
  const attributeOrder = [...getAttributes().keys()];
  const listedFeatures = listNamedFeatures(options);
  const inputs = new Set([...listBenchmarkChannels(), ...listedFeatures]);
  const isInput = (name: string): boolean => options.features === 'all' || inputs.has(name);
  const createVariable = (name: string): Variable => createAttributeVariable(name, isInput(name));
  const layout = {
    channels: [...new Set(channels)]
      .sort((a, b) => attributeOrder.indexOf(a) - attributeOrder.indexOf(b))
      .map(createVariable),
    staticFeatures: staticFeatures.map((feature) =>
      typeof feature === 'string' ? createVariable(feature) : { ...feature, input: isInput(feature.name) },
    ),
    hours: getWindowHours(options),
  };
  const names = [...layout.channels, ...layout.staticFeatures].map(({ name }) => name);
  const unknownFeature = listedFeatures.find((feature) => !names.includes(feature));
  if (unknownFeature === undefined) return layout;
  throw new InputError(
    `"features" lists "${unknownFeature}", which this cohort lacks. Choose from: ${names.join(', ')}.`,
  );
}

/** Returns the index of the channel for `attribute`, or −1, which matches no observation. */
export const findChannelIndex = ({ channels }: RecordSchema, attribute: string): number =>
  channels.findIndex((channel) => channel.attribute === attribute);

/** Returns SQL for the index of the category whose score is `numberSql`; NULL if no category has that score. */
export function getStoredValueSql(variable: Variable, numberSql: string): string {
  const scores = new Set(variable.categories?.map(({ score }) => score as number));
  const cases = [...scores].map((score) => `WHEN ${score} THEN ${toStoredValue(variable, score)}`);
  return `CASE ${numberSql} ${cases.join(' ')} END`;
}
