// The suites of `npm run test:platforms`: other compilers, libraries, processors and systems.
import { mkdirSync } from 'node:fs';
import { NATIVE_PACKAGES } from '../../scripts/lib/native.js';
import { run } from '../../scripts/lib/shell.js';
import { buildFolder, testWith } from './cmake.js';
import { testClangCl, testMacos, testUniversal, testWindowsArm } from './cross.js';
import { testDebian13, unpack } from './debian13.js';
import { testHostFlags, testShared, testStatic } from './embedding.js';

function suite(packages, test) {
  return {
    extra: true,
    packages: [...NATIVE_PACKAGES, 'cmake', 'ninja-build', ...packages],
    run: test,
  };
}

/** For every instruction set. The kernels are optimised as ever; the rest compiles faster without. */
const QUICK = { CONVKIT_SIMD: '', CMAKE_CXX_FLAGS_RELEASE: '-O0' };

export const PLATFORM_SUITES = {
  static: suite(['pkgconf'], testStatic),
  shared: suite(['pkgconf'], testShared),
  'host-flags': suite(['clang-19'], testHostFlags),
  clang: suite(['clang-19'], () =>
    testWith('clang', {
      ...QUICK,
      CMAKE_CXX_COMPILER: 'clang++-19',
      CONVKIT_WARNINGS_AS_ERRORS: 'ON',
    }),
  ),
  // AVX-512's sizes of vectors and tiles, on a processor that lacks it.
  wide: suite([], () => testWith('wide', { CONVKIT_KERNEL_FLAGS: '-O1;-DCONVKIT_WIDE_VECTORS' })),
  // The kernels for processors that have none of their own. With those, as on Arm, 'auto' gives
  // XNNPACK the calls that it serves.
  portable: suite([], () =>
    testWith('portable', { CONVKIT_X86_64: 'OFF' }, /kernels for portable[^]*XNNPACK with the API/),
  ),
  debian13: suite([], testDebian13),
  'no-xnnpack': suite([], () =>
    testWith(
      'no-xnnpack',
      { CONVKIT_XNNPACK_LIBRARY: 'm' },
      /does not link.*own kernels and threads/,
    ),
  ),
  // With Debian's XNNPACK, which 'auto' takes on Arm.
  aarch64: suite(['g++-aarch64-linux-gnu', 'qemu-user'], () => {
    const packages = ['libxnnpack-dev', 'libpthreadpool-dev', 'libstdc++6'];
    const arm = ['APT::Architecture=arm64', 'APT::Architectures=arm64'];
    const tree = unpack(buildFolder('aarch64-packages'), 'bookworm', packages, arm);
    const libraries = `${tree}/usr/lib/aarch64-linux-gnu`;
    testWith(
      'aarch64',
      {
        CMAKE_SYSTEM_NAME: 'Linux',
        CMAKE_SYSTEM_PROCESSOR: 'aarch64',
        CMAKE_CXX_COMPILER: 'aarch64-linux-gnu-g++',
        CMAKE_CXX_FLAGS_RELEASE: '-O1',
        CMAKE_EXE_LINKER_FLAGS: `-Wl,-rpath-link,${libraries}`,
        CMAKE_CROSSCOMPILING_EMULATOR: `qemu-aarch64;-cpu;cortex-a72;-L;${tree}`,
        CONVKIT_XNNPACK_INCLUDE_DIR: `${tree}/usr/include`,
        CONVKIT_PTHREADPOOL_INCLUDE_DIR: `${tree}/usr/include`,
        CONVKIT_XNNPACK_LIBRARY: `${libraries}/libXNNPACK.so`,
        CONVKIT_PTHREADPOOL_LIBRARY: `${libraries}/libpthreadpool.so`,
      },
      /kernels for neon[^]*XNNPACK with the API/,
      // Emulated floating point is far slower.
      { CONVKIT_TEST_ROUNDS: '0.1' },
    );
  }),
  // The variables FETCHCONTENT_SOURCE_DIR_CONVKIT_… may name sources that are already there.
  'fetch-xnnpack': suite(['clang-19', 'git'], () => {
    const sources = Object.entries(process.env).filter(([name]) =>
      name.startsWith('FETCHCONTENT_'),
    );
    const compilers = { CMAKE_C_COMPILER: 'clang-19', CMAKE_CXX_COMPILER: 'clang++-19' };
    const settings = { ...Object.fromEntries(sources), ...compilers, CONVKIT_FETCH_XNNPACK: 'ON' };
    testWith('fetch-xnnpack', settings, /XNNPACK with the API of 2026, built/);
  }),
  windows: suite(['g++-mingw-w64-x86-64-posix', 'wine', 'wine64'], () => {
    const wine = { WINEPREFIX: buildFolder('wine'), WINEDEBUG: '-all' };
    // Two tests that both find no prefix would race to make it.
    mkdirSync(wine.WINEPREFIX, { recursive: true });
    run('wine', ['wineboot', '--init'], { env: { ...process.env, ...wine } });
    testWith(
      'windows',
      {
        ...QUICK,
        CMAKE_SYSTEM_NAME: 'Windows',
        // The C example uses the DLL.
        CONVKIT_BUILD_EXAMPLES: 'ON',
        CMAKE_DISABLE_FIND_PACKAGE_ZLIB: 'ON',
        CMAKE_C_COMPILER: 'x86_64-w64-mingw32-gcc-posix',
        CMAKE_CXX_COMPILER: 'x86_64-w64-mingw32-g++-posix',
        CMAKE_EXE_LINKER_FLAGS: '-static',
        CMAKE_CROSSCOMPILING_EMULATOR: 'wine',
      },
      /not found.*own kernels and threads/,
      wine,
    );
  }),
  'clang-cl': suite(['clang-tools-19', 'lld-19', 'llvm-19'], testClangCl),
  macos: suite(['llvm-19'], testMacos),
  universal: suite(['clang-19', 'llvm-19'], testUniversal),
  'windows-arm': suite(['llvm-19'], testWindowsArm),
};
