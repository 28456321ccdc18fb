// Scores imported tree ensembles with the tree kernel, which only compares single-precision values with thresholds.
import { type Column, createDenseFeatures } from '../features/features.ts';
import { createEnsembleScorer, type Ensemble } from '../learners/trees/ensemble.ts';
import { convertToNumbers, type Frame, fillMatrix } from './frame.ts';

/** A function of one input column, through which the kernel evaluates any other kind of split. */
export interface DerivedColumn {
  readonly column: number;
  transform(value: number): number;
}

/**
 * Compiles one ensemble for each output of a model. The ensembles index the frame's columns, followed by
 * `derivedColumns`. The returned function gives all outputs of each record in turn.
 */
export function createTreeScorer(
  ensembles: readonly Ensemble[],
  derivedColumns: readonly DerivedColumn[],
): (frame: Frame) => Float64Array {
  const scorers = ensembles.map(createEnsembleScorer);
  return (frame) => {
    const inputColumns = frame.columns.map((column) => ({
      name: column.name,
      values: convertToNumbers(column),
    }));
    const columns = [
      ...inputColumns,
      ...derivedColumns.map(({ column, transform }) => ({
        name: inputColumns[column].name,
        values: inputColumns[column].values.map(transform),
      })),
    ];
    const features = createDenseFeatures(
      fillMatrix(Float32Array, { ...frame, columns }),
      columns as unknown as Column[],
    );
    const scoresByOutput = scorers.map((scorer) => scorer(features));
    return new Float64Array(frame.rowCount * scorers.length).map(
      (_, index) => scoresByOutput[index % scorers.length][Math.floor(index / scorers.length)],
    );
  };
}
