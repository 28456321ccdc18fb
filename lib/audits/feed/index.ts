import { noOptions } from '../../registry.ts';
import { listTables } from '../../storage/tables.ts';
import { defineAudit } from '../audit.ts';
import * as tables from './tables.ts';

/** In a re-audit, faults in the data that a model receives, and changes of the model itself. */
export const feedAudit = defineAudit({
  name: 'feed',
  version: 1,
  options: noOptions,
  tables: listTables(tables),
  metricSources: [],
  failuresQuery: 'SELECT DISTINCT description AS message FROM feed_faults WHERE fails ORDER BY ALL',
  loadReport: async () => (await import('./report/index.ts')).report,
});
