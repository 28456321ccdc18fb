// Suite `search`: an evolutionary search, through `predict` alone, for the critical patient whom a model ranks lowest.
import { range, sort } from 'd3-array';
import { getPriorities, type Predictor } from '../../../learners/predictor.ts';
import { createRandomStream, type Random } from '../../../statistics/random.ts';
import type { ExecutionContext } from '../../../storage/execution-context.ts';
import type { TableRow } from '../../../storage/tables.ts';
import { type CaseSet, createRecordAccessor } from '../../../test-cases/case-set.ts';
import { createInputPredicate } from '../../../test-cases/generate.ts';
import type { ResponsivenessOptions } from '../../../test-cases/options.ts';
import type { searchExamplesTable, searchResultsTable } from '../tables.ts';
import {
  CATEGORICAL_COORDINATES,
  type Candidate,
  COORDINATE_COUNT,
  createCandidateBuilder,
  listScenarios,
} from './candidates.ts';

export interface SearchTables {
  readonly results: TableRow<typeof searchResultsTable>[];
  readonly examples: TableRow<typeof searchExamplesTable>[];
}

interface ScoredCandidate extends Candidate {
  readonly priority: number;
  readonly risk: number;
  readonly score: number;
}

/** The fraction of the queries that are random. The rest are divided among `GENERATION_COUNT` generations. */
const EXPLORATION_FRACTION = 0.3;
const GENERATION_COUNT = 10;
const PARENT_COUNT = 5;
const MUTATION_PROBABILITY = 0.3;
const STEP_SD = 0.3;

function mutateCoordinates(coordinates: readonly number[], random: Random): number[] {
  const forcedIndex = random.integer(coordinates.length);
  return coordinates.map((coordinate, index) => {
    if (index !== forcedIndex && random.uniform() >= MUTATION_PROBABILITY) return coordinate;
    if (CATEGORICAL_COORDINATES.includes(index)) return random.uniform();
    return Math.min(1, Math.max(0, coordinate + STEP_SD * random.normal()));
  });
}

async function minimizePriority(
  buildCandidate: (coordinates: readonly number[]) => Candidate,
  scoreCandidates: (candidates: Candidate[]) => Promise<ScoredCandidate[]>,
  queryCount: number,
  random: Random,
): Promise<ScoredCandidate> {
  let parents: ScoredCandidate[] = [];
  const sampleCoordinates = (): number[] =>
    parents.length === 0
      ? range(COORDINATE_COUNT).map(random.uniform)
      : mutateCoordinates(parents[random.integer(parents.length)].coordinates, random);
  for (let remainingCount = queryCount; remainingCount > 0;) {
    const fraction =
      parents.length === 0 ? EXPLORATION_FRACTION : (1 - EXPLORATION_FRACTION) / GENERATION_COUNT;
    const batchSize = Math.min(remainingCount, Math.ceil(fraction * queryCount));
    const offspring = await scoreCandidates(range(batchSize).map(() => buildCandidate(sampleCoordinates())));
    // Calibration can tie risks, and the score then still shows the direction.
    parents = sort(
      [...offspring, ...parents],
      ({ priority }) => priority,
      ({ score }) => score,
    ).slice(0, PARENT_COUNT);
    remainingCount -= batchSize;
  }
  return parents[0];
}

/** Searches each scenario whose attributes the model reads. Returns no rows for a model that scores only exported cases. */
export async function searchCriticalCases(
  caseSet: CaseSet,
  predictor: Predictor,
  { queries, hours: minHours }: ResponsivenessOptions['search'],
  { reportProgress }: ExecutionContext = {},
): Promise<SearchTables> {
  const tables: SearchTables = { results: [], examples: [] };
  if (predictor.fixedCases || caseSet.pools.healthy.length === 0) return tables;
  const accessor = createRecordAccessor(caseSet);
  const isModelInput = createInputPredicate(caseSet, predictor);
  // A category that the cohort lacks would be replaced by the nearest one, which may not be critical.
  const attributes = caseSet.attributes
    .filter(({ name }) => isModelInput(name))
    .map((attribute) => {
      const { categories } = accessor.findVariables(attribute.name)[0].variable;
      const zones = attribute.zones.map((zone) => ({
        ...zone,
        critical:
          zone.critical &&
          (!categories ||
            range(zone.low, zone.high + attribute.resolution / 2, attribute.resolution).every((value) =>
              categories.some(({ score }) => score === value),
            )),
      }));
      return { ...attribute, zones };
    });
  const scenarios = listScenarios(attributes, minHours);
  const scoreCandidates = async (candidates: Candidate[]): Promise<ScoredCandidate[]> => {
    const predictions = await predictor.predict({
      layout: caseSet.layout,
      records: candidates.map(({ record }) => record),
    });
    const { score, risk } = predictions;
    const priorities = getPriorities(predictions);
    if (priorities.some(Number.isNaN)) throw new Error('`predict` returned NaN as the risk of a test case.');
    reportProgress?.(tables.results.length / scenarios.length);
    return candidates.map((candidate, index) => ({
      ...candidate,
      priority: priorities[index],
      risk: risk[index],
      score: score[index],
    }));
  };

  for (const scenario of scenarios) {
    const random = createRandomStream(caseSet.seed, 'search', scenario.name);
    const queryCount = Math.floor(queries / scenarios.length);
    const buildCandidate = createCandidateBuilder(caseSet, scenario, random);
    const example = await minimizePriority(buildCandidate, scoreCandidates, queryCount, random);
    tables.results.push({
      scenario: scenario.name,
      queries: queryCount,
      missed: example.priority < predictor.threshold,
      risk: example.risk,
      priority: example.priority,
      record: example.baseRecordId,
      attribute: example.state.map(({ attribute }) => attribute.name).join(' + '),
      zone: example.state.map(({ zone }) => zone.name).join(' + '),
      hours: example.criticalHours,
    });
    for (const attribute of Object.keys(example.changes)) {
      const { hours, values } = accessor.readSeries(example.record, attribute);
      for (const [index, hour] of hours.entries())
        tables.examples.push({
          scenario: scenario.name,
          attribute,
          reading: index + 1,
          hour,
          value: values[index],
        });
    }
  }
  return tables;
}
