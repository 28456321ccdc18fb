import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { findTable } from '#lib/data-sources/icu/table-files.ts';
import { omopColumns } from '#lib/data-sources/standards/omop-tables.ts';
import { checksumArtifact, getArtifactPath } from '#lib/storage/artifacts.ts';
import { openWorkspace } from '#lib/storage/workspace.ts';
import { parseStudy } from '#lib/study/load.ts';
import { checkStudy } from '../../client/check.ts';
import { createTempDirectory, getRealDataPath } from '../support/helpers.ts';
import { CONNECTION, usePostgresServer } from './support.ts';

const demoDirectory = getRealDataPath('mimic-iv-demo-omop');

/** The types of the CDM's DDL, with 64-bit ids. */
function getColumnType(name) {
  if (/_(id|of_birth)$/.test(name)) return 'bigint';
  if (/^(value_as_number|range_low|range_high)$/.test(name)) return 'numeric';
  return name.endsWith('_datetime') ? 'timestamp' : name.endsWith('_date') ? 'date' : 'text';
}

describe('the OMOP demo in PostgreSQL', () => {
  const server = usePostgresServer();
  before(async () => {
    await server.client.query('CREATE SCHEMA cdm');
    for (const table of Object.keys(omopColumns)) {
      const csv = gunzipSync(readFileSync(await findTable(demoDirectory, table)));
      const names = csv.toString('utf8', 0, csv.indexOf('\n')).toLowerCase().match(/\w+/g);
      const csvPath = join(server.directory, 'table.csv');
      writeFileSync(csvPath, csv);
      // Upper-case table names, as some ETL tools create them.
      const tableSql = `cdm."${table.toUpperCase()}"`;
      await server.client.query(`CREATE TABLE ${tableSql} (${names.map((name) => `${name} ${getColumnType(name)}`)});
        COPY ${tableSql} FROM '${csvPath}' (FORMAT csv, HEADER)`);
    }
  });

  /** Returns the checked cohort, and the checksums of its artifact, from which every later step reads. */
  async function readCohortArtifact(cohort) {
    const workspace = await openWorkspace(createTempDirectory());
    const study = parseStudy(
      { name: 'omop', cohort: { format: 'omop', ...cohort }, models: ['logistic'] },
      '.',
    );
    const { cohorts, tasks } = await checkStudy(study, { workspace: workspace.root });
    return { ...cohorts[0], checksums: await checksumArtifact(getArtifactPath(workspace, tasks[0].key)) };
  }

  it('gives the same cohort as its files, byte for byte', async () => {
    const expected = await readCohortArtifact({ path: demoDirectory });
    assert.ok(expected.flow.at(-1).records > 50);
    assert.deepEqual(await readCohortArtifact({ path: { connection: CONNECTION, schema: 'cdm' } }), expected);
  });

  it('names a missing schema or table', async () => {
    await assert.rejects(
      readCohortArtifact({ path: { connection: CONNECTION, schema: 'absent' } }),
      /does not exist/,
    );
    await server.client.query('CREATE SCHEMA partial; CREATE VIEW partial.person AS TABLE cdm."PERSON"');
    const tables = { death: { connection: CONNECTION, query: 'TABLE cdm."DEATH"' } };
    await assert.rejects(
      readCohortArtifact({ path: { connection: CONNECTION, schema: 'partial' }, tables }),
      /has no visit_occurrence, measurement table/,
    );
  });
});
