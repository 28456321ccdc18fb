import { audits } from '../audits/index.ts';
import { auditWindowTable, cohortTables } from '../cohort/tables.ts';
import { scoreCoverageTable } from '../evaluation/score-coverage.ts';
import { importedModelsTable, policyTable } from '../evaluation/tables.ts';
import { importedInputsTable } from '../importers/feed.ts';
import { searchResultsTable, trainingHistoryTable } from '../learners/tables.ts';
import type { ResultTable } from '../storage/tables.ts';
import { crossValidationTable, missingTable, variantsTable } from './tables.ts';

/** Lists every table of `results.duckdb`. Each exists even when it has no rows. */
export const listResultTables = (): ResultTable[] => [
  variantsTable,
  missingTable,
  ...cohortTables,
  auditWindowTable,
  trainingHistoryTable,
  searchResultsTable,
  importedModelsTable,
  importedInputsTable,
  scoreCoverageTable,
  policyTable,
  crossValidationTable,
  ...audits.list().flatMap(({ tables }) => tables),
];
