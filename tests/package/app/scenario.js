// What a user does with the installed package: a convolution, a model, a training step, a worker.
import { doubler } from './worker.js';

export async function scenario(ck, { spawnModel }, options) {
  await ck.init({ threads: 2, ...options });
  const ones = (shape) => ck.tensor(new Float32Array(shape.reduce((a, b) => a * b)).fill(1), shape);
  const y = ck.conv(ones([1, 64, 64, 32]), ones([3, 3, 32, 32]), { algorithm: 'direct' });

  const x = ck.tensor([3], [1, 1, 1]);
  const model = await ck.loadModel(doubler());

  const w = ck.tensor([1], [1, 1, 1]);
  const loss = () => ck.meanSquaredError(ck.conv(x, w), ck.tensor([5], [1, 1, 1]));
  ck.sgd({ w }, { learningRate: 0.125 }).step(ck.valueAndGrad(loss, { w }).grads);

  let worker;
  try {
    const spawned = await spawnModel(doubler(), { threads: 2, ...options });
    const outputs = await spawned.run({ x: { data: [21], shape: [1, 1, 1] } });
    const { backend, threads } = spawned.info;
    worker = { backend, threads, value: outputs.y.data[0] };
  } catch (error) {
    worker = `${error instanceof ck.ConvkitError && error.code}: ${error.message}`;
  }
  const values = [...new Set(y.data()), model.run({ x }).y.data()[0], w.data()[0]];
  const { backend, simd, threads, note } = ck.info();
  // Node 20 and Bun lack relaxed SIMD.
  const { node, bun } = globalThis.process?.versions ?? {};
  const best = simd !== 'simd128' || Boolean(bun) || parseInt(node) === 20;
  return { backend, threads, note, best, values, worker };
}
