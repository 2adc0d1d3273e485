// The operators around the convolutions, as JavaScript calls them. tests/cpp/ops checks their values.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertFails, assertNear, assertNoLeak, ck, values } from './support/engine.js';

const matrix = () => ck.tensor([1, 2, 3, 4, 5, 6], [2, 3]);
const assertClose = (tensor, expected) => assertNear(values(tensor), expected, 1e-5);

test('arithmetic broadcasts, and takes a number on either side', () => {
  const x = matrix();
  assertClose(ck.add(x, ck.tensor([10, 20], [2, 1])), [11, 12, 13, 24, 25, 26]);
  assertClose(ck.sub(1, x), [0, -1, -2, -3, -4, -5]);
  assertClose(ck.mul(x, ck.div(1, 2)), [0.5, 1, 1.5, 2, 2.5, 3]);
  assertClose(ck.pow(2, x), [2, 4, 8, 16, 32, 64]);
  assertClose(ck.minimum(ck.maximum(x, 2), 5), [2, 2, 3, 4, 5, 5]);
  assertClose(ck.matmul(x, x.permute([1, 0])), [14, 32, 32, 77]);
});

test('each function of one element is bound to its own name and options', () => {
  const sigmoid = (v) => 1 / (1 + Math.exp(-v));
  const cases = [
    [ck.abs, -2, 2],
    [ck.exp, 1, Math.E],
    [ck.log, 2, Math.LN2],
    [ck.sqrt, 2, Math.SQRT2],
    [ck.relu, -2, 0],
    [ck.leakyRelu, -2, -0.02],
    [ck.elu, -2, Math.expm1(-2)],
    [ck.gelu, 1, 0.841345],
    [ck.silu, -2, -2 * sigmoid(-2)],
    [ck.sigmoid, -2, sigmoid(-2)],
    [ck.hardSigmoid, -2, 1 / 6],
    [ck.hardSwish, -2, -1 / 3],
    [ck.tanh, -2, Math.tanh(-2)],
    [(x) => ck.clamp(x, { min: -1 }), -2, -1],
    [(x) => ck.leakyRelu(x, { negativeSlope: 0.5 }), -2, -1],
    [(x) => ck.elu(x, { alpha: 2 }), -2, 2 * Math.expm1(-2)],
    [(x) => ck.gelu(x, { approximate: 'tanh' }), 1, 0.841192],
  ];
  for (const [operator, x, y] of cases) assertClose(operator(ck.tensor([x], [1])), [y]);
});

test('operators along axes', () => {
  const x = matrix();
  assertClose(ck.sum(x), [21]);
  assert.deepEqual(ck.mean(x, { axes: -1, keepDims: true }).shape, [2, 1]);
  assertClose(ck.max(x, { axes: [0] }), [4, 5, 6]);
  assertClose(ck.min(x, { axes: [1] }), [1, 4]);
  assert.deepEqual([...ck.argmax(x).data()], [2n, 2n]);
  assertClose(ck.sum(ck.softmax(x, { axis: 0 }), { axes: 0 }), [1, 1, 1]);
  assertClose(ck.exp(ck.logSoftmax(x)), values(ck.softmax(x)));
  assert.deepEqual(ck.concat([x, x]).shape, [2, 6]);
});

test('spatial operators', () => {
  const line = ck.tensor([1, 2, 3], [3, 1]);
  const padded = (options) => ck.pad(line, { padding: [[2, -1]], ...options });
  assertClose(padded({ value: 9 }), [9, 9, 1, 2]);
  assertClose(padded({ mode: 'replicate' }), [1, 1, 1, 2]);
  assertClose(ck.pad(line, { padding: [[2, 0]], mode: 'reflect' }), [3, 2, 1, 2, 3]);
  assertClose(ck.pad(line, { padding: [[2, 0]], mode: 'circular' }), [2, 3, 1, 2, 3]);
  assertClose(ck.resize(line, { size: [2] }), [1, 2]);
  assertClose(ck.resize(line, { size: [2], mode: 'nearestExact' }), [1, 3]);
  const aligned = { size: [5], mode: 'linear', alignCorners: true };
  assertClose(ck.resize(line, aligned), [1, 1.5, 2, 2.5, 3]);
  const pixel = ck.tensor([1, 2, 3, 4], [1, 4]);
  assertClose(ck.depthToSpace(pixel, { blockSize: [2] }), [1, 3, 2, 4]);
  assertClose(ck.depthToSpace(pixel, { blockSize: [2], mode: 'dcr' }), [1, 2, 3, 4]);
});

test('normalisations, and running statistics', () => {
  const x = matrix();
  const [mean, variance] = [ck.zeros([3]), ck.tensor([1, 1, 1], [3])];
  assertClose(ck.batchNorm(x, { mean, variance, training: true }), [-1, -1, -1, 1, 1, 1]);
  assertClose(mean, [0.25, 0.35, 0.45]);
  assertClose(variance, [1.35, 1.35, 1.35]);
  assertClose(ck.groupNorm(x, { groups: 1 }), values(ck.layerNorm(x)));
});

test('errors name the operator and the cause', () => {
  const x = matrix();
  const bad = (fn, message) => assertFails(fn, 'invalid-argument', message);
  bad(() => ck.add(x, [1, 2, 3]), /^add: b must be a Tensor or a number/);
  bad(() => ck.mul(x, ck.zeros([2])), /^mul: shapes \[2, 3\] and \[2\] do not broadcast/);
  bad(() => ck.sum(x, { axis: 0 }), /^sum: .*axis.*axes/);
  bad(() => ck.concat([x, null]), /^concat: .*missing/);
});

test('valueAndGrad gives the value and the gradients, and frees the rest', () => {
  const parameters = { w: matrix(), unused: ck.zeros([2]) };
  const before = ck.memory().tensors;
  const { value, grads } = ck.valueAndGrad(
    () => ck.sum(ck.mul(ck.relu(parameters.w), parameters.w)),
    parameters,
  );
  assertClose(value, [91]);
  assertClose(grads.w, [2, 4, 6, 8, 10, 12]);
  assertClose(grads.unused, [0, 0]);
  assert.equal(ck.memory().tensors, before + 3);
});

test('the function may read and keep tensors', () => {
  const w = matrix();
  let kept;
  const { grads } = ck.valueAndGrad(
    () => {
      kept = ck.keep(ck.mul(w, 2));
      assertClose(kept.permute([1, 0]), [2, 8, 4, 10, 6, 12]);
      return ck.sum(kept);
    },
    { w },
  );
  assertClose(kept, [2, 4, 6, 8, 10, 12]);
  assertClose(grads.w, [2, 2, 2, 2, 2, 2]);
});

test('valueAndGrad refuses what it cannot differentiate, and leaks nothing', () => {
  const w = matrix();
  const bad = (fn, message) =>
    assertNoLeak(() => assertFails(() => ck.valueAndGrad(fn, { w }), 'invalid-argument', message));
  const overwritten = (use) => () => {
    const y = ck.exp(w);
    const early = ck.sum(y);
    y.write([0, 0, 0, 0, 0, 0]);
    return use(early, y);
  };
  bad(
    overwritten((early) => early),
    /^valueAndGrad: .*gradient of exp needs was overwritten/,
  );
  bad(
    overwritten((_, y) => ck.sum(y)),
    /depends on write, which has no gradient/,
  );
  bad(async () => ck.sum(w), /^valueAndGrad: fn must be a synchronous function/);
  bad(() => ck.matmul(w, w), /^matmul: /);
  bad(() => 3, /^valueAndGrad: .*Tensor/);
  assertNoLeak(() => {
    const fn = () => {
      ck.exp(w);
      throw new RangeError('mine');
    };
    assert.throws(() => ck.valueAndGrad(fn, { w }), RangeError);
  });
});
