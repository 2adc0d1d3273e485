#!/usr/bin/env node
// The command line: `convkit check model.onnx` runs a model and shows where its time goes.
import { parseArgs } from 'node:util';
import * as ck from './index.js';

const USAGE = `usage: convkit check model.onnx [options]

Lists the model's inputs and outputs, runs it on made-up data, and prints each layer's best time
and the peak memory.

  --shape name=1,3,224,224        the size of an input with dynamic axes; a first one is otherwise 1
  --input-shape name=1,3,512,512  a size that replaces the one that the file declares
  --output name                   a value of the graph to compute in place of the file's outputs
  --values                        lists the names that --output takes, and runs nothing
  --threads n                     the number of threads

--shape, --input-shape and --output may be repeated.`;

const FLAGS = {
  shape: { type: 'string', multiple: true },
  'input-shape': { type: 'string', multiple: true },
  output: { type: 'string', multiple: true },
  values: { type: 'boolean' },
  threads: { type: 'string' },
  help: { type: 'boolean', short: 'h' },
} as const;

const readArguments = () => parseArgs({ allowPositionals: true, options: FLAGS });
type Flags = ReturnType<typeof readArguments>['values'];

/** Runs are repeated for about this long. */
const TIMING_MS = 1000;

/** Text from a file, with nothing in it that a terminal would obey. */
function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}]/gu, '?');
}

const list = (shape: ck.TensorInfo['shape']) => (shape ? `[${shape.join(', ')}]` : 'of any rank');
const megabytes = (bytes: number) => `${(bytes / 1e6).toFixed(2)} MB`;

/** Prints rows with their columns aligned: the first `numbers` to the right. */
function printTable(rows: string[][], numbers = 0): void {
  const widths = rows.reduce(
    (most, row) => row.map((cell, i) => Math.max(cell.length, most[i] ?? 0)),
    [] as number[],
  );
  for (const row of rows) {
    const cells = row.map((cell, i) =>
      i < numbers ? cell.padStart(widths[i]) : cell.padEnd(Math.min(widths[i], 60)),
    );
    console.log(printable(`  ${cells.join('  ').trimEnd()}`));
  }
}

function parseShapes(flag: string, texts: string[] = []): Map<string, number[]> {
  return new Map(
    texts.map((text) => {
      const [, name, sizes] = /^(.*)=(\d+(?:,\d+)*)$/s.exec(text) ?? [];
      if (!sizes) throw new Error(`${flag} must be like name=1,3,224,224, got '${text}'`);
      return [name, sizes.split(',').map(Number)];
    }),
  );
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
function measure(model: ck.Model, inputs: Record<string, ck.Tensor>) {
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

async function check(path: string, flags: Flags): Promise<void> {
  const { threads } = flags;
  if (threads !== undefined && !/^\d+$/.test(threads)) {
    throw new Error(`--threads must be a whole number, got '${threads}'`);
  }
  await ck.init({ threads: threads === undefined ? undefined : Number(threads) });
  const inputShapes = Object.fromEntries(parseShapes('--input-shape', flags['input-shape']));
  const model = await ck.loadModel(path, { outputs: flags.output, inputShapes });
  if (flags.values) {
    for (const name of model.values) console.log(printable(name));
    return;
  }
  for (const side of ['inputs', 'outputs'] as const) {
    console.log(`${side}:`);
    printTable(model[side].map(({ name, dtype, shape }) => [name, dtype, list(shape)]));
  }
  const shapes = parseShapes('--shape', flags.shape);
  const names = model.inputs.map(({ name }) => name);
  for (const name of shapes.keys()) {
    if (!names.includes(name))
      throw new Error(`--shape: the model has no input '${name}', only ${names.join(', ')}`);
  }
  const inputs = Object.fromEntries(
    model.inputs.map((each) => [each.name, madeUpInput(each, shapes.get(each.name))]),
  );
  const { layers, outputs, ms, firstMs, arenaBytes } = measure(model, inputs);

  console.log('layers:');
  const layersMs = layers.reduce((sum, layer) => sum + layer.ms, 0);
  const rows = layers.map((layer) => [
    layer.ms.toFixed(3),
    `${((100 * layer.ms) / layersMs).toFixed(1)}%`,
    layer.op,
    layer.algorithm,
    layer.dtype,
    list(layer.shape),
    layer.name,
  ]);
  printTable([['ms', 'share', 'operators', 'algorithm', 'type', 'result', 'name'], ...rows], 2);
  console.log('results:');
  printTable(Object.entries(outputs).map(([name, { dtype, shape }]) => [name, dtype, list(shape)]));
  const info = ck.info();
  console.log(
    `time: ${ms.toFixed(2)} ms (first run ${firstMs.toFixed(1)} ms), SIMD: ${info.simd}, threads: ${info.threads}`,
  );
  console.log(
    `peak memory: ${megabytes(ck.memory().heapBytes)} of heap, ${megabytes(arenaBytes)} of it for results between layers`,
  );
}

// A reader such as `head` may leave early.
process.stdout.on('error', ({ code }: NodeJS.ErrnoException) =>
  process.exit(code === 'EPIPE' ? 0 : 1),
);

try {
  const { values, positionals } = readArguments();
  if (values.help) {
    console.log(USAGE);
  } else if (positionals.length === 2 && positionals[0] === 'check') {
    await check(positionals[1], values);
  } else {
    console.error(USAGE);
    process.exitCode = 2;
  }
} catch (error) {
  const lines = (error as Error).message.split('\n').map(printable);
  console.error(`convkit: ${lines.join('\n')}`);
  process.exitCode = 1;
}
