// Finds Emscripten, CMake and Ninja, or installs them into the user's cache folder, without root.
import { existsSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { atLeast, attempt, output, say, Stop, which } from './shell.js';

const EMSCRIPTEN = '4.0.9';
// conda-forge pins its Emscripten to Binaryen 117, which fails on what that Emscripten emits.
const BINARYEN = '121';

export const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'convkit');

/** The folder `name` of the cache, with these conda-forge packages; undefined if that fails. */
export function fromConda(name, program, packages) {
  const prefix = join(cache, name);
  const installed = () => existsSync(join(prefix, 'bin', program));
  // conda writes the history last, so an interrupted installation is made again.
  if (installed() && existsSync(join(prefix, 'conda-meta/history'))) return prefix;
  for (const conda of ['micromamba', 'mamba', 'conda'].filter((each) => which(each))) {
    say(`installing ${packages.join(' ')} from conda-forge into ${prefix}`);
    rmSync(prefix, { recursive: true, force: true });
    const from = ['--override-channels', '-c', 'conda-forge'];
    if (attempt(conda, ['create', '-q', '-y', '-p', prefix, ...from, ...packages]) && installed()) {
      return prefix;
    }
  }
  return undefined;
}

function fromEmsdk() {
  const folder = join(cache, 'emsdk');
  const tools = join(folder, 'upstream/emscripten');
  if (existsSync(join(folder, '.emscripten'))) return tools;
  say(`installing Emscripten ${EMSCRIPTEN} with emsdk into ${folder}`);
  const source = 'https://github.com/emscripten-core/emsdk.git';
  const done =
    (existsSync(folder) || attempt('git', ['clone', '-q', '--depth=1', source, folder])) &&
    ['install', 'activate'].every((step) => attempt(join(folder, 'emsdk'), [step, EMSCRIPTEN]));
  return done ? tools : undefined;
}

function missing(what) {
  return new Stop(
    `could not get ${what}. Install micromamba (https://mamba.readthedocs.io), then run this again.`,
  );
}

function prepend(env, folder) {
  env.PATH = `${folder}${delimiter}${env.PATH}`;
}

/** The environment `env`, with CMake and Ninja on its PATH. */
export function withBuildTools(env = process.env) {
  const result = { ...env };
  if (atLeast(output('cmake', ['--version'], { env }), '3.21') && which('ninja', env))
    return result;
  const prefix = fromConda('build-tools', 'ninja', ['cmake', 'ninja']);
  if (!prefix) throw missing('CMake 3.21 or later and Ninja');
  prepend(result, join(prefix, 'bin'));
  return result;
}

/** An environment in which `emcmake cmake` works. */
export function wasmEnvironment() {
  const env = { ...process.env };
  if (!atLeast(output('emcc', ['-dumpversion']), EMSCRIPTEN)) {
    const prefix = fromConda('emscripten', 'emcc', [`emscripten=${EMSCRIPTEN}`]);
    const tools = prefix ? join(prefix, 'bin') : fromEmsdk();
    if (!tools) throw missing(`Emscripten ${EMSCRIPTEN} or later`);
    prepend(env, tools);
    // These would belong to an older Emscripten.
    for (const name of ['EM_CONFIG', 'EM_CACHE', 'EMSDK']) delete env[name];
  }
  const binaryen = output('em-config', ['BINARYEN_ROOT'], { env }) ?? '';
  if (!atLeast(output(join(binaryen, 'bin/wasm-opt'), ['--version']), BINARYEN)) {
    env.EM_BINARYEN_ROOT = fromConda('binaryen', 'wasm-opt', [`binaryen=${BINARYEN}`]);
    if (!env.EM_BINARYEN_ROOT) throw missing(`Binaryen ${BINARYEN}`);
  }
  return withBuildTools(env);
}

/** A Node that has relaxed SIMD: this one, or the one that came with the toolchain. */
export function recentNode() {
  const isRecent = (node) => atLeast(output(node, ['--version']), '22');
  const found = [process.execPath, join(cache, 'emscripten/bin/node')].find(isRecent);
  const node = found ?? join(fromConda('node', 'node', ['nodejs>=22']) ?? '', 'bin/node');
  if (!isRecent(node)) throw missing('Node 22 or later');
  return node;
}

/** The folder of Emscripten's C and C++ headers. */
export function wasmSysroot(env) {
  return join(output('em-config', ['CACHE'], { env }) ?? dirname(which('emcc', env)), 'sysroot');
}
