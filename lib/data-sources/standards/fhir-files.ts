// Finds and scans the NDJSON files of a FHIR bulk export.
import { basename, join } from 'node:path';
import { getErrorMessage, InputError } from '../../errors.ts';
import type { OpenFile } from '../../io/scan.ts';
import { detectFileKind, readFileBytes, readFileText } from '../../io/text-stream.ts';
import { type Database, quoteFilePath, quoteLiteral } from '../../storage/database.ts';
import { listVisibleNames } from '../icu/stay-files.ts';

const extensionPattern = /\.(ndjson|jsonl)(\.gz)?$/i;

const concept = 'STRUCT(coding STRUCT(system VARCHAR, code VARCHAR, display VARCHAR)[], text VARCHAR)';
const reference = 'STRUCT(reference VARCHAR, display VARCHAR)';
const period = 'STRUCT(start VARCHAR, "end" VARCHAR)';
const quantity = 'STRUCT(value VARCHAR, comparator VARCHAR, unit VARCHAR, system VARCHAR, code VARCHAR)';
const valueElements = {
  code: concept,
  valueQuantity: quantity,
  valueInteger: 'VARCHAR',
  valueString: 'VARCHAR',
};

/** The elements that are read from each resource type, with their DuckDB types. */
const elementsByResourceType = {
  Patient: {
    ...{
      id: 'VARCHAR',
      gender: 'VARCHAR',
      birthDate: 'VARCHAR',
      deceasedBoolean: 'BOOLEAN',
      deceasedDateTime: 'VARCHAR',
    },
    extension: 'STRUCT(url VARCHAR, extension STRUCT(url VARCHAR, valueString VARCHAR)[])[]',
  },
  Encounter: {
    ...{ id: 'VARCHAR', status: 'VARCHAR', subject: reference, partOf: reference, period },
    class: 'STRUCT(code VARCHAR)',
    identifier: 'STRUCT(system VARCHAR)[]',
    hospitalization: `STRUCT(dischargeDisposition ${concept})`,
    location: `STRUCT(location ${reference}, status VARCHAR, period ${period})[]`,
  },
  Location: { id: 'VARCHAR', name: 'VARCHAR', type: `${concept}[]`, partOf: reference },
  Observation: {
    ...{ id: 'VARCHAR', status: 'VARCHAR', subject: reference, issued: 'VARCHAR', ...valueElements },
    ...{ effectiveDateTime: 'VARCHAR', effectiveInstant: 'VARCHAR', effectivePeriod: period },
    component: `STRUCT(${Object.entries(valueElements).map((element) => element.join(' '))})[]`,
  },
};

export type ResourceType = keyof typeof elementsByResourceType;

/** Lists the NDJSON files in `directory` and its immediate subdirectories. */
export async function listNdjsonFiles(directory: string): Promise<string[]> {
  const paths: string[] = [];
  for (const name of await listVisibleNames(directory)) {
    const path = join(directory, name);
    if (extensionPattern.test(name)) paths.push(path);
    else paths.push(...(await listVisibleNames(path)).map((childName) => join(path, childName)));
  }
  return paths.filter((path) => extensionPattern.test(path)).sort();
}

const createJsonError = (path: string): InputError =>
  new InputError(
    `${basename(path)} is not NDJSON with one FHIR R4 resource on each line, or is incomplete. Export it again.`,
  );

/** Returns the type of the first resource, which in a bulk export is that of the whole file. */
export async function readResourceType(path: string): Promise<string | undefined> {
  let head = '';
  for await (const chunk of readFileText(path, undefined, 1 << 16)) {
    head = (head + chunk).trimStart();
    if (head.includes('\n')) break;
  }
  try {
    return head === '' ? undefined : JSON.parse(head.split('\n', 1)[0]).resourceType;
  } catch {
    throw createJsonError(path);
  }
}

/** Returns the files of each resource type that is read. Throws if a required type has none. */
export async function findResourceFiles(directory: string): Promise<Record<ResourceType, string[]>> {
  const files: Record<ResourceType, string[]> = { Patient: [], Encounter: [], Location: [], Observation: [] };
  for (const path of await listNdjsonFiles(directory)) {
    const resourceType = (await readResourceType(path)) ?? '';
    if (Object.hasOwn(files, resourceType)) files[resourceType as ResourceType].push(path);
  }
  const missingTypes = (['Patient', 'Encounter', 'Observation'] as const).filter(
    (type) => files[type].length === 0,
  );
  if (missingTypes.length === 0) return files;
  throw new InputError(
    `${directory} has no .ndjson or .ndjson.gz file of ${missingTypes.join(', ')} resources. Set "path" to a bulk export that includes them, with one resource type in each file.`,
  );
}

const MIXED_TYPES_ERROR = 'mixed resource types';

/** Opens a file of `resourceType`, with a column for each element. DuckDB's messages quote rows, so they are discarded. */
export function openResourceFile(
  database: Database,
  path: string,
  resourceType: ResourceType,
): Pick<OpenFile, 'scan'> {
  const columns = Object.entries({ resourceType: 'VARCHAR', ...elementsByResourceType[resourceType] }).map(
    ([name, type]) => `${quoteLiteral(name)}: ${quoteLiteral(type)}`,
  );
  return {
    async scan(createStatement) {
      const isGzipped = (await detectFileKind(path)) === 'gzip';
      const rowsSql = `(
        FROM read_json(${quoteFilePath(path)}, format = 'newline_delimited', columns = {${columns}},
          compression = '${isGzipped ? 'gzip' : 'uncompressed'}', hive_partitioning = false)
        WHERE CASE WHEN resourceType = '${resourceType}' THEN true ELSE error('${MIXED_TYPES_ERROR}') END)`;
      await database.run(createStatement(rowsSql)).catch((error) => {
        const message = getErrorMessage(error);
        if (/^(Binder|Parser|Catalog|Out of Memory|INTERRUPT)/i.test(message)) throw error;
        if (!message.includes(MIXED_TYPES_ERROR)) throw createJsonError(path);
        throw new InputError(
          `${basename(path)} has other resources besides ${resourceType}. Write each resource type to its own file.`,
        );
      });
      // DuckDB does not detect a truncated gzip stream.
      if (isGzipped) for await (const _ of readFileBytes(path));
      return { skippedRows: 0 };
    },
  };
}

/** Copies the resources in `paths` into the table `fhir_<resourceType>`, without exact duplicates. */
export async function stageResources(
  database: Database,
  paths: readonly string[],
  resourceType: ResourceType,
): Promise<void> {
  const table = `fhir_${resourceType}`;
  const columns = Object.entries(elementsByResourceType[resourceType]).map(
    ([name, type]) => `"${name}" ${type}`,
  );
  await database.run(`CREATE TABLE ${table} (${columns})`);
  for (const path of paths)
    await openResourceFile(database, path, resourceType).scan(
      (rows) => `INSERT INTO ${table} SELECT * EXCLUDE (resourceType) FROM ${rows}`,
    );
  await database.run(`CREATE OR REPLACE TABLE ${table} AS SELECT DISTINCT * FROM ${table}`);
}
