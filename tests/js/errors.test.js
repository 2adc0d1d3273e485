import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertFails, assertNoLeak, ck, values } from './support/engine.js';

const x = ck.tensor([1, 2, 3, 4], [1, 4, 1]);
const w = ck.tensor([1, 10], [2, 1, 1]);
const assertWorks = () => ck.scope(() => assert.deepEqual(values(ck.conv(x, w)), [21, 32, 43]));

test('an error has its class, its code and the message of C++', () => {
  const [image, weight] = [ck.zeros([1, 3, 8, 8]), ck.zeros([3, 3, 3, 4])];
  assert.throws(() => ck.conv(image, weight), ck.ConvkitError);
  assertFails(
    () => ck.conv(image, weight),
    'invalid-argument',
    /^conv: .*\[1, 3, 8, 8\].*channelsFirst/,
  );
  assertFails(() => ck.conv(x, w, { algorithm: 'xnnpack' }), 'unsupported', /^conv: /);
});

test('an unknown option names the nearest known one', () => {
  for (const [typed, meant] of Object.entries({
    strides: 'stride',
    dilations: 'dilation',
    pad: 'padding',
    group: 'groups',
    weight_layout: 'weightLayout',
    Activation: 'activation',
  })) {
    const message = RegExp(`^conv: unknown option '${typed}'; did you mean '${meant}'`);
    assertFails(() => ck.conv(x, w, { [typed]: 1 }), 'invalid-argument', message);
  }
  assertFails(() => ck.adam({ w }, { lr: 1 }), 'invalid-argument', /mean 'learningRate'/);
  assertFails(() => ck.maxPool(x, { kernel_size: [2] }), 'invalid-argument', /mean 'window'/);
  assertFails(() => ck.sum(x, { dim: 1 }), 'invalid-argument', /mean 'axes'/);
});

test('an option of the wrong kind is named, with what came', () => {
  for (const [options, message] of [
    [{ stride: '2' }, /stride must be a number, or an array .*, got '2'/],
    [{ stride: 1.5 }, /stride must be a whole number, got 1.5/],
    [{ stride: NaN }, /stride must be a whole number, got NaN/],
    [{ stride: [] }, /stride must be .*, got \[\]/],
    [{ groups: 1e30 }, /groups must be at most/],
    [{ padding: 'SAME' }, /padding must be 'valid', 'same', 'sameLower' or 'causal', got 'SAME'/],
    [{ padding: [[1, 2, 3]] }, /padding must be .*, got \[\[1, 2, 3\]\]/],
    [{ activation: '' }, /activation must be 'relu' or 'relu6', got ''/],
    [{ bias: [1] }, /bias must be a Tensor, got \[1\]/],
    [{ bias: ck.prepareConv(w) }, /bias must be a Tensor, got an Operator/],
    [{ out: { ...x } }, /out must be a Tensor, got an Object/],
    [x, /options must be a plain object, got a Tensor/],
    [2, /options must be a plain object, got 2/],
  ]) {
    assertFails(() => ck.conv(x, w, options), 'invalid-argument', message);
  }
  assertFails(
    () => ck.maxPool(x, { window: 2 }),
    'invalid-argument',
    /window must be an array with a number for each axis, got 2/,
  );
  assertFails(
    () => ck.maxPool(x, { window: [2], ceilMode: 1 }),
    'invalid-argument',
    /true or false/,
  );
  assertFails(() => ck.maxPool(x), 'invalid-argument', /window/);
  assertFails(() => ck.conv(x), 'invalid-argument', /weight/);
});

test('undefined and null leave an option at its default', () => {
  const options = { bias: null, stride: undefined, strides: undefined, dilation: Int32Array.of(1) };
  assert.deepEqual(values(ck.conv(x, w, options)), [21, 32, 43]);
});

test('100,000 errors in a row leak nothing', () => {
  const wide = ck.zeros([2, 5, 1]);
  const prepared = ck.prepareConv(w);
  const mistakes = [
    () => ck.conv(x, wide),
    () => ck.conv(x, w, { bias: w, strides: 1 }),
    () => prepared.run(wide.permute([0, 2, 1])),
    () => ck.zeros([2 ** 30, 2 ** 30]),
    () =>
      ck.conv(x, w, {
        get stride() {
          throw new Error('a getter');
        },
      }),
  ];
  let caught = 0;
  const fail = (times) => {
    for (let i = 0; i < times; i++) {
      try {
        ck.scope(mistakes[i % mistakes.length]);
      } catch {
        caught++;
      }
    }
  };
  fail(1000);
  // What the heap can still give without growing shows a leak of even a few bytes an error.
  const room = () =>
    ck.scope(() => {
      const { heapBytes } = ck.memory();
      let blocks = 0;
      while (ck.zeros([16384]) && ck.memory().heapBytes === heapBytes) blocks++;
      return blocks * 65536 - heapBytes;
    });
  const before = room();
  assertNoLeak(() => fail(100_000));
  assert.equal(caught, 101_000);
  assert.ok(room() > before - 200_000);
  assertWorks();
});

test('a tensor too large for the heap or for 32 bits is out-of-memory', () => {
  for (const tooLarge of [
    () => ck.zeros([2 ** 30]),
    () => ck.zeros([2 ** 16, 2 ** 16], 'uint8'),
    () => ck.zeros([2 ** 32 + 1], 'uint8'),
    () => ck.zeros([2 ** 40, 2 ** 40]),
    () => ck.upsample(x, { scale: [2 ** 30] }),
    () => ck.conv(x, w, { padding: 2 ** 29 }),
  ]) {
    assertNoLeak(() => assertFails(tooLarge, 'out-of-memory'));
    assertWorks();
  }
});

test('no class is made with new', () => {
  for (const Class of [ck.Tensor, ck.Model, ck.Operator, ck.Optimizer]) {
    for (const argument of [undefined, 'model.onnx', w, { w }]) {
      assertFails(() => new Class(argument), 'invalid-argument', /make one with .*loadModel/);
    }
  }
});

test('an operator without options refuses them, but serves map and reduce', () => {
  for (const mistake of [
    () => ck.matmul(x, x, { transposeB: true }),
    () => ck.matmul(x, x, false, true),
  ]) {
    assertFails(mistake, 'invalid-argument', /no options, but also got/);
  }
  assertFails(() => ck.add(x, x, x), 'invalid-argument', /^add: options/);
  assertFails(() => [x].map(ck.relu), 'invalid-argument', /^relu: options .* got 0/);
});

test("a file's text, taken for its path, is not echoed whole", async () => {
  const error = await ck.loadModel('\x1b'.repeat(100_000)).catch((thrown) => thrown);
  assert.equal(error.code, 'load-failed');
  assert.ok(error.message.length < 1100 && !error.message.includes('\x1b'));
});
