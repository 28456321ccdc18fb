// Decodes the text categories in XGBoost's JSON: UTF-8 bytes, and the offset at which each category starts.
// Versions 3.1 and 3.2 count a pandas column's offsets in characters, and then store only as many bytes as the last
// offset. Their last categories are therefore truncated if any category has a character outside ASCII.
import { pairs } from 'd3-array';

/** Returns the category for each code. A truncated one is undefined, unless it matches exactly one of `knownLabels`. */
function splitAtCharacters(
  bytes: Buffer,
  offsets: readonly number[],
  knownLabels: readonly string[],
): (string | undefined)[] {
  // In streaming mode, the decoder omits an incomplete last character.
  const characters = [...new TextDecoder('utf-8', { ignoreBOM: true }).decode(bytes, { stream: true })];
  const completeLabels = pairs(offsets)
    .filter(([, end]) => end <= characters.length)
    .map(([start, end]) => characters.slice(start, end).join(''));
  const [start, end] = offsets.slice(completeLabels.length);
  const prefix = bytes.subarray(Buffer.byteLength(completeLabels.join('')));
  const matches = knownLabels.filter(
    (label) =>
      prefix.length > 0 &&
      [...label].length === end - start &&
      !completeLabels.includes(label) &&
      prefix.equals(Buffer.from(label).subarray(0, prefix.length)),
  );
  return [...completeLabels, matches.length === 1 ? matches[0] : undefined];
}

/** Lists the categories by code, under both units of `offsets`. The reading with the most `knownLabels` is first. */
export function decodeCategories(
  values: readonly number[],
  offsets: readonly number[],
  knownLabels: readonly string[],
): (string | undefined)[][] {
  const bytes = Buffer.from(values);
  const countKnown = (labels: (string | undefined)[]): number =>
    new Set(labels).intersection(new Set(knownLabels)).size;
  return [
    pairs(offsets).map(([start, end]) => bytes.toString('utf8', start, end)),
    splitAtCharacters(bytes, offsets, knownLabels),
  ].sort((first, second) => countKnown(second) - countKnown(first));
}
