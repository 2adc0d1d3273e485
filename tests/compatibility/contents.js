// What the files of this folder hold. Every number is exact in its type.
import { onnx } from '../js/support/onnx.js';

/** Multiples of `unit` that vary in size and sign, and are never 0. */
const ramp = (length, unit) => Array.from({ length }, (_, i) => (i + 1) * (i % 2 ? -unit : unit));

export const PARAMETERS = {
  'conv.weight': { dtype: 'float32', shape: [2, 1, 3], data: ramp(6, 1 / 8) },
  'dense/bias': { dtype: 'float64', shape: [3], data: ramp(3, 1 + 2 ** -40) },
  half: { dtype: 'float16', shape: [2, 2], data: ramp(4, 1 / 4) },
  größe: { dtype: 'bfloat16', shape: [], data: [1.5] },
};

export const OTHER_TENSORS = {
  empty: { dtype: 'float32', shape: [0, 2], data: [] },
  pixels: { dtype: 'uint8', shape: [3], data: [0, 128, 255] },
  labels: { dtype: 'int32', shape: [2], data: [-(2 ** 31), 2 ** 31 - 1] },
  indices: { dtype: 'int64', shape: [2], data: [-1n, 2n ** 60n + 1n] },
  mask: { dtype: 'bool', shape: [2], data: [1, 0] },
};

/** Each optimizer has taken two steps, with `PARAMETERS` as the gradients of both. */
export const OPTIMIZERS = {
  adam: { learningRate: 0.25, beta1: 0.5, beta2: 0.75 },
  sgd: { learningRate: 0.125, momentum: 0.5 },
};

export const MODEL_PARAMETERS = {
  kernel: { dtype: 'float32', shape: [2, 1, 1, 2], data: ramp(4, 1 / 2) },
  scale: { dtype: 'float32', shape: [2], data: [2, 3] },
  shift: { dtype: 'float32', shape: [2], data: [0.5, -0.25] },
};

export const MODEL_BUFFERS = {
  mean: { dtype: 'float32', shape: [2], data: [1, -1] },
  variance: { dtype: 'float32', shape: [2], data: [3.75, 15.75] },
};

export const TRACED_PARAMETERS = {
  kernel: { dtype: 'float32', shape: [3, 1, 2], data: ramp(6, 1 / 4) },
  dense: { dtype: 'float32', shape: [2, 3], data: ramp(6, 1 / 8) },
};

export function tracedFunction(ck, { kernel, dense }, x) {
  const features = ck.conv(x, kernel, { padding: 'same', stride: 2, activation: 'relu' });
  return ck.matmul(ck.maxPool(features, { window: [2] }), dense);
}

/** The model before it was given the values above. */
export function blankModel() {
  const weights = Object.entries({ ...MODEL_PARAMETERS, ...MODEL_BUFFERS }).map(
    ([name, { shape, data }]) => [name, { shape, data: data.map(() => 1) }],
  );
  return onnx({
    inputs: { x: ['n', 1, 1, 2] },
    outputs: { y: ['n', 2, 1, 1] },
    weights: Object.fromEntries(weights),
    nodes: [
      ['Conv', 'x kernel', 'c'],
      ['BatchNormalization', 'c scale shift mean variance', 'y', { epsilon: 0.25 }],
    ],
  });
}

export const mapValues = (record, change) =>
  Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value)]));

export const toTensors = (ck, contents) =>
  mapValues(contents, ({ data, shape, dtype }) => ck.tensor(data, shape, dtype));
