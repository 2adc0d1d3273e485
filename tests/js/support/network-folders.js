// Tests networks against their recorded results. CONVKIT_NETWORKS may list other folders of them,
// and CONVKIT_ONLY, a regular expression, picks some by name.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { root } from './process.js';

const {
  CONVKIT_NETWORKS = '../shared/models,../shared/zoo,../shared/cases/onnx,../shared/cases/defaults,out/networks/packaged',
  CONVKIT_ONLY = '',
} = process.env;

const knownFailures = JSON.parse(readFileSync(join(root, 'tests/onnx/known-failures.json')));

/** `[name, file]` of each model in a folder. SqueezeNet's original is the same one in float16. */
function modelsIn(folder) {
  return readdirSync(folder)
    .filter((name) => existsSync(join(folder, name, 'about.json')) && name.match(CONVKIT_ONLY))
    .flatMap((name) => [
      [name, 'model.onnx'],
      ...(name === 'squeezenet' ? [[name, 'original.onnx']] : []),
    ]);
}

/**
 * Adds a subtest to `t` for each network. `open(folder)` gives a function `(name, file)` that lists
 * what is wrong with one of the folder's networks.
 */
export async function testNetworks(t, open) {
  for (const folder of CONVKIT_NETWORKS.split(',').map((each) => resolve(root, each))) {
    if (!existsSync(folder)) {
      await t.test(folder, { skip: 'there are no networks here' });
      continue;
    }
    const check = await open(folder);
    for (const [name, file] of modelsIn(folder)) {
      await t.test(`${name}/${file}`, async (each) => {
        const faults = await check(name, file);
        if (!Object.hasOwn(knownFailures, name)) return assert.deepEqual(faults, []);
        assert.ok(faults.length > 0, 'it passes now, so take it out of known-failures.json');
        each.skip(`${knownFailures[name]} Now: ${faults[0]}`);
      });
    }
  }
}
