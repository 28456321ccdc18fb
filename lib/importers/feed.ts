// Describes the values that an imported model receives: which inputs are empty or implausible, and which records have none.
import { getCleaningBounds } from '../cohort/clean.ts';
import type { Cohort } from '../cohort/cohort.ts';
import { listVariables, type VariableRef } from '../cohort/variables.ts';
import { InputError } from '../errors.ts';
import { defineTable, instanceLabels, type TableRow } from '../storage/tables.ts';
import { sliceToWindow } from './columns.ts';
import type { AuditOptions, Scorer } from './importer.ts';
import { toDeployedBatch } from './predictor.ts';

/** The feed of each input of an imported model, over the records that the model was not trained on. */
export const importedInputsTable = defineTable({
  name: 'imported_inputs',
  labels: instanceLabels,
  columns: {
    variable: 'VARCHAR',
    records: 'INTEGER',
    /** The number of those records in which the model receives a value. */
    measured: 'INTEGER',
    /** The number in which it receives a value outside the attribute's valid range. */
    implausible: 'INTEGER',
    /** The number that have none of its inputs and get no score. They are not evaluated. Equal for every variable. */
    unscored: 'INTEGER',
  },
  key: ['variable'],
});

export type InputFeed = Omit<TableRow<typeof importedInputsTable>, 'unscored'>;

export interface FeedSettings {
  /** Whether the model reads measurements through the whole stay, and not only those in the first window. */
  readonly isHourly?: boolean;
  /** In a re-audit, an input without values is a result and not an error. */
  readonly isReAudit?: boolean;
}

const BATCH_SIZE = 2048;

const listInputVariables = ({ layout }: Cohort, { inputs }: Scorer): VariableRef[] =>
  listVariables(layout).filter(({ variable }) => inputs.includes(variable.name));

/** Counts the values of each input in `rows`. Throws for an input without values, unless the model or the study allows it. */
export function describeFeed(
  scorer: Scorer,
  options: AuditOptions,
  cohort: Cohort,
  rows: Int32Array,
  { isHourly, isReAudit }: FeedSettings,
): InputFeed[] {
  const inputs = listInputVariables(cohort, scorer).map((variableRef) => ({
    ...variableRef,
    bounds: getCleaningBounds(variableRef.variable).slice(2),
    feed: { variable: variableRef.variable.name, records: rows.length, measured: 0, implausible: 0 },
  }));
  for (let start = 0; start < rows.length; start += BATCH_SIZE) {
    const { records } = toDeployedBatch(cohort.batch(rows.subarray(start, start + BATCH_SIZE)), options);
    for (const { kind, index, bounds, feed } of inputs) {
      const isImplausible = (value: number): boolean => value < bounds[0] || value > bounds[1];
      for (const { series, staticFeatures } of records) {
        const values =
          kind === 'channel' &&
          (isHourly ? series[index] : sliceToWindow(series[index], cohort.layout.hours)).values;
        if (values ? values.length > 0 : !Number.isNaN(staticFeatures[index])) feed.measured++;
        if (values ? values.some(isImplausible) : isImplausible(staticFeatures[index])) feed.implausible++;
      }
    }
  }
  const measuredInputs = inputs.filter(({ feed }) => feed.measured > 0);
  if (scorer.listUnmeasuredParameters && (measuredInputs.length > 0 || isReAudit)) {
    const parameters = scorer.listUnmeasuredParameters(
      measuredInputs.flatMap(({ variable }) => variable.attribute ?? []),
    );
    return [
      ...measuredInputs.map(({ feed }) => feed),
      ...parameters
        .filter((parameter) => !measuredInputs.some(({ variable }) => variable.name === parameter))
        .map((variable) => ({ variable, records: rows.length, measured: 0, implausible: 0 })),
    ];
  }
  const emptyNames = inputs
    .filter(
      ({ feed, variable }) =>
        feed.measured === 0 &&
        !options.unmeasured?.some((name) => name === variable.name || name === variable.attribute),
    )
    .map(({ variable }) => variable.name);
  if (emptyNames.length === 0 || isReAudit || scorer.fixedCases) return inputs.map(({ feed }) => feed);
  throw new InputError(
    `The model reads ${emptyNames.map((name) => `"${name}"`).join(', ')}, for which no record of the cohort has a value. ` +
      "Check the extract and the cohort's `missing` codes. If the deployed model never receives a value either, " +
      `set \`unmeasured: [${emptyNames.join(', ')}]\` on the model.`,
  );
}

/** Removes the `rows` that have none of the model's static inputs and for which it returns NaN: they were not scored. */
export async function selectScoredRows(
  scorer: Scorer,
  options: AuditOptions,
  cohort: Cohort,
  rows: Int32Array,
): Promise<Int32Array> {
  const inputs = listInputVariables(cohort, scorer);
  if (inputs.length === 0 || inputs.some(({ kind }) => kind === 'channel')) return rows;
  const unscoredRows = new Set<number>();
  for (let start = 0; start < rows.length; start += BATCH_SIZE) {
    const batchRows = rows.subarray(start, start + BATCH_SIZE);
    const { records } = toDeployedBatch(cohort.batch(batchRows), options);
    const emptyRows = batchRows.filter((_, rowIndex) =>
      inputs.every(({ index }) => Number.isNaN(records[rowIndex].staticFeatures[index])),
    );
    if (emptyRows.length === 0) continue;
    const scores = await scorer.score(toDeployedBatch(cohort.batch(emptyRows), options));
    for (const [index, row] of emptyRows.entries()) if (Number.isNaN(scores[index])) unscoredRows.add(row);
  }
  // If no record has a score, the check of the scores reports it.
  return unscoredRows.size === rows.length ? rows : rows.filter((row) => !unscoredRows.has(row));
}
