import type { SectionDefinition } from '../rendering/audit-report.ts';
import type { Results } from '../rendering/results.ts';
import type { Section } from '../rendering/section.ts';
import { listContributions } from './contributions.ts';
import { loadCohortSection } from './sections/cohort.ts';
import { loadFeedSection } from './sections/feed.ts';
import { loadMissingSection } from './sections/missing.ts';
import { loadModelCardSection } from './sections/model-card.ts';
import { loadPolicySection } from './sections/policy.ts';
import { loadSubgroupsSection } from './sections/subgroups.ts';
import { loadTrainingSection } from './sections/training.ts';

/** The sections that belong to no audit. An audit declares its sections in its `report/index.ts`. */
const GENERAL_SECTIONS: readonly SectionDefinition[] = [
  { order: 10, load: loadMissingSection },
  { order: 20, load: loadPolicySection },
  { order: 30, load: loadCohortSection },
  { order: 35, load: loadFeedSection },
  { order: 40, load: loadTrainingSection },
  { order: 900, load: loadSubgroupsSection },
  { order: 910, load: loadModelCardSection },
];

/** Loads the sections that `results` has rows for, in display order and without superseded findings. */
export async function loadSections(results: Results): Promise<Section[]> {
  const definitions = [...GENERAL_SECTIONS, ...(await listContributions('sections'))].sort(
    (a, b) => a.order - b.order,
  );
  const sections = (await Array.fromAsync(definitions, ({ load }) => load(results))).filter(
    (section) => section !== undefined,
  );
  const supersededTags = new Set(sections.flatMap((section) => section.supersededTags ?? []));
  return sections.map((section) => ({
    ...section,
    findings: section.findings?.filter(({ tag }) => !(tag && supersededTags.has(tag))),
  }));
}
