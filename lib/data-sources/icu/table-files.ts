// Finds the files of a database that was downloaded as a directory of tables.
import { join } from 'node:path';
import { z } from 'zod';
import { InputError } from '../../errors.ts';
import { detectFileKind } from '../../io/text-stream.ts';
import { type InputPath, tablePathSchema } from '../../storage/input-path.ts';
import { listVisibleNames } from './stay-files.ts';

const extensionPattern = /\.(csv|csv\.gz|parquet)$/i;

type Overrides = Readonly<Record<string, InputPath | false | undefined>>;

/** Creates the `tables` option. Each of `eventTables` can be disabled with false; `stayTables` are required. */
export function createTablesOption(
  stayTables: readonly string[],
  eventTables: readonly string[],
): z.ZodType<Overrides> {
  const pathOrFalse = z.union([tablePathSchema, z.literal(false)]);
  return z
    .strictObject(
      Object.fromEntries([
        ...stayTables.map((name) => [
          name,
          tablePathSchema.optional().describe(`The file for the ${name} table.`),
        ]),
        ...eventTables.map((name) => [
          name,
          pathOrFalse.optional().describe(`The file for the ${name} table, or false to skip it.`),
        ]),
      ]),
    )
    .prefault({})
    .describe(
      'Paths of tables that are not in the directory under their published names.',
    ) as z.ZodType<Overrides>;
}

/** Maps lower-case table names to the files in `directory` and its immediate subdirectories. */
async function indexTableFiles(directory: string): Promise<Map<string, string>> {
  const names = await listVisibleNames(directory);
  const searchDirectories = [
    directory,
    ...names.filter((name) => !extensionPattern.test(name)).map((name) => join(directory, name)),
  ];
  const tables = new Map<string, string>();
  for (const searchDirectory of searchDirectories) {
    for (const name of (await listVisibleNames(searchDirectory)).filter((name) =>
      extensionPattern.test(name),
    )) {
      const table = name.replace(extensionPattern, '').toLowerCase();
      if (!tables.has(table)) tables.set(table, join(searchDirectory, name));
    }
  }
  return tables;
}

/** Finds the file of the table `name`, ignoring letter case and the file extension. */
export const findTable = async (directory: string, name: string): Promise<string | undefined> =>
  (await indexTableFiles(directory)).get(name.toLowerCase());

/** Maps each of `names` that `directory` lacks to a file whose name starts with the table's, or else to false. */
export async function findSubstituteTables(
  directory: string,
  names: readonly string[],
): Promise<Record<string, string | false>> {
  const tableFiles = await indexTableFiles(directory);
  const findPrefixedFile = (name: string): string | false =>
    [...tableFiles].find(([table]) => table.startsWith(`${name.toLowerCase()}_`))?.[1] ?? false;
  return Object.fromEntries(
    names.filter((name) => !tableFiles.has(name.toLowerCase())).map((name) => [name, findPrefixedFile(name)]),
  );
}

/** Returns the file of each table that is not disabled. Throws an InputError if any is missing, other than `optionalTables`. */
export async function findTables(
  { path: { location }, tables }: { path: InputPath; tables: Overrides },
  stayTables: readonly string[],
  eventTables: readonly string[],
  optionalTables: readonly string[] = [],
): Promise<Record<string, string>> {
  const files: Record<string, string> = {};
  const missingTables: string[] = [];
  for (const name of new Set([...stayTables, ...eventTables, ...optionalTables])) {
    const override = tables[name];
    if (override === false) continue;
    const file = override?.location ?? (await findTable(location, name));
    if (file !== undefined) files[name] = await detectFileKind(file).then(() => file);
    else if (!optionalTables.includes(name)) missingTables.push(name);
  }
  if (missingTables.length === 0) return files;
  const problem = `${location} has no ${missingTables.join(', ')} table (as .csv, .csv.gz or .parquet).`;
  if (missingTables.some((name) => stayTables.includes(name)))
    throw new InputError(
      `${problem} Set "path" to the downloaded directory, or set each table's file under "tables".`,
    );
  const settings = Object.entries(await findSubstituteTables(location, missingTables)).map(
    ([name, file]) => `${name}: ${file}`,
  );
  throw new InputError(
    `${problem} Under "tables", set each to its file, or to false to skip it. ` +
      `For example: tables: { ${settings.join(', ')} }`,
  );
}
