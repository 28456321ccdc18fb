import { defineTable } from '../../storage/tables.ts';

/** `model` is null for the checks that need no model. Each model's rows repeat the faults of its inputs. */
export const feedFaultsTable = defineTable({
  name: 'feed_faults',
  labels: { model: 'VARCHAR' },
  columns: {
    position: 'INTEGER',
    /** `input`, `volume` or `score`. */
    subject: 'VARCHAR',
    variable: 'VARCHAR',
    kind: 'VARCHAR',
    /** The Monday of the week in which the fault began, if it is known. */
    week: 'VARCHAR',
    end_week: 'VARCHAR',
    /** False for a fault that has ended, and that an earlier audit could report. */
    fails: 'BOOLEAN',
    description: 'VARCHAR',
    /** The model's alert rate during and before the fault, as a predicate such as "alerts on 36% of…". */
    alert_effect: 'VARCHAR',
  },
  key: ['position'],
});

export const modelChangesTable = defineTable({
  name: 'model_changes',
  labels: { model: 'VARCHAR' },
  columns: {
    position: 'INTEGER',
    week: 'VARCHAR',
    /** The rest of a sentence whose subject is the model. */
    description: 'VARCHAR',
  },
  key: ['position'],
});

/** The synthetic records that each audit of a series scores. A missing value has no row. */
export const probeInputsTable = defineTable({
  name: 'probe_inputs',
  labels: { model: 'VARCHAR' },
  columns: {
    probe: 'INTEGER',
    variable: 'VARCHAR',
    hour: 'DOUBLE',
    /** In the unit of the user's file. */
    value: 'DOUBLE',
    category: 'VARCHAR',
  },
  key: ['probe', 'variable', 'hour'],
});

export const probeScoresTable = defineTable({
  name: 'probe_scores',
  labels: { model: 'VARCHAR' },
  columns: { probe: 'INTEGER', score: 'DOUBLE', alert: 'BOOLEAN' },
  key: ['probe'],
});
