// What a model holds on to: the caller's bytes, its worker, and the stack.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { InferenceSession, Tensor } from 'convkit/ort';
import { spawnModel } from 'convkit/worker';
import { assertFails, ck, values } from './support/engine.js';
import { onnx } from './support/onnx.js';
import { inFreshNode } from './support/process.js';
import { doubler } from './support/worker.js';

const scaler = () =>
  onnx({
    inputs: { x: [1] },
    outputs: { y: [1] },
    weights: { a: { shape: [1], location: 'a' }, b: { shape: [1], location: 'b' } },
    nodes: [
      ['Mul', 'x a', 't'],
      ['Add', 't b', 'y'],
    ],
  });

const OPENERS = {
  async loadModel(source, externalData) {
    return values((await ck.loadModel(source, { externalData })).run({ x: ck.tensor([2], [1]) }).y);
  },
  async spawnModel(source, externalData) {
    const model = await spawnModel(source, { externalData, threads: 1 });
    const { y } = await model.run({ x: { data: [2], shape: [1] } }).finally(() => model.dispose());
    return [...y.data];
  },
  async 'InferenceSession.create'(source, files) {
    const externalData = Object.entries(files).map(([path, data]) => ({ path, data }));
    const session = await InferenceSession.create(source, { externalData });
    return [...(await session.run({ x: new Tensor('float32', [2], [1]) })).y.data];
  },
};

for (const [name, open] of Object.entries(OPENERS)) {
  test(`the bytes may be reused as soon as ${name} has returned its promise`, async () => {
    for (const inBlob of [-1, 0, 1]) {
      const arrays = [scaler(), ...[3, 4].map((n) => new Uint8Array(Float32Array.of(n).buffer))];
      const [source, a, b] = arrays.map((each, i) => (i === inBlob ? new Blob([each]) : each));
      const result = open(source, { a, b: b.buffer });
      for (const each of arrays) each.fill(0);
      assert.deepEqual(await result, [10]);
    }
  });
}

test('a dropped worker model ends its worker, once its runs and streams are done', async () => {
  const program = async (ck, bytes) => {
    const { spawnModel } = await import('convkit/worker');
    let alive = 0;
    process.on('worker', (worker) => {
      alive++;
      worker.on('exit', () => alive--);
    });
    const collect = async (turns) => {
      for (let turn = 0; turn < turns && alive > 0; turn++) {
        globalThis.gc();
        await new Promise((resolve) => setTimeout(resolve, 5));
      }
      return alive;
    };
    const x = () => ({ x: { data: [1, 2, 3], shape: [1, 1, 3] } });
    const held = [await spawnModel(Uint8Array.from(bytes), { threads: 1 })];
    held[0] = await held[0].stream({ axis: 2 });
    const whileStreaming = await collect(10);
    const pushed = held.pop().push(x());
    const afterwards = await collect(2000);
    return [whileStreaming, [...(await pushed).y.data], afterwards];
  };
  assert.deepEqual(await inFreshNode(program, [...doubler()]), [1, [2, 4], 0]);
});

test('runs that nest too deep are refused, and leave the engine whole', async () => {
  const model = await ck.loadModel(doubler());
  const x = ck.tensor([1], [1, 1, 1]);
  const nest = (levels) =>
    values(model.run({ x }, { onProgress: () => levels > 1 && nest(levels - 1) }).y);
  assertFails(() => nest(10_000), 'unsupported', /may nest 16 deep/);
  assert.deepEqual(nest(16), [2]);
});

test('an unseeded random operator gives other numbers in each process', async () => {
  const program = async (ck, bytes, backend) => {
    await ck.init({ backend, threads: 1 });
    return [...(await ck.loadModel(Uint8Array.from(bytes))).run({}).y.data()];
  };
  const bytes = [
    ...onnx({ outputs: { y: [4] }, nodes: [['RandomUniform', '', 'y', { shape: [4] }]] }),
  ];
  const draw = () => inFreshNode(program, bytes, ck.info().backend);
  assert.notDeepEqual(await draw(), await draw());
});
