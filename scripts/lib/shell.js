// Running programs, for the scripts. It imports nothing that needs installing.
import { spawnSync } from 'node:child_process';
import { accessSync, constants } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));

/** A failure that the user can mend from its message alone. */
export class Stop extends Error {}

export function say(text) {
  console.error(`convkit: ${text}`);
}

/** The path of a program on the PATH, or undefined. */
export function which(name, env = process.env) {
  for (const folder of (env.PATH ?? '').split(delimiter)) {
    try {
      accessSync(join(folder, name), constants.X_OK);
      return join(folder, name);
    } catch {
      continue;
    }
  }
  return undefined;
}

/** Runs a program in the repository's root, and says whether it succeeded. */
export function attempt(program, args, options = {}) {
  // Progress goes to stderr, since `npm pack` reads stdout.
  return spawnSync(program, args, { cwd: root, stdio: [0, 2, 2], ...options }).status === 0;
}

export function run(program, args, options) {
  if (!attempt(program, args, options))
    throw new Stop(`failed: ${[program, ...args].join(' ').slice(0, 200)}`);
}

/** What a program prints, or undefined if it fails. */
export function output(program, args, options = {}) {
  const result = spawnSync(program, args, { cwd: root, encoding: 'utf8', ...options });
  return result.status === 0 ? result.stdout.trim() : undefined;
}

/** Whether the first version in `text` is at least `least`, such as "4.0.9". */
export function atLeast(text, least) {
  const version = text?.match(/\d+(\.\d+)*/)?.[0];
  return version !== undefined && version.localeCompare(least, 'en', { numeric: true }) >= 0;
}

/** Runs a script's body, and ends with one line if that stops. */
export async function main(body) {
  try {
    await body();
  } catch (error) {
    if (!(error instanceof Stop) && !String(error?.code).startsWith('ERR_PARSE_ARGS')) throw error;
    say(error.message);
    process.exitCode = 1;
  }
}
