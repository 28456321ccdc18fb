import { readDocsBlocks } from './docs.ts';

/** Returns the source of each example in docs/plugins.md, by the file name in its first line. */
export const readPluginExamples = () =>
  Object.fromEntries(
    readDocsBlocks('plugins.md', 'ts').map((block) => [block.match(/^\/\/ (\S+)/)[1], block]),
  );
