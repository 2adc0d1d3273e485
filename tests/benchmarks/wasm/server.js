// One contender of ../server.js. It answers a model's first input with its first output.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { availableParallelism } from 'node:os';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { buffer } from 'node:stream/consumers';
import { isMainThread, parentPort, Worker } from 'node:worker_threads';

const { contender, path, name, shape } = JSON.parse(process.argv[2]);
const workers = availableParallelism();
const first = (outputs) => Object.values(outputs)[0].data;

async function session(specifier, options) {
  const { InferenceSession, Tensor } = await import(specifier);
  const opened = await InferenceSession.create(path, options);
  return async (data) => first(await opened.run({ [name]: new Tensor('float32', data, shape) }));
}

const CONTENDERS = {
  async spawnModel() {
    const { spawnModel } = await import('../../../dist/node/worker.js');
    const model = await spawnModel(path, { workers });
    return async (data) => first(await model.run({ [name]: { data, shape } }, { transfer: true }));
  },
  'convkit/ort': () => session('../../../dist/node/ort.js', { workers }),
  'onnxruntime-node': () => session('onnxruntime-node', {}),
  /** What a user of it writes to keep the event loop free: a session of one thread for each core. */
  async 'onnxruntime-node, pooled'() {
    const pool = [];
    while (pool.length < workers) {
      const worker = new Worker(new URL(import.meta.url), { argv: [process.argv[2]] });
      await once(worker, 'message');
      const waiting = [];
      pool.push({ worker: worker.on('message', (y) => waiting.shift()(y)), waiting });
    }
    return (data) => {
      const [{ worker, waiting }] = pool.sort((a, b) => a.waiting.length - b.waiting.length);
      worker.postMessage(data, [data.buffer]);
      return new Promise((resolve) => waiting.push(resolve));
    };
  },
};

if (isMainThread) {
  const run = await CONTENDERS[contender]();
  const server = createServer(async (request, response) => {
    const y = await run(new Float32Array(new Uint8Array(await buffer(request)).buffer));
    response.end(new Uint8Array(y.buffer, y.byteOffset, y.byteLength));
  }).listen(0, '127.0.0.1', () => process.send(server.address().port));
  const delays = monitorEventLoopDelay({ resolution: 1 });
  delays.enable();
  process.on('message', () => {
    process.send(delays.percentile(99) / 1e6);
    delays.reset();
  });
} else {
  const run = await session('onnxruntime-node', { intraOpNumThreads: 1 });
  parentPort.on('message', async (data) => parentPort.postMessage(await run(data)));
  parentPort.postMessage('ready');
}
