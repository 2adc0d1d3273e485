// The check that a contender passes before it is timed: a sample of its result against the
// definition in float64, and every element finite (outputs start as NaN where the API allows).
import { SEED, count, isBackward, isPool, steps, value } from './layers.js';

/** convkit's own bound for float32: the largest error over the largest exact value. */
const TOLERANCE = 1e-4;
const SAMPLES = 512;
/** Each element of a weight's gradient sums over the whole batch. */
const WEIGHT_SAMPLES = 48;

/**
 * The pixel at the other end of a tap, or -1. A tap joins a pixel on the narrow side (the output of
 * a convolution, the input of a transposed one) to `pixel * stride + tap * dilation - before`.
 */
function partner(layer, pixel, tap, fromOutput) {
  const [from, to] = fromOutput ? [layer.output, layer.input] : [layer.input, layer.output];
  const fromNarrow = fromOutput !== (layer.op === 'convTranspose');
  let [result, scale] = [0, 1];
  for (let axis = layer.kernel.length - 1; axis >= 0; axis--) {
    const here = pixel % from[axis + 1];
    const shift = (tap % layer.kernel[axis]) * layer.dilation - layer.before[axis];
    const there = fromNarrow ? here * layer.stride + shift : (here - shift) / layer.stride;
    if (there < 0 || there >= to[axis + 1] || !Number.isInteger(there)) return -1;
    result += there * scale;
    scale *= to[axis + 1];
    pixel = Math.floor(pixel / from[axis + 1]);
    tap = Math.floor(tap / layer.kernel[axis]);
  }
  return result + pixel * scale;
}

const split = (index, size) => [Math.floor(index / size), index % size];
const reader = (seed) => (index) => value(seed, index);

/** An element of the output from `read`, the input; or of the input's gradient from the output's. */
function convolve(layer, index, ofOutput, read) {
  const [own, other] = ofOutput ? [layer.output, layer.input] : [layer.input, layer.output];
  const [pixel, channel] = split(index, own.at(-1));
  const [rows, columns] = layer.weight.slice(-2);
  const [group, member] = split(channel, own.at(-1) / layer.groups);
  const width = other.at(-1) / layer.groups;
  const narrow = ofOutput !== (layer.op === 'convTranspose');
  let sum = 0;
  for (let tap = 0; tap < count(layer.kernel); tap++) {
    const there = partner(layer, pixel, tap, ofOutput);
    for (let i = 0; there >= 0 && i < width; i++) {
      const [row, column] = narrow ? [i, channel] : [member, group * width + i];
      const weight = value(layer.seed, (tap * rows + row) * columns + column);
      sum += weight * read(there * other.at(-1) + group * width + i);
    }
  }
  return sum;
}

function weightGradient(layer, index) {
  const [rows, columns] = layer.weight.slice(-2);
  const [line, column] = split(index, columns);
  const [tap, row] = split(line, rows);
  const transposed = layer.op === 'convTranspose';
  const [narrow, wide] = transposed ? [SEED.input, SEED.gradient] : [SEED.gradient, SEED.input];
  const channel = Math.floor(column / (columns / layer.groups)) * rows + row;
  const pixels = count((transposed ? layer.input : layer.output).slice(0, -1));
  let sum = 0;
  for (let pixel = 0; pixel < pixels; pixel++) {
    const there = partner(layer, pixel, tap, !transposed);
    if (there < 0) continue;
    sum +=
      value(narrow, pixel * columns + column) * value(wide, there * rows * layer.groups + channel);
  }
  return sum;
}

/** A pool's elements under one output, or its outputs over one element. */
function neighbours(layer, index, ofOutput) {
  const [pixel, channel] = split(index, layer.outputs);
  return Array.from({ length: count(layer.kernel) }, (_, tap) =>
    partner(layer, pixel, tap, ofOutput),
  )
    .filter((there) => there >= 0)
    .map((there) => there * layer.outputs + channel);
}

const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0);

function pool(layer, index) {
  const taps = neighbours(layer, index, true).map(reader(SEED.input));
  return layer.op === 'maxPool' ? Math.max(...taps) : total(taps) / taps.length;
}

function poolGradient(layer, index) {
  const share = (output) =>
    layer.op === 'maxPool'
      ? Number(pool(layer, output) === value(SEED.input, index))
      : 1 / neighbours(layer, output, true).length;
  return total(neighbours(layer, index, false).map((at) => share(at) * value(SEED.gradient, at)));
}

/** Exact values at the first and last elements and at others spread evenly between. */
export function sample(name, shape, samples, exact) {
  const size = count(shape);
  const golden = (Math.sqrt(5) - 1) / 2;
  const spread = Array.from({ length: samples }, (_, i) => Math.floor(((i * golden) % 1) * size));
  const indices = [...spread, size - 1];
  return { name, size, indices, exact: indices.map(exact) };
}

/** What each of a layer's results must hold. */
export function expectations(layer) {
  if (layer.expected) return layer.expected; // A network's were recorded.
  const parts = steps(layer);
  if (!isBackward(layer)) {
    const chain = (read, step) => (index) => convolve(step, index, true, read);
    const exact = isPool(layer) ? (i) => pool(layer, i) : parts.reduce(chain, reader(SEED.input));
    return [sample('output', layer.output, SAMPLES, exact)];
  }
  if (isPool(layer))
    return [sample('input gradient', layer.input, SAMPLES, (i) => poolGradient(layer, i))];
  return [
    sample('input gradient', layer.input, SAMPLES, (i) =>
      convolve(parts[0], i, false, reader(SEED.gradient)),
    ),
    sample('weight gradient', layer.weight, WEIGHT_SAMPLES, (i) => weightGradient(layer, i)),
  ];
}

/** The largest relative error of a host's `check` reply. Throws where the result is wrong. */
export function verify(expected, outputs) {
  const errors = expected.map(({ name, size, exact, largest, tolerance = TOLERANCE }, which) => {
    const { finite, samples } = outputs[which];
    const fail = (why) => Object.assign(new Error(`${name}: ${why}`), { status: 'wrong' });
    if (finite !== size) throw fail(`${finite} finite elements where ${size} are due`);
    largest ??= Math.max(...exact.map(Math.abs));
    const error = Math.max(...exact.map((number, i) => Math.abs(samples[i] - number))) / largest;
    if (!(error <= tolerance)) throw fail(`relative error ${error.toExponential(1)}`);
    return error;
  });
  return Math.max(...errors);
}
