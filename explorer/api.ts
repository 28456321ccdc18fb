// The JSON that the explorer's server and its browser code exchange.
import type { CaseQuery } from '../lib/rendering/section.ts';

export type { CaseQuery };

/** A channel's readings, or a static feature as at most one reading. A category's value is its index. */
export interface Readings {
  readonly hours: number[];
  readonly values: number[];
}

export interface VariableInfo {
  readonly label: string;
  readonly unit?: string;
  readonly isChannel: boolean;
  /** Whether any model reads it. */
  readonly isInput: boolean;
  /** The categories, in clinical order if they have one. */
  readonly levels?: readonly { readonly value: number; readonly label: string }[];
  /** The range that a curve shows at least. */
  readonly domain?: readonly number[];
  /** The range that a curve without `domain` or readings shows. */
  readonly validRange?: readonly number[];
  /** The critical ranges. */
  readonly zones: readonly (readonly number[])[];
}

export interface ModelInfo {
  readonly name: string;
  readonly state: 'ready' | 'not-started' | 'unavailable';
  /** What starting it would run, or why it is unavailable. */
  readonly detail?: string;
}

/** One cohort under one variant of one run. */
export interface ScopeInfo {
  readonly hasCohort: boolean;
  readonly variables: readonly VariableInfo[];
  readonly windowHours: number;
  /** Whether models score the window that ends at any hour of the stay. */
  readonly isHourly: boolean;
  readonly models: readonly ModelInfo[];
  readonly groupings: readonly string[];
}

export interface ScopeName {
  readonly name: string;
  readonly models: readonly string[];
}

/** A record, with an entry for each of `ScopeInfo.variables`. */
export interface Patient {
  readonly title: string;
  readonly cleaned: readonly Readings[];
  /** The values before range cleaning, which imported models read. */
  readonly raw?: readonly Readings[];
  /** The cohort's record, if this is one without changes. */
  readonly id?: string;
}

export interface ScoreRequest {
  readonly patient: Patient;
  /** Replacements by variable index, before range cleaning. */
  readonly edits: Readonly<Record<number, Readings>>;
  readonly hour?: number;
}

export interface Score {
  readonly risk: number;
  readonly priority: number;
  readonly threshold: number;
  readonly alert: boolean;
  readonly inPoints?: boolean;
}

export interface ModelScore {
  readonly model: string;
  readonly score?: Score;
  readonly unrepaired?: Score;
  /** Why there is no score. */
  readonly reason?: string;
}

export interface CaseItem {
  readonly title: string;
  readonly detail: string;
  /** A cohort's record, or else `patient`. */
  readonly id?: string;
  readonly patient?: Patient;
}

export interface CaseList {
  /** The number that match, of which `items` has the first. */
  readonly total: number;
  readonly items: readonly CaseItem[];
}

export interface FindingItem {
  readonly tone: string;
  /** From the report's escaping template. */
  readonly markup: string;
  readonly query?: CaseQuery;
}

export interface ModelRef {
  readonly scope: number;
  readonly model: string;
}

/** Each endpoint's request and response. `scope` is an index into the response of `listScopes`. */
export interface Api {
  listScopes: [Record<string, never>, ScopeName[]];
  describeScope: [{ scope: number }, ScopeInfo];
  startModel: [ModelRef, ScopeInfo];
  listCases: [{ scope: number; query: CaseQuery }, CaseList];
  getPatient: [{ scope: number; id: string }, Patient];
  scorePatient: [{ scope: number } & ScoreRequest, ModelScore[]];
  listFindings: [{ scope: number }, { findings: FindingItem[]; zones: FindingItem[] }];
  renderSubgroups: [ModelRef & { grouping?: string }, { markup: string }];
  renderComparison: [{ models: readonly ModelRef[] }, { markup: string }];
}
