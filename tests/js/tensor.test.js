import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inspect } from 'node:util';
import { runInNewContext } from 'node:vm';
import { assertFails, assertNoLeak, ck, values } from './support/engine.js';

const counting = (shape, dtype) =>
  ck.tensor(
    Array.from({ length: shape.reduce((a, b) => a * b, 1) }, (_, i) => i),
    shape,
    dtype,
  );

test('an array gives its own type, and data gives a copy of it', () => {
  for (const [data, dtype, back = data] of [
    [[1.5, 2], 'float32', Float32Array.of(1.5, 2)],
    [Float32Array.of(1.5, 2), 'float32'],
    [Float64Array.of(0.1, 2), 'float64'],
    [Uint8Array.of(1, 255), 'uint8'],
    [Uint8ClampedArray.of(1, 255), 'uint8', Uint8Array.of(1, 255)],
    [Buffer.from([1, 255]), 'uint8', Uint8Array.of(1, 255)],
    [Int8Array.of(-128, 127), 'int8'],
    [Int16Array.of(-32768, 32767), 'int16'],
    [Uint16Array.of(1, 65535), 'uint16'],
    [Int32Array.of(-1, 2 ** 31 - 1), 'int32'],
    [BigInt64Array.of(-1n, 2n ** 62n + 1n), 'int64'],
    [runInNewContext('Float64Array.of(1, 2)'), 'float64', Float64Array.of(1, 2)],
  ]) {
    const t = ck.tensor(data, [1, 2]);
    assert.deepEqual({ ...t }, { shape: [1, 2], dtype, size: 2 });
    t.data().reverse();
    assert.deepEqual(t.data(), back);
    assert.ok(t.data().buffer instanceof ArrayBuffer);
  }
});

test('tensor and write convert by value', () => {
  for (const [data, dtype, expected] of [
    [Int16Array.of(-1024, 3071), 'float32', [-1024, 3071]],
    [Int16Array.of(-1024, 300), 'uint8', [0, 255]],
    [Int8Array.of(-3, 4), 'float16', [-3, 4]],
    [Uint16Array.of(1, 65535), 'int32', [1, 65535]],
    [Uint32Array.of(1, 2 ** 32 - 1), 'int64', [1n, 2n ** 32n - 1n]],
    [BigUint64Array.of(1n, 2n ** 64n - 1n), 'int64', [1n, 2n ** 63n - 1n]],
    [BigInt64Array.of(-5n, 7n), 'float32', [-5, 7]],
    [[1n, 2n ** 60n + 1n], 'int64', [1n, 2n ** 60n + 1n]],
    [[-200, 1.9], 'int8', [-128, 1]],
    [Int16Array.of(-1, 300), 'uint16', [0, 300]],
    [Uint16Array.of(1, 65535), 'int16', [1, 32767]],
    [[-1.9, 1e10], 'int32', [-1, 2 ** 31 - 1]],
    [[0.1, 1 / 3], 'float64', [0.1, 1 / 3]],
    [[1.001, 1e6], 'float16', [1 + 2 ** -10, Infinity]],
    [[1.001, 257], 'bfloat16', [1, 256]],
    [[true, false], 'bool', [1, 0]],
    [Uint8Array.of(7, 0), 'bool', [1, 0]],
  ]) {
    assertNoLeak(() => {
      const [made, written] = [ck.tensor(data, [2], dtype), ck.zeros([2], dtype)];
      written.write(data);
      assert.deepEqual([made.dtype, values(made), values(written)], [dtype, expected, expected]);
      made.dispose();
      written.dispose();
    });
  }
});

test('bad data, shapes and types are refused', () => {
  for (const [args, message] of [
    [[Uint32Array.of(1), [1]], /Uint32Array has no tensor type; pass a dtype/],
    [[Uint16Array.of(1), [1], 'float16'], /Uint16Array may hold the bits of float16/],
    [
      [
        [1, 2, 3],
        [2, 2],
      ],
      /shape \[2, 2\] has 4 elements but the data has 3/,
    ],
    [[[1, [2]], [2]], /element 1 must be a number, got \[2\]/],
    [[[1, '2'], [2]], /element 1 must be a number, got '2'/],
    [[Array(2), [2]], /element 0 must be a number, got undefined/],
    [['12', [2]], /data must be a typed array or an array of numbers, got '12'/],
    [[new ArrayBuffer(4), [1]], /got an ArrayBuffer/],
    [[[1], 1], /shape must be an array with a number for each axis, got 1/],
    [[[1], [0.5, 2]], /shape must be an array of whole numbers, got \[0.5, 2\]/],
    [[[1], [-1, -1]], /-1/],
    [[[1], Array(9).fill(1)], /at most 8/],
    [[[1], [1], 'float'], /dtype must be 'float32', .* or 'uint16', got 'float'/],
  ]) {
    assertNoLeak(() => assertFails(() => ck.tensor(...args), 'invalid-argument', message));
  }
});

test('ranks 0 and 8, and empty tensors', () => {
  assert.deepEqual(values(ck.tensor([5], [])), [5]);
  assert.deepEqual(values(ck.zeros(Array(8).fill(1))), [0]);
  for (const dtype of ['float32', 'float16', 'int64']) {
    const empty = ck.tensor([], [0, 3], dtype).permute([1, 0]);
    empty.write([]);
    assert.deepEqual([empty.shape, empty.size, values(empty)], [[3, 0], 0, []]);
  }
});

test('data fills an array of the same type and size', () => {
  const into = new Float32Array(4);
  assert.equal(counting([2, 2], 'float16').permute([1, 0]).data(into), into);
  assert.deepEqual([...into], [0, 2, 1, 3]);
  assert.deepEqual(
    counting([2], 'uint8').data(new Uint8ClampedArray(2)),
    Uint8ClampedArray.of(0, 1),
  );
  for (const wrong of [new Float32Array(5), new Float64Array(4), [0, 0, 0, 0], null]) {
    assertFails(() => counting([4]).data(wrong), 'invalid-argument', /Float32Array of 4 elements/);
  }
});

test('views share memory, and copies do not', () => {
  const base = counting([2, 3]);
  const views = [
    base.reshape([3, 2]),
    base.permute([1, 0]),
    base.slice(1, 0, 3, 2),
    base.contiguous(),
  ];
  const copies = [base.clone(), base.cast('float32'), base.permute([1, 0]).reshape([6])];
  base.slice(1, 0, 1).write([7, 8]);
  base.dispose();
  assert.deepEqual(views.map(values), [
    [7, 1, 2, 8, 4, 5],
    [7, 8, 1, 4, 2, 5],
    [7, 2, 8, 5],
    [7, 1, 2, 8, 4, 5],
  ]);
  assert.deepEqual(
    copies.map((copy) => copy.data()[0]),
    [0, 0, 0],
  );
});

test('write and addScaled take tensors that overlap', () => {
  const t = counting([5]);
  t.slice(0, 1, 5).write(t.slice(0, 0, 4));
  t.addScaled(t, 0.5);
  assert.deepEqual(values(t), [0, 0, 1.5, 3, 4.5]);
});

test('a refused write changes nothing', () => {
  const t = counting([3]);
  for (const source of [[9, 9], [9, 9, 'x'], new Float32Array(4), counting([1, 3]), undefined]) {
    assertFails(() => t.write(source), 'invalid-argument', /^write: /);
  }
  assert.deepEqual(values(t), [0, 1, 2]);
  assert.throws(() => t.shape.push(1), TypeError);
});

test('nested arrays give their shape, and a flat one is an axis', () => {
  const x = ck.tensor([[Int32Array.of(1, 2, 3)], [[4, 5, 6]]]);
  assert.deepEqual([x.shape, values(x)].flat(), [2, 1, 3, 1, 2, 3, 4, 5, 6]);
  assert.deepEqual(ck.tensor([1, 2]).shape, [2]);
  assert.deepEqual(ck.tensor([[], []]).shape, [2, 0]);
  assertFails(
    () => ck.tensor([[1, 2], [3]]),
    'invalid-argument',
    /data\[1\] must be an array of 2/,
  );
  const endless = [];
  endless.push(endless);
  assertFails(() => ck.tensor(endless), 'invalid-argument');
});

test('a tensor prints its type, its shape and its first values', () => {
  const x = ck.arange(0, 14).reshape([2, 7]).permute([1, 0]);
  const shown = 'Tensor float32 [7, 2]: 0, 7, 1, 8, 2, 9, 3, 10, 4, 11, 5, 12, …';
  assertNoLeak(() => assert.equal(inspect(x), shown));
  assert.equal(`${ck.tensor([0.1], [])}`, 'Tensor float32 []: 0.1');
  assert.equal(`${ck.tensor([1, 0], [2], 'bool')}`, 'Tensor bool [2]: true, false');
  x.dispose();
  assert.match(inspect(x), /disposed/);
});

test('integers and bools take arithmetic and reductions, as in PyTorch', () => {
  const [large, few] = [ck.tensor(BigInt64Array.of(2n ** 60n, 3n)), ck.tensor(Int32Array.of(1, 2))];
  assert.deepEqual(values(ck.add(large, few)), [2n ** 60n + 1n, 5n]);
  assert.deepEqual(values(ck.div(few, 2)), [0.5, 1]);
  assert.deepEqual(values(ck.sum(ck.equal(few, few))), [2n]);
});
