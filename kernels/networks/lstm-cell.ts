// The element-wise part of one LSTM time step, in the layout that lstm.ts describes.
import { VectorPair } from '../simd/vector-pair';
import { Activation, SIGMOID, TANH } from './activation';
import { SimdMath } from './simd-math';

const ONE = memory.data<f32>([1]);
const ZEROS = memory.data(32, 32);

/** Each method processes 8 units of every row from `offset` if `isPair`, and otherwise 4. */
// biome-ignore lint/complexity/noStaticOnlyClass: inlining compiles a loop for each value of `isPair`
class LstmCell {
  /** Separate passes for each gate and for the cell keep the dependency chains short. */
  // biome-ignore format: a kernel's parameters
  @inline static forward(
    isPair: bool, offset: usize, gates: usize, cells: usize, previousCells: usize, hidden: usize,
    batchSize: usize, gateBytes: usize,
  ): void {
    gates += offset;
    cells += offset;
    for (let gate: usize = 0; gate < 4; gate++) {
      const address = gates + gate * gateBytes;
      Activation.applyToRows(isPair, gate === 2 ? TANH : SIGMOID, address, address, 4 * gateBytes, batchSize);
    }
    for (let rowOffset: usize = 0; rowOffset < batchSize * gateBytes; rowOffset += gateBytes) {
      const inputGate = gates + 4 * rowOffset;
      const forgetGate = inputGate + gateBytes;
      const candidate = forgetGate + gateBytes;
      let low = f32x4.mul(v128.load(inputGate), v128.load(candidate));
      let high = f32x4.mul(v128.load(inputGate, 16), v128.load(candidate, 16));
      if (previousCells) {
        const previousCell = previousCells + 2 * rowOffset + offset;
        low = SimdMath.addProduct(low, v128.load(forgetGate), v128.load(previousCell));
        high = SimdMath.addProduct(high, v128.load(forgetGate, 16), v128.load(previousCell, 16));
      }
      VectorPair.storePartial(isPair, cells + 2 * rowOffset, low, high);
    }
    Activation.applyToRows(isPair, TANH, cells + gateBytes, cells, 2 * gateBytes, batchSize);
    for (let rowOffset: usize = 0; rowOffset < batchSize * gateBytes; rowOffset += gateBytes) {
      const cellTanh = cells + 2 * rowOffset + gateBytes;
      const outputGate = gates + 4 * rowOffset + 3 * gateBytes;
      const low = f32x4.mul(v128.load(outputGate), v128.load(cellTanh));
      const high = f32x4.mul(v128.load(outputGate, 16), v128.load(cellTanh, 16));
      VectorPair.storePartial(isPair, hidden + rowOffset + offset, low, high);
    }
  }

  /** Given the gradient of gate × factor multiplied by the gate, returns that of the sigmoid gate's input. */
  @inline static backpropagateSigmoid(gatedGradient: v128, factor: v128, gate: v128, one: v128): v128 {
    return f32x4.mul(f32x4.mul(gatedGradient, factor), f32x4.sub(one, gate));
  }

  @inline static backpropagateTanh(gradient: v128, output: v128, one: v128): v128 {
    return f32x4.mul(gradient, f32x4.sub(one, f32x4.mul(output, output)));
  }

  // biome-ignore format: one line for each half of a pair
  @inline static backward(
    isPair: bool, offset: usize, gates: usize, cells: usize, previousCells: usize, hiddenGradients: usize,
    cellGradients: usize, batchSize: usize, gateBytes: usize,
  ): void {
    const one = v128.load32_splat(ONE);
    for (let rowOffset: usize = 0; rowOffset < batchSize * gateBytes; rowOffset += gateBytes) {
      const inputGate = gates + 4 * rowOffset + offset;
      const forgetGate = inputGate + gateBytes;
      const candidate = forgetGate + gateBytes;
      const outputGate = candidate + gateBytes;
      const cellTanh = cells + 2 * rowOffset + gateBytes + offset;
      const hiddenGradient = hiddenGradients + rowOffset + offset;
      const cellGradient = cellGradients + rowOffset + offset;

      const outputLow = v128.load(outputGate), outputHigh = v128.load(outputGate, 16);
      const tanhLow = v128.load(cellTanh), tanhHigh = v128.load(cellTanh, 16);
      let low = f32x4.mul(v128.load(hiddenGradient), outputLow);
      let high = f32x4.mul(v128.load(hiddenGradient, 16), outputHigh);
      VectorPair.storePartial(isPair, outputGate,
        LstmCell.backpropagateSigmoid(low, tanhLow, outputLow, one),
        LstmCell.backpropagateSigmoid(high, tanhHigh, outputHigh, one));
      const cellLow = f32x4.add(v128.load(cellGradient), LstmCell.backpropagateTanh(low, tanhLow, one));
      const cellHigh = f32x4.add(v128.load(cellGradient, 16), LstmCell.backpropagateTanh(high, tanhHigh, one));

      const inputLow = v128.load(inputGate), inputHigh = v128.load(inputGate, 16);
      const candidateLow = v128.load(candidate), candidateHigh = v128.load(candidate, 16);
      low = f32x4.mul(cellLow, inputLow);
      high = f32x4.mul(cellHigh, inputHigh);
      VectorPair.storePartial(isPair, inputGate,
        LstmCell.backpropagateSigmoid(low, candidateLow, inputLow, one),
        LstmCell.backpropagateSigmoid(high, candidateHigh, inputHigh, one));
      VectorPair.storePartial(isPair, candidate,
        LstmCell.backpropagateTanh(low, candidateLow, one),
        LstmCell.backpropagateTanh(high, candidateHigh, one));

      const forgetLow = v128.load(forgetGate), forgetHigh = v128.load(forgetGate, 16);
      low = f32x4.mul(cellLow, forgetLow);
      high = f32x4.mul(cellHigh, forgetHigh);
      VectorPair.storePartial(isPair, cellGradient, low, high);
      const previousCell = previousCells ? previousCells + 2 * rowOffset + offset : ZEROS;
      VectorPair.storePartial(isPair, forgetGate,
        LstmCell.backpropagateSigmoid(low, v128.load(previousCell), forgetLow, one),
        LstmCell.backpropagateSigmoid(high, v128.load(previousCell, 16), forgetHigh, one));
    }
  }
}

/** Applies the nonlinearities of one time step. `previousCells` is 0 at the first one. */
// biome-ignore format: a kernel's parameters
export function forwardTimeStep(
  gates: usize, cells: usize, previousCells: usize, hidden: usize, batchSize: usize, gateBytes: usize,
): void {
  let offset: usize = 0;
  for (; offset + 32 <= gateBytes; offset += 32)
    LstmCell.forward(true, offset, gates, cells, previousCells, hidden, batchSize, gateBytes);
  if (offset < gateBytes)
    LstmCell.forward(false, offset, gates, cells, previousCells, hidden, batchSize, gateBytes);
}

/** Overwrites one time step's `gates` with their pre-activation gradients, and updates `cellGradients`. */
// biome-ignore format: a kernel's parameters
export function backwardTimeStep(
  gates: usize, cells: usize, previousCells: usize, hiddenGradients: usize, cellGradients: usize,
  batchSize: usize, gateBytes: usize,
): void {
  let offset: usize = 0;
  for (; offset + 32 <= gateBytes; offset += 32)
    LstmCell.backward(true, offset, gates, cells, previousCells, hiddenGradients, cellGradients, batchSize, gateBytes);
  if (offset < gateBytes)
    LstmCell.backward(false, offset, gates, cells, previousCells, hiddenGradients, cellGradients, batchSize, gateBytes);
}
