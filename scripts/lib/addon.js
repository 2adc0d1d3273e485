// Builds the Node-API addon for this machine, into dist/native.
import { copyFileSync, existsSync, mkdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parallel } from './wasm.js';
import { attempt, root, say, which } from './shell.js';
import { fromConda, withBuildTools } from './toolchain.js';

export const addonFile = join(root, `dist/native/${process.platform}-${process.arch}.node`);

const hasCompiler = () => process.env.CXX || ['c++', 'g++', 'clang++'].some((name) => which(name));

/** Where the system lacks nlohmann-json, it comes from conda-forge, or else CMake fetches it. */
function jsonSettings() {
  const header = 'include/nlohmann/json.hpp';
  if (['/usr', '/usr/local'].some((prefix) => existsSync(join(prefix, header)))) return [];
  const prefix = fromConda('json', `../${header}`, ['nlohmann_json=3']);
  return prefix ? [`-DCONVKIT_JSON_DIR=${join(prefix, 'include')}`] : [];
}

/** Builds it, and gives its path, or undefined if that fails. */
function compile() {
  const env = withBuildTools();
  // Where the tests' build is at hand, the addon shares its objects.
  const shared = join(root, 'build/release');
  const isShared = existsSync(join(shared, 'build.ninja'));
  const folder = isShared ? shared : join(root, 'build/addon');
  const own = ['BUILD_TYPE=Release', 'CXX_FLAGS_RELEASE=-O2 -DNDEBUG'].map(
    (each) => `-DCMAKE_${each}`,
  );
  const settings = isShared
    ? []
    : [
        '-G',
        'Ninja',
        ...own,
        '-DCONVKIT_PRECOMPILE=ON',
        '-DCONVKIT_XNNPACK=OFF',
        ...jsonSettings(),
      ];
  const configure = ['-S', root, '-B', folder, '--log-level=WARNING', '-DCONVKIT_BUILD_ADDON=ON'];
  const isBuilt =
    attempt('cmake', [...configure, ...settings], { env }) &&
    attempt('cmake', ['--build', folder, ...parallel, '--target', 'convkit_addon'], { env });
  return isBuilt ? join(folder, 'native/node/convkit.node') : undefined;
}

/** Says whether dist/ now has the addon. Without it the package still works, in WebAssembly. */
export function buildAddon() {
  // A new file leaves the old one to any process that has it loaded.
  rmSync(addonFile, { force: true });
  const built = hasCompiler() && compile();
  if (!built) {
    const reason = hasCompiler() ? 'its build failed' : 'there is no C++ compiler';
    say(`the package has no native addon, since ${reason}; Node will run WebAssembly`);
    return false;
  }
  mkdirSync(dirname(addonFile), { recursive: true });
  copyFileSync(built, addonFile);
  return true;
}
