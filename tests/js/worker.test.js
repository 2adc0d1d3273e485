import assert from 'node:assert/strict';
import { openAsBlob, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { ConvkitError } from 'convkit';
import { spawnModel } from 'convkit/worker';
import { onnx } from './support/onnx.js';
import { inFreshNode, temporaryFolder } from './support/process.js';
import { abortScenario, doubler, slowIdentity } from './support/worker.js';

const { CONVKIT_SIMD: simd, CONVKIT_THREADS: threads = 2 } = process.env;

async function spawn(t, source = doubler(), options = {}) {
  const model = await spawnModel(source, { simd, threads: Number(threads), ...options });
  t.after(() => model.dispose());
  return model;
}

const input = (data) => ({ x: { data, shape: [1, 1, data.length] } });
const failure = (code, message = /./) => ({ name: 'ConvkitError', code, message });

test('a model in a worker describes itself, runs, and reports progress', async (t) => {
  const model = await spawn(t, doubler(3));
  assert.deepEqual(model.inputs, [{ name: 'x', dtype: 'float32', shape: [1, 1, 'length'] }]);
  assert.deepEqual([model.outputs[0].name, model.info.threads], ['y', Number(threads)]);
  const steps = [];
  const outputs = await model.run(input([1, 2]), { onProgress: (step) => steps.push(step) });
  assert.deepEqual(outputs, {
    y: { data: Float32Array.of(8, 16), shape: [1, 1, 2], dtype: 'float32' },
  });
  assert.ok(steps.length >= 3);
  assert.deepEqual(
    steps.map(({ done, total }) => [done, total]),
    steps.map((_, i) => [i + 1, steps.length]),
  );
});

test('runs finish in order, and a bad one spoils no other', async (t) => {
  const model = await spawn(t);
  const order = [];
  const runs = [input(new Float32Array(1e6)), { z: input([1]).x }, input([1])].map((inputs, i) =>
    model
      .run(inputs)
      .catch((error) => error)
      .finally(() => order.push(i)),
  );
  const [, error, { y }] = await Promise.all(runs);
  assert.deepEqual([order, y.data], [[0, 1, 2], Float32Array.of(2)]);
  assert.ok(error instanceof ConvkitError);
  assert.match(error.message, /^run: .*'z'.*expects 'x'/);
});

test('inputs are copied at the call, unless they are transferred', async (t) => {
  const model = await spawn(t);
  for (const buffer of [new ArrayBuffer(16), new SharedArrayBuffer(16)]) {
    const data = new Float32Array(buffer, 4, 1).fill(3);
    const running = model.run(input(data));
    data.fill(0);
    assert.deepEqual([(await running).y.data[0], data.length], [6, 1]);
  }
  const moved = Float32Array.of(4);
  assert.deepEqual(
    [(await model.run(input(moved), { transfer: true })).y.data[0], moved.length],
    [8, 0],
  );
  for (const transfer of [true, false]) {
    const again = model.run({ x: { data: moved, shape: [1, 1, 1] } }, { transfer });
    await assert.rejects(again, failure('invalid-argument', /'x' has been emptied/));
  }
});

test('null leaves an option at its default', async (t) => {
  const model = await spawn(t, doubler(), { threads: null, wasmUrl: null, externalData: null });
  for (const options of [null, { transfer: null, signal: null }]) {
    assert.equal((await model.run(input([1]), options)).y.data[0], 2);
  }
});

test('mistakes in a run are named', async (t) => {
  const model = await spawn(t);
  for (const [args, message] of [
    [[], /inputs must be a plain object/],
    [[{ x: Float32Array.of(1) }], /input 'x' must be \{ data, shape \}, got a Float32Array/],
    [[{ x: { data: [1], shape: [1, 1, 2] } }], /^run: input 'x': shape \[1, 1, 2\] has 2 elements/],
    [[{ x: { data: () => 1, shape: [1] } }], /cannot go to the worker/],
    [[input([1]), { progress() {} }], /did you mean 'onProgress'/],
    [[input([1]), { signal: new AbortController() }], /signal must be an AbortSignal/],
  ]) {
    await assert.rejects(model.run(...args), failure('invalid-argument', message));
  }
});

test('aborting drops a waiting run and stops a running one', async () => {
  const outcome = await abortScenario(spawnModel, { simd });
  assert.deepEqual(outcome, { codes: ['aborted', 'aborted', 'aborted'], next: [2] });
});

test('what onProgress throws ends the run', async (t) => {
  const error = new Error('mine');
  const onProgress = () => assert.fail(error);
  await assert.rejects((await spawn(t)).run(input([1]), { onProgress }), error);
});

test('disposal rejects the pending runs and later ones', async (t) => {
  const model = await spawn(t);
  const pending = [model.run(input([1])), model.run(input([2]))];
  model[Symbol.dispose]();
  await Promise.all(
    [...pending, model.run(input([3]))].map((run) => assert.rejects(run, failure('disposed'))),
  );
});

test("the worker's death rejects the pending runs", async () => {
  const codes = await inFreshNode(
    async (_, bytes) => {
      const { spawnModel } = await import('convkit/worker');
      const started = new Promise((resolve) => process.once('worker', resolve));
      const model = await spawnModel(Uint8Array.from(bytes));
      await (await started).terminate();
      return model.run({ x: { data: [1], shape: [1, 1, 1] } }).catch((error) => error.code);
    },
    [...doubler()],
  );
  assert.equal(codes, 'load-failed');
});

test('an idle model lets Node exit, and a running one does not', async () => {
  const result = await inFreshNode(
    async (_, bytes) => {
      const { spawnModel } = await import('convkit/worker');
      const model = await spawnModel(Uint8Array.from(bytes));
      return (await model.run({ x: { data: [21], shape: [1, 1, 1] } })).y.data[0];
    },
    [...doubler()],
  );
  assert.equal(result, 42);
});

test('a model loads from a path or a URL, and a failure to load has its code', async (t) => {
  const folder = temporaryFolder();
  const path = join(folder, 'a #1.onnx');
  writeFileSync(path, doubler());
  for (const source of [relative('.', path), pathToFileURL(path)])
    assert.equal((await spawn(t, source)).inputs.length, 1);

  const lacking = onnx({
    inputs: { x: [1] },
    outputs: { y: [1] },
    nodes: [['Frobnicate', 'x', 'y']],
  });
  await assert.rejects(
    spawn(t, join(folder, 'absent.onnx')),
    failure('load-failed', /absent\.onnx/),
  );
  await assert.rejects(spawn(t, doubler().slice(0, 30)), failure('bad-model'));
  await assert.rejects(spawn(t, lacking), failure('unsupported', /Frobnicate/));
  await assert.rejects(spawn(t, path, { wasmUrl: 'absent.wasm' }), failure('load-failed'));
  await assert.rejects(spawn(t, path, { thread: 1 }), failure('invalid-argument', /'threads'/));
});

test("a file's Blob and a blob: URL load", async (t) => {
  const path = join(temporaryFolder(), 'model.onnx');
  writeFileSync(path, doubler());
  for (const source of [await openAsBlob(path), URL.createObjectURL(new Blob([doubler()]))]) {
    const model = await spawn(t, source);
    assert.equal((await model.run(input([4]))).y.data[0], 8);
  }
});

test('several workers share the calls, and each stream stays on one', async (t) => {
  const model = await spawn(t, doubler(), { workers: 3, threads: 1 });
  const numbers = [...Array(20).keys()];
  const controller = new AbortController();
  const runs = numbers.map((i) => model.run(input(Float32Array.of(i)), { transfer: true }));
  const dropped = model.run(input([1]), { signal: controller.signal });
  controller.abort();
  await assert.rejects(dropped, failure('aborted'));
  const halves = (await Promise.all(runs)).map(({ y }) => y.data[0] / 2);
  assert.deepEqual(halves, numbers);

  const streamed = async (i) => {
    const stream = await model.stream({ axis: 2 });
    const pieces = [await stream.push(input([i, 1])), await stream.flush()];
    return pieces.flatMap(({ y }) => [...y.data]);
  };
  for (const [i, got] of (await Promise.all([0, 1, 2, 3].map(streamed))).entries())
    assert.deepEqual(got, [2 * i, 2]);

  const pending = numbers.map((i) => model.run(input([i])));
  model.dispose();
  await Promise.all(pending.map((run) => assert.rejects(run, failure('disposed'))));
  await assert.rejects(spawn(t, doubler(), { workers: 0 }), failure('invalid-argument', /workers/));
});

test('a long call holds up one worker, and the others take the queue', async (t) => {
  const model = await spawn(t, slowIdentity(), { workers: 2, threads: 1 });
  const controller = new AbortController();
  const long = model.run(input(new Float32Array(2 ** 19)), { signal: controller.signal });
  const short = await Promise.all([1, 2, 3].map((i) => model.run(input([i]))));
  controller.abort();
  await assert.rejects(long, failure('aborted'));
  assert.deepEqual(
    short.map(({ y }) => y.data[0]),
    [1, 2, 3],
  );
});

test('a worker takes a camera frame, and has the metadata', async (t) => {
  const nodes = [['Identity', 'x', 'y']];
  const metadata = { names: 'cat' };
  const model = await spawn(
    t,
    onnx({ inputs: { x: null }, outputs: { y: null }, nodes, metadata }),
  );
  const x = { format: 'NV12', data: Uint8Array.of(235, 128, 128), width: 1, height: 1 };
  assert.deepEqual([...(await model.run({ x })).y.data.map(Math.round)], [1, 1, 1]);
  assert.deepEqual(model.metadata, metadata);
});
