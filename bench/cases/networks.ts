// Training and scoring the four networks, against the faster of PyTorch and Keras with XLA.
// Each side trains the same epochs on the same rows, and its time is its fastest epoch after the first.
import { least } from 'd3-array';
import { createDenseFeatures, toDenseValues } from '../../lib/features/features.ts';
import { learners } from '../../lib/learners/index.ts';
import { computeAuroc } from '../../lib/statistics/discrimination.ts';
import { type Comparison, measureMinSeconds, runPeer } from '../harness.ts';
import {
  generateMimicShapedSplits,
  generateSeerShapedSplits,
  isNetworkSelected,
  type PeerResult,
  timeEpochs,
  writePeerSplits,
} from '../networks.ts';

const EPOCHS = 4;

const jobs = [
  { kind: 'lstm', generateSplits: generateMimicShapedSplits, trainRowCount: 4000, testRowCount: 2048 },
  {
    kind: 'channelwise-lstm',
    generateSplits: generateMimicShapedSplits,
    trainRowCount: 400,
    testRowCount: 256,
  },
  { kind: 'transformer', generateSplits: generateMimicShapedSplits, trainRowCount: 640, testRowCount: 256 },
  { kind: 'mlp', generateSplits: generateSeerShapedSplits, trainRowCount: 50000, testRowCount: 20480 },
];

export default async function* (tempDirectory: string): AsyncIterable<Comparison> {
  for (const { kind, generateSplits, trainRowCount, testRowCount } of jobs.filter(isNetworkSelected)) {
    const { train, test } = generateSplits(trainRowCount, testRowCount);
    const denseTestFeatures = createDenseFeatures(
      toDenseValues(test.features),
      test.features.columns,
      test.features.timeStepCount,
    );
    const { model, seconds } = await timeEpochs(kind, train, EPOCHS);
    const scoringSeconds = await measureMinSeconds(4, () => model.predictProba(denseTestFeatures));

    const options = learners.get(kind).options.parse({ epochs: EPOCHS });
    const input = { kind, options, ...(await writePeerSplits(tempDirectory, kind, { train, test })) };
    const peers = [runPeer<PeerResult>('networks_torch.py', input)];
    // XLA takes minutes to compile the channel-wise network's 71 loops, and is then the slower peer.
    if (kind !== 'channelwise-lstm' || process.env.CRASHCART_NETWORKS) {
      peers.push(runPeer('networks_keras.py', input, { environment: 'keras' }));
    }
    const formatAuroc = (scores: ArrayLike<number>): string => computeAuroc(scores, test.targets).toFixed(3);
    const compareStage = (job: string, stageSeconds: number, stage: 'training' | 'scoring'): Comparison => {
      const fastestPeer = least(peers, (peer) => peer[stage]) as PeerResult;
      const otherPeerTimes = peers
        .filter((peer) => peer !== fastestPeer)
        .map((peer) => `${peer.peer} ${peer[stage].toPrecision(3)} s`);
      const note = [
        `AUROC ${formatAuroc(model.predictProba(denseTestFeatures))} and ${formatAuroc(fastestPeer.scores)}`,
        ...otherPeerTimes,
      ].join('; ');
      return {
        job: `${kind}: ${job}`,
        seconds: stageSeconds,
        peer: fastestPeer.peer,
        peerSeconds: fastestPeer[stage],
        note,
      };
    };
    yield compareStage(`an epoch of ${trainRowCount} rows`, seconds, 'training');
    yield compareStage(`scoring ${testRowCount} rows`, scoringSeconds, 'scoring');
  }
}
