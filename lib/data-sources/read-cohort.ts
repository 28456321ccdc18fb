import { mkdir, mkdtempDisposable } from 'node:fs/promises';
import { join } from 'node:path';
import { CohortBuilder } from '../cohort/builder.ts';
import type { Seed } from '../statistics/random.ts';
import { withDatabase } from '../storage/database.ts';
import type { ExecutionContext } from '../storage/execution-context.ts';
import type { CohortMetadata } from './data-source.ts';
import { finalizeCohort } from './finalize-cohort.ts';
import { type CohortOptions, dataSources } from './index.ts';
import { getScoreFiles, joinScoreFile } from './score-files.ts';

interface ReadCohortContext extends ExecutionContext {
  readonly seed: number | Seed;
  /** Excludes further records, after the data source has loaded them. */
  applyExclusions?(builder: CohortBuilder, metadata: CohortMetadata): Promise<void>;
}

/**
 * Reads or generates a cohort, and stores it with its parts of the `cohortTables`.
 *
 * @param options - A study's `cohort` section, parsed by `cohortOptions`.
 * @param outputDirectory - Receives the files for `loadCohort`, which hold patient data.
 * @param context - Only generators use its `seed`. Queries can be long, so `signal` cancels them.
 * @example
 * await readCohort(cohortOptions.parse({ format: 'synthetic-icu' }), 'cohort', { seed: 1 });
 */
export async function readCohort(
  options: CohortOptions,
  outputDirectory: string,
  { seed, applyExclusions, ...executionContext }: ReadCohortContext,
): Promise<void> {
  await mkdir(outputDirectory, { recursive: true, mode: 0o700 });
  // Spill files contain patient data, so without a `tempDirectory` they are written under `outputDirectory`.
  await using tempDirectory = await mkdtempDisposable(
    join(executionContext.tempDirectory ?? outputDirectory, 'reading-'),
  );
  await withDatabase(
    { tempDirectory: join(tempDirectory.path, 'spill'), signal: executionContext.signal },
    async (database) => {
      // Half the default limit, because the cleaned values are in memory at the same time.
      await database.run("SET memory_limit = '1GB'");
      const builder = await CohortBuilder.open(database, [seed].flat(), tempDirectory.path, executionContext);
      const { layout, ...sourceMetadata } = await dataSources
        .get(options.format)
        .loadTables(builder, options);
      const scoreVariables = await Array.fromAsync(getScoreFiles(options), (file) =>
        joinScoreFile(builder, file),
      );
      const staticFeatures = [...layout.staticFeatures, ...scoreVariables];
      const metadata = { ...sourceMetadata, layout: { ...layout, staticFeatures } };
      await applyExclusions?.(builder, metadata);
      await metadata.handleCensoring?.(metadata.layout, outputDirectory);
      executionContext.reportProgress?.(0.7);
      await finalizeCohort(builder, metadata, options.clean, outputDirectory);
    },
  );
}
