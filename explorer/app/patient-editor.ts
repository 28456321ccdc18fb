// One patient's editable values, under every model's risk and alert.
import { type ComponentChild, type ComponentChildren, h } from 'preact';
import { useState } from 'preact/hooks';
import type { ModelScore, Patient, Readings, ScopeInfo, Score, VariableInfo } from '../api.ts';
import { formatNumber, renderButton, renderNumberInput, renderSelect } from './controls.ts';
import { CurveEditor } from './curve-editor.ts';
import { useEndpoint } from './requests.ts';

interface EditorProps {
  readonly scope: number;
  readonly info: ScopeInfo;
  readonly patient: Patient;
  onStartModel(model: string): void;
}

const formatRisk = (value: number, { inPoints }: Score): string =>
  inPoints ? `${formatNumber(value)} points` : `${(100 * value).toFixed(1)}%`;

const renderScore = (score: Score): ComponentChildren => [
  h('span', { class: `badge ${score.alert ? 'bad' : 'neutral'}` }, score.alert ? 'Alert' : 'No alert'),
  ' ',
  h('data', { value: String(score.risk) }, formatRisk(score.risk, score)),
  h(
    'small',
    null,
    score.priority !== score.risk && `priority ${formatRisk(score.priority, score)}, `,
    `threshold ${formatRisk(score.threshold, score)}`,
  ),
];

function renderScoreTable(
  scores: readonly ModelScore[],
  originalScores: readonly ModelScore[] | undefined,
  { info, onStartModel }: EditorProps,
): ComponentChild {
  const hasRepair = scores.some(({ unrepaired }) => unrepaired);
  const headings = [
    'Model',
    'Risk',
    hasRepair && 'Without its repair',
    originalScores && 'Before your changes',
  ].filter(Boolean);
  const renderRow = ({ model, score, unrepaired, reason }: ModelScore, index: number): ComponentChild => {
    const originalScore = originalScores?.[index]?.score;
    const startButton =
      info.models[index].state === 'not-started' &&
      renderButton('Start', () => onStartModel(model), { 'aria-label': `Start ${model}` });
    return h(
      'tr',
      null,
      h('th', { scope: 'row' }, model),
      h('td', null, score && renderScore(score), reason && h('small', null, reason), startButton),
      hasRepair && h('td', null, unrepaired && renderScore(unrepaired)),
      originalScores && h('td', null, originalScore && renderScore(originalScore)),
    );
  };
  return h(
    'table',
    null,
    h(
      'thead',
      null,
      h(
        'tr',
        null,
        headings.map((heading) => h('th', { scope: 'col' }, heading)),
      ),
    ),
    h('tbody', null, scores.map(renderRow)),
  );
}

function renderStaticField(
  { levels }: VariableInfo,
  label: string,
  { values: [value] }: Readings,
  onChange: (readings: Readings) => void,
): ComponentChild {
  const setValue = (newValue: number | undefined): void =>
    onChange(
      newValue === undefined || Number.isNaN(newValue)
        ? { hours: [], values: [] }
        : { hours: [0], values: [newValue] },
    );
  return levels
    ? renderSelect<number | undefined>(
        label,
        [{ label: '(missing)', value: undefined }, ...levels],
        value,
        setValue,
      )
    : renderNumberInput(label, value ?? Number.NaN, setValue);
}

export function PatientEditor(props: EditorProps): ComponentChild {
  const { scope, info, patient } = props;
  const originals = patient.raw ?? patient.cleaned;
  const lastReadingHour = Math.max(...originals.map(({ hours }) => hours.at(-1) ?? 0));
  const lastHour = info.isHourly ? Math.max(info.windowHours, Math.ceil(lastReadingHour)) : info.windowHours;
  const [edits, setEdits] = useState<Record<number, Readings>>({});
  const [showsAll, setShowsAll] = useState(false);
  const [hour, setHour] = useState(lastHour);
  const request = { scope, patient, hour: info.isHourly && hour >= 0 ? hour : undefined };
  const answer = useEndpoint('scorePatient', { ...request, edits }, [info, edits, hour]);
  const isEdited = Object.keys(edits).length > 0;
  const originalAnswer = useEndpoint('scorePatient', { ...request, edits: {} }, [info, hour]);
  const fields = info.variables.flatMap((variable, index) => {
    const label = variable.unit ? `${variable.label} (${variable.unit})` : variable.label;
    const onChange = (readings: Readings): void =>
      setEdits((previous) => ({ ...previous, [index]: readings }));
    return variable.isInput || showsAll
      ? {
          variable,
          label,
          onChange,
          key: index,
          original: originals[index],
          readings: edits[index] ?? originals[index],
        }
      : [];
  });
  return h(
    'section',
    { 'aria-label': 'Patient' },
    h(
      'div',
      { class: 'scores' },
      h(
        'div',
        { class: 'bar' },
        h('h2', null, patient.title),
        renderButton('Undo changes', () => setEdits({}), { disabled: !isEdited }),
      ),
      h(
        'div',
        {
          role: 'region',
          'aria-label': 'Risks',
          tabindex: 0,
          'aria-live': 'polite',
          'aria-busy': answer.isStale,
        },
        answer.error ??
          (answer.result &&
            renderScoreTable(answer.result, isEdited ? originalAnswer.result : undefined, props)),
      ),
    ),
    h(
      'div',
      { class: 'controls' },
      info.isHourly && renderNumberInput('Score at hour', hour, setHour),
      fields
        .filter(({ variable }) => !variable.isChannel)
        .map(({ variable, label, readings, onChange }) =>
          renderStaticField(variable, label, readings, onChange),
        ),
    ),
    info.windowHours > 0 &&
      h(
        'p',
        { class: 'note' },
        'Drag across a curve to redraw it. With the keyboard, ← and → choose a reading, and ↑, ↓, Page Up and Page Down change it. Shaded values are critical.',
      ),
    h(
      'div',
      { class: 'curves' },
      fields
        .filter(({ variable }) => variable.isChannel)
        .sort((a, b) => b.variable.zones.length - a.variable.zones.length)
        .map((field) => h(CurveEditor, { ...field, lastHour })),
    ),
    info.variables.some(({ isInput }) => !isInput) &&
      renderButton(showsAll ? 'Hide the other variables' : 'Show the other variables', () =>
        setShowsAll(!showsAll),
      ),
  );
}
