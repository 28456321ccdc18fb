import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parse } from 'yaml';
import { resolvePackagePath } from '#lib/storage/package.ts';
import { loadStudyDocument } from '#lib/study/load.ts';
import { generateReferenceFiles } from '../../scripts/reference.ts';
import { readDocsBlocks } from '../support/docs.ts';
import { createTempDirectory } from '../support/helpers.ts';
import { readPluginExamples } from '../support/plugins.ts';

const readText = (path) => readFileSync(resolvePackagePath(path), 'utf8').replaceAll('\r\n', '\n');
const pages = readdirSync(resolvePackagePath('docs')).filter((file) => file.endsWith('.md'));
const listAnchors = (text) =>
  [...text.matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

describe('the manual', () => {
  it('has a study reference and a JSON Schema that match the code', () => {
    for (const [path, content] of Object.entries(generateReferenceFiles()))
      assert.ok(readText(path) === content, `\`npm run generate\` updates ${path}`);
  });

  it('has no broken link, and no page that the README leaves out', () => {
    const broken = ['README.md', ...pages.map((page) => `docs/${page}`)].flatMap((page) =>
      [...readText(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].flatMap(
        ([link, file, anchor]) => {
          const target = file ? join(dirname(page), file) : page;
          return existsSync(resolvePackagePath(target)) &&
            (!anchor || listAnchors(readText(target)).includes(anchor))
            ? []
            : `${page}: ${link}`;
        },
      ),
    );
    assert.deepEqual(broken, []);
    assert.deepEqual(
      pages.filter((page) => !readText('README.md').includes(`docs/${page}`)),
      [],
    );
  });

  it('shows only studies that are valid', async () => {
    const studies = pages.flatMap((page) =>
      readDocsBlocks(page, 'yaml')
        .filter((block) => /^name:/m.test(block))
        .map((block) => [page, parse(block)]),
    );
    assert.ok(studies.length >= 8);
    const directory = createTempDirectory(readPluginExamples());
    for (const [page, study] of studies) await loadStudyDocument(study, directory, () => page);
  });
});
