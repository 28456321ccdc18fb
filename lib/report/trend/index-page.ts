// index.html, beside the series' directories: every monitored model with its verdict, last audit and next review.
import { existsSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { formatCount } from '../../rendering/format.ts';
import { type Content, html, renderBadge } from '../../rendering/html.ts';
import { renderPage } from '../../rendering/page.ts';
import { renderTable } from '../../rendering/table.ts';
import { writeFileAtomic } from '../../storage/files.ts';
import { defineJsonFile, type Stored } from '../../storage/json-file.ts';
import { withLock } from '../../storage/lock.ts';
import { auditVerdicts, renderVerdictBadge } from './verdict.ts';

const PAGE_KIND = 're-audit index';

const statusSchema = z.strictObject({
  name: z.string(),
  /** `verdict` is absent before the first audit. */
  models: z.array(z.strictObject({ name: z.string(), verdict: z.enum(auditVerdicts).optional() })),
  lastAudit: z.string().optional(),
  alerts: z.array(z.string()).optional(),
  /** The schedule's next run, in UTC. Absent without an active schedule. */
  nextAudit: z.string().optional(),
});

export type SeriesStatus = Stored<typeof statusSchema>;

const seriesStatusFile = defineJsonFile('series-status.json', 1, statusSchema);

type IndexRow = SeriesStatus & {
  readonly directoryName: string;
  readonly model: SeriesStatus['models'][number];
};

const formatTime = (time: string): Content =>
  html`<span style="white-space:nowrap">${time.replace(/T(\d\d:\d\d).*/, ' $1 UTC')}</span>`;

function renderNextAudit({ nextAudit }: IndexRow): Content {
  if (!nextAudit) return 'Not scheduled';
  return [
    formatTime(nextAudit),
    Date.parse(nextAudit) < Date.now() && [' ', renderBadge('doubtful', 'Overdue')],
  ];
}

function renderIndex(rows: readonly IndexRow[]): string {
  const failedCount = rows.filter(({ model }) => model.verdict === 'fail').length;
  const hasAlerts = ({ alerts }: IndexRow): number => Number(Boolean(alerts?.length));
  const body = renderTable<IndexRow>({
    id: 'models-table',
    title: 'Studies with alerts first',
    caption: 'This page is rewritten after each audit, and when a schedule changes.',
    rows: rows.toSorted((a, b) => hasAlerts(b) - hasAlerts(a)),
    columns: [
      { label: 'Model', renderCell: ({ model }) => model.name },
      {
        label: 'Study',
        isText: true,
        renderCell: ({ name, directoryName, lastAudit }) =>
          lastAudit ? html`<a href="${encodeURIComponent(directoryName)}/trend.html">${name}</a>` : name,
      },
      {
        label: 'Verdict',
        isText: true,
        renderCell: ({ model }) => model.verdict && renderVerdictBadge(model.verdict),
      },
      {
        label: 'Last audit',
        isText: true,
        renderCell: ({ lastAudit }) => formatTime(lastAudit ?? 'None yet'),
      },
      { label: 'Next review', isText: true, renderCell: renderNextAudit },
      { label: "The study's first alert", isText: true, renderCell: ({ alerts }) => alerts?.[0] },
    ],
  });
  return renderPage({
    title: 'Monitored models',
    kind: PAGE_KIND,
    subtitle: `${formatCount(rows.length, 'model')}, of which ${failedCount} failed the last audit`,
    chapters: [{ id: 'models', title: 'Models', body }],
  });
}

/** Rewrites index.html in `directory`, unless a page that crashcart did not write has that name. */
async function writeIndex(directory: string): Promise<void> {
  const path = join(directory, 'index.html');
  await withLock(path, async () => {
    if (existsSync(path) && !(await readFile(path, 'utf8')).includes(`crashcart · ${PAGE_KIND}`)) return;
    const rows: IndexRow[] = [];
    for (const directoryName of (await readdir(directory)).sort()) {
      if (!existsSync(join(directory, directoryName, seriesStatusFile.fileName))) continue;
      const status = await seriesStatusFile.read(join(directory, directoryName));
      rows.push(...status.models.map((model) => ({ ...status, directoryName, model })));
    }
    await writeFileAtomic(path, renderIndex(rows));
  });
}

/** Replaces the status of a series by the result of `update`, and rewrites the index in its parent directory. */
export async function updateSeriesStatus(
  seriesDirectory: string,
  update: (status?: SeriesStatus) => SeriesStatus | undefined,
): Promise<void> {
  if (!existsSync(seriesDirectory)) return;
  const path = join(seriesDirectory, seriesStatusFile.fileName);
  await withLock(path, async () => {
    const status = update(existsSync(path) ? await seriesStatusFile.read(seriesDirectory) : undefined);
    if (status) await seriesStatusFile.write(seriesDirectory, status);
  });
  await writeIndex(dirname(resolve(seriesDirectory))).catch((error) => {
    // Only the series' own directory must be writable.
    if (!['EACCES', 'EPERM', 'EROFS'].includes(error.code)) throw error;
  });
}
