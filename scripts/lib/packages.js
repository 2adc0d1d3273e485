// Installs the npm and Debian packages that are missing.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { attempt, output, root, run, say, Stop, which } from './shell.js';

function packagesIn(lockFile) {
  const path = join(root, lockFile);
  return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')).packages : {};
}

/**
 * Installs what package-lock.json lists, unless npm's own record shows that done. npm starts at
 * once, so the caller may do other work before it awaits the result.
 */
export async function installNpmPackages() {
  const installed = packagesIn('node_modules/.package-lock.json');
  const current = ([path, { version, optional }]) =>
    !path || optional || installed[path]?.version === version;
  if (Object.entries(packagesIn('package-lock.json')).every(current)) return;
  say('installing the npm packages');
  // `npm pack --dry-run` passes its flag on to the scripts that it runs.
  const flags = ['--ignore-scripts', '--include=dev', '--no-dry-run', '--no-audit', '--no-fund'];
  const npm = spawn('npm', ['ci', ...flags], { cwd: root, stdio: [0, 2, 2] });
  const [status] = await once(npm, 'exit');
  if (status !== 0) throw new Stop('failed: npm ci');
}

/** Installs the packages of a folder that has a package.json and a lock file of its own. */
export function installNpmPackagesOf(folder) {
  const cwd = join(root, folder);
  if (attempt('npm', ['ls'], { cwd, stdio: 'ignore' })) return;
  run('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund'], { cwd });
}

/** Installs those of `names` that are missing, through sudo unless the user is root. */
export function installDebianPackages(names) {
  if (!which('apt-get')) {
    say(`not a Debian system; assuming that it has the equivalents of: ${names.join(' ')}`);
    return;
  }
  const missing = names.filter(
    (name) => output('dpkg-query', ['-W', '-f=${db:Status-Status}', name]) !== 'installed',
  );
  if (missing.length === 0) return;
  say(`installing the Debian packages ${missing.join(' ')}`);
  const asRoot = (...args) => {
    const command = ['env', 'DEBIAN_FRONTEND=noninteractive', 'apt-get', '-qq', ...args];
    return process.getuid() === 0
      ? attempt(command[0], command.slice(1))
      : attempt('sudo', command);
  };
  asRoot('update');
  if (!asRoot('install', '-y', '--no-install-recommends', ...missing)) {
    throw new Stop(`could not install them; run: sudo apt-get install ${missing.join(' ')}`);
  }
}
