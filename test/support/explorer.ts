import { createInterface } from 'node:readline';
import { execa } from 'execa';
import { resolvePackagePath } from '#lib/storage/package.ts';

/** Starts `crashcart explore`, and resolves once it has printed its URL. */
export async function startExplorer(directory, args, mainPath = resolvePackagePath('cli/main.ts')) {
  const subprocess = execa(process.execPath, [mainPath, 'explore', ...args], {
    cwd: directory,
    reject: false,
  });
  const { value: url } = await createInterface({ input: subprocess.stdout })[Symbol.asyncIterator]().next();
  if (!url) throw new Error((await subprocess).stderr);
  return {
    url,
    async call(name, request = {}) {
      const response = await fetch(url + name, {
        method: 'POST',
        body: JSON.stringify({ scope: 0, ...request }),
        headers: { connection: 'close' },
      });
      const { result, error } = await response.json();
      if (error) throw new Error(error);
      return result;
    },
    /** Resolves to the exit status. */
    async stop() {
      subprocess.kill('SIGTERM');
      return (await subprocess).exitCode;
    },
  };
}
