// The package, loaded with the back end, the binary and the threads that the test run asks for.
import assert from 'node:assert/strict';
import * as ck from 'convkit';

const { CONVKIT_BACKEND: backend, CONVKIT_SIMD: simd, CONVKIT_THREADS: threads } = process.env;
await ck.init({ backend, simd, threads: threads ? Number(threads) : undefined });

export { ck };

/** Asserts that `fn` throws a `ConvkitError` with this code and a message that matches. */
export function assertFails(fn, code, message = /./) {
  assert.throws(fn, { name: 'ConvkitError', code, message });
}

/** Asserts that two arrays differ by less than `limit` in each element. */
export function assertNear(actual, expected, limit = 1e-6) {
  assert.equal(actual.length, expected.length);
  actual.forEach((value, i) => {
    assert.ok(
      Math.abs(value - expected[i]) < limit,
      `element ${i} is ${value}, not ${expected[i]}`,
    );
  });
}

/** Asserts that `fn` leaves the live tensors and their bytes as they were. */
export function assertNoLeak(fn) {
  const live = () => ({ ...ck.memory(), heapBytes: undefined });
  const before = live();
  fn();
  assert.deepEqual(live(), before);
}

/** A tensor's elements as a plain array. */
export function values(tensor) {
  return Array.from(tensor.data());
}
