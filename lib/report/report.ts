// Writes report.html. Importing this loads Plot, so import it only where a report is made.

import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { cohortNotes } from '../cohort/tables.ts';
import type { Manifest } from '../dag/manifest.ts';
import { formatCount } from '../rendering/format.ts';
import { type Html, html, renderDetails, renderNote } from '../rendering/html.ts';
import { type Chapter, renderPage } from '../rendering/page.ts';
import { type Results, withResults } from '../rendering/results.ts';
import { type Finding, filterRows, type Section } from '../rendering/section.ts';
import { createBrief } from './brief.ts';
import { createComparisonChapter, getScopeName } from './comparison-chapter.ts';
import { createCrossValidationChapters } from './cross-validation-chapter.ts';
import { createMethodChapter } from './method-chapter.ts';
import { type PolicyResult, readPolicyResults } from './sections/policy.ts';
import { loadSections } from './sections.ts';
import { createSummaryChapter, renderFindingList, sortFindings } from './summary-chapter.ts';

/** The sections' part of the report's 5 MB limit, which keeps it small enough for email. */
const MAX_SECTION_BYTES = 4_300_000;
/** All sections are rendered for this many scopes of a matrix. The others appear in the comparison chapter. */
const MAX_RENDERED_SCOPES = 4;
/** The sections that determine the verdict, which are rendered for every scope. */
const VERDICT_SECTION_IDS = ['missing', 'policy'];

const MAX_SECTION_FINDINGS = 3;

interface ScopedSection extends Section {
  readonly results: Results;
  /** The scope's name. Empty unless the study has a matrix. */
  readonly scope: string;
}

async function loadScopedSections(scopes: readonly Results[]): Promise<ScopedSection[]> {
  const sections: ScopedSection[] = [];
  for (const results of scopes) {
    const scope = getScopeName(results, scopes);
    for (const section of await loadSections(results)) sections.push({ ...section, results, scope });
  }
  return sections;
}

/** Renders the sections within `MAX_SECTION_BYTES`, and links each finding to an element that is in the page. */
function renderSections(
  sections: readonly ScopedSection[],
  scopes: readonly Results[],
): { chapters: Chapter[]; findings: Finding[] } {
  const chapters: Chapter[] = [];
  const findings: Finding[] = [];
  let remainingBytes = MAX_SECTION_BYTES;
  for (const section of sections) {
    const { id: sectionId, title, question = title, results, scope, render } = section;
    let fallbackId = 'comparison';
    let markup = '';
    let body: Html | undefined;
    if (VERDICT_SECTION_IDS.includes(sectionId) || scopes.indexOf(results) < MAX_RENDERED_SCOPES) {
      body = html`${render()}`;
      if (Buffer.byteLength(body.markup) > remainingBytes)
        body = renderNote('This section is too large for the report. Its tables are in results.duckdb.');
      ({ markup } = body);
      remainingBytes -= Buffer.byteLength(markup);
      fallbackId = results.getAnchorId(sectionId);
    }
    const linkedFindings = (section.findings ?? []).map((finding) => ({
      ...finding,
      evidenceId: markup.includes(` id="${finding.evidenceId}"`) ? finding.evidenceId : fallbackId,
    }));
    findings.push(
      ...linkedFindings.map((finding) => ({
        ...finding,
        text: [scope && html`<i>${scope}:</i> `, finding.text],
      })),
    );
    if (!body) continue;
    const appendScope = (text: string): string => (scope ? `${text} (${scope})` : text);
    chapters.push({
      id: fallbackId,
      title: appendScope(title),
      heading: appendScope(question),
      body: [
        section.answer && html`<p class="answer">${section.answer}</p>`,
        renderFindingList(sortFindings(linkedFindings).slice(0, MAX_SECTION_FINDINGS)),
        section.isExpanded ? body : renderDetails('Show the evidence', body),
      ],
    });
  }
  return { chapters, findings };
}

const createSubtitle = (scopes: readonly Results[], { asOf }: Manifest): string =>
  [
    asOf && `Audit of ${asOf}`,
    scopes.length > 1 && `${formatCount(scopes.length, 'combination')} of cohort and variant`,
  ]
    .filter(Boolean)
    .join(' · ');

async function renderReport(scopes: readonly Results[], manifest: Manifest): Promise<string> {
  const sections = await loadScopedSections(scopes);
  const { chapters, findings } = renderSections(sections, scopes);
  const policyResults: PolicyResult[] = [];
  const warnings = new Set<string>();
  for (const results of scopes) {
    policyResults.push(...(await readPolicyResults(results)));
    for (const row of await results.readTable(cohortNotes, "topic = 'synthetic'"))
      warnings.add(scopes.length > 1 ? `“${results.scope.cohort}” is a synthetic cohort.` : row.note);
  }
  const sectionIds = new Set(sections.map(({ id }) => id));
  const comparison = scopes.length > 1 ? [await createComparisonChapter(scopes, MAX_RENDERED_SCOPES)] : [];
  return renderPage({
    title: manifest.name,
    kind: 'model audit',
    subtitle: createSubtitle(scopes, manifest),
    chapters: [
      createSummaryChapter({
        findings,
        policyResults,
        brief:
          scopes[0] &&
          (await createBrief(
            scopes[0],
            filterRows(sections, { results: scopes[0] }),
            getScopeName(scopes[0], scopes),
          )),
        isIncomplete: sectionIds.has('missing'),
        warnings: [...warnings],
      }),
      ...(await createCrossValidationChapters(scopes)),
      ...comparison,
      ...chapters,
      await createMethodChapter(manifest, sectionIds),
    ],
  });
}

/** Reads `results.duckdb` and `manifest.json` in `resultsDirectory`, and writes `report.html` there. */
export async function writeReport(resultsDirectory: string): Promise<void> {
  await writeFile(join(resultsDirectory, 'report.html'), await withResults(resultsDirectory, renderReport));
}
