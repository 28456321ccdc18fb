/**
 * Prevents CSV formula injection by prefixing `'` to text that a spreadsheet would evaluate. A spreadsheet that
 * splits at semicolons or tabs can also start a cell after one of those.
 */
export const escapeCsvFormula = (text: string): string =>
  text.replace(/(^|[;\t\r\n])(?=[ "]*[=+\-@＝＋－＠])/g, "$1'");
