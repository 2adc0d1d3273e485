// An option is declared once, in a public C++ header. This generates what repeats it: the TypeScript
// types and the bindings' lists of fields. docs/development.md gives the rules.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { root } from '../shell.js';
import { wasmEnvironment } from '../toolchain.js';
import { bindingsSource } from './bindings.js';
import { parseHeaders } from './parse.js';
import { typescriptSource } from './typescript.js';

const TYPESCRIPT = join(root, 'js/src/generated/types.ts');
const BINDINGS = join(root, 'js/bindings/generated/types.h');
const PARSED = join(root, 'build/declarations.json');
const NOTICE =
  '// Generated from engine/include/convkit by scripts/lib/declarations. Do not edit.\n';

const filesIn = (folder, ending) =>
  readdirSync(join(root, folder))
    .filter((file) => file.endsWith(ending))
    .sort()
    .map((file) => join(root, folder, file));

const contentsOf = (path) => (existsSync(path) ? readFileSync(path, 'utf8') : undefined);

/** A file that has not changed keeps its time, so that nothing is rebuilt for it. */
function update(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  if (contentsOf(path) !== text) writeFileSync(path, text);
}

const publicHeaders = () => filesIn('engine/include/convkit', '.h');

/** What `parseHeaders` gives for the public headers. Clang runs only after they have changed. */
export function readDeclarations(env) {
  const headers = publicHeaders();
  const inputs = [...headers, join(root, 'scripts/lib/declarations/parse.js')];
  const hash = createHash('sha256').update(inputs.map(contentsOf).join('\0')).digest('hex');
  const cached = JSON.parse(contentsOf(PARSED) || '{}');
  if (cached.hash === hash) return cached.declarations;
  const declarations = parseHeaders(headers, env ?? wasmEnvironment());
  update(PARSED, JSON.stringify({ hash, declarations }));
  return declarations;
}

/** Brings the generated files up to date. `env` is the toolchain's, if the caller has it. */
export function generateTypes(env) {
  const declarations = readDeclarations(env);
  update(TYPESCRIPT, NOTICE + typescriptSource(declarations));
  update(BINDINGS, NOTICE + bindingsSource(declarations, publicHeaders()));
}
