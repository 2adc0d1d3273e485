// Configures, builds and tests in a folder of build/.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { output, root, run, Stop } from '../../scripts/lib/shell.js';
import { parallel } from '../../scripts/lib/wasm.js';

export function buildFolder(name) {
  return join(root, 'build', name);
}

/** What CMake prints while it configures must match `report`. */
export function configure(folder, args, settings, report = /./) {
  const definitions = Object.entries(settings).map(([name, value]) => `-D${name}=${value}`);
  const printed = output('cmake', [...args, '-G', 'Ninja', '-B', folder, ...definitions], {
    stdio: [0, 'pipe', 2],
  });
  if (printed === undefined) throw new Stop(`could not configure ${folder}`);
  assert.match(printed, report);
}

/** Configures and builds. */
export function cmake(folder, args, settings, report) {
  configure(folder, args, settings, report);
  run('cmake', ['--build', folder, ...parallel]);
}

export function ctest(folder, variables = {}) {
  const args = ['--test-dir', folder, '--output-on-failure', '--no-tests=error', ...parallel];
  run('ctest', args, { env: { ...process.env, ...variables } });
}

/** Builds and runs all the C++ tests, with these changes to the `dev` preset. */
export function testWith(name, settings, report, variables = {}) {
  const folder = buildFolder(name);
  cmake(folder, ['--preset', 'dev'], { CONVKIT_BUILD_EXAMPLES: 'OFF', ...settings }, report);
  ctest(folder, variables);
}
