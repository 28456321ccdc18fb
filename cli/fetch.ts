import { setGlobalProxyFromEnv } from 'node:http';
import { fetchDataset, formatLicenseNotice, getOpenDataset } from '../lib/data-sources/fetch.ts';
import { createShutdownSignal } from './signals.ts';

export async function handleFetchCommand(
  name: string,
  { out = name, mirror }: { out?: string; mirror?: string },
): Promise<void> {
  const dataset = getOpenDataset(name);
  console.error(formatLicenseNotice(dataset));
  // Only this command does so: patient data that goes to an `http` model must not pass through a proxy unasked.
  setGlobalProxyFromEnv();
  await fetchDataset(dataset, out, {
    mirror,
    signal: createShutdownSignal(),
    onFile: (file) => console.error(`Downloading ${file}`),
  });
  console.log(out);
  console.error(`Next: crashcart init ${out}`);
}
