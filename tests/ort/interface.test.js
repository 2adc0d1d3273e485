// Runs the same programs on onnxruntime-web and on convkit/ort, and compares what they give or throw.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import * as theirs from 'onnxruntime-web';
// This folder is a package of its own, so the name `convkit` does not resolve here.
import * as ours from '../../dist/node/ort.js';
import { onnx } from '../js/support/onnx.js';
import { temporaryFolder } from '../js/support/process.js';

const MODEL = onnx({
  inputs: { x: ['n', 2], k: { dtype: 'int64', shape: [] } },
  outputs: { y: ['n', 2], z: { dtype: 'int64', shape: [] } },
  nodes: [
    ['Relu', 'x', 'y'],
    ['Add', 'k k', 'z'],
  ],
});
const EXTERNAL = onnx({
  outputs: { y: [2] },
  weights: { w: { shape: [2], location: 'w.bin' } },
  nodes: [['Neg', 'w', 'y']],
});
const WEIGHT = new Uint8Array(Float32Array.of(2, 3).buffer);
const path = join(temporaryFolder(), 'model.onnx');
writeFileSync(path, MODEL);

const feeds = ({ Tensor }, more) => ({
  x: new Tensor('float32', [-1, 2, 3, -4], [2, 2]),
  k: new Tensor('int64', [2n ** 60n + 1n], []),
  ...more,
});

async function withSession(ort, args, use) {
  const session = await ort.InferenceSession.create(...args);
  try {
    return await use(session);
  } finally {
    await session.release();
  }
}

const running = (argsFor) => (ort) => withSession(ort, [MODEL], (s) => s.run(...argsFor(ort)));
const creating =
  (...args) =>
  (ort) =>
    withSession(ort, args, (s) => s.run(s.inputNames.length ? feeds(ort) : {}));

function casting(from, to, data) {
  const model = onnx({
    inputs: { x: { dtype: from, shape: ['n'] } },
    outputs: { y: { dtype: to, shape: ['n'] } },
    nodes: [['Cast', 'x', 'y', { to: to === 'float16' ? 10 : to === 'bool' ? 9 : 1 }]],
  });
  return (ort) => withSession(ort, [model], (s) => s.run({ x: new ort.Tensor(from, data) }));
}

const padded = Uint8Array.from([1, 2, 3, ...MODEL, 4]).buffer;
const shared = new SharedArrayBuffer(MODEL.length);
new Uint8Array(shared).set(MODEL);
const ALL_HALVES = Uint16Array.from({ length: 65536 }, (_, i) => i);

const SESSIONS = {
  'names and metadata': (ort) =>
    withSession(ort, [MODEL], (s) => [
      s.inputNames,
      s.outputNames,
      s.inputMetadata,
      s.outputMetadata,
    ]),
  'a path': creating(path),
  'a Buffer': creating(Buffer.from(MODEL)),
  'an ArrayBuffer': creating(MODEL.buffer),
  'a SharedArrayBuffer': creating(shared),
  'a range of a buffer': creating(padded, 3, MODEL.length, {}),
  'a range that is too long': creating(padded, 3, MODEL.length + 2),
  'options that do not apply': creating(MODEL, {
    executionProviders: ['wasm'],
    graphOptimizationLevel: 'all',
    enableCpuMemArena: false,
    extra: { session: { disable_prepacking: '1' } },
  }),
  'external data': creating(EXTERNAL, { externalData: [{ path: 'w.bin', data: WEIGHT }] }),
  'external data under ./': creating(EXTERNAL, {
    externalData: [{ path: './w.bin', data: WEIGHT.buffer }],
  }),
  'missing external data': creating(EXTERNAL),
  'a number as the model': creating(7),
  'a string as the options': creating(MODEL, 'wasm'),
  'a damaged model': creating(MODEL.subarray(0, 20)),
  'run options': running((ort) => [feeds(ort), { logSeverityLevel: 3, tag: 'a' }]),
  terminate: running((ort) => [feeds(ort), { terminate: true }]),
  'fetches in an array': running((ort) => [feeds(ort), ['z'], {}]),
  'fetches in an object': running((ort) => [feeds(ort), { y: null }]),
  'no fetches': running((ort) => [feeds(ort), []]),
  'null as the fetches': running((ort) => [feeds(ort), null]),
  'an unknown fetch': running((ort) => [feeds(ort), ['q']]),
  'a number as a fetch': running((ort) => [feeds(ort), [0]]),
  'an array as the feeds': running((ort) => [Object.values(feeds(ort))]),
  'a missing input': running((ort) => [feeds(ort, { k: undefined })]),
  'a wrong type': running((ort) => [feeds(ort, { k: new ort.Tensor('int32', [1], []) })]),
  'a wrong shape': running((ort) => [feeds(ort, { x: new ort.Tensor('float32', [1], [1, 1]) })]),
  'an empty batch': running((ort) => [feeds(ort, { x: new ort.Tensor('float32', [], [0, 2]) })]),
  "onnxruntime-common's tensors": running(() => [feeds(theirs)]),
  'a scalar with dims of [1]': running((ort) => [
    feeds(ort, { k: new ort.Tensor('int64', [1n]) }),
    ['y'],
  ]),
  'every float16 goes in': casting('float16', 'float32', ALL_HALVES),
  'float16 comes out': casting('float32', 'float16', [
    0,
    -0,
    1 / 3,
    -6e-8,
    3e-5,
    65504,
    1e9,
    -Infinity,
  ]),
  'bool goes in': casting('bool', 'float32', [true, false]),
  'bool comes out': casting('uint8', 'bool', [0, 7]),
  'a run after release': async (ort) => (await withSession(ort, [MODEL], (s) => s)).run(feeds(ort)),
};

const TENSORS = [
  ['float32', [1, 2], [2, 1]],
  ['float64', Float64Array.of(1)],
  ['int64', [1, 2n]],
  ['uint64', [3]],
  ['int8', [-1]],
  ['uint8', Uint8ClampedArray.of(9)],
  ['bool', [true, false]],
  ['string', ['a']],
  ['float16', Uint16Array.of(0x3c00)],
  ['float16', [1]],
  ['float32', [1], []],
  ...[Float32Array, Int16Array, Uint16Array, Uint32Array, Uint8ClampedArray].map((C) => [C.of(1)]),
  [BigInt64Array.of(1n), [1, 1]],
  [[true]],
  [['a', 'b']],
  [[1]],
  [[]],
  ['complex', [1]],
  ['float32', Int32Array.of(1)],
  ['int8', Uint8ClampedArray.of(1)],
  ['float32', [1, 2], [3]],
  ['float32', [1], [-1]],
  ['float32', [1], [0.5]],
  ['float32', [1], 1],
];

/** What a program can see of a value. */
function visible(value) {
  if (Array.isArray(value)) return value.map(visible);
  if (typeof value !== 'object') return value;
  if (!('dims' in value)) return Object.entries(value).map(visible).sort();
  const { type, dims, size, location, data } = value;
  return { type, dims, size, location, class: data.constructor.name, data: [...data] };
}

async function outcome(program, ort) {
  try {
    return visible(await program(ort));
  } catch (error) {
    return { throws: [TypeError, RangeError, Error].find((Class) => error instanceof Class).name };
  }
}

async function assertSame(program, message) {
  assert.deepEqual(await outcome(program, ours), await outcome(program, theirs), message);
}

theirs.env.wasm.numThreads = ours.env.wasm.numThreads = 1;
theirs.env.logLevel = 'fatal';

for (const proxy of [false, true]) {
  test(proxy ? 'sessions in a worker' : 'sessions', async (t) => {
    ours.env.wasm.proxy = proxy;
    for (const [name, program] of Object.entries(SESSIONS))
      await t.test(name, () => assertSame(program));
  });
}

test('tensors are made and refused alike', async (t) => {
  for (const [i, args] of TENSORS.entries()) {
    await t.test(`${i}`, () => assertSame(({ Tensor }) => new Tensor(...args)));
  }
});

test('tensors share their array, reshape and dispose alike', async () => {
  const data = Float32Array.of(1, 2);
  await assertSame(async ({ Tensor }) => {
    const x = new Tensor(data);
    const y = x.reshape([2, 1]);
    x.dispose();
    const disposed = await outcome(() => x.data);
    return [y, y instanceof Tensor, (await y.getData()) === data, x.location, x.dims, disposed];
  });
});
