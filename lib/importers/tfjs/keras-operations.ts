// The Keras layers and activations that TensorFlow.js lacks. keras-layers.ts refers to them by class name.
import type { serialization, Tensor, Tensor2D } from '@tensorflow/tfjs-core';
import type { LayerVariable, RNN, Shape } from '@tensorflow/tfjs-layers';
import { core, layers } from '../../learners/networks/tensorflow.ts';

interface Activation {
  apply(input: Tensor): Tensor;
}

const computeHardSigmoid = (input: Tensor): Tensor => core.div(core.relu6(core.add(input, 3)), 6);

const activationsByName: Record<string, Activation['apply']> = {
  kerasLeakyRelu: (input) => core.leakyRelu(input, 0.2),
  kerasHardSigmoid: computeHardSigmoid,
  kerasHardSilu: (input) => core.mul(input, computeHardSigmoid(input)),
};

interface ReluSettings {
  readonly name?: string;
  readonly maxValue?: number | null;
  readonly negativeSlope?: number;
  readonly threshold?: number;
}

class KerasReLU extends layers.layers.Layer {
  static className = 'KerasReLU';
  readonly settings: ReluSettings;

  constructor(settings: ReluSettings) {
    super(settings);
    this.settings = settings;
  }

  override call(inputs: Tensor | Tensor[]): Tensor {
    const [input] = [inputs].flat();
    const { maxValue, negativeSlope = 0, threshold = 0 } = this.settings;
    return core.tidy(() => {
      const positivePart = core.mul(input, core.step(core.sub(input, threshold)));
      return core.sub(
        typeof maxValue === 'number' ? core.clipByValue(positivePart, 0, maxValue) : positivePart,
        core.mul(negativeSlope, core.relu(core.sub(threshold, input))),
      );
    });
  }
}

/** Unlike TensorFlow.js's Flatten, it accepts an input that is already flat. */
class KerasFlatten extends layers.layers.Layer {
  static className = 'KerasFlatten';
  override supportsMasking = true;

  override computeMask(): Tensor {
    return null as unknown as Tensor;
  }

  override computeOutputShape(inputShape: Shape | Shape[]): Shape {
    const [batchSize, ...sizes] = inputShape.flat();
    return [batchSize, core.util.sizeFromShape(sizes as number[])];
  }

  override call(inputs: Tensor | Tensor[]): Tensor {
    const [input] = [inputs].flat();
    return core.reshape(input, [input.shape[0], -1]);
  }
}

interface GruCell extends InstanceType<typeof layers.layers.RNNCell> {
  readonly units: number;
  stateSize: number;
  readonly useBias: boolean;
  readonly activation: Activation;
  readonly recurrentActivation: Activation;
}

// TensorFlow.js exports these classes only through its serialization registry.
const {
  GRU: [GRU],
  GRUCell: [GRUCell],
} = core.serialization.SerializationMap.getMap().classNameMap as unknown as {
  GRU: [new (settings: object) => Omit<RNN, 'cell'> & { cell: unknown }];
  GRUCell: [new (settings: object) => GruCell];
};

/** Keras's default GRU cell, which applies the reset gate after the recurrent kernel and has two bias vectors. */
class ResetAfterGruCell extends GRUCell {
  private variables: LayerVariable[] = [];

  override build(inputShape: Shape | Shape[]): void {
    const rowCounts = {
      kernel: Number(inputShape.flat().at(-1)),
      recurrent_kernel: this.units,
      ...(this.useBias && { bias: 2 }),
    };
    this.variables = Object.entries(rowCounts).map(([name, rowCount]) =>
      this.addWeight(name, [rowCount, 3 * this.units], 'float32', layers.initializers.zeros()),
    );
    this.built = true;
  }

  override call(inputs: Tensor | Tensor[]): Tensor[] {
    return core.tidy(() => {
      const [input, state] = inputs as Tensor2D[];
      const [kernel, recurrentKernel, biases] = this.variables.map((variable) => variable.read());
      const [inputBias, recurrentBias] = biases ? core.unstack(biases) : [0, 0];
      const [inputUpdate, inputReset, inputCandidate] = core.split(
        core.add(core.matMul(input, kernel), inputBias),
        3,
        1,
      );
      const [stateUpdate, stateReset, stateCandidate] = core.split(
        core.add(core.matMul(state, recurrentKernel), recurrentBias),
        3,
        1,
      );
      const updateGate = this.recurrentActivation.apply(core.add(inputUpdate, stateUpdate));
      const resetGate = this.recurrentActivation.apply(core.add(inputReset, stateReset));
      const candidate = this.activation.apply(core.add(inputCandidate, core.mul(resetGate, stateCandidate)));
      const nextState = core.add(core.mul(updateGate, state), core.mul(core.sub(1, updateGate), candidate));
      return [nextState, nextState];
    });
  }
}

class KerasGRU extends GRU {
  static className = 'KerasGRU';

  constructor(settings: object) {
    super({ ...settings, resetAfter: false });
    this.cell = new ResetAfterGruCell({ ...settings, resetAfter: false });
  }
}

export function registerKerasOperations(): void {
  const activationClasses = Object.entries(activationsByName).map(
    ([name, applyActivation]) =>
      class extends core.serialization.Serializable {
        static className = name;
        apply = applyActivation;
        getConfig = (): serialization.ConfigDict => ({});
      },
  );
  for (const operationClass of [KerasReLU, KerasFlatten, KerasGRU, ...activationClasses])
    core.serialization.registerClass(
      operationClass as serialization.SerializableConstructor<serialization.Serializable>,
    );
}
