import { formatCount, formatList } from '../../rendering/format.ts';
import { listDistinct, type SectionLoader } from '../../rendering/section.ts';
import { renderTable } from '../../rendering/table.ts';
import { missingTable } from '../../study/tables.ts';

const REASON_LABELS: Readonly<Record<string, string>> = {
  'bad-input': 'Its input was refused',
  error: 'It failed',
  blocked: 'It needs a step that gave no result',
};

export const loadMissingSection: SectionLoader = async (results) => {
  const rows = await results.readTable(missingTable);
  if (rows.length === 0) return undefined;
  const rootCauses = rows.filter(({ reason }) => reason !== 'blocked');
  const id = results.getAnchorId('missing-steps');
  return {
    id: 'missing',
    title: 'What is missing',
    question: 'What did not finish?',
    findings: [
      {
        tone: 'bad',
        weight: 3,
        text: `${formatCount(rows.length, 'step')} gave no result${
          rootCauses.length > 0
            ? `, starting with ${formatList(
                listDistinct(rootCauses, 'title').map((title) => `“${title}”`),
                2,
              )}`
            : ''
        }.`,
        evidenceId: id,
        action: 'Fix the errors that `crashcart run` printed, and run it again. Finished work is kept.',
      },
    ],
    render: () =>
      renderTable({
        id,
        title: 'Steps that gave no result',
        caption:
          'Whatever depends on these is absent from this report, and has not passed. The errors themselves stay in the workspace.',
        rows: [...rootCauses, ...rows.filter((row) => !rootCauses.includes(row))],
        columns: [
          { label: 'Step', renderCell: ({ title }) => title },
          { label: 'Model', isText: true, renderCell: ({ model }) => model },
          { label: 'Stage', isText: true, renderCell: ({ stage }) => stage },
          { label: 'Why', isText: true, renderCell: ({ reason }) => REASON_LABELS[reason] },
        ],
      }),
  };
};
