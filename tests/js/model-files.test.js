// Where a model's bytes and its external data may come from.
import assert from 'node:assert/strict';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { spawnModel } from 'convkit/worker';
import { ck, values } from './support/engine.js';
import { onnx } from './support/onnx.js';
import { temporaryFolder } from './support/process.js';

const DATA = new Uint8Array(Float32Array.of(2, 3).buffer);
const external = (location) =>
  onnx({ outputs: { w: [2] }, weights: { w: { shape: [2], location } } });
const weightOf = async (...args) => values((await ck.loadModel(...args)).run({}).w);

function shared(bytes) {
  const buffer = new SharedArrayBuffer(bytes.length);
  new Uint8Array(buffer).set(bytes);
  return buffer;
}

test('a model and its data may be in shared memory', async (t) => {
  for (const wrap of [shared, (bytes) => new Uint8Array(shared(bytes))]) {
    const args = [wrap(external('w.bin')), { externalData: { 'w.bin': wrap(DATA) } }];
    assert.deepEqual(await weightOf(...args), [2, 3]);
    const spawned = await spawnModel(args[0], { ...args[1], threads: 1 });
    t.after(() => spawned.dispose());
    assert.deepEqual([...(await spawned.run({})).w.data], [2, 3]);
  }
});

test('the name of external data may hold a colon, but no drive or scheme', async () => {
  const folder = temporaryFolder();
  const load = (location) => {
    writeFileSync(join(folder, 'model.onnx'), external(location));
    return weightOf(join(folder, 'model.onnx'));
  };
  writeFileSync(join(folder, 'run-10:15.onnx.data'), DATA);
  assert.deepEqual(await load('run-10:15.onnx.data'), [2, 3]);
  for (const location of ['C:w.bin', `file://${folder}/run-10:15.onnx.data`]) {
    await assert.rejects(load(location), { code: 'bad-model', message: /own folder/ });
  }
});

test('a linked model also reads from the folder of its real path, and from no other', async () => {
  const cache = temporaryFolder();
  const [blobs, snapshot] = [join(cache, 'blobs'), join(cache, 'snapshots/main')];
  for (const folder of [blobs, snapshot]) mkdirSync(folder, { recursive: true });
  symlinkSync('../../blobs/1', join(snapshot, 'model.onnx'));
  const load = (location, file) => {
    writeFileSync(join(blobs, '1'), external(location));
    writeFileSync(file, DATA);
    return weightOf(join(snapshot, 'model.onnx'));
  };

  // As in Hugging Face's cache.
  symlinkSync('../../blobs/2', join(snapshot, 'model.onnx_data'));
  assert.deepEqual(await load('model.onnx_data', join(blobs, '2')), [2, 3]);
  assert.deepEqual(await load('a.bin', join(snapshot, 'a.bin')), [2, 3]);
  assert.deepEqual(await load('b.bin', join(blobs, 'b.bin')), [2, 3]);

  symlinkSync('../../blobs.bin', join(snapshot, 'out.bin'));
  await assert.rejects(load('out.bin', join(cache, 'blobs.bin')), {
    code: 'bad-model',
    message: /'out\.bin'.*leads out/,
  });
});

test('metadata is text under any key, and survives saving and quantising', async () => {
  const metadata = JSON.parse('{ "__proto__": "x", "names": "{0: \'Käse\'}", "empty": "" }');
  const weights = { w: { shape: [2, 1], data: [2, 3] } };
  const graph = {
    inputs: { x: [1, 2] },
    outputs: { y: [1, 1] },
    weights,
    nodes: [['MatMul', 'x w', 'y']],
  };
  const model = await ck.loadModel(onnx({ ...graph, metadata }));
  for (const each of [model, await ck.loadModel(model.quantize().save())])
    assert.deepEqual(Object.entries(each.metadata).sort(), Object.entries(metadata).sort());
  assert.deepEqual((await ck.loadModel(onnx(graph))).metadata, {});
});
