// Assigns a model's `pandas_categorical` lists to its columns. The file gives their order, but not their columns.
import { range } from 'd3-array';
import type { FrameColumn } from '../frame.ts';
import { normalizeLabel } from '../outputs.ts';
import type { LightgbmModel } from './model-file.ts';

export type PandasCategories = LightgbmModel['pandas_categorical'][number];

/** Whether the training values in a feature's `info` can be codes of `categories`. */
const areValidCodes = (info: string, categories: PandasCategories): boolean =>
  info === 'none' ||
  info
    .replace(/[[\]]/g, '')
    .split(':')
    .every(
      (text) => Number.isInteger(Number(text)) && Number(text) >= -1 && Number(text) < categories.length,
    );

/**
 * Returns the categories by column index, or undefined unless exactly one assignment is consistent with the file and
 * with `isCompatible`. An ordered or constant pandas column is not marked as categorical in the file.
 */
export function assignPandasCategories(
  { pandas_categorical: lists, feature_infos: infos }: LightgbmModel,
  isCompatible: (column: number, categories: PandasCategories) => boolean = () => true,
): Map<number, PandasCategories> | undefined {
  const accepts = (column: number, categories: PandasCategories): boolean =>
    areValidCodes(infos[column], categories) && isCompatible(column, categories);
  function matchGreedily(columns: readonly number[], orderedLists: readonly PandasCategories[]): number[] {
    const matches: number[] = [];
    for (const column of columns)
      if (matches.length < orderedLists.length && accepts(column, orderedLists[matches.length]))
        matches.push(column);
    return matches;
  }
  const allColumns = range(infos.length);
  const markedColumns = allColumns.filter((column) => /^-?\d/.test(infos[column]));
  for (const columns of markedColumns.length === lists.length ? [markedColumns, allColumns] : [allColumns]) {
    const earliest = matchGreedily(columns, lists);
    const latest = matchGreedily(columns.toReversed(), lists.toReversed()).reverse();
    if (earliest.length === lists.length && earliest.every((column, index) => column === latest[index]))
      return new Map(earliest.map((column, index) => [column, lists[index]]));
  }
  return undefined;
}

/** Returns a function that gives a label's index in `categories`, or NaN if it is not listed. */
export function createCodeLookup(categories: PandasCategories): (label: string | number) => number {
  const isText = categories.some((category) => typeof category === 'string');
  const getKey = (label: unknown): string => (isText ? String(label).trim() : normalizeLabel(label));
  const codeByKey = new Map(categories.map((category, code) => [getKey(category), code]));
  return (label) => codeByKey.get(getKey(label)) ?? Number.NaN;
}

/** Replaces each value by its code. As in LightGBM, a category that was not seen in training is missing. */
export function encodeCategories(
  { name, values, labels, spellings }: FrameColumn,
  getCode: ReturnType<typeof createCodeLookup>,
): FrameColumn {
  const codes = labels?.map((label, index) => {
    const code = getCode(spellings?.[index] ?? label);
    return Number.isNaN(code) ? getCode(label) : code;
  });
  return {
    name,
    values: values.map((value) => (Number.isNaN(value) ? value : (codes?.[value] ?? getCode(value)))),
  };
}
