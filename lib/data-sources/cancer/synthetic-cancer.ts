// A generated cancer registry. Its figures were chosen to resemble SEER's in outline; they are not estimates.
import { bisectLeft, range, sum } from 'd3-array';
import { z } from 'zod';
import { createAttributeVariable } from '../../cohort/attributes.ts';
import { stageGroups } from '../../cohort/cancer-stage.ts';
import type { Variable } from '../../cohort/records.ts';
import { createRandomStream, type Random } from '../../statistics/random.ts';
import { sigmoid } from '../../statistics/sigmoid.ts';
import { cohortKeys, createSizeOption, defineDataSource } from '../data-source.ts';
import { type GeneratedRecord, generateRecords } from '../generate-records.ts';
import { hoursPerUnit } from '../tabular/outcomes.ts';
import { cancerSite, registrySplit } from './options.ts';

/** `width` is the number of encoded columns in Pias et al.; `sizeEdges` are the largest sizes of T0, T1, …, in mm. */
const siteParameters = {
  breast: {
    width: 1418,
    age: 61,
    size: 17,
    sizeEdges: [0, 20, 50],
    male: 0.007,
    spread: -0.5,
    distant: -3.9,
    logOdds: -3.1,
  },
  lung: {
    width: 1314,
    age: 69,
    size: 34,
    sizeEdges: [0, 30, 50, 70],
    male: 0.53,
    spread: 0.2,
    distant: -0.3,
    logOdds: 1.1,
  },
};
type Site = keyof typeof siteParameters;

const NODE_EDGES = [0, 3, 9];
const REGISTRY_FIELD_COUNT = 48;
const [FIRST_DAY, LAST_DAY] = [Date.UTC(2004, 0, 1), Date.UTC(2010, 0, 1)];

const roundAndClamp = (low: number, high: number, value: number): number =>
  Math.min(high, Math.max(low, Math.round(value)));
const createCategoricalVariable = (name: string, labels: readonly string[]): Variable => ({
  name,
  categories: labels.map((label) => ({ label })),
  input: true,
});
const listStages = (site: Site): string[] =>
  [...new Set(stageGroups[site].flatMap((row) => row.split(' ', siteParameters[site].sizeEdges.length + 1)))]
    .sort()
    .concat('IV');

function createClinicalVariables(site: Site): Variable[] {
  const grades = ['I', 'II', 'III', 'IV'].map((numeral, index) => ({
    label: `Grade ${numeral}`,
    score: index + 1,
  }));
  return [
    ...['age', 'sex', 'tumour-size', 'positive-nodes', 'examined-nodes'].map((name) =>
      createAttributeVariable(name, true),
    ),
    { ...createAttributeVariable('grade', true), categories: grades },
    createCategoricalVariable(
      't-stage',
      range(1, siteParameters[site].sizeEdges.length + 1).map((t) => `T${t}`),
    ),
    createCategoricalVariable('n-stage', ['N0', 'N1', 'N2', 'N3']),
    createCategoricalVariable('m-stage', ['M0', 'M1']),
    createCategoricalVariable('stage', listStages(site)),
  ];
}

/** Categorical fields that represent county, histology and similar codes, with `columnCount` categories in total. */
function createRegistryVariables(columnCount: number): Variable[] {
  const weights = range(REGISTRY_FIELD_COUNT).map((field) => 1 / (field + 1));
  const categoryCounts = weights.map((weight) => Math.floor((columnCount * weight) / sum(weights)));
  categoryCounts[0] += columnCount - sum(categoryCounts);
  return categoryCounts.map((size, field) =>
    createCategoricalVariable(
      `registry-field-${field + 1}`,
      range(1, size + 1).map((code) => `code ${code}`),
    ),
  );
}

/** `effects[field][code]` is that registry code's contribution to the log-odds of death. */
function generateCase(
  site: Site,
  stages: readonly string[],
  effects: readonly number[][],
  random: Random,
): GeneratedRecord {
  const parameters = siteParameters[site];
  const aggression = random.normal();
  const age = roundAndClamp(20, 99, parameters.age + 12 * random.normal());
  const male = random.uniform() < parameters.male;
  const size = roundAndClamp(1, 250, parameters.size * Math.exp(0.4 * aggression + 0.6 * random.normal()));
  const logSizeRatio = Math.log(size / parameters.size);
  const grade = 1 + bisectLeft([-0.8, 0.45, 2.2], 0.7 * aggression + 0.7 * random.normal());
  const hasNodalSpread = random.uniform() < sigmoid(parameters.spread + logSizeRatio + 0.4 * aggression);
  const positiveNodeCount = hasNodalSpread
    ? roundAndClamp(1, 60, Math.exp(0.6 + 0.4 * logSizeRatio + 0.9 * random.normal()))
    : 0;
  const examinedNodeCount = roundAndClamp(
    positiveNodeCount,
    90,
    positiveNodeCount + Math.exp((hasNodalSpread ? 2.1 : 1.1) + 0.7 * random.normal()),
  );
  const hasMetastasis =
    random.uniform() < sigmoid(parameters.distant + 0.8 * logSizeRatio + 0.5 * Math.log1p(positiveNodeCount));
  const [t, n] = [bisectLeft(parameters.sizeEdges, size), bisectLeft(NODE_EDGES, positiveNodeCount)];
  const stage = hasMetastasis ? 'IV' : stageGroups[site][n].split(' ')[t];
  // A few codes are common and most are rare.
  const codes = effects.map(({ length }) => Math.floor(length * random.uniform() ** 3));
  const risk = sigmoid(
    parameters.logOdds +
      0.025 * (age - parameters.age) +
      0.8 * logSizeRatio +
      0.7 * Math.log1p(positiveNodeCount) +
      0.55 * (grade - 2) +
      2.3 * Number(hasMetastasis) +
      0.2 * Number(male) +
      sum(codes, (code, field) => effects[field][code]),
  );
  const occurred = Number(random.uniform() < risk);
  return {
    staticFeatures: [
      age,
      Number(male),
      size,
      positiveNodeCount,
      examinedNodeCount,
      grade - 1,
      t - 1,
      n,
      Number(hasMetastasis),
      stages.indexOf(stage),
      ...codes,
      risk,
    ],
    outcomes: { 'cancer-death': { occurred, hour: 60 * random.uniform() * hoursPerUnit.months } },
  };
}

export const syntheticCancer = defineDataSource({
  version: 1,
  options: z.strictObject({
    format: z
      .literal('synthetic-cancer')
      .describe(
        "A generated cancer registry of SEER's width, with a known true risk of death in five years.",
      ),
    ...cohortKeys,
    split: registrySplit,
    size: createSizeOption(5000),
    site: cancerSite.default('breast').describe('Which cancer.'),
  }),

  async loadTables(builder, { size, site }) {
    const clinicalVariables = createClinicalVariables(site);
    const registryVariables = createRegistryVariables(
      siteParameters[site].width - sum(clinicalVariables, ({ categories }) => categories?.length ?? 1),
    );
    const layout = {
      channels: [],
      staticFeatures: [...clinicalVariables, ...registryVariables, { name: 'true-risk', input: false }],
      hours: 0,
    };
    // The effects do not depend on the seed, so that a model trained on one cohort applies to another. Most are 0.
    const effectRandom = createRandomStream('synthetic-cancer', site);
    const effects = registryVariables.map(({ categories = [] }, field) =>
      categories.map(() => (field % 12 === 11 ? 0.25 * effectRandom.normal() : 0)),
    );
    const stages = listStages(site);
    await generateRecords(builder, layout, size, (record) => {
      const random = createRandomStream(...builder.seed, 'synthetic-cancer', site, record);
      const admitted = FIRST_DAY + Math.floor(((record + 0.5) / size) * (LAST_DAY - FIRST_DAY));
      return { ...generateCase(site, stages, effects, random), admissionTime: admitted };
    });
    return { layout, outcome: 'cancer-death', timeOrder: 'dates' };
  },
});
