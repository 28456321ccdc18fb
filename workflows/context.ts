// What the functions that build the DAG pass to each other.
import type { WindowSamplingOptions } from '../lib/audits/hourly/training-windows.ts';
import type { DagBuilder, DagNode } from '../lib/dag/builder.ts';
import type { ReAudit } from '../lib/study/load.ts';
import type { ModelOptions } from '../lib/study/model-options.ts';
import type { Study } from '../lib/study/schema.ts';

export interface DagContext {
  /** It labels every node with the cohort and the variant. */
  readonly dag: DagBuilder;
  readonly study: Study;
  readonly cohort: DagNode;
  readonly split: DagNode;
  /** If `cohort` holds windows, the stays from which they were sampled. */
  readonly stays?: Pick<DagContext, 'cohort' | 'split'>;
}

/** Returns how windows are sampled from stays, if the study has `prediction`. */
export function getWindowSampling({ prediction, seed }: Study): WindowSamplingOptions | undefined {
  return (
    prediction && { every: prediction.every, horizon: prediction.horizon, windows: prediction.windows, seed }
  );
}

/** One seeded training run of a model. An imported model has a single instance, numbered 0. */
export interface InstanceNodes {
  readonly labels: { readonly model: string; readonly instance: number };
  /** An artifact that `withPredictor` opens. */
  readonly predictor: DagNode;
  /** Replaces the cohort's split for an imported or frozen model. Only its test rows are scored. */
  readonly split?: DagNode;
}

export interface ModelNodes {
  readonly name: string;
  readonly options: ModelOptions;
  readonly instances: readonly InstanceNodes[];
  /** For a repaired model: the same model without the repair. */
  readonly baselineModel?: ModelNodes;
  /** For a repaired model: a predictor whose repair omitted one vital sign, to test generalization. */
  readonly probe?: DagNode;
}

export interface AuditContext extends DagContext {
  readonly models: readonly ModelNodes[];
  /** The cohort and split that trained the models. A re-audit has none. */
  readonly trainingData?: DagContext;
  /** The synthetic test cases, if the study has any. */
  readonly cases?: DagNode;
  readonly reAudit?: ReAudit;
}

/** What `workflows/<audit name>.ts` exports. */
export interface AuditWorkflow {
  /** Adds the audit's tasks, or none if it does not apply to the study. */
  defineDag(context: AuditContext): void;
}
