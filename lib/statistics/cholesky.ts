/** Factorizes a symmetric positive definite `matrix`, of which only the lower triangle is read, and returns its solver. */
export function createCholeskySolver(
  matrix: readonly Float64Array[],
): (vector: Float64Array) => Float64Array {
  const size = matrix.length;
  const factor = matrix.map((row) => row.slice());
  for (let row = 0; row < size; row++) {
    for (let column = 0; column <= row; column++) {
      let value = factor[row][column];
      for (let index = 0; index < column; index++) value -= factor[row][index] * factor[column][index];
      factor[row][column] = row === column ? Math.sqrt(value) : value / factor[column][column];
    }
  }
  return (vector) => {
    const solution = vector.slice();
    for (let row = 0; row < size; row++) {
      for (let index = 0; index < row; index++) solution[row] -= factor[row][index] * solution[index];
      solution[row] /= factor[row][row];
    }
    for (let row = size - 1; row >= 0; row--) {
      for (let index = row + 1; index < size; index++) solution[row] -= factor[index][row] * solution[index];
      solution[row] /= factor[row][row];
    }
    return solution;
  };
}
