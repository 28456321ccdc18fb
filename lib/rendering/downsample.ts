/** Selects the rows at about `maxValueCount` evenly spaced values of `getValue`, including the first and last. */
export function downsampleRows<Item>(
  rows: readonly Item[],
  getValue: (row: Item) => number,
  maxValueCount: number,
): Item[] {
  const values = [...new Set(rows.map(getValue))].sort((a, b) => a - b);
  const stride = Math.ceil(values.length / maxValueCount);
  const selectedValues = new Set(
    values.filter((_, index) => index % stride === 0 || index === values.length - 1),
  );
  return rows.filter((row) => selectedValues.has(getValue(row)));
}
