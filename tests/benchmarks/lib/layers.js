// A layer's geometry and data. This file also runs in the page.

export const SEED = { input: 1, weight: 2, pointwise: 3, gradient: 4 };

/** A float32 in [-1, 1) that depends on the index alone, so that every process makes the same. */
export function value(seed, index) {
  let hash = (index + Math.imul(seed, 0x9e3779b9)) | 0;
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return ((hash ^ (hash >>> 16)) >>> 8) / 2 ** 23 - 1;
}

export const count = (shape) => shape.reduce((product, size) => product * size, 1);

export function values(shape, seed) {
  const result = new Float32Array(count(shape));
  for (let index = 0; index < result.length; index++) result[index] = value(seed, index);
  return result;
}

/** A row-major copy in which the shape's axis `axes[i]` has become axis `i`. */
export function permute(data, shape, axes) {
  const result = new Float32Array(data.length);
  const strides = axes.map((axis) => count(shape.slice(axis + 1)));
  let next = 0;
  const copy = (depth, offset) => {
    const [size, stride] = [shape[axes[depth]], strides[depth]];
    for (let i = 0; i < size; i++) {
      if (depth + 1 < axes.length) copy(depth + 1, offset + i * stride);
      else result[next++] = data[offset + i * stride];
    }
  };
  copy(0, 0);
  return result;
}

/** The axes that move an image's channels to the front, and those that move them back. */
export const toChannelsFirst = ({ kernel }) => [
  0,
  kernel.length + 1,
  ...kernel.map((_, i) => i + 1),
];
export const toChannelsLast = ({ kernel }) => [0, ...kernel.map((_, i) => i + 2), 1];

export const isPool = ({ op }) => op.endsWith('Pool');
export const isBackward = ({ group }) => group === 'backward';

const OPS = ['conv', 'convTranspose', 'depthwiseConv', 'separableConv', 'maxPool', 'avgPool'];

/**
 * Completes an entry of a layers file. `weight` is `[k…, inputs / groups, outputs]`, or
 * `[k…, outputs / groups, inputs]` when transposed; that of a separable layer is its depthwise
 * weight. `after` is negative where a stride leaves the last elements of an axis unread.
 */
export function resolve(entry) {
  const { name, op, input, kernel, stride = 1, dilation = 1 } = entry;
  if (!OPS.includes(op)) throw new Error(`${name}: op is ${op}, not one of ${OPS.join(', ')}`);
  if (input?.length !== kernel?.length + 2) {
    throw new Error(`${name}: input must be [batch, one size for each axis of kernel, channels]`);
  }
  if (op === 'separableConv' && isBackward(entry)) {
    throw new Error(`${name}: time a separable layer's gradients as two layers`);
  }
  const transposed = op === 'convTranspose';
  const inputs = input.at(-1);
  const outputs = entry.outputs ?? inputs;
  const groups = op === 'conv' || transposed ? (entry.groups ?? 1) : inputs;
  const wide = input.slice(1, -1).map((size) => (transposed ? size * stride : size));
  const narrow = wide.map((size) => Math.ceil(size / stride));
  const padding = kernel.map((k, i) => (narrow[i] - 1) * stride + (k - 1) * dilation + 1 - wide[i]);
  const before = padding.map((total) => Math.max(total, 0) >> 1);
  const after = padding.map((total, i) => total - before[i]);
  const output = [input[0], ...(transposed ? wide : narrow), outputs];
  const columns = transposed || op === 'separableConv' ? inputs : outputs;
  const weight = [...kernel, (transposed ? outputs : inputs) / groups, columns];
  return { ...entry, stride, dilation, groups, outputs, output, weight, before, after };
}

/** The layer itself, or the two halves of a separable one, each with its weight's seed. */
export function steps(layer) {
  if (layer.op !== 'separableConv') return [{ ...layer, seed: SEED.weight }];
  const first = resolve({ ...layer, op: 'depthwiseConv', outputs: undefined });
  const kernel = layer.kernel.map(() => 1);
  const second = resolve({ op: 'conv', input: first.output, kernel, outputs: layer.outputs });
  return [
    { ...first, seed: SEED.weight },
    { ...second, seed: SEED.pointwise },
  ];
}

/** Floating-point operations by the definition: two for each product, one for a pool's tap. */
export function flops(layer) {
  let total = 0;
  for (const step of steps(layer)) {
    const narrow = step.op === 'convTranspose' ? step.input : step.output;
    total += count(narrow.slice(0, -1)) * count(step.weight);
  }
  return isPool(layer) ? total : total * (isBackward(layer) ? 4 : 2);
}

/** The error with which a contender declines a layer that it has no operator for. */
export const unsupported = (why) =>
  Object.assign(new Error(why), { code: 'unsupported', status: 'unsupported' });
