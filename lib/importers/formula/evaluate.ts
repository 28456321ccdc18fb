import { InputError } from '../../errors.ts';
import { convertToNumbers, type Frame, type FrameColumn } from '../frame.ts';
import type { Expression } from './parse.ts';

type Operation = (a: number, b: number, c: number) => number;

/** A comparison with a NaN operand returns NaN, so that a missing value is never treated as a normal one. */
const createComparison =
  (predicate: (a: number, b: number) => boolean): Operation =>
  (a, b) =>
    Number.isNaN(a) || Number.isNaN(b) ? Number.NaN : +predicate(a, b);

/** Keyed by operator name and operand count. */
const operations = new Map<string, Operation>(
  Object.entries({
    '+ 1': (a) => a,
    '- 1': (a) => -a,
    'not 1': (a) => (Number.isNaN(a) ? a : +!a),
    '+ 2': (a, b) => a + b,
    '- 2': (a, b) => a - b,
    '* 2': (a, b) => a * b,
    '/ 2': (a, b) => a / b,
    '^ 2': (a, b) => a ** b,
    '< 2': createComparison((a, b) => a < b),
    '<= 2': createComparison((a, b) => a <= b),
    '> 2': createComparison((a, b) => a > b),
    '>= 2': createComparison((a, b) => a >= b),
    '== 2': createComparison((a, b) => a === b),
    '!= 2': createComparison((a, b) => a !== b),
    'and 2': createComparison((a, b) => a !== 0 && b !== 0),
    'or 2': createComparison((a, b) => a !== 0 || b !== 0),
    'ln 1': Math.log,
    'log10 1': Math.log10,
    'log2 1': Math.log2,
    'exp 1': Math.exp,
    'sqrt 1': Math.sqrt,
    'abs 1': Math.abs,
    'floor 1': Math.floor,
    'round 1': Math.round,
    'min 2': (a, b) => Math.min(a, b),
    'max 2': (a, b) => Math.max(a, b),
    'missing 1': (a) => +Number.isNaN(a),
    'if 3': (a, b, c) => (Number.isNaN(a) ? a : a ? b : c),
  } satisfies Record<string, Operation>),
);

function getOperation({ operator, operands }: Extract<Expression, { operator: string }>): Operation {
  const operation = operations.get(`${operator} ${operands.length}`);
  if (operation) return operation;
  throw new InputError(
    `The equation calls \`${operator}\` with ${operands.length} arguments. The functions are ln, log10, log2, exp, sqrt, abs, ` +
      'floor, round and missing (one argument), min and max (two), and if (three).',
  );
}

/** Matches a comparison of a column with a category's label, such as `sex == "F"`. */
function parseCategoryComparison(
  expression: Expression,
): { column: string; text: string; equal: boolean } | undefined {
  if (!('operator' in expression) || !['==', '!='].includes(expression.operator)) return undefined;
  const { column, text } = Object.assign({}, ...expression.operands);
  return column !== undefined && text !== undefined
    ? { column, text, equal: expression.operator === '==' }
    : undefined;
}

/** Lists the columns that `expression` reads, each with any label it is compared with. Throws on an unknown function. */
export function listColumnReferences(expression: Expression): { column: string; text?: string }[] {
  const comparison = parseCategoryComparison(expression);
  if (comparison) return [comparison];
  if ('text' in expression)
    throw new InputError('Text in an equation can only be compared with a column, as in `sex == "F"`.');
  if (!('operator' in expression)) return 'column' in expression ? [expression] : [];
  getOperation(expression);
  return expression.operands.flatMap(listColumnReferences);
}

/** Returns the value of `expression` for each record. */
export function evaluateExpression(expression: Expression, frame: Frame): Float64Array {
  const getColumn = (columnName: string): FrameColumn =>
    frame.columns.find(({ name }) => name === columnName) as FrameColumn;
  const comparison = parseCategoryComparison(expression);
  if (comparison) {
    const { values, labels } = getColumn(comparison.column);
    return values.map((value) =>
      Number.isNaN(value) ? value : +((labels?.[value] === comparison.text) === comparison.equal),
    );
  }
  if ('column' in expression) return convertToNumbers(getColumn(expression.column));
  if (!('operator' in expression))
    return new Float64Array(frame.rowCount).fill((expression as { number: number }).number);
  const [firstOperand] = expression.operands;
  if (expression.operator === 'missing' && 'column' in firstOperand)
    return getColumn(firstOperand.column).values.map((value) => +Number.isNaN(value));
  const operation = getOperation(expression);
  const [a, b = a, c = a] = expression.operands.map((operand) => evaluateExpression(operand, frame));
  return a.map((value, rowIndex) => operation(value, b[rowIndex], c[rowIndex]));
}
