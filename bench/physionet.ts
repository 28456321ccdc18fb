// The PhysioNet 2012 paths and channel definitions, for crashcart and for the pandas peer.
import { join } from 'node:path';
import { getAttributes } from '../lib/cohort/attributes.ts';
import type { RecordSchema } from '../lib/cohort/records.ts';
import { getRealDataPath } from './harness.ts';

const [path, sets] = [getRealDataPath('physionet-2012'), ['a', 'b']];

export const physionetOptions = { format: 'physionet-2012', path, sets };

export const physionetPaths = {
  archives: sets.map((set) => join(path, `set-${set}.tar.gz`)),
  outcomes: sets.map((set) => join(path, `Outcomes-${set}.txt`)),
};

export function describePeerChannels(
  { channels }: RecordSchema,
  attributeCodes: readonly (readonly [string | number, string, ...unknown[]])[],
): object {
  const inputChannels = channels.filter(({ input }) => input);
  const findChannelIndex = (attribute: string): number =>
    inputChannels.findIndex(({ name }) => name === attribute);
  return {
    parameters: Object.fromEntries(
      attributeCodes.map(([name, attribute]) => [name, findChannelIndex(attribute)]),
    ),
    channels: inputChannels.map(({ name, categories = [] }) => {
      const { valid = [], outlier = valid, normal } = getAttributes().get(name) ?? {};
      return { bounds: [...outlier, ...valid], normal, scores: categories.map(({ score }) => score) };
    }),
  };
}
