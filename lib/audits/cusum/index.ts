import { noOptions } from '../../registry.ts';
import { listTables } from '../../storage/tables.ts';
import { defineAudit } from '../audit.ts';
import * as tables from './tables.ts';

/** In a re-audit, a CUSUM chart of each model's calibration among patients whom no alert affected. */
export const cusumAudit = defineAudit({
  name: 'cusum',
  version: 1,
  options: noOptions,
  tables: listTables(tables),
  metricSources: [],
  failuresQuery: `SELECT printf('The calibration of %s changed around the week of %s.', model, change_week) AS message
    FROM cusum_charts WHERE alarm_week IS NOT NULL ORDER BY ALL`,
  loadReport: async () => (await import('./report/index.ts')).report,
});
