import { z } from 'zod';

/** The options that control how a file is parsed. Spread them into any options object that has a file path. */
export const fileOptions = {
  delimiter: z
    .string()
    .length(1)
    .optional()
    .describe('The field delimiter. Default: whichever of comma, semicolon, tab and | splits the header.'),
  encoding: z
    .string()
    .optional()
    .describe('The text encoding, such as windows-1252. Default: UTF-8, or UTF-16 after a byte-order mark.'),
  header_line: z
    .int()
    .min(1)
    .optional()
    .describe('The line number of the header, from 1. Default: detected, skipping any title lines.'),
  sheet: z.string().optional().describe('The sheet to read in a workbook that has several.'),
  decimal: z
    .enum(['point', 'comma'])
    .optional()
    .describe('The decimal mark. Required only if every number in a column is ambiguous, such as 1,250.'),
  date_order: z
    .enum(['day-first', 'month-first'])
    .optional()
    .describe(
      'The order of day and month. Required only if every date in a column is ambiguous, such as 03/04/2021.',
    ),
  time_zone: z
    .string()
    .optional()
    .describe(
      'The time zone of times that have no UTC offset, such as Europe/Paris. Required if other times have one. Default: UTC.',
    ),
  time_of_day: z
    .record(z.string(), z.iso.time({ precision: -1, error: 'Give a time from "00:00" to "23:59"' }))
    .optional()
    .describe(
      'By column, the time of day of the dates in this file that have none, such as `{ taken: "23:59" }`. Required only if a result depends on it.',
    ),
  missing: z
    .array(z.union([z.string(), z.number()]))
    .optional()
    .describe(
      'Missing-value codes, such as -1 or Unknown, in addition to an empty cell, NA, N/A, NaN, NULL and ?.',
    ),
  unreadable: z
    .enum(['stop', 'skip'])
    .optional()
    .describe(
      'What to do with a row that has the wrong number of fields, or a cell that is not a valid number or date: `stop` with an error, or count it and `skip` it. Default: stop.',
    ),
};

const { date_order, time_zone, time_of_day, missing, ...remainingOptions } = fileOptions;
/** The subset of `fileOptions` for a file with no dates and no missing values. */
export const plainFileOptions = remainingOptions;

export type FileOptions = z.output<z.ZodObject<typeof fileOptions>>;

export interface ReadOptions extends FileOptions {
  /** A private directory for a decoded copy, if one is needed. Default: the system's temporary directory. */
  readonly tempDirectory?: string;
  /** Columns that the file must have. They are also used to detect the header line. */
  readonly required?: readonly string[];
}

export const fileLimits = {
  columns: 5000,
  workbookBytes: 50e6,
  skippedRows: 100_000,
};
