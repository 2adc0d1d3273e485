// A trace with dynamic axes is right at every size, or is refused.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertFails, assertNear, ck, values } from './support/engine.js';
import { DYNAMIC, EXAMPLE, sizedFunctions, SIZES } from './support/sized-functions.js';

const { followed, refused } = sizedFunctions(ck);
const traced = (fn, shape = EXAMPLE) =>
  ck.trace(({ x }) => ({ y: fn(x) }), { x: ck.zeros(shape) }, DYNAMIC);

function assertFollows(model, fn) {
  const taken = SIZES.filter(([height, width]) =>
    ck.scope(() => {
      const x = ck.randomNormal([1, height, width, 2], { seed: height });
      let expected;
      try {
        expected = fn(x);
      } catch {
        return false;
      }
      const { y } = model.run({ x });
      assert.deepEqual(y.shape, expected.shape, `at ${height} × ${width}`);
      assertNear(values(y), values(expected), 1e-4);
      return true;
    }),
  );
  assert.ok(taken.length > SIZES.length / 2);
  model.dispose();
}

for (const [name, fn] of Object.entries(followed)) {
  test(`a trace follows ${name}`, () => {
    assertFollows(traced(fn), fn);
    assertFollows(traced(fn, [1, 224, 7, 2]), fn);
  });
}

for (const [name, fn] of Object.entries(refused)) {
  test(`a trace refuses ${name}`, () =>
    assertFails(() => traced(fn), 'unsupported', /dynamic axes/));
}
