import { globSync, readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { z } from 'zod';
import { loadSummaryFile } from '#lib/report/summary-file.ts';
import { resolvePackagePath } from '#lib/storage/package.ts';

/** Lists the path of every key in a JSON Schema, such as `plan[].needs`. */
function listKeyPaths(schema, prefix = '') {
  if (typeof schema !== 'object') return [];
  const { properties = {}, items, prefixItems = [], additionalProperties, anyOf = [], oneOf = [] } = schema;
  return [
    ...Object.entries(properties).flatMap(([key, child]) => [
      prefix + key,
      ...listKeyPaths(child, `${prefix}${key}.`),
    ]),
    ...[items, ...prefixItems].flatMap((child) => listKeyPaths(child, prefix.replace(/\.$/, '[].'))),
    ...listKeyPaths(additionalProperties, `${prefix}*.`),
    ...[...anyOf, ...oneOf].flatMap((child) => listKeyPaths(child, prefix)),
  ];
}

/** Returns the stored keys of each JSON file that the source exports, by file name and format number. */
export async function describeStoredFormats() {
  const paths = globSync('{activities,infra,lib}/**/*.ts', { cwd: resolvePackagePath('.') })
    .map(resolvePackagePath)
    .filter((path) => readFileSync(path, 'utf8').includes('defineJsonFile('));
  const modules = await Promise.all(paths.map((path) => import(pathToFileURL(path).href)));
  const files = [...modules.flatMap(Object.values), await loadSummaryFile()].filter(
    (value) => value?.fileName && value.schema,
  );
  // The server's supervisor and a guard repair both write a guard.json.
  const filesByName = Map.groupBy(files, ({ fileName, format }) => `${fileName}, format ${format}`);
  const listStoredKeys = ({ schema }) =>
    listKeyPaths(z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }));
  return Object.fromEntries(
    [...filesByName.keys()]
      .sort()
      .map((name) => [name, [...new Set(filesByName.get(name).flatMap(listStoredKeys))].sort()]),
  );
}
