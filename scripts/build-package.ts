// Compiles the source into dist/ for the package, because Node.js does not strip types inside node_modules.
import { chmodSync, globSync, rmSync } from 'node:fs';
import { execaSync } from 'execa';

// The compiler leaves the output of deleted sources behind.
for (const path of globSync('dist/*', { exclude: ['dist/kernels', 'dist/workflow-bundle.js'] }))
  rmSync(path, { recursive: true });
execaSync('tsc', ['--project', 'tsconfig.build.json'], { preferLocal: true, stdio: ['ignore', 2, 2] });
chmodSync('dist/cli/main.js', 0o755);
