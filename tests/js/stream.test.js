// Streams and runs in bands from JavaScript. tests/cpp/stream holds random networks against `run`.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertFails, assertNear, assertNoLeak, ck, values } from './support/engine.js';
import { onnx, weight } from './support/onnx.js';
import { runNode } from './support/process.js';

const FILE = onnx({
  inputs: { x: [1, 2, 'length'] },
  outputs: { y: null },
  weights: { a: weight(16, 2, 5), b: weight(1, 16, 3) },
  nodes: [
    ['Conv', 'x a', 'c', { pads: [2, 2] }],
    ['Tanh', 'c', 't'],
    ['Conv', 't b', 'y', { pads: [2, 0] }],
  ],
});
const model = await ck.loadModel(FILE);
const x = ck.randomNormal([1, 2, 50], { seed: 1 });
const whole = values(model.run({ x }).y);

test('the pieces of a stream join up to a whole run, and it leaks nothing', () => {
  assertNoLeak(() => {
    const stream = ck.scope(() => [model.stream({ axis: 2 })]).pop();
    assert.equal(stream.delay, 2);
    for (const cuts of [
      [0, 1, 1, 20, 50],
      [0, 50],
    ]) {
      const pieces = ck.scope(() =>
        [
          ...cuts.slice(1).map((end, i) => stream.push({ x: x.slice(2, cuts[i], end) })),
          stream.flush(),
        ].map(({ y }) => values(y)),
      );
      assert.equal(pieces.at(-1).length, 2);
      assertNear(pieces.flat(), whole, 1e-5);
      stream.reset();
    }
    stream.dispose();
    assertFails(() => stream.push({ x }, { out: { y: x } }), 'disposed');
  });
});

test('push returns out itself where the piece fills it, and else a view of its start', () => {
  const stream = model.stream({ axis: -1 });
  const y = ck.zeros([1, 1, 10]);
  const piece = (i) => ({ x: x.slice(2, 10 * i, 10 * i + 10) });
  assertNear(values(stream.push(piece(0), { out: { y } }).y), whole.slice(0, 8), 1e-5);
  assert.equal(stream.push(piece(1), { out: { y } }).y, y);
  assertNear(values(y), whole.slice(8, 18), 1e-5);
  assertFails(() => stream.push({ x }, { out: { y } }), 'invalid-argument', /^push: out 'y' is/);
  assertFails(() => stream.push(piece(2), { out: { z: y } }), 'invalid-argument', /'z'/);
  assertFails(() => stream.push(x), 'invalid-argument', /^push: inputs must be/);
  assertNear(values(stream.push(piece(2)).y), whole.slice(18, 28), 1e-5);
});

test('a repeated push leaves little garbage', async () => {
  // The young generation is large enough that nothing is collected during the count.
  const script = `import * as ck from 'convkit';
    await ck.init({ threads: 1 });
    const stream = (await ck.loadModel(Uint8Array.of(${FILE}))).stream({ axis: 2 });
    const [inputs, options] = [{ x: ck.zeros([1, 2, 8]) }, { out: { y: ck.zeros([1, 1, 8]) } }];
    const bytesFor = (count) => {
      gc();
      const before = process.memoryUsage().heapUsed;
      for (let i = 0; i < count; i++) stream.push(inputs, options);
      return (process.memoryUsage().heapUsed - before) / count;
    };
    bytesFor(5000);
    console.log(bytesFor(5000));`;
  const flags = ['--expose-gc', '--min-semi-space-size=64', '--max-semi-space-size=64'];
  const { stdout, stderr } = await runNode([...flags, '--input-type=module', '-e', script]);
  assert.ok(parseFloat(stdout) < 600, `${stdout} bytes a push ${stderr}`);
});

test('a run keeps within maxMemory, or says what prevents that', async () => {
  const long = { x: ck.randomNormal([1, 2, 20_000], { seed: 2 }) };
  const needed = model.memoryFor({ x: long.x.shape });
  assert.ok(needed >= 16 * 20_000 * 4);
  let steps = 0;
  const { y } = model.run(long, { maxMemory: Math.floor(needed / 10), onProgress: () => steps++ });
  assertNear(values(y), values(model.run(long).y), 1e-5);
  assert.ok(steps > 20);

  const wide = await ck.loadModel(
    onnx({
      inputs: { x: [1, 2, 'n'] },
      outputs: { y: null },
      weights: { w: weight(30_000, 2, 1) },
      nodes: [['Conv', 'x w', 'y']],
    }),
  );
  // Only WebAssembly limits a block to 2 GB.
  if (ck.info().backend === 'wasm') {
    assertFails(() => wide.run(long), 'out-of-memory', /outputs .* take 2400000000 bytes.*stream/);
  }

  const nodes = [
    ['Conv', 'x a', 'c'],
    ['Softmax', 'c', 'all'],
    ['Conv', 'all b', 'y'],
  ];
  const weights = { a: weight(16, 2, 1), b: weight(1, 16, 1) };
  const global = await ck.loadModel(
    onnx({ inputs: { x: [1, 2, 'n'] }, outputs: { y: null }, weights, nodes }),
  );
  const message = /needs \d+ bytes.*node 'all' \(Softmax\).*runPatches/;
  assertFails(() => global.run(long, { maxMemory: 1000 }), 'out-of-memory', message);
  assertFails(() => global.stream({ axis: 2 }), 'unsupported', /node 'all' \(Softmax\)/);
  assertFails(() => global.stream(), 'invalid-argument', /axis is required/);
});
