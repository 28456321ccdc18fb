// Checks and row selection for evaluating models on a cohort other than their training cohort.
import { InputError } from '../errors.ts';
import { convertSeries, getMatchedStaticValue, matchRecordSchema } from './align.ts';
import type { Cohort, Split } from './cohort.ts';
import type { PatientRecord, Series } from './records.ts';

interface CohortWithSplit {
  readonly cohort: Cohort;
  readonly split: Split;
}

/** Two extracts can truncate one stay at different times, so it suffices that one contains the other's last value. */
const isOverlapping = ({ values: first }: Series, { values: second }: Series): boolean =>
  first.length === 0 ||
  second.length === 0 ||
  first.includes(second[second.length - 1]) ||
  second.includes(first[first.length - 1]);

/** Finds the patients of `target` who have a training or validation record in `source`. Ids can collide, so values must match too. */
function findOverlappingPatients(source: CohortWithSplit, target: Cohort): Set<number> {
  const trainingRowById = new Map(
    [...source.split.train, ...source.split.validation].map((row) => [source.cohort.ids[row], row]),
  );
  const { channels, staticFeatures } = matchRecordSchema(target.layout, source.cohort.layout);
  const isSameRecord = (sourceRecord: PatientRecord, targetRecord: PatientRecord): boolean =>
    // The difference is NaN where either lacks the value.
    staticFeatures.every(
      (match, featureIndex) =>
        !(
          Math.abs(
            getMatchedStaticValue(targetRecord.staticFeatures, match) -
              sourceRecord.staticFeatures[featureIndex],
          ) > 1e-6
        ),
    ) &&
    channels.every(
      ({ index, convert }, channel) =>
        index < 0 ||
        isOverlapping(sourceRecord.series[channel], convertSeries(targetRecord.series[index], convert)),
    );
  const overlappingPatients = new Set<number>();
  target.ids.forEach((id, row) => {
    const sourceRow = trainingRowById.get(id);
    if (sourceRow === undefined) return;
    if (isSameRecord(source.cohort.batch([sourceRow]).records[0], target.batch([row]).records[0]))
      overlappingPatients.add(target.patients[row]);
  });
  return overlappingPatients;
}

/** Returns the test rows of `cohort`, without the patients that the models of `source` were trained on. */
export function selectTransferRows(source: CohortWithSplit, { cohort, split }: CohortWithSplit): Int32Array {
  const [sourceHours, targetHours] = [source.cohort.layout.hours, cohort.layout.hours];
  if (sourceHours > 0 && targetHours > 0 && sourceHours !== targetHours) {
    throw new InputError(
      `Models trained with a \`window\` of ${sourceHours} hours cannot be evaluated on a cohort with a window of ${targetHours}. Give the cohorts the same window, or remove \`transfer\`.`,
    );
  }
  const overlappingPatients = findOverlappingPatients(source, cohort);
  const rows = split.test.filter((row) => !overlappingPatients.has(cohort.patients[row]));
  if (new Set(rows.map((row) => cohort.labels[row])).size === 2) return rows;
  throw new InputError(
    'The cohorts have so many patients in common that the remaining test rows do not contain both classes. Use cohorts of different patients, or remove `transfer`.',
  );
}
