// Installs the peers and builds convkit, each only where a run needs it.
import { join, resolve } from 'node:path';
import { buildPackage } from '../../../scripts/lib/dist.js';
import { NATIVE_PACKAGES } from '../../../scripts/lib/native.js';
import {
  installDebianPackages,
  installNpmPackages,
  installNpmPackagesOf,
} from '../../../scripts/lib/packages.js';
import { Stop, root, run } from '../../../scripts/lib/shell.js';
import { cache, fromConda, withBuildTools } from '../../../scripts/lib/toolchain.js';
import { parallel } from '../../../scripts/lib/wasm.js';

export const BENCHMARKS = join(root, 'tests/benchmarks');
export const PYTHON = join(cache, 'peers/bin/python');
const PYTHON_PACKAGES = ['pytorch-cpu', 'torchvision', 'onnx', 'onnxruntime', 'safetensors'];

export const nativeProgram = (library, preset) =>
  join(root, 'build', preset, 'tests/benchmarks', `bench_${library}`);

export function requireConda(name, program, packages) {
  const prefix = fromConda(name, program, packages);
  if (!prefix) throw new Stop(`could not get ${packages[0]} from conda-forge; install micromamba`);
  return prefix;
}

export function installPython() {
  requireConda('peers', 'python', PYTHON_PACKAGES);
}

/** Installs oneDNN, and gives the arguments with which CMake configures the native contenders. */
export function cmakeSettings() {
  const prefix = requireConda('onednn', '../include/dnnl.h', ['onednn=3']);
  return ['-DCONVKIT_BUILD_BENCHMARKS=ON', `-DONEDNN_PREFIX=${prefix}`];
}

function buildNative(preset) {
  installDebianPackages(NATIVE_PACKAGES);
  const env = withBuildTools();
  // The variable names a build of XNNPACK to race in place of the system's.
  const prefix = process.env.CONVKIT_XNNPACK_PREFIX;
  const settings = [
    ...cmakeSettings(),
    `-DCONVKIT_XNNPACK_PREFIX=${prefix ? resolve(prefix) : ''}`,
  ];
  run('cmake', ['--preset', preset, '--log-level=WARNING', ...settings], { env });
  run('cmake', ['--build', '--preset', preset, ...parallel, '--target', 'benchmarks'], { env });
}

async function installJavaScriptPeers() {
  await installNpmPackages();
  installNpmPackagesOf('tests/benchmarks');
}

export async function setUp(suite, { libraries, preset }) {
  if (libraries.includes('pytorch') || libraries.includes('onnxruntime')) installPython();
  if (suite === 'native') return buildNative(preset);
  await installJavaScriptPeers();
  if (suite === 'chromium') installDebianPackages(['chromium']);
  if (libraries.includes('convkit')) await buildPackage({ addon: suite === 'addon' });
}
