import { groups } from 'd3-array';
import type { AuditReport } from '../../../rendering/audit-report.ts';
import { type Results, readFromScopes, type Scope } from '../../../rendering/results.ts';
import type { Finding, SectionLoader } from '../../../rendering/section.ts';
import {
  type FeedFaultSummary,
  feedFields,
  type ModelChangeSummary,
} from '../../../rendering/summary-fields.ts';
import { renderTable } from '../../../rendering/table.ts';
import { feedFaultsTable, modelChangesTable } from '../tables.ts';

type Fault = Omit<FeedFaultSummary, keyof Scope> & { readonly fails: boolean };

/** Merges the rows that several models have for one fault. */
async function readFaults(results: Results): Promise<Fault[]> {
  const rowGroups = groups(
    await results.readTable(feedFaultsTable),
    ({ subject, model, variable, kind, week }) =>
      JSON.stringify([subject === 'score' && model, variable, kind, week]),
  );
  return rowGroups.map(([, rows]) => {
    const [{ subject, model, variable, kind, week, end_week, fails, description }] = rows;
    const effects = rows.flatMap((row) =>
      row.alert_effect ? `Model ${row.model} ${row.alert_effect}.` : [],
    );
    return {
      kind: kind as Fault['kind'],
      variable: variable || null,
      model: subject === 'score' ? model : null,
      week: week || null,
      end_week: end_week || null,
      fails,
      text: [subject === 'score' ? `Model ${model}: ${description}` : description, ...effects].join(' '),
    };
  });
}

const readModelChanges = async (results: Results): Promise<Omit<ModelChangeSummary, keyof Scope>[]> =>
  (await results.readTable(modelChangesTable)).map(({ model, week, description }) => ({
    model,
    week: week || null,
    text: `Model ${model} ${description}`,
  }));

const getSubjectName = ({ variable, model }: Fault): string =>
  variable ?? (model ? `the score of ${model}` : 'the number of admissions');

function createFaultFinding(fault: Fault, evidenceId: string): Finding {
  const finding = { weight: 1, text: fault.text, evidenceId };
  if (!fault.fails)
    return {
      ...finding,
      tone: 'doubtful',
      text: `${fault.text} The fault has ended, but can still affect the results.`,
    };
  return {
    ...finding,
    tone: 'bad',
    failsAudit: true,
    topic: getSubjectName(fault),
    headline: `the feed of ${getSubjectName(fault)} is faulty`,
    action:
      'Correct the data feed and audit again before you act on any other finding, because they all rest on the faulty data. If a change is intended, list it under `re_audit.accepted_changes`.',
  };
}

const loadFeedChecksSection: SectionLoader = async (results) => {
  const [faults, modelChanges] = [await readFaults(results), await readModelChanges(results)];
  if (faults.length + modelChanges.length === 0) return undefined;
  const [faultsId, changesId] = ['feed-faults', 'model-changes'].map((name) => results.getAnchorId(name));
  return {
    id: 'feed-checks',
    title: 'Feed faults and model changes',
    findings: [
      ...faults.map((fault) => createFaultFinding(fault, faultsId)),
      ...modelChanges.map(
        ({ text }): Finding => ({
          tone: 'bad',
          weight: 2,
          text,
          evidenceId: changesId,
          headline: 'a model has changed',
          action:
            "Ask the model's supplier what changed, and review the new version as you would a new model.",
        }),
      ),
    ],
    render: () => [
      renderTable({
        id: faultsId,
        title: 'Faults in the data feed',
        caption: 'These checks need no outcomes, so they include the newest admissions.',
        rows: faults,
        columns: [
          { label: 'Subject', renderCell: getSubjectName },
          { label: 'Began in the week of', isText: true, renderCell: ({ week }) => week ?? 'not known' },
          {
            label: 'Ended in the week of',
            isText: true,
            renderCell: ({ end_week }) => end_week ?? 'continues',
          },
          { label: 'Finding', isText: true, renderCell: ({ text }) => text },
        ],
      }),
      renderTable({
        id: changesId,
        title: 'Changes of a model',
        rows: modelChanges,
        columns: [
          { label: 'Model', renderCell: ({ model }) => model },
          { label: 'Finding', isText: true, renderCell: ({ text }) => text },
        ],
      }),
    ],
  };
};

export const report: AuditReport = {
  // A faulty feed invalidates the other results, so it precedes the policy.
  sections: [{ order: 15, load: loadFeedChecksSection }],
  summaryParts: [
    {
      order: 490,
      fields: feedFields,
      async read(scopes) {
        if (!scopes[0]?.manifest.asOf) return {};
        const faults = await readFromScopes(scopes, readFaults);
        return {
          feed_faults: faults.flatMap(({ fails, ...fault }) => (fails ? fault : [])),
          model_changes: await readFromScopes(scopes, readModelChanges),
        };
      },
    },
  ],
};
