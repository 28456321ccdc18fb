import { z } from 'zod';

/**
 * A file or directory that a study names. It is a distinct class so that the study loader can resolve it against
 * the study file, and so that a task's key can depend on the file's content instead of its location.
 */
export class InputPath {
  readonly location: string;

  constructor(location: string) {
    this.location = location;
  }

  toJSON(): string {
    return this.location;
  }
}

const connectionOption = z
  .strictObject({
    env: z
      .string()
      .regex(/^[A-Za-z_]\w*$/, 'Give the name of an environment variable, not the connection string itself')
      .describe('The environment variable that holds the connection string.'),
  })
  .describe('A PostgreSQL or SQL Server database.');

interface QuerySource {
  readonly connection: z.output<typeof connectionOption>;
  readonly query: string;
}

export interface SchemaSource extends Pick<QuerySource, 'connection'> {
  readonly schema: string;
  /** The columns to read, by table, all in lower case. */
  readonly tables: Readonly<Record<string, readonly string[]>>;
}

export type SqlSource = QuerySource | SchemaSource;

/** A query in place of a file, or a schema in place of a directory. `resolveQueries` replaces it by a snapshot. */
export class SqlInput extends InputPath {
  readonly source: SqlSource;

  constructor(source: SqlSource) {
    super(`the database in ${source.connection.env}`);
    this.source = source;
  }
}

/** The schema of every option that names a file or directory. */
export const inputPathSchema = z
  .string()
  .min(1)
  // A message about a missing file would show the password.
  .refine((location) => !/^(postgres(ql)?|mssql|sqlserver):\/\/|(^|;)\s*(password|pwd)\s*=/i.test(location), {
    error:
      'Put the connection string in an environment variable, and write { connection: { env: NAME }, query: SELECT … }',
  })
  .transform((location) => new InputPath(location));

/** The schema of an option that names a file of rows, for which a query can stand. */
export const tablePathSchema = z.union([
  inputPathSchema,
  z
    .strictObject({
      connection: connectionOption,
      query: z.string().trim().min(1).describe('A SELECT statement, to read in place of a file.'),
    })
    .transform((source): InputPath => new SqlInput(source)),
]);

/** Creates the schema of an option that names a directory of `tables`, for which a database schema can stand. */
export const createTableDirectorySchema = (tables: SchemaSource['tables']): z.ZodType<InputPath> =>
  z.union([
    inputPathSchema,
    z
      .strictObject({
        connection: connectionOption,
        schema: z.string().min(1).describe('The database schema, to read in place of a directory.'),
      })
      .transform((source) => new SqlInput({ ...source, tables })),
  ]);

type KeyPath = readonly (string | number)[];

/** Returns a deep copy of `value` in which each InputPath is replaced by the result of `replacePath`. */
export function mapInputPaths(
  value: unknown,
  replacePath: (path: InputPath, keyPath: KeyPath) => unknown,
  keyPath: KeyPath = [],
): unknown {
  if (value instanceof InputPath) return replacePath(value, keyPath);
  if (value === null || typeof value !== 'object') return value;
  const mapItem = (item: unknown, key: string | number): unknown =>
    mapInputPaths(item, replacePath, [...keyPath, key]);
  if (Array.isArray(value)) return value.map(mapItem);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapItem(item, key)]));
}
