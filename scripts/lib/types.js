// Emits the package's type declarations into dist/types.
import { readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { root, run } from './shell.js';

const sources = join(root, 'js/src');
const types = join(root, 'dist/types');

function modified(path) {
  return statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

/** Deletes the declarations that no public entry leads to. */
function prune(entries) {
  const reached = new Set(entries.map((entry) => join(types, entry.replace(/\.ts$/, '.d.ts'))));
  for (const file of reached) {
    for (const [, path] of readFileSync(file, 'utf8').matchAll(/['"](\.[\w./-]*)\.js['"]/g)) {
      reached.add(join(dirname(file), `${path}.d.ts`));
    }
  }
  for (const file of readdirSync(types, { recursive: true }).map((each) => join(types, each))) {
    if (file.endsWith('.d.ts') && !reached.has(file)) rmSync(file);
  }
}

/** `entries` are the public ones, relative to js/src. */
export function emitTypes(entries) {
  const inputs = readdirSync(sources, { recursive: true }).map((file) => join(sources, file));
  const newest = Math.max(...[sources, ...inputs, join(root, 'tsconfig.json')].map(modified));
  if (modified(join(types, 'index.d.ts')) > newest) return;
  rmSync(types, { recursive: true, force: true });
  run(process.execPath, ['node_modules/typescript/bin/tsc', '--noEmitOnError']);
  prune(entries);
}
