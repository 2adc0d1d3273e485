// The heap as it grows past 2 GB, where addresses no longer fit a signed number, and fills up.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertFails, assertNoLeak, ck, values } from './support/engine.js';

const ballast = (bytes) => ck.zeros([bytes], 'uint8');

test('tensors work above 2 GB, and a full heap is out-of-memory until some is freed', () => {
  const early = ck.tensor([1, 2, 3], [1, 3, 1]);
  const copy = early.data();
  assertNoLeak(() =>
    ck.scope(() => {
      const blocks = [ballast(2 ** 30), ballast(2 ** 30)];
      const count = 2 ** 23;
      const high = ck.tensor(
        Float32Array.from({ length: count }, (_, i) => i % 7),
        [1, count, 1],
      );
      const operator = ck.prepareConv(ck.tensor([1, 10], [2, 1, 1]));
      const tail = (y) => values(y.slice(1, count - 3, count - 1));
      assert.deepEqual(tail(operator.run(high)), [21, 32]);
      assert.ok(ck.memory().heapBytes > 2 ** 31);

      assertFails(() => {
        for (let i = 0; i < 3; i++) blocks.push(ballast(2 ** 30));
      }, 'out-of-memory');
      blocks[0].dispose();
      assert.equal(ballast(2 ** 29).size, 2 ** 29);
      assert.deepEqual(values(operator.run(early)), [21, 32]);
      operator.dispose();
    }),
  );
  assert.deepEqual([...copy], values(early));
});
