// Pictures, streams, patches and aborts in a model's worker.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { spawnModel } from 'convkit/worker';
import { onnx } from './support/onnx.js';
import { doubler } from './support/worker.js';

async function spawn(t, source, options = {}) {
  const model = await spawnModel(source, {
    simd: process.env.CONVKIT_SIMD,
    threads: 1,
    ...options,
  });
  t.after(() => model.dispose());
  return model;
}

const input = (data) => ({ x: { data, shape: [1, 1, data.length] } });
const failure = (code, message = /./) => ({ name: 'ConvkitError', code, message });

test('a worker takes and returns pictures', async (t) => {
  const nodes = [['Sub', 'one x', 'y']];
  const weights = { one: { shape: [], data: [1] } };
  const model = await spawn(
    t,
    onnx({ inputs: { x: [1, 3, 'h', 'w'] }, outputs: { y: null }, weights, nodes }),
  );
  const x = { data: Uint8ClampedArray.of(255, 0, 55, 9), width: 1, height: 1 };
  const layout = 'channelsFirst';
  const fromPixels = { x: { layout } };
  const { y } = await model.run({ x }, { fromPixels, toPixels: { y: { layout, size: [1, 2] } } });
  assert.deepEqual(y, {
    data: Uint8ClampedArray.of(0, 255, 200, 255, 0, 255, 200, 255),
    width: 2,
    height: 1,
  });
  assert.deepEqual((await model.run({ x }, { fromPixels })).y.shape, [1, 3, 1, 1]);

  const refuses = (inputs, options, message) =>
    assert.rejects(model.run(inputs, options), failure('invalid-argument', message));
  await refuses({ x: { ...x, width: 2 } }, {}, /^run: input 'x': image is 2 × 1 pixels/);
  await refuses({ x }, { fromPixels: { z: {} } }, /a name in fromPixels must be one of x, got 'z'/);
  await refuses({ x }, { fromPixels, toPixels: { z: {} } }, /a name in toPixels/);
});

test('a worker streams, and writes into out', async (t) => {
  const model = await spawn(t, doubler(2));
  const [stream, other] = await Promise.all([2, 2].map((axis) => model.stream({ axis })));
  assert.equal(stream.delay, 2);
  const out = { y: { data: new Float32Array(4) } };
  const pieces = await Promise.all([
    stream.push(input([1, 2, 3])),
    other.push(input([7, 8, 9])),
    stream.push(input([4])),
    stream.flush({ out }),
  ]);
  assert.deepEqual(
    pieces.map(({ y }) => [...y.data]),
    [[4], [28], [8], [12, 16]],
  );
  assert.deepEqual([...out.y.data], [12, 16, 0, 0]);
  await assert.rejects(stream.push(input([1])), failure('invalid-argument', /reset/));
  await stream.reset();
  await assert.rejects(
    stream.push(input(Array(9).fill(1)), { out }),
    failure('invalid-argument', /of 7 elements/),
  );
  stream.dispose();
  stream.dispose();
  await assert.rejects(stream.push(input([1])), failure('disposed'));
  await assert.rejects(model.stream({ axis: 1 }), failure('unsupported'));
});

test('a worker runs on patches and in bands', async (t) => {
  const model = await spawn(t, doubler(3));
  const data = Float32Array.from({ length: 4000 }, (_, i) => i % 7);
  const expected = data.map((value) => 8 * value);
  const totals = new Set();
  const onProgress = ({ total }) => totals.add(total);
  const patches = await model.runPatches(input(data), {
    size: 1000,
    overlap: 0,
    blend: 'constant',
    onProgress,
  });
  assert.deepEqual([patches.y.data, [...totals]], [expected, [12]]);
  const needed = await model.memoryFor({ x: [1, 1, 4000] });
  assert.deepEqual((await model.run(input(data), { maxMemory: needed / 4 })).y.data, expected);
  await assert.rejects(model.run(input(data), { maxMemory: 1 }), failure('out-of-memory'));
});

test('an abort stops a long layer, so that the next run starts', async (t) => {
  // The layer takes 5 TFLOP, and so could not finish within the test's time.
  const file = onnx({
    inputs: { x: [1, 16, 'length'], w: [16, 16, 'taps'] },
    outputs: { y: null },
    nodes: [['Conv', 'x w', 'y']],
  });
  const model = await spawn(t, file, { algorithm: 'direct' });
  const inputs = (length, taps) => ({
    x: { data: new Float32Array(16 * length), shape: [1, 16, length] },
    w: { data: new Float32Array(256 * taps), shape: [16, 16, taps] },
  });
  const controller = new AbortController();
  const onProgress = ({ partial }) => partial > 0 && controller.abort();
  await assert.rejects(
    model.run(inputs(1e6, 1e4), { signal: controller.signal, onProgress }),
    failure('aborted'),
  );
  const giveUp = setTimeout(() => model.dispose(), 30_000);
  t.after(() => clearTimeout(giveUp));
  assert.deepEqual((await model.run(inputs(3, 1))).y.shape, [1, 16, 3]);
});

test('a signal aborts loading, and has no effect after it', async (t) => {
  await assert.rejects(spawn(t, doubler(), { signal: AbortSignal.abort() }), failure('aborted'));
  const [early, late] = [new AbortController(), new AbortController()];
  const loading = spawn(t, doubler(), { signal: early.signal });
  setImmediate(() => early.abort());
  await assert.rejects(loading, failure('aborted', /^spawnModel/));
  const model = await spawn(t, doubler(), { signal: late.signal });
  late.abort();
  assert.deepEqual([...(await model.run(input([1]))).y.data], [2]);
});
