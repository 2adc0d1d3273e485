import assert from 'node:assert/strict';
import { test } from 'node:test';
import { root } from '../js/support/process.js';
import { doubler } from '../js/support/worker.js';
import { openPage } from './support/chromium.js';
import { ISOLATED, serve } from './support/server.js';

for (const [kind, headers] of [
  ['an isolated', ISOLATED],
  ['an ordinary', {}],
]) {
  test(`on ${kind} page, aborting drops a waiting run and stops a running one`, async (t) => {
    const page = await openPage(t, `${await serve(t, root, { headers })}/blank`);
    const outcome = await page.evaluate(async () => {
      const { spawnModel } = await import('/dist/worker.js');
      const { abortScenario } = await import('/tests/js/support/worker.js');
      return abortScenario(spawnModel);
    });
    assert.deepEqual(outcome, { codes: ['aborted', 'aborted', 'aborted'], next: [2] });
  });
}

async function runRelativeModel() {
  const { spawnModel } = await import('/dist/worker.js');
  try {
    const model = await spawnModel('model.onnx');
    return (await model.run({ x: { data: [21], shape: [1, 1, 1] } })).y.data[0];
  } catch (error) {
    return `${error.code}: ${error.message}`;
  }
}

test("a relative URL is the page's, not the worker's", async (t) => {
  const intercept = (path, response) => path === '/model.onnx' && response.end(doubler());
  const page = await openPage(t, `${await serve(t, root, { intercept })}/blank`);
  assert.equal(await page.evaluate(runRelativeModel), 42);
});

test('a page that forbids workers gets load-failed', async (t) => {
  const headers = { 'Content-Security-Policy': "worker-src 'none'" };
  const page = await openPage(t, `${await serve(t, root, { headers })}/blank`);
  assert.match(await page.evaluate(runRelativeModel), /^load-failed: spawnModel: .*forbids/);
});
