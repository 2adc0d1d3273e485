import assert from 'node:assert/strict';
import { cpSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { inFreshNode, root, temporaryFolder } from './support/process.js';

const best = Number.parseInt(process.versions.node) >= 22 ? 'relaxed' : 'simd128';

/** Calls `init` with each of the options in turn; gives each error, or `info()`. */
function tryInits(...attempts) {
  return inFreshNode(async (ck, attempts) => {
    const outcomes = [];
    for (const options of attempts) {
      const outcome = ck.init(options ?? undefined);
      outcomes.push(await outcome.then(ck.info, (error) => `${error.code}: ${error.message}`));
    }
    return outcomes;
  }, attempts);
}

test('init picks the best binary and the cores, and Node exits by itself', async () => {
  assert.deepEqual(await tryInits({ backend: 'wasm' }), [
    { backend: 'wasm', simd: best, threads: Math.min(availableParallelism(), 8) },
  ]);
});

test('a call before init is not-initialized', async () => {
  const codes = await inFreshNode((ck) =>
    [ck.info, ck.memory, () => ck.zeros([1]), () => ck.tensor([1], [1]), ck.conv].map((fn) => {
      try {
        return fn();
      } catch (error) {
        return error.code;
      }
    }),
  );
  assert.deepEqual(codes, Array(5).fill('not-initialized'));
});

test('a second init does nothing, unless its options differ', async () => {
  const options = { backend: 'wasm', threads: 3, simd: 'simd128' };
  const outcomes = await tryInits({ ...options, wasmUrl: null }, null, options, { threads: 2 });
  assert.deepEqual(outcomes.slice(0, 3), [options, options, options]);
  assert.match(outcomes[3], /^invalid-argument: init: already started with threads 3/);
});

test('calls of init at the same time share one engine', async () => {
  const sum = await inFreshNode(async (ck) => {
    const made = await Promise.all([1, 2].map((n) => ck.init().then(() => ck.tensor([n], [1]))));
    made[0].addScaled(made[1], 10);
    return made[0].data()[0];
  });
  assert.equal(sum, 21);
});

test('a failed init names the cause, and can be tried again', async () => {
  const failures = [
    [{ thread: 2 }, /^invalid-argument: init: unknown option 'thread'; did you mean 'threads'/],
    [
      { threads: 0 },
      /^invalid-argument: init: threads must be a whole number from 1 to 1024, got 0/,
    ],
    [{ simd: 'avx2' }, /^invalid-argument: init: simd must be 'simd128' or 'relaxed', got 'avx2'/],
    [{ backend: 'gpu' }, /^invalid-argument: init: backend must be 'auto', 'native' or 'wasm'/],
    [
      { backend: 'native', simd: 'simd128' },
      /^invalid-argument: init: backend must be 'wasm' with simd/,
    ],
    [{ maxHeap: 1000 }, /^invalid-argument: init: maxHeap must be .* at least 16777216, got 1000/],
    [
      { backend: 'wasm', maxHeap: 2 ** 33 },
      /^invalid-argument: init: maxHeap must be at most 4294967296 in WebAssembly/,
    ],
    [
      { wasm: 'dist/simd128.wasm' },
      /^invalid-argument: init: wasm must be bytes or a WebAssembly.Module/,
    ],
    [
      { wasmUrl: 'absent.wasm', threads: 2 },
      /^load-failed: init: cannot load absent.wasm: ENOENT.*; pass .* as wasmUrl$/,
    ],
    [
      { wasmUrl: 'package.json', threads: 2 },
      /^load-failed: init: cannot load package.json: .*magic/,
    ],
    [
      { simd: 'relaxed', wasmUrl: 'dist/simd128.wasm', threads: 2 },
      best === 'relaxed'
        ? /^invalid-argument: .* the 'simd128' binary/
        : /^unsupported: .* relaxed SIMD/,
    ],
  ];
  const outcomes = await tryInits(...failures.map(([options]) => options), {
    wasmUrl: 'dist/',
    threads: 2,
  });
  failures.forEach(([, message], i) => assert.match(outcomes[i], message));
  assert.deepEqual(outcomes.at(-1), { backend: 'wasm', simd: best, threads: 2 });
});

test('init takes the binary as bytes or as a module, and shares memory only where it must', async () => {
  const start = (form, threads) =>
    inFreshNode(
      async (ck, form, threads) => {
        const { readFileSync } = await import('node:fs');
        const file = readFileSync(new URL(import.meta.resolve('convkit/simd128.wasm')));
        const padded = Buffer.concat([Buffer.alloc(3), file]);
        const wasm = form === 'module' ? new WebAssembly.Module(file) : padded.subarray(3);
        let shared;
        WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
          construct: (Memory, [descriptor]) => (({ shared } = descriptor), new Memory(descriptor)),
        });
        await ck.init({ wasm, threads });
        const early = ck.tensor([1, 2], [2]);
        ck.zeros([2 ** 24]); // The memory grows, which empties the views of one that is not shared.
        const values = [...early.data()];
        return { ...ck.info(), shared, values, untouched: file.equals(padded.subarray(3)) };
      },
      form,
      threads,
    );
  const usual = { backend: 'wasm', simd: 'simd128', values: [1, 2], untouched: true };
  assert.deepEqual(await start('bytes', 1), { ...usual, threads: 1, shared: false });
  assert.deepEqual(await start('bytes', 2), { ...usual, threads: 2, shared: true });
  assert.deepEqual(await start('module', 1), { ...usual, threads: 1, shared: true });
});

test('a host that refuses a 4 GB memory gets a smaller heap', async () => {
  const withLimit = (megabytes) =>
    inFreshNode(async (ck, megabytes) => {
      WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
        construct(Memory, [descriptor]) {
          if (descriptor.maximum > megabytes * 16)
            throw new RangeError('could not allocate memory');
          return new Memory(descriptor);
        },
      });
      const outcomes = [];
      try {
        await ck.init({ backend: 'wasm', threads: 2 });
        outcomes.push(ck.zeros([2 ** 20]).size);
        ck.zeros([2 ** 27]);
      } catch (error) {
        outcomes.push(error.code);
      }
      return outcomes;
    }, megabytes);
  assert.deepEqual(await withLimit(300), [2 ** 20, 'out-of-memory']);
  assert.deepEqual(await withLimit(0), ['out-of-memory']);
});

test('without its worker script it works on one thread, and comes to say why', async () => {
  const folder = temporaryFolder();
  cpSync(join(root, 'dist'), folder, {
    recursive: true,
    filter: (path) => !path.endsWith('thread.js'),
  });
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
  const { threads, note, sum } = await inFreshNode(
    async (_, url) => {
      const ck = await import(url);
      await ck.init({ backend: 'wasm', threads: 2 });
      const x = ck.tensor(new Float32Array(2 ** 22).fill(1), [2 ** 16, 64]);
      const sum = ck
        .avgPool(x, { window: [2] })
        .data()
        .reduce((a, b) => a + b);
      while (!ck.info().note) await new Promise((resolve) => setTimeout(resolve, 10));
      return { ...ck.info(), sum };
    },
    pathToFileURL(join(folder, 'node/index.js')),
  );
  assert.deepEqual([threads, sum], [1, 2 ** 21]);
  assert.match(note, /^a worker failed to start: .*thread\.js/);
});
