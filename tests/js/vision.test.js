// Indexing and vision operators, as JavaScript calls them. tests/cpp/vision checks their values.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertNear, ck, values } from './support/engine.js';

const indices = (list, shape) => ck.tensor(list, shape).cast('int64');
const numbers = (tensor) => Array.from(tensor.data(), Number);

test('gathers, scatters and selections', () => {
  const x = ck.tensor([1, 2, 3, 4, 5, 6], [2, 3]);
  assert.deepEqual(numbers(ck.gather(x, indices([2, 0], [2, 1]))), [3, 4]);
  assert.deepEqual(numbers(ck.indexSelect(x, indices([1], [1]), { axis: 0 })), [4, 5, 6]);
  const scaled = ck.scatter(x, indices([1], [1, 1]), ck.tensor([9], [1, 1]), { reduction: 'mul' });
  assert.deepEqual(numbers(scaled), [1, 18, 3, 4, 5, 6]);
  assert.deepEqual(numbers(ck.nonzero(ck.tensor([0, 0, 7, 0], [2, 2]))), [1, 0]);
  assert.throws(() => ck.gather(x, indices([3], [1, 1])), /gather: index 3 is outside axis 1/);
});

test('topK gives two tensors, which a scope can return', () => {
  const top = ck.scope(() => ck.topK(ck.tensor([5, 1, 3], [3]), 2, { largest: false }));
  assert.deepEqual(numbers(top.values), [1, 3]);
  assert.deepEqual([...top.indices.data()], [1n, 2n]);
});

test('sampling and suppression', () => {
  const x = ck.tensor([1, 2, 3, 4, 5, 6], [1, 2, 3, 1]);
  const grid = ck.affineGrid(ck.tensor([-1, 0, 0, 0, 1, 0], [1, 2, 3]), { size: [2, 3] });
  const mirrored = ck.gridSample(x, grid, { mode: 'cubic', paddingMode: 'border' });
  assertNear(values(mirrored), [3, 2, 1, 6, 5, 4], 1e-5);
  const box = ck.tensor([0, 1, 0, 3, 2], [1, 5]);
  assertNear(values(ck.roiAlign(x, box, { size: 1, aligned: true })), [4], 1e-5);

  const boxes = ck.tensor([0, 0, 4, 4, 0, 0, 4, 3, 5, 5, 6, 6], [3, 4]);
  const scores = ck.tensor([0.5, 0.9, 0.7], [3]);
  assert.deepEqual(numbers(ck.nonMaxSuppression(boxes, scores)), [1, 2]);
  assert.deepEqual(numbers(ck.nonMaxSuppression(boxes, scores, { maxBoxes: 1 })), [1]);
});
