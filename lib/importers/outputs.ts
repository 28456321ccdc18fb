// Extracts the score of the adverse event from a model's outputs.
import { InputError } from '../errors.ts';
import type { AuditOptions } from './importer.ts';

export interface OutputOptions extends Pick<AuditOptions, 'scale'> {
  readonly event_class?: string | number | boolean;
}

/** Python writes true as `True`, and a class that went through floating point as `1.0`. */
export function normalizeLabel(label: unknown): string {
  const text = String(label).toLowerCase();
  if (text === 'true' || text === 'false') return text === 'true' ? '1' : '0';
  return Number.isNaN(Number(text)) ? text : String(Number(text));
}

/** Returns the index of the adverse event in `classes`, which default to 0 and 1. */
export function getEventClassIndex(
  { event_class }: OutputOptions,
  eventLabel?: string,
  classes?: readonly string[],
): number {
  if (!classes && typeof event_class === 'number' && event_class > 1) return event_class;
  const labels = (classes ?? ['0', '1']).map(normalizeLabel);
  const isBinary = labels.length === 2 && labels.includes('0') && labels.includes('1');
  // If the cohort's file codes the event as 0, class 1 is ambiguous, so there is no default.
  const defaultBinaryLabel = normalizeLabel(eventLabel) === '0' ? undefined : '1';
  const classIndex = labels.indexOf(
    normalizeLabel(event_class ?? (isBinary ? defaultBinaryLabel : eventLabel)),
  );
  if (classIndex >= 0) return classIndex;
  throw new InputError(
    `Set \`event_class\` to the adverse event among the model's classes (${(classes ?? labels).join(', ')}).`,
  );
}

/** Whether class 1 is the event only by convention: the model's classes are 0 and 1, and the cohort's event is not 1. */
export const isEventClassAssumed = (
  { event_class }: OutputOptions,
  eventLabel?: string,
  classes: readonly string[] = ['0', '1'],
): boolean =>
  event_class === undefined &&
  eventLabel !== undefined &&
  !classes.map(normalizeLabel).includes(normalizeLabel(eventLabel));

const totalByScale = { probability: 1, percent: 100, logit: 0, points: 0 };

/** Reduces `outputCount` outputs per record to one score on `scale`. A single output belongs to class 1. */
export function extractEventScores(
  outputs: ArrayLike<number>,
  outputCount: number,
  eventClassIndex: number,
  scale: AuditOptions['scale'],
): Float64Array {
  if (eventClassIndex >= Math.max(outputCount, 2))
    throw new InputError(
      `\`event_class\` is class ${eventClassIndex}, but the model returns ${outputCount} outputs per record.`,
    );
  const expectedTotal = totalByScale[scale];
  if (outputCount === 1) {
    const scores = new Float64Array(outputs);
    return eventClassIndex === 1 ? scores : scores.map((score) => expectedTotal - score);
  }
  const scores = new Float64Array(outputs.length / outputCount);
  for (let rowIndex = 0, offset = 0; rowIndex < scores.length; rowIndex++, offset += outputCount) {
    scores[rowIndex] = outputs[offset + eventClassIndex];
    if (scale === 'logit')
      scores[rowIndex] -= computeOtherClassesLogSumExp(outputs, offset, outputCount, eventClassIndex);
    if (expectedTotal === 0) continue;
    let total = 0;
    for (let index = offset; index < offset + outputCount; index++) total += outputs[index];
    if (Math.abs(total / expectedTotal - 1) > 0.011) {
      throw new InputError(
        `The model's ${outputCount} outputs for a record do not add up to ${expectedTotal}, so they are not a ${scale} for each ` +
          'class. Set `scale: logit` if they come before a softmax, or choose another `output`.',
      );
    }
  }
  return scores;
}

/** Returns the log-sum-exp of the other classes' logits. Subtracting it from the event's logit gives the log odds. */
function computeOtherClassesLogSumExp(
  outputs: ArrayLike<number>,
  offset: number,
  outputCount: number,
  eventClassIndex: number,
): number {
  let maxLogit = Number.NEGATIVE_INFINITY;
  for (let index = 0; index < outputCount; index++)
    if (index !== eventClassIndex) maxLogit = Math.max(maxLogit, outputs[offset + index]);
  let sum = 0;
  for (let index = 0; index < outputCount; index++)
    if (index !== eventClassIndex) sum += Math.exp(outputs[offset + index] - maxLogit);
  return maxLogit + Math.log(sum);
}
