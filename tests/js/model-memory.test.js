// Runs into given tensors, patches, the model's algorithm, and progress inside a long layer.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertFails, assertNear, assertNoLeak, ck, values } from './support/engine.js';
import { onnx, weight } from './support/onnx.js';
import { runNode } from './support/process.js';

const RECURRENT = onnx({
  inputs: { x: [1, 2, 'length'], state: [1, 2, 'length'] },
  outputs: { y: null, next: null },
  weights: { w: weight(2, 2, 3) },
  nodes: [
    ['Conv', 'x w', 'y', { pads: [1, 1] }],
    ['Add', 'state x', 'next'],
  ],
});

test('run writes into out, which may be an input, and returns those very tensors', async () => {
  const model = await ck.loadModel(RECURRENT);
  const x = ck.tensor([1, 2, 3, 4, 5, 6], [1, 2, 3]);
  const [state, y] = [ck.zeros(x.shape), ck.zeros(x.shape)];
  const expected = ck.scope(() => values(model.run({ x, state }).y));
  for (const more of [{}, { onProgress() {} }]) {
    y.write(new Float32Array(6));
    assertNoLeak(() => {
      const outputs = model.run({ x, state }, { out: { y, next: state }, ...more });
      assert.ok(outputs.y === y && outputs.next === state);
    });
    assert.deepEqual(values(y), expected);
  }
  assert.deepEqual(values(state), [2, 4, 6, 8, 10, 12]);

  ck.scope(() => {
    const outputs = model.run({ x, state }, { out: { next: state, y: undefined } });
    assert.equal(outputs.next, state);
    assert.deepEqual(values(outputs.y), expected);
  });
  assert.deepEqual(values(state), [3, 6, 9, 12, 15, 18]);

  const refuses = (inputs, options, message, code = 'invalid-argument') =>
    assertFails(() => model.run(inputs, options), code, message);
  const out = { y, next: state };
  refuses({ x, state }, { out: y }, /^run: out must be a plain object/);
  refuses({ x, state }, { out: { ...out, y: [] } }, /^run: 'y' must be a Tensor/);
  refuses({ x, state }, { out: { ...out, z: y } }, /^run: out names 'z'/);
  refuses({ x, state }, { out: { ...out, y: ck.zeros([6]) } }, /^run: out 'y' is float32 \[6\]/);
  refuses({ x, state, z: x }, { out }, /^run: there is no input 'z'/);
  refuses({ x }, { out }, /^run: input 'state' is missing/);
  refuses({ x, state }, { out, into: out }, /^run: unknown option 'into'/);
  y.dispose();
  refuses({ x, state }, { out }, /^run: 'y' has been disposed/, 'disposed');
  model.dispose();
});

test('a repeated run leaves little garbage', async () => {
  // The young generation is large enough that nothing is collected during the count.
  const script = `import * as ck from 'convkit';
    await ck.init({ threads: 1 });
    const model = await ck.loadModel(Uint8Array.of(${RECURRENT}));
    const [x, state, y] = [0, 1, 2].map(() => ck.zeros([1, 2, 8]));
    const [inputs, options] = [{ x, state }, { out: { y, next: state } }];
    const bytesFor = (count) => {
      gc();
      const before = process.memoryUsage().heapUsed;
      for (let i = 0; i < count; i++) model.run(inputs, options);
      return (process.memoryUsage().heapUsed - before) / count;
    };
    bytesFor(5000);
    console.log(bytesFor(5000));`;
  const flags = ['--expose-gc', '--min-semi-space-size=64', '--max-semi-space-size=64'];
  const { stdout, stderr } = await runNode([...flags, '--input-type=module', '-e', script]);
  assert.ok(parseFloat(stdout) < 600, `${stdout} bytes a run ${stderr}`);
});

test('runPatches blends, pads and labels', async () => {
  const model = await ck.loadModel(
    onnx({
      inputs: { x: [1, 2, 4] },
      outputs: { y: null },
      nodes: [
        ['GlobalAveragePool', 'x', 'mean'],
        ['Sub', 'x mean', 'y'],
      ],
    }),
  );
  assertNoLeak(() =>
    ck.scope(() => {
      const x = ck.tensor([0, 0, 4, 4, 8, 8, 1, 1, 1, 1, 1, 2], [1, 2, 6]);
      const seen = [];
      const options = { overlap: 0.5, blend: 'constant', onProgress: (at) => seen.push(at.done) };
      const { y } = model.runPatches({ x }, options);
      assertNear(values(y), [-2, -2, 0, 0, 2, 2, 0, 0, -0.125, -0.125, -0.25, 0.75]);
      assert.deepEqual(seen, [1, 2, 3, 4]);
      const labels = model.runPatches({ x }, { ...options, size: [4], argmax: true }).y;
      assert.deepEqual([labels.shape, labels.dtype], [[1, 6], 'uint8']);
      assert.deepEqual(values(labels), [1, 1, 0, 0, 0, 0]);
      assertNear(values(model.runPatches({ x: x.slice(2, 4, 6) }).y), [4, 4, 0.25, 1.25]);

      const refuses = (options, message) =>
        assertFails(() => model.runPatches({ x }, options), 'invalid-argument', message);
      refuses({ blend: 'linear' }, /^runPatches: blend must be 'gaussian'.*'constant'/);
      refuses({ size: 5 }, /^runPatches: input 'x' is float32 \[1, 2, 5\] but the model expects/);
      refuses({ overlaps: 0 }, /did you mean 'overlap'/);
    }),
  );
  model.dispose();
});

test('a NaN stays in its own windows', async () => {
  const file = onnx({
    inputs: { x: [1, 32, 24, 24] },
    outputs: { y: null },
    weights: { w: weight(32, 32, 3, 3) },
    nodes: [['Conv', 'x w', 'y', { pads: [1, 1, 1, 1] }]],
  });
  const data = new Float32Array(32 * 24 * 24).fill(NaN, 250, 251);
  const spoiled = async (algorithm) => {
    const model = await ck.loadModel(file, { algorithm });
    const y = ck.scope(() => values(model.run({ x: ck.tensor(data, [1, 32, 24, 24]) }).y));
    model.dispose();
    return y.filter(Number.isNaN).length / 32;
  };
  assert.equal(await spoiled('auto'), 9);
  assert.equal(await spoiled('direct'), 9);
  await assert.rejects(spoiled('winograd'), { code: 'invalid-argument', message: /'direct'/ });
});

test('a long layer reports progress, and ends when that throws', async () => {
  // The layer takes 5 TFLOP, and so could not finish within the test's time.
  const model = await ck.loadModel(
    onnx({
      inputs: { x: [1, 16, 'length'], w: [16, 16, 'taps'] },
      outputs: { y: null },
      nodes: [['Conv', 'x w', 'y']],
    }),
    { algorithm: 'direct' },
  );
  const stop = new Error('stop');
  const seen = [];
  const onProgress = (progress) => {
    assert.deepEqual(values(ck.relu(ck.tensor([-1, 1], [2]))), [0, 1]);
    if (seen.push(progress) === 3) throw stop;
  };
  assertNoLeak(() =>
    ck.scope(() => {
      const inputs = { x: ck.zeros([1, 16, 1e6]), w: ck.zeros([16, 16, 1e4]) };
      assert.throws(() => model.run(inputs, { onProgress }), stop);
    }),
  );
  assert.deepEqual(seen[0], { done: 0, total: 1, layer: 'y', partial: seen[0].partial });
  assert.ok(seen[0].partial > 0 && seen[1].partial > seen[0].partial && seen[2].partial < 1);
  model.dispose();
});
