// The Glasgow Coma Scale, which is charted as a total, as its components, or as both at different times.

export const gcsComponents = ['gcs-eye', 'gcs-motor', 'gcs-verbal'] as const;
/** The maximum score of each of `gcsComponents`. */
export const maxGcsComponentScores = [4, 6, 5];
const MAX_GCS_TOTAL = 15;

/**
 * Returns the latest `total`, or the highest total that the latest `components` allow; NaN means not charted. One low
 * component shows that a patient is not alert, but all three are required to show that they are.
 */
export function computeGcsTotal(
  total: number,
  components: readonly number[],
  areComponentsNewer: boolean,
): number {
  const upperBound = maxGcsComponentScores.reduce(
    (sum, maxScore, index) => sum + (components[index] || maxScore),
    0,
  );
  const isInformative = upperBound < MAX_GCS_TOTAL || components.every(Boolean);
  return isInformative && (areComponentsNewer || Number.isNaN(total)) ? upperBound : total;
}
