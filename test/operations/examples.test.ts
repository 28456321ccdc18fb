// The example studies require credentialed data, so each runs at a reduced size on a synthetic cohort of the same kind.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { resolvePackagePath } from '#lib/storage/package.ts';
import { loadStudy } from '#lib/study/load.ts';
import { runStudyCommand } from '../support/cli.ts';

function createSyntheticCohort({ name, format, site }, study, index) {
  if (format === 'seer') return { name, format: 'synthetic-cancer', site, size: 600 };
  return {
    name,
    format: study.responsiveness ? 'synthetic-icu' : 'synthetic-admissions',
    size: (study.responsiveness ? 400 : 3000) + index,
  };
}

function shrinkModel(entry) {
  const { search, ...model } = typeof entry === 'string' ? { kind: entry } : entry;
  if (/lstm|transformer|mlp/.test(model.kind)) return { ...model, epochs: 1 };
  return /boost|forest/.test(model.kind) ? { ...model, trees: 5 } : model;
}

function shrinkStudy(study) {
  const { cohort, matrix, models = [], responsiveness, deployment } = study;
  const settings = Object.entries(matrix?.settings ?? {}).map(([key, values]) => [
    key,
    key === 'deployment.model' ? values.map(shrinkModel) : values,
  ]);
  return {
    ...study,
    // The paper's grids and searches are tested elsewhere, and take hours.
    protocol: 'default',
    instances: 1,
    cohort: cohort && createSyntheticCohort(cohort, study, 0),
    matrix: matrix && {
      ...matrix,
      settings: Object.fromEntries(settings),
      cohorts: matrix.cohorts?.map((cohortOptions, index) =>
        createSyntheticCohort(cohortOptions, study, index),
      ),
    },
    models: models.map(shrinkModel),
    responsiveness: responsiveness && {
      seeds: { count: 2 },
      gradient: { seeds: 1 },
      ramp: { timed_seeds: 1, every: 12 },
    },
    deployment: deployment && {
      ...deployment,
      model: deployment.model && shrinkModel(deployment.model),
      replicates: 1,
      intervals: 3,
    },
    evaluation: { resamples: 200 },
  };
}

describe('the example study', () => {
  // test/real-data runs the trials, whose data are open.
  for (const name of readdirSync(resolvePackagePath('data/studies')).filter(
    (file) => !/^(demo|trial-)/.test(file),
  )) {
    it(`${name} is valid, and runs`, async function () {
      this.timeout(400_000);
      const file = resolvePackagePath(`data/studies/${name}`);
      const [study] = (await loadStudy(file)).variants[0].studies;
      const { query } = await runStudyCommand(shrinkStudy(parse(readFileSync(file, 'utf8'))));
      const auditedModels = await query(
        "SELECT DISTINCT model FROM responsiveness_metrics WHERE metric = 'critical-caught' AND value IS NOT NULL",
      );
      assert.equal(auditedModels.length, study.responsiveness ? study.models.length : 0);
      const simulatedScenarios = (
        await query('SELECT DISTINCT scenario FROM deployment WHERE value IS NOT NULL')
      ).map(({ scenario }) => scenario);
      for (const scenario of study.deployment?.scenarios ?? [])
        assert.ok(simulatedScenarios.includes(scenario), scenario);
    });
  }
});
