// The typed helpers with which a plug-in defines its entries. `defineMitigation` is in the deployment audit.
import { z } from 'zod';
import { cohortKeys, type DataSource } from '../../data-sources/data-source.ts';
import type { BootstrapStatistics, Metric, PointMetric, SampleStatistics } from '../../evaluation/metrics.ts';
import { auditOptions, type Importer } from '../../importers/importer.ts';
import type { Learner } from '../../learners/learner.ts';
import { createDefinition, type DefinitionInput, type NoOptions, noOptions } from '../../registry.ts';
import { listInputFiles } from '../../storage/input-files.ts';
import { mapInputPaths } from '../../storage/input-path.ts';
import type { Suite } from '../../test-cases/suites/suite.ts';

type WithKeys<Options extends z.ZodObject, Keys extends z.ZodRawShape> = z.ZodObject<
  Omit<Keys, keyof Options['shape']> & Options['shape'],
  z.core.$strict
>;

/** Adds `keys` to a definition's `options`, whose own keys and refinements take precedence. */
function addKeys(options: z.ZodObject = noOptions, keys: z.ZodRawShape): never {
  return options.safeExtend({ ...keys, ...options.shape }).strict() as never;
}

async function listOptionFiles(options: unknown): Promise<string[]> {
  const locations: string[] = [];
  mapInputPaths(options, ({ location }) => locations.push(location));
  return (await Promise.all(locations.map(listInputFiles))).flat();
}

/**
 * Defines a cohort format, which a study selects with `cohort.format`.
 *
 * @param source - `format`, `name`, `clean` and `split` are added to its `options`. `listFiles` defaults to the files
 *   of every `inputPathSchema` option.
 */
export const defineDataSource = <Options extends z.ZodObject = NoOptions>(
  source: DefinitionInput<DataSource<Options>, Options>,
): DataSource<WithKeys<Options, typeof cohortKeys & { format: z.ZodLiteral<string> }>> =>
  createDefinition('data source', {
    listFiles: listOptionFiles,
    ...source,
    options: addKeys(source.options, { format: z.literal(source.name), ...cohortKeys }),
  }) as never;

/**
 * Defines a training algorithm, which a study selects with a model's `kind`. Test it with `learnerChecks`.
 *
 * @param learner - Each key of its `options` must have a default.
 */
export const defineLearner = <Options extends z.ZodObject = NoOptions>(
  learner: DefinitionInput<Learner<Options>, Options>,
): Learner<Options> => createDefinition('learner', learner);

/**
 * Defines a kind of model that is trained elsewhere. Test it with `importerChecks`.
 *
 * @param importer - The keys of every imported model, such as `threshold` and `scale`, are added to its `options`.
 */
export const defineImporter = <Options extends z.ZodObject = NoOptions>(
  importer: DefinitionInput<Importer<Options>, Options>,
): Importer<WithKeys<Options, typeof auditOptions.shape>> =>
  createDefinition('importer', {
    ...importer,
    options: addKeys(importer.options, auditOptions.shape),
  }) as never;

/**
 * Defines a suite of test cases, which runs with the built-in suites.
 *
 * @param suite - Its `options` are the section of `responsiveness` that has the suite's name.
 */
export const defineSuite = <Options extends z.ZodObject = NoOptions>(
  suite: DefinitionInput<Suite<Options>, Options>,
): Suite<Options> => createDefinition('suite', suite);

type MetricInput<Options extends z.ZodObject> = Omit<
  DefinitionInput<PointMetric, Options>,
  'scope' | 'compute'
> &
  (
    | { scope?: 'point' | 'both'; compute(statistics: SampleStatistics, options: z.output<Options>): number }
    | { scope: 'bootstrap'; compute(statistics: BootstrapStatistics, options: z.output<Options>): number }
  );

/**
 * Defines a performance metric, which is computed wherever the built-in metrics are.
 *
 * @param metric - A study sets its `options` in the plug-in's entry under `plugins`.
 */
export const defineMetric = <Options extends z.ZodObject = NoOptions>(
  metric: MetricInput<Options>,
): MetricInput<Options> =>
  createDefinition('metric', {
    ...metric,
    bindOptions: (options: z.output<Options>): Pick<Metric, 'compute'> => ({
      compute: (statistics: SampleStatistics) => metric.compute(statistics as BootstrapStatistics, options),
    }),
  });
