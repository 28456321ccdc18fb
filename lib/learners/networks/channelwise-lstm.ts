import { groups, range } from 'd3-array';
import { createTrainingOptions, createUnitsOption } from './architecture.ts';
import {
  addBidirectionalLstm,
  addRecurrentEncoder,
  applyLayer,
  concatenateTensors,
  type LayersApi,
  type SymbolicTensor,
} from './layers.ts';
import { createNetworkLearner } from './learner.ts';

/** TensorFlow.js has no built-in layer that selects columns, so this crops them from a single-channel image. */
function selectColumns(
  tf: LayersApi,
  name: string,
  image: SymbolicTensor,
  columnIndices: number[],
): SymbolicTensor {
  const [, timeStepCount, columnCount] = image.shape as number[];
  const slices = groups(columnIndices, (columnIndex, index) => columnIndex - index).map(
    ([, contiguousIndices], index) => {
      const cropping: [[number, number], [number, number]] = [
        [0, 0],
        [contiguousIndices[0], columnCount - contiguousIndices[0] - contiguousIndices.length],
      ];
      const cropped = applyLayer(tf.layers.cropping2D({ name: `${name}_crop_${index}`, cropping }), image);
      return applyLayer(
        tf.layers.reshape({
          name: `${name}_run_${index}`,
          targetShape: [timeStepCount, contiguousIndices.length],
        }),
        cropped,
      );
    },
  );
  return concatenateTensors(tf, `${name}_columns`, slices);
}

/** Separate LSTMs for each variable and its mask: 153,025 parameters on MIMIC's 76 columns. */
export const channelwiseLstm = createNetworkLearner({
  name: 'channelwise-lstm',
  version: 1,
  secondsPerEpoch: 8,
  input: 'sequence',
  options: createTrainingOptions({ epochs: 100, batchSize: 8, dropout: 0.3 }).extend({
    units: createUnitsOption(
      64,
      'Units in the last LSTM. The bidirectional LSTM before it has half as many per direction.',
    ),
    channel_units: createUnitsOption(
      16,
      "Units in each of a channel's two bidirectional LSTMs, half per direction.",
    ),
  }),
  buildHiddenLayers({ tf, input, timeStepCount, columns }, { units, channel_units, dropout }) {
    const image = applyLayer(
      tf.layers.reshape({ name: 'image', targetShape: [timeStepCount, columns.length, 1] }),
      input,
    );
    const channelOutputs = groups(range(columns.length), (columnIndex) => columns[columnIndex].variable).map(
      ([, columnIndices], index) => {
        const name = `channel_${index}`;
        const firstLayerOutput = addBidirectionalLstm(
          tf,
          `${name}_first`,
          selectColumns(tf, name, image, columnIndices),
          channel_units,
          dropout,
        );
        return addBidirectionalLstm(tf, `${name}_second`, firstLayerOutput, channel_units, dropout);
      },
    );
    return addRecurrentEncoder(tf, concatenateTensors(tf, 'channels', channelOutputs), units, dropout);
  },
});
