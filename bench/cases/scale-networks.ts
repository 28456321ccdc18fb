// A SEER-sized cohort through `mlp`. Run it alone: the memory is the whole process's peak, records included.
import { learners } from '../../lib/learners/index.ts';
import { computeAuroc } from '../../lib/statistics/discrimination.ts';
import { type Comparison, runPeer } from '../harness.ts';
import { generateSeerShapedSplits, type PeerResult, timeEpochs, writePeerSplits } from '../networks.ts';

const epochs = 2;

export default async function* (tempDirectory: string): AsyncIterable<Comparison> {
  const splits = generateSeerShapedSplits(250000, 25000);
  const { model, seconds } = await timeEpochs('mlp', splits.train, epochs);
  const scores = model.predictProba(splits.test.features);
  const peakMegabytes = Math.round(process.resourceUsage().maxRSS / 1024);

  const options = learners.get('mlp').options.parse({ epochs });
  const peer = runPeer<PeerResult>('networks_torch.py', {
    kind: 'mlp',
    options,
    ...(await writePeerSplits(tempDirectory, 'mlp', splits)),
  });
  const aurocs = [scores, peer.scores].map((modelScores) =>
    computeAuroc(modelScores, splits.test.targets).toFixed(3),
  );
  yield {
    job: `mlp: an epoch of 250000 rows of ${splits.train.features.columns.length} columns`,
    seconds,
    peer: peer.peer,
    peerSeconds: peer.training,
    note: `peak memory ${peakMegabytes} MB; AUROC ${aurocs.join(' and ')}`,
  };
}
