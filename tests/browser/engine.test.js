import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { root } from '../js/support/process.js';
import { openPage } from './support/chromium.js';
import { ISOLATED, serve, STRICT_POLICY } from './support/server.js';

async function runAllCases(options) {
  const ck = await import('/dist/index.js');
  const { CASE_FILES, parseCases, runCases } = await import('/tests/js/support/cases.js');
  await ck.init(options);
  const read = async (file) => parseCases(await (await fetch(`/tests/cases/${file}`)).text());
  const cases = (await Promise.all(CASE_FILES.map(read))).flat();
  const { runs, failures } = runCases(ck, cases);
  return { ...ck.info(), failures, complete: runs.float64 >= cases.length && cases.length > 600 };
}

test('an isolated page passes every case, on relaxed SIMD and threads', async (t) => {
  const origin = await serve(t, root, { headers: { ...ISOLATED, ...STRICT_POLICY } });
  const page = await openPage(t, `${origin}/blank`);
  const outcome = await page.evaluate(runAllCases, { threads: 3 });
  assert.deepEqual(outcome, {
    backend: 'wasm',
    simd: 'relaxed',
    threads: 3,
    failures: [],
    complete: true,
  });
});

test('an ordinary page passes every case on one thread, and says why', async (t) => {
  const page = await openPage(t, `${await serve(t, root)}/blank`);
  const { note, ...outcome } = await page.evaluate(runAllCases, { threads: 3, simd: 'simd128' });
  assert.deepEqual(outcome, {
    backend: 'wasm',
    simd: 'simd128',
    threads: 1,
    failures: [],
    complete: true,
  });
  assert.match(note, /not cross-origin isolated/);
});

/** Starts with two threads, and gives `info()` and one value of a large convolution, or the error. */
async function convolve(url) {
  const ck = await import(url);
  try {
    await ck.init({ threads: 2 });
  } catch (error) {
    return { error: `${error.code}: ${error.message}` };
  }
  const ones = (shape) => ck.tensor(new Float32Array(shape.reduce((a, b) => a * b)).fill(1), shape);
  const y = ck.conv(ones([1, 64, 64, 32]), ones([3, 3, 32, 32]), { algorithm: 'direct' });
  return { ...ck.info(), values: [...new Set(y.data())] };
}
const WORKING = { backend: 'wasm', simd: 'relaxed', threads: 2, values: [288] };

test("it runs with threads in a page's own worker", async (t) => {
  const page = await openPage(t, `${await serve(t, root, { headers: ISOLATED })}/blank`);
  const outcome = await page.evaluate((source) => {
    const script = `postMessage(await (${source})('${location.origin}/dist/index.js'))`;
    const url = URL.createObjectURL(new Blob([script], { type: 'text/javascript' }));
    return new Promise((resolve) => {
      new Worker(url, { type: 'module' }).onmessage = (event) => resolve(event.data);
    });
  }, String(convolve));
  assert.deepEqual(outcome, WORKING);
});

/** Runs on an isolated page whose server lets `answer` reply for files that end in `ending`. */
async function withFault(t, ending, answer) {
  const intercept = (path, response) => path.endsWith(ending) && answer(response);
  const page = await openPage(t, `${await serve(t, root, { headers: ISOLATED, intercept })}/blank`);
  return () => page.evaluate(convolve, '/dist/index.js');
}

test('a missing binary is load-failed, and init can be tried again', async (t) => {
  let requests = 0;
  const attempt = await withFault(
    t,
    '.wasm',
    (response) => requests++ === 0 && response.writeHead(404).end(),
  );
  assert.match((await attempt()).error, /^load-failed: .*relaxed\.wasm: the server answered 404/);
  assert.deepEqual(await attempt(), WORKING);
});

test('a page in place of the binary is named', async (t) => {
  const attempt = await withFault(t, '.wasm', (response) =>
    response.writeHead(200, { 'Content-Type': 'text/html' }).end('<!doctype html>'),
  );
  assert.match((await attempt()).error, /^load-failed: .*sent text\/html, not a WebAssembly file/);
});

test('a binary with the wrong type still loads, and a truncated one is load-failed', async (t) => {
  const binary = readFileSync(`${root}dist/relaxed.wasm`);
  const bodies = [binary, binary.subarray(0, 5000)];
  const attempt = await withFault(t, '.wasm', (response) => response.end(bodies.pop()));
  assert.match((await attempt()).error, /^load-failed: .*relaxed\.wasm/);
  assert.deepEqual(await attempt(), WORKING);
});

test('a binary that never comes, or stops halfway, is load-failed', async (t) => {
  const start = readFileSync(`${root}dist/relaxed.wasm`).subarray(0, 5000);
  const answers = [
    () => true,
    (response) => response.writeHead(200, { 'Content-Type': 'application/wasm' }).write(start),
  ];
  for (const answer of answers) {
    const intercept = (path, response) => path.endsWith('.wasm') && (answer(response), true);
    const page = await openPage(t, `${await serve(t, root, { intercept })}/blank`);
    await page.evaluate(() => {
      const wait = setTimeout;
      globalThis.setTimeout = (action, ms) => wait(action, ms / 200);
    });
    const { error } = await page.evaluate(convolve, '/dist/index.js');
    assert.match(error, /^load-failed: .*relaxed\.wasm: it did not arrive in 120 seconds/);
  }
});

for (const [fault, answer, reason] of [
  ['is missing', (response) => response.writeHead(404).end(), /script is missing/],
  ['never comes', () => true, /no answer in 10 seconds/],
]) {
  test(`a worker whose script ${fault} leaves one thread`, async (t) => {
    const { note, ...outcome } = await (await withFault(t, 'thread.js', answer))();
    assert.deepEqual(outcome, { ...WORKING, threads: 1 });
    assert.match(note, reason);
  });
}
