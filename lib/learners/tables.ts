import { defineTable, instanceLabels } from '../storage/tables.ts';

/** A network's losses by epoch; `chosen` marks the epoch whose weights the model keeps. */
export const trainingHistoryTable = defineTable({
  name: 'training_history',
  labels: instanceLabels,
  columns: {
    epoch: 'INTEGER',
    train_loss: 'DOUBLE',
    validation_loss: 'DOUBLE',
    validation_auprc: 'DOUBLE',
    chosen: 'BOOLEAN',
  },
  key: ['epoch'],
});

/** One row for each candidate in a model's hyperparameter search. */
export const searchResultsTable = defineTable({
  name: 'search_results',
  labels: { model: 'VARCHAR' },
  columns: {
    /** The candidate's option values, as a JSON object. */
    options: 'VARCHAR',
    /** The mean over the held-out folds of the training split. If it is null, `reason` says why. */
    auroc: 'DOUBLE',
    reason: 'VARCHAR',
    chosen: 'BOOLEAN',
  },
  key: ['options'],
});
