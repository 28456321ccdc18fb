import { range } from 'd3-array';
import { createRandomStream } from '#lib/statistics/random.ts';

/**
 * Generates patients whose `logit` is the true log odds of death. Older patients are at higher risk. In ward C,
 * `faulty_logit` is unrelated to the outcome; elsewhere it equals `logit`.
 */
export function generateWardPatients(size, seed = 1) {
  const random = createRandomStream('ward-patients', seed);
  return range(size).map((id) => {
    const [age, ward] = [30 + random.integer(60), ['A', 'B', 'C'][random.integer(3)]];
    const drawLogit = () => Math.round(1000 * (-1.6 + 0.04 * (age - 60) + 1.3 * random.normal())) / 1000;
    const logit = drawLogit();
    return {
      id,
      admitted: new Date(Date.UTC(2025, 0, 1 + (id % 200))).toISOString().slice(0, 10),
      age,
      sex: random.integer(2) ? 'F' : 'M',
      ward,
      logit,
      faulty_logit: ward === 'C' ? drawLogit() : logit,
      died: Number(random.uniform() < 1 / (1 + Math.exp(-logit))),
    };
  });
}

export const wardCohort = {
  format: 'table',
  path: 'patients.csv',
  id: 'id',
  time: 'admitted',
  outcome: { column: 'died' },
  features: ['age', 'sex', 'ward', 'logit', 'faulty_logit'],
  attributes: { age: 'age', sex: 'sex' },
};

export const createFormulaModel = (name, equation) => ({
  name,
  kind: 'formula',
  scale: 'logit',
  equation,
  threshold: 0.25,
  independent: true,
});
