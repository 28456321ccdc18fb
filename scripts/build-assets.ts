// Builds what Node.js cannot run from source: the SIMD kernels and the workflow bundle. Current outputs are skipped.
import { globSync, mkdirSync, statSync } from 'node:fs';
import { findPackageJSON } from 'node:module';
import { basename } from 'node:path';
import { writeFileAtomic } from '../lib/storage/files.ts';
import { getKernelPath, type SimdWidth, WIDE_KERNEL_NAMES } from '../lib/storage/kernels.ts';
import { resolvePackagePath } from '../lib/storage/package.ts';

const getModifiedTime = (path: string): number => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const findFiles = (pattern: string): string[] =>
  globSync(pattern, { cwd: resolvePackagePath('.') }).map(resolvePackagePath);

function isStale(outputPath: string, sourcePattern: string, compiler: string): boolean {
  const compilerPath = findPackageJSON(compiler, import.meta.url) as string;
  return [...findFiles(sourcePattern), compilerPath, import.meta.filename].some(
    (path) => getModifiedTime(path) > getModifiedTime(outputPath),
  );
}

async function buildKernel(name: string, simdWidth: SimdWidth): Promise<void> {
  const outputPath = getKernelPath(name, simdWidth);
  if (!isStale(outputPath, 'kernels/**/*.ts', 'assemblyscript')) return;
  const { main } = await import('assemblyscript/asc');
  const flags = ['-O3', '--noAssert', '--enable', 'simd', '--runtime', 'stub', '--use', 'abort='];
  // Warning 112 is about vectors passed to JavaScript, but it also fires for those passed between files.
  flags.push('--disableWarning', '112', '--use', `SIMD_WIDTH=${simdWidth}`);
  const sourcePath = resolvePackagePath(`kernels/${name}.ts`);
  const { error } = await main([sourcePath, '--outFile', outputPath, ...flags], { stderr: process.stderr });
  if (error) throw error;
}

/** Each file directly in kernels/ is one WebAssembly module; the subdirectories hold what they import. */
async function buildKernels(): Promise<void> {
  for (const sourcePath of findFiles('kernels/*.ts')) await buildKernel(basename(sourcePath, '.ts'), 128);
  for (const name of WIDE_KERNEL_NAMES) await buildKernel(name, 256);
}

async function buildWorkflowBundle(): Promise<void> {
  const outputPath = resolvePackagePath('dist/workflow-bundle.js');
  if (!isStale(outputPath, 'workflows/runtime/*.ts', '@temporalio/worker')) return;
  const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
  const workflowsPath = resolvePackagePath('workflows/runtime/index.ts');
  const { code } = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('WARN') });
  await writeFileAtomic(outputPath, code);
}

mkdirSync(resolvePackagePath('dist'), { recursive: true });
await buildKernels();
await buildWorkflowBundle();
