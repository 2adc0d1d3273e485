// Training from JavaScript: the options, the lifetimes, and whole runs.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { createNetwork, forward, trainStep } from '../../examples/digits/network.js';
import { assertFails, assertNear, assertNoLeak, ck, values } from './support/engine.js';
import { root } from './support/process.js';

function randomBatch(count, seed) {
  const pixels = ck.scope(() => ck.randomUniform([count, 784], { seed }).data());
  return { pixels, labels: Int32Array.from({ length: count }, (_, i) => (i + seed) % 10) };
}

test('the losses take their options', () => {
  const logits = ck.tensor([0, 0, Math.log(3), 0], [1, 2, 2]);
  const labels = ck.tensor([1, 9], [1, 2], 'uint8');
  const options = { layout: 'channelsFirst', ignoreIndex: 9, reduction: 'none' };
  assertNear(values(ck.crossEntropy(logits, labels, options)), [Math.log(4 / 3), 0]);
  const ones = ck.tensor([1, 1], [2]);
  assertNear(values(ck.binaryCrossEntropy(ck.zeros([2]), ones)), [Math.LN2]);
  assertNear(values(ck.meanSquaredError(ck.tensor([3, 0], [2]), ones, { reduction: 'sum' })), [5]);
  assertFails(() => ck.crossEntropy(ck.zeros([2, 3]), ones), 'invalid-argument', /'int32'/);
});

test('random tensors need a seed, and are those of C++', () => {
  const normal = ck.randomNormal([1000], { seed: 7, dtype: 'float64' });
  assert.equal(normal.data()[999], -0.72432177999702);
  const first = values(normal).slice(0, 8);
  const moved = first.map((value) => 3 * value + 1);
  assertNear(values(ck.randomNormal([8], { seed: 7, mean: 1, std: 3 })), moved);
  assertNear(values(ck.heNormal([4, 2], { seed: 7, layout: 'channelsFirst' })), first);
  assertNear(values(ck.heNormal([8], { seed: 7, fanIn: 2 })), first);
  assert.ok(
    values(ck.randomUniform([99], { seed: 1, low: 5, high: 6 })).every((x) => x >> 0 === 5),
  );
  const dropped = ck.dropout(ck.add(ck.zeros([99]), 1), { seed: 1, p: 0.75 });
  assert.deepEqual(new Set(values(dropped)), new Set([0, 4]));
  assertFails(() => ck.randomNormal([2]), 'invalid-argument', /seed is required/);
  assertFails(() => ck.dropout(normal, { seed: 0.5 }), 'invalid-argument', /seed/);
});

test("a causal network's gradients and 20 steps match PyTorch", () => {
  const figures = ck.loadTensors(readFileSync(join(root, 'tests/cases/training.safetensors')));
  const names = Object.keys(figures).flatMap((name) => name.match(/(?<=^causal\/start\.).*/) ?? []);
  const p = Object.fromEntries(names.map((name) => [name, figures[`causal/start.${name}`]]));
  const conv = (x, weight, options) => ck.conv(x, weight, { layout: 'channelsFirst', ...options });
  const loss = () => {
    let x = conv(figures['causal/x'], p.stem);
    for (const dilation of [1, 2, 4]) {
      const y = conv(x, p[`conv${dilation}`], {
        bias: p[`bias${dilation}`],
        padding: 'causal',
        dilation,
      });
      x = ck.add(x, ck.mul(ck.tanh(y.slice(1, 0, 3)), ck.sigmoid(y.slice(1, 3, 6))));
    }
    return ck.meanSquaredError(conv(ck.gelu(x), p.head), figures['causal/target']);
  };
  const assertFigures = (tensors, kind) => {
    for (const name of names)
      assertNear(values(tensors[name]), values(figures[`causal/${kind}.${name}`]), 1e-8);
  };
  assert.equal(names.length, 8);
  assertFigures(ck.valueAndGrad(loss, p).grads, 'grad');
  const optimizer = ck.sgd(p, { learningRate: 0.05, momentum: 0.8, nesterov: true });
  for (let step = 0; step < 20; step++) {
    if (step === 10) optimizer.learningRate /= 2;
    ck.scope(() => optimizer.step(ck.valueAndGrad(loss, p).grads));
  }
  assertFigures(p, 'end');
});

test('a resumed run continues bit for bit', () => {
  const start = (seed) => {
    const network = createNetwork(seed);
    const optimizer = ck.adam(network.parameters, { weightDecay: 0.1 });
    const train = (seeds) =>
      seeds.map((each) => trainStep(network, optimizer, randomBatch(4, each)));
    return { optimizer, train, weights: { ...network.parameters, ...network.buffers } };
  };
  const [whole, resumed] = [start(1), start(50)];
  whole.train([1, 2, 3]);
  whole.optimizer.learningRate = 0.02;
  const saved = ck.loadTensors(ck.saveTensors(whole.weights));
  for (const [name, tensor] of Object.entries(saved)) resumed.weights[name].write(tensor);
  resumed.optimizer.loadState(ck.loadTensors(ck.saveTensors(whole.optimizer.state()).buffer));
  assert.equal(resumed.optimizer.learningRate, 0.02);
  assert.deepEqual(resumed.train([4, 5, 6]), whole.train([4, 5, 6]));
  assert.deepEqual(ck.saveTensors(resumed.weights), ck.saveTensors(whole.weights));
});

test('memory is flat over 2,000 steps', () => {
  const network = createNetwork();
  const optimizer = ck.adam(network.parameters);
  const batch = randomBatch(2, 1);
  const first = trainStep(network, optimizer, batch);
  const before = ck.memory();
  let last;
  for (let step = 0; step < 2000; step++) last = trainStep(network, optimizer, batch);
  assert.deepEqual(ck.memory(), before);
  assert.ok(last < first / 100);
});

test('a step that throws leaves weights, state and memory as they were', () => {
  const network = createNetwork();
  const optimizer = ck.adam(network.parameters);
  const batch = randomBatch(4, 1);
  trainStep(network, optimizer, batch);
  const everything = () =>
    ck.scope(() =>
      ck.saveTensors({ ...network.parameters, ...network.buffers, ...optimizer.state() }),
    );
  const before = everything();
  assertNoLeak(() => {
    const wrong = { ...batch, labels: Int32Array.of(1, 2, 3, 10) };
    assertFails(() => trainStep(network, optimizer, wrong), 'invalid-argument', /element 3 is 10/);
    ck.scope(() => {
      const stopped = () => {
        forward(network, ck.tensor(batch.pixels, [4, 28, 28, 1]), true);
        throw new RangeError('mine');
      };
      assert.throws(() => ck.valueAndGrad(stopped, network.parameters), RangeError);
      const grads = { ...network.parameters, shift2: ck.zeros([3]) };
      assertFails(() => optimizer.step(grads), 'invalid-argument', /'shift2'.*\[32\].*\[3\]/);
    });
    assertFails(() => (optimizer.learningRate = -1), 'invalid-argument', /learningRate/);
  });
  assert.deepEqual(everything(), before);
});

test('an optimizer and its parameters outlive their scope, until they are disposed', () => {
  assertNoLeak(() => {
    let weight;
    const optimizer = ck.scope(() =>
      ck.sgd({ weight: (weight = ck.tensor([1], [1])) }, { learningRate: 1, momentum: 0.5 }),
    );
    for (const gradient of [2, 0])
      ck.scope(() => optimizer.step({ weight: ck.tensor([gradient], [1]) }));
    assert.deepEqual(values(weight), [-2]);
    optimizer.dispose();
    assertFails(() => optimizer.step({ weight }), 'disposed');
    weight.dispose();
  });
  assertFails(() => ck.adam({ w: ck.zeros([1]) }, { lr: 1 }), 'invalid-argument', /unknown option/);
});

test('safetensors keep any name, and damage is bad-model', () => {
  const named = Object.fromEntries(
    ['__proto__', '7', 'é"\\😀'].map((name, i) => [name, ck.tensor([i], [1], 'bfloat16')]),
  );
  const bytes = ck.saveTensors(named);
  const loaded = ck.loadTensors(Buffer.concat([Buffer.of(0), bytes]).subarray(1));
  const plain = (tensors) => Object.entries(tensors).map(([name, t]) => [name, t.dtype, values(t)]);
  assert.deepEqual(plain(loaded), plain(named));
  assertNoLeak(() => {
    assertFails(() => ck.loadTensors(bytes.subarray(0, -1)), 'bad-model', /cut short/);
    assertFails(() => ck.loadTensors(bytes.with(9, 0)), 'bad-model', /JSON/);
    assertFails(() => ck.loadTensors('weights.safetensors'), 'invalid-argument', /Uint8Array/);
  });
});

test('names that UTF-8 cannot tell apart are refused, not merged', () => {
  const named = { '\ud800': ck.zeros([1]), '\ud801': ck.zeros([1]) };
  assert.throws(() => ck.saveTensors(named), /two names are both/);
});

test('a message shows a number that is just out of range', () => {
  assert.throws(() => ck.dropout(ck.zeros([1]), { p: 1.0000001, seed: 1 }), /got 1\.0000001/);
});
