// Builds the package into dist/: the binaries, the JavaScript for browsers and Node, and the types.
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { brotliCompressSync } from 'node:zlib';
import { addonFile, buildAddon } from './addon.js';
import { generateTypes } from './declarations/generate.js';
import { minifyFolder } from './minify.js';
import { installNpmPackages } from './packages.js';
import { output, root, say, Stop } from './shell.js';
import { emitTypes } from './types.js';
import { buildWasm, wasmFolder } from './wasm.js';

export const BINARIES = ['simd128', 'relaxed'];
const SIZE_LIMIT = 475_000;

const dist = join(root, 'dist');
const sources = join(root, 'js/src');

/** For each host, the files of its folder in dist/ and their sources. */
const SHARED = {
  index: 'index.ts',
  worker: 'worker/index.ts',
  ort: 'ort/index.ts',
  'model-worker': 'worker/serve.ts',
};
const PUBLIC = ['index', 'worker', 'ort'];
const ENTRIES = {
  web: { ...SHARED, thread: 'host/web-thread.ts' },
  node: { ...SHARED, thread: 'host/node-thread.ts', cli: 'cli.ts' },
  workerd: { index: SHARED.index, ort: SHARED.ort },
};

async function bundle(host, glue, settings = {}) {
  const { build } = await import('esbuild');
  const binaryAsModule = {
    name: 'binary',
    setup: (builder) =>
      builder.onResolve({ filter: /^#relaxed\.wasm$/ }, () => ({
        path: '../relaxed.wasm',
        external: true,
      })),
  };
  await build({
    absWorkingDir: sources,
    entryPoints: ENTRIES[host],
    outdir: host === 'web' ? dist : join(dist, host),
    platform: host === 'node' ? 'node' : 'browser',
    alias: { '#host': join(sources, `host/${host}.ts`), '#glue': glue },
    plugins: [binaryAsModule],
    external: ['sharp'],
    tsconfigRaw: {},
    bundle: true,
    splitting: true,
    format: 'esm',
    target: 'es2022',
    minify: host === 'web',
    logLevel: 'warning',
    ...settings,
  });
}

/** All public entries in one CommonJS file, for Jest and the Nodes that cannot require a module. */
function bundleCommonJs(glue) {
  const contents = PUBLIC.map((name) => `export * as ${name} from './${SHARED[name]}';`).join('\n');
  return bundle('node', glue, {
    entryPoints: [],
    stdin: { contents, resolveDir: sources },
    outdir: undefined,
    outfile: join(dist, 'node/commonjs.cjs'),
    splitting: false,
    format: 'cjs',
    define: { 'import.meta.url': 'moduleUrl' },
    banner: {
      js: `'use strict';\nconst moduleUrl = require('node:url').pathToFileURL(__filename).href;`,
    },
  });
}

/**
 * Serves `import` and `require` from one engine and one set of types. TypeScript lets an ES module
 * use CommonJS types but not the reverse, so the types are marked as those.
 */
function writeEntries() {
  writeFileSync(join(dist, 'types/package.json'), '{ "type": "commonjs" }\n');
  // This is what importing a binary gives in workerd.
  writeFileSync(
    join(dist, 'types/binary.d.ts'),
    'declare const binary: WebAssembly.Module;\nexport = binary;\n',
  );
  for (const name of PUBLIC) {
    const types = SHARED[name].replace('.ts', '.js');
    // `export *` leaves out a default export, which only `convkit/ort` has.
    const hasDefault = name === 'ort';
    const more = hasDefault ? `import all from './${types}';\nexport default all;\n` : '';
    writeFileSync(join(dist, `types/${name}.d.mts`), `export * from './${types}';\n${more}`);
    const load = `let all;\ntry {\n  all = require('./${name}.js');\n} catch {\n  all = require('./commonjs.cjs').${name};\n}\n`;
    // Tools that read a CommonJS file without running it see a default export only by its name.
    const code = hasDefault
      ? `${load}exports.__esModule = true;\nexports.default = Object.assign(exports, all).default;\n`
      : `${load}module.exports = all;\n`;
    writeFileSync(join(dist, `node/${name}.cjs`), code);
  }
}

/** The binaries and their glue hold code of these, whose licences ask for their notices. */
function writeNotices(env) {
  const emscripten = output('em-config', ['EMSCRIPTEN_ROOT'], { env });
  const licences = {
    Emscripten: join(emscripten, 'LICENSE'),
    musl: join(emscripten, 'system/lib/libc/musl/COPYRIGHT'),
    "LLVM's libc++": join(emscripten, 'system/lib/libcxx/LICENSE.TXT'),
    protozero: join(root, 'node_modules/protozero/LICENSE.md'),
    "protozero's parts of Folly": join(root, 'node_modules/protozero/LICENSE.from_folly'),
  };
  const texts = Object.entries(licences).map(
    ([name, file]) => `# ${name}\n\n${readFileSync(file, 'utf8')}`,
  );
  texts.push(
    "# nlohmann-json, in Node's addon\n\nCopyright (c) Niels Lohmann. It is under the MIT licence, whose terms are in musl's notice above.\n",
  );
  writeFileSync(join(dist, 'NOTICES.txt'), texts.join('\n\n'));
}

/** Prints the most that a page downloads, one binary and all the JavaScript, and gives it. */
function printSize() {
  const sizes = (ending) =>
    readdirSync(dist)
      .filter((file) => file.endsWith(ending))
      .map((file) => brotliCompressSync(readFileSync(join(dist, file))).length);
  const wasm = Math.max(...sizes('.wasm'));
  const js = sizes('.js').reduce((sum, size) => sum + size);
  const kb = (bytes) => `${(bytes / 1000).toFixed(1)} KB`;
  say(`a page downloads ${kb(wasm + js)} under Brotli: wasm ${kb(wasm)}, JavaScript ${kb(js)}`);
  return wasm + js;
}

/**
 * Brings dist/ up to date, and gives the size of the download. `quick` skips the optimiser and the
 * types, and gives no size. Without `addon`, the addon is only kept up to date where an earlier
 * build has made it.
 */
export async function buildPackage({ binaries = BINARIES, quick = false, addon = false } = {}) {
  // Parsing the headers installs the toolchain, while npm installs its packages.
  const packages = installNpmPackages();
  generateTypes();
  await packages;
  const targets = binaries.map((name) => (quick ? `${name}_quick` : name));
  const env = buildWasm(targets);
  const built = (file) => targets.map((target) => join(wasmFolder, 'wasm', target, file));
  if (new Set(built('engine.js').map((glue) => readFileSync(glue, 'utf8'))).size > 1) {
    throw new Stop('the two binaries need different glue, but the package has one for both');
  }

  mkdirSync(join(dist, 'types'), { recursive: true });
  for (const file of readdirSync(dist).filter((each) => !['native', 'types'].includes(each))) {
    rmSync(join(dist, file), { recursive: true });
  }
  built('engine.wasm').forEach((file, i) => {
    copyFileSync(file, join(dist, `${binaries[i]}.wasm`));
  });
  const glue = built('engine.js')[0];
  for (const host of Object.keys(ENTRIES)) await bundle(host, glue);
  await bundleCommonJs(glue);
  if (!quick) await minifyFolder(dist);
  if (addon || existsSync(addonFile)) buildAddon();
  if (!quick) emitTypes(PUBLIC.map((name) => SHARED[name]));
  writeEntries();
  writeNotices(env);
  return quick ? undefined : printSize();
}

export const isWholePackageBuilt = () =>
  BINARIES.every((name) => existsSync(join(dist, `${name}.wasm`)));

export function checkSize(bytes) {
  if (bytes > SIZE_LIMIT)
    throw new Stop(`the download is over its limit of ${SIZE_LIMIT / 1000} KB`);
}
