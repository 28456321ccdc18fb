// The brief: one printed page from which a committee can decide.
import { cohortNotes, cohortPeriod } from '../cohort/tables.ts';
import { formatList } from '../rendering/format.ts';
import { type Content, html, renderBadge } from '../rendering/html.ts';
import type { Results } from '../rendering/results.ts';
import type { BriefAnswers, Section } from '../rendering/section.ts';
import { renderFields } from '../rendering/table.ts';
import { describeCohort } from './sections/cohort.ts';
import { describeDecision, getModelCard } from './sections/model-card.ts';

/** Each question, and its answer if no section gives one. */
const QUESTIONS: Readonly<Record<keyof BriefAnswers, readonly [question: string, fallback: string]>> = {
  alerts: ['What do its alerts catch?', 'This was not measured.'],
  workload: ['How many alerts?', 'This was not measured.'],
  deterioration: ['Does it notice a deteriorating patient?', 'This was not tested.'],
  fairness: ['Who is served worse?', 'No groups of patients were compared.'],
};

const MAX_NAME_LENGTH = 60;

const monthFormat = new Intl.DateTimeFormat('en-GB', { month: 'long', year: 'numeric', timeZone: 'UTC' });

/** Gives months only, since the first and the last admission are each one patient's. */
async function describePeriod(results: Results): Promise<string> {
  const [period] = await results.readTable(cohortPeriod);
  if (!period) return 'The data have no dates.';
  const months = [period.first_admitted, period.last_admitted].map((time) =>
    monthFormat.format(new Date(time)),
  );
  const isApproximate = (await results.readTable(cohortNotes, "topic = 'time-order'")).length > 0;
  const dates = isApproximate ? months.map((month) => month.replace(/\D+/, '')) : months;
  return `Admitted ${isApproximate ? 'about ' : ''}${[...new Set(dates)].join(' to ')}.`;
}

const renderBlank = (hint: string): Content => html`<span class="blank">${hint}</span>`;

export interface Brief {
  /** What was audited, and the answers to `QUESTIONS`. */
  readonly description: Content;
  readonly decision: Content;
}

/** `sections` are those of `results`. `scopeName` is empty unless the study has a matrix. */
export async function createBrief(
  results: Results,
  sections: readonly Section[],
  scopeName: string,
): Promise<Brief> {
  const card = getModelCard(results);
  const modelNames = results.modelEntries.map(({ name }) => name);
  const model = card.model ?? modelNames.at(0);
  const otherNames = modelNames.filter((name) => name !== model);
  const otherList = formatList(otherNames, 3);
  const answers: BriefAnswers = Object.assign(
    {},
    ...sections.map((section) => model && section.describeModel?.(model)),
  );
  const facts = renderFields([
    [
      'Model',
      [
        model ? html`<b>${model}</b>` : 'Only simulated models',
        scopeName && ` (${scopeName})`,
        otherNames.length > 0 &&
          `. The verdict and the findings also cover ${otherList.length > 2 * MAX_NAME_LENGTH ? 'the other models' : otherList}.`,
      ],
    ],
    ['Purpose', card.purpose ?? renderBlank('Not stated')],
    ['Patients', `${await describeCohort(results)}. ${await describePeriod(results)}`],
  ]);
  const answerFields = Object.entries(QUESTIONS).map(([key, [question, fallback]]): [string, Content] => {
    const { text, grade } = answers[key as keyof BriefAnswers] ?? { text: fallback };
    return [question, [grade && [renderBadge(...grade), ' '], text]];
  });
  return {
    description: [facts, model && html`<div class="answers">${renderFields(answerFields)}</div>`],
    decision: renderFields([
      [
        'Decision',
        describeDecision(card) ?? renderBlank('Approve, approve with conditions, or refuse. Name and date:'),
      ],
      [
        'Owner and next review',
        card.owner || card.review_date
          ? `${card.owner ?? 'No owner is named'}. ${card.review_date ? `Review by ${card.review_date}` : 'No review is set'}.`
          : renderBlank('Not stated'),
      ],
    ]),
  };
}
