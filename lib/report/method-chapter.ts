// The chapter on methods, limitations and provenance.
import type { Manifest } from '../dag/manifest.ts';
import { formatCount } from '../rendering/format.ts';
import { html, renderDetails, renderList } from '../rendering/html.ts';
import type { Chapter } from '../rendering/page.ts';
import { formatSettings } from '../rendering/settings.ts';
import { MAX_SMALL_COUNT } from '../rendering/small-counts.ts';
import { renderFields } from '../rendering/table.ts';
import { listContributions } from './contributions.ts';
import { renderDagDiagram } from './dag-diagram.ts';

const GENERALIZATION_LIMITATION =
  'The results describe this cohort and these models. They need not hold at another hospital, or after practice changes.';
const SUPPRESSION_LIMITATION = `Counts of real patients from 1 to ${MAX_SMALL_COUNT} are hidden, with figures that would give them away. The results folder holds them all, and is patient data.`;

/** `sectionIds` holds the ids of the report's sections, which select the audits' method notes. */
export async function createMethodChapter(
  manifest: Manifest,
  sectionIds: ReadonlySet<string>,
): Promise<Chapter> {
  const notes = (await listContributions('methodNotes')).filter((note) =>
    note.sectionIds.some((id) => sectionIds.has(id)),
  );
  const methods = notes.map(({ method }) => method);
  const limitations = [
    GENERALIZATION_LIMITATION,
    ...notes.flatMap(({ limitation }) => limitation ?? []),
    SUPPRESSION_LIMITATION,
  ];
  const { models, policy, matrix, model_card, ...study } = manifest.study;
  const settings = Object.entries(study)
    .map(([key, value]) => formatSettings({ [key]: value }))
    .filter(Boolean);
  const provenance = renderFields([
    [
      'Versions',
      Object.entries(manifest.versions)
        .map(([name, version]) => `${name} ${version}`)
        .join(' · '),
    ],
    ...manifest.inputs.map(
      ({ title, files, hash }) =>
        [`Input to “${title}”`, html`${formatCount(files, 'file')}, SHA-256 <code>${hash}</code>`] as const,
    ),
    [
      'Settings',
      [
        settings.map((line) => html`<small>${line}</small>`),
        html`<small>The whole study is in manifest.json.</small>`,
      ],
    ],
  ]);
  return {
    id: 'method',
    title: 'Method, limits and provenance',
    heading: 'What are the limits of this audit?',
    body: [
      renderList(limitations),
      renderDetails(
        'Show the method and the provenance',
        html`<h3>Method</h3>${renderList(methods)}${renderDagDiagram(manifest)}<h3>Provenance</h3>${provenance}`,
      ),
    ],
  };
}
