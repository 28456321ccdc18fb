import type { RecordBatch } from '../../../cohort/records.ts';
import { levelRoles } from '../../../features/features.ts';
import type { Predictor } from '../../../learners/predictor.ts';

export interface InputGradient {
  /**
   * For each requested variable, the derivative of the score with respect to its value in clinical units: one for each
   * hour of a sequence model's channel, and otherwise one for an equal shift of all its measurements.
   */
  readonly byVariable: Float64Array[];
  /** The derivative with respect to each encoded feature. */
  readonly encoded: Float32Array;
}

/** Returns the scale that the model's encoder applies to `variable`; undefined if it is not a numeric input. */
export function getInputScale({ internals }: Predictor, variable: string): number | undefined {
  const columns = internals?.encoder.columns ?? [];
  return columns.find((column) => column.variable === variable && ['value', 'mean'].includes(column.role))
    ?.scale;
}

/** Backpropagates the model's gradient through its encoder, for each record. Channels must be measured hourly. */
export function computeInputGradients(
  predictor: Predictor,
  batch: RecordBatch,
  variables: readonly string[],
): InputGradient[] {
  const { encoder, model } = predictor.internals ?? {};
  if (!encoder || !model?.gradients)
    throw new Error('`predictor` must have an encoder and a model with `gradients`.');
  const { columns, timeStepCount } = encoder;
  const gradients = model.gradients(encoder.encode(batch));
  const variableColumns = variables.map((variable) => ({
    isHourly: timeStepCount > 1 && encoder.layout.channels.some(({ name }) => name === variable),
    columnIndices: [...columns.keys()].filter(
      (index) => columns[index].variable === variable && levelRoles.includes(columns[index].role),
    ),
  }));
  return batch.records.map((_, rowIndex) => {
    const encoded = gradients.row(rowIndex).slice();
    const byVariable = variableColumns.map(({ isHourly, columnIndices }) => {
      const gradient = new Float64Array(isHourly ? timeStepCount : 1);
      for (let timeStep = 0; timeStep < timeStepCount; timeStep++)
        for (const columnIndex of columnIndices)
          gradient[isHourly ? timeStep : 0] +=
            encoded[timeStep * columns.length + columnIndex] / columns[columnIndex].scale;
      return gradient;
    });
    return { byVariable, encoded };
  });
}
