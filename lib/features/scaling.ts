import type { Column } from './features.ts';

export type Scaling = Pick<Column, 'centre' | 'scale'>;

export const identityScaling: Scaling = { centre: 0, scale: 1 };

/** A smaller SD, relative to the mean, is rounding error. Dividing by it would make unseen values extremely large. */
const MIN_RELATIVE_SD = 1e-7;

/** Accumulates a column's mean and standard deviation. A missing value is treated as imputed with the mean. */
export class StandardScaler {
  private rowCount = 0;
  private observedCount = 0;
  /** Sums are taken about the first value, so that a large mean causes no catastrophic cancellation. */
  private origin = 0;
  private sum = 0;
  private sumOfSquares = 0;

  add(value: number): void {
    this.rowCount++;
    if (Number.isNaN(value)) return;
    if (this.observedCount++ === 0) this.origin = value;
    const deviation = value - this.origin;
    this.sum += deviation;
    this.sumOfSquares += deviation * deviation;
  }

  /** `ddof` is 1 for the sample's standard deviation and 0 for the population's. */
  getScaling(ddof = 0): Scaling {
    if (this.observedCount === 0) return identityScaling;
    const meanDeviation = this.sum / this.observedCount;
    const centre = this.origin + meanDeviation;
    const sd = Math.sqrt((this.sumOfSquares - this.sum * meanDeviation) / (this.rowCount - ddof));
    return { centre, scale: sd > MIN_RELATIVE_SD * Math.abs(centre) ? sd : 1 };
  }
}
