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
    [ck.neg, 2, -2],
    [ck.reciprocal, 2, 0.5],
    [ck.round, 2.5, 2],
    [ck.erf, 1, 0.842701],
    [ck.softplus, 0, Math.LN2],
    [ck.softsign, 3, 0.75],
    [ck.mish, 1, Math.tanh(Math.log1p(Math.E))],
    [ck.selu, 1, 1.050701],
    [ck.acosh, 2, Math.acosh(2)],
    ...'sign floor ceil sin cos tan asin acos atan sinh cosh asinh atanh'
      .split(' ')
      .map((name) => [ck[name], 0.5, Math[name](0.5)]),
    [(x) => ck.prelu(x, ck.full([], 3)), -2, -6],
    [(x) => ck.remainder(x, 3), -2, 1],
    [(x) => ck.fmod(x, 3), -2, -2],
    [(x) => ck.lerp(1, 5, x), 0.25, 2],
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

test('making, cutting and joining tensors', () => {
  const x = matrix();
  assertClose(ck.add(ck.ones([3]), ck.arange(3)), [1, 2, 3]);
  assert.deepEqual(ck.arange(5, 0, -2, 'int8').data(), Int8Array.of(5, 3, 1));
  assertClose(ck.oneHot(ck.full([1], 2, 'uint8'), 3), [0, 0, 1]);
  assertClose(x.slice(1, 1), [2, 3, 5, 6]);
  assertClose(ck.flip(x, { axes: 1 }), [3, 2, 1, 6, 5, 4]);
  assertClose(ck.stack(ck.split(x, { size: 1 })), [1, 4, 2, 5, 3, 6]);
  assertClose(ck.split(x, { axis: 1, sizes: [2, 1] })[1], [3, 6]);
  assertClose(ck.cumsum(x, { reverse: true }), [6, 5, 3, 15, 11, 6]);
  assertClose(ck.prod(x, { axes: 1 }), [6, 120]);
  assertClose(ck.norm(x), [Math.sqrt(91)]);
  assertClose(ck.logsumexp(ck.zeros([2])), [Math.LN2]);
  assertClose(ck.einsum('ij,kj->ik', [x, x]), [14, 32, 32, 77]);
  assert.deepEqual([...ck.argmin(x).data()], [0n, 0n]);
});

test('each comparison and logical operator is bound to its own name', () => {
  const x = ck.tensor([0, 1, 2], [3], 'uint8');
  const expected = {
    equal: [0, 1, 0],
    notEqual: [1, 0, 1],
    greater: [0, 0, 1],
    greaterEqual: [0, 1, 1],
    less: [1, 0, 0],
    lessEqual: [1, 1, 0],
    logicalAnd: [0, 1, 1],
    logicalOr: [1, 1, 1],
    logicalXor: [1, 0, 0],
    logicalNot: [1, 0, 0],
    bitwiseAnd: [0, 1, 0],
    bitwiseOr: [1, 1, 3],
    bitwiseXor: [1, 0, 3],
    bitwiseNot: [255, 254, 253],
    bitwiseLeftShift: [0, 2, 4],
    bitwiseRightShift: [0, 0, 1],
  };
  for (const [name, y] of Object.entries(expected)) {
    assert.deepEqual(values(name.endsWith('Not') ? ck[name](x) : ck[name](x, 1)), y, name);
  }
  const odd = ck.tensor([1, NaN, Infinity], [3]);
  assertClose(ck.where(ck.isNan(odd), 5, ck.where(ck.isInf(odd), 7, odd)), [1, 5, 7]);
});

test('out is returned, may be an input, and needs no new tensor', () => {
  const [x, bytes, small] = [matrix(), ck.zeros([2, 3], 'uint8'), ck.zeros([1, 3], 'uint8')];
  assertNoLeak(() => {
    assert.equal(ck.mul(x, 10, { out: x }), x);
    assert.equal(ck.relu(x, { out: x }), x);
    assert.equal(ck.clamp(x, { max: 56, out: x }), x);
    assert.equal(x.cast('uint8', { out: bytes }), bytes);
    assert.equal(ck.cast(x, 'uint8', { out: bytes }), bytes);
    assert.equal(
      ck.resize(bytes, { size: [1], mode: 'linear', antialias: true, out: small }),
      small,
    );
  });
  assert.deepEqual(values(small), [25, 35, 43]);
});

test('detach stops a gradient, and clipGradNorm scales it', () => {
  const w = ck.tensor([3, 4], [2]);
  const { grads } = ck.valueAndGrad(() => ck.sum(ck.mul(w, ck.detach(w))), { w });
  assert.equal(ck.clipGradNorm(grads, 1), 5);
  assertClose(grads.w, [0.6, 0.8]);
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
