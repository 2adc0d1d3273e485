// `npm test [-- suite…]`: sets up what the suites need, and runs them.
// `npm test -- FILE [PATTERN]`: builds and runs one test file, or its tests that match the pattern.
import {
  exportAll,
  exportNodeTests,
  exportPackaged,
  installOrtPackages,
} from '../tests/onnx/exports.js';
import { generateTypes } from './lib/declarations/generate.js';
import { buildPackage, checkSize } from './lib/dist.js';
import { buildPreset, configurePreset, NATIVE_PACKAGES, testPreset } from './lib/native.js';
import { PLATFORM_SUITES } from '../tests/platforms/suites.js';
import { buildTestProgram, fuzz } from './lib/onnx.js';
import { installDebianPackages, installNpmPackages, installNpmPackagesOf } from './lib/packages.js';
import { isTestFile, runFile, runFolder, runNodeTests } from './lib/runners.js';
import { main, root, run, say, Stop } from './lib/shell.js';
import { recentNode } from './lib/toolchain.js';
import { buildWasm, parallel, wasmFolder } from './lib/wasm.js';

/** Runs these folders of networks with recorded results: natively, in Node and in Chromium. */
function testNetworks(folders) {
  const variables = { CONVKIT_NETWORKS: folders.join() };
  run(buildTestProgram('test_native'), ['--gtest_filter=Networks.*', '--gtest_brief=1'], {
    env: { ...process.env, ...variables },
  });
  const tests = ['tests/js/networks.test.js', 'tests/browser/model.test.js'];
  runNodeTests(tests, { ...variables, reporter: 'dot', isSlow: true });
}

/** `usesDist` suites test the built package. `extra` ones run only when they are named. */
const SUITES = {
  native: { packages: NATIVE_PACKAGES, run: () => testPreset('release') },
  wasm: {
    packages: ['googletest', 'nlohmann-json3-dev'],
    run() {
      const env = buildWasm(['tests/cpp/all'], ['CONVKIT_BUILD_TESTS=ON', 'CONVKIT_PRECOMPILE=ON']);
      const args = ['--test-dir', wasmFolder, '--output-on-failure', '--no-tests=error'];
      run('ctest', [...args, ...parallel], { env });
    },
  },
  js: {
    usesDist: true,
    run() {
      const preload = JSON.stringify(`${root}tests/js/support/without-addon.cjs`);
      const wasm = { NODE_OPTIONS: `--require ${preload}` };
      runFolder('tests/js', { ...wasm, CONVKIT_SIMD: 'simd128', CONVKIT_THREADS: '1' });
      runFolder('tests/js', {
        ...wasm,
        node: recentNode(),
        CONVKIT_SIMD: 'relaxed',
        CONVKIT_THREADS: '3',
      });
      runFolder('tests/js', { CONVKIT_BACKEND: 'native', CONVKIT_THREADS: '2' });
    },
  },
  browser: { usesDist: true, packages: ['chromium'], run: () => runFolder('tests/browser') },
  package: { usesDist: true, packages: ['chromium'], run: () => runFolder('tests/package') },
  ort: {
    usesDist: true,
    packages: ['chromium', 'espeak-ng'],
    run() {
      installOrtPackages();
      runFolder('tests/ort');
    },
  },
  docs: {
    usesDist: true,
    packages: NATIVE_PACKAGES,
    run() {
      buildPreset('release', ['--target', 'convkit', 'convkit_c']);
      runFolder('tests/docs');
    },
  },
  desktop: {
    extra: true,
    packages: [...NATIVE_PACKAGES, 'make'],
    run() {
      generateTypes();
      runFolder('tests/docs/desktop');
    },
  },
  'package-slow': {
    extra: true,
    usesDist: true,
    packages: ['firefox-esr', 'fonts-dejavu-core', 'git', 'webkit2gtk-driver', 'xauth', 'xvfb'],
    run() {
      installNpmPackagesOf('tests/package/hosts');
      runFolder('tests/package/slow');
    },
  },
  'node-tests': {
    extra: true,
    usesDist: true,
    packages: [...NATIVE_PACKAGES, 'chromium'],
    run: () => testNetworks([exportNodeTests()]),
  },
  onnx: {
    extra: true,
    usesDist: true,
    packages: [...NATIVE_PACKAGES, 'chromium'],
    run() {
      testNetworks(exportAll());
      runFolder('tests/onnx', { node: recentNode() });
    },
  },
  fuzz: {
    extra: true,
    packages: [...NATIVE_PACKAGES, 'clang-19', 'libclang-rt-19-dev'],
    run: fuzz,
  },
  training: {
    extra: true,
    usesDist: true,
    packages: [...NATIVE_PACKAGES, 'dataset-fashion-mnist'],
    run: () => runFolder('tests/training'),
  },
  asan: { extra: true, packages: NATIVE_PACKAGES, run: () => testPreset('asan') },
  'asan-xnnpack': { extra: true, packages: NATIVE_PACKAGES, run: () => testPreset('asan-xnnpack') },
  'tsan-pool': {
    extra: true,
    packages: NATIVE_PACKAGES,
    run: () => run(buildTestProgram('test_threads_tsan'), ['--gtest_brief=1']),
  },
  tsan: { extra: true, packages: NATIVE_PACKAGES, run: () => testPreset('tsan') },
  ...PLATFORM_SUITES,
};

await main(async () => {
  const all = Object.keys(SUITES);
  const asked = process.argv.slice(2);
  if (asked.length <= 2 && isTestFile(asked[0] ?? '')) return runFile(...asked);
  if (!asked.every((name) => all.includes(name)))
    throw new Stop(`name one test file, or some of the suites ${all.join(', ')}`);
  const names = asked.length > 0 ? asked : all.filter((name) => !SUITES[name].extra);

  await installNpmPackages();
  installDebianPackages([...new Set(names.flatMap((name) => SUITES[name].packages ?? []))]);
  if (names.some((name) => ['native', 'js', 'browser'].includes(name))) exportPackaged();
  // The addon then shares the objects of the native tests' library.
  if (names.includes('native')) configurePreset('release');
  if (names.some((name) => SUITES[name].usesDist)) checkSize(await buildPackage({ addon: true }));
  for (const name of names) {
    const start = performance.now();
    SUITES[name].run();
    say(`${name}: passed in ${((performance.now() - start) / 1000).toFixed(0)} s`);
  }
});
