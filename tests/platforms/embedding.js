// Builds the project in host/ against the library, by each route that docs/cpp.md gives.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { output, root, run } from '../../scripts/lib/shell.js';
import { buildFolder, cmake, configure, ctest } from './cmake.js';

const host = join(root, 'tests/platforms/host');

function runHost(program, variables = {}) {
  const env = { ...process.env, ...variables };
  const { status, stdout, stderr } = spawnSync(program, { env, encoding: 'utf8' });
  assert.deepEqual({ status, stdout, stderr }, { status: 0, stdout: 'ok\n', stderr: '' });
}

function checkPackageFiles(prefix) {
  const files = readdirSync(prefix, { recursive: true }).filter((file) =>
    /\.(cmake|pc)$/.test(file),
  );
  assert.ok(files.length > 0);
  for (const file of files) {
    const text = readFileSync(join(prefix, file), 'utf8');
    assert.doesNotMatch(text, /(^|[\s";:=]|-[LI])\/\w+\//m, `${file} has an absolute path`);
  }
}

/** Installs a build, moves the installed tree, and uses it through CMake and pkg-config. */
function useInstalled(build) {
  const scratch = join(build, 'installed');
  const prefix = join(scratch, 'moved');
  rmSync(scratch, { recursive: true, force: true });
  run('cmake', ['--install', build, '--prefix', join(scratch, 'prefix')]);
  renameSync(join(scratch, 'prefix'), prefix);

  checkPackageFiles(prefix);

  cmake(scratch, ['-S', host], { CMAKE_PREFIX_PATH: prefix });
  ctest(scratch);

  const env = { ...process.env, PKG_CONFIG_PATH: join(prefix, 'lib/pkgconfig') };
  const flagsOf = (name) =>
    output('pkg-config', ['--cflags', '--libs', name], { env }).split(/\s+/);
  const libraries = { LD_LIBRARY_PATH: join(prefix, 'lib') };
  const program = join(scratch, 'by-pkg-config');
  const cpp = ['-std=c++20', join(host, 'host.cc'), ...flagsOf('convkit'), '-Wl,--gc-sections'];
  run('g++', [...cpp, '-o', program]);
  runHost(program, libraries);
  const example = join(scratch, 'c-by-pkg-config');
  run('gcc', [
    '-std=c99',
    join(root, 'examples/c/edges.c'),
    ...flagsOf('convkit_c'),
    '-o',
    example,
  ]);
  run(example, [], { env: { ...process.env, ...libraries } });

  const { version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const port = JSON.parse(readFileSync(join(root, 'native/vcpkg/vcpkg.json'), 'utf8'));
  assert.equal(output('pkg-config', ['--modversion', 'convkit'], { env }), version);
  assert.equal(port.version, version);
  assert.deepEqual(
    symbols(['--dynamic', join(prefix, 'lib/libconvkit_c.so')], '\\w').sort(),
    cFunctions(),
  );
  return prefix;
}

/** The demangled names of the symbols that files define, of those kinds that `nm` lists. */
function symbols(args, kinds) {
  const lines = output('nm', ['--demangle', '--defined-only', ...args], { maxBuffer: Infinity });
  return [...lines.matchAll(new RegExp(`^\\w+ ${kinds} (.*)$`, 'gm'))].map(([, name]) => name);
}

/** The names of the functions that the C headers declare, sorted. */
export function cFunctions() {
  const folder = join(root, 'native/include/convkit/c');
  const header = readdirSync(folder)
    .map((file) => readFileSync(join(folder, file), 'utf8'))
    .join('');
  return [...header.matchAll(/^CONVKIT_C_API [^(]*?(\w+)\(/gm)].map(([, name]) => name).sort();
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
  cmake(build, ['--preset', 'dev'], {
    CONVKIT_BUILD_TESTS: 'OFF',
    CONVKIT_BUILD_EXAMPLES: 'OFF',
    CMAKE_CXX_FLAGS_RELEASE: '-O0',
  });
  useInstalled(build);
  // The host calls `conv` and `sigmoid`. The linker must have dropped their neighbours.
  const kept = symbols([join(build, 'installed/by-pkg-config')], '\\w').join('\n');
  assert.match(kept, /convkit::sigmoid\(/);
  assert.doesNotMatch(kept, /convkit::(tanh|conv_transpose|load_model)\(/);
}

/** A source tree whose headers are relative links, as Homebrew's are: to a folder, or to each file. */
function linkedSources(folder, name, linksEachFile) {
  const [installed, include] = [join('/usr/include', name), join(folder, name, 'include')];
  rmSync(include, { recursive: true, force: true });
  const entries = linksEachFile ? readdirSync(installed) : [''];
  for (const entry of entries) {
    const link = join(include, name, entry);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(relative(dirname(link), join(installed, entry)), link);
  }
  return dirname(include);
}

/** Code that `-Ofast` and `-march` would change must come out the same, byte for byte. */
function compareCode(compiler) {
  const objects = [
    'convkit_kernels0.dir/__/engine/src/kernels/training.cc.o',
    'convkit.dir/__/engine/src/math/random.cc.o',
  ].map((file) => `native/CMakeFiles/${file}`);
  const [plain, hostile] = ['-O3', '-Ofast -march=haswell -mfma -fno-exceptions -fno-rtti'].map(
    (flags, i) => {
      const build = buildFolder(`host-flags-${compiler}-${i}`);
      const settings = {
        CMAKE_CXX_COMPILER: compiler,
        CMAKE_CXX_FLAGS_RELEASE: flags,
        CONVKIT_XNNPACK: 'OFF',
      };
      configure(build, ['-S', root], { ...settings, CONVKIT_SIMD: 'sse2' });
      run('cmake', ['--build', build, '--target', ...objects]);
      return objects.map((object) => readFileSync(join(build, object)));
    },
  );
  for (const [i, object] of objects.entries())
    assert.ok(plain[i].equals(hostile[i]), `the host's flags change ${object} with ${compiler}`);
}

/** A host that fetches convkit on a machine without its dependencies, and has flags that would break it. */
export function testHostFlags() {
  const build = buildFolder('host-flags');
  const sources = join(build, 'sources');
  const settings = {
    CONVKIT_SOURCE: root,
    CONVKIT_SIMD: 'sse2',
    CONVKIT_PRECOMPILE: 'ON',
    CMAKE_CXX_FLAGS: '-ffast-math -fno-exceptions -march=native',
    HOST_OPTIONS: '$<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>;-mavx2',
    CMAKE_UNITY_BUILD: 'ON',
    CMAKE_IGNORE_PATH: `/usr/include;/usr/local/include;${root}node_modules/protozero/include`,
    FETCHCONTENT_SOURCE_DIR_CONVKIT_PROTOZERO: linkedSources(sources, 'protozero', false),
    FETCHCONTENT_SOURCE_DIR_CONVKIT_JSON: linkedSources(sources, 'nlohmann', true),
  };
  cmake(build, ['-S', host], settings, /protozero.*fetching[^]*json.*fetching/);
  ctest(build);
  for (const compiler of ['g++', 'clang++-19']) compareCode(compiler);
}

/** The shared library is built within the host's project, so that one build tries both. */
export function testShared() {
  const build = buildFolder('shared');
  cmake(build, ['-S', host], {
    CONVKIT_SOURCE: root,
    CONVKIT_INSTALL: 'ON',
    CONVKIT_PRECOMPILE: 'ON',
    CONVKIT_SIMD: 'sse2',
    BUILD_SHARED_LIBS: 'ON',
    CMAKE_BUILD_TYPE: 'None',
  });
  ctest(build);
  checkExports(join(useInstalled(build), 'lib/libconvkit.so'), build);
}
