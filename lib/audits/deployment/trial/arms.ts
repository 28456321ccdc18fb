// Reads the randomised arm of each record.
import type { Cohort } from '../../../cohort/cohort.ts';
import { InputError } from '../../../errors.ts';
import { normalizeValue } from '../../../io/column.ts';
import { normalizeColumnName } from '../../../io/header.ts';
import { defineTable, type TableRow } from '../../../storage/tables.ts';
import { filterIndices } from '../log.ts';
import type { TrialOptions } from './options.ts';

/** An arm's index here is its code. For the first two it equals the log's `acted` of the patients that are kept. */
const ARM_NAMES = ['control', 'treated', 'excluded'] as const;
export const [CONTROL, TREATED, EXCLUDED] = ARM_NAMES.keys();

/** The size of each arm of a replayed trial. */
export const deploymentTrialTable = defineTable({
  name: 'deployment_trial',
  labels: {},
  columns: {
    /** `control`, `treated`, or `excluded` for the records in neither. */
    arm: 'VARCHAR',
    records: 'INTEGER',
    events: 'INTEGER',
  },
  key: ['arm'],
});

/** Returns the arm code of each cohort row. */
export function readTrialArms(cohort: Cohort, trial: TrialOptions): Uint8Array {
  const { records, layout } = cohort.batch();
  const featureIndex = layout.staticFeatures.findIndex(
    ({ name }) => normalizeColumnName(name) === normalizeColumnName(trial.arm),
  );
  if (featureIndex < 0)
    throw new InputError(
      `deployment.trial.arm: the cohort has no column "${trial.arm}" with one value per record. Read the trial as a \`table\` cohort.`,
    );
  const { input, categories } = layout.staticFeatures[featureIndex];
  if (input)
    throw new InputError(
      `deployment.trial.arm: "${trial.arm}" is not known when a patient is scored. Remove it from \`features\`.`,
    );
  const rowValues = records.map(({ staticFeatures: { [featureIndex]: storedValue } }) =>
    Number.isNaN(storedValue) ? undefined : normalizeValue(categories?.[storedValue].label ?? storedValue),
  );
  const armByValue = new Map<string | undefined, number>();
  for (const [arm, key] of (['control', 'treated'] as const).entries()) {
    for (const value of [trial[key]].flat()) {
      const normalizedValue = normalizeValue(value);
      if (!rowValues.includes(normalizedValue))
        throw new InputError(
          `deployment.trial.${key}: no record has "${value}" in "${trial.arm}". Give the value as it is in the file.`,
        );
      if (armByValue.getOrInsert(normalizedValue, arm) !== arm)
        throw new InputError(
          `deployment.trial: "${value}" is in both \`treated\` and \`control\`. Remove one.`,
        );
    }
  }
  return Uint8Array.from(rowValues, (value) => armByValue.get(value) ?? EXCLUDED);
}

export const countTrialArms = (
  { labels }: Cohort,
  arms: Uint8Array,
): TableRow<typeof deploymentTrialTable>[] =>
  ARM_NAMES.map((name, arm) => {
    const rows = filterIndices(0, arms.length, (row) => arms[row] === arm);
    return { arm: name, records: rows.length, events: rows.filter((row) => labels[row]).length };
  });
