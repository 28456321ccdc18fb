// Finds a workbook's formulas that have no stored result, as libraries such as openpyxl and XlsxWriter write them.

/** The text of such a cell. The workbook reader would return it as empty or 0. */
export const UNCALCULATED_TEXT = '(uncalculated formula)';

/** Matches a cell with a formula. The groups are the namespace prefix, the cell's attributes and its stored value. */
const formulaCellPattern =
  /<(\w+:|)c\b([^<>]*)>\s*<\1f\b[^<>]*?(?:\/>|>[^<]*<\/\1f>)\s*(?:<\1v\s*\/>|<\1v>([^<]*)<\/\1v>)?\s*<\/\1c>/g;

function markSheet(xml: string, isRecalculatedOnLoad: boolean): string {
  // XlsxWriter stores 0 for every formula, and asks the spreadsheet program to recalculate.
  const hasPlaceholders =
    isRecalculatedOnLoad &&
    xml.matchAll(formulaCellPattern).every(([, , , value]) => !value || value === '0');
  return xml.replace(formulaCellPattern, (cell, prefix, attributes, value) => {
    // An empty result is valid for a text formula, such as IF(A1 > 0, A1, "").
    if (!hasPlaceholders && (value || /\bt="str"/.test(attributes))) return cell;
    return `<${prefix}c${attributes.replace(/\st="\w+"/, '')} t="str"><${prefix}v>${UNCALCULATED_TEXT}</${prefix}v></${prefix}c>`;
  });
}

/** Returns the xlsx file `bytes` with a marker text in each formula cell that has no result. */
export async function markUncalculatedFormulas(bytes: Buffer): Promise<Buffer> {
  const { unzipSync, zipSync, strFromU8, strToU8 } = await import('fflate');
  const entries = unzipSync(bytes, { filter: ({ name }) => /\.(xml|rels)$/.test(name) });
  const isRecalculatedOnLoad = /fullCalcOnLoad="(1|true)"/.test(
    strFromU8(entries['xl/workbook.xml'] ?? new Uint8Array()),
  );
  let isChanged = false;
  for (const name of Object.keys(entries).filter((entryName) => entryName.startsWith('xl/worksheets/'))) {
    const xml = strFromU8(entries[name]);
    const markedXml = /<(\w+:)?f[ />]/.test(xml) ? markSheet(xml, isRecalculatedOnLoad) : xml;
    if (markedXml !== xml) [entries[name], isChanged] = [strToU8(markedXml), true];
  }
  return isChanged ? Buffer.from(zipSync(entries, { level: 0 })) : bytes;
}
