// Reads a real deployment log from the cohort columns that `cohort.log` names.
import type { Cohort } from '../../cohort/cohort.ts';
import type { Variable } from '../../cohort/records.ts';
import { toClinicalValue } from '../../cohort/variables.ts';
import type { LogColumns } from '../../data-sources/tabular/log-columns.ts';
import { InputError } from '../../errors.ts';
import { normalizeValue } from '../../io/column.ts';
import { normalizeColumnName } from '../../io/header.ts';
import { createEmptyLog, type DeploymentLog } from './log.ts';

type Role = Exclude<keyof LogColumns, 'assumed_rates'>;

const flagValues = new Map([
  ...['1', 'true', 'yes', 'y', 't'].map((word) => [word, 1] as const),
  ...['0', 'false', 'no', 'n', 'f'].map((word) => [word, 0] as const),
]);

/** Returns 1 or 0, NaN for a missing value, or undefined for a value that is not a flag. */
function parseFlag({ categories }: Variable, storedValue: number): number | undefined {
  if (Number.isNaN(storedValue)) return storedValue;
  const category = categories?.[storedValue];
  return flagValues.get(normalizeValue(category ? (category.score ?? category.label) : storedValue));
}

export function readDeploymentLog(cohort: Cohort, columns: LogColumns): DeploymentLog {
  const { records, layout } = cohort.batch();
  const throwColumnError = (role: Role, problem: string): never => {
    throw new InputError(`cohort.log.${role}: "${columns[role]}" ${problem}`);
  };
  function readColumn(
    role: Role,
    convert: (variable: Variable, storedValue: number) => number,
  ): Float64Array | undefined {
    const name = columns[role];
    if (name === undefined) return undefined;
    const featureIndex = layout.staticFeatures.findIndex(
      (feature) => normalizeColumnName(feature.name) === normalizeColumnName(name),
    );
    if (featureIndex < 0)
      throwColumnError(
        role,
        'must have one value per record, and is a time series. Move it to the file of records.',
      );
    return Float64Array.from(records, ({ staticFeatures }) =>
      convert(layout.staticFeatures[featureIndex], staticFeatures[featureIndex]),
    );
  }
  const readFlags = (role: Role): Float64Array | undefined =>
    readColumn(
      role,
      (variable, storedValue) =>
        parseFlag(variable, storedValue) ??
        throwColumnError(
          role,
          'holds a value other than 1, 0, yes or no. Give the number for each under `columns`, in `values`.',
        ),
    );
  const values = {
    alert: readFlags('alert'),
    shown: readFlags('shown'),
    withheld: readFlags('withheld'),
    acted: readFlags('acted'),
    score: readColumn('score', toClinicalValue),
    release: readColumn('release', (_, storedValue) => storedValue),
  };
  const getRequiredValue = (role: Role, row: number, defaultValue: number): number => {
    const value = values[role]?.[row] ?? defaultValue;
    return Number.isNaN(value)
      ? throwColumnError(role, 'has no value on a record that needs one. Fill in the blanks.')
      : value;
  };

  const log = createEmptyLog(cohort.labels);
  const releaseNumbers = new Map<number, number>();
  values.alert?.forEach((alert, row) => {
    if (Number.isNaN(alert)) return;
    const release = getRequiredValue('release', row, 0);
    log.release[row] = releaseNumbers.getOrInsert(release, releaseNumbers.size + 1);
    log.alert[row] = alert;
    log.score[row] = alert ? getRequiredValue('score', row, 0) : (values.score?.[row] ?? 0);
    log.shown[row] = getRequiredValue('shown', row, 1 - getRequiredValue('withheld', row, 0));
    log.acted[row] = alert && log.shown[row] && getRequiredValue('acted', row, 0);
  });
  return log;
}
