// Wrong use of the API gives an error. With the addon, anything else would end the whole process.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { Worker } from 'node:worker_threads';
import { assertFails, assertNoLeak, ck, values } from './support/engine.js';
import { doubler } from './support/worker.js';

const native = { skip: ck.info().backend !== 'native' };
const model = await ck.loadModel(doubler(3));
const x = ck.tensor([1, 2, 3], [1, 1, 3]);

test('a handle cannot be made from a number', () => {
  for (const Class of [ck.Tensor, ck.Model, ck.Operator, ck.Stream, ck.Optimizer]) {
    assertFails(
      () => new Class({ type: 0, address: 8 }, 'float32', [1]),
      'invalid-argument',
      /^new/,
    );
  }
});

test("a method refuses another class's handle, also on its fast path", () => {
  const operator = ck.prepareConv(ck.ones([1, 3, 1]));
  const stream = model.stream({ axis: 2 });
  const out = { y: ck.zeros([1, 1, 3]) };
  const disguised = Object.assign(ck.zeros([1]), { inputs: model.inputs, outputs: model.outputs });
  const asTensor = Object.setPrototypeOf(ck.prepareConv(ck.ones([1, 3, 1])), ck.Tensor.prototype);
  Object.assign(asTensor, { dtype: 'float32', size: 1 });
  for (const call of [
    () => operator.run.call(x, x),
    () => operator.run(asTensor),
    () => model.run.call(disguised, { x }, { out }),
    () => model.run({ x: asTensor }, { out }),
    () => stream.push({ x: asTensor }, { out }),
    () => asTensor.data(),
    () => asTensor.write([1]),
  ]) {
    assertFails(call, 'invalid-argument');
  }
});

test('a tensor whose size was changed copies nothing beyond its elements', native, () => {
  const forged = Object.assign(ck.zeros([2]), { size: 2 ** 20 });
  assertFails(() => forged.data(), 'invalid-argument', /the tensor has 8/);
  assertFails(
    () => forged.write(new Float32Array(2 ** 20)),
    'invalid-argument',
    /the tensor has 8/,
  );
  const short = Object.defineProperty(new Float32Array(1), 'length', { value: 3 });
  assertFails(() => x.data(short), 'invalid-argument', /the array has 4 bytes/);
});

test('an array never becomes a view of the heap', native, () => {
  class Keeper extends Float32Array {
    set() {
      assert.fail('it was handed a view');
    }
  }
  assert.deepEqual([...x.data(new Keeper(3))], [1, 2, 3]);
});

test('a getter may dispose of an earlier argument, or throw', () => {
  assertNoLeak(() => {
    const early = x.clone();
    const options = {
      get min() {
        early.dispose();
        return 2;
      },
    };
    ck.scope(() => assert.deepEqual(values(ck.clamp(early, options)), [2, 2, 3]));
    const throwing = Object.defineProperty([], 0, { get: () => assert.fail('getter') });
    assert.throws(
      () =>
        ck.concat([x, x], {
          axis: 0,
          get out() {
            return throwing[0];
          },
        }),
      /getter/,
    );
    assert.throws(() => x.reshape(throwing), /getter/);
  });
});

test('a callback may dispose of the model and its operands, and run the model itself', async () => {
  const own = await ck.loadModel(doubler(3));
  const input = x.clone();
  const inner = [];
  const onProgress = ({ done }) => {
    if (done === 1) inner.push(...values(own.run({ x }).y));
    own.dispose();
    input.dispose();
  };
  assert.deepEqual(values(own.run({ x: input }, { onProgress }).y), [8, 16, 24]);
  assert.deepEqual(inner, [8, 16, 24]);
});

test("a callback computes with JavaScript's own arithmetic", () => {
  const tiny = [5e-324];
  model.run({ x }, { onProgress: () => assert.equal(String(tiny[0] * 2), '1e-323') });
});

test('a run that goes layer by layer cannot go on after its end', () => {
  const run = model.start('run', { x });
  assert.deepEqual(values(run.outputs().y), [8, 16, 24]);
  for (const call of [() => run.outputs(), () => run.step()])
    assertFails(call, 'invalid-argument', /has ended/);
});

test('endless recursion through a callback meets its limit, also in a worker', native, async () => {
  const source = `const { parentPort, workerData } = require('node:worker_threads');
    import(workerData.url).then(async (ck) => {
      await ck.init({ backend: 'native', threads: 2 });
      const model = await ck.loadModel(workerData.file);
      const [x, image, w] = [ck.ones([1, 1, 3]), ck.ones([1, 16, 16, 16]), ck.ones([3, 3, 16, 16])];
      const onProgress = () => {
        for (const algorithm of ['direct', 'winograd']) ck.conv(image, w, { algorithm }).dispose();
        model.run({ x }, { onProgress });
      };
      try { onProgress(); } catch (error) { parentPort.postMessage([error.code, ...model.run({ x }).y.data()]); }
    });`;
  const workerData = { url: import.meta.resolve('convkit'), file: doubler() };
  const [outcome] = await once(
    new Worker(source, { eval: true, execArgv: [], workerData }),
    'message',
  );
  assert.deepEqual(outcome, ['unsupported', 2, 2, 2]);
});

test('every function, given arguments at random, returns or throws a ConvkitError', () => {
  const dead = ck.zeros([2]);
  dead.dispose();
  const detached = new Uint8Array(8);
  structuredClone(detached.buffer, { transfer: [detached.buffer] });
  const tensors = [
    [],
    [0],
    [3],
    [2, 0, 3],
    [1, 4, 2],
    [2, 2, 2],
    [1, 4, 4, 2],
    [3, 3, 2, 2],
  ].flatMap((shape) => ['float32', 'int64', 'uint8'].map((dtype) => ck.full(shape, 2, dtype)));
  const numbers = [0, 1, -1, 2, 7, 0.5, NaN, Infinity, 2 ** 40, -(2 ** 62), 2 ** 62];
  const others = [
    undefined,
    null,
    true,
    'same',
    'float64',
    5n,
    dead,
    model,
    detached,
    {},
    [],
    () => x,
    { x },
  ];
  const keys = [
    'axis',
    'axes',
    'out',
    'window',
    'stride',
    'padding',
    'dilation',
    'size',
    'groups',
    'bias',
    'seed',
  ];
  let state = 1;
  const pick = (list) => list[(state = (state * 48271) % (2 ** 31 - 1)) % list.length];
  const makers = [
    () => pick(tensors),
    () => pick(tensors),
    () => pick(tensors),
    () => pick(numbers),
    () => pick(others),
    () => [pick(numbers), pick(numbers)],
    () => [pick(tensors), pick(tensors)],
    () => ({ [pick(keys)]: pick(makers)() }),
    () => ({ [pick(keys)]: pick(makers)() }),
  ];
  const names = Object.keys(ck).filter((name) => /^(?!init|loadModel|scope|keep)[a-z]/.test(name));
  let returned = 0;
  for (const name of names) {
    for (let i = 0; i < 200; i++) {
      const args = Array.from({ length: pick([1, 2, 2, 3, 3, 4]) }, () => pick(makers)());
      try {
        ck.scope(() => void ck[name](...args));
        returned++;
      } catch (error) {
        assert.ok(
          error instanceof ck.ConvkitError && error.code !== 'internal',
          `${name}: ${error.stack}`,
        );
      }
    }
  }
  assert.ok(returned > 500, `only ${returned} calls returned`);
});
