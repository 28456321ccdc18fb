import { z } from 'zod';
import type { DeclaredInput } from '../cohort/declared-inputs.ts';
import type { RecordBatch, RecordSchema } from '../cohort/records.ts';
import { plainFileOptions } from '../io/options.ts';
import type { Predictor } from '../learners/predictor.ts';
import type { RegistryEntry } from '../registry.ts';
import type { ExecutionContext } from '../storage/execution-context.ts';
import { inputPathSchema, tablePathSchema } from '../storage/input-path.ts';

/** The keys that every imported model has in a study. */
export const auditOptions = z.strictObject({
  threshold: z
    .number({ error: '`threshold` is required: the value at which the deployed model alerts.' })
    .describe(
      'The model alerts at or above this value: a percentage if `scale` is `percent`, points if it is `points`, and otherwise a probability.',
    ),
  scale: z
    .enum(['probability', 'percent', 'logit', 'points'])
    .default('probability')
    .describe("The scale of the model's output. `points` is any score that is not a probability."),
  independent: z
    .boolean()
    .default(false)
    .describe("Declares that none of the cohort's rows was used to build the model."),
  trained_until: z.iso
    .date()
    .optional()
    .describe(
      "The last date of the model's training data. Only records admitted on a later day are evaluated.",
    ),
  trained_on_split: inputPathSchema
    .optional()
    .describe(
      'The file from `crashcart split` on whose training and validation rows the model was built. Only its test rows are evaluated.',
    ),
  recalibrate: z
    .boolean()
    .default(false)
    .describe('Refits the intercept and slope on the validation split. The same records alert.'),
  clean: z
    .boolean()
    .optional()
    .describe(
      "Whether the model receives values after the cohort's range cleaning. Set it only if the deployed system cleans them in the same way. Default: false.",
    ),
  unmeasured: z
    .array(z.string())
    .optional()
    .describe(
      'Inputs for which the deployed model never receives a value. Any other input without a value in any record is an error.',
    ),
  reference: z
    .strictObject({
      path: tablePathSchema.describe(
        "A file with the original model's scores, and either its input columns or record ids.",
      ),
      score: z.string().default('score').describe('The column of scores, on the scale of `threshold`.'),
      id: z.string().optional().describe('The column of record ids, to take the inputs from the cohort.'),
      tolerance: z
        .number()
        .positive()
        .default(1e-4)
        .describe('The maximum absolute difference allowed on any row.'),
      ...plainFileOptions,
    })
    .optional()
    .describe('Reference scores from the original model. The import is rejected unless it reproduces them.'),
});
export type AuditOptions = z.output<typeof auditOptions>;

/** Checks the constraints that involve more than one key of an imported model. */
export function checkAuditOptions(
  { independent, trained_until, trained_on_split, threshold, scale }: AuditOptions,
  context: z.RefinementCtx,
): void {
  const addIssue = (key: string, message: string): void =>
    context.addIssue({ code: 'custom', path: [key], message });
  if (independent && trained_on_split)
    addIssue('independent', '`independent: true` contradicts `trained_on_split`. Remove one');
  if (!independent && trained_until === undefined && !trained_on_split) {
    addIssue(
      'independent',
      'Either `independent: true` or `trained_until` is required, to exclude training rows from evaluation; or `trained_on_split`, for a model that was built on this cohort',
    );
  }
  const maxThreshold = scale === 'percent' ? 100 : 1;
  // `scale` is optional for a `score-log`.
  if (scale && scale !== 'points' && !(threshold >= 0 && threshold <= maxThreshold))
    addIssue(
      'threshold',
      `With \`scale: ${scale}\`, \`threshold\` must be a risk from 0 to ${maxThreshold}. Change \`threshold\` or \`scale\``,
    );
}

/** Selects the class whose output is the risk. */
export const eventClassOption = z
  .union([z.string(), z.number(), z.boolean()])
  .optional()
  .describe(
    "The class that is the adverse event: its label, or its zero-based index if the model has no labels. Default: class 1 if the classes are 0 and 1, otherwise the class labelled like the cohort's `outcome.event`. Required if the classes are 0 and 1 and the cohort codes the event as 0.",
  );

/** What an importer needs to know about the cohort. */
export interface ImportContext extends Pick<ExecutionContext, 'signal'> {
  /** The variables of the records that will be scored, usually `cohort.layout`. */
  readonly layout: RecordSchema;
  /** The value that denotes the adverse event in the cohort's file. It sets the default `event_class`. */
  readonly eventLabel?: string;
}

/** A model's raw output, before `scale` and `threshold` are applied. */
export interface Scorer
  extends Pick<Predictor, 'inputs' | 'internals' | 'fixedCases' | 'hasRecordedScores' | 'close'> {
  /** Returns one score per record, which increases with the risk of the adverse event. */
  score(batch: RecordBatch): Promise<Float64Array>;
  /** For a score that is defined without some of its parameters: lists those that `measuredAttributes` do not provide. */
  listUnmeasuredParameters?(measuredAttributes: readonly string[]): string[];
  /** Throws if the model's file shows that it was trained on the columns of `batch` in another order. */
  checkColumnOrder?(batch: RecordBatch): void;
  /** Throws if the model's other outputs for `batch`, such as its labels, contradict how its scores are read. */
  checkOutputs?(batch: RecordBatch): Promise<void>;
  /** True if neither the study nor the model's labels say which class is the adverse event. */
  readonly isEventClassAssumed?: boolean;
}

/** A kind of model that crashcart audits but does not train. Import heavy dependencies lazily, in `open`. */
export interface Importer<Options extends z.ZodObject = z.ZodObject> extends RegistryEntry {
  /** The keys of a study's `models` entry, except `kind` and `name`. They extend `auditOptions`. */
  readonly options: Options;
  /** True if the model can change while the study and its files do not. */
  readonly isVolatile?: boolean;
  /** Its models have gradients and activations. */
  readonly isNetwork?: true;
  /** Its scores are computed elsewhere, so it can score only the records that `crashcart cases` exported. */
  readonly scoresOffline?: true;
  /** Lists the files that the model's file references, such as external weights. */
  listFiles?(options: z.output<Options>): Promise<string[]>;
  /** Lists the types and categories of the model's inputs, before the cohort is read. `features` are its default columns. */
  declareInputs?(options: z.output<Options>, features: readonly string[]): Promise<DeclaredInput[]>;
  open(options: z.output<Options>, context: ImportContext): Promise<Scorer>;
}

export const defineImporter = <Options extends z.ZodObject>(importer: Importer<Options>): Importer<Options> =>
  importer;
