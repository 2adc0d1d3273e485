import assert from 'node:assert/strict';
import { test } from 'node:test';
import { testNetworks } from '../js/support/network-folders.js';
import { onnx } from '../js/support/onnx.js';
import { root } from '../js/support/process.js';
import { openPage } from './support/chromium.js';
import { ISOLATED, serve } from './support/server.js';

test('a page loads a model and its external data from a relative URL', async (t) => {
  const files = {
    '/models/net.onnx': onnx({
      outputs: { w: [2] },
      weights: { w: { shape: [2], location: 'a b.bin' } },
    }),
    '/models/a%20b.bin': new Uint8Array(Float32Array.of(1, 2).buffer),
    '/models/page.onnx': '<!doctype html>',
  };
  const intercept = (path, response) => Object.hasOwn(files, path) && response.end(files[path]);
  const page = await openPage(t, `${await serve(t, root, { intercept })}/blank`);
  const outcomes = await page.evaluate(async () => {
    const ck = await import('/dist/index.js');
    await ck.init();
    const run = (url) =>
      ck.loadModel(url).then(
        (model) => [...model.run({}).w.data()],
        ({ code }) => code,
      );
    return Promise.all(['models/net.onnx?v=1', 'models/page.onnx', 'models/absent.onnx'].map(run));
  });
  assert.deepEqual(outcomes, [[1, 2], 'bad-model', 'load-failed']);
});

test('networks match their recorded results', async (t) => {
  const page = await openPage(t, `${await serve(t, root, { headers: ISOLATED })}/blank`);
  const check = async ([folder, file]) => {
    const ck = await import('/dist/index.js');
    const { checkNetwork } = await import('/tests/js/support/networks.js');
    await ck.init();
    const read = async (url) => new Uint8Array(await (await fetch(url)).arrayBuffer());
    return checkNetwork(ck, read, folder, file);
  };
  await testNetworks(t, async (folder) => {
    const origin = await serve(t, folder, { headers: { 'Access-Control-Allow-Origin': '*' } });
    return (name, file) => page.evaluate(check, [`${origin}/${name}/`, file]);
  });
});
