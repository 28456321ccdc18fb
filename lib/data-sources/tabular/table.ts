import { z } from 'zod';
import { InputError } from '../../errors.ts';
import { fileOptions } from '../../io/options.ts';
import { requireReadableFiles } from '../../io/text-stream.ts';
import { tablePathSchema } from '../../storage/input-path.ts';
import { cohortKeys, defineDataSource } from '../data-source.ts';
import { getHorizonHours } from './outcomes.ts';
import {
  checkRecords,
  insertOutcomes,
  insertRecords,
  insertStaticFeatures,
  loadRecordFile,
  readStaticFeatures,
  recordDroppedRows,
  recordKeys,
  validateDeclaredVariables,
} from './record-file.ts';
import { declareVariables, variableKeys } from './variables.ts';

export const tableDataSource = defineDataSource({
  version: 1,
  options: z.strictObject({
    format: z.literal('table').describe('Your own file, with one row per record.'),
    ...cohortKeys,
    path: tablePathSchema.describe('A CSV, TSV, Parquet or xlsx file. Text may be gzipped.'),
    ...recordKeys,
    ...variableKeys,
    ...fileOptions,
  }),

  listFiles: ({ path }) => requireReadableFiles(path.location),

  getHorizonHours,

  async loadTables(builder, options) {
    const declarations = declareVariables(options);
    validateDeclaredVariables(options, declarations);
    const [path, names] = [options.path.location, declarations.map(({ name }) => name)];
    const allowsAbsentColumns = declarations.some(({ deferredReadErrors }) => deferredReadErrors);
    // The required columns select the sheet and the header row, so `names` become optional only if one is absent.
    const table = await loadRecordFile(builder, path, options, names).catch(async (error) => {
      if (!allowsAbsentColumns || !(error instanceof InputError)) throw error;
      const partialTable = await loadRecordFile(builder, path, options, [], names);
      if (names.every((name) => partialTable.hasColumn(name))) throw error;
      return partialTable;
    });
    const timing = await insertRecords(builder, table, options);
    const metadata = await insertOutcomes(builder, table, options, timing);
    builder.checks = await checkRecords(table, options, timing, metadata.outcome, declarations);
    const staticFeatures = await insertStaticFeatures(
      builder,
      table,
      readStaticFeatures(table, declarations),
    );
    recordDroppedRows(builder, 'table', table);
    return { ...metadata, layout: { channels: [], staticFeatures, hours: 0 } };
  },
});
