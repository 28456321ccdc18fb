// Finds the parameters and the top-level ORDER BY clause of a query, outside its literals and comments.
import { InputError } from '../../errors.ts';

const parameterNames = ['as_of', 'window_start'] as const;
type ParameterName = (typeof parameterNames)[number];
export type QueryParameters = Readonly<Partial<Record<ParameterName, Date>>>;

export type SqlDialect = 'postgres' | 'sql-server';

export interface SortKey {
  /** A column's name or one-based index; undefined for any other expression. */
  readonly column?: string | number;
  readonly isDescending: boolean;
  readonly hasNullsFirst: boolean;
}

export interface ParsedQuery {
  /** The query, with the driver's placeholders for its parameters. Line numbers are unchanged. */
  readonly text: string;
  /** The distinct parameters, in the order of their placeholders. */
  readonly parameters: readonly ParameterName[];
  readonly sortKeys: readonly SortKey[];
}

const COMMON_TOKENS = String.raw`--.*|/\*|'(?:[^']|'')*'|"(?:[^"]|"")*"|::|:?[\p{L}\p{N}_@#][\p{L}\p{N}_@#$]*|[^]`;
const tokenPatterns: Record<SqlDialect, RegExp> = {
  postgres: new RegExp(
    String.raw`[eE]'(?:[^'\\]|\\[^]|'')*'|(\$(?:[\p{L}_]\w*)?\$)[^]*?\1|${COMMON_TOKENS}`,
    'uy',
  ),
  'sql-server': new RegExp(String.raw`\[(?:[^\]]|\]\])*\]|${COMMON_TOKENS}`, 'uy'),
};

/** Returns the index after the block comment that opens at `start`. Block comments nest in both dialects. */
function findCommentEnd(text: string, start: number): number {
  let depth = 0;
  for (const { 0: delimiter, index } of text.slice(start).matchAll(/\/\*|\*\//g)) {
    depth += delimiter === '/*' ? 1 : -1;
    if (depth === 0) return start + index + delimiter.length;
  }
  return text.length;
}

function splitTokens(text: string, dialect: SqlDialect): string[] {
  const pattern = tokenPatterns[dialect];
  const tokens: string[] = [];
  for (let start = 0; start < text.length; start += (tokens.at(-1) as string).length) {
    pattern.lastIndex = start;
    const [token] = pattern.exec(text) as RegExpExecArray;
    tokens.push(token === '/*' ? text.slice(start, findCommentEnd(text, start)) : token);
  }
  return tokens;
}

/** Removes the tokens inside parentheses. */
function selectTopLevelTokens(tokens: readonly string[]): string[] {
  let depth = 0;
  return tokens.filter((token) => (token === '(' ? depth++ : token === ')' ? --depth : depth) === 0);
}

function parseSortKey(tokens: readonly string[], dialect: SqlDialect): SortKey {
  const modifierIndex = tokens.findIndex((token) => /^(asc|desc|nulls)$/i.test(token));
  const expression = modifierIndex < 0 ? tokens : tokens.slice(0, modifierIndex);
  const modifiers = tokens.slice(expression.length).map((token) => token.toLowerCase());
  const isDescending = modifiers.includes('desc');
  const name = expression.at(-1) ?? '';
  const isColumn = expression.every((token, index) => (index % 2 === 1) === (token === '.'));
  const column = /^\d+$/.test(name) ? Number(name) : name.replace(/^["[](.*)["\]]$/s, '$1');
  return {
    column: isColumn ? column : undefined,
    isDescending,
    // NULL is the greatest value in PostgreSQL, and the least in SQL Server.
    hasNullsFirst: modifiers.includes('nulls')
      ? modifiers.includes('first')
      : isDescending === (dialect === 'postgres'),
  };
}

function findSortKeys(tokens: readonly string[], dialect: SqlDialect): SortKey[] {
  const topLevelTokens = selectTopLevelTokens(tokens);
  const lastKeywordIndex = topLevelTokens.findLastIndex((token) => /^(order|select)$/i.test(token));
  if (topLevelTokens[lastKeywordIndex]?.toLowerCase() !== 'order') return [];
  const terms: string[][] = [[]];
  for (const token of topLevelTokens.slice(lastKeywordIndex + 2)) {
    if (/^(limit|offset|fetch|for|option|;)$/i.test(token)) break;
    if (token === ',') terms.push([]);
    else terms.at(-1)?.push(token);
  }
  return terms.map((term) => parseSortKey(term, dialect));
}

export function parseQuery(text: string, dialect: SqlDialect): ParsedQuery {
  const tokens = splitTokens(text, dialect);
  const codeTokens = tokens.filter((token) => !/^(\s|--|\/\*)/.test(token));
  // SQL Server has no read-only transactions, so a query must not be able to end the one that is rolled back.
  const unsafeKeyword = codeTokens.find((token) => /^(commit|rollback|exec|execute)$/i.test(token));
  if (dialect === 'sql-server' && unsafeKeyword)
    throw new InputError(
      `it contains ${unsafeKeyword.toUpperCase()}, which could end the transaction that crashcart rolls back. Use SELECT only.`,
    );
  const parameters = parameterNames.filter((name) => codeTokens.includes(`:${name}`));
  const toPlaceholder = (token: string): string => {
    const index = parameters.findIndex((name) => token === `:${name}`);
    if (index < 0) return token;
    return dialect === 'postgres' ? `($${index + 1}::timestamptz)` : `@${parameters[index]}`;
  };
  return {
    text: tokens.map(toPlaceholder).join(''),
    parameters,
    sortKeys: findSortKeys(codeTokens, dialect),
  };
}
