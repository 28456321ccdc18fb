// The LSTM recurrence. Rows are time-major (timeStep × batchSize + recordIndex), and `units` is a multiple of 4.
// A row of gates holds the input, forget, candidate and output gates, in TensorFlow.js's order.
// A row of `cells` holds the cell state and then its tanh.

import { backwardTimeStep, forwardTimeStep } from './lstm-cell';
import { multiplyPacked, packPanels } from './matmul';

/** On entry, `gates` contains the projected inputs. On return, it contains the gate activations. */
export function lstmForward(
  gates: usize,
  cells: usize,
  hidden: usize,
  recurrentKernel: usize,
  panels: usize,
  timeStepCount: i32,
  batchSize: i32,
  units: i32,
  isReversed: bool,
): void {
  const gateBytes = <usize>units * 4;
  const timeStepBytes = <usize>batchSize * gateBytes;
  packPanels(panels, recurrentKernel, 4 * gateBytes, 4, units, 4 * units);
  for (let timeStep = 0; timeStep < timeStepCount; timeStep++) {
    const currentOffset = <usize>(isReversed ? timeStepCount - 1 - timeStep : timeStep) * timeStepBytes;
    const previousOffset = isReversed ? currentOffset + timeStepBytes : currentOffset - timeStepBytes;
    const currentGates = gates + 4 * currentOffset;
    if (timeStep > 0)
      multiplyPacked(
        currentGates,
        4 * gateBytes,
        currentGates,
        4 * gateBytes,
        hidden + previousOffset,
        gateBytes,
        4,
        panels,
        batchSize,
        units,
        4 * units,
      );
    forwardTimeStep(
      currentGates,
      cells + 2 * currentOffset,
      timeStep > 0 ? cells + 2 * previousOffset : 0,
      hidden + currentOffset,
      batchSize,
      gateBytes,
    );
  }
}

/** Backpropagation through time. On return, `gates` contains the gradients of the projected inputs. */
export function lstmBackward(
  gates: usize,
  cells: usize,
  hiddenGradients: usize,
  cellGradients: usize,
  recurrentKernel: usize,
  panels: usize,
  timeStepCount: i32,
  batchSize: i32,
  units: i32,
  isReversed: bool,
): void {
  const gateBytes = <usize>units * 4;
  const timeStepBytes = <usize>batchSize * gateBytes;
  packPanels(panels, recurrentKernel, 4, 4 * gateBytes, 4 * units, units);
  memory.fill(cellGradients, 0, timeStepBytes);
  for (let timeStep = timeStepCount - 1; timeStep >= 0; timeStep--) {
    const currentOffset = <usize>(isReversed ? timeStepCount - 1 - timeStep : timeStep) * timeStepBytes;
    const previousOffset = isReversed ? currentOffset + timeStepBytes : currentOffset - timeStepBytes;
    const currentGates = gates + 4 * currentOffset;
    backwardTimeStep(
      currentGates,
      cells + 2 * currentOffset,
      timeStep > 0 ? cells + 2 * previousOffset : 0,
      hiddenGradients + currentOffset,
      cellGradients,
      batchSize,
      gateBytes,
    );
    const previousGradients = hiddenGradients + previousOffset;
    if (timeStep > 0)
      multiplyPacked(
        previousGradients,
        gateBytes,
        previousGradients,
        gateBytes,
        currentGates,
        4 * gateBytes,
        4,
        panels,
        batchSize,
        4 * units,
        units,
      );
  }
}
