import assert from 'node:assert/strict';
import { addTestCases } from '../../workflows/test-cases.ts';

describe('the seeds and donors of an imported model', () => {
  const usesAllRecords = (modelOptions) => {
    const models = [{ kind: 'onnx', threshold: 0.3, ...modelOptions }];
    const dag = { add: (_, { params }) => params };
    return addTestCases({ dag, study: { models, cohort: {}, responsiveness: {} } }).usesAllRecords;
  };

  it('come from every split only if nothing is fitted on the validation patients', () => {
    assert.equal(usesAllRecords({}), true);
    assert.equal(usesAllRecords({ threshold: { alert_rate: 0.2 } }), false);
    assert.equal(usesAllRecords({ repair: { method: 'offset' } }), false);
  });
});
