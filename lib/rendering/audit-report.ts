import type { z } from 'zod';
import type { Content } from './html.ts';
import type { Measure, SubgroupMeasure } from './measure.ts';
import type { Results } from './results.ts';
import type { SectionLoader } from './section.ts';

/** Contributions of one type are sorted by ascending `order` across all audits, then by order of registration. */
export interface Ordered {
  readonly order: number;
}

/** The audits' sections have an `order` from 100 to 899. The general sections come before and after them. */
export interface SectionDefinition extends Ordered {
  readonly load: SectionLoader;
}

/** Metrics beyond the test-split ones, for summary.json, the comparison, the subgroups and the model card. */
export interface MeasureSource extends Ordered {
  /** In summary.json, a metric whose name an earlier measure has is stored as `<prefix>-<metric>`. */
  readonly prefix: string;
  readOverall(results: Results): Promise<Measure[]>;
  readBySubgroup?(results: Results): Promise<SubgroupMeasure[]>;
}

export interface MetricSelection {
  /** Plotted and tabulated. A higher value must be better. */
  readonly chartMetrics: readonly string[];
  /** Only tabulated, after all `chartMetrics`. */
  readonly tableMetrics: readonly string[];
}

/** Contributions with the same `label` are merged into one field. */
export interface ModelCardField extends Ordered {
  readonly label: string;
  readonly metrics: readonly string[];
}

/** Sentences for the method chapter. They appear if the report has any of `sectionIds`. */
export interface MethodNote extends Ordered {
  readonly sectionIds: readonly string[];
  readonly method: string;
  readonly limitation?: string;
}

/** Top-level keys of summary.json. The file is shared, so the values must respect small-cell suppression. */
export interface SummaryPart extends Ordered {
  /** Checked on reading. Make a new key optional, so that older summaries stay readable. */
  readonly fields: z.ZodRawShape;
  read(scopes: readonly Results[]): Promise<Record<string, unknown>>;
}

/** A chapter of trend.html that plots `metrics` from each re-audit's summary.json. */
export interface TrendChart extends Ordered {
  readonly id: string;
  readonly title: string;
  readonly metrics: readonly string[];
  readonly caption: string;
}

/** One re-audit of a series. `release` and `summary` are absent if it published no results. */
export interface TrendAudit {
  readonly asOf: string;
  /** Its position on a time axis, in epoch milliseconds. */
  readonly time: number;
  /** The version of crashcart that ran it. */
  readonly release?: string;
  readonly summary?: Readonly<Record<string, unknown>>;
  /** The policy's fixed limits on a model or an input as a whole. */
  readonly limits?: readonly { readonly metric: string; readonly value: number }[];
}

/** A chapter of trend.html that an audit renders from its own keys of each summary.json. */
export interface TrendChapter extends Ordered {
  readonly id: string;
  readonly title: string;
  /** `audits` are oldest first. A falsy result omits the chapter. */
  render(audits: readonly TrendAudit[]): Content;
  /** Returns sentences for the chapter on what changed since the last audit. */
  listChanges?(previous: TrendAudit, latest: TrendAudit): Content[];
}

/** What an audit contributes to report.html, summary.json and trend.html. Its `report/index.ts` exports one as `report`. */
export interface AuditReport {
  readonly sections?: readonly SectionDefinition[];
  readonly measureSources?: readonly MeasureSource[];
  /** For the chapter that compares the cohorts and variants of a matrix. */
  readonly comparisonMetrics?: readonly (Ordered & MetricSelection)[];
  readonly subgroupMetrics?: readonly (Ordered & MetricSelection)[];
  readonly modelCardFields?: readonly ModelCardField[];
  readonly methodNotes?: readonly MethodNote[];
  readonly summaryParts?: readonly SummaryPart[];
  readonly trendCharts?: readonly TrendChart[];
  readonly trendChapters?: readonly TrendChapter[];
}
