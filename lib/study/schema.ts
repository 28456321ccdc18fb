import { z } from 'zod';
import { type AuditOptions, audits } from '../audits/index.ts';
import { getCohortSchema } from '../data-sources/index.ts';
import { validateModelReference } from '../learners/model-options.ts';
import { getPolicySchema, validateRuleModels } from '../policy/rules.ts';
import { memoizeUntilRegistration } from '../registry.ts';
import { modelCardOptions } from './model-card-options.ts';
import { getModelName, getModelSchema } from './model-options.ts';
import { reAuditOptions } from './re-audit-options.ts';

/** One cohort, one seed and one value for each setting. A study file with a `matrix` gives several. */
export const getStudySchema = memoizeUntilRegistration(() =>
  z
    .strictObject({
      name: z.string().min(1).max(200).describe('Names the report and the default results directory.'),
      seed: z.int32().default(1).describe('Every random draw derives from it.'),
      protocol: z
        .enum(['default', 'paper'])
        .default('default')
        .describe('`paper` sets each method as it was published; `default` takes the sounder choices.'),
      cohort: getCohortSchema().describe('The patients.'),
      instances: z
        .int()
        .min(1)
        .max(100)
        .default(3)
        .describe('How many times each model is trained, each with its own seed.'),
      models: z
        .array(getModelSchema())
        .max(200)
        .default([])
        .describe('The models to train or import, and audit.'),
      ...(Object.assign({}, ...audits.list().map(({ options }) => options.shape)) as AuditOptions),
      re_audit: reAuditOptions
        .prefault({})
        .describe('How `run --as-of` and schedules audit the frozen models.'),
      model_card: modelCardOptions
        .optional()
        .describe("The model's purpose, owner and approval, for the report."),
      policy: getPolicySchema().default([]).describe('Limits that decide whether the audit passes.'),
    })
    .superRefine((study, context) => {
      const modelNames = study.models.map(getModelName);
      validateRuleModels(study.policy, modelNames, context);
      validateModelReference(study.model_card?.model, modelNames, ['model_card', 'model'], context);
      for (const audit of audits.list()) audit.validateStudy?.(study as never, context);
      const duplicateIndex = modelNames.findIndex((name, index) => modelNames.indexOf(name) < index);
      if (duplicateIndex < 0) return;
      const message = `Two models are called "${modelNames[duplicateIndex]}". Give one of them another \`name\``;
      context.addIssue({ code: 'custom', path: ['models', duplicateIndex], message });
    }),
);

export type Study = z.output<ReturnType<typeof getStudySchema>> & {
  /** Under `transfer`, the cohort's index in the matrix, so that generated cohorts share no patients. */
  readonly draw?: number;
};

export const getCohortName = ({ name, format }: Study['cohort']): string => name ?? format;
