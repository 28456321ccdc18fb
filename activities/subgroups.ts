import { z } from 'zod';
import { defineActivity } from '../lib/dag/activity.ts';
import { poolSubgroups } from '../lib/evaluation/pool-subgroups.ts';
import { type Grouping, listSubgroups } from '../lib/evaluation/subgroups.ts';
import { defineJsonFile } from '../lib/storage/json-file.ts';
import { openCohort, openCohortAndSplit } from './inputs.ts';

export const subgroupsFile = defineJsonFile(
  'subgroups.json',
  1,
  z.strictObject({
    subgroups: z.array(
      z.strictObject({
        grouping: z.string(),
        subgroup: z.string(),
        position: z.int(),
        rows: z.array(z.int()),
        isOrdered: z.boolean().optional(),
      }),
    ),
  }),
);

/** `usual` adds the default groupings, sex and age, where the cohort has them. */
export const divideIntoSubgroupsActivity = defineActivity<{
  groupings: readonly Grouping[];
  usual: boolean;
}>()({
  name: 'divideIntoSubgroups',
  stage: 'prepare',
  version: 2,
  inputs: { cohort: 'one' },
  validatesInput: true,
  async run({ params, inputs, outputDirectory }) {
    const subgroups = listSubgroups(await openCohort(inputs.cohort), params.groupings, params.usual);
    await subgroupsFile.write(outputDirectory, { subgroups });
  },
});

/** Its artifact holds the subgroups of the split's test rows, with small ones pooled. */
export const poolSubgroupsActivity = defineActivity<null>()({
  name: 'poolSubgroups',
  stage: 'evaluate',
  isModelIndependent: true,
  version: 1,
  inputs: { cohort: 'one', split: 'one', subgroups: 'one' },
  async run({ inputs, outputDirectory }) {
    const { cohort, split } = await openCohortAndSplit(inputs);
    const { subgroups } = await subgroupsFile.read(inputs.subgroups);
    const labelByRow = new Map(Array.from(split.test, (row) => [row, cohort.labels[row]]));
    await subgroupsFile.write(outputDirectory, {
      subgroups: poolSubgroups(subgroups, { labelByRow, patients: cohort.patients }),
    });
  },
});
