// The longer checks of the ONNX importer.
import { copyFileSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { exportNodeTests } from '../../tests/onnx/exports.js';
import { buildPreset } from './native.js';
import { root, run } from './shell.js';
import { withBuildTools } from './toolchain.js';
import { parallel } from './wasm.js';

/** Builds the native test program `name`, and gives its path. */
export function buildTestProgram(name) {
  buildPreset('release', ['--target', name]);
  return join(root, 'build/release/tests/cpp', name);
}

/** Fuzzes for ten minutes, from the tests' models and ONNX's node tests. The corpus is kept. */
export function fuzz() {
  const folder = join(root, 'build/fuzz');
  const corpus = join(folder, 'corpus');
  mkdirSync(corpus, { recursive: true });
  for (const program of ['test_graph', 'test_quantized', 'test_sequence', 'test_vision']) {
    run(buildTestProgram(program), ['--gtest_brief=1'], {
      env: { ...process.env, CONVKIT_FUZZ_SEEDS: corpus },
    });
  }
  const nodeTests = exportNodeTests();
  for (const name of readdirSync(nodeTests)) {
    copyFileSync(join(nodeTests, name, 'model.onnx'), join(corpus, name));
  }
  const env = withBuildTools();
  const compiler = '-DCMAKE_CXX_COMPILER=clang++-19';
  run('cmake', ['-S', 'tests/fuzz', '-B', folder, '-G', 'Ninja', compiler], { env });
  run('cmake', ['--build', folder, ...parallel], { env });
  const limits = ['-max_total_time=600', '-timeout=10', '-malloc_limit_mb=256', '-max_len=4096'];
  run(join(folder, 'fuzz_onnx'), [...limits, `-artifact_prefix=${folder}/`, corpus]);
}
