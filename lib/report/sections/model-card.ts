import { readTestMeasures } from '../../evaluation/report/measures.ts';
import { getMetricFormatter, getMetricLabel } from '../../evaluation/report/metrics.ts';
import { importedModelsTable } from '../../evaluation/tables.ts';
import type { Rule } from '../../policy/rules.ts';
import { formatHeading, formatMeasurement, formatPatientCount } from '../../rendering/format.ts';
import { type Content, html, renderDetails } from '../../rendering/html.ts';
import type { Measure } from '../../rendering/measure.ts';
import type { Results, Row } from '../../rendering/results.ts';
import { filterRows, type SectionLoader } from '../../rendering/section.ts';
import { formatSettings } from '../../rendering/settings.ts';
import { renderFields, renderTable } from '../../rendering/table.ts';
import type { ModelCardOptions } from '../../study/model-card-options.ts';
import { listContributions, readModelMeasures, readSubgroupMeasures } from '../contributions.ts';
import { describeCohort } from './cohort.ts';
import { describeException } from './policy.ts';

export const getModelCard = ({ study }: Results): ModelCardOptions =>
  (study.model_card ?? {}) as ModelCardOptions;

export const describeDecision = ({ decision }: ModelCardOptions): string | undefined =>
  decision &&
  `${formatHeading(decision.outcome)} by ${decision.approver} on ${decision.date}. ${decision.conditions ?? ''}`.trim();

/** Lists the fields that people complete, from the study or as a blank with a hint. */
function listCommitteeFields(results: Results, model: string): [string, Content][] {
  const { model: cardModel = model, ...statedFields } = getModelCard(results);
  const card = cardModel === model ? statedFields : {};
  const exceptions = ((results.study.policy ?? []) as Rule[]).flatMap(
    ({ exception, metric, model: ruleModel = model }, index) =>
      exception && ruleModel === model
        ? `Rule ${index + 1} (${getMetricLabel(metric)}): ${describeException(exception)}`
        : [],
  );
  const fields = [
    ['Intended use and users', card.purpose, 'Which decision it informs, for whom, and who acts on it'],
    ['Out-of-scope uses', card.out_of_scope, 'Patients and settings for which it must not be used'],
    [
      'Risks and mitigations',
      card.risks,
      'What a missed or a false alert leads to, and what guards against each',
    ],
    ['Owner', card.owner, 'Who is accountable for it'],
    [
      'Monitoring and updates',
      card.monitoring,
      'Who audits it again, how often, and when it is retrained or withdrawn',
    ],
    ['Next review', card.review_date, 'When the decision is reviewed'],
    ['Exceptions', exceptions.join(' ') || 'None', ''],
    ['Decision', describeDecision(card), 'Approved, approved with conditions or refused; by whom, and when'],
  ] as const;
  return fields.map(([label, value, hint]) => [
    label,
    value ?? html`<span class="blank">For the committee to complete. ${hint}.</span>`,
  ]);
}

/** The card's fields, the elements of CHAI's Applied Model Card 0.2, and the groups of HTI-1's source attributes. */
const FRAMEWORK_FIELDS = [
  ['Kind and settings; Alerts', 'ModelType, OutcomesAndOutputs', '1. Details and output'],
  [
    'Intended use and users',
    'IntendedUseAndWorkflow, PrimaryIntendedUsers, TargetedPatientPopulation',
    '2. Purpose',
  ],
  ['Out-of-scope uses', 'CautionedOutOfScopeSettings', '3. Cautioned out-of-scope use'],
  ['Risks and mitigations', 'KnownRisksAndLimitations', '3. Cautioned out-of-scope use'],
  ['Origin', 'DevelopmentDataCharacterization', '4. Development details and input features'],
  ['Local data', 'TestingDataDescription', '6. External validation process'],
  ['Usefulness', 'UsefulnessUsabilityEfficacy', '7. Quantitative measures; 8. Validity in local data'],
  ['Safety', 'SafetyReliability', '7. Quantitative measures'],
  ['Fairness', 'FairnessEquity', '7. Quantitative measures; 8. Fairness in local data'],
  [
    'Monitoring and updates; Next review',
    'OngoingMaintenance',
    '8. Ongoing maintenance; 9. Update and validation schedule',
  ],
];

const renderFrameworkTable = (results: Results): Content =>
  renderTable({
    id: results.getAnchorId('card-frameworks'),
    title: 'Where the fields belong in CHAI and HTI-1',
    caption:
      'The card gives evidence for these fields, and is not a complete disclosure. The developer must supply the rest, such as contacts, funding, and how fairness was ensured in development (HTI-1 group 5).',
    rows: FRAMEWORK_FIELDS,
    columns: ['This card', 'CHAI Applied Model Card', 'HTI-1 source attributes'].map((label, index) => ({
      label,
      isText: true,
      renderCell: (row: string[]) => row[index],
    })),
  });

function formatMeasures(measures: readonly Measure[], metrics: readonly string[]): string {
  const selectedMeasures = metrics.flatMap((metric) => filterRows(measures, { metric }));
  return (
    selectedMeasures
      .map(
        ({ metric, value, hidden, reason }) =>
          `${getMetricLabel(metric)}: ${hidden ?? getMetricFormatter(metric)(value)}${Number.isNaN(value) && reason ? ` (${reason.replace(/\.$/, '')})` : ''}`,
      )
      .join('. ') || 'Not assessed'
  );
}

function describeOrigin(
  { study }: Results,
  kind: string,
  imported?: Row<typeof importedModelsTable>,
): string {
  if (kind === 'score-log') return 'Known only by the scores in its log';
  if (!imported)
    return `Trained ${study.trained_on ? `on “${study.trained_on}”` : 'here'}, and judged on patients that it was not trained on`;
  const { scale, recalibrated, records_before_cutoff, reference_rows, largest_reference_gap } = imported;
  return [
    `Imported with scores as ${scale}, and ${recalibrated ? 'recalibrated here' : 'audited as deployed'}`,
    records_before_cutoff > 0 &&
      `${formatPatientCount(records_before_cutoff)} records were left out because it may have been trained on them`,
    reference_rows > 0
      ? `It reproduced ${formatPatientCount(reference_rows)} reference scores to within ${formatMeasurement(largest_reference_gap)}`
      : 'The import was not checked against reference scores',
  ]
    .filter(Boolean)
    .join('. ');
}

async function renderModelCard(
  results: Results,
  { name: model, ...settings }: Results['modelEntries'][number],
): Promise<Content> {
  const testMeasures = filterRows(await readTestMeasures(results), { model });
  const measures = filterRows(await readModelMeasures(results), { model });
  const metricFields = Map.groupBy(await listContributions('modelCardFields'), ({ label }) => label);
  const subgroupMeasures = filterRows(await readSubgroupMeasures(results), { model });
  const groupings = [...new Set(subgroupMeasures.map(({ grouping }) => grouping))];
  const [imported] = filterRows(await results.readTable(importedModelsTable), { model });
  return renderFields([
    ['Kind and settings', formatSettings(settings)],
    [
      'Origin',
      testMeasures.length > 0
        ? describeOrigin(results, settings.kind, imported)
        : 'It was not audited on these patients',
    ],
    ['Local data', await describeCohort(results)],
    ...metricFields.entries().map(
      ([label, fields]) =>
        [
          label,
          formatMeasures(
            measures,
            fields.flatMap(({ metrics }) => metrics),
          ),
        ] as const,
    ),
    [
      'Fairness',
      groupings.length > 0 ? `Measured by ${groupings.join(', ')}: see Subgroups` : 'Not assessed',
    ],
    ...listCommitteeFields(results, model),
  ]);
}

export const loadModelCardSection: SectionLoader = async (results) => {
  const cards: Content[] = [];
  for (const entry of results.modelEntries) {
    const card = await renderModelCard(results, entry);
    cards.push(
      cards.length === 0
        ? html`<h3>${entry.name}</h3>${card}`
        : renderDetails(`The card for ${entry.name}`, card),
    );
  }
  if (cards.length === 0) return undefined;
  return {
    id: 'model-card',
    title: 'Model card',
    question: 'What is on record about each model?',
    answer:
      'What the audit knows is filled in. The rest comes from the study, or is for people to judge. The card claims compliance with no standard.',
    render: () => [cards, renderFrameworkTable(results)],
  };
};
