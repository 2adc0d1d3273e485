// The operators that only ONNX Runtime defines, against ONNX Runtime Web.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as theirs from 'onnxruntime-web';
import * as ours from '../../dist/node/ort.js';
import { onnx, weight } from '../js/support/onnx.js';

const IMAGE = [2, 3, 5, 6];
const CONV = [IMAGE, [4, 3, 3, 3], [4]];
const GEMM = [[3, 5], [5, 4], [4]];
const SEQUENCE = [2, 5, 8];
const whole = (shape, data, dtype = 'int32') => ({ shape, data, dtype });
const LENGTHS = whole([2], [5, 3]);
const SHOWN = whole([2, 5], [1, 1, 1, 1, 0, 0, 1, 1, 0, 0]);
const IDS = whole([2, 5], [3, 1, 4, 1, 5, 0, 2, 6, 5, 3]);
const BYTES = (...shape) =>
  whole(
    shape,
    Array.from({ length: shape[0] * shape[1] }, (_, i) => (i * 37) % 256),
    'uint8',
  );
const parameters = (...floats) => ({ activation_params: { floats } });

/** `[operator, inputs, attributes]`. An input is the shape of some floats, a weight, or null. */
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
  ['Attention', [SEQUENCE, [8, 24], [24]], { num_heads: 2 }],
  ['Attention', [SEQUENCE, [8, 24], [24], LENGTHS], { num_heads: 4, scale: 0.3 }],
  [
    'Attention',
    [SEQUENCE, [8, 20], [20], SHOWN, null, [1, 2, 5, 5]],
    { num_heads: 2, qkv_hidden_sizes: [8, 8, 4] },
  ],
  ['Attention', [SEQUENCE, [8, 24], [24]], { num_heads: 2, unidirectional: 1 }],
  ['MultiHeadAttention', [SEQUENCE, [2, 7, 8], [2, 7, 4], [20]], { num_heads: 2 }],
  [
    'MultiHeadAttention',
    [SEQUENCE, SEQUENCE, SEQUENCE, null, SHOWN, [2, 1, 5, 5]],
    { num_heads: 4 },
  ],
  [
    'EmbedLayerNormalization',
    [IDS, SHOWN, [7, 8], [6, 8], [2, 8], [8], [8], SHOWN],
    { epsilon: 0.01 },
  ],
  ['GatherBlockQuantized', [BYTES(7, 16), IDS, [7, 2]], { block_size: 16 }],
  ['GatherBlockQuantized', [BYTES(7, 16), IDS, [7, 2], BYTES(7, 1)], { block_size: 16 }],
  ['GatherBlockQuantized', [BYTES(7, 32), IDS, [7, 2], BYTES(7, 2)], { block_size: 16, bits: 8 }],
];
const RETIRED = [
  ['Affine', [IMAGE], { alpha: 1.5, beta: 0.5 }],
  ['ImageScaler', [IMAGE], { scale: 0.5, bias: { floats: [1, 2, 3] } }],
  ['Crop', [IMAGE], { border: [1, 2, 3, 1] }],
  ['Crop', [IMAGE], { border: [1, 2, 0, 0], scale: [3, 2] }],
];

async function run(ort, [op, operands, attributes]) {
  ort.env.wasm.numThreads = 1;
  const names = operands.map((each, i) => (each ? `x${i}` : ''));
  const tensors = operands.map((each) => (Array.isArray(each) ? weight(...each) : each));
  const weights = Object.fromEntries(
    names.map((name, i) => [name, tensors[i]]).filter(([name], i) => name && i > 0),
  );
  const { shape, data, dtype = 'float32' } = tensors[0];
  const results = op.endsWith('EmbedLayerNormalization') ? 'y lengths' : 'y';
  const nodes = [[op, names.join(' '), results, attributes]];
  const model = onnx({
    inputs: { x0: { shape, dtype } },
    outputs: { y: null },
    weights,
    nodes,
    opset: 9,
  });
  const session = await ort.InferenceSession.create(model, { logSeverityLevel: 3 });
  const elements = dtype === 'float32' ? data.map((value) => 8 * value) : data;
  return (await session.run({ x0: new ort.Tensor(dtype, elements, shape) })).y;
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
