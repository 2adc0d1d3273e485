// The files that earlier versions saved, in tests/compatibility, load whole.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import {
  mapValues,
  MODEL_BUFFERS,
  MODEL_PARAMETERS,
  OPTIMIZERS,
  OTHER_TENSORS,
  PARAMETERS,
  toTensors,
  TRACED_PARAMETERS,
  tracedFunction,
} from '../compatibility/contents.js';
import { assertNear, ck, values } from './support/engine.js';
import { root } from './support/process.js';

const folder = join(root, 'tests/compatibility');
const versions = readdirSync(folder, { withFileTypes: true }).filter((each) => each.isDirectory());
assert.ok(versions.length > 0);

const contentsOf = (tensors) =>
  mapValues(tensors, (each) => ({ dtype: each.dtype, shape: each.shape, data: values(each) }));

/** Each running average after two steps with the gradient `g`. */
const AVERAGES = {
  adam: { mean: (g) => 0.75 * g, square: (g) => 0.4375 * g * g },
  sgd: { velocity: (g) => 1.5 * g },
};

/** What a third step with the gradient `g` subtracts. */
const THIRD_STEP = { adam: (g) => 0.25 * Math.sign(g), sgd: (g) => 0.125 * 1.75 * g };

function assertState(state, kind) {
  const { step, learningRate, ...averages } = contentsOf(state);
  assert.deepEqual([step.data, learningRate.data], [[2n], [OPTIMIZERS[kind].learningRate]]);
  for (const [prefix, average] of Object.entries(AVERAGES[kind])) {
    for (const [name, { shape, data }] of Object.entries(PARAMETERS)) {
      assert.deepEqual(averages[`${prefix}.${name}`].shape, shape);
      assertNear(averages[`${prefix}.${name}`].data, data.map(average), 1e-14);
      delete averages[`${prefix}.${name}`];
    }
  }
  assert.deepEqual(averages, {});
}

for (const { name: version } of versions) {
  const read = (file) => readFileSync(join(folder, version, file));

  test(`${version}: tensors`, () => {
    const loaded = ck.loadTensors(read('tensors.safetensors'));
    assert.deepEqual(contentsOf(loaded), { ...PARAMETERS, ...OTHER_TENSORS });
  });

  for (const [kind, options] of Object.entries(OPTIMIZERS)) {
    test(`${version}: ${kind} goes on from its state`, () => {
      const parameters = toTensors(ck, PARAMETERS);
      const optimizer = ck[kind](parameters, { ...options, learningRate: 1 });
      optimizer.loadState(ck.loadTensors(read(`${kind}.safetensors`)));
      assertState(optimizer.state(), kind);
      optimizer.step(toTensors(ck, PARAMETERS));
      for (const [name, { data }] of Object.entries(PARAMETERS)) {
        const expected = data.map((value) => value - THIRD_STEP[kind](value));
        assertNear(values(parameters[name]), expected);
      }
    });
  }

  test(`${version}: a saved model`, async () => {
    const trainable = await ck.loadModel(read('model.onnx'), { trainable: true });
    assert.deepEqual(contentsOf(trainable.parameters), MODEL_PARAMETERS);
    assert.deepEqual(contentsOf(trainable.buffers), MODEL_BUFFERS);
    for (const model of [trainable, await ck.loadModel(read('model.onnx'))]) {
      assert.deepEqual(model.inputs, [{ name: 'x', dtype: 'float32', shape: ['n', 1, 1, 2] }]);
      // The convolution gives -3 and -5.
      const { y } = model.run({ x: ck.tensor([2, 4], [1, 1, 1, 2]) });
      assertNear(values(y), [((-3 - 1) / 2) * 2 + 0.5, ((-5 + 1) / 4) * 3 - 0.25]);
    }
  });

  if (!existsSync(join(folder, version, 'traced.onnx'))) continue;
  test(`${version}: a traced model`, async () => {
    const model = await ck.loadModel(read('traced.onnx'), { trainable: true });
    assert.deepEqual(contentsOf(model.parameters), TRACED_PARAMETERS);
    for (const length of [8, 13]) {
      const x = ck.randomNormal([2, length, 1], { seed: 1 });
      const expected = tracedFunction(ck, toTensors(ck, TRACED_PARAMETERS), x);
      assertNear(values(model.run({ x }).y), values(expected), 1e-5);
    }
  });
}
