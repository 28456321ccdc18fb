import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { bootstrapPerformance, type Estimate } from '../../lib/evaluation/intervals.ts';
import { createRandomStream } from '../../lib/statistics/random.ts';
import { sigmoid } from '../../lib/statistics/sigmoid.ts';
import { type Comparison, measureMinSeconds, runPeer } from '../harness.ts';

const PATIENT_COUNT = 100_000;
const RESAMPLE_COUNT = 2000;
/** The peer's resamples all take the same time, so only a quarter of them are timed. */
const PEER_RESAMPLE_COUNT = 500;

export default async function* (tempDirectory: string): AsyncIterable<Comparison> {
  const random = createRandomStream('bootstrap benchmark');
  const risk = Float64Array.from({ length: PATIENT_COUNT }, () => sigmoid(-2.5 + 1.4 * random.normal()));
  const labels = Uint8Array.from(risk, (probability) => +(random.uniform() < probability));
  const evaluationSet = { labels, patients: Int32Array.from(labels.keys()) };
  let estimates: Estimate[] = [];
  const seconds = await measureMinSeconds(2, () => {
    const settings = { resamples: RESAMPLE_COUNT, confidence: 0.95, seed: [1] };
    ({ estimates } = bootstrapPerformance({ score: risk, risk, threshold: 0.2 }, evaluationSet, settings));
  });

  const files = { risk: join(tempDirectory, 'risk'), labels: join(tempDirectory, 'labels') };
  await Promise.all([writeFile(files.risk, risk), writeFile(files.labels, labels)]);
  const peer = runPeer<{ seconds: number; interval: number[] }>('bootstrap.py', {
    ...files,
    resamples: PEER_RESAMPLE_COUNT,
  });
  const formatInterval = (bounds: number[]): string => bounds.map((bound) => bound.toFixed(4)).join(' to ');
  yield {
    job: '2,000 bootstrap resamples of 100,000 patients',
    seconds,
    peer: 'scikit-learn loop, AUROC only',
    peerSeconds: (peer.seconds * RESAMPLE_COUNT) / PEER_RESAMPLE_COUNT,
    note: `${estimates.length} metrics here. AUROC ${formatInterval([estimates[0].lower, estimates[0].upper])}, peer ${formatInterval(peer.interval)}; its time is scaled from ${PEER_RESAMPLE_COUNT} resamples`,
  };
}
