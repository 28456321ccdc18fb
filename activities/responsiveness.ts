import { z } from 'zod';
import { scoreCriticalPatients } from '../lib/audits/responsiveness/critical-patients.ts';
import { computeCaseDistances } from '../lib/audits/responsiveness/distances.ts';
import { runGradientAscent, type StepSchedule } from '../lib/audits/responsiveness/gradient/ascent.ts';
import { createGradientCases, tabulateAscentPaths } from '../lib/audits/responsiveness/gradient/paths.ts';
import { computeNeuronMaps } from '../lib/audits/responsiveness/neurons.ts';
import { measureRampDelays } from '../lib/audits/responsiveness/ramp-delays.ts';
import { searchCriticalCases } from '../lib/audits/responsiveness/search/search.ts';
import {
  distancesTable,
  gradientCrossingsTable,
  gradientPathsTable,
  gradientStepsTable,
  neuronDifferencesTable,
  neuronMapTable,
  neuronZonesTable,
  rampDelaysTable,
  rampPathsTable,
  searchExamplesTable,
  searchResultsTable,
} from '../lib/audits/responsiveness/tables.ts';
import { defineActivity } from '../lib/dag/activity.ts';
import { defineJsonFile } from '../lib/storage/json-file.ts';
import { writeTable } from '../lib/storage/tables.ts';
import { loadCaseSet, saveCaseSet } from '../lib/test-cases/case-set.ts';
import type { ResponsivenessOptions } from '../lib/test-cases/options.ts';
import { listUnmeasuredVariables, RecordAccessor } from '../lib/test-cases/record-accessor.ts';
import { aggregateByTestSet, scoreCases } from '../lib/test-cases/score.ts';
import { assignVerdicts, summarizeEpisodes, summarizeResponsiveness } from '../lib/test-cases/summary.ts';
import {
  baseRecordResultsTable,
  criticalPatientsTable,
  curvesTable,
  episodeMetricsTable,
  notTestedTable,
  responsivenessMetricsTable,
  responsivenessTable,
  verdictsTable,
  zoneSupportTable,
} from '../lib/test-cases/tables.ts';
import { computeZoneSupport } from '../lib/test-cases/zone-support.ts';
import { openCohortAndSplit, withPredictor, withPredictors } from './inputs.ts';
import { readBaseRecordResults } from './test-cases.ts';

const text = z.string().nullable();

export const notTestedFile = defineJsonFile(
  'not-tested.json',
  1,
  z.strictObject({ rows: z.array(z.strictObject({ suite: text, attribute: text, reason: text })) }),
);

export const compareWithTrainingActivity = defineActivity()({
  name: 'compareCasesWithTraining',
  stage: 'cases',
  version: 2,
  inputs: { cases: 'one', cohort: 'one', split: 'one' },
  tables: [zoneSupportTable, distancesTable],
  async run({ inputs, outputDirectory, reportProgress }) {
    const { cohort, split } = await openCohortAndSplit(inputs);
    const cases = await loadCaseSet(inputs.cases);
    const training = cohort.batch(split.train);
    const accessor = new RecordAccessor(cohort.layout, listUnmeasuredVariables(training));
    const support = computeZoneSupport(cohort, split.train, accessor, cases.attributes);
    await writeTable(outputDirectory, zoneSupportTable, support);
    await writeTable(
      outputDirectory,
      distancesTable,
      computeCaseDistances(cases, training, { reportProgress }),
    );
  },
});

export const ascendGradientsActivity = defineActivity<{ pace: StepSchedule }>()({
  name: 'ascendGradients',
  stage: 'responsiveness',
  version: 2,
  inputs: { cases: 'one', predictors: 'many' },
  tables: [gradientStepsTable, gradientPathsTable, gradientCrossingsTable],
  async run({ params, inputs, outputDirectory, reportProgress, signal }) {
    const cases = await loadCaseSet(inputs.cases);
    const paths = await withPredictors(inputs.predictors, signal, (instances) =>
      runGradientAscent(cases, instances, params.pace, { reportProgress }),
    );
    await saveCaseSet(outputDirectory, createGradientCases(cases, paths));
    const tables = tabulateAscentPaths(paths);
    await writeTable(outputDirectory, gradientStepsTable, tables.steps);
    await writeTable(outputDirectory, gradientPathsTable, tables.paths);
    await writeTable(outputDirectory, gradientCrossingsTable, tables.crossings);
  },
});

export const scoreCasesActivity = defineActivity()({
  name: 'scoreCases',
  stage: 'responsiveness',
  version: 2,
  inputs: { cases: 'one', predictor: 'one' },
  tables: [responsivenessTable, baseRecordResultsTable, curvesTable],
  async run({ inputs, outputDirectory, reportProgress, signal }) {
    const cases = await loadCaseSet(inputs.cases);
    const { baseRecordResults, curves, notTested } = await withPredictor(
      inputs.predictor,
      signal,
      (predictor) => scoreCases(cases, predictor, { reportProgress }),
    );
    await writeTable(outputDirectory, responsivenessTable, aggregateByTestSet(baseRecordResults));
    await writeTable(outputDirectory, baseRecordResultsTable, baseRecordResults);
    await writeTable(outputDirectory, curvesTable, curves);
    await notTestedFile.write(outputDirectory, { rows: notTested });
  },
});

export const scoreCriticalPatientsActivity = defineActivity<{ seed: number }>()({
  name: 'scoreCriticalPatients',
  stage: 'responsiveness',
  version: 1,
  inputs: { cases: 'one', cohort: 'one', split: 'one', predictors: 'many' },
  tables: [criticalPatientsTable],
  async run({ params: { seed }, inputs, outputDirectory, reportProgress, signal }) {
    const { cohort, split } = await openCohortAndSplit(inputs);
    const { attributes } = await loadCaseSet(inputs.cases);
    const rows = await withPredictors(inputs.predictors, signal, (instances) =>
      scoreCriticalPatients({ cohort, rowIndices: split.test, attributes, seed }, instances, {
        reportProgress,
      }),
    );
    await writeTable(outputDirectory, criticalPatientsTable, rows);
  },
});

export const timeRampsActivity = defineActivity<ResponsivenessOptions['ramp']>()({
  name: 'timeRamps',
  stage: 'responsiveness',
  version: 2,
  inputs: { cases: 'one', predictor: 'one' },
  tables: [rampPathsTable, rampDelaysTable],
  async run({ params, inputs, outputDirectory, reportProgress, signal }) {
    const cases = await loadCaseSet(inputs.cases);
    const { paths, delays } = await withPredictor(inputs.predictor, signal, (predictor) =>
      measureRampDelays(cases, predictor, params, { reportProgress }),
    );
    await writeTable(outputDirectory, rampPathsTable, paths);
    await writeTable(outputDirectory, rampDelaysTable, delays);
  },
});

export const searchCasesActivity = defineActivity<ResponsivenessOptions['search']>()({
  name: 'searchCriticalCases',
  stage: 'responsiveness',
  version: 1,
  inputs: { cases: 'one', predictor: 'one' },
  tables: [searchResultsTable, searchExamplesTable],
  async run({ params, inputs, outputDirectory, reportProgress, signal }) {
    const cases = await loadCaseSet(inputs.cases);
    const { results, examples } = await withPredictor(inputs.predictor, signal, (predictor) =>
      searchCriticalCases(cases, predictor, params, { reportProgress }),
    );
    await writeTable(outputDirectory, searchResultsTable, results);
    await writeTable(outputDirectory, searchExamplesTable, examples);
  },
});

export const mapNeuronsActivity = defineActivity()({
  name: 'mapNeurons',
  stage: 'responsiveness',
  version: 1,
  inputs: { cases: 'one', predictor: 'one' },
  tables: [neuronMapTable, neuronZonesTable, neuronDifferencesTable],
  async run({ inputs, outputDirectory, reportProgress, signal }) {
    const cases = await loadCaseSet(inputs.cases);
    const maps = await withPredictor(inputs.predictor, signal, (predictor) =>
      computeNeuronMaps(cases, predictor, { reportProgress }),
    );
    await writeTable(outputDirectory, neuronMapTable, maps.activations);
    await writeTable(outputDirectory, neuronZonesTable, maps.zones);
    await writeTable(outputDirectory, neuronDifferencesTable, maps.differences);
  },
});

/** `withoutGradient` and `withoutSearch` are the reasons why those suites were requested and did not run on this model. */
export const summarizeResponsivenessActivity = defineActivity<{
  seed: number;
  withoutGradient?: string;
  withoutSearch?: string;
}>()({
  name: 'summariseResponsiveness',
  stage: 'responsiveness',
  version: 2,
  inputs: { scored: 'many', gradient: 'many' },
  tables: [responsivenessMetricsTable, episodeMetricsTable, verdictsTable, notTestedTable],
  async run({ params: { seed, withoutGradient, withoutSearch }, inputs, outputDirectory }) {
    const directoriesByInstance = inputs.scored.map((scored, index) =>
      [scored, inputs.gradient[index] ?? []].flat(),
    );
    const instances = await Array.fromAsync(directoriesByInstance, async (directories) =>
      (await Promise.all(directories.map(readBaseRecordResults))).flat(),
    );
    const notTested = (await Promise.all(directoriesByInstance[0].map(notTestedFile.read))).flatMap(
      ({ rows }) => rows,
    );
    if (withoutGradient) notTested.push({ suite: 'gradient', attribute: 'all', reason: withoutGradient });
    if (withoutSearch) notTested.push({ suite: 'search', attribute: 'all', reason: withoutSearch });
    const metrics = summarizeResponsiveness(instances, notTested, seed);
    await writeTable(outputDirectory, responsivenessMetricsTable, metrics);
    await writeTable(outputDirectory, episodeMetricsTable, summarizeEpisodes(instances, seed));
    await writeTable(outputDirectory, verdictsTable, assignVerdicts(metrics));
    await writeTable(outputDirectory, notTestedTable, notTested);
  },
});
