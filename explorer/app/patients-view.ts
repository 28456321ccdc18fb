// The list of patients or cases, beside the editor of the chosen one.
import { type ComponentChild, h } from 'preact';
import { useState } from 'preact/hooks';
import type { CaseItem, CaseQuery, Patient, ScopeInfo } from '../api.ts';
import { renderButton, renderField, renderSelect, toOptions } from './controls.ts';
import { PatientEditor } from './patient-editor.ts';
import { renderAnswer, useEndpoint } from './requests.ts';

interface PatientsProps {
  readonly scope: number;
  readonly info: ScopeInfo;
  readonly query: CaseQuery;
  onQuery(query: CaseQuery): void;
  onStartModel(model: string): void;
}

const FILTERS = [
  { label: 'All test patients', value: 'all' },
  { label: 'Missed events', value: 'missed' },
  { label: 'False alerts', value: 'false-alerts' },
  { label: 'All alerts', value: 'alerts' },
] as const;

const createEmptyPatient = ({ variables }: ScopeInfo): Patient => ({
  title: 'A new patient',
  cleaned: variables.map(() => ({ hours: [], values: [] })),
});

function describeQuery({ kind, model, grouping, subgroup }: CaseQuery): string | undefined {
  if (kind === 'patients') return grouping && `Only ${grouping}: ${subgroup}.`;
  return `${kind === 'search' ? "The search's worst cases" : 'Test cases'} for ${model}, lowest risk first.`;
}

export function PatientsView({ scope, info, query, onQuery, onStartModel }: PatientsProps): ComponentChild {
  const list = useEndpoint('listCases', info.hasCohort ? { scope, query } : undefined, [query, info]);
  const [choice, setChoice] = useState<{ item: CaseItem; query: CaseQuery }>();
  // A list that a finding leads to opens its first case.
  const isChoiceCurrent =
    choice && (choice.query === query || (query.kind === 'patients' && !query.grouping));
  const [emptyItem] = useState<CaseItem>({ title: '', detail: '', patient: createEmptyPatient(info) });
  const item = isChoiceCurrent
    ? choice.item
    : (list.result?.items[0] ?? (list.isStale ? undefined : emptyItem));
  const loaded = useEndpoint('getPatient', item?.id === undefined ? undefined : { scope, id: item.id }, [
    item?.id,
  ]);
  const queryText = describeQuery(query);
  const renderEditor = (patient: Patient): ComponentChild =>
    h(PatientEditor, { key: patient, scope, info, patient, onStartModel });
  const renderItem = (listItem: CaseItem): ComponentChild =>
    h(
      'li',
      null,
      h(
        'button',
        {
          type: 'button',
          'aria-current': listItem === item || (!!listItem.id && listItem.id === item?.id),
          onClick: () => setChoice({ item: listItem, query }),
        },
        listItem.title,
        h('small', null, listItem.detail),
      ),
    );
  const filters = queryText
    ? [
        h('p', null, queryText),
        renderButton('Back to all patients', () => onQuery({ kind: 'patients', model: query.model })),
      ]
    : [
        renderSelect('Listed by', toOptions(info.models.map(({ name }) => name)), query.model, (model) =>
          onQuery({ ...query, model }),
        ),
        renderSelect('Show', FILTERS, query.filter ?? 'all', (filter) => onQuery({ ...query, filter })),
        renderField(
          'Record id',
          h('input', {
            type: 'search',
            value: query.text ?? '',
            onInput: (event: Event) => onQuery({ ...query, text: (event.target as HTMLInputElement).value }),
          }),
        ),
      ];
  return h(
    'div',
    { class: 'patients' },
    h(
      'section',
      { class: 'picker', 'aria-label': 'Choose a patient' },
      renderButton('Type a patient in', () =>
        setChoice({ item: { ...emptyItem, patient: createEmptyPatient(info) }, query }),
      ),
      info.hasCohort ? filters : h('p', { class: 'note' }, 'These results hold no patient records.'),
      renderAnswer(list, ({ total, items }) => [
        h('p', null, `${items.length} of ${total}`),
        items.length > 0 && h('ul', null, items.map(renderItem)),
      ]),
    ),
    item && (item.patient ? renderEditor(item.patient) : renderAnswer(loaded, renderEditor)),
  );
}
