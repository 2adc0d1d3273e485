// The choice between the addon and WebAssembly, and what each promises about threads and memory.
import assert from 'node:assert/strict';
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { inFreshNode, root, temporaryFolder } from './support/process.js';
import { doubler } from './support/worker.js';

const backend = process.env.CONVKIT_BACKEND ?? 'wasm';
const native = { skip: backend !== 'native' };

/** A copy of the built package without the files that match `lacking`. Gives its folder. */
function copyOfDist(lacking) {
  const folder = temporaryFolder();
  cpSync(join(root, 'dist'), folder, { recursive: true, filter: (path) => !lacking.test(path) });
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
  return folder;
}

test('init alone runs the addon, and simd implies WebAssembly', native, async () => {
  const infoWith = (options) => inFreshNode((ck, given) => ck.init(given).then(ck.info), options);
  const { simd, ...rest } = await infoWith({ threads: 3 });
  assert.deepEqual(rest, { backend: 'native', threads: 3 });
  assert.match(simd, /^(sse2|avx2|avx512|neon|portable)$/);
  assert.deepEqual(await infoWith({ simd: 'simd128', threads: 1 }), {
    backend: 'wasm',
    simd: 'simd128',
    threads: 1,
  });
});

test('where the addon is absent or broken, WebAssembly runs and info says why', async () => {
  const folder = copyOfDist(/native$/);
  const start = () =>
    inFreshNode(
      async (_, url) => {
        const ck = await import(url);
        const refusal = await ck
          .init({ backend: 'native' })
          .catch((error) => `${error.code}: ${error.message}`);
        await ck.init({ threads: 2 });
        return { refusal, ...ck.info() };
      },
      pathToFileURL(join(folder, 'node/index.js')),
    );
  const absent = await start();
  mkdirSync(join(folder, 'native'));
  writeFileSync(join(folder, `native/${process.platform}-${process.arch}.node`), 'not a library');
  for (const [{ refusal, backend, threads, note }, reason] of [
    [absent, /^the package has no native addon for \w+-\w+/],
    [await start(), /^the native addon did not load: .*\.node/],
  ]) {
    assert.deepEqual([backend, threads], ['wasm', 2]);
    assert.match(note, reason);
    assert.equal(refusal, `unsupported: init: ${note}; use backend 'auto'`);
  }
});

test('maxHeap bounds the heap, and freed memory counts no more', async () => {
  const outcomes = await inFreshNode(async (ck, backend) => {
    await ck.init({ backend, maxHeap: 2 ** 26 });
    const attempt = () => {
      try {
        return ck.zeros([40e6], 'uint8');
      } catch (error) {
        return error.code;
      }
    };
    const first = attempt();
    const [second, { heapBytes }] = [attempt(), ck.memory()];
    first.dispose();
    return [second, heapBytes >= 40e6 && heapBytes <= 2 ** 26, attempt().size];
  }, backend);
  assert.deepEqual(outcomes, ['out-of-memory', true, 40e6]);
});

test('the addon holds more than 4 GB if it may', native, async () => {
  const attempt = (maxHeap) =>
    inFreshNode(async (ck, maxHeap) => {
      await ck.init({ backend: 'native', maxHeap });
      try {
        return [
          ...ck
            .full([2 ** 32 + 5], 7, 'uint8')
            .slice(0, -1)
            .data(),
        ];
      } catch (error) {
        return error.code;
      }
    }, maxHeap);
  assert.equal(await attempt(null), 'out-of-memory');
  assert.deepEqual(await attempt(6 * 2 ** 30), [7]);
});

test(
  "the addon's memory prompts the garbage collector to free dropped tensors",
  native,
  async () => {
    const most = await inFreshNode(async (ck) => {
      await ck.init({ backend: 'native', threads: 1 });
      let most = 0;
      for (let i = 0; i < 200; i++) {
        ck.zeros([2 ** 24], 'uint8');
        await new Promise((resolve) => setTimeout(resolve, 1));
        most = Math.max(most, ck.memory().tensors);
      }
      return most;
    });
    assert.ok(most < 64, `${most} tensors were alive at once`);
  },
);

test('each worker thread has its own heap and threads, and may end at any time', async () => {
  const outcome = await inFreshNode(async (ck, backend) => {
    const { once } = await import('node:events');
    const { Worker } = await import('node:worker_threads');
    await ck.init({ backend, threads: 2 });
    const own = ck.tensor([-1, 2], [2]);
    const source = `const { parentPort, workerData: { url, backend, threads } } = require('node:worker_threads');
      import(url).then(async (ck) => {
        await ck.init({ backend, threads });
        const [x, w] = [ck.ones([1, 64, 64, 32]), ck.ones([3, 3, 32, 32])];
        parentPort.postMessage([ck.info().threads, ck.memory().tensors]);
        for (;;) ck.scope(() => void ck.valueAndGrad(() => ck.sum(ck.conv(x, w)), { w }));
      });`;
    const reports = await Promise.all(
      [1, 2, 3].map(async (threads) => {
        const workerData = { url: import.meta.resolve('convkit'), backend, threads };
        const worker = new Worker(source, { eval: true, execArgv: [], workerData });
        const [report] = await once(worker, 'message');
        await new Promise((resolve) => setTimeout(resolve, 20 * threads));
        await worker.terminate();
        return report;
      }),
    );
    return { reports, here: [ck.info().threads, ck.memory().tensors, ...ck.relu(own).data()] };
  }, backend);
  assert.deepEqual(outcome, {
    reports: [
      [1, 2],
      [2, 2],
      [3, 2],
    ],
    here: [2, 1, 0, 2],
  });
});

test("spawnModel's info follows a thread that fails after loading", async () => {
  const folder = copyOfDist(/node.thread\.js$/);
  writeFileSync(
    join(folder, 'node/thread.js'),
    `import { existsSync } from 'node:fs';
    setInterval(() => { if (existsSync(new URL('fail', import.meta.url))) throw new Error('late'); }, 10);`,
  );
  const [before, after] = await inFreshNode(
    async (_, folder, file) => {
      const { writeFileSync } = await import('node:fs');
      const { spawnModel } = await import(`${folder}/node/worker.js`);
      const model = await spawnModel(Uint8Array.from(file), { backend: 'wasm', threads: 2 });
      const before = model.info;
      writeFileSync(new URL(`${folder}/node/fail`), '');
      while (!model.info.note) await new Promise((resolve) => setTimeout(resolve, 10));
      return [before, model.info];
    },
    pathToFileURL(folder),
    [...doubler()],
  );
  assert.deepEqual([before.threads, before.note], [2, undefined]);
  assert.deepEqual([after.threads, after.note], [1, 'a worker failed to start: late']);
});
