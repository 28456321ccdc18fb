import { defineTable, instanceLabels } from '../../storage/tables.ts';
import { responseColumns } from '../../test-cases/tables.ts';

const ascentColumns = {
  /** What the ascent may move: one attribute, or `several`. */
  ascent: 'VARCHAR',
  /** The attribute whose mean over the window is in `value`. */
  attribute: 'VARCHAR',
} as const;

/** A sequence model's response during a ramp, from the measurements up to each hour. */
export const rampPathsTable = defineTable({
  name: 'ramp_paths',
  labels: instanceLabels,
  columns: {
    attribute: 'VARCHAR',
    zone: 'VARCHAR',
    shape: 'VARCHAR',
    hour: 'DOUBLE',
    /** The ramp's value at that hour, before noise. */
    value: 'DOUBLE',
    ...responseColumns,
  },
  key: ['attribute', 'zone', 'shape', 'hour'],
});

export const rampDelaysTable = defineTable({
  name: 'ramp_delays',
  labels: instanceLabels,
  columns: {
    attribute: 'VARCHAR',
    zone: 'VARCHAR',
    shape: 'VARCHAR',
    /** When the ramp turns critical. */
    critical_hour: 'DOUBLE',
    seeds: 'INTEGER',
    /** The fraction of base records caught at any hour. */
    caught: 'DOUBLE',
    /** Among those, from the first scoring after turning critical to the first alert; negative if the alert came first. */
    median_hours: 'DOUBLE',
  },
  key: ['attribute', 'zone', 'shape'],
});

/** Every step of every gradient ascent on `model`. `risk` and `priority` are the means of its instances. */
export const gradientStepsTable = defineTable({
  name: 'gradient_steps',
  labels: { model: 'VARCHAR' },
  columns: {
    record: 'VARCHAR',
    ...ascentColumns,
    step: 'INTEGER',
    value: 'DOUBLE',
    zone: 'VARCHAR',
    critical: 'BOOLEAN',
    risk: 'DOUBLE',
    priority: 'DOUBLE',
    /** An instance alerts, which ends the path. */
    crossed: 'BOOLEAN',
  },
  key: ['record', 'ascent', 'attribute', 'step'],
});

/** The means over base records. A path that has ended keeps its last values; `critical` and `crossed` are fractions. */
export const gradientPathsTable = defineTable({
  name: 'gradient_paths',
  labels: { model: 'VARCHAR' },
  columns: {
    ...ascentColumns,
    step: 'INTEGER',
    seeds: 'INTEGER',
    value: 'DOUBLE',
    mean_risk: 'DOUBLE',
    mean_priority: 'DOUBLE',
    critical: 'DOUBLE',
    crossed: 'DOUBLE',
  },
  key: ['ascent', 'attribute', 'step'],
});

/** Where the paths cross the threshold. `crossed` is a fraction of `seeds`; the medians are over the paths that cross. */
export const gradientCrossingsTable = defineTable({
  name: 'gradient_crossings',
  labels: { model: 'VARCHAR' },
  columns: {
    ...ascentColumns,
    seeds: 'INTEGER',
    crossed: 'DOUBLE',
    median_step: 'DOUBLE',
    median_value: 'DOUBLE',
    /** The zone of `median_value`. */
    zone: 'VARCHAR',
  },
  key: ['ascent', 'attribute'],
});

/** The sigmoid of each unit (from 1) of a network's last hidden layer along a sweep, averaged over base records. */
export const neuronMapTable = defineTable({
  name: 'neuron_activations',
  labels: instanceLabels,
  columns: {
    attribute: 'VARCHAR',
    value: 'DOUBLE',
    zone: 'VARCHAR',
    unit: 'INTEGER',
    seeds: 'INTEGER',
    activation: 'DOUBLE',
  },
  key: ['attribute', 'value', 'unit'],
});

/** Neural zone activation: a unit's mean activation over a zone. */
export const neuronZonesTable = defineTable({
  name: 'neuron_zones',
  labels: instanceLabels,
  columns: { attribute: 'VARCHAR', zone: 'VARCHAR', unit: 'INTEGER', seeds: 'INTEGER', nza: 'DOUBLE' },
  key: ['attribute', 'zone', 'unit'],
});

/** ΔNZA: the mean over units of the absolute difference between two zones' NZA. `zone` is the lower. */
export const neuronDifferencesTable = defineTable({
  name: 'neuron_zone_differences',
  labels: instanceLabels,
  columns: {
    attribute: 'VARCHAR',
    zone: 'VARCHAR',
    other_zone: 'VARCHAR',
    seeds: 'INTEGER',
    delta_nza: 'DOUBLE',
  },
  key: ['attribute', 'zone', 'other_zone'],
});

/** The Wasserstein distance of a family's cases from the training data. Variable `all` is the mean of the rest. */
export const distancesTable = defineTable({
  name: 'case_distances',
  labels: {},
  columns: {
    suite: 'VARCHAR',
    attribute: 'VARCHAR',
    variable: 'VARCHAR',
    seeds: 'INTEGER',
    /** In the variable's unit, and in training standard deviations. */
    raw: 'DOUBLE',
    standardised: 'DOUBLE',
  },
  key: ['suite', 'attribute', 'variable'],
});

/** The critical patient with the lowest priority that suite `search` found. It is patient data, except for `missed`. */
export const searchResultsTable = defineTable({
  name: 'search_misses',
  labels: instanceLabels,
  columns: {
    /** `one-attribute` or `shock`. */
    scenario: 'VARCHAR',
    queries: 'INTEGER',
    /** Whether the patient raises no alert. */
    missed: 'BOOLEAN',
    risk: 'DOUBLE',
    priority: 'DOUBLE',
    /** The base record. */
    record: 'VARCHAR',
    attribute: 'VARCHAR',
    zone: 'VARCHAR',
    /** The duration for which every reading is critical. */
    hours: 'DOUBLE',
  },
  key: ['scenario'],
});

/** The series that replace the base record's in that patient, in clinical units. */
export const searchExamplesTable = defineTable({
  name: 'search_examples',
  labels: instanceLabels,
  columns: { scenario: 'VARCHAR', attribute: 'VARCHAR', reading: 'INTEGER', hour: 'DOUBLE', value: 'DOUBLE' },
  key: ['scenario', 'attribute', 'reading'],
});
