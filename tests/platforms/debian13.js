// Runs the tests against Debian 13's XNNPACK, on Debian 12 and without root.
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { output, run } from '../../scripts/lib/shell.js';
import { buildFolder, testWith } from './cmake.js';

/** Unpacks packages and all that they need, from the system's mirror. Apt's state is in `folder`. */
export function unpack(folder, release, packages, settings = []) {
  const tree = join(folder, 'root');
  if (existsSync(join(folder, 'unpacked'))) return tree;
  for (const part of ['lists/partial', 'archives/partial'])
    mkdirSync(join(folder, part), { recursive: true });
  const keys = '/usr/share/keyrings/debian-archive-keyring.gpg';
  const query = ['indextargets', '--format', '$(REPO_URI)', 'Label: Debian'];
  const [mirror] = output('apt-get', query).split('\n');
  writeFileSync(
    join(folder, 'sources.list'),
    `deb [signed-by=${keys}] ${mirror} ${release} main\n`,
  );
  writeFileSync(join(folder, 'status'), '');
  const options = [
    `Dir::State=${folder}`,
    `Dir::State::status=${folder}/status`,
    `Dir::Cache=${folder}`,
    `Dir::Etc::SourceList=${folder}/sources.list`,
    'Dir::Etc::SourceParts=-',
    ...settings,
  ].flatMap((option) => ['-o', option]);
  run('apt-get', [...options, '-qq', 'update']);
  run('apt-get', [
    ...options,
    '-qq',
    'install',
    '--download-only',
    '--no-install-recommends',
    ...packages,
  ]);
  for (const file of readdirSync(join(folder, 'archives'))) {
    if (file.endsWith('.deb')) run('dpkg', ['-x', join(folder, 'archives', file), tree]);
  }
  writeFileSync(join(folder, 'unpacked'), '');
  return tree;
}

export function testDebian13() {
  const tree = unpack(buildFolder('debian13-packages'), 'trixie', [
    'libxnnpack-dev',
    'libpthreadpool-dev',
  ]);
  const libraries = join(tree, 'usr/lib/x86_64-linux-gnu');
  // Its libraries need its own C library, and so its own loader.
  const linker = `--allow-shlib-undefined,--disable-new-dtags,-rpath,${libraries},--dynamic-linker=${libraries}/ld-linux-x86-64.so.2`;
  testWith(
    'debian13',
    {
      CONVKIT_XNNPACK_INCLUDE_DIR: join(tree, 'usr/include'),
      CONVKIT_PTHREADPOOL_INCLUDE_DIR: join(tree, 'usr/include'),
      CONVKIT_XNNPACK_LIBRARY: join(libraries, 'libXNNPACK.so'),
      CONVKIT_PTHREADPOOL_LIBRARY: join(libraries, 'libpthreadpool.so'),
      CMAKE_EXE_LINKER_FLAGS: `-Wl,${linker}`,
      // The system's Python cannot load a library that needs that C library.
      CMAKE_DISABLE_FIND_PACKAGE_Python3: 'ON',
    },
    /XNNPACK with the API of 2024/,
  );
}
