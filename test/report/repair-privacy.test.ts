import assert from 'node:assert/strict';
import { createReport } from './support.ts';

describe("a repair's comparison table", () => {
  it('suppresses an alert rate that, less the events caught, gives 1 to 10 false alerts', async () => {
    const labels = {
      method: 'cases',
      threshold: 'own',
      scope: 'patients',
      name: '',
      records: 100,
      events: 50,
    };
    // Each model catches 25 events, and raises 5 or 15 false alerts before its repair.
    const { getTableRows } = await createReport({
      cohort_flow: [{ records: 100, events: 50 }],
      repair_comparison: Object.entries({ few: 0.3, many: 0.4 }).flatMap(([model, before]) => [
        { ...labels, model, metric: 'alert-rate', before, after: 0.5 },
        { ...labels, model, metric: 'sensitivity', before: 0.5, after: 0.5 },
      ]),
    });
    const listBeforeCells = (id) => getTableRows(id).map((cells) => cells[2]);
    assert.deepEqual(listBeforeCells('repair-table-model-1'), ['hidden', '50%']);
    assert.deepEqual(listBeforeCells('repair-table-model-2'), ['40%', '50%']);
  });
});
