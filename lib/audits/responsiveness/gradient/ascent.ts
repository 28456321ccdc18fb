// Gradient ascent from base records towards a model's threshold. It maximizes the sum of the instances' scores.
import { mean, sum } from 'd3-array';
import type { Predictor } from '../../../learners/predictor.ts';
import type { ExecutionContext } from '../../../storage/execution-context.ts';
import { type BaseRecord, type CaseSet, createRecordAccessor } from '../../../test-cases/case-set.ts';
import { createRecordBuilderFactory } from '../../../test-cases/generate.ts';
import { getHourlyTimes } from '../../../test-cases/measurements.ts';
import { resampleSeries } from '../../../test-cases/record-accessor.ts';
import type { ZonedAttribute } from '../../../test-cases/zones.ts';
import { computeInputGradients, getInputScale, type InputGradient } from './input-gradient.ts';

/** In standard deviations. The paper has none for the other attributes, which take 0.01. */
const paperStepSizes: Readonly<Record<string, number>> = {
  temperature: 0.001,
  'diastolic-pressure': 0.01,
  'respiratory-rate': 0.01,
  'oxygen-saturation': 0.01,
  'heart-rate': 0.1,
  'systolic-pressure': 0.2,
  glucose: 5,
};

const stepSchedules = {
  coarse: { maxIterations: 25, getStepSize: (): number => 0.25 },
  paper: { maxIterations: 1000, getStepSize: (name: string): number => paperStepSizes[name] ?? 0.01 },
};
export type StepSchedule = keyof typeof stepSchedules;

export interface AscentIteration {
  /** The hourly values of each of the path's `attributes`. */
  readonly values: readonly Float64Array[];
  readonly risk: number;
  readonly priority: number;
  readonly crossed: boolean;
}

export interface AscentPath {
  /** An attribute's name, or `several`. */
  readonly ascent: string;
  readonly attributes: readonly ZonedAttribute[];
  readonly baseRecord: BaseRecord;
  /** The index into `CaseSet.baseRecords`. */
  readonly baseRecordIndex: number;
  /** Iteration 0 is the unchanged base record. */
  readonly iterations: AscentIteration[];
}

const computeRootMeanSquare = (values: ArrayLike<number> & Iterable<number>): number =>
  Math.sqrt(sum(values, (value) => value * value) / values.length);

/** Runs an ascent from each base record of the `gradient` pool, for each numeric input attribute and for all together. */
export async function runGradientAscent(
  caseSet: CaseSet,
  instances: readonly Predictor[],
  schedule: StepSchedule,
  { reportProgress }: ExecutionContext = {},
): Promise<AscentPath[]> {
  const accessor = createRecordAccessor(caseSet);
  const modelLayout = instances[0].internals?.encoder.layout;
  const getVariableName = ({ name }: ZonedAttribute): string =>
    [...(modelLayout?.channels ?? []), ...(modelLayout?.staticFeatures ?? [])].find(
      ({ attribute }) => attribute === name,
    )?.name ?? name;
  // Mean pressure is derived from systolic and diastolic pressure.
  const variedAttributes = caseSet.attributes.filter(
    (attribute) =>
      attribute.zones.some(({ critical }) => critical) &&
      !(attribute.name === 'mean-pressure' && accessor.hasAttribute('systolic-pressure')) &&
      accessor.hasAttribute(attribute.name) &&
      getInputScale(instances[0], getVariableName(attribute)) !== undefined,
  );
  const variables = variedAttributes.map(getVariableName);
  // An imported model may take raw values, or scale them by something other than their standard deviation.
  const scales = variedAttributes.map(
    ({ name }, attributeIndex) =>
      (instances[0].internals?.imported && caseSet.standardDeviations[name]) ||
      (getInputScale(instances[0], variables[attributeIndex]) as number),
  );
  const ascents = [
    ...variedAttributes.map((attribute) => [attribute]),
    ...(variedAttributes.length > 1 ? [variedAttributes] : []),
  ];
  const hours = getHourlyTimes(caseSet.layout.hours);
  const createRecordBuilder = createRecordBuilderFactory(caseSet);
  const { maxIterations, getStepSize } = stepSchedules[schedule];

  const paths = caseSet.pools.gradient.flatMap((baseRecordIndex) =>
    ascents.map((attributes): AscentPath => {
      const ascent = attributes.length > 1 ? 'several' : attributes[0].name;
      return {
        ascent,
        attributes,
        baseRecord: caseSet.baseRecords[baseRecordIndex],
        baseRecordIndex,
        iterations: [],
      };
    }),
  );
  let activePaths = paths.map((path) => ({
    path,
    buildRecord: createRecordBuilder(path.baseRecord.record),
    values: path.attributes.map(({ name, normal }) =>
      resampleSeries(accessor.readSeries(path.baseRecord.record, name), hours, normal),
    ),
  }));

  function computeNextValues(
    { attributes }: AscentPath,
    values: Float64Array[],
    gradients: InputGradient[],
  ): Float64Array[] {
    const attributeIndices = attributes.map((attribute) => variedAttributes.indexOf(attribute));
    const standardizedGradients = attributeIndices.map((attributeIndex) =>
      gradients[0].byVariable[attributeIndex].map(
        (_, hour) =>
          scales[attributeIndex] * sum(gradients, ({ byVariable }) => byVariable[attributeIndex][hour]),
      ),
    );
    // The paper normalises over the whole input, so its steps shrink on an attribute that the model ignores.
    const norm =
      schedule === 'paper'
        ? computeRootMeanSquare(
            gradients[0].encoded.map((_, featureIndex) =>
              sum(gradients, ({ encoded }) => encoded[featureIndex]),
            ),
          ) + 1e-5
        : computeRootMeanSquare(standardizedGradients.map(computeRootMeanSquare)) || 1;
    return attributes.map(({ name, range }, index) => {
      const [low, high] = caseSet.coherent ? range : [0, Number.POSITIVE_INFINITY];
      const stepFactor = (getStepSize(name) * scales[attributeIndices[index]]) / norm;
      return values[index].map((value, hour) => {
        const nextValue =
          value + stepFactor * (standardizedGradients[index][hour] ?? standardizedGradients[index][0]);
        // A value that starts outside the range is not clamped into it, but cannot move further out.
        return Math.min(Math.max(high, value), Math.max(Math.min(low, value), nextValue));
      });
    });
  }

  for (let iteration = 0; iteration <= maxIterations && activePaths.length > 0; iteration++) {
    reportProgress?.(iteration / maxIterations);
    const records = activePaths.map(({ path, buildRecord, values }) =>
      buildRecord(
        Object.fromEntries(
          path.attributes.map(({ name }, index) => [name, { hours, values: values[index] }]),
        ),
      ),
    );
    const batch = { layout: caseSet.layout, records };
    const predictions = await Promise.all(instances.map((instance) => instance.predict(batch)));
    const gradients = instances.map((instance) => computeInputGradients(instance, batch, variables));
    activePaths = activePaths.flatMap(({ path, buildRecord, values }, rowIndex) => {
      const crossed = predictions.some(
        ({ risk, priority = risk }, instanceIndex) =>
          priority[rowIndex] >= instances[instanceIndex].threshold,
      );
      path.iterations.push({
        values,
        crossed,
        risk: mean(predictions, ({ risk }) => risk[rowIndex]) as number,
        priority: mean(predictions, ({ risk, priority = risk }) => priority[rowIndex]) as number,
      });
      const nextValues = computeNextValues(
        path,
        values,
        gradients.map((instanceGradients) => instanceGradients[rowIndex]),
      );
      const hasStalled = nextValues.every((attributeValues, index) =>
        attributeValues.every((value, hour) => value === values[index][hour]),
      );
      return crossed || hasStalled ? [] : { path, buildRecord, values: nextValues };
    });
  }
  return paths;
}
