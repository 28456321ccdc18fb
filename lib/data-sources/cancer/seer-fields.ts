// SEER's fields: which are known at diagnosis, and what their special codes mean.
import { createAttributeVariable } from '../../cohort/attributes.ts';
import type { FileColumn } from '../../io/column.ts';
import { filterNamesByPatterns, type Header, normalizeText, normalizeWords } from '../../io/header.ts';
import { parseNumber } from '../../io/numbers.ts';
import type { FileTable } from '../../io/table.ts';
import { type ParsedVariable, readVariable } from '../tabular/variables.ts';

export const BLANK = 'Blank(s)';

/** A measurement, a special code in place of one, or neither if the text is invalid. */
type ParsedCell = { readonly value?: number; readonly code?: string };

function parseUnitlessNumber(text: string): number {
  const { value, unit } = parseNumber(text.replace(/,0$/, ''), 'point');
  return unit === undefined && value >= 0 ? value : Number.NaN;
}

/** The labels that SEER*Stat writes instead of a special code. */
const specialLabels = [
  [/^unknown/i, 'unknown'],
  [/not applicable|not consistent/i, 'not applicable'],
] as const;

/** Numbers up to `maxValue` are measurements. SEER*Stat writes some with a label, as in "990 (microscopic focus)". */
const createCodedNumberParser =
  (maxValue: number, codes: Record<number, string>) =>
  (text: string): ParsedCell => {
    const label = specialLabels.find(([pattern]) => pattern.test(text));
    if (label) return { code: label[1] };
    const number = parseUnitlessNumber(text.replace(/ \(.*/, ''));
    return codes[number] ? { code: codes[number] } : number <= maxValue ? { value: number } : {};
  };

const ageBandHeaderPattern = /^age recode with 1 year/;

/**
 * Parses "45 years", "90+ years" or "60-64 years" (as its midpoint). In a field of age bands, a number without a
 * unit is a band's code, and is rejected.
 */
function parseAge(text: string, header: string): ParsedCell {
  if (/^(unknown|999$)/i.test(text)) return { code: 'unknown' };
  const [, low, high = low] = /^(\d+)(?:\+|-(\d+))?(?: years)?$/.exec(text) ?? [];
  const unitlessNumber = parseUnitlessNumber(text);
  if (unitlessNumber >= 0)
    return ageBandHeaderPattern.test(normalizeWords(header)) ? {} : { value: unitlessNumber };
  return low === undefined ? {} : { value: (Number(low) + Number(high)) / 2 };
}

/** The numeric fields. If an export has several columns for one, each record uses its first non-missing value. */
const numericFields: Record<string, { headers: RegExp[]; read(text: string, header: string): ParsedCell }> = {
  age: {
    headers: [/^age( at diagnosis)?$/, /^age recode with single ages/, ageBandHeaderPattern],
    read: parseAge,
  },
  'tumour-size': {
    headers: [
      /^tumou?r size$/,
      /^cs tumor size( 2004 2015)?$/,
      /^tumor size summary/,
      /^tumor size over time/,
    ],
    read: createCodedNumberParser(989, {
      888: 'not applicable',
      990: 'microscopic',
      991: 'under 1 cm',
      992: 'under 2 cm',
      993: 'under 3 cm',
      994: 'under 4 cm',
      995: 'under 5 cm',
      996: 'site-specific 996',
      997: 'site-specific 997',
      998: 'site-specific 998',
      999: 'unknown',
    }),
  },
  'positive-nodes': {
    // The open extract misspells it.
    headers: [/^regi(ona|no)l nodes? positive/],
    read: createCodedNumberParser(90, {
      95: 'positive aspirate',
      97: 'positive, count unknown',
      98: 'none examined',
      99: 'unknown',
    }),
  },
  'examined-nodes': {
    headers: [/^regional nodes? examined/],
    read: createCodedNumberParser(90, {
      95: 'aspirate only',
      96: 'sampling, count unknown',
      97: 'dissection, count unknown',
      98: 'removal, count unknown',
      99: 'unknown',
    }),
  },
};

const gradeHeaderPattern = /^grade( recode)?( thru 2017)?$/;
export const yearHeaderPattern = /^year of diagnosis$/;

/**
 * Fields known at diagnosis. Others are excluded unless a study lists them: even "Sequence number" reveals later
 * cancers, and therefore survival.
 */
const diagnosisTimeHeaderPattern = new RegExp(
  [
    '^(sex|race|origin recode|marital status|primary site|site recode|laterality|histolog|icd o 3 hist|behavior)',
    '^(diagnostic confirmation|median household income|rural urban|seer registry|breast subtype|breast adjusted)',
    '^(derived (ajcc|seer|eod|her2)|cs (extension|lymph nodes|mets at dx)|eod |seer combined mets|grade (clinical|pathological))',
    '^([tnma]|6th) stage$|summary stage|historic stage|^(er|pr|estrogen|progesterone) status',
  ].join('|'),
);

const numericHeaderPatterns = Object.values(numericFields).flatMap(({ headers }) => headers);

/** Lists the columns that models read if the study does not set `features`. */
export const listDefaultFeatures = (header: Header): string[] =>
  filterNamesByPatterns(
    header.columns.toSorted(),
    ...numericHeaderPatterns,
    gradeHeaderPattern,
    yearHeaderPattern,
    diagnosisTimeHeaderPattern,
  );

const remedy = 'Export it with labels';

/** Returns the numeric variable and, if the file has special codes for it, a categorical variable of those codes. */
async function readNumericField(
  columns: readonly FileColumn[],
  attribute: string,
  input: boolean,
): Promise<ParsedVariable[]> {
  const labels: string[] = [];
  const [values, codes]: string[][] = [[], []];
  const fields = [];
  for (const column of columns) {
    const cells = await column.countNonMissingValues();
    const parsedCells = cells.map(({ text }) =>
      numericFields[attribute].read(normalizeText(text), column.name),
    );
    column.rejectValues(
      cells.filter((_, index) => Object.keys(parsedCells[index]).length === 0),
      `a SEER value of ${attribute}`,
      remedy,
    );
    labels.push(...parsedCells.flatMap(({ code }) => code ?? []));
    fields.push({ column, cells, readings: parsedCells });
  }
  const codeLabels = [...new Set(labels)].sort();
  for (const { column, cells, readings: parsedCells } of fields) {
    values.push(await column.createLookupSql(cells, (_, index) => parsedCells[index].value ?? Number.NaN));
    codes.push(
      await column.createLookupSql(cells, (_, index) =>
        parsedCells[index].code ? codeLabels.indexOf(parsedCells[index].code) : Number.NaN,
      ),
    );
  }
  const { name } = columns[0];
  const numericVariable = {
    variable: { ...createAttributeVariable(attribute, input), name },
    sql: `coalesce(${values})`,
  };
  if (codeLabels.length === 0) return [numericVariable];
  const variable = { name: `${name} code`, categories: codeLabels.map((label) => ({ label })), input };
  return [
    numericVariable,
    { variable, sql: `CASE WHEN ${numericVariable.sql} IS NULL THEN coalesce(${codes}) END` },
  ];
}

/**
 * Yields the static features of an export. Apart from the year and `numericFields`, SEER's numbers are category
 * codes.
 */
export async function* readSeerStaticFeatures(
  table: FileTable,
  features: readonly string[],
  nonInputColumns: readonly string[],
): AsyncGenerator<ParsedVariable> {
  const { header } = table.file;
  const resolveColumnNames = (names: readonly string[]): string[] =>
    names.map((name) => header.columns[header.getColumnIndex(name)]);
  const inputs = new Set(resolveColumnNames(features));
  const remainingColumns = new Set([...inputs, ...resolveColumnNames(nonInputColumns)]);
  for (const [attribute, { headers }] of Object.entries(numericFields)) {
    const sources = filterNamesByPatterns(header.columns, ...headers).filter((name) =>
      remainingColumns.delete(name),
    );
    const columns = sources.map((name) => table.getColumn(name, [BLANK]));
    if (sources.length > 0)
      yield* await readNumericField(
        columns,
        attribute,
        sources.some((name) => inputs.has(name)),
      );
  }
  for (const name of remainingColumns) {
    const attribute = gradeHeaderPattern.test(normalizeWords(name))
      ? 'grade'
      : /^sex$/i.test(name)
        ? 'sex'
        : undefined;
    // Grades 5 to 8 are the cell types of lymphomas.
    const missing = attribute === 'grade' ? [BLANK, 'Unknown', 5, 6, 7, 8, 9] : [BLANK];
    const type = yearHeaderPattern.test(normalizeWords(name)) ? 'number' : 'category';
    yield readVariable(table.getColumn(name, missing), {
      name,
      attribute,
      type,
      input: inputs.has(name),
      remedy,
    });
  }
}
