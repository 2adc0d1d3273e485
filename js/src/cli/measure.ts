// Loads a model as the flags say, and times it.
import * as ck from '../index.js';
import { type Flags, parseShapes } from './flags.js';
import { list } from './print.js';

/** Runs are repeated for about this long. */
const TIMING_MS = 1000;

export async function openModel(path: string, flags: Flags): Promise<ck.Model> {
  const { threads } = flags;
  if (threads !== undefined && !/^\d+$/.test(threads)) {
    throw new Error(`--threads must be a whole number, got '${threads}'`);
  }
  await ck.init({ threads: threads === undefined ? undefined : Number(threads) });
  const inputShapes = Object.fromEntries(parseShapes('--input-shape', flags['input-shape']));
  return ck.loadModel(path, { outputs: flags.output, inputShapes });
}

/** The sizes that `--shape` gives, by input. */
export function givenShapes(model: ck.Model, flags: Flags): Map<string, number[]> {
  const shapes = parseShapes('--shape', flags.shape);
  const names = model.inputs.map(({ name }) => name);
  for (const name of shapes.keys()) {
    if (!names.includes(name))
      throw new Error(`--shape: the model has no input '${name}', only ${names.join(', ')}`);
  }
  return shapes;
}

function madeUpInput({ name, dtype, shape }: ck.TensorInfo, given?: number[]): ck.Tensor {
  const sizes =
    given ?? shape?.map((size, axis) => (axis === 0 && typeof size === 'string' ? 1 : size));
  if (!sizes?.every((size) => typeof size === 'number')) {
    const example = sizes?.map((size) => (typeof size === 'number' ? size : 64)) ?? [1, 3, 64, 64];
    throw new Error(
      `input '${name}' is ${list(shape)}; give its size, as in --shape ${name}=${example.join(',')}`,
    );
  }
  const input = ck.zeros(sizes, dtype);
  if (dtype.includes('float'))
    input.write(new Float32Array(input.size).map((_, i) => (i * 0.618) % 1));
  return input;
}

export function madeUpInputs(model: ck.Model, flags: Flags): Record<string, ck.Tensor> {
  const shapes = givenShapes(model, flags);
  return Object.fromEntries(
    model.inputs.map((each) => [each.name, madeUpInput(each, shapes.get(each.name))]),
  );
}

/** Gives each layer the lesser of its two times. Runs with a loop or a branch may differ in layers. */
function withBestTimes(layers: ck.Profile['layers'], others: ck.Profile['layers']) {
  return layers.map((layer, i) =>
    others[i]?.name === layer.name ? { ...layer, ms: Math.min(layer.ms, others[i].ms) } : layer,
  );
}

/**
 * The best time of the whole and of each layer over some runs, so that a busy machine does not
 * decide which layer looks slowest. A model whose first run is long runs only once.
 */
export function measure(model: ck.Model, inputs: Record<string, ck.Tensor>) {
  const runOnce = () => {
    const start = performance.now();
    const profile = model.profile(inputs);
    const ms = performance.now() - start;
    for (const output of Object.values(profile.outputs)) output.dispose();
    return { ...profile, ms };
  };
  const first = runOnce();
  let best = first;
  const end = performance.now() + (first.ms < 5 * TIMING_MS ? TIMING_MS : 0);
  for (let runs = 0; runs < 20 && performance.now() < end; runs++) {
    const next = runOnce();
    const layers = withBestTimes(best.layers, next.layers);
    best = { ...best, layers, ms: Math.min(best.ms, next.ms) };
  }
  return { ...best, firstMs: first.ms };
}
