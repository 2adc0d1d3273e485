// A new user's project: an empty folder, the package installed in it, and the files of ../app.
import assert from 'node:assert/strict';
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { root, runNode, runProgram, temporaryFolder } from '../../js/support/process.js';

/** What app/scenario.js gives with that many threads, on that back end. */
export function expected(threads, backend = 'wasm') {
  return {
    backend,
    threads,
    best: true,
    values: [288, 6, 2.5],
    worker: { backend, threads, value: 42 },
  };
}

/** Gives what the program printed, and fails if it does. */
export async function succeed(program, args, cwd, options) {
  const { code, stdout, stderr } = await runProgram(program, args, { cwd, ...options });
  assert.equal(code, 0, `${program} ${args.join(' ')}\n${stdout}${stderr}`);
  return stdout;
}

/** Packs dist/ as it is, and gives the tarball's path. */
export async function pack() {
  const folder = temporaryFolder();
  const args = ['pack', '--ignore-scripts', '--silent', '--pack-destination', folder];
  return join(folder, (await succeed('npm', args, root)).trim());
}

export async function createProject(installArgs, options) {
  const folder = temporaryFolder();
  writeFileSync(join(folder, 'package.json'), '{ "private": true, "type": "module" }');
  await succeed('npm', ['install', '--no-audit', '--no-fund', ...installArgs], folder, options);
  cpSync(join(root, 'tests/package/app'), folder, { recursive: true });
  for (const file of ['onnx.js', 'worker.js'])
    cpSync(join(root, 'tests/js/support', file), join(folder, file));
  return folder;
}

/** Runs a new script of the project, which prints JSON. */
export async function runScript(folder, file, source, node = process.execPath) {
  writeFileSync(join(folder, file), source);
  return JSON.parse(await succeed(node, [file], folder));
}

export const IMPORTING = `import './main.js'; console.log(JSON.stringify(await outcome));`;

export async function assertCommandWorks(folder) {
  const script = `import { writeFileSync } from 'node:fs'; import { doubler } from './worker.js';
    writeFileSync('model.onnx', doubler());`;
  assert.equal((await runNode(['--input-type=module', '-e', script], { cwd: folder })).code, 0);
  const args = ['--offline', '--no', 'convkit', 'check', 'model.onnx', '--shape', 'x=1,1,9'];
  assert.match(await succeed('npx', args, folder), /Conv[^]*peak memory/);
}
