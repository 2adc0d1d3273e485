// Runs JavaScript in a Node of its own, for what a process can do only once.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../../..', import.meta.url));

/** An empty folder that lasts as long as the process. */
export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'convkit-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Gives `{ code, stdout, stderr }`. A program that does not end by itself is stopped, and has no code. */
export function runProgram(program, args, options = {}) {
  const settings = {
    cwd: root,
    timeout: 120_000,
    env: { ...process.env, NODE_TEST_CONTEXT: undefined },
    ...options,
  };
  return new Promise((resolve) => {
    const child = execFile(program, args, settings, (_, stdout, stderr) => {
      resolve({ code: child.exitCode, stdout, stderr });
    });
  });
}

export function runNode(args, options) {
  return runProgram(process.execPath, args, options);
}

/** Runs `fn(ck, ...args)` in a new process, with nothing loaded yet, and gives its result through JSON. */
export async function inFreshNode(fn, ...args) {
  const script = `import * as ck from 'convkit';
    console.log(JSON.stringify(await (${fn})(ck, ...${JSON.stringify(args)})));`;
  const { code, stdout, stderr } = await runNode([
    '--expose-gc',
    '--input-type=module',
    '-e',
    script,
  ]);
  if (code !== 0 || stderr) throw new Error(`exit code ${code}: ${stderr}`);
  return JSON.parse(stdout);
}
