// Installs the npm and Debian packages that are missing.
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { attempt, output, root, run, say, Stop, which } from './shell.js';

/** Installs what package-lock.json lists, unless that is done. */
export function installNpmPackages() {
  const lock = createHash('sha256').update(readFileSync(join(root, 'package-lock.json')));
  const digest = lock.digest('hex');
  const stamp = join(root, 'node_modules/.convkit-lock');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === digest) return;
  say('installing the npm packages');
  run('npm', ['ci', '--ignore-scripts', '--include=dev', '--no-audit', '--no-fund']);
  writeFileSync(stamp, digest);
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
