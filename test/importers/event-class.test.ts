import { parseStudy } from '#lib/study/load.ts';
import { checkStudy } from '../../client/check.ts';
import { createTempDirectory, readFixture } from '../support/helpers.ts';
import { assertInputError, createCommandModel } from './support.ts';

describe("a study's check of the event class", () => {
  const { exports } = readFixture('imported/onnx-exports.json');
  const rows = Array.from({ length: 600 }, (_, index) => {
    const [a, b] = [Math.sin(index), Math.cos(3 * index)];
    return `${index},${a},${b},${1.5 * a - b + Math.sin(7 * index) > 0.8 ? 'Dead' : 'Living'}`;
  });
  const directory = createTempDirectory({
    'patients.csv': ['id,a,b,status', ...rows].join('\n'),
    ...Object.fromEntries(
      ['no-labels', 'contradictory-labels'].map((name) => [
        `${name}.onnx`,
        Buffer.from(exports[name].model, 'base64'),
      ]),
    ),
  });
  const cohort = {
    format: 'table',
    path: 'patients.csv',
    id: 'id',
    outcome: { column: 'status', event: 'Dead' },
    features: ['a', 'b'],
  };
  const checkModel = (model) =>
    checkStudy(
      parseStudy(
        { name: 'test', cohort, models: [{ threshold: 0.3, independent: true, ...model }] },
        directory,
      ),
      {
        workspace: `${directory}/workspace`,
      },
    );

  const survivalModels = [
    { kind: 'onnx', path: 'no-labels.onnx' },
    createCommandModel('say(data.map(([a]) => 0.5 - a / 3))'),
  ];
  for (const model of survivalModels)
    it(`requires \`event_class\` if class 1 is survival: ${model.kind}`, async () => {
      await assertInputError(checkModel(model), /event_class: 0/);
      await checkModel({ ...model, event_class: 0 });
    });

  it("rejects scores that contradict the model's labels", () =>
    assertInputError(
      checkModel({ kind: 'onnx', path: 'contradictory-labels.onnx', scale: 'logit' }),
      /own labels/,
    ));
});
