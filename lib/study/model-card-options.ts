// The `model_card` section of a study: what people, and not the audit, know and decide.
import { z } from 'zod';

/** The brief shows these texts whole, and must fit on one page. */
const createText = (maxLength: number, description: string): z.ZodOptional<z.ZodString> =>
  z.string().min(1).max(maxLength).optional().describe(description);

export const modelCardOptions = z.strictObject({
  model: z.string().optional().describe('The model that the brief describes. Default: the first.'),
  purpose: createText(250, 'Which decision the model informs, for whom, and who acts on it.'),
  owner: createText(100, 'Who is accountable for the model.'),
  review_date: z.iso.date().optional().describe('When the decision is next reviewed, such as 2027-12-31.'),
  out_of_scope: createText(2000, 'Patients and settings for which it must not be used.'),
  risks: createText(2000, 'What a missed or a false alert leads to, and what guards against each.'),
  monitoring: createText(2000, 'Who audits it again, how often, and when it is retrained or withdrawn.'),
  admissions_per_day: z
    .number()
    .positive()
    .optional()
    .describe("Converts the alert rate to alerts a day. Default: from the cohort's dates."),
  decision: z
    .strictObject({
      outcome: z.enum(['approved', 'approved-with-conditions', 'refused']).describe('What was decided.'),
      approver: z.string().min(1).max(100).describe('Who decided.'),
      date: z.iso.date().describe('When.'),
      conditions: createText(250, 'The conditions, or the reason for a refusal.'),
    })
    .optional()
    .describe("The committee's decision. It does not change the audit's verdict."),
});
export type ModelCardOptions = z.output<typeof modelCardOptions>;
