import type { ExecutionContext } from '../storage/execution-context.ts';
import type { ResultTable } from '../storage/tables.ts';

/** Each stage runs as a child workflow. A task may read the artifacts of its own stage and of earlier ones. */
export const stages = [
  'prepare',
  'train',
  'cases',
  'evaluate',
  'responsiveness',
  'retraining',
  'future-model',
  'concurrent',
] as const;
export type Stage = (typeof stages)[number];

/** An activity's named inputs, each with its cardinality: one artifact, an optional one, or a list. */
export type InputSpec = Readonly<Record<string, 'one' | 'optional' | 'many'>>;

/** The inputs that `Spec` declares. An `Item` is a node in the DAG, and a directory in a running activity. */
export type ActivityInputs<Spec extends InputSpec, Item> = {
  readonly [Name in keyof Spec]: { one: Item; optional: Item | undefined; many: readonly Item[] }[Spec[Name]];
};

/** The context of one attempt at one task, in a compute thread. */
export interface ActivityContext<Params = unknown, Spec extends InputSpec = InputSpec>
  extends Required<ExecutionContext> {
  /** JSON values and InputPaths. Their keys and key order are hashed into the task's key. */
  readonly params: Params;
  /** The directories of the input artifacts. */
  readonly inputs: ActivityInputs<Spec, string>;
  /** An empty directory, which becomes the artifact if `run` succeeds. */
  readonly outputDirectory: string;
}

/** A kind of durable work. Each node of the DAG is a call to one. */
export interface ActivityDefinition<Params = unknown, Spec extends InputSpec = InputSpec> {
  /** The activity's name in Temporal's UI. Part of every task's key. */
  readonly name: string;
  readonly stage: Stage;
  /** Part of every task's key. Raise it whenever the same inputs would give another output. */
  readonly version: number;
  /** The input names are part of every task's key. */
  readonly inputs: Spec;
  /** The result tables that it writes a part of. */
  readonly tables?: readonly ResultTable[];
  /** It can reject the user's input and trains nothing, so `crashcart check` runs it. */
  readonly validatesInput?: boolean;
  /** Its output says nothing about a model, although its stage evaluates models. */
  readonly isModelIndependent?: boolean;
  /** Whether the model-independent artifact in `directory` must be published even if no model was evaluated. */
  hasFindings?(directory: string): Promise<boolean>;
  /** Loads the inputs, calls `lib/`, and writes into `outputDirectory`. */
  run(context: ActivityContext<Params, Spec>): Promise<void>;
}

/** Declares an activity, as `defineActivity<Params>()({ … })`. The two calls let `inputs` be inferred. */
export const defineActivity =
  <Params = null>() =>
  <const Spec extends InputSpec>(
    activity: ActivityDefinition<Params, Spec>,
  ): ActivityDefinition<Params, Spec> =>
    activity;
