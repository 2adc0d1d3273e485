import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { ck } from './support/engine.js';
import { networks, networksFolder, skip } from './support/network-folders.js';
import { checkNetwork } from './support/networks.js';

test('networks match their recorded results', { skip }, async (t) => {
  assert.ok(networks.length > 0);
  for (const [name, file] of networks) {
    await t.test(`${name}/${file}`, async () => {
      const folder = pathToFileURL(`${networksFolder}/${name}/`);
      assert.deepEqual(await checkNetwork(ck, readFile, folder, file), []);
    });
  }
});
