// Recognizes the files of statistical packages and of SQLite, which would otherwise be reported as wrongly encoded text.
import { basename } from 'node:path';
import { InputError } from '../errors.ts';

/** The number of leading bytes that identify each format. */
export const SIGNATURE_LENGTH = 48;

const SAS_EXPORT = 'In SAS, run `proc export data=NAME outfile="data.csv" dbms=csv; run;`';

/** Each `signature` matches the start of a file in hexadecimal or, with `isText`, in Latin-1. */
const unsupportedFormats = [
  { name: 'a SAS data set (sas7bdat)', signature: /^0{24}c2ea8160b31411cf/, remedy: SAS_EXPORT },
  {
    name: 'a SAS transport file (xpt or cport)',
    signature: /^(HEADER RECORD\*{7}LIB|\*\*COMPRESSED\*\*)/,
    isText: true,
    remedy: SAS_EXPORT.replace('run `', 'import it and run `'),
  },
  {
    name: 'a Stata data set (dta)',
    // `<stata_dta>`, or before Stata 13 the release, the byte order, the file type and padding.
    signature: /^(3c73746174615f6474613e|(6[6-9a-f]|7[0-3])0[12]0100)/,
    remedy: 'In Stata, run `export delimited using "data.csv"`',
  },
  {
    name: 'an SPSS data set (sav or zsav)',
    signature: /^\$FL[23]@\(#\)/,
    isText: true,
    remedy: "In SPSS, run `SAVE TRANSLATE /OUTFILE='data.csv' /TYPE=CSV /ENCODING='UTF8' /FIELDNAMES.`",
  },
  {
    name: 'an SQLite database',
    signature: /^SQLite format 3\0/,
    isText: true,
    remedy: 'Run `sqlite3 -header -csv DATABASE "SELECT * FROM NAME" > data.csv`',
  },
];

/** Throws if `head`, the first bytes of the file at `path`, has the signature of an unsupported format. */
export function rejectUnsupportedFormat(path: string, head: Buffer): void {
  const format = unsupportedFormats.find(({ signature, isText }) =>
    signature.test(head.toString(isText ? 'latin1' : 'hex', 0, SIGNATURE_LENGTH)),
  );
  if (format)
    throw new InputError(
      `${basename(path)} is ${format.name}, which crashcart does not read. Export it as CSV. ${format.remedy}`,
    );
}
