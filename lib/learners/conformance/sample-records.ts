import { range } from 'd3-array';
import { emptySeries } from '../../cohort/align.ts';
import type { RecordBatch, RecordSchema } from '../../cohort/records.ts';
import { createRandomStream } from '../../statistics/random.ts';
import { sigmoid } from '../../statistics/sigmoid.ts';

const WINDOW_HOURS = 3;

/** Includes edge cases: a channel that is never measured, a constant static feature and an all-missing one. */
const layout: RecordSchema = {
  hours: WINDOW_HOURS,
  channels: [
    { name: 'heart-rate', normal: 80, input: true },
    { name: 'never-measured', normal: 1, input: true },
  ],
  staticFeatures: [
    { name: 'age', input: true },
    { name: 'irrelevant', input: true },
    { name: 'constant', input: true },
    { name: 'empty', input: true },
    {
      name: 'ward',
      input: true,
      categories: [{ label: 'medical' }, { label: 'surgical' }, { label: 'cardiac' }],
    },
  ],
};

export interface Sample {
  readonly batch: RecordBatch;
  readonly targets: Float64Array;
}

/** Generates synthetic records whose risk increases steeply with heart rate and age. Some values are missing. */
export function generateSampleRecords(name: string, recordCount: number): Sample {
  const random = createRandomStream('conformance', name);
  const targets = new Float64Array(recordCount);
  const records = range(recordCount).map((rowIndex) => {
    const [severity, age] = [random.normal(), random.normal()];
    targets[rowIndex] = +(random.uniform() < sigmoid(3 * severity + 2 * age - 1.5));
    const hours = Float64Array.from(range(0.5, WINDOW_HOURS));
    const heartRate = { hours, values: hours.map(() => 85 + 15 * severity + 2 * random.normal()) };
    const recordedAge = random.uniform() < 0.05 ? Number.NaN : 60 + 12 * age;
    return {
      series: [random.uniform() < 0.05 ? emptySeries : heartRate, emptySeries],
      staticFeatures: Float64Array.of(recordedAge, random.normal(), 7, Number.NaN, random.integer(3)),
    };
  });
  return { batch: { layout, records }, targets };
}
