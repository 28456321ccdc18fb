// The defaults of cohorts and models that depend on the protocol. Each audit applies the protocol to its own section.
import { dataSources } from '../data-sources/index.ts';
import { gradientBoosting, timeSeriesBoostingOptions } from '../learners/trees/gradient-boosting.ts';

type Unparsed = Readonly<Record<string, unknown>>;

const publishedOptions: Readonly<Record<string, Unparsed>> = {
  logistic: { c: 0.001 },
  transformer: { epochs: 100 },
};

const isPlainObject = (value: unknown): value is Unparsed =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

function hasTimeSeries({ format }: Unparsed): boolean {
  return format === 'mimic3-benchmark' || 'window' in (dataSources.find(String(format))?.options.shape ?? {});
}

/** A model that sets or searches its own schedule keeps the learner's defaults, since these suit only each other. */
function applyTimeSeriesOptions(model: unknown): unknown {
  const entry = isPlainObject(model) ? model : { kind: model };
  const hasSchedule = entry.search || 'trees' in entry || 'learning_rate' in entry;
  return entry.kind === gradientBoosting.name && !hasSchedule
    ? { ...timeSeriesBoostingOptions, ...entry }
    : model;
}

/** Fills in the protocol's settings that a study omits. It runs before parsing, which would fill in the defaults. */
export function applyProtocolSettings(study: Unparsed): Unparsed {
  const { protocol, cohort, models } = study;
  if (!isPlainObject(cohort) || !Array.isArray(models)) return study;
  if (protocol !== 'paper')
    return hasTimeSeries(cohort) ? { ...study, models: models.map(applyTimeSeriesOptions) } : study;
  const applyPublishedOptions = (model: unknown): unknown => {
    const entry = isPlainObject(model) ? model : { kind: model };
    return Object.hasOwn(publishedOptions, String(entry.kind))
      ? { ...publishedOptions[String(entry.kind)], ...entry }
      : model;
  };
  const cohortKeys = dataSources.find(String(cohort.format))?.options.shape ?? {};
  // The benchmark that the paper trains on has a range filter, and never calls it.
  return {
    ...study,
    cohort: {
      clean: cohort.format !== 'mimic3-benchmark',
      ...('censoring' in cohortKeys && { censoring: 'exclude' }),
      ...('extraction' in cohortKeys && { extraction: 'published' }),
      ...cohort,
    },
    models: models.map(applyPublishedOptions),
  };
}
