// Training rows that a model or an encoder stores. They are patient data.
import { readFile, writeFile } from 'node:fs/promises';
import type { RowSource } from '../statistics/neighbors.ts';

/** Each row is stored as a bit for each column, then the values that are not 0, so one-hot columns cost little. */
export interface PackedRows extends RowSource {
  readonly width: number;
  save(file: string): Promise<void>;
}

/** `words` contains the row count, the row width, the offset of each row, and then the rows. */
function createPackedRows(words: Uint32Array): PackedRows {
  const [rowCount, width] = words;
  const floats = new Float32Array(words.buffer);
  const values = new Float32Array(width);
  const maskWordCount = Math.ceil(width / 32);
  function getRow(index: number): Float32Array {
    const start = words[2 + index];
    values.fill(0);
    for (let word = 0, nextWord = start + maskWordCount; word < maskWordCount; word++) {
      for (let mask = words[start + word] | 0; mask !== 0; mask &= mask - 1) {
        values[word * 32 + 31 - Math.clz32(mask & -mask)] = floats[nextWord++];
      }
    }
    return values;
  }
  return { rowCount, width, row: getRow, save: (file) => writeFile(file, words) };
}

export function packRows(source: RowSource): PackedRows {
  const width = source.row(0).length;
  const maskWordCount = Math.ceil(width / 32);
  let nextWord = 2 + source.rowCount;
  let words = new Uint32Array(nextWord);
  let floats = new Float32Array(words.buffer);
  words.set([source.rowCount, width]);
  for (let row = 0; row < source.rowCount; row++) {
    if (nextWord + maskWordCount + width > words.length) {
      const grownWords = new Uint32Array(2 * (nextWord + maskWordCount + width));
      grownWords.set(words);
      [words, floats] = [grownWords, new Float32Array(grownWords.buffer)];
    }
    const values = source.row(row);
    const start = nextWord;
    words[2 + row] = start;
    nextWord += maskWordCount;
    for (let column = 0; column < width; column++) {
      if (values[column] === 0) continue;
      words[start + (column >> 5)] |= 1 << column;
      floats[nextWord++] = values[column];
    }
  }
  return createPackedRows(words.slice(0, nextWord));
}

export const loadPackedRows = async (file: string): Promise<PackedRows> =>
  createPackedRows(new Uint32Array(new Uint8Array(await readFile(file)).buffer));
