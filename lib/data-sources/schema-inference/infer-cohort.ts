// Infers the `cohort` section of a study from a file or directory.

import { readdir, stat } from 'node:fs/promises';
import { isAbsolute, join, resolve } from 'node:path';
import { InputError } from '../../errors.ts';
import { type FileTable, loadTable } from '../../io/table.ts';
import { withDatabase } from '../../storage/database.ts';
import { InputPath } from '../../storage/input-path.ts';
import { extraFeaturesOption } from '../icu/options.ts';
import { dataSources } from '../index.ts';
import { inferOutcome } from './infer-outcome.ts';
import { inferTabularConfig } from './infer-tabular.ts';
import { catchInputError, type InferenceHints, type InferredCohortConfig } from './inferred-config.ts';

const MAX_FILE_COUNT = 20;
/** The maximum number of rows that are read from each file. */
const MAX_SAMPLE_ROWS = 1_000_000;

/** Wraps the absolute paths in the result of a data source's `suggestOptions` in InputPath objects. */
const wrapInputPaths = (settings: unknown): Record<string, unknown> =>
  JSON.parse(JSON.stringify(settings), (_, value) =>
    typeof value === 'string' && isAbsolute(value) ? new InputPath(value) : value,
  );

async function detectDataSource(
  path: string,
  hints: InferenceHints,
): Promise<InferredCohortConfig | undefined> {
  for (const dataSource of dataSources.list()) {
    const format = dataSource.name;
    if (!(await dataSource.matchesPath?.(path))) continue;
    const { tables = {}, ...suggested } = wrapInputPaths((await dataSource.suggestOptions?.(path)) ?? {});
    const { shape } = dataSource.options;
    // An outcome that the format does not offer is a column, which `table` can read.
    if (hints.outcome && !shape.outcome?.safeParse(hints.outcome).success) continue;
    const inspection = await dataSource.inspectData?.(dataSource.options.parse({ format, path }));
    return {
      settings: {
        format,
        path: new InputPath(path),
        outcome: hints.outcome,
        ...(shape.features === extraFeaturesOption && { features: 'all' }),
        ...(Object.keys(tables as object).length > 0 && { tables }),
        ...suggested,
        ...inspection?.settings,
      },
      comments: {
        format: [shape.format.description],
        features: [
          "Every variable that is known within the window. Omit it for the benchmark's channels only.",
        ],
        tables: ['Substitutes for tables that the directory lacks. Check them; false omits a table.'],
        ...inspection?.comments,
      },
      hasTimeSeries: format !== 'seer',
    };
  }
  return undefined;
}

async function listDataFiles(directory: string): Promise<string[]> {
  const names = (await readdir(directory)).filter((name) =>
    /^(?![.~]|readme|licen[cs]e|sha256).*\.(csv|tsv|psv|txt|parquet|xlsx)(\.gz)?$/i.test(name),
  );
  if (names.length > 0 && names.length <= MAX_FILE_COUNT)
    return names.sort().map((name) => join(directory, name));
  throw new InputError(
    `${directory} does not match a supported format, and has ${names.length} data files. Give one CSV, TSV, Parquet or xlsx ` +
      'file, or a directory with only a file of outcomes and its files of measurements.',
  );
}

function inferFromTables(paths: readonly string[], hints: InferenceHints): Promise<InferredCohortConfig> {
  return withDatabase({}, async (database) => {
    const loadResults = [];
    for (const path of paths)
      loadResults.push(
        await catchInputError(
          loadTable(database, path, { ...hints.files, optional: 'all', maxRows: MAX_SAMPLE_ROWS }),
        ),
      );
    const errors = loadResults.filter((table) => table instanceof InputError);
    // Smallest first, because measurement files have more rows than the record file and can repeat its outcome.
    const tables = loadResults
      .filter((table): table is FileTable => !(table instanceof InputError))
      .sort((a, b) => a.rowCount - b.rowCount);
    for (const table of tables) {
      const outcome = await inferOutcome(table, hints);
      if (!outcome) continue;
      const config = await inferTabularConfig(
        table,
        outcome,
        tables.filter((candidate) => candidate !== table),
      );
      return {
        ...config,
        ignoredFiles: [...(config.ignoredFiles ?? []), ...errors.map(({ message }) => message)],
      };
    }
    const cause = hints.outcome
      ? `No file has a column "${hints.outcome}"`
      : 'No column looks like an outcome';
    throw (
      errors[0] ??
      new InputError(
        `${cause}. Name its column with --outcome, and the value that means the adverse event with --event.`,
      )
    );
  });
}

export async function inferCohortConfig(
  dataPath: string,
  hints: InferenceHints = {},
): Promise<InferredCohortConfig> {
  const path = resolve(dataPath);
  const stats = await stat(path).catch(() =>
    Promise.reject(new InputError(`${dataPath} does not exist. Check the path.`)),
  );
  const detectedConfig = await detectDataSource(path, hints);
  if (detectedConfig && stats.isDirectory()) return detectedConfig;
  const paths = stats.isDirectory() ? await listDataFiles(path) : [path];
  const config =
    detectedConfig ??
    ((paths.length === 1 && (await detectDataSource(paths[0], hints))) ||
      (await inferFromTables(paths, hints)));
  const otherFiles = (stats.isDirectory() ? await readdir(path) : [])
    .filter((name) => !name.startsWith('.') && !paths.includes(join(path, name)))
    .map((name) => `${name}: by its name, it is not a CSV, TSV, Parquet or xlsx data file`);
  const ignoredFiles = [...(config.ignoredFiles ?? []), ...otherFiles];
  return {
    ...config,
    settings: { ...config.settings, ...hints.files },
    comments: { ...config.comments, path: ignoredFiles.map((description) => `Ignored ${description}`) },
    ignoredFiles,
  };
}
