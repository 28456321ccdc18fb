// Installs the dependencies when the lock file is newer than what is installed, so that `npm start` and
// `npm test` work in a fresh clone. It runs before anything is installed, so it uses only Node.js.
import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';

const getModifiedTime = (path: string): number => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (getModifiedTime('node_modules/.package-lock.json') < getModifiedTime('package-lock.json')) {
  execSync('npm install --no-save --include=dev --ignore-scripts', {
    stdio: ['ignore', process.stderr, process.stderr],
  });
}
