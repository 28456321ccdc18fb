import { range } from 'd3-array';
import { z } from 'zod';
import { createTrainingOptions, createUnitsOption } from './architecture.ts';
import { addDense, addDropout } from './layers.ts';
import { createNetworkLearner } from './learner.ts';

/** The cancer survival network of Pias et al. 2025: 28,821 parameters on 1,418 columns. */
export const mlp = createNetworkLearner({
  name: 'mlp',
  version: 1,
  secondsPerEpoch: 0.02,
  input: 'table',
  options: createTrainingOptions({ epochs: 25, batchSize: 20, dropout: 0.1 }).extend({
    units: createUnitsOption(20, 'Units in each hidden layer.'),
    layers: z.int().min(1).max(16).default(2).describe('The number of hidden layers.'),
  }),
  buildHiddenLayers: ({ tf, input }, options) =>
    range(options.layers).reduce((layerInput, index) => {
      const name = `hidden_${index}`;
      return addDropout(tf, name, addDense(tf, name, layerInput, options.units, 'relu'), options.dropout);
    }, input),
});
