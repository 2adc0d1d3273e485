// docs/guide-desktop.md, word for word. It builds the library with the default options, and so
// without the precompiled header, which could hide a missing include.
import assert from 'node:assert/strict';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { withBuildTools } from '../../../scripts/lib/toolchain.js';
import { root, runProgram, temporaryFolder } from '../../js/support/process.js';
import { succeed } from '../../package/support/project.js';
import { blocksLabelled } from '../blocks.js';
import { SAMPLE_MODEL } from '../model.js';
import { cOf, cppOf } from '../samples.js';

const PAGE = 'docs/guide-desktop.md';
const [lists] = blocksLabelled(PAGE, 'cmake');
const [commands] = blocksLabelled(PAGE, 'sh');
const SETTINGS = { env: withBuildTools(), timeout: 1_500_000 };
const folder = temporaryFolder();
symlinkSync(root, join(folder, 'convkit'));

async function follow(files) {
  for (const [name, contents] of Object.entries(files)) writeFileSync(join(folder, name), contents);
  await succeed('sh', ['-ec', commands], folder, SETTINGS);
  const program = join(folder, 'build/my_app');
  writeFileSync(join(folder, 'model.onnx'), SAMPLE_MODEL);
  await succeed(program, [], folder);
  // It has really read the model, since it fails on a damaged one.
  writeFileSync(join(folder, 'model.onnx'), SAMPLE_MODEL.subarray(0, 99));
  assert.match((await runProgram(program, [], { cwd: folder })).stderr, /cut short/);
}

test('the C++ program builds and runs', () =>
  follow({ 'CMakeLists.txt': lists, 'main.cc': cppOf(PAGE)[0] }));

test('the C program builds and runs', () =>
  follow({
    'CMakeLists.txt': lists.replace('main.cc', 'main.c').replace('convkit::convkit', 'convkit::c'),
    'main.c': cOf(PAGE)[0],
  }));

test('the bindings compile file by file too, without a precompiled header', async () => {
  await succeed('cmake', ['-B', 'build', '-DCONVKIT_BUILD_ADDON=ON'], folder, SETTINGS);
  const targets = ['--target', 'convkit_addon', '--parallel', '4'];
  await succeed('cmake', ['--build', 'build', ...targets], folder, SETTINGS);
});
