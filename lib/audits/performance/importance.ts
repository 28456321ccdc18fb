// Permutation importance: the fall in AUROC when one variable's values are shuffled among the test records.
import { deviation, mean, range } from 'd3-array';
import { type Cohort, selectCensoringWeights } from '../../cohort/cohort.ts';
import { attachRawRecord } from '../../cohort/raw-values.ts';
import type { PatientRecord } from '../../cohort/records.ts';
import { listVariables, type VariableRef } from '../../cohort/variables.ts';
import { predictRows } from '../../evaluation/predict-rows.ts';
import { sampleEvenly } from '../../importers/validation.ts';
import { getRankingScores, type Predictor } from '../../learners/predictor.ts';
import { computeAuroc } from '../../statistics/discrimination.ts';
import { createRandomStream } from '../../statistics/random.ts';
import type { ExecutionContext } from '../../storage/execution-context.ts';
import type { TableRow } from '../../storage/tables.ts';
import type { importanceTable } from './tables.ts';

const REPEAT_COUNT = 5;
const MAX_RECORD_COUNT = 10_000;

/** Returns `record` with the value, or the whole time series, that `donor` has for one variable. */
function replaceVariable(
  record: PatientRecord,
  donor: PatientRecord,
  variableRef: VariableRef,
): PatientRecord {
  const { kind, index } = variableRef;
  const { series, staticFeatures } = record;
  const replaced =
    kind === 'channel'
      ? { series: series.with(index, donor.series[index]), staticFeatures }
      : { series, staticFeatures: staticFeatures.with(index, donor.staticFeatures[index]) };
  const hasRawValues = record.raw ?? donor.raw;
  return attachRawRecord(
    replaced,
    hasRawValues && replaceVariable(record.raw ?? { ...record }, donor.raw ?? { ...donor }, variableRef),
  );
}

/** Returns no rows for a model whose scores come from a file. Every model gets the same permutations. */
export async function measureImportance(
  predictor: Predictor,
  cohort: Cohort,
  testRows: Int32Array,
  seed: number,
  { reportProgress }: ExecutionContext = {},
): Promise<TableRow<typeof importanceTable>[]> {
  if (predictor.fixedCases) return [];
  const rows = sampleEvenly(testRows, MAX_RECORD_COUNT);
  const { layout, records } = cohort.batch(rows);
  const labels = rows.map((row) => cohort.labels[row]);
  const weights = selectCensoringWeights(cohort, rows);
  const indices = Int32Array.from(rows.keys());
  const measureAuroc = async (getRecord: (index: number) => PatientRecord): Promise<number> => {
    const batch = (batchIndices: ArrayLike<number> = indices) => ({
      layout,
      records: Array.from(batchIndices, getRecord),
    });
    return computeAuroc(
      getRankingScores(await predictRows(predictor, { ...cohort, batch }, indices)),
      labels,
      weights,
    );
  };
  const baseline = await measureAuroc((index) => records[index]);
  const variables = listVariables(layout).filter(({ variable: { name, attribute = name } }) =>
    predictor.inputs.some((input) => input === name || input === attribute),
  );
  return Array.fromAsync(variables, async (variableRef, variableIndex) => {
    const { name } = variableRef.variable;
    const losses = await Array.fromAsync(range(REPEAT_COUNT), async (repeat) => {
      reportProgress?.(variableIndex / variables.length);
      const donors = createRandomStream(seed, 'importance', name, repeat).shuffle(indices.slice());
      return (
        baseline -
        (await measureAuroc((index) => replaceVariable(records[index], records[donors[index]], variableRef)))
      );
    });
    return { variable: name, auroc_loss: mean(losses) ?? null, sd: deviation(losses) ?? null };
  });
}
