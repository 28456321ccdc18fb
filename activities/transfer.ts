import { listUnmatchedVariables } from '../lib/cohort/align.ts';
import type { Cohort } from '../lib/cohort/cohort.ts';
import type { RecordSchema, Variable } from '../lib/cohort/records.ts';
import { cohortNotes } from '../lib/cohort/tables.ts';
import { selectTransferRows } from '../lib/cohort/transfer.ts';
import { defineActivity } from '../lib/dag/activity.ts';
import { readTable, writeTable } from '../lib/storage/tables.ts';
import { listUnmeasuredVariables } from '../lib/test-cases/record-accessor.ts';
import { openCohortAndSplit, splitFile } from './inputs.ts';

/** Selects the variables for which some record has a value. */
function selectMeasuredVariables(cohort: Cohort, { inputsOnly }: { inputsOnly: boolean }): RecordSchema {
  const { channels, staticFeatures, hours } = cohort.layout;
  const unmeasuredNames = listUnmeasuredVariables(cohort.batch());
  const isSelected = ({ name, input }: Variable): boolean =>
    (input || !inputsOnly) && !unmeasuredNames.includes(name);
  return { channels: channels.filter(isSelected), staticFeatures: staticFeatures.filter(isSelected), hours };
}

/** Its artifact is the cohort's split, without the test patients that trained the source cohort's models. */
export const checkTransferActivity = defineActivity()({
  name: 'checkTransfer',
  stage: 'prepare',
  version: 1,
  inputs: { cohort: 'one', split: 'one', source: 'one', sourceSplit: 'one' },
  tables: [cohortNotes],
  validatesInput: true,
  async run({ inputs, outputDirectory }) {
    const source = await openCohortAndSplit({ cohort: inputs.source, split: inputs.sourceSplit });
    const { cohort, split } = await openCohortAndSplit(inputs);
    const test = selectTransferRows(source, { cohort, split });
    await splitFile.write(outputDirectory, { ...split, test });

    const absentInputs = listUnmatchedVariables(
      selectMeasuredVariables(cohort, { inputsOnly: false }),
      selectMeasuredVariables(source.cohort, { inputsOnly: true }),
    );
    const notes = {
      'absent-inputs':
        absentInputs.length > 0 &&
        `The models were trained on inputs that this cohort lacks, and read them as missing: ${absentInputs.join(', ')}.`,
      'shared-patients':
        test.length < split.test.length &&
        'Some test patients are also in the cohort on which the models were trained. Those that the models learned from are left out.',
      'other-outcome':
        cohort.outcome !== source.cohort.outcome &&
        `The models were trained to predict “${source.cohort.outcome}”, and are judged on “${cohort.outcome}”.`,
    };
    const existingNoteCount = (await readTable(inputs.cohort, cohortNotes)).length;
    const rows = Object.entries(notes).flatMap(([topic, note], index) =>
      note ? { position: existingNoteCount + index, topic, note } : [],
    );
    await writeTable(outputDirectory, cohortNotes, rows);
  },
});
