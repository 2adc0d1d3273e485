// Builds the project in host/ against the library, by each route that docs/cpp.md gives.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { output, root, run } from '../../scripts/lib/shell.js';
import { buildFolder, cmake } from './cmake.js';

const host = join(root, 'tests/platforms/host');

function runHost(program, variables = {}) {
  const env = { ...process.env, ...variables };
  const { status, stdout, stderr } = spawnSync(program, { env, encoding: 'utf8' });
  assert.deepEqual({ status, stdout, stderr }, { status: 0, stdout: 'ok\n', stderr: '' });
}

/** Installs a build, moves the installed tree, and uses it through CMake and pkg-config. */
function useInstalled(build) {
  const scratch = join(build, 'installed');
  const prefix = join(scratch, 'moved');
  rmSync(scratch, { recursive: true, force: true });
  run('cmake', ['--install', build, '--prefix', join(scratch, 'prefix')]);
  renameSync(join(scratch, 'prefix'), prefix);

  cmake(scratch, ['-S', host], { CMAKE_PREFIX_PATH: prefix });
  runHost(join(scratch, 'host'));

  const env = { ...process.env, PKG_CONFIG_PATH: join(prefix, 'lib/pkgconfig') };
  const flags = output('pkg-config', ['--cflags', '--libs', 'convkit'], { env }).split(/\s+/);
  const program = join(scratch, 'by-pkg-config');
  run('g++', ['-std=c++20', join(host, 'host.cc'), ...flags, '-o', program]);
  runHost(program, { LD_LIBRARY_PATH: join(prefix, 'lib') });
  return prefix;
}

/** The demangled names of the symbols that files define, of those kinds that `nm` lists. */
function symbols(args, kinds) {
  const lines = output('nm', ['--demangle', '--defined-only', ...args], { maxBuffer: Infinity });
  return [...lines.matchAll(new RegExp(`^\\w+ ${kinds} (.*)$`, 'gm'))].map(([, name]) => name);
}

function checkExports(library, build) {
  const folder = join(root, 'engine/include/convkit');
  const headers = readdirSync(folder).map((file) => readFileSync(join(folder, file), 'utf8'));
  const words = new Set(headers.join(' ').match(/\w+/g));
  const nameOf = (symbol) =>
    symbol.replace(/^(typeinfo( name)?|vtable) for |\[abi:\w+\]|\(.*/g, '');
  const isPublic = (symbol) => {
    const parts = nameOf(symbol).match(/\w+/g);
    return parts[0] === 'convkit' && parts.every((part) => words.has(part));
  };
  const exported = symbols(['--dynamic', library], '\\w');
  assert.deepEqual(
    exported.filter((symbol) => !isPublic(symbol)),
    [],
    'exported, but private',
  );

  const objects = readdirSync(build, { recursive: true }).filter((file) =>
    /convkit\.dir.*\.o$/.test(file),
  );
  const defined = symbols(
    objects.map((file) => join(build, file)),
    'T',
  ).filter((symbol) => !nameOf(symbol).includes('detail::'));
  assert.ok(defined.length > 0);
  assert.deepEqual(
    defined.filter((symbol) => !exported.includes(symbol)),
    [],
    'public, but hidden',
  );
}

export function testStatic() {
  const build = buildFolder('static');
  cmake(build, ['--preset', 'dev'], { CONVKIT_BUILD_TESTS: 'OFF', CONVKIT_BUILD_EXAMPLES: 'OFF' });
  useInstalled(build);
}

/** The shared library is built by `add_subdirectory`, so that one build tries both. */
export function testShared() {
  const build = buildFolder('shared');
  cmake(build, ['-S', host], {
    CONVKIT_SOURCE: root,
    CONVKIT_INSTALL: 'ON',
    CONVKIT_PRECOMPILE: 'ON',
    CONVKIT_SIMD: 'sse2',
    BUILD_SHARED_LIBS: 'ON',
  });
  runHost(join(build, 'host'));
  checkExports(join(useInstalled(build), 'lib/libconvkit.so'), build);
}
