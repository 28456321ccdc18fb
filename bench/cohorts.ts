import type { Cohort, Split } from '../lib/cohort/cohort.ts';
import { loadCohort } from '../lib/cohort/load.ts';
import { splitCohort } from '../lib/cohort/split.ts';
import { cohortOptions } from '../lib/data-sources/index.ts';
import { readCohort } from '../lib/data-sources/read-cohort.ts';
import type { Encoder } from '../lib/features/encoder.ts';
import type { Dataset } from '../lib/learners/learner.ts';
import { getRealDataPath } from './harness.ts';

interface SplitCohort {
  readonly cohort: Cohort;
  readonly split: Split;
  encodeDataset(encoder: Encoder, rowIndices: Int32Array): Dataset;
}

/** Reads a study's `cohortEntry` into `directory`, and splits it as a pipeline run does. */
export async function loadSplitCohort(cohortEntry: object, directory: string): Promise<SplitCohort> {
  const options = cohortOptions.parse(cohortEntry);
  await readCohort(options, directory, { seed: 1 });
  const cohort = await loadCohort(directory);
  return {
    cohort,
    split: splitCohort(cohort, options, 1),
    encodeDataset: (encoder, rowIndices) => ({
      features: encoder.encode(cohort.batch(rowIndices)),
      targets: Float64Array.from(rowIndices, (rowIndex) => cohort.labels[rowIndex]),
    }),
  };
}

export const breastCancer = {
  format: 'table',
  path: getRealDataPath('seer-breast-4024/SEER_Breast_Cancer_Dataset.csv'),
  outcome: { column: 'Status', event: 'Dead' },
  features:
    'Age,Race,Marital Status,T Stage,N Stage,6th Stage,Grade,A Stage,Tumor Size,Estrogen Status,Progesterone Status,Regional Node Examined,Reginol Node Positive'.split(
      ',',
    ),
};

export const diabetes = {
  format: 'table',
  path: getRealDataPath('diabetes-130/diabetic_data.csv.gz'),
  id: 'encounter_id',
  patient: 'patient_nbr',
  outcome: { column: 'readmitted', event: '<30', no_event: 'others' },
  features:
    'race gender age admission_type_id discharge_disposition_id time_in_hospital medical_specialty num_lab_procedures num_procedures num_medications number_outpatient number_emergency number_inpatient number_diagnoses A1Cresult insulin change diabetesMed'.split(
      ' ',
    ),
  columns: { admission_type_id: { type: 'category' }, discharge_disposition_id: { type: 'category' } },
};
