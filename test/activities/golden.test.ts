// An artifact is reused whenever its key matches, so an activity whose output changes must change its key.
import assert from 'node:assert/strict';
import { loadActivities } from '../../activities/index.ts';
import { computeGoldenOutputs } from '../support/golden.ts';
import { readFixture } from '../support/helpers.ts';

describe("the activities' outputs", function () {
  this.timeout(300_000);
  const recorded = readFixture('golden/outputs.json');
  let outputs;
  before(async () => {
    outputs = await computeGoldenOutputs();
  });
  const listActivitiesWhere = (predicate) => [
    ...new Set(
      Object.entries(outputs)
        .filter(([key, output]) => predicate(recorded[key], output))
        .map(([, { step }]) => step),
    ),
  ];

  it('are all covered here', async () => {
    assert.deepEqual(listActivitiesWhere(() => true).sort(), [...(await loadActivities()).keys()].sort());
  });

  it('change only with their version', () => {
    const changed = listActivitiesWhere(
      (recordedOutput, output) => recordedOutput && recordedOutput.output !== output.output,
    );
    assert.deepEqual(changed, [], 'Raise the `version` of these activities, and then `npm run generate`.');
  });

  it('are recorded under their current keys', () => {
    assert.deepEqual(
      listActivitiesWhere((recordedOutput) => !recordedOutput),
      [],
      '`npm run generate` records them.',
    );
  });
});
