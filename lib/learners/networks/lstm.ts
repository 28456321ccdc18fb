import { createTrainingOptions, createUnitsOption } from './architecture.ts';
import { addRecurrentEncoder } from './layers.ts';
import { createNetworkLearner } from './learner.ts';

/** The LSTM of Pias et al. 2025: 7,569 parameters on 76 columns. */
export const lstm = createNetworkLearner({
  name: 'lstm',
  version: 1,
  secondsPerEpoch: 0.25,
  input: 'sequence',
  options: createTrainingOptions({ epochs: 100, batchSize: 8, dropout: 0.3 }).extend({
    units: createUnitsOption(
      16,
      'Units in the last LSTM. The bidirectional LSTM before it has half as many per direction.',
    ),
  }),
  buildHiddenLayers: ({ tf, input }, { units, dropout }) => addRecurrentEncoder(tf, input, units, dropout),
});
