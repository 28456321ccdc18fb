// Downloads the open data sets of data/datasets.yaml.
import { existsSync, readFileSync } from 'node:fs';
import { mkdir, mkdtempDisposable, readFile, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { parse } from 'yaml';
import { getErrorMessage, InputError } from '../errors.ts';
import { renamePath } from '../storage/files.ts';
import { hashFile } from '../storage/hash.ts';
import { resolvePackagePath } from '../storage/package.ts';

export interface OpenDataset {
  readonly title: string;
  readonly page: string;
  readonly licence: string;
  readonly cite: string;
  readonly address?: string;
  readonly files?: readonly string[];
  readonly by_hand?: string;
}

export interface FetchOptions {
  /** The base URL of a copy of the publisher's files, to download from instead. */
  readonly mirror?: string;
  readonly onFile?: (file: string) => void;
  readonly signal?: AbortSignal;
}

const CHECKSUMS_FILE_NAME = 'SHA256SUMS.txt';

export function getOpenDataset(name: string): OpenDataset {
  const datasets: Record<string, OpenDataset> = parse(
    readFileSync(resolvePackagePath('data/datasets.yaml'), 'utf8'),
  );
  if (Object.hasOwn(datasets, name)) return datasets[name];
  throw new InputError(
    `"${name}" is not an open data set that crashcart knows. Choose from: ${Object.keys(datasets).join(', ')}.`,
  );
}

export const formatLicenseNotice = ({ title, page, licence, cite }: OpenDataset): string =>
  `${title}\nLicence: ${licence}. The terms that bind you are at ${page}\nCite: ${cite}\n`;

async function downloadFile(
  baseUrl: string,
  file: string,
  directory: string,
  { onFile, signal }: FetchOptions,
): Promise<void> {
  onFile?.(file);
  const url = `${baseUrl.replace(/\/$/, '')}/${file}`;
  await mkdir(dirname(join(directory, file)), { recursive: true });
  try {
    // Identity encoding prevents `fetch` from decompressing a .gz file, whose checksum is of the compressed bytes.
    const response = await fetch(url, { signal, headers: { 'accept-encoding': 'identity' } });
    if (!response.ok || !response.body) throw new Error(`status ${response.status}`);
    if (response.headers.get('content-type')?.startsWith('text/html'))
      throw new Error('the response was a web page');
    await writeFile(join(directory, file), response.body as unknown as AsyncIterable<Uint8Array>);
  } catch (error) {
    throw new Error(
      `${url} could not be downloaded (${getErrorMessage((error as Error).cause ?? error)}). No file was saved. Try again, or set --mirror.`,
    );
  }
}

async function downloadChecksummedFiles(
  baseUrl: string,
  directory: string,
  options: FetchOptions,
): Promise<void> {
  await downloadFile(baseUrl, CHECKSUMS_FILE_NAME, directory, options);
  const entries = [
    ...(await readFile(join(directory, CHECKSUMS_FILE_NAME), 'utf8')).matchAll(
      /^([0-9a-f]{64}) [ *]?(.+)$/gm,
    ),
  ];
  // No path segment may begin with a dot, so that no file is written outside `directory`.
  if (entries.length === 0 || entries.some(([, , file]) => !/^\w[\w.-]*(\/\w[\w.-]*)*$/.test(file))) {
    throw new Error(
      `The ${CHECKSUMS_FILE_NAME} at ${baseUrl} is not a list of files in that directory. No file was saved.`,
    );
  }
  for (const [, checksum, file] of entries) {
    await downloadFile(baseUrl, file, directory, options);
    if ((await hashFile(join(directory, file))) !== checksum) {
      throw new Error(`${file} does not match the publisher's checksum. No file was saved. Try again.`);
    }
  }
}

/** Downloads `dataset` and its licence notice, and atomically creates `directory` from them. */
export async function fetchDataset(
  dataset: OpenDataset,
  directory: string,
  options: FetchOptions = {},
): Promise<void> {
  if (!dataset.address) throw new InputError(`${dataset.by_hand}. Download it from ${dataset.page}`);
  if (existsSync(directory))
    throw new InputError(`${directory} already exists. Remove it, or set --out to another directory.`);
  const baseUrl = options.mirror ?? dataset.address;
  if (!/^https?:\/\//.test(baseUrl))
    throw new InputError('--mirror must be a URL that begins with http:// or https://.');
  const parentDirectory = dirname(resolve(directory));
  await mkdir(parentDirectory, { recursive: true });
  await using staging = await mkdtempDisposable(join(parentDirectory, `.${basename(directory)}-partial-`));
  if (!dataset.files) await downloadChecksummedFiles(baseUrl, staging.path, options);
  for (const file of dataset.files ?? []) await downloadFile(baseUrl, file, staging.path, options);
  await writeFile(join(staging.path, 'NOTICE.md'), formatLicenseNotice(dataset));
  await writeFile(join(staging.path, '.gitignore'), '*\n');
  await renamePath(staging.path, directory);
}
