// Generates deployment logs whose effect differs between patients, independently of the simulator.
import { createDenseFeatures } from '#lib/features/features.ts';
import { createRandomStream } from '#lib/statistics/random.ts';

const WIDTH = 10;
const computeProbability = (logit) => 1 / (1 + Math.exp(-logit));

/** Each returns the fraction of outcomes averted, and the patient's group. `time` runs from 0 to 1. */
export const effectShapes = {
  uniform: (x) => [0.5, x[0]],
  binary: (x) => [x[0] ? 0.9 : 0.1, x[0]],
  continuous: (x) => [computeProbability(1.5 * x[1]), +(x[1] > 0)],
  time: (_, time) => [0.9 - 0.8 * time, +(time > 0.5)],
};

/** Feature `x0` is binary, and the others are standard normal. 10% of the scores are withheld. */
export function generateHeterogeneousLog(getEffect, seed, size) {
  const random = createRandomStream('heterogeneous', seed);
  const values = new Float32Array(size * WIDTH).map(random.normal);
  const [alert, shown, recorded, untreated, groups] = Array.from({ length: 5 }, () => new Uint8Array(size));
  const [score, trueRisks, times] = Array.from({ length: 3 }, () => new Float64Array(size));
  for (let row = 0; row < size; row++) {
    const x = values.subarray(row * WIDTH, (row + 1) * WIDTH);
    x[0] = +(x[0] > 0);
    times[row] = random.uniform();
    const logit = -2.4 + 0.3 * x[0] + 0.4 * x[1] + 0.9 * x[2] + 0.6 * x[3];
    const [avertedFraction, group] = getEffect(x, times[row]);
    groups[row] = group;
    trueRisks[row] = computeProbability(logit);
    score[row] = logit + 0.3 * random.normal();
    alert[row] = +(score[row] > -2.6);
    shown[row] = +(random.uniform() >= 0.1);
    untreated[row] = +(random.uniform() < trueRisks[row]);
    recorded[row] = alert[row] && shown[row] && random.uniform() < avertedFraction ? 0 : untreated[row];
  }
  const columns = Array.from({ length: WIDTH }, (_, index) => ({
    name: `x${index}`,
    variable: `x${index}`,
    role: 'value' as const,
    centre: 0,
    scale: 1,
  }));
  const log = {
    release: new Int32Array(size).fill(1),
    score,
    alert,
    shown,
    acted: new Uint8Array(size),
    recorded,
  };
  return {
    input: {
      log,
      features: createDenseFeatures(values, columns),
      times,
      patients: Int32Array.from(groups.keys()),
      seed: [seed],
    },
    trueRisks,
    untreated,
    groups,
  };
}
