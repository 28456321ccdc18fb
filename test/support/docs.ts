import { readFileSync } from 'node:fs';

/** The fenced blocks of one language on a docs page. */
export function readDocsBlocks(page, language) {
  const text = readFileSync(new URL(`../../docs/${page}`, import.meta.url), 'utf8').replaceAll('\r\n', '\n');
  return [...text.matchAll(/^```(\w*)\n(.*?)^```/gms)]
    .filter(([, blockLanguage]) => blockLanguage === language)
    .map(([, , block]) => block);
}

/** The arguments of a documented `crashcart` command line. */
export const parseCommandArguments = (line) =>
  line
    .match(/"[^"]*"|\S+/g)
    .slice(1)
    .map((word) => word.replaceAll('"', ''));
