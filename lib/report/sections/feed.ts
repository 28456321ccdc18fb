// The values that imported models receive, where they are absent or implausible.

import { type CoverageRow, readScoreCoverage } from '../../evaluation/report/score-coverage.ts';
import { importedInputsTable } from '../../importers/feed.ts';
import { formatList, formatName, formatPatientCount, formatPatientFraction } from '../../rendering/format.ts';
import type { Row } from '../../rendering/results.ts';
import { type Finding, listDistinct, type SectionLoader } from '../../rendering/section.ts';
import { renderTable } from '../../rendering/table.ts';
import { describeScoreCoverage, renderScoreCoverage } from './score-coverage.ts';

type InputRow = Row<typeof importedInputsTable>;

/** Implausible values in fewer records than this are ordinary recording errors, and do not affect the verdict. */
const NOTABLE_IMPLAUSIBLE_FRACTION = 0.01;

const formatVariables = (rows: readonly InputRow[]): string =>
  formatList(rows.map(({ variable }) => formatName(variable)));

function listFindings(
  model: string,
  rows: readonly InputRow[],
  evidenceId: string,
  coverage: readonly CoverageRow[],
): Finding[] {
  const unmeasured = rows.filter(({ measured }) => measured === 0);
  const implausible = rows.filter((row) => row.implausible > 0);
  const isNotable = implausible.some((row) => row.implausible >= NOTABLE_IMPLAUSIBLE_FRACTION * row.records);
  const findings: Finding[] = [];
  if (unmeasured.length > 0)
    findings.push({
      tone: 'doubtful',
      weight: 1,
      text: `${model} receives no value of ${formatVariables(unmeasured)} in any record, so its results do not show what it would do with one.`,
      evidenceId,
      action:
        "If the hospital records those inputs, add them to the extract and to the cohort's `attributes`.",
    });
  if (implausible.length > 0)
    findings.push({
      tone: isNotable ? 'doubtful' : 'neutral',
      weight: 1,
      text: `The feed sends ${model} values of ${formatVariables(implausible)} that are outside the plausible range. They were scored unchanged, as in the hospital.`,
      evidenceId,
      action: isNotable
        ? 'Check the source of the implausible values. If they are codes for a missing value, list them under `missing`.'
        : undefined,
    });
  if (rows[0].unscored > 0)
    findings.push({
      tone: 'doubtful',
      weight: 2,
      text: `${describeScoreCoverage(model, coverage)} Its results leave them out, although they can never raise an alert.`,
      evidenceId,
      headline: 'some records get no score',
      action:
        "Find out why those records have no score. If the deployed system fills in missing inputs, give those values under the model's `missing`.",
    });
  return findings;
}

export const loadFeedSection: SectionLoader = async (results) => {
  const rows = await results.readTable(
    importedInputsTable,
    'measured = 0 OR implausible > 0 OR unscored > 0',
  );
  if (rows.length === 0) return undefined;
  const coverage = await readScoreCoverage(results);
  const id = results.getAnchorId('imported-inputs');
  return {
    id: 'feed',
    title: 'Input feed',
    question: 'Do the models receive their inputs?',
    findings: listDistinct(rows, 'model').flatMap((model) =>
      listFindings(
        model,
        rows.filter((row) => row.model === model),
        id,
        coverage.filter((row) => row.model === model),
      ),
    ),
    render: () => [
      renderTable({
        id,
        title: 'Inputs of imported models that are absent or implausible',
        rows,
        columns: [
          { label: 'Input', renderCell: ({ variable }) => formatName(variable) },
          { label: 'Model', isText: true, renderCell: ({ model }) => model },
          {
            label: 'Records with a value',
            renderCell: ({ measured, records }) => formatPatientFraction(measured / records, records),
          },
          {
            label: 'Records with an implausible value',
            renderCell: ({ implausible, records }) => formatPatientFraction(implausible / records, records),
          },
          { label: 'Records without a score', renderCell: ({ unscored }) => formatPatientCount(unscored) },
        ],
      }),
      renderScoreCoverage(results.getAnchorId('score-coverage'), coverage),
    ],
  };
};
