// Builds the WebAssembly binaries with CMake, in build/wasm.
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { generateTypes } from './declarations/generate.js';
import { root, run, which } from './shell.js';
import { wasmEnvironment } from './toolchain.js';

export const wasmFolder = join(root, 'build/wasm');

/** Ninja's own default of two more jobs than cores gains nothing, and can exhaust memory. */
export const parallel = [
  '--parallel',
  process.env.CMAKE_BUILD_PARALLEL_LEVEL ?? `${availableParallelism()}`,
];

/**
 * Builds these CMake targets, and gives the toolchain's environment. `definitions` stay in CMake's
 * cache for later builds.
 */
export function buildWasm(targets, definitions = []) {
  const env = wasmEnvironment();
  generateTypes(env);
  const stamp = join(wasmFolder, 'toolchain.txt');
  const toolchain = `${root}\n${which('emcc', env)}\n${which('ninja', env)}\n`;
  const configured = existsSync(stamp) && readFileSync(stamp, 'utf8') === toolchain;
  if (!configured) rmSync(wasmFolder, { recursive: true, force: true });
  if (!configured || definitions.length > 0) {
    const settings = [
      'CMAKE_BUILD_TYPE=Release',
      'CMAKE_CXX_FLAGS_RELEASE=-DNDEBUG',
      'CMAKE_EXPORT_COMPILE_COMMANDS=ON',
      ...definitions,
    ];
    const folders = ['-S', root, '-B', wasmFolder, '-G', 'Ninja', '--log-level=WARNING'];
    run('emcmake', ['cmake', ...folders, ...settings.map((each) => `-D${each}`)], { env });
    writeFileSync(stamp, toolchain);
  }
  if (targets.length > 0) {
    run('cmake', ['--build', wasmFolder, ...parallel, '--target', ...targets], { env });
  }
  return env;
}
