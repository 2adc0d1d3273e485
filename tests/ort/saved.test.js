// The files that `save` writes, in ONNX Runtime Web.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as ort from 'onnxruntime-web';
import * as ck from '../../dist/node/index.js';
import { onnx, weight } from '../js/support/onnx.js';
import { DYNAMIC, EXAMPLE, sizedFunctions, SIZES } from '../js/support/sized-functions.js';

await ck.init();
ort.env.wasm.numThreads = 1;
const open = (bytes) => ort.InferenceSession.create(bytes, { logSeverityLevel: 3 });

// ONNX Runtime finds a resize's positions in float32, so its error grows with the axis.
async function assertGives(session, x, expected, limit = 1e-4 + 4e-7 * Math.max(...x.shape)) {
  const { y } = await session.run({ x: new ort.Tensor('float32', x.data(), x.shape) });
  assert.deepEqual(y.dims, expected.shape, `at ${x.shape}`);
  expected.data().forEach((value, i) => {
    assert.ok(Math.abs(value - y.data[i]) < limit, `at ${x.shape}, ${y.data[i]} is not ${value}`);
  });
}

const saved = (fn, shape, options) =>
  open(ck.trace(({ x }) => ({ y: fn(x) }), { x: ck.zeros(shape) }, options).save());

for (const [name, fn] of Object.entries(sizedFunctions(ck).followed)) {
  test(name, async () => {
    const session = await saved(fn, EXAMPLE, DYNAMIC);
    for (const size of SIZES.filter((each) => Math.min(...each) >= 4)) {
      const x = ck.randomNormal([1, ...size, 2], { seed: 1 });
      const expected = fn(x);
      await assertGives(session, x, expected);
      if (size[0] < 8) await assertGives(await saved(fn, x.shape), x, expected);
    }
  });
}

for (const size of [[9], [7, 6], [5, 6, 4]]) {
  test(`fold in ${size.length}D`, async () => {
    const options = {
      stride: 2,
      padding: size.map((_, i) => [1, i]),
      dilation: size.map((_, i) => 2 - (i % 2)),
    };
    const image = ck.randomNormal([2, ...size, 3], { seed: 2 });
    const x = ck.unfold(image, { window: size.map(() => 2), ...options });
    const fn = (columns) => ck.fold(columns, { size, ...options });
    await assertGives(await saved(fn, x.shape), x, fn(x));
  });
}

test('weights in another type than the file had', async () => {
  const file = onnx({
    inputs: { x: [1, 2, 6] },
    outputs: { y: [1, 4, 4] },
    weights: { w: weight(4, 2, 3), b: weight(4) },
    nodes: [['Conv', 'x w b', 'y']],
  });
  const model = await ck.loadModel(file, { trainable: true });
  const x = ck.randomNormal([1, 2, 6], { seed: 3 });
  const narrow = model.save({ weights: 'float16' });
  await assertGives(await open(narrow), x, (await ck.loadModel(narrow)).run({ x }).y, 1e-6);
});

test('a float16 network whose training 16 bits would round away', async () => {
  const half = (...shape) => ({
    shape,
    dtype: 'float16',
    data: weight(...shape).data.map((_, i) => 0x3400 + 37 * i),
  });
  const file = onnx({
    inputs: { x: [1, 2, 6] },
    outputs: { y: [1, 4, 4], h: { dtype: 'float16', shape: [1, 4, 4] } },
    weights: { w: half(4, 2, 3), b: half(4), slope: half(4, 1) },
    nodes: [
      ['Cast', 'x', 'narrow', { to: 10 }],
      ['Conv', 'narrow w b', 'c'],
      ['PRelu', 'c slope', 'h'],
      ['Cast', 'h', 'y', { to: 1 }],
    ],
  });
  const model = await ck.loadModel(file, { trainable: true });
  model.parameters.w.write(ck.mul(model.parameters.w, 1.0002));
  const x = ck.tensor([1, -2, 3, 0.5, 2, -1, 4, 1, -3, 2, 1, 1], [1, 2, 6]);
  await assertGives(await open(model.save()), x, model.run({ x }).y, 1e-5);
});

test('quantised models', async () => {
  const file = onnx({
    inputs: { x: [1, 4, 10, 10] },
    outputs: { y: [1, 5] },
    weights: { w: weight(8, 4, 3, 3), b: weight(8), v: weight(8, 8, 1, 1), m: weight(512, 5) },
    nodes: [
      ['Conv', 'x w b', 'c'],
      ['Relu', 'c', 'r'],
      ['Conv', 'r v', 'd'],
      ['Add', 'd r', 's'],
      ['Flatten', 's', 'f'],
      ['MatMul', 'f m', 'y'],
    ],
  });
  const model = await ck.loadModel(file);
  const x = ck.randomNormal([1, 4, 10, 10], { seed: 4 });
  for (const quantized of [model.quantize([{ x }]), model.quantize()]) {
    const { y } = quantized.run({ x });
    await assertGives(await open(quantized.save()), x, y, 1e-4 * ck.max(ck.abs(y)).data()[0]);
  }
});
