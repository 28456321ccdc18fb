import { type CaseExportOptions, exportCases } from '../client/cases.ts';
import { CASE_ID_COLUMN } from '../lib/importers/scores.ts';

export async function handleCasesCommand(studyPath: string, options: CaseExportOptions): Promise<void> {
  const { out, caseCount, returned } = await exportCases(studyPath, options);
  console.error(
    `Wrote ${caseCount} cases. They include real patients' values, so handle the file as patient data.\n` +
      `Score each, save the columns ${CASE_ID_COLUMN} and ${returned.column} as ${returned.path}, and run the study.`,
  );
  console.log(out);
}
