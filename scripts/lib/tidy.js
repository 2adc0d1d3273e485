// Runs clang-tidy on C++ sources, each once, with the flags of the build that compiles it.
import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { cmakeSettings } from '../../tests/benchmarks/lib/setup.js';
import { root, run, Stop } from './shell.js';
import { wasmSysroot, withBuildTools } from './toolchain.js';
import { buildWasm, wasmFolder } from './wasm.js';

const folder = join(root, 'build/tidy');

function commandsIn(build) {
  return JSON.parse(readFileSync(join(build, 'compile_commands.json'), 'utf8'));
}

/** The commands for wasm/, as plain Clang must be told them. */
function wasmCommands() {
  const sysroot = wasmSysroot(buildWasm([]));
  const clang = `clang++ --target=wasm32-unknown-emscripten --sysroot="${sysroot}"`;
  const driver = `${clang} -isystem "${sysroot}/include/compat" -Wno-unused-command-line-argument`;
  return commandsIn(wasmFolder)
    .filter(({ file }) => file.startsWith(join(root, 'wasm')))
    .map((entry) => ({ ...entry, command: entry.command.replace(/^.*?em\+\+"?/, driver) }));
}

function writeDatabase() {
  const native = join(folder, 'native');
  const settings = ['--preset', 'dev', '-B', native, '--log-level=WARNING'];
  run('cmake', [...settings, ...cmakeSettings()], { env: withBuildTools() });
  const byFile = new Map(
    [...commandsIn(native), ...wasmCommands()].map((each) => [each.file, each]),
  );
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'compile_commands.json'), JSON.stringify([...byFile.values()]));
}

export async function tidy(files) {
  writeDatabase();
  const waiting = [...files];
  const failed = [];
  const check = (file) =>
    new Promise((resolve) => {
      const args = ['-p', folder, '--quiet', '--extra-arg=-Wno-unknown-warning-option', file];
      execFile('clang-tidy-19', args, { cwd: root, maxBuffer: Infinity }, (error, findings) => {
        if (error) failed.push(file);
        process.stdout.write(findings);
        resolve();
      });
    });
  const work = async () => {
    while (waiting.length > 0) await check(waiting.shift());
  };
  await Promise.all(Array.from({ length: availableParallelism() }, work));
  if (failed.length > 0) throw new Stop(`clang-tidy objects to ${failed.join(', ')}`);
}
