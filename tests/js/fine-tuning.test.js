// Trainable models from JavaScript.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { test } from 'node:test';
import { DIGIT_MODEL, fineTune, invertedDigits, score } from './support/digits.js';
import { assertFails, ck, values } from './support/engine.js';
import { onnx, weight } from './support/onnx.js';

const bytes = onnx({
  inputs: { x: ['n', 2, 4, 4] },
  outputs: { y: null },
  weights: {
    kernel: weight(3, 2, 3, 3),
    scale: weight(3),
    shift: weight(3),
    mean: weight(3),
    variance: { shape: [3], data: [1, 2, 3] },
  },
  nodes: [
    ['Conv', 'x kernel', 'c'],
    ['BatchNormalization', 'c scale shift mean variance', 'b'],
    ['Dropout', 'b', 'y'],
  ],
});

test('any subset of the parameters can be trained, and saved', async () => {
  const tensors = ck.memory().tensors;
  const model = await ck.loadModel(bytes, { trainable: true });
  assert.deepEqual(Object.keys(model.parameters), ['kernel', 'scale', 'shift']);
  assert.deepEqual(Object.keys(model.buffers), ['mean', 'variance']);
  const { kernel, ...head } = model.parameters;
  const [frozen, mean] = [values(kernel), values(model.buffers.mean)];
  const x = ck.randomNormal([5, 2, 4, 4], { seed: 1 });
  const optimizer = ck.sgd(head, { learningRate: 0.3 });
  const step = () => {
    const loss = () => ck.mean(ck.pow(model.run({ x }, { training: true, seed: 3 }).y, 2));
    const { value, grads } = ck.valueAndGrad(loss, head);
    optimizer.step(grads);
    return value.data()[0];
  };
  const losses = Array.from({ length: 10 }, () => ck.scope(step));
  assert.ok(losses[9] < losses[0] / 100);
  assert.deepEqual(values(kernel), frozen);
  assert.notDeepEqual(values(model.buffers.mean), mean);

  const saved = await ck.loadModel(model.save());
  const gap = ck.scope(() =>
    values(ck.max(ck.abs(ck.sub(saved.run({ x }).y, model.run({ x }).y)))),
  );
  assert.ok(gap[0] < 1e-6);
  assertFails(() => saved.run({ x }, { training: true }), 'invalid-argument', /trainable: true/);

  for (const handle of [saved, model, optimizer, x]) handle.dispose();
  assert.equal(ck.memory().tensors, tensors);
  assertFails(() => kernel.data(), 'disposed');
});

test('save stores weights in the type that is asked for, and takes no other option', async () => {
  const model = await ck.loadModel(bytes, { trainable: true });
  const saved = await ck.loadModel(model.save({ weights: 'float16' }), { trainable: true });
  assert.deepEqual(
    values(saved.parameters.kernel),
    values(model.parameters.kernel.cast('float16')),
  );
  assert.deepEqual(Object.keys(saved.buffers), ['mean', 'variance']);
  assertFails(() => model.save({ weight: 'float16' }), 'invalid-argument', /'weight'/);
  assertFails(() => model.save({ weights: 'int8' }), 'invalid-argument', /'float32' or 'float16'/);
});

const skip = !existsSync(DIGIT_MODEL) && `there is no model at ${DIGIT_MODEL}`;

test('a published digit reader learns to read inverted digits', { skip }, async (context) => {
  const digits = invertedDigits();
  const model = await ck.loadModel(DIGIT_MODEL, { trainable: true });
  const before = score(model, digits.test);
  fineTune(model, digits.train, 8000);
  const after = score(await ck.loadModel(model.save()), digits.test);
  context.diagnostic(`accuracy went from ${before} to ${after}`);
  assert.ok(before < 0.6 && after > 0.95);
});
