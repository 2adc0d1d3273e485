// The operators that only ONNX Runtime defines, against ONNX Runtime Web.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as theirs from 'onnxruntime-web';
import * as ours from '../../dist/node/ort.js';
import { onnx, weight } from '../js/support/onnx.js';

const IMAGE = [2, 3, 5, 6];
const CONV = [IMAGE, [4, 3, 3, 3], [4]];
const GEMM = [[3, 5], [5, 4], [4]];
const parameters = (...floats) => ({ activation_params: { floats } });

/** `[operator, shapes of its inputs, attributes]`. */
const MICROSOFT = [
  ['FusedConv', [...CONV, [2, 4, 3, 4]], { activation: 'Relu' }],
  ['FusedConv', CONV, { activation: 'Clip', ...parameters(-0.1, 0.2), strides: [2, 1] }],
  ['FusedConv', CONV, { activation: 'HardSigmoid', ...parameters(2, 0.4) }],
  ['FusedGemm', GEMM, { activation: 'LeakyRelu', activation_alpha: 0.3, alpha: 1.5, beta: 0.5 }],
  ['FusedGemm', GEMM, { activation: 'Selu', activation_alpha: 0.3, activation_gamma: 1.5 }],
  ['FusedGemm', GEMM, { activation: 'ThresholdedRelu', activation_alpha: 0.05 }],
  ['FusedGemm', GEMM, { activation: 'Softsign' }],
  [
    'FusedMatMul',
    [
      [4, 2, 3, 5],
      [6, 2, 3, 5],
    ],
    { transBatchA: 1, transBatchB: 1, transB: 1 },
  ],
  ['FusedMatMul', [[2, 3, 5], [5]], { transB: 1, alpha: 0.25 }],
  // ONNX Runtime reshapes A in place of transposing it if B is a vector, so B is a matrix here.
  [
    'FusedMatMul',
    [
      [2, 5, 3],
      [4, 5],
    ],
    { transA: 1, transB: 1, alpha: 0.25 },
  ],
  ['Gelu', [IMAGE]],
  ['BiasGelu', [IMAGE, [6]]],
  ['FastGelu', [IMAGE, [6]]],
  ['QuickGelu', [IMAGE]],
  ['QuickGelu', [IMAGE], { alpha: { float: 1 } }],
  ['SkipLayerNormalization', [[2, 3, 8], [1, 3, 8], [8], [8], [8]], { epsilon: 0.01 }],
];
const RETIRED = [
  ['Affine', [IMAGE], { alpha: 1.5, beta: 0.5 }],
  ['ImageScaler', [IMAGE], { scale: 0.5, bias: { floats: [1, 2, 3] } }],
  ['Crop', [IMAGE], { border: [1, 2, 3, 1] }],
  ['Crop', [IMAGE], { border: [1, 2, 0, 0], scale: [3, 2] }],
];

async function run(ort, [op, [x, ...shapes], attributes]) {
  ort.env.wasm.numThreads = 1;
  const weights = Object.fromEntries(shapes.map((shape, i) => [`w${i}`, weight(...shape)]));
  const nodes = [[op, ['x', ...Object.keys(weights)].join(' '), 'y', attributes]];
  const model = onnx({ inputs: { x }, outputs: { y: null }, weights, nodes, opset: 9 });
  const session = await ort.InferenceSession.create(model, { logSeverityLevel: 3 });
  const data = weight(...x).data.map((value) => 8 * value);
  return (await session.run({ x: new ort.Tensor('float32', data, x) })).y;
}

const qualified = MICROSOFT.map(([op, ...rest]) => [`com.microsoft.${op}`, ...rest]);
for (const row of [...qualified, ...RETIRED]) {
  test(`${row[0]} ${JSON.stringify(row[2] ?? {})}`, async () => {
    const [actual, expected] = [await run(ours, row), await run(theirs, row)];
    assert.deepEqual(actual.dims, expected.dims);
    const error = Math.max(...expected.data.map((value, i) => Math.abs(value - actual.data[i])));
    assert.ok(error < 1e-5, `the error is ${error}`);
  });
}
