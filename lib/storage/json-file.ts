import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { InputError } from '../errors.ts';
import { writeFileAtomic } from './files.ts';

/** A JSON file with a fixed name and a versioned, validated format. */
export interface JsonFile<Content> {
  readonly fileName: string;
  readonly format: number;
  /** Describes the stored keys, except `format`. */
  readonly schema: z.ZodType;
  write(directory: string, content: Content): Promise<void>;
  read(directory: string): Promise<Content>;
}

/** The deeply read-only value that `Schema` accepts. */
export type Stored<Schema extends z.ZodType> = DeepReadonly<z.input<Schema>>;
type DeepReadonly<Value> = Value extends object
  ? { readonly [Key in keyof Value]: DeepReadonly<Value[Key]> }
  : Value;

/** Converts between a type in the code and its stored form, where their keys or values differ. */
export interface Codec<Content, StoredContent> {
  encode(content: Content): StoredContent;
  decode(stored: StoredContent): Content;
}

/** Neither the parser's message nor zod's is included, because both can quote the file's content. */
function createCorruptFileError(path: string, cause: string): InputError {
  return new InputError(`${path} is damaged: ${cause}. Restore it from a backup, or run the study again.`);
}

/**
 * Declares a stored JSON format. `schema` only validates: values are written and returned in their original key order,
 * so that rewriting a file reproduces its bytes. JSON stores NaN and Infinity as null.
 */
export function defineJsonFile<Schema extends z.ZodType, Content = Stored<Schema>>(
  fileName: string,
  format: number,
  schema: Schema,
  codec?: Codec<Content, Stored<Schema>>,
): JsonFile<Content> {
  return {
    fileName,
    format,
    schema,
    write(directory, content) {
      const stored = (codec ? codec.encode(content) : content) as object;
      return writeFileAtomic(join(directory, fileName), `${JSON.stringify({ format, ...stored })}\n`);
    },
    async read(directory) {
      const path = join(directory, fileName);
      const { format: storedFormat, ...stored } = await readJson(path, z.looseObject({ format: z.int() }));
      if (storedFormat !== format) {
        throw new InputError(
          `${path} has format ${storedFormat}, and this release reads format ${format}. ` +
            'Open it with the release that wrote it, or a later one.',
        );
      }
      assertMatchesSchema(path, schema, stored);
      return codec ? codec.decode(stored as Stored<Schema>) : (stored as Content);
    },
  };
}

/** Formats `keyPath` with `*` for each key that `schema` does not declare, because a record's keys can be data. */
function formatKeyPath(schema: z.ZodType, keyPath: readonly PropertyKey[]): string {
  const declaredKeys = new Set<PropertyKey>();
  z.toJSONSchema(schema, {
    io: 'input',
    unrepresentable: 'any',
    override({ jsonSchema }) {
      for (const key of Object.keys(jsonSchema.properties ?? {})) declaredKeys.add(key);
    },
  });
  return z.core.toDotPath(
    keyPath.map((key) => (typeof key === 'number' || declaredKeys.has(key) ? key : '*')),
  );
}

function assertMatchesSchema(path: string, schema: z.ZodType, value: unknown): void {
  const issue = schema.safeParse(value).error?.issues[0];
  if (!issue) return;
  const key = formatKeyPath(schema, issue.path);
  throw createCorruptFileError(
    path,
    `${key ? `\`${key}\`` : 'its content'} does not match the format (${issue.code})`,
  );
}

/** Reads and validates a JSON file that crashcart wrote without a `format` key, such as an XGBoost model. */
export async function readJson<Schema extends z.ZodType>(
  path: string,
  schema: Schema,
): Promise<z.input<Schema>> {
  const text = await readFile(path, 'utf8');
  let value: z.input<Schema>;
  try {
    value = JSON.parse(text);
  } catch {
    throw createCorruptFileError(path, 'it is not valid JSON');
  }
  assertMatchesSchema(path, schema, value);
  return value;
}

type RenamedKeys<Value, Names> = {
  [Key in keyof Value as Key extends keyof Names ? Names[Key] & string : Key]: Value[Key];
};

/** Returns a shallow copy of `value` with the keys in `names` renamed, in the same key order. */
export function renameKeys<Value extends object, const Names extends { [Key in keyof Value]?: string }>(
  value: Value,
  names: Names,
): RenamedKeys<Value, Names> {
  const entries = Object.entries(value).map(([key, item]) => [names[key as keyof Value] ?? key, item]);
  return Object.fromEntries(entries);
}
