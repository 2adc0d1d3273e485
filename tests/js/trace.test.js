// `trace` from JavaScript. tests/cpp holds each operator's export against its eager call.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertFails, assertNear, assertNoLeak, ck, values } from './support/engine.js';
import { createUNet } from './support/unet.js';

const { parameters, forward } = createUNet(ck);
const x = ck.randomNormal([1, 8, 12, 2], { seed: 9 });

test('a traced function is a fused model, whose file runs at other sizes', async () => {
  const model = ck.trace(forward, { x }, { parameters, inputShapes: { x: ['n', 'h', 'w', 2] } });
  assert.deepEqual(model.inputs, [{ name: 'x', dtype: 'float32', shape: ['n', 'h', 'w', 2] }]);
  assert.deepEqual(Object.keys(model.parameters).sort(), Object.keys(parameters).sort());
  assert.ok(model.profile({ x }).layers.some(({ op }) => op === 'Conv+Relu'));
  const loaded = await ck.loadModel(model.save());
  const other = { x: ck.randomNormal([3, 16, 6, 2], { seed: 10 }) };
  for (const each of [model, loaded]) {
    assertNear(values(each.run(other).mask), values(forward(other).mask), 1e-5);
  }
});

test('a traced model trains, and leaves the weights that it copied alone', () => {
  const model = ck.trace(forward, { x }, { parameters });
  const before = values(parameters.head);
  const optimizer = ck.adam(model.parameters, { learningRate: 0.01 });
  const step = () => {
    const { value, grads } = ck.valueAndGrad(
      () => ck.mean(model.run({ x }).mask),
      model.parameters,
    );
    optimizer.step(grads);
    return value.data()[0];
  };
  const losses = Array.from({ length: 20 }, () => ck.scope(step));
  assert.ok(losses[19] < losses[0] / 2);
  assert.deepEqual(values(parameters.head), before);
});

test('a trace leaks nothing, outlives a scope, and passes on what its function throws', () => {
  assertNoLeak(() => {
    const model = ck.scope(() => [ck.trace(forward, { x }, { parameters })]).pop();
    ck.scope(() => assert.deepEqual(model.run({ x }).mask.shape, [1, 8, 12, 1]));
    model.dispose();
    const fail = (inputs) => {
      forward(inputs);
      throw new RangeError('mine');
    };
    assert.throws(() => ck.trace(fail, { x }), RangeError);
  });
});

test('a trace names the mistake', () => {
  const refuses = (fn, inputs, message, code = 'invalid-argument') =>
    assertNoLeak(() => assertFails(() => ck.trace(fn, inputs), code, message));
  refuses(async () => ({}), { x }, /fn must be a synchronous function/);
  refuses(({ x }) => ck.relu(x), { x }, /result must be an object such as \{ y: tensor \}/);
  refuses(forward, x, /exampleInputs must be/);
  refuses(
    ({ x }) => ({ y: ck.mul(x, x.data()[0]) }),
    { x },
    /depends on the inputs/,
    'unsupported',
  );
});
