// One channel's readings over time, which can be dragged, changed by keyboard, or set from a form.
import { type ComponentChild, h } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Readings, VariableInfo } from '../api.ts';
import { formatNumber, renderButton, renderNumberInput, renderSelect } from './controls.ts';

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [440, 150, 44, 12, 8, 22];

interface CurveProps {
  readonly variable: VariableInfo;
  readonly label: string;
  /** The readings before any edit, which fix the axis so that it stays still during a drag. */
  readonly original: Readings;
  readonly readings: Readings;
  readonly lastHour: number;
  onChange(readings: Readings): void;
}

/** Sets every reading from `startHour` to `endHour` to `value`, and adds one at each whole hour that has none near it. */
function setReadings(
  { hours, values }: Readings,
  startHour: number,
  endHour: number,
  value: number,
): Readings {
  const points = hours.map((hour, index) => [
    hour,
    hour >= startHour && hour <= endHour ? value : values[index],
  ]);
  for (let hour = Math.ceil(startHour); hour <= endHour; hour++)
    if (!hours.some((other) => Math.abs(other - hour) < 0.5 && other >= startHour && other <= endHour))
      points.push([hour, value]);
  points.sort(([a], [b]) => a - b);
  return { hours: points.map(([hour]) => hour), values: points.map(([, pointValue]) => pointValue) };
}

/** Maps values to heights. A category's height is its index in `levels`. */
function createValueAxis({ levels, domain = [], validRange = [0, 100] }: VariableInfo, { values }: Readings) {
  const [min, max] = [Math.min(...domain, ...values), Math.max(...domain, ...values)];
  const padding = domain.length > 0 ? 0 : (max - min || Math.abs(max) || 1) / 2;
  const [low, high] = levels
    ? [0, Math.max(1, levels.length - 1)]
    : min <= max
      ? [min - padding, max + padding]
      : validRange;
  const step = levels ? 1 : 10 ** Math.floor(Math.log10((high - low) / 20));
  return {
    low,
    high,
    step,
    toHeight: (value: number): number => levels?.findIndex((level) => level.value === value) ?? value,
    toValue: (height: number): number =>
      levels
        ? levels[Math.max(0, Math.min(levels.length - 1, Math.round(height)))].value
        : Number((Math.round(height / step) * step).toPrecision(10)),
    format: (value: number): string =>
      levels?.find((level) => level.value === value)?.label ?? formatNumber(value),
  };
}

export function CurveEditor({
  variable,
  label,
  original,
  readings,
  lastHour,
  onChange,
}: CurveProps): ComponentChild {
  const { hours, values } = readings;
  const axis = createValueAxis(variable, original);
  const [selection, setSelection] = useState(Number.POSITIVE_INFINITY);
  const [form, setForm] = useState({
    hour: Math.max(0, lastHour - 6),
    value: variable.levels?.[0].value ?? Number.NaN,
  });
  const drag = useRef<{ hour: number; readings: Readings }>(undefined);
  const selectedIndex = Math.min(selection, hours.length - 1);
  const toX = (hour: number): number => LEFT + (hour / lastHour) * (WIDTH - LEFT - RIGHT);
  const toY = (height: number): number =>
    HEIGHT -
    BOTTOM -
    Math.max(0, Math.min(1, (height - axis.low) / (axis.high - axis.low))) * (HEIGHT - TOP - BOTTOM);
  const listPoints = (series: Readings): number[][] =>
    series.hours.flatMap((hour, index) =>
      hour <= lastHour ? [[toX(hour), toY(axis.toHeight(series.values[index]))]] : [],
    );

  function paintReadings(event: PointerEvent): void {
    const svg = event.currentTarget as SVGSVGElement;
    if (event.type === 'pointerdown') svg.setPointerCapture(event.pointerId);
    else if (!svg.hasPointerCapture(event.pointerId)) return;
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(
      svg.getScreenCTM()?.inverse(),
    );
    const hour = Math.max(0, Math.min(1, (x - LEFT) / (WIDTH - LEFT - RIGHT))) * lastHour;
    const fraction = Math.max(0, Math.min(1, (HEIGHT - BOTTOM - y) / (HEIGHT - TOP - BOTTOM)));
    const previous = (event.type === 'pointermove' && drag.current) || { hour, readings };
    const [startHour, endHour] = [
      Math.max(0, Math.min(hour, previous.hour) - 0.5),
      Math.min(lastHour, Math.max(hour, previous.hour) + 0.5),
    ];
    drag.current = {
      hour,
      readings: setReadings(
        previous.readings,
        startHour,
        endHour,
        axis.toValue(axis.low + fraction * (axis.high - axis.low)),
      ),
    };
    onChange(drag.current.readings);
  }

  function handleKey(event: KeyboardEvent): void {
    const indexChange = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const stepCount = { ArrowUp: 1, ArrowDown: -1, PageUp: 10, PageDown: -10 }[event.key];
    if (hours.length === 0 || !(indexChange || stepCount)) return;
    event.preventDefault();
    if (indexChange) setSelection(Math.max(0, selectedIndex + indexChange));
    if (stepCount)
      onChange({
        hours,
        values: values.with(
          selectedIndex,
          axis.toValue(axis.toHeight(values[selectedIndex]) + stepCount * axis.step),
        ),
      });
  }

  const selectedText =
    selectedIndex < 0
      ? 'No readings'
      : `${axis.format(values[selectedIndex])} at hour ${formatNumber(hours[selectedIndex])}`;
  const renderTick = (x: number, y: number, text: string, anchor: string): ComponentChild =>
    h('text', { x, y, 'text-anchor': anchor }, text);
  const chart = h(
    'svg',
    {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: 'slider',
      tabindex: 0,
      'aria-label': `${label} over time`,
      'aria-valuemin': axis.low,
      'aria-valuemax': axis.high,
      'aria-valuenow': selectedIndex < 0 ? axis.low : axis.toHeight(values[selectedIndex]),
      'aria-valuetext': selectedText,
      onPointerDown: paintReadings,
      onPointerMove: paintReadings,
      onKeyDown: handleKey,
    },
    h('rect', {
      class: 'frame',
      x: LEFT,
      y: TOP,
      width: WIDTH - LEFT - RIGHT,
      height: HEIGHT - TOP - BOTTOM,
    }),
    variable.zones.map(([low, high]) =>
      h('rect', {
        class: 'zone',
        x: LEFT,
        y: toY(high),
        width: WIDTH - LEFT - RIGHT,
        height: toY(low) - toY(high),
      }),
    ),
    [axis.low, (axis.low + axis.high) / 2, axis.high].map((height) => {
      const value = axis.toValue(height);
      return renderTick(LEFT - 4, toY(axis.toHeight(value)) + 4, axis.format(value).slice(0, 6), 'end');
    }),
    [0, lastHour / 2, lastHour].map((hour, index) =>
      renderTick(toX(hour), HEIGHT - 6, `${formatNumber(hour)} h`, ['start', 'middle', 'end'][index]),
    ),
    readings !== original && h('polyline', { class: 'original', points: listPoints(original).join(' ') }),
    h('polyline', { points: listPoints(readings).join(' ') }),
    listPoints(readings).map(([cx, cy], index) =>
      h('circle', { cx, cy, r: 2.2, class: index === selectedIndex ? 'selected' : undefined }),
    ),
  );
  const setFormValue = (value: number): void => setForm({ ...form, value });
  const applyForm = (event: Event): void => {
    event.preventDefault();
    if (form.hour >= 0 && !Number.isNaN(form.value))
      onChange(setReadings(readings, form.hour, lastHour, form.value));
  };
  return h(
    'fieldset',
    { class: 'curve' },
    h('legend', null, label, h('small', null, selectedText)),
    chart,
    h(
      'form',
      { class: 'controls', onSubmit: applyForm },
      renderNumberInput('From hour', form.hour, (hour) => setForm({ ...form, hour })),
      variable.levels
        ? renderSelect('Value', variable.levels, form.value, setFormValue)
        : renderNumberInput('Value', form.value, setFormValue),
      h('button', { type: 'submit' }, 'Set'),
      renderButton('Clear', () => onChange({ hours: [], values: [] })),
    ),
  );
}
