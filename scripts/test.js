// `npm test [-- suite…]`: sets up what the suites need, and runs them.
import { readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { exportAll } from '../tests/onnx/exports.js';
import { buildPackage, checkSize } from './lib/dist.js';
import { buildPreset, NATIVE_PACKAGES, testPreset } from './lib/native.js';
import { PLATFORM_SUITES } from '../tests/platforms/suites.js';
import { buildTestProgram, fuzz } from './lib/onnx.js';
import { installDebianPackages, installNpmPackages } from './lib/packages.js';
import { main, root, run, say, Stop } from './lib/shell.js';
import { recentNode } from './lib/toolchain.js';
import { buildWasm, parallel, wasmFolder } from './lib/wasm.js';

function runTests(folder, { node = process.execPath, ...variables } = {}) {
  const files = readdirSync(join(root, folder)).filter((file) => file.endsWith('.test.js'));
  const args = [
    '--test',
    '--test-reporter=spec',
    `--test-concurrency=${availableParallelism()}`,
    ...files.map((file) => join(folder, file)),
  ];
  run(node, args, { stdio: 'inherit', env: { ...process.env, ...variables } });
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
      runTests('tests/js', { CONVKIT_SIMD: 'simd128', CONVKIT_THREADS: '1' });
      runTests('tests/js', { node: recentNode(), CONVKIT_SIMD: 'relaxed', CONVKIT_THREADS: '3' });
    },
  },
  browser: { usesDist: true, packages: ['chromium'], run: () => runTests('tests/browser') },
  package: { usesDist: true, packages: ['chromium'], run: () => runTests('tests/package') },
  docs: {
    usesDist: true,
    packages: NATIVE_PACKAGES,
    run() {
      buildPreset('release', ['--target', 'convkit']);
      runTests('tests/docs');
    },
  },
  'package-slow': {
    extra: true,
    usesDist: true,
    packages: ['firefox-esr', 'git'],
    run: () => runTests('tests/package/slow'),
  },
  onnx: {
    extra: true,
    usesDist: true,
    packages: NATIVE_PACKAGES,
    run() {
      const program = buildTestProgram('test_native');
      for (const folder of exportAll()) {
        const env = { ...process.env, CONVKIT_NETWORKS: folder };
        run(program, ['--gtest_filter=Networks.*'], { env });
        for (const test of ['tests/js/networks.test.js', 'tests/browser/model.test.js']) {
          run(process.execPath, ['--test', '--test-reporter=dot', test], { env });
        }
      }
      runTests('tests/onnx', { node: recentNode() });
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
    run: () => runTests('tests/training'),
  },
  asan: { extra: true, packages: NATIVE_PACKAGES, run: () => testPreset('asan') },
  tsan: { extra: true, packages: NATIVE_PACKAGES, run: () => testPreset('tsan') },
  ...PLATFORM_SUITES,
};

await main(async () => {
  const all = Object.keys(SUITES);
  const asked = process.argv.slice(2);
  if (!asked.every((name) => all.includes(name)))
    throw new Stop(`the suites are ${all.join(', ')}`);
  const names = asked.length > 0 ? asked : all.filter((name) => !SUITES[name].extra);

  installNpmPackages();
  installDebianPackages([...new Set(names.flatMap((name) => SUITES[name].packages ?? []))]);
  if (names.some((name) => SUITES[name].usesDist)) checkSize(await buildPackage());
  for (const name of names) {
    const start = performance.now();
    SUITES[name].run();
    say(`${name}: passed in ${((performance.now() - start) / 1000).toFixed(0)} s`);
  }
});
