// The import rules that depend on resolved paths, which Biome's rules cannot express. Biome rejects cycles.
import { globSync, readFileSync } from 'node:fs';
import { posix, sep } from 'node:path';

/** A file may import only from its own layer and from earlier ones. `lib` holds the files directly in lib/. */
const LAYERS = [
  'lib',
  ...`storage statistics io dag rendering cohort data-sources features learners importers evaluation test-cases
    repair audits policy study report`
    .split(/\s+/)
    .map((name) => `lib/${name}`),
  ...['activities', 'workflows', 'worker.ts', 'infra', 'client', 'explorer', 'cli', 'index.ts'],
];

function getLayerIndex(path: string): number {
  const [top, second, third] = path.split('/');
  return LAYERS.indexOf(top === 'lib' && third ? `lib/${second}` : top);
}

const getAuditName = (path: string): string | undefined => path.match(/^lib\/audits\/([^/]+)\//)?.[1];

/** Returns why `path` may not import `specifier`, if it may not. */
function findViolation(path: string, specifier: string): string | undefined {
  if (path.startsWith('lib/') && specifier.startsWith('@temporalio/')) return 'lib/ never imports Temporal';
  if (!specifier.startsWith('.')) return undefined;
  const target = posix.join(posix.dirname(path), specifier);
  const [layerIndex, targetIndex] = [path, target].map(getLayerIndex);
  if (layerIndex < 0 || targetIndex < 0) return 'add the directory to LAYERS';
  if (targetIndex > layerIndex) return `${LAYERS[layerIndex]} may not import from ${LAYERS[targetIndex]}`;
  const targetAudit = getAuditName(target);
  const mayNameAudit =
    !path.startsWith('lib/') || path === 'lib/audits/index.ts' || getAuditName(path) === targetAudit;
  return targetAudit && !mayNameAudit ? 'in lib/, only the registry imports an audit' : undefined;
}

for (const file of globSync(['{activities,cli,client,explorer,infra,lib,workflows}/**/*.ts', '*.ts'])) {
  const path = file.replaceAll(sep, '/');
  for (const [, specifier] of readFileSync(path, 'utf8').matchAll(/(?:\bfrom |\bimport\(?\s*)'([^']+)'/g)) {
    const violation = findViolation(path, specifier);
    if (!violation) continue;
    console.error(`${path} imports ${specifier}: ${violation}.`);
    process.exitCode = 1;
  }
}
