// Runs clang-tidy on C++ sources, each once, with the flags of the build that compiles it.
import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';
import { cmakeSettings } from '../../tests/benchmarks/lib/setup.js';
import { root, run, Stop } from './shell.js';
import { wasmSysroot, withBuildTools } from './toolchain.js';
import { buildWasm, wasmFolder } from './wasm.js';

const folder = join(root, 'build/tidy');
const BATCH = 6;
/** Only the Clang that has made a precompiled header can read it. */
const PRECOMPILED = / -Xclang -include(-pch)? -Xclang ("[^"]*"|\S+)/g;

function commandsIn(build) {
  const text = readFileSync(join(build, 'compile_commands.json'), 'utf8');
  // Clang refuses these flags of GCC's.
  return JSON.parse(
    text.replace(
      / -fno-(allow-store-data-races|gnu-unique|single-precision-constant|tree-loop-if-convert)/g,
      '',
    ),
  );
}

/** The command of a unity build's unit, for each source that it includes. */
function sourcesOf(entry) {
  if (!entry.file.includes('/Unity/')) return [entry];
  return [...readFileSync(entry.file, 'utf8').matchAll(/^#include "(.*)"/gm)].map(([, file]) => ({
    ...entry,
    file,
    command: entry.command.replace(entry.file, file),
  }));
}

/** The commands for wasm/ and js/bindings, as plain Clang must be told them. */
function wasmCommands() {
  const sysroot = wasmSysroot(buildWasm([]));
  const clang = `clang++ --target=wasm32-unknown-emscripten --sysroot="${sysroot}"`;
  const driver = `${clang} -isystem "${sysroot}/include/compat" -Wno-unused-command-line-argument`;
  return commandsIn(wasmFolder)
    .flatMap(sourcesOf)
    .filter(({ file }) => ['wasm', 'js/bindings'].some((name) => file.startsWith(join(root, name))))
    .map((entry) => ({
      ...entry,
      command: entry.command.replace(/^.*?em\+\+"?/, driver).replace(PRECOMPILED, ''),
    }));
}

function writeDatabase() {
  const native = join(folder, 'native');
  const settings = [
    '--preset',
    'dev',
    '-B',
    native,
    '--log-level=WARNING',
    '-DCONVKIT_PRECOMPILE=OFF',
    '-DCONVKIT_BUILD_ADDON=ON',
  ];
  run('cmake', [...settings, ...cmakeSettings()], { env: withBuildTools() });
  // The addon compiles some of the library's files again; the library's own commands come first.
  const byFile = new Map(
    [...commandsIn(native).reverse(), ...wasmCommands()].map((each) => [each.file, each]),
  );
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'compile_commands.json'), JSON.stringify([...byFile.values()]));
  return byFile;
}

/** Files of one folder that compile with the same flags, a few at a time. */
function batchesOf(files, database) {
  const groups = new Map();
  for (const file of files) {
    const flags = database.get(join(root, file))?.command.replace(/ -o .*/, '') ?? file;
    const key = `${dirname(file)} ${flags}`;
    groups.set(key, [...(groups.get(key) ?? []), file]);
  }
  return [...groups.values()].flatMap((group) => split(group, Math.ceil(group.length / BATCH)));
}

function split(files, parts) {
  return Array.from({ length: parts }, (_, part) => files.filter((_, i) => i % parts === part));
}

/**
 * Most of clang-tidy's time goes on the standard headers, so it reads a batch as one unit. A batch
 * that fails, as it does when two files have a local name in common, is halved and tried again.
 */
export async function tidy(files) {
  const waiting = batchesOf(files, writeDatabase());
  const failed = [];
  const check = (batch) =>
    new Promise((resolve) => {
      const [file, ...others] = batch;
      const flags = [
        '-Wno-unknown-warning-option',
        ...others.flatMap((other) => ['-include', join(root, other)]),
      ];
      const args = ['-p', folder, '--quiet', ...flags.map((flag) => `--extra-arg=${flag}`), file];
      if (others.length > 0) args.push('--checks=-bugprone-suspicious-include');
      execFile('clang-tidy-19', args, { cwd: root, maxBuffer: Infinity }, (error, findings) => {
        if (error && others.length > 0) {
          waiting.push(...split(batch, 2));
        } else if (error) {
          failed.push(file);
          process.stdout.write(findings);
        }
        resolve();
      });
    });
  const work = async () => {
    while (waiting.length > 0) await check(waiting.shift());
  };
  await Promise.all(Array.from({ length: availableParallelism() }, work));
  if (failed.length > 0) throw new Stop(`clang-tidy objects to ${failed.join(', ')}`);
}
