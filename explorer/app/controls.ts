import { type ComponentChild, h } from 'preact';

export interface Option<Value> {
  readonly label: string;
  readonly value: Value;
}

export const toOptions = (names: readonly string[]): Option<string>[] =>
  names.map((name) => ({ label: name, value: name }));

export const renderField = (label: string, control: ComponentChild): ComponentChild =>
  h('label', { class: 'field' }, h('span', null, label), control);

export function renderSelect<Value>(
  label: string,
  options: readonly Option<Value>[],
  value: Value,
  onChange: (value: Value) => void,
): ComponentChild {
  const selectedIndex = options.findIndex((option) => option.value === value);
  return renderField(
    label,
    h(
      'select',
      {
        'aria-label': label,
        value: selectedIndex,
        onChange: (event: Event) =>
          onChange(options[(event.target as HTMLSelectElement).selectedIndex].value),
      },
      options.map((option, index) => h('option', { value: index }, option.label)),
    ),
  );
}

/** `onChange` receives NaN for an empty field. The field keeps its own text, so that "1." or "1.0" can be typed. */
export function renderNumberInput(
  label: string,
  value: number,
  onChange: (value: number) => void,
): ComponentChild {
  const showValue = (input: HTMLInputElement | null): void => {
    if (input && !Object.is(input.valueAsNumber, value)) input.valueAsNumber = value;
  };
  const onInput = (event: Event): void => onChange((event.target as HTMLInputElement).valueAsNumber);
  return renderField(label, h('input', { type: 'number', step: 'any', ref: showValue, onInput }));
}

export const renderButton = (label: string, onClick: () => void, attributes: object = {}): ComponentChild =>
  h('button', { type: 'button', onClick, ...attributes }, label);

/** `markup` must come from the report's `html` template, which escapes every value. */
export const renderMarkup = (tag: 'div' | 'span', markup: string): ComponentChild =>
  h(tag, { dangerouslySetInnerHTML: { __html: markup } });

export const formatNumber = (value: number): string => String(Number(value.toPrecision(4)));
