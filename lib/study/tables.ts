import { defineTable } from '../storage/tables.ts';

/** One row for each variant of the study. Without a matrix there is one, named `default`. */
export const variantsTable = defineTable({
  name: 'variants',
  labels: {},
  columns: {
    variant: 'VARCHAR',
    seed: 'INTEGER',
    /** A JSON object with the value of each setting that the study varies. */
    settings: 'VARCHAR',
  },
  key: ['variant'],
});

/** One row for each step that gave no result. It is empty when the campaign is complete. */
export const missingTable = defineTable({
  name: 'missing',
  labels: {},
  columns: {
    cohort: 'VARCHAR',
    variant: 'VARCHAR',
    /** Null for a step that belongs to no model. */
    model: 'VARCHAR',
    stage: 'VARCHAR',
    title: 'VARCHAR',
    /** The key of the artifact that is absent. */
    artifact: 'VARCHAR',
    /** `bad-input`, `error`, or `blocked` by an earlier step. The message itself stays in the workspace. */
    reason: 'VARCHAR',
  },
  key: ['cohort', 'variant', 'model', 'title', 'artifact'],
});

/** With `split.folds`, each test metric over the folds, after averaging a fold's instances. Null if a fold lacks it. */
export const crossValidationTable = defineTable({
  name: 'cross_validation',
  labels: {},
  columns: {
    cohort: 'VARCHAR',
    /** The variant's name without its `fold`. */
    variant: 'VARCHAR',
    model: 'VARCHAR',
    metric: 'VARCHAR',
    folds: 'INTEGER',
    mean: 'DOUBLE',
    /** The sample standard deviation between folds. */
    sd: 'DOUBLE',
    lowest: 'DOUBLE',
    highest: 'DOUBLE',
  },
  key: ['cohort', 'variant', 'model', 'metric'],
});
