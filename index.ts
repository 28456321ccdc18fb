// The library. `runStudy` and `runReAudit` use a Temporal server, which they start; everything else needs none.

export { z } from 'zod';
export { checkStudy, type StudyCheck } from './client/check.ts';
export { type ReAuditOutcome, runReAudit } from './client/re-audit.ts';
export { type RunOptions, type RunOutcome, runStudy } from './client/run.ts';
export { exportSplit } from './client/split.ts';
export { defineMitigation } from './lib/audits/deployment/mitigations/define.ts';
export { auditResponsiveness, type ResponsivenessAudit } from './lib/audits/responsiveness/audit.ts';
export type { Cohort, Split } from './lib/cohort/cohort.ts';
export { loadCohort } from './lib/cohort/load.ts';
export type { RecordBatch } from './lib/cohort/records.ts';
export { splitCohort } from './lib/cohort/split.ts';
export { generateRecords } from './lib/data-sources/generate-records.ts';
export { cohortOptions } from './lib/data-sources/index.ts';
export { readCohort } from './lib/data-sources/read-cohort.ts';
export { InputError } from './lib/errors.ts';
export type { Encoder } from './lib/features/encoder.ts';
export { fitEncoder } from './lib/features/encoders.ts';
export { importerChecks } from './lib/importers/conformance.ts';
export { importModel } from './lib/importers/index.ts';
export { learnerChecks } from './lib/learners/conformance/learner-checks.ts';
export { predictorChecks } from './lib/learners/conformance/predictor-checks.ts';
export { learners } from './lib/learners/index.ts';
export type { Learner, Model } from './lib/learners/learner.ts';
export type { Predictor } from './lib/learners/predictor.ts';
export { loadTrainedPredictor } from './lib/learners/trained-predictor.ts';
export { fitRepaired } from './lib/repair/fit.ts';
export { repairOption } from './lib/repair/options.ts';
export { type ExportOptions, exportResults } from './lib/report/export/export.ts';
export { createRandomStream } from './lib/statistics/random.ts';
export { inputPathSchema } from './lib/storage/input-path.ts';
export { loadStudyDocument, parseStudy } from './lib/study/load.ts';
export {
  defineDataSource,
  defineImporter,
  defineLearner,
  defineMetric,
  defineSuite,
} from './lib/study/plugins/define.ts';
export { predictFile } from './lib/study/predict.ts';
export { queryResults } from './lib/study/query.ts';
export { getCaseLabel, getZonedAttribute } from './lib/test-cases/suites/suite.ts';
