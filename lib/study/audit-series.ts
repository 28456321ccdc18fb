// A series of re-audits: one directory that holds each audit's results directory and the trend page.

import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { getResultsDatabasePath, manifestFile } from '../dag/manifest.ts';
import { InputError } from '../errors.ts';
import { artifactManifestFile } from '../storage/artifacts.ts';
import { checksumFiles } from '../storage/files.ts';
import { hashValue } from '../storage/hash.ts';
import { InputPath, mapInputPaths } from '../storage/input-path.ts';
import { type PublishedResults, type ReAudit, type StudyFile, withStudy } from './load.ts';
import {
  getCalibrationMethod,
  getModelName,
  getModelSchema,
  isImported,
  type TrainedModelOptions,
} from './model-options.ts';
import { DAY_MS } from './re-audit-options.ts';
import type { Study } from './schema.ts';

/** Returns the results database of an earlier run, as a task's parameter. */
export const getDatabaseInput = ({ directory }: PublishedResults): InputPath =>
  new InputPath(getResultsDatabasePath(directory.location));

async function openPublishedResults(directory: string): Promise<PublishedResults> {
  const manifest = existsSync(join(directory, artifactManifestFile.fileName))
    ? await artifactManifestFile.read(directory)
    : undefined;
  // Files that someone has added beside the results are ignored.
  if (
    manifest &&
    !isDeepStrictEqual(
      await checksumFiles(directory, Object.keys(manifest.files)).catch(() => null),
      manifest.files,
    )
  ) {
    throw new InputError(
      `${directory} has changed since it was published, and this audit depends on it. Restore it, or run its study again.`,
    );
  }
  return { directory: new InputPath(directory), key: manifest?.key };
}

/** A date without a time means the end of that day in UTC. */
export const toEpochMilliseconds = (asOf: string): number =>
  Date.parse(asOf) + (asOf.includes('T') ? 0 : DAY_MS);

export function parseAsOf(text: string): string {
  if (z.iso.date().safeParse(text).success) return text;
  if (z.iso.datetime({ offset: true }).safeParse(text).success)
    return new Date(text).toISOString().replace(/\.\d+/, '');
  throw new InputError(
    `"${text}" is not a date. Give --as-of one such as 2026-03-31, or a time such as 2026-03-31T06:00:00Z.`,
  );
}

/** Windows allows no colon in a name. */
export const getAuditDirectoryName = (asOf: string): string => asOf.replaceAll(':', '-');

export interface PastAudit {
  readonly asOf: string;
  readonly directory: string;
  readonly complete: boolean;
  /** The audit that it measured change from, which may be itself. */
  readonly baseline: string;
}

/** The published audits of a series, oldest first. */
export async function listAudits(seriesDirectory: string): Promise<PastAudit[]> {
  const audits: PastAudit[] = [];
  for (const name of await readdir(seriesDirectory).catch(() => [])) {
    const directory = join(seriesDirectory, name);
    if (name.startsWith('.') || !existsSync(join(directory, manifestFile.fileName))) continue;
    const { asOf, complete, baseline } = await manifestFile.read(directory);
    if (asOf) audits.push({ asOf, directory, complete, baseline: baseline?.asOf ?? asOf });
  }
  return audits.sort((a, b) => toEpochMilliseconds(a.asOf) - toEpochMilliseconds(b.asOf));
}

async function findBaseline(
  seriesDirectory: string,
  asOf: string,
  baselineName?: string,
): Promise<PastAudit | undefined> {
  const completeAudits = (await listAudits(seriesDirectory)).filter((audit) => audit.complete);
  if (baselineName === undefined) {
    // An earlier date that is audited later must not move the baseline.
    const currentBaseline = completeAudits.find((audit) =>
      completeAudits.some(({ baseline }) => baseline === audit.asOf),
    );
    const baseline = currentBaseline ?? completeAudits.at(0);
    return baseline?.asOf === asOf ? undefined : baseline;
  }
  if (getAuditDirectoryName(baselineName) === getAuditDirectoryName(asOf)) return undefined;
  const match = completeAudits.find(
    (audit) => getAuditDirectoryName(audit.asOf) === getAuditDirectoryName(baselineName),
  );
  if (match) return match;
  throw new InputError(
    `${seriesDirectory} holds no complete audit "${baselineName}", which \`re_audit.baseline\` names. Run it with --as-of first.`,
  );
}

/** Ignores paths and the interpreter, which say where a model is trained and can differ between machines. */
const hashSettings = (model: object | null): string =>
  hashValue(mapInputPaths({ ...model, python: undefined }, () => 'path'));

/** Skips an audit whose files have changed, because only the baseline is required. */
async function openPreviousAudit(seriesDirectory: string, asOf: string): Promise<ReAudit['previous']> {
  for (const audit of (await listAudits(seriesDirectory)).toReversed()) {
    if (!audit.complete || toEpochMilliseconds(audit.asOf) >= toEpochMilliseconds(asOf)) continue;
    const results = await openPublishedResults(audit.directory).catch(() => undefined);
    if (results) return { asOf: audit.asOf, ...results };
  }
  return undefined;
}

/** A frozen model keeps the settings that it was trained with, so the study may not claim others. */
async function assertSameModelSettings({ models, protocol }: Study, frozen: PublishedResults): Promise<void> {
  if (!frozen.key) return;
  const { study: trainedStudy } = await manifestFile.read(frozen.directory.location);
  for (const model of models.filter((entry): entry is TrainedModelOptions => !isImported(entry))) {
    const name = getModelName(model);
    const trainedModel = (trainedStudy.models as TrainedModelOptions[]).find(
      (entry) => getModelName(entry) === name,
    );
    if (!trainedModel) continue;
    const calibration = getCalibrationMethod(trainedModel, trainedStudy.protocol);
    // Release 0.1.0 stored its default, `isotonic`, for a study that named no calibration.
    const claimedCalibration =
      model.calibration ?? (calibration === 'isotonic' ? calibration : getCalibrationMethod(model, protocol));
    // Parsing fills in any option that is newer than the frozen run.
    const trainedSettings = getModelSchema().safeParse({ ...trainedModel, calibration }).data ?? null;
    if (hashSettings(trainedSettings) === hashSettings({ ...model, name, calibration: claimedCalibration }))
      continue;
    throw new InputError(
      `The settings of model "${name}" are not those that it was trained with in ${frozen.directory.location}. Restore them, or run the study again to train it.`,
    );
  }
}

/** Rejects a study or a directory that cannot have a series of audits. */
export function assertSeriesAllowed(file: StudyFile, seriesDirectory: string): void {
  const [{ studies }] = file.variants;
  if (file.variants.length > 1 || studies.length > 1)
    throw new InputError(
      'A re-audit follows one cohort and one set of models. Remove the `matrix`, and any `split.folds`.',
    );
  if (existsSync(join(seriesDirectory, artifactManifestFile.fileName))) {
    throw new InputError(
      `${seriesDirectory} holds one run's results. Re-audits need their own directory, with one subdirectory for each audit.`,
    );
  }
}

/** Returns `file` as the re-audit of one date, with its results directory. `trainedDirectory` is the default for `re_audit.frozen`. */
export async function resolveReAudit(
  file: StudyFile,
  asOf: string,
  seriesDirectory: string,
  trainedDirectory: string,
): Promise<{ file: StudyFile; outputDirectory: string }> {
  assertSeriesAllowed(file, seriesDirectory);
  const [study] = file.variants[0].studies;
  const options = study.re_audit;
  const baselineAudit = await findBaseline(resolve(seriesDirectory), asOf, options.baseline);
  const baseline = baselineAudit && {
    asOf: baselineAudit.asOf,
    ...(await openPublishedResults(baselineAudit.directory)),
  };
  const frozen = await openPublishedResults(options.frozen?.location ?? resolve(trainedDirectory));
  await withStudy(file, () => assertSameModelSettings(study, frozen));
  const previous = await openPreviousAudit(resolve(seriesDirectory), asOf);
  return {
    file: { ...file, reAudit: { asOf, frozen, baseline, previous } },
    outputDirectory: join(seriesDirectory, getAuditDirectoryName(asOf)),
  };
}
