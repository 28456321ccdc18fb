// A slider that shows one of several prerendered steps. The page's script only switches between them.
import { type Content, html } from './html.ts';

export interface SliderStep {
  /** Names the step for the slider's output and for screen readers. */
  readonly label: string;
  readonly content: Content;
  /** The step that the page shows at first, and without a script. */
  readonly isInitial?: boolean;
}

/** Returns null if there is nothing to choose between. */
export function renderSlider(id: string, label: string, steps: readonly SliderStep[]): Content {
  if (steps.length < 2) return null;
  const initialIndex = Math.max(
    0,
    steps.findIndex(({ isInitial }) => isInitial),
  );
  const initialLabel = steps[initialIndex].label;
  return html`<div class="slider" id="${id}"><label for="${id}-input">${label}</label>
    <input id="${id}-input" type="range" min="0" max="${steps.length - 1}" value="${initialIndex}" aria-valuetext="${initialLabel}" autocomplete="off">
    ${steps.map(
      (step, index) =>
        html`<div class="step" data-label="${step.label}"${index !== initialIndex && html` hidden`}><p><b>${step.label}</b></p>${step.content}</div>`,
    )}</div>`;
}
