import { cp } from 'node:fs/promises';
import { assertCompatibleSchema } from '../lib/cohort/align.ts';
import { cohortSummaryFile } from '../lib/cohort/cohort-files.ts';
import {
  type DeferredReadError,
  type DeferredUnitCheck,
  writeFeedCohort,
} from '../lib/cohort/feed-cohort.ts';
import { auditWindowTable, cohortTables, cohortVariables } from '../lib/cohort/tables.ts';
import { defineActivity } from '../lib/dag/activity.ts';
import { readCohort } from '../lib/data-sources/read-cohort.ts';
import type { MonitoringOptions } from '../lib/data-sources/tabular/variables.ts';
import { InputError } from '../lib/errors.ts';
import { loadEncoder } from '../lib/features/encoders.ts';
import { setStoredInterpreter } from '../lib/learners/python/model.ts';
import { listExecutableModels } from '../lib/learners/trained-predictor.ts';
import type { InputPath } from '../lib/storage/input-path.ts';
import { readTable, writeTable } from '../lib/storage/tables.ts';
import { type AuditWindow, narrowToWindow } from '../lib/study/audit-window.ts';
import { parseOptionsFile } from '../lib/study/parse-options.ts';
import { NO_ROWS, openCohort, splitFile } from './inputs.ts';
import type { ReadCohortParams } from './preprocessing.ts';

export const readAuditWindowActivity = defineActivity<
  ReadCohortParams & { window: AuditWindow; trainingKey?: string }
>()({
  name: 'readAuditWindow',
  stage: 'prepare',
  version: 2,
  inputs: {},
  tables: [...cohortTables, auditWindowTable],
  async run({ params: { options, seed, window }, outputDirectory, reportProgress, signal, tempDirectory }) {
    const unitChecks = new Map<string, DeferredUnitCheck>();
    const readErrors = new Map<string, DeferredReadError>();
    const monitoring: MonitoringOptions = {
      deferredUnitChecks: unitChecks,
      deferredReadErrors: readErrors,
      allowsAbsentChannels: true,
    };
    await readCohort({ ...options, ...monitoring }, outputDirectory, {
      seed,
      reportProgress,
      signal,
      tempDirectory,
      async applyExclusions(builder, metadata) {
        const sourceExclusionCount = builder.exclusions.length;
        const windowRow = await narrowToWindow(builder, metadata, window, !('path' in options));
        await writeTable(outputDirectory, auditWindowTable, [windowRow]);
        const windowStart = windowRow.admitted_from ? Date.parse(windowRow.admitted_from) : null;
        const selection = {
          asOf: window.asOf,
          windowStart,
          sourceExclusionCount,
          clean: options.clean,
          unitChecks,
          readErrors,
        };
        await writeFeedCohort(builder, metadata, selection, outputDirectory);
      },
    });
  },
});

/** Its artifact is a split. Nothing is fitted, so `train` only describes the population. */
export const holdOutEveryRecordActivity = defineActivity()({
  name: 'holdOutEveryRecord',
  stage: 'prepare',
  version: 1,
  inputs: { cohort: 'one' },
  async run({ inputs, outputDirectory }) {
    const rows = Int32Array.from((await openCohort(inputs.cohort)).labels.keys());
    await splitFile.write(outputDirectory, { train: rows, validation: NO_ROWS, test: rows });
  },
});

export const loadFrozenModelActivity = defineActivity<{ folder: InputPath; id?: string; python?: string }>()({
  name: 'loadFrozenModel',
  stage: 'train',
  version: 1,
  inputs: { cohort: 'one' },
  async run({ params, inputs, outputDirectory }) {
    const modelDirectory = params.folder.location;
    if (params.id && !(await parseOptionsFile.read(modelDirectory)).id)
      throw new InputError(
        `${modelDirectory} was trained without the cohort's \`id\`, so its training records cannot be excluded. Run the study again to train it.`,
      );
    const { layout } = await cohortSummaryFile.read(inputs.cohort);
    const modelLayout = (await loadEncoder(modelDirectory)).layout;
    // A static feature that no file has was read as an empty channel. The feed checks report it.
    const emptyNames = (await readTable(inputs.cohort, cohortVariables)).flatMap(({ variable, measured }) =>
      measured === 0 ? variable : [],
    );
    assertCompatibleSchema(layout, {
      ...modelLayout,
      staticFeatures: modelLayout.staticFeatures.filter(({ name }) => !emptyNames.includes(name)),
    });
    await cp(modelDirectory, outputDirectory, { recursive: true, dereference: true });
    // Only the study can ask for stored code to run, and only the study names the program that runs it.
    for (const executableDirectory of await listExecutableModels(outputDirectory)) {
      if (!params.python)
        throw new InputError(
          `${modelDirectory} holds a Python model, and loading it runs its code. If you trust its source, give the study's model \`kind: python\`.`,
        );
      await setStoredInterpreter(executableDirectory, params.python);
    }
  },
});
