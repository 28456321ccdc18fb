import type { z } from 'zod';
import type { MetricSource } from '../evaluation/metric-source.ts';
import type { RegistryEntry } from '../registry.ts';
import type { AuditReport } from '../rendering/audit-report.ts';
import type { ResultTable } from '../storage/tables.ts';

/**
 * An audit of finished models. Its directory here holds its logic, options, tables, policy metrics and report.
 * `workflows/<name>.ts` adds its tasks to the DAG, and `activities/<name>.ts` implements them.
 */
export interface Audit<Options extends z.ZodObject = z.ZodObject> extends RegistryEntry {
  /** The top-level keys that it adds to a study. Use a getter if they depend on other registry entries. */
  readonly options: Options;
  /** Reports, through `context`, conflicts between its options and the rest of the parsed study. */
  validateStudy?(study: never, context: z.RefinementCtx): void;
  /** Its tables in `results.duckdb`. Each exists even when it has no rows. */
  readonly tables: readonly ResultTable[];
  /** The keys that it adds to a policy rule, to select rows of its `metricSources`. */
  readonly policySelectors?: z.ZodRawShape;
  readonly metricSources: readonly MetricSource[];
  /** SQL for a shareable `message` about each result that fails the run without a policy rule. junit.xml lists them. */
  readonly failuresQuery?: string;
  /** Imports its report lazily, because the charts load Plot. */
  loadReport(): Promise<AuditReport>;
}

export const defineAudit = <Options extends z.ZodObject>(audit: Audit<Options>): Audit<Options> => audit;
