import { readFile } from 'node:fs/promises';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { ck } from './support/engine.js';
import { testNetworks } from './support/network-folders.js';
import { checkNetwork } from './support/networks.js';

test('networks match their recorded results', (t) =>
  testNetworks(
    t,
    (folder) => (name, file) =>
      checkNetwork(ck, readFile, pathToFileURL(`${folder}/${name}/`), file),
  ));
