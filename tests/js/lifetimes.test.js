import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertFails, assertNoLeak, ck, values } from './support/engine.js';
import { inFreshNode } from './support/process.js';

const one = () => ck.tensor([1], [1, 1, 1]);

function isAlive(tensor) {
  try {
    return values(tensor).length === tensor.size;
  } catch (error) {
    assert.equal(error.code, 'disposed');
    return false;
  }
}

test('memory counts tensors and their bytes until they are disposed', () => {
  assertNoLeak(() => {
    const before = ck.memory();
    const t = ck.zeros([10, 10], 'float64');
    const after = ck.memory();
    assert.deepEqual([after.tensors - before.tensors, after.bytes - before.bytes], [1, 800]);
    assert.ok(after.heapBytes > after.bytes);
    t.dispose();
    t.dispose();
    one()[Symbol.dispose]();
  });
});

test('a disposed handle is named wherever it is used', () => {
  const [gone, live] = [one(), one()];
  const [operator, goneOperator] = [ck.prepareConv(live), ck.prepareConv(live)];
  gone.dispose();
  goneOperator.dispose();
  for (const [use, message] of [
    [() => gone.data(), /^data: the tensor has/],
    [() => gone.write([1]), /^write: the tensor has/],
    [() => live.write(gone), /^write: source has/],
    [() => gone.reshape([1]), /^reshape: the tensor has/],
    [
      () => ck.conv(live, gone),
      /^conv: weight has been disposed, by dispose\(\) or at the end of a scope$/,
    ],
    [() => ck.conv(live, live, { bias: gone }), /^conv: bias has/],
    [() => operator.run(gone), /^run: x has/],
    [() => operator.run(live, gone), /^run: out has/],
    [() => goneOperator.run(live), /^run: the operator has/],
  ]) {
    assertFails(use, 'disposed', message);
  }
});

test('scope frees all but what it returns, at any depth', () => {
  const outside = one();
  let dropped;
  const result = ck.scope(() => {
    dropped = [one(), outside.reshape([1]), ck.conv(outside, outside)];
    const nested = { list: [one(), { deep: one() }], outside, nothing: null };
    nested.cycle = nested;
    return nested;
  });
  assert.deepEqual(dropped.map(isAlive), [false, false, false]);
  assert.deepEqual([result.list[0], result.list[1].deep, outside].map(isAlive), [true, true, true]);
});

test('what an inner scope returns belongs to the outer one', () => {
  const outside = one();
  assertNoLeak(() => ck.scope(() => assert.ok(isAlive(ck.scope(() => [one(), outside])[0]))));
  assert.ok(isAlive(outside));
});

test('scope frees when fn throws, and passes the error on', () => {
  const error = new Error('mine');
  const failing = () => {
    one();
    throw error;
  };
  assertNoLeak(() => assert.throws(() => ck.scope(failing), error));
});

test('keep, out and prepared operators outlive a scope', () => {
  const out = one();
  let kept, operator;
  ck.scope(() => {
    ck.scope(() => void (kept = ck.keep(one())));
    operator = ck.prepareConv(ck.tensor([3], [1, 1, 1]));
    assert.equal(ck.conv(kept, kept, { out }), out);
  });
  assert.deepEqual(values(operator.run(kept, out)), [3]);
});

test('an async fn is an error', () => {
  for (const fn of [async () => one(), () => Promise.reject(one())]) {
    assertNoLeak(() => assertFails(() => ck.scope(fn), 'invalid-argument', /synchronous/));
  }
});

test('dropped tensors are collected, and a view keeps its memory', async () => {
  const outcome = await inFreshNode(async (ck) => {
    await ck.init({ threads: 1 });
    const view = ck.tensor([1, 2, 3], [3]).slice(0, 1, 3);
    for (let i = 0; i < 100; i++) {
      ck.zeros([1000]);
      ck.scope(() => [ck.zeros([1000]), ck.keep(ck.zeros([1]))]);
      ck.zeros([1000]).dispose();
    }
    const before = ck.memory().tensors;
    for (let turn = 0; turn < 100 && ck.memory().tensors > 1; turn++) {
      globalThis.gc();
      await new Promise((resolve) => setTimeout(resolve, 5));
    }
    return [before, ck.memory().tensors, [...view.data()]];
  });
  assert.deepEqual(outcome, [301, 1, [2, 3]]);
});
