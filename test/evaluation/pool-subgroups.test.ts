import assert from 'node:assert/strict';
import { groups, range } from 'd3-array';
import { poolSubgroups } from '#lib/evaluation/pool-subgroups.ts';
import { createRandomStream } from '#lib/statistics/random.ts';

/** `countsByName` gives each subgroup's patients with and without the event, and the records of each patient. */
function createSubgroups(countsByName, isOrdered = false) {
  const [labels, patients] = [[], []];
  const subgroups = Object.entries(countsByName).map(
    ([subgroup, [events, nonEvents, recordsPerPatient = 1]], index) => {
      const firstRow = labels.length;
      for (const offset of range((events + nonEvents) * recordsPerPatient)) {
        const patientIndex = Math.floor(offset / recordsPerPatient);
        labels.push(Number(patientIndex < events));
        patients.push(firstRow + patientIndex);
      }
      return {
        grouping: 'ward',
        subgroup,
        position: index + 1,
        rows: range(firstRow, labels.length),
        isOrdered,
      };
    },
  );
  return [subgroups, { labelByRow: new Map(labels.entries()), patients: Int32Array.from(patients) }];
}

const listPooledSizes = (...args) =>
  poolSubgroups(...createSubgroups(...args)).map(({ subgroup, rows }) => [subgroup, rows.length]);

describe('poolSubgroups', () => {
  it('adds a small pool to the largest category, counting patients', () =>
    assert.deepEqual(listPooledSizes({ a: [30, 70], b: [50, 150], c: [1, 1, 30] }), [
      ['a', 100],
      ['b and smaller groups', 260],
    ]));

  it('adds a small band to the adjacent band', () =>
    assert.deepEqual(listPooledSizes({ a: [2, 98], b: [30, 70], c: [50, 150] }, true), [
      ['b and smaller groups', 200],
      ['c', 200],
    ]));

  it('keeps undersized subgroups if none is larger', () =>
    assert.deepEqual(listPooledSizes({ a: [12, 88], b: [15, 85] }), [
      ['a', 100],
      ['b', 100],
    ]));

  it('returns no subgroup if all are small, so that a rule on them cannot pass', () =>
    assert.deepEqual(listPooledSizes({ a: [8, 92], b: [9, 91] }), []));

  it('returns a partition without a class of 1 to 10 patients, for 300 random groupings', () => {
    const random = createRandomStream('pooling');
    const drawCount = () => Math.floor(60 * random.uniform() ** 2);
    let partitionCount = 0;
    for (const trial of range(300)) {
      const counts = range(1 + random.integer(6)).map((index) => [
        `g${index}`,
        [drawCount(), drawCount(), 1 + random.integer(3)],
      ]);
      const [subgroups, records] = createSubgroups(Object.fromEntries(counts), trial % 2 === 0);
      const pooled = poolSubgroups(subgroups, records);
      if (pooled.length === 0) continue;
      partitionCount++;
      assert.deepEqual(
        pooled.flatMap(({ rows }) => rows).sort((a, b) => a - b),
        range(records.patients.length),
      );
      for (const { rows } of pooled)
        for (const [, classRows] of groups(rows, (row) => records.labelByRow.get(row)))
          assert.ok(new Set(classRows.map((row) => records.patients[row])).size > 10);
    }
    assert.ok(partitionCount > 150);
  });
});
