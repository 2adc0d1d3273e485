import assert from 'node:assert/strict';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { assertFails, assertNear, assertNoLeak, ck, values } from './support/engine.js';
import { onnx, weight } from './support/onnx.js';
import { temporaryFolder } from './support/process.js';

const WEIGHTS = { w: weight(8, 3, 3, 3), v: weight(2, 8, 1, 1) };
const NETWORK = onnx({
  inputs: { image: ['n', 3, 'h', 'w'] },
  outputs: { y: ['n', 2, 'rows', 'columns'] },
  weights: WEIGHTS,
  nodes: [
    ['Conv', 'image w', 'c'],
    ['Relu', 'c', 'r'],
    ['Conv', 'r v', 'y'],
  ],
});

const tensorOf = ({ data, shape }) => ck.tensor(data, shape);
const rejects = (promise, code, message) =>
  assert.rejects(promise, { name: 'ConvkitError', code, message });

/** A model whose output is the two numbers at offset 4 of the file `location`. */
const external = (location) =>
  onnx({ outputs: { w: [2] }, weights: { w: { shape: [2], location, offset: 4 } } });
const DATA = new Uint8Array(Float32Array.of(1, 2, 3).buffer);

async function outputOf(source, options) {
  const model = await ck.loadModel(source, options);
  const result = ck.scope(() => values(model.run({}).w));
  model.dispose();
  return result;
}

test('a model describes itself, and computes what the operators do', async () => {
  const model = await ck.loadModel(NETWORK);
  assert.deepEqual(model.inputs, [{ name: 'image', dtype: 'float32', shape: ['n', 3, 'h', 'w'] }]);
  assert.deepEqual(model.outputs[0].shape, ['n', 2, 'rows', 'columns']);
  ck.scope(() => {
    const image = tensorOf(weight(2, 3, 9, 7));
    const layout = 'channelsFirst';
    const hidden = ck.conv(image, tensorOf(WEIGHTS.w), { layout, activation: 'relu' });
    const expected = ck.conv(hidden, tensorOf(WEIGHTS.v), { layout }).data();
    const { y } = model.run({ image });
    model.dispose();
    assert.deepEqual(y.shape, [2, 2, 7, 5]);
    assertNear(values(y), expected, 1e-5);
    assertFails(() => model.run({ image }), 'disposed');
  });
});

test('a wrong input or option names what is expected', async () => {
  const model = await ck.loadModel(NETWORK);
  const image = ck.zeros([1, 3, 4, 4]);
  const expects = /expects 'image' float32 \[n, 3, h, w\]/;
  assertFails(() => model.run({}), 'invalid-argument', expects);
  assertFails(() => model.run({ input: image }), 'invalid-argument', expects);
  assertFails(() => model.run({ image: image.permute([0, 2, 3, 1]) }), 'invalid-argument', expects);
  assertFails(() => model.run(image), 'invalid-argument', /\{ 'image': tensor \}/);
  assertFails(() => model.run({ image: [1] }), 'invalid-argument', /image.* must be a Tensor/);
  assertFails(() => model.run({ image }, { progress() {} }), 'invalid-argument', /'onProgress'/);
  await rejects(ck.loadModel(7), 'invalid-argument', /source must be/);
  await rejects(ck.loadModel(NETWORK, { external: {} }), 'invalid-argument', /'externalData'/);
});

test('progress comes after each layer, and a throw from it ends the run', async () => {
  const model = await ck.loadModel(NETWORK);
  const inputs = { image: ck.zeros([1, 3, 4, 4]) };
  const seen = [];
  model.run(inputs, { onProgress: (progress) => seen.push(progress) });
  assert.deepEqual(seen, [
    { done: 1, total: 2, layer: 'c' },
    { done: 2, total: 2, layer: 'y' },
  ]);
  assertNoLeak(() => {
    assert.throws(() => model.run(inputs, { onProgress: () => assert.fail('stop') }), /stop/);
  });
  assert.deepEqual(
    model.profile(inputs).layers.map(({ op }) => op),
    ['Conv+Relu', 'Conv'],
  );
});

test('a file that cannot run is refused at load', async () => {
  const text = (content) => new TextEncoder().encode(content);
  const nodes = [
    ['Det', 'x', 'a'],
    ['Relu', 'a', 'y', { slope: 2 }],
  ];
  const lacking = onnx({ inputs: { x: [1] }, outputs: { y: null }, nodes });
  await rejects(ck.loadModel(lacking), 'unsupported', /^loadModel: .*Det.*slope of Relu/);
  await rejects(ck.loadModel(NETWORK.subarray(0, 500)), 'bad-model', /cut short/);
  await rejects(ck.loadModel(text('<html>')), 'bad-model', /HTML/);
  await rejects(ck.loadModel(text('version https://git-lfs.github.com')), 'bad-model', /LFS/);
  await rejects(ck.loadModel('no-such-model.onnx'), 'load-failed', /no-such-model\.onnx/);
});

test('a model and its external data come from bytes, a blob, a path or a URL', async () => {
  const folder = temporaryFolder();
  const path = join(folder, 'a #model', 'net.onnx');
  mkdirSync(join(path, '..'));
  const name = '%2e%2e #1?.bin';
  writeFileSync(path, external(name));
  writeFileSync(join(path, '..', name), DATA);
  assert.deepEqual(await outputOf(path), [2, 3]);
  assert.deepEqual(await outputOf(pathToFileURL(path)), [2, 3]);
  const externalData = { 'w.bin': new Blob([DATA]) };
  assert.deepEqual(await outputOf(external('w.bin').buffer, { externalData }), [2, 3]);
  await rejects(outputOf(new Blob([external('w.bin')])), 'load-failed', /'w\.bin'.*externalData/);
  await rejects(outputOf(external('toString'), { externalData }), 'load-failed', /'toString'/);

  writeFileSync(join(folder, 'outside.bin'), DATA);
  symlinkSync(join(folder, 'outside.bin'), join(path, '../link.bin'));
  for (const [location, code] of [
    ['../outside.bin', 'bad-model'],
    ['link.bin', 'bad-model'],
    ['absent.bin', 'load-failed'],
  ]) {
    writeFileSync(path, external(location));
    await rejects(outputOf(path), code, new RegExp(location));
  }
});

test('names from the file stay plain keys', async () => {
  const nodes = [['Neg', 'constructor', '__proto__']];
  const file = onnx({ inputs: { constructor: [1] }, outputs: { ['__proto__']: null }, nodes });
  const model = await ck.loadModel(file);
  assert.equal(model.outputs[0].shape, null);
  const [[name, tensor]] = Object.entries(model.run({ constructor: ck.tensor([2], [1]) }));
  assert.deepEqual([name, values(tensor)], ['__proto__', [-2]]);
});

test('1,000 loads and 1,000 runs at changing sizes leave the heap flat', async () => {
  const weights = { w: weight(64, 3, 3, 3), v: weight(64, 64, 1, 1) };
  const nodes = [
    ['Conv', 'image w', 'c'],
    ['Conv', 'c v', 'y'],
  ];
  const file = onnx({ inputs: { image: [1, 3, 'h', 'w'] }, outputs: { y: null }, weights, nodes });
  const kept = await ck.loadModel(file);
  const run = (model, height, width) =>
    ck.scope(() => void model.run({ image: ck.zeros([1, 3, height, width]) }));
  async function heapAfter(cycles) {
    for (let i = 0; i < cycles; i++) {
      const model = await ck.loadModel(file);
      run(model, 16, 16);
      model.dispose();
      run(kept, 42 - (i % 40), 27 - Math.floor(i / 40));
    }
    return ck.memory().heapBytes;
  }
  await heapAfter(100); // Both counts then start with the same plans cached.
  assert.equal(await heapAfter(100), await heapAfter(1000));
});
