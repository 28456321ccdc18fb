// The history of a re-audit series, for the trend page and notifications. It is read from each audit's summary.json,
// so it contains only shareable data.
import { readdir } from 'node:fs/promises';
import { basename } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { type Manifest, manifestFile } from '../../dag/manifest.ts';
import { defineJsonFile, type JsonFile } from '../../storage/json-file.ts';
import { getAuditDirectoryName, listAudits, toEpochMilliseconds } from '../../study/audit-series.ts';
import { DAY_MS } from '../../study/re-audit-options.ts';
import { readSummary, type Summary } from '../summary-file.ts';

/** One scheduled run. `published` is undefined if the run failed before it wrote results. */
export interface AuditRecord {
  readonly asOf: string;
  /** It failed because no admission lay in its window. */
  readonly isWindowEmpty?: boolean;
  readonly published?: { readonly name: string; readonly summary: Summary; readonly manifest: Manifest };
}

const FAILED_FILE_SUFFIX = '.failed.json';

export const getFailedAuditFile = (asOf: string): JsonFile<Omit<AuditRecord, 'published'>> =>
  defineJsonFile(
    getAuditDirectoryName(asOf) + FAILED_FILE_SUFFIX,
    1,
    z.strictObject({ asOf: z.string(), isWindowEmpty: z.boolean().optional() }),
  );

/** Reads the audits in `seriesDirectory`, oldest first. */
export async function readHistory(seriesDirectory: string): Promise<AuditRecord[]> {
  const audits = new Map<string, AuditRecord>();
  for (const { asOf, directory } of await listAudits(seriesDirectory)) {
    const [summary, manifest] = [await readSummary(directory), await manifestFile.read(directory)];
    audits.set(asOf, { asOf, published: { name: basename(directory), summary, manifest } });
  }
  for (const fileName of (await readdir(seriesDirectory)).filter((name) =>
    name.endsWith(FAILED_FILE_SUFFIX),
  )) {
    const failedAudit = await getFailedAuditFile(fileName.slice(0, -FAILED_FILE_SUFFIX.length)).read(
      seriesDirectory,
    );
    const { published } = audits.get(failedAudit.asOf) ?? {};
    // A failed repeat of a complete audit leaves its results in place.
    if (!published?.summary.complete) audits.set(failedAudit.asOf, { ...failedAudit, published });
  }
  return [...audits.values()].sort((a, b) => toEpochMilliseconds(a.asOf) - toEpochMilliseconds(b.asOf));
}

/** Lists the content hashes of the data files, or the model files, that the audit read. */
export function listInputHashes({ published }: AuditRecord, kind: 'data' | 'models'): string[] {
  const activityNames = kind === 'data' ? ['readAuditWindow'] : ['loadFrozenModel', 'importModel'];
  const titles =
    published?.manifest.plan.filter(({ step }) => activityNames.includes(step)).map(({ title }) => title) ??
    [];
  return (
    published?.manifest.inputs.filter(({ title }) => titles.includes(title)).map(({ hash }) => hash) ?? []
  );
}

/** Returns the days since the newest admission or, if the extract has no dates, since its files last changed. */
export function countDaysWithoutData(
  history: readonly AuditRecord[],
  audit: AuditRecord,
): number | undefined {
  const storedDays = audit.published?.summary.window?.days_without_data;
  if (typeof storedDays === 'number') return storedDays;
  const dataHashes = listInputHashes(audit, 'data');
  const firstIdenticalAudit =
    dataHashes.length > 0
      ? history.find((earlier) => isDeepStrictEqual(listInputHashes(earlier, 'data'), dataHashes))
      : undefined;
  return (
    firstIdenticalAudit &&
    (toEpochMilliseconds(audit.asOf) - toEpochMilliseconds(firstIdenticalAudit.asOf)) / DAY_MS
  );
}
