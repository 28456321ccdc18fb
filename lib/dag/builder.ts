import { z } from 'zod';
import { listPluginEntries, type RegistryEntry } from '../registry.ts';
import { type ActivityDefinition, type ActivityInputs, type InputSpec, stages } from './activity.ts';

export type Labels = Readonly<Record<string, string | number>>;

export interface ActivityCall<Params = unknown, Spec extends InputSpec = InputSpec> {
  /** What progress and `check` show, such as "train lstm 2". It is not part of the key. */
  readonly title: string;
  readonly params: Params;
  readonly inputs: ActivityInputs<Spec, DagNode>;
  /** The registry entries that it runs. Their versions are part of the key. */
  readonly entries?: readonly RegistryEntry[];
  /** Values for the label columns of the activity's tables. They are not part of the key. */
  readonly labels?: Labels;
  /** Estimated seconds on a cohort of 10,000 records, for scheduling and the remaining time. Default: 1. */
  readonly cost?: number;
  /** Lists the files that it reads. Default: all files under the InputPaths in `params`. */
  readonly listFiles?: () => Promise<readonly string[]>;
  /** It calls a model that can change with identical inputs, so its artifact only resumes the same audit. */
  readonly isVolatile?: boolean;
  /** Path segments, such as `['models', name, '1']`, at which the results directory gets a copy of the artifact. */
  readonly exportAs?: readonly string[];
  /** Its tables stay out of the results, as for a baseline model that is trained only for comparison. */
  readonly isUnpublished?: boolean;
}

/** A call in a DAG under construction. As an input, it stands for the artifact that it will produce. */
export interface DagNode extends ActivityCall {
  readonly activity: ActivityDefinition;
  readonly labels: Labels;
  /** The results directory gets one copy of the artifact for all of these uses. */
  readonly explorerUses: Omit<ExplorerEntry, 'key'>[];
}

/** An artifact that the explorer opens. Every role but `cohort` belongs to a `model`. */
export const explorerEntrySchema = z.strictObject({
  key: z.string(),
  cohort: z.string(),
  variant: z.string(),
  role: z.enum(['cohort', 'model', 'unrepaired', 'cases']),
  model: z.string().optional(),
});
export type ExplorerEntry = z.output<typeof explorerEntrySchema>;

type CallOverrides = Pick<ActivityCall, 'exportAs' | 'isUnpublished'>;

/** Collects calls. Equal calls get the same key and run once, so callers need not deduplicate them. */
export class DagBuilder {
  readonly nodes: DagNode[];
  private readonly labels: Labels;
  private readonly overrides: CallOverrides;

  /** `labels` apply to every node. Several builders can share one `nodes` array. */
  constructor(labels: Labels, nodes: DagNode[] = [], overrides: CallOverrides = {}) {
    this.labels = labels;
    this.nodes = nodes;
    this.overrides = overrides;
  }

  /** Returns a builder of the same DAG that applies `overrides` to every call added through it. */
  withOverrides(overrides: CallOverrides): DagBuilder {
    return new DagBuilder(this.labels, this.nodes, { ...this.overrides, ...overrides });
  }

  /** Lets the explorer open `node`'s artifact, for this builder's cohort and variant. */
  exposeToExplorer(node: DagNode | undefined, role: ExplorerEntry['role'], model?: string): void {
    node?.explorerUses.push({
      cohort: String(this.labels.cohort),
      variant: String(this.labels.variant),
      role,
      model,
    });
  }

  add<Params, Spec extends InputSpec>(
    activity: ActivityDefinition<Params, Spec>,
    call: ActivityCall<NoInfer<Params>, NoInfer<Spec>>,
  ): DagNode {
    const labels = { ...this.labels, ...call.labels };
    // Any task from `evaluate` on may compute every registered metric.
    const isEvaluation = stages.indexOf(activity.stage) >= stages.indexOf('evaluate');
    const entries = [...(call.entries ?? []), ...(isEvaluation ? listPluginEntries('metric') : [])];
    const node = { ...call, ...this.overrides, activity, labels, entries, explorerUses: [] } as DagNode;
    this.nodes.push(node);
    return node;
  }
}
