// Parses an equation into an expression tree. The text is never executed as code.
import { InputError } from '../../errors.ts';

export type Expression =
  | { readonly number: number }
  | { readonly text: string }
  | { readonly column: string }
  | { readonly operator: string; readonly operands: readonly Expression[] };

const MAX_LENGTH = 20_000;
const MAX_DEPTH = 100;

/** Names may hold hyphens, as `heart-rate` does, and end in a summary, as `heart-rate|max` does. */
const TOKEN =
  /(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|[\p{L}_](?:[\p{L}\p{N}_.|]|-(?=\p{L}))*|`[^`]+`|"[^"]*"|'[^']*'|[<>=!]=|\*\*|\S/giu;

/** Typographic operators that occur in equations copied from papers. */
const operatorAliases = new Map(
  Object.entries({
    '−': '-',
    '–': '-',
    '×': '*',
    '·': '*',
    '÷': '/',
    '**': '^',
    '≤': '<=',
    '≥': '>=',
    '≠': '!=',
    '=': '==',
  }),
);

const COMPARISON_PRECEDENCE = 4;
const precedences = new Map(
  [['or'], ['and'], [], ['<', '<=', '>', '>=', '==', '!='], ['+', '-'], ['*', '/'], [], ['^']].flatMap(
    (operators, index) => operators.map((operator) => [operator, index + 1] as const),
  ),
);
/** A prefix operator's operand includes the operators of higher precedence, so that −x^2 is −(x^2). */
const prefixPrecedences = new Map([
  ['not', 3],
  ['-', 7],
  ['+', 7],
]);

export function parseEquation(equation: string): Expression {
  if (equation.length > MAX_LENGTH)
    throw new InputError(`An equation can have at most ${MAX_LENGTH} characters.`);
  const ambiguousMiddleDot = /(?<![\p{L}\d._])\d+·\d+/u.exec(equation)?.[0];
  if (ambiguousMiddleDot)
    throw new InputError(
      `The equation's \`${ambiguousMiddleDot}\` could be a decimal or a product. Write it with \`.\` or \`*\`.`,
    );
  const matches = [...equation.matchAll(TOKEN)];
  const tokens = matches.map(([token]) => operatorAliases.get(token) ?? token);
  let tokenIndex = 0;

  function throwSyntaxError(expected: string): never {
    const actual =
      tokenIndex < tokens.length
        ? `has \`${matches[tokenIndex][0]}\` at character ${matches[tokenIndex].index + 1}`
        : 'ends';
    throw new InputError(`The equation ${actual}, where it needs ${expected}.`);
  }
  const consumeToken = (token: string): boolean => tokens[tokenIndex] === token && ++tokenIndex > 0;
  const consumeClosingBracket = <Node>(node: Node): Node =>
    consumeToken(')') ? node : throwSyntaxError('`)`');

  function parseOperand(depth: number): Expression {
    if (depth > MAX_DEPTH) throwSyntaxError(`fewer than ${MAX_DEPTH} levels of brackets`);
    const token = tokens[tokenIndex] ?? '';
    const precedence = prefixPrecedences.get(token);
    if (precedence && consumeToken(token)) {
      const operand = parseExpression(precedence, depth + 1);
      if (
        token === 'not' &&
        'operator' in operand &&
        (precedences.get(operand.operator) ?? 0) > COMPARISON_PRECEDENCE
      )
        throw new InputError(
          'A `not` would negate all the arithmetic after it. Put parentheses around the `not` and its operand.',
        );
      return { operator: token, operands: [operand] };
    }
    if (consumeToken('(')) return consumeClosingBracket(parseExpression(0, depth + 1));
    if (!/^(\.?\d|[\p{L}_]|[`"'].)/u.test(token)) throwSyntaxError('a number, a column or `(`');
    tokenIndex++;
    if (/^[\d.]/.test(token)) return { number: Number(token) };
    if (/^["']/.test(token)) return { text: token.slice(1, -1) };
    if (token.startsWith('`')) return { column: token.slice(1, -1) };
    if (!consumeToken('(')) return { column: token };
    const operands = [parseExpression(0, depth + 1)];
    while (consumeToken(',')) operands.push(parseExpression(0, depth + 1));
    return consumeClosingBracket({ operator: token, operands });
  }

  function parseExpression(minPrecedence: number, depth: number): Expression {
    // In `0.5 * not smoker + age`, the operand of `not` would be the whole sum.
    if (tokens[tokenIndex] === 'not' && minPrecedence >= COMPARISON_PRECEDENCE)
      throwSyntaxError('`(` around the `not` and its operand');
    let left = parseOperand(depth);
    let previousOperand: Expression | undefined;
    for (
      let precedence = precedences.get(tokens[tokenIndex]);
      precedence && precedence > minPrecedence;
      precedence = precedences.get(tokens[tokenIndex])
    ) {
      const operator = tokens[tokenIndex++];
      const right = parseExpression(operator === '^' ? precedence - 1 : precedence, depth + 1);
      // Comparisons chain: `9 <= x < 12` means `9 <= x and x < 12`.
      left =
        precedence === COMPARISON_PRECEDENCE && previousOperand
          ? { operator: 'and', operands: [left, { operator, operands: [previousOperand, right] }] }
          : { operator, operands: [left, right] };
      previousOperand = precedence === COMPARISON_PRECEDENCE ? right : undefined;
    }
    return left;
  }

  const tree = parseExpression(0, 0);
  return tokenIndex < tokens.length ? throwSyntaxError('an operator such as `+` or `*`') : tree;
}
