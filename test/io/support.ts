import assert from 'node:assert/strict';
import { join } from 'node:path';
import { loadCohort } from '#lib/cohort/load.ts';
import { cohortDropped, cohortFlow, cohortNotes } from '#lib/cohort/tables.ts';
import { cohortOptions } from '#lib/data-sources/index.ts';
import { readCohort } from '#lib/data-sources/read-cohort.ts';
import { InputPath, mapInputPaths } from '#lib/storage/input-path.ts';
import { readTable } from '#lib/storage/tables.ts';
import { createTempDirectory } from '../support/helpers.ts';

/** Reads a cohort whose paths name the given files. `readExclusions()` gives its flow, dropped rows and notes. */
export async function readTestCohort(options, files) {
  const [sourceDirectory, directory] = [createTempDirectory(files), createTempDirectory()];
  const parsed = mapInputPaths(
    cohortOptions.parse(options),
    ({ location }) => new InputPath(join(sourceDirectory, location)),
  );
  await readCohort(parsed, directory, { seed: 1 });
  const readExclusions = async () => ({
    flow: Object.fromEntries(
      (await readTable(directory, cohortFlow)).map(({ step, records }) => [step, records]),
    ),
    dropped: Object.fromEntries(
      (await readTable(directory, cohortDropped)).map(({ reason, rows }) => [reason, rows]),
    ),
    notes: (await readTable(directory, cohortNotes)).map(({ note }) => note).join(' '),
  });
  return { ...(await loadCohort(directory)), options: parsed, directory, readExclusions };
}

/** Returns the values of the static feature `name`, with labels for categories and null for missing values. */
export function getStaticValues({ layout, records }, name) {
  const index = layout.staticFeatures.findIndex((feature) => feature.name === name);
  const { categories } = layout.staticFeatures[index];
  return records.map(({ staticFeatures }) =>
    Number.isNaN(staticFeatures[index])
      ? null
      : (categories?.[staticFeatures[index]].label ?? staticFeatures[index]),
  );
}

/** Asserts an InputError that matches `pattern` and does not quote the sentinel value SECRET. */
export const assertInputError = (promise, pattern) =>
  assert.rejects(promise, (error) => {
    assert.equal(error.name, 'InputError', error.stack);
    assert.match(error.message, pattern);
    assert.doesNotMatch(error.message, /SECRET/i);
    return true;
  });
