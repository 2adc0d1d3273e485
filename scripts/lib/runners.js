// Runs test files: a folder of JavaScript tests, or a single file in either language.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { buildPackage } from './dist.js';
import { buildPreset, NATIVE_PACKAGES } from './native.js';
import { installDebianPackages } from './packages.js';
import { output, root, run, Stop } from './shell.js';

/** These tests install packages or train networks, and so get more time than the others. */
const SLOW_FOLDERS = ['tests/docs/desktop', 'tests/onnx', 'tests/package/slow', 'tests/training'];

/** The settings that are not named here are environment variables. */
export function runNodeTests(files, settings = {}) {
  const { node = process.execPath, reporter = 'spec', flags = [], isSlow, ...variables } = settings;
  const minutes = isSlow || SLOW_FOLDERS.includes(dirname(files[0])) ? 30 : 5;
  const args = [
    '--test',
    `--test-reporter=${reporter}`,
    `--test-concurrency=${availableParallelism()}`,
    `--test-timeout=${minutes * 60_000}`,
  ];
  run(node, [...args, ...flags, ...files], {
    stdio: 'inherit',
    env: { ...process.env, ...variables },
  });
}

export function runFolder(folder, settings) {
  const files = readdirSync(join(root, folder)).filter((file) => file.endsWith('.test.js'));
  runNodeTests(
    files.map((file) => join(folder, file)),
    settings,
  );
}

/** The full names of the tests that `file` defines. GoogleTest itself cannot filter by file. */
function testsIn(program, file) {
  const listing = `${program}.json`;
  if (output(program, ['--gtest_list_tests', `--gtest_output=json:${listing}`]) === undefined) {
    throw new Stop(`${program} cannot list its tests`);
  }
  return JSON.parse(readFileSync(listing, 'utf8')).testsuites.flatMap((suite) =>
    suite.testsuite
      .filter((test) => basename(test.file) === basename(file))
      .map((test) => `${suite.name}.${test.name}`),
  );
}

function runCppFile(file, name) {
  installDebianPackages(NATIVE_PACKAGES);
  const target = `test_${basename(dirname(file))}`;
  buildPreset('dev', ['--target', target]);
  const program = join(root, 'build/dev/tests/cpp', target);
  const tests = testsIn(program, file).filter((test) => new RegExp(name).test(test));
  if (tests.length === 0) throw new Stop(`no test of ${file} matches '${name}'`);
  run(program, [`--gtest_filter=${tests.join(':')}`], { stdio: 'inherit' });
}

export const isTestFile = (path) => path.endsWith('_test.cc') || path.endsWith('.test.js');

/** Builds only what `file` needs, the quick way, and runs its tests that match the pattern `name`. */
export async function runFile(file, name = '') {
  if (!existsSync(resolve(root, file))) throw new Stop(`there is no file ${file}`);
  if (file.endsWith('.cc')) return runCppFile(file, name);
  // The package's tests need its types, its optimised binaries and its addon.
  const isPackaged = file.includes('tests/package/');
  await buildPackage({
    quick: !isPackaged,
    addon: isPackaged || process.env.CONVKIT_BACKEND === 'native',
  });
  runNodeTests([file], { flags: name ? [`--test-name-pattern=${name}`] : [] });
}
