// What is convkit's own about convkit/ort. tests/ort compares its interface with ONNX Runtime's.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as ort from 'convkit/ort';
import { ck } from './support/engine.js';
import { inFreshNode } from './support/process.js';
import { doubler } from './support/worker.js';

const feeds = (...data) => ({ x: new ort.Tensor('float32', data, [1, 1, data.length]) });

test('a session leaves nothing in the heap, also after failed runs', async () => {
  const before = ck.memory().tensors;
  const session = await ort.InferenceSession.create(doubler());
  const loaded = ck.memory().tensors;
  const { y } = await session.run(feeds(1, 2));
  await assert.rejects(session.run({ x: new ort.Tensor('float32', [1, 2], [2]) }), /'x'/);
  await assert.rejects(session.run(feeds(1), { y }), /'y' is float32 \[1, 1, 1\]/);
  assert.equal(ck.memory().tensors, loaded);
  await session.release();
  await session.release();
  assert.equal(ck.memory().tensors, before);
  assert.deepEqual(y.data, Float32Array.of(2, 4));
});

test('a tensor in the fetches receives the output', async () => {
  const session = await ort.InferenceSession.create(doubler());
  const y = feeds(0).x;
  assert.equal((await session.run(feeds(4), { y })).y, y);
  assert.deepEqual(y.data, Float32Array.of(8));
});

test('the first session fixes the threads, and a later count is no error', async () => {
  const program = async (ck, bytes) => {
    const { default: ort } = await import('convkit/ort');
    const counts = [];
    for (ort.env.wasm.numThreads of [3, 5]) {
      await ort.InferenceSession.create(Uint8Array.from(bytes));
      counts.push(ck.info().threads);
    }
    return counts;
  };
  assert.deepEqual(await inFreshNode(program, [...doubler()]), [3, 3]);
});

test('with proxy, only a worker loads the engine, and release waits for its runs', async () => {
  const program = async (ck, bytes) => {
    const { env, InferenceSession, Tensor } = await import('convkit/ort');
    env.wasm.proxy = true;
    const session = await InferenceSession.create(Uint8Array.from(bytes));
    const x = new Tensor('float32', [21], [1, 1, 1]);
    const [{ y }] = await Promise.all([session.run({ x }), session.release()]);
    const here = await (async () => ck.info())().catch(({ code }) => code);
    return [x.data[0], y.data[0], here];
  };
  assert.deepEqual(await inFreshNode(program, [...doubler()]), [21, 42, 'not-initialized']);
});

test('in Node, a timer can stop a loop of runs', async () => {
  const session = await ort.InferenceSession.create(doubler());
  let isStopped = false;
  setTimeout(() => (isStopped = true), 1);
  for (let runs = 0; runs < 1e5 && !isStopped; runs++) await session.run(feeds(1));
  assert.ok(isStopped);
});

test('it names no version from which a library would make the address of a CDN', () => {
  assert.deepEqual(ort.env.versions, { common: 'convkit', node: 'convkit' });
});

test('with workers, a session answers many runs at once', async () => {
  const session = await ort.InferenceSession.create(doubler(), { workers: 2 });
  const runs = [1, 2, 3, 4, 5].map(async (x) => (await session.run(feeds(x))).y.data[0]);
  assert.deepEqual(await Promise.all(runs), [2, 4, 6, 8, 10]);
  await session.release();
  await assert.rejects(ort.InferenceSession.create(doubler(), { workers: 0 }), /workers/);
});
