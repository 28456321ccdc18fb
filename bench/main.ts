// Runs the benchmarks named on the command line, or all of them, and prints a Markdown table.
import { mkdtempDisposable, readdir } from 'node:fs/promises';
import { cpus, tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import type { Benchmark } from './harness.ts';

const fileNames = await readdir(new URL('cases', import.meta.url));
const validNames = fileNames.filter((name) => name.endsWith('.ts')).map((name) => basename(name, '.ts'));
const selectedNames = process.argv.length > 2 ? process.argv.slice(2) : validNames;
const invalidNames = selectedNames.filter((name) => !validNames.includes(name));
if (invalidNames.length > 0)
  throw new Error(`Unknown benchmark: ${invalidNames.join(', ')}. Valid names: ${validNames.join(', ')}.`);

console.log(`${cpus()[0].model}, Node.js ${process.versions.node}\n`);
console.log('| Job | crashcart, s | Peer | Peer, s | Ratio | Note |\n|---|--:|---|--:|--:|---|');
for (const name of selectedNames) {
  const { default: runBenchmark }: { default: Benchmark } = await import(`./cases/${name}.ts`);
  await using tempDirectory = await mkdtempDisposable(join(tmpdir(), 'crashcart-bench-'));
  for await (const { job, seconds, peer, peerSeconds, note = '' } of runBenchmark(tempDirectory.path)) {
    const ratio = `${(peerSeconds / seconds).toFixed(2)}×`;
    console.log(
      `| ${[job, seconds.toPrecision(3), peer, peerSeconds.toPrecision(3), ratio, note].join(' | ')} |`,
    );
  }
}
