// Other outputs and input shapes than a file's own, and the time of each layer.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { spawnModel } from 'convkit/worker';
import { assertFails, assertNear, assertNoLeak, ck, values } from './support/engine.js';
import { onnx, weight } from './support/onnx.js';

const WEIGHTS = { w: weight(8, 3, 3, 3), v: weight(2, 8, 1, 1) };
const NODES = [
  ['Conv', 'x w', 'c'],
  ['Relu', 'c', 'r'],
  ['Conv', 'r v', 'y'],
];
const inputs = { x: [1, 3, 6, 6] };
const NETWORK = onnx({ inputs, outputs: { y: [1, 2, 4, 4] }, weights: WEIGHTS, nodes: NODES });

const tensorOf = ({ data, shape }) => ck.tensor(data, shape);
const firstLayer = (x) => ck.conv(x, tensorOf(WEIGHTS.w), { layout: 'channelsFirst' });

test('outputs gives inner values, also one that fusion would hide', async () => {
  const whole = await ck.loadModel(NETWORK);
  assert.deepEqual(whole.values, ['c', 'r', 'y']);
  const model = await ck.loadModel(NETWORK, { outputs: ['r', 'c'] });
  assert.deepEqual(
    model.outputs.map(({ name }) => name),
    ['r', 'c'],
  );
  const x = tensorOf(weight(1, 3, 6, 6));
  const { c, r, ...rest } = model.run({ x });
  assert.deepEqual(rest, {});
  assertNear(values(c), values(firstLayer(x)), 1e-5);
  assertNear(values(r), values(ck.relu(firstLayer(x))), 1e-5);
});

test('what the chosen outputs do not need is neither checked nor asked for', async () => {
  const file = onnx({
    inputs: { ...inputs, extra: [1] },
    outputs: { z: null },
    weights: { ...WEIGHTS, far: { shape: [1], location: 'absent.bin' } },
    nodes: [...NODES, ['my.Head', 'y extra far', 'z']],
  });
  await assert.rejects(ck.loadModel(file), { code: 'unsupported', message: /my\.Head/ });
  const model = await ck.loadModel(file, { outputs: ['y'] });
  assert.deepEqual(
    model.inputs.map(({ name }) => name),
    ['x'],
  );
  assert.deepEqual(model.run({ x: ck.zeros(inputs.x) }).y.shape, [1, 2, 4, 4]);
});

test('inputShapes replaces the declared sizes', async () => {
  const x = tensorOf(weight(1, 3, 9, 7));
  const fixed = await ck.loadModel(NETWORK);
  assertFails(() => fixed.run({ x }), 'invalid-argument', /\[1, 3, 6, 6\]/);
  const model = await ck.loadModel(NETWORK, { inputShapes: { x: [1, 3, 'h', 'w'] } });
  assert.deepEqual(model.inputs[0].shape, [1, 3, 'h', 'w']);
  const expected = ck.conv(ck.relu(firstLayer(x)), tensorOf(WEIGHTS.v), {
    layout: 'channelsFirst',
  });
  const { y } = model.run({ x });
  assert.deepEqual(y.shape, [1, 2, 7, 5]);
  assertNear(values(y), values(expected), 1e-5);
});

test('a wrong name, rank or type in these options is named', async () => {
  for (const [options, message] of [
    [{ outputs: ['q'] }, /^loadModel: outputs names 'q'.*model\.values/],
    [{ outputs: 'r' }, /^loadModel: outputs must be an array, got 'r'/],
    [{ outputs: [1] }, /outputs must be a string, got 1/],
    [{ inputShapes: { image: [1] } }, /an input that the model lacks; its inputs are 'x'/],
    [{ inputShapes: { x: [3, 6, 6] } }, /'x' 3 axes, but the model's input has 4/],
    [{ inputShapes: { x: [1, 3, null, 6] } }, /'x' must be .*a size or a name.*, got null/],
    [{ inputShapes: { x: [1, 3, 6.5, 6] } }, /'x' must be a whole number, got 6\.5/],
    [{ inputShapes: { x: [1, 3, -2, 6] } }, /inputShapes.*'x'/],
    [{ inputShapes: [1, 3, 6, 6] }, /inputShapes must be a plain object/],
    [{ inputShape: {} }, /did you mean 'inputShapes'/],
  ]) {
    await assert.rejects(ck.loadModel(NETWORK, options), { code: 'invalid-argument', message });
  }
});

function assertLayers({ layers, arenaBytes }) {
  assert.deepEqual(
    layers.map(({ name, op, shape }) => [name, op, shape]),
    [
      ['c', 'Conv+Relu', [1, 8, 4, 4]],
      ['y', 'Conv', [1, 2, 4, 4]],
    ],
  );
  assert.ok(layers.every(({ ms }) => ms >= 0 && ms < 10_000));
  assert.ok(arenaBytes >= 8 * 4 * 4 * 4);
}

test('profile gives the results of run, and each layer', async () => {
  const model = await ck.loadModel(NETWORK);
  const x = tensorOf(weight(1, 3, 6, 6));
  const profile = model.profile({ x });
  assertLayers(profile);
  assert.deepEqual(values(profile.outputs.y), values(model.run({ x }).y));
  assertNoLeak(() => ck.scope(() => void model.profile({ x })));
  assertFails(() => model.profile(x), 'invalid-argument', /^profile: .*\{ 'x': tensor \}/);
  assertFails(() => model.profile({}), 'invalid-argument', /^profile: .*expects 'x'/);
});

test("a worker's model has the same options, values and profile", async (t) => {
  const options = { outputs: ['y', 'r'], inputShapes: { x: ['n', 3, 6, 6] }, threads: 1 };
  const model = await spawnModel(NETWORK, options);
  t.after(() => model.dispose());
  assert.deepEqual(
    [model.values, model.inputs[0].shape],
    [
      ['c', 'r', 'y'],
      ['n', 3, 6, 6],
    ],
  );
  assert.deepEqual((await model.run({ x: weight(2, 3, 6, 6) })).r.shape, [2, 8, 4, 4]);

  const plain = await spawnModel(NETWORK, { threads: 1 });
  t.after(() => plain.dispose());
  const x = weight(1, 3, 6, 6);
  const [profile, outputs] = await Promise.all([plain.profile({ x }), plain.run({ x })]);
  assertLayers(profile);
  assert.deepEqual(profile.outputs, outputs);
  await assert.rejects(plain.profile({}), { code: 'invalid-argument', message: /expects 'x'/ });
  plain.dispose();
  await assert.rejects(plain.profile({ x }), { code: 'disposed' });
});

test('a profile names the algorithm and the type of each layer', async () => {
  const file = onnx({
    inputs: { x: [1, 32, 32, 32] },
    outputs: { y: null },
    weights: { w: weight(32, 32, 3, 3) },
    nodes: [['Conv', 'x w', 'y']],
  });
  for (const [algorithm, used] of [
    ['auto', 'winograd'],
    ['direct', 'direct'],
  ]) {
    const model = await ck.loadModel(file, { algorithm });
    const [layer] = model.profile({ x: ck.zeros([1, 32, 32, 32]) }).layers;
    assert.deepEqual([layer.algorithm, layer.dtype], [used, 'float32']);
  }
  await assert.rejects(ck.loadModel(file, { algorithm: 'xnnpack' }), /no XNNPACK/);
});
