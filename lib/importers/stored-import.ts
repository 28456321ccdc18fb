// Stores a validated import's options and a copy of its files, so that every activity of an audit opens the same model.
import { existsSync, statSync } from 'node:fs';
import { cp, readFile, writeFile } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { z } from 'zod';
import type { RecordSchema, Series } from '../cohort/records.ts';
import { recordSchemaCodec, storedRecordSchema } from '../cohort/stored-record-schema.ts';
import { InputError } from '../errors.ts';
import type { Predictor } from '../learners/predictor.ts';
import { listInputFiles } from '../storage/input-files.ts';
import { InputPath, mapInputPaths } from '../storage/input-path.ts';
import { defineJsonFile, renameKeys, type Stored } from '../storage/json-file.ts';
import { type ImportedModel, importers } from './index.ts';
import { createImportedPredictor } from './predictor.ts';
import { areAllClose, type ImportValidation, recalibratePredictor } from './validation.ts';

const storedImport = z.strictObject({
  /** The model's entry in the study, with each path as `{ $path }`. Its other keys depend on `kind`. */
  model: z.looseObject({ kind: z.string(), threshold: z.number() }),
  layout: storedRecordSchema,
  eventLabel: z.string().optional(),
  /** The recalibration's coefficients. */
  line: z.strictObject({ intercept: z.number(), slope: z.number() }).optional(),
});
type ImportContent = Omit<Stored<typeof storedImport>, 'layout'> & { readonly layout: RecordSchema };

export const importFile = defineJsonFile('import.json', 1, storedImport, {
  encode: (content: ImportContent) => ({ ...content, layout: recordSchemaCodec.encode(content.layout) }),
  decode: (stored) => ({ ...stored, layout: recordSchemaCodec.decode(stored.layout) }),
});

const PROBE_FILE_NAME = 'probe.v8';
type Probe = ImportValidation['probe'];

/** The content of probe.v8, in which `staticFeatures` is stored as `facts`. */
interface StoredProbe {
  readonly batch: {
    readonly layout: Stored<typeof storedRecordSchema>;
    readonly records: readonly { readonly series: readonly Series[]; readonly facts: Float64Array }[];
  };
  readonly score: Float64Array;
}

async function writeProbe(directory: string, { batch, score }: Probe): Promise<void> {
  const layout = recordSchemaCodec.encode(batch.layout);
  // V8 serializes packed and holey arrays differently, and optimized `map` calls return holey ones.
  const records = Array.from(batch.records, (record) => renameKeys(record, { staticFeatures: 'facts' }));
  const stored: StoredProbe = { batch: { layout, records }, score };
  await writeFile(join(directory, PROBE_FILE_NAME), serialize(stored));
}

async function readProbe(directory: string): Promise<Probe> {
  const path = join(directory, PROBE_FILE_NAME);
  const bytes = await readFile(path);
  try {
    const { batch, score }: StoredProbe = deserialize(bytes);
    const records = batch.records.map((record) => renameKeys(record, { facts: 'staticFeatures' }));
    return { batch: { layout: recordSchemaCodec.decode(batch.layout), records }, score };
  } catch {
    throw new InputError(`${path} is damaged. Restore it from a backup, or run the study again.`);
  }
}

const isDirectory = (path: string): boolean =>
  statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;

/** Lists every file that the import reads. A command's working `directory` is excluded. */
export async function listImportFiles({ directory, ...model }: ImportedModel): Promise<string[]> {
  const optionPaths: string[] = [];
  mapInputPaths(model, ({ location }) => optionPaths.push(location));
  const directoryPath = optionPaths.find(isDirectory);
  if (directoryPath) throw new InputError(`${directoryPath} is a directory. Give the path of a file.`);
  // An importer's specific error for a missing file takes precedence. For ENOENT, `listInputFiles` reports it.
  const referencedPaths = await importers
    .get(model.kind)
    .listFiles?.(model)
    .catch((error) => {
      if (error.code !== 'ENOENT') throw error;
    });
  return (await Promise.all([...optionPaths, ...(referencedPaths ?? [])].map(listInputFiles))).flat();
}

/** Writes import.json, copies of the model's files and, for a volatile model, probe.v8 to `outputDirectory`. */
export async function storeImport(
  outputDirectory: string,
  { reference, ...model }: ImportedModel,
  context: { layout: RecordSchema; eventLabel?: string },
  { recalibration, probe }: ImportValidation,
): Promise<void> {
  const destinationBySource = new Map<string, string>();
  const storedEntries = Object.entries(model).map(([key, value]) => {
    if (!(value instanceof InputPath)) return [key, value];
    if (key !== 'directory') destinationBySource.set(value.location, `${key}/${basename(value.location)}`);
    return [key, { $path: destinationBySource.get(value.location) ?? value.location }];
  });
  const { listFiles, isVolatile } = importers.get(model.kind);
  for (const source of (await listFiles?.(model)) ?? []) {
    const modelDirectory = dirname((model.path as InputPath).location);
    destinationBySource.set(source, join('path', relative(modelDirectory, source)));
  }
  for (const [source, destination] of destinationBySource)
    await cp(source, join(outputDirectory, destination), { dereference: true });
  await importFile.write(outputDirectory, {
    model: Object.fromEntries(storedEntries),
    ...context,
    line: recalibration,
  });
  if (isVolatile) await writeProbe(outputDirectory, probe);
}

export const hasStoredImport = (directory: string): boolean =>
  existsSync(join(directory, importFile.fileName));

async function assertModelUnchanged(predictor: Predictor, directory: string): Promise<void> {
  const { batch, score } = await readProbe(directory);
  if (areAllClose(score, (await predictor.predict(batch)).score, 1e-6)) return;
  throw new InputError(
    'The model changed during the audit: it now returns different scores for the same records. Run the study again once the model is stable.',
  );
}

/** Opens what `storeImport` wrote. Throws if a volatile model no longer reproduces its probe's scores. */
export async function openImport(directory: string, signal?: AbortSignal): Promise<Predictor> {
  const { model: storedModel, line: recalibration, ...context } = await importFile.read(directory);
  const model: ImportedModel = JSON.parse(JSON.stringify(storedModel), (_, value) =>
    typeof value?.$path === 'string' ? new InputPath(resolve(directory, value.$path)) : value,
  );
  const importer = importers.get(model.kind);
  const basePredictor = createImportedPredictor(await importer.open(model, { ...context, signal }), model);
  const predictor = recalibration ? recalibratePredictor(basePredictor, recalibration) : basePredictor;
  if (!importer.isVolatile) return predictor;
  try {
    await assertModelUnchanged(basePredictor, directory);
  } catch (error) {
    await basePredictor.close?.();
    throw error;
  }
  return { ...predictor, confirm: () => assertModelUnchanged(basePredictor, directory) };
}

/** Whether `directory` holds a volatile model that now returns different scores or cannot be opened. */
export async function hasModelChanged(directory: string): Promise<boolean> {
  if (!existsSync(join(directory, PROBE_FILE_NAME))) return false;
  const predictor = await openImport(directory).catch(() => undefined);
  await predictor?.close?.();
  return predictor === undefined;
}
