import type { LegendEntry } from './figure.ts';
import type { Content, Tone } from './html.ts';
import type { Results } from './results.ts';

/** Selects real test patients, generated test cases, or the search's worst cases, for the explorer. */
export interface CaseQuery {
  readonly kind: 'patients' | 'test-cases' | 'search';
  readonly model: string;
  readonly filter?: 'all' | 'missed' | 'false-alerts' | 'alerts';
  /** Part of a record's id. */
  readonly text?: string;
  readonly suite?: string;
  readonly attribute?: string;
  readonly zone?: string;
  readonly grouping?: string;
  readonly subgroup?: string;
}

/** A conclusion that the report's summary chapter lists. */
export interface Finding {
  readonly tone: Tone;
  /** Sort key among findings of the same `tone`, highest first. Usually from 0 to 1. */
  readonly weight: number;
  /** The number of real events on which the finding rests, if any. Few events lower its rank. */
  readonly eventCount?: number;
  /** The finding, in complete sentences. */
  readonly text: Content;
  /** The element id of the figure or table that supports the finding. */
  readonly evidenceId: string;
  /** The cases behind the finding. */
  readonly cases?: CaseQuery;
  /** The recommended action. Identical strings are listed once. */
  readonly action?: string;
  /** Distinguishes findings that have the same `action` but are not duplicates. */
  readonly topic?: string;
  /** A clause for the verdict, such as "some critical states raise no alert". Used for the most severe findings. */
  readonly headline?: string;
  /** The finding fails the audit whatever the policy says, and precedes all others. It needs a `headline`. */
  readonly failsAudit?: true;
  /** Lets another section of the same scope remove this finding, through `Section.supersededTags`. */
  readonly tag?: string;
}

export interface BriefAnswer {
  /** In a clinician's words, and at most three lines. */
  readonly text: Content;
  /** A badge that precedes the text. */
  readonly grade?: readonly [tone: Tone, label: string];
}

/** What the brief says about one model. A later section's answer replaces an earlier one's. */
export type BriefAnswers = Partial<Record<'alerts' | 'workload' | 'deterioration' | 'fairness', BriefAnswer>>;

export interface Section {
  readonly id: string;
  /** Its entry in the navigation. */
  readonly title: string;
  /** Its heading. Default: `title`. */
  readonly question?: string;
  /** Opens the section, followed by its most severe findings. */
  readonly answer?: Content;
  /** Shows the rendered content without a click. */
  readonly isExpanded?: boolean;
  describeModel?(model: string): BriefAnswers;
  readonly findings?: readonly Finding[];
  /** The section replaces the findings with these tags, which are then left out of the summary. */
  readonly supersededTags?: readonly string[];
  /** Deferred, because rendering is slow and a large matrix renders only some of its sections. */
  render(): Content;
}

/** Reads a section's data. Resolves to undefined if `results` has no rows for the section. */
export type SectionLoader = (results: Results) => Promise<Section | undefined>;

/** Returns the distinct values of the column `key`, in order of first occurrence. */
export const listDistinct = <Item, Key extends keyof Item>(rows: readonly Item[], key: Key): Item[Key][] => [
  ...new Set(rows.map((row) => row[key])),
];

/** Returns the rows whose columns equal all of `values`. */
export function filterRows<Item>(rows: readonly Item[], values: Partial<Item>): Item[] {
  const expectedEntries = Object.entries(values) as [keyof Item, unknown][];
  return rows.filter((row) => expectedEntries.every(([key, value]) => row[key] === value));
}

/** Projects `rows` onto the columns `keys`, for a figure's CSV export. */
export const selectColumns = <Item>(rows: readonly Item[], ...keys: (keyof Item)[]): object[] =>
  rows.map((row) => Object.fromEntries(keys.map((key) => [key, row[key]])));

export const createModelLegend = (results: Results, models: readonly string[]): LegendEntry[] =>
  models.map((model) => ({ label: model, ...results.getModelStyle(model) }));
