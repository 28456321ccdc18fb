import type { z } from 'zod';

interface StudySections {
  readonly prediction?: unknown;
  readonly deployment?: unknown;
  readonly evaluation: { readonly confidence: number; readonly compare?: readonly unknown[] };
  readonly responsiveness?: { readonly suites?: readonly string[] };
  readonly models: readonly {
    readonly kind: string;
  }[];
}

/** Rejects options that require a `prediction` section without one, and those that would mislead with one. */
export function validateStudy(study: StudySections, context: z.RefinementCtx): void {
  const addIssue = (message: string, ...path: (string | number)[]): void =>
    context.addIssue({ code: 'custom', path, message });
  const remedy = 'Add a section such as `prediction: { every: 1h, horizon: 12h, silence: 4h }`';
  for (const [index, { kind }] of study.models.entries()) {
    if (!study.prediction && kind === 'score-log')
      addIssue(`A log is audited through the stay. ${remedy}`, 'models', index);
    if (study.prediction && (kind === 'scores' || kind === 'column'))
      addIssue(
        `\`${kind}\` has one score for each record. Give scores through the stay as a \`score-log\``,
        'models',
        index,
      );
  }
  if (!study.prediction && study.responsiveness?.suites?.includes('observed'))
    addIssue(`The \`observed\` suite follows scores through the stay. ${remedy}`, 'responsiveness', 'suites');
  if (study.prediction && study.evaluation.confidence !== 0.95)
    addIssue('Intervals through the stay are 95%. Remove it', 'evaluation', 'confidence');
  if (study.prediction && study.evaluation.compare?.length)
    addIssue(
      'Through the stay, each model is compared with NEWS2 and no other. Remove it',
      'evaluation',
      'compare',
    );
  if (study.prediction && study.deployment)
    addIssue(
      'The scenarios predict once for each record, so they cannot run under `prediction`. Give them a study of their own',
      'deployment',
    );
}
