import type { RecordBatch, RecordSchema } from '../cohort/records.ts';
import type { Column, Features } from './features.ts';

/** How records become features. */
export type Encoding =
  /** The hourly grid, with carry-forward, normal values, masks, one-hot categories and scaling. */
  | { readonly shape: 'sequence' }
  /** Window statistics for each channel, then the static features. With imputation `none`, a missing value is NaN. */
  | {
      readonly shape: 'table';
      readonly imputation: 'mean' | 'nearest' | 'none';
      /** Summarizes each channel by its first and latest values and 8 window statistics, instead of the paper's 42. */
      readonly recency?: true;
    };

/** Fitted on training rows; turns raw records into features, for patients and test cases alike. */
export interface Encoder {
  readonly encoding: Encoding;
  /** The variables that it reads. A batch with another layout is matched to them by name or attribute. */
  readonly layout: RecordSchema;
  readonly timeStepCount: number;
  readonly columns: readonly Column[];
  encode(batch: RecordBatch): Features;
  save(directory: string): Promise<void>;
}

export type TableEncoding = Extract<Encoding, { shape: 'table' }>;
