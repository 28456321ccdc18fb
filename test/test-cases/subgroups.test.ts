import assert from 'node:assert/strict';
import { range } from 'd3-array';
import { createSubgroupEvaluator } from '#lib/test-cases/subgroups.ts';
import { createResultRow } from './support.ts';

const createResults = (recordIds, zone, caught) =>
  recordIds.map((record) => createResultRow({ record, zone, cases: 4, caught }));

const mapToPatients = (recordIds) => new Map(recordIds.map((record, patient) => [record, patient]));

describe("a subgroup's critical-caught", () => {
  const [healthyIds, otherIds] = [
    range(11).map((index) => `h${index}`),
    range(11).map((index) => `o${index}`),
  ];
  const evaluateSubgroup = createSubgroupEvaluator(
    [...createResults(healthyIds, 'easy', 4), ...createResults([...healthyIds, ...otherIds], 'hard', 1)],
    1,
  );

  it('weighs its zones equally', () =>
    assert.equal(evaluateSubgroup(mapToPatients(healthyIds)).value, (1 + 0.25) / 2));

  it('is undefined, and not low, if its cases reach only the hard zones', () => {
    const { value, reason } = evaluateSubgroup(mapToPatients(otherIds));
    assert.equal(value, null);
    assert.match(reason, /only 1 of the 2 critical zones/);
  });

  it('is undefined on the base records of 0 to 10 patients', () => {
    const recordsOfOnePatient = new Map(healthyIds.map((record) => [record, 0]));
    for (const subgroup of [new Map(), mapToPatients(healthyIds.slice(1)), recordsOfOnePatient]) {
      const { value, reason } = evaluateSubgroup(subgroup);
      assert.equal(value, null);
      assert.match(reason, /10 or fewer patients/);
    }
  });
});
