// Builds and tests the native library, through CMake's presets.
import { run } from './shell.js';
import { withBuildTools } from './toolchain.js';
import { parallel } from './wasm.js';

/** What the library and its tests need from Debian. */
export const NATIVE_PACKAGES = [
  'g++',
  'googletest',
  'libgtest-dev',
  'libprotozero-dev',
  'libpthreadpool-dev',
  'libxnnpack-dev',
  'nlohmann-json3-dev',
  'zlib1g-dev',
];

/** Gives the tools' environment. */
export function configurePreset(preset) {
  const env = withBuildTools();
  run('cmake', ['--preset', preset, '--log-level=WARNING'], { env });
  return env;
}

/** Builds with these further arguments, and gives the tools' environment. */
export function buildPreset(preset, args = []) {
  const env = configurePreset(preset);
  run('cmake', ['--build', '--preset', preset, ...parallel, ...args], { env });
  return env;
}

export function testPreset(preset) {
  const env = buildPreset(preset);
  run('ctest', ['--preset', preset, '--no-tests=error', ...parallel], { env });
}
