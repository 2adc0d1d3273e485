// Builds for systems that cannot run here, with the headers and linkers that come with Zig.
import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { output, root, run, Stop } from '../../scripts/lib/shell.js';
import { fromConda } from '../../scripts/lib/toolchain.js';
import { parallel } from '../../scripts/lib/wasm.js';
import { buildFolder, cmake, configure } from './cmake.js';
import { cFunctions } from './embedding.js';

const LLVM = '/usr/lib/llvm-19/bin';

/** Nothing here runs, so nothing is optimised. */
const SETTINGS = {
  CMAKE_BUILD_TYPE: 'None',
  CMAKE_CXX_FLAGS: '-O0 -g0 -fno-sanitize=all',
  CMAKE_TRY_COMPILE_TARGET_TYPE: 'STATIC_LIBRARY',
  CMAKE_AR: `${LLVM}/llvm-ar`,
  CMAKE_RANLIB: `${LLVM}/llvm-ranlib`,
  CMAKE_INSTALL_NAME_TOOL: `${LLVM}/llvm-install-name-tool`,
  CONVKIT_INSTALL: 'OFF',
  CONVKIT_KERNEL_FLAGS: '',
  CONVKIT_XNNPACK: 'OFF',
};

function zigPrefix() {
  const prefix = fromConda('zig', 'zig', ['zig']);
  if (!prefix) throw new Stop('could not get zig from conda-forge; install micromamba');
  return prefix;
}

const inspect = (tool, ...args) => output(`${LLVM}/llvm-${tool}`, args, { maxBuffer: Infinity });

/** Builds both libraries and links the examples. Gives the folder of the libraries. */
function buildWithZig(name, system, target) {
  const zig = join(zigPrefix(), 'bin/zig');
  const settings = {
    ...SETTINGS,
    CMAKE_SYSTEM_NAME: system,
    CMAKE_SYSTEM_PROCESSOR: 'arm64',
    CMAKE_C_COMPILER: `${zig};cc;--target=${target}`,
    CMAKE_CXX_COMPILER: `${zig};c++;--target=${target}`,
    CMAKE_DISABLE_FIND_PACKAGE_ZLIB: 'ON',
    CONVKIT_BUILD_EXAMPLES: 'ON',
    CONVKIT_PRECOMPILE: 'ON',
  };
  cmake(buildFolder(name), ['-S', root], settings, /kernels for neon/);
  return join(buildFolder(name), 'native');
}

export function testMacos() {
  const library = join(buildWithZig('macos', 'Darwin', 'aarch64-macos.11.0'), 'libconvkit_c.dylib');
  assert.match(inspect('readobj', library), /Mach-O arm64/);
  const exported = inspect('nm', '--extern-only', '--defined-only', library);
  assert.deepEqual(exported.match(/(?<= _)convkit_\w+/g).sort(), cFunctions());
}

export function testWindowsArm() {
  const library = join(
    buildWithZig('windows-arm', 'Windows', 'aarch64-windows-gnu'),
    'convkit_c.dll',
  );
  const listing = inspect('readobj', '--coff-exports', library);
  assert.match(listing, /COFF-ARM64/);
  assert.deepEqual(listing.match(/(?<=Name: )\w+/g).sort(), cFunctions());
}

/** Flags that give Clang the C++ library's headers from Zig, and the C headers of `system`. */
function zigHeaders(system, target) {
  const zig = zigPrefix();
  const query = ['c++', `--target=${target}`, '-dM', '-E', '-xc++', '/dev/null'];
  const macros = output(join(zig, 'bin/zig'), query).matchAll(/^#define (_LIBCPP_\w+) (.+)$/gm);
  return [
    ...[...macros].map(([, name, value]) => `-D${name}=${value}`),
    ...['libcxx/include', 'libcxxabi/include'].map((folder) => `-isystem${zig}/lib/zig/${folder}`),
    `-idirafter${zig}/lib/zig/libc/include/any-${system}-any`,
  ];
}

/** Compiles these sources of these targets, and gives the paths of their objects. */
function compile(folder, suffix, sources) {
  const objects = sources.map(
    ([target, file]) => `native/CMakeFiles/${target}.dir/${file}.${suffix}`,
  );
  run('cmake', ['--build', folder, ...parallel, '--target', ...objects]);
  return objects.map((object) => join(folder, object));
}

const KERNELS = [0, 1, 2].map((i) => [`convkit_kernels${i}`, '__/engine/src/kernels/resample.cc']);

/** The widest x86-64 vector registers that each object uses. */
function widestRegisters(objects, ...args) {
  return objects.map((object) => {
    const code = inspect('objdump', '--disassemble', ...args, object);
    return ['zmm', 'ymm', 'xmm'].find((name) => code.includes(`%${name}`));
  });
}

/**
 * Zig takes one processor at a time, so Clang compiles the files that differ between the halves of a
 * universal build: a kernel for each instruction set, their list, and one of their callers.
 */
export function testUniversal() {
  const folder = buildFolder('universal');
  const headers = zigHeaders('macos', 'aarch64-macos.11.0');
  const settings = {
    ...SETTINGS,
    CMAKE_SYSTEM_NAME: 'Darwin',
    CMAKE_OSX_ARCHITECTURES: 'arm64;x86_64',
    CMAKE_OSX_SYSROOT: folder,
    CMAKE_CXX_COMPILER: `${LLVM}/clang++`,
    CMAKE_CXX_COMPILER_TARGET: 'arm64-apple-macos11',
    CMAKE_CXX_FLAGS: ['-nostdlibinc', ...headers].join(' '),
  };
  // Clang joins the halves with the `lipo` that it finds in a folder given by -B.
  mkdirSync(folder, { recursive: true });
  if (!existsSync(join(folder, 'lipo'))) symlinkSync(`${LLVM}/llvm-lipo`, join(folder, 'lipo'));
  settings.CMAKE_CXX_FLAGS += ` -B${folder}`;
  configure(folder, ['-S', root], settings, /kernels for sse2;avx2;avx512 and neon/);

  const others = ['__/engine/src/core/copy.cc', 'src/processor.cc'].map((file) => [
    'convkit',
    file,
  ]);
  const objects = compile(folder, 'o', [...KERNELS, ...others]);
  const registers = widestRegisters(objects.slice(0, 3), '--macho', '--arch=x86_64');
  assert.deepEqual(registers, ['xmm', 'ymm', 'zmm']);
  const variantsOn = (arch) => {
    const wanted = inspect('nm', '--demangle', '--undefined-only', `--arch=${arch}`, objects[3]);
    return [...new Set(wanted.match(/(?<=kernel_table<.*, )\d/g))].sort();
  };
  assert.deepEqual([variantsOn('x86_64'), variantsOn('arm64')], [['0', '1', '2'], ['0']]);
}

/**
 * Compiles the libraries' sources with clang-cl, for Microsoft's ABI. Microsoft's own headers and
 * libraries are not free to fetch, so those of MinGW and libc++ stand in, and nothing is linked.
 */
export function testClangCl() {
  const folder = buildFolder('clang-cl');
  const asMingw =
    '-U_MSC_VER -fgnuc-version=4.2.1 -fno-ms-compatibility -D__MINGW32__ -D__MINGW64__';
  const runtime = '-D_UCRT -D__MSVCRT__ -D_LIBCPP_NO_VCRUNTIME';
  const headers = zigHeaders('windows', 'x86_64-windows-gnu').map((flag) => `/clang:${flag}`);
  const settings = {
    ...SETTINGS,
    CMAKE_SYSTEM_NAME: 'Windows',
    CMAKE_CXX_COMPILER: `${LLVM}/clang-cl`,
    CMAKE_AR: `${LLVM}/llvm-lib`,
    CMAKE_CXX_FLAGS: '/fp:fast /arch:AVX2 /GR- -Werror=unknown-argument -Qunused-arguments',
    CMAKE_CXX_FLAGS_NONE: [asMingw, runtime, ...headers].join(' '),
  };
  configure(folder, ['-S', root], settings, /kernels for sse2;avx2;avx512/);
  const files = readdirSync(join(root, 'native/src/c')).filter((file) => file.endsWith('.cc'));
  const objects = compile(folder, 'obj', [
    ...KERNELS,
    ...files.map((file) => ['convkit_c', `src/c/${file}`]),
  ]);
  assert.deepEqual(widestRegisters(objects.slice(0, 3)), ['xmm', 'ymm', 'zmm']);
  run('cmake', ['--build', folder, ...parallel, '--target', 'convkit']);
  // These come from Clang's own run-time library, which clang-cl does not link.
  const wanted = inspect('nm', '--undefined-only', join(folder, 'native/convkit.lib'));
  assert.match(wanted, /__CxxFrameHandler3/);
  assert.doesNotMatch(wanted, / __(cpu_\w+|\w+(ti[34]|odi4|[hb]f2|hfsf2))$/m);
}
