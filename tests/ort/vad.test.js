// @ricky0123/vad-web, unchanged, in Chromium: on ONNX Runtime Web, and through an alias on convkit.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import * as vite from 'vite';
import { openPage } from '../browser/support/chromium.js';
import { ISOLATED, serve } from '../browser/support/server.js';
import { root, temporaryFolder } from '../js/support/process.js';

const speech = join(temporaryFolder(), 'speech.wav');
execFileSync('espeak-ng', ['-w', speech, 'The detector should hear this sentence.']);

async function openBundle(t, name, alias) {
  await vite.build({
    root: import.meta.dirname,
    base: './',
    logLevel: 'error',
    resolve: { alias },
    build: {
      outDir: join(root, 'out/vad', name),
      emptyOutDir: true,
      minify: false,
      rollupOptions: {
        input: join(import.meta.dirname, 'support/vad-page.js'),
        output: { entryFileNames: 'page.js' },
      },
    },
  });
  const intercept = (path, response) =>
    path === '/speech.wav' && response.end(readFileSync(speech));
  const page = await openPage(t, `${await serve(t, root, { headers: ISOLATED, intercept })}/blank`);
  await page.evaluate(async (url) => void (await import(url)), `/out/vad/${name}/page.js`);
  return page;
}

test('vad-web finds the same speech as on ONNX Runtime Web', async (t) => {
  const alias = [
    { find: /^onnxruntime-(web|common)(\/.*)?$/, replacement: join(root, 'dist/ort.js') },
  ];
  const theirs = await (await openBundle(t, 'ort', [])).evaluate(() => globalThis.detect());
  const page = await openBundle(t, 'convkit', alias);
  const ours = await page.evaluate(() => globalThis.detect());

  assert.equal(ours.engine, 'convkit');
  assert.match(theirs.engine, /^1\./);
  assert.equal(ours.segments.length, 2);
  assert.deepEqual(ours.segments, theirs.segments);
  for (const model of ['v5', 'v6']) {
    assert.equal(ours[model].length, theirs[model].length);
    assert.ok(Math.max(...ours[model]) > 0.9 && Math.min(...ours[model]) < 0.1);
    const error = Math.max(...ours[model].map((value, i) => Math.abs(value - theirs[model][i])));
    t.diagnostic(`${model}: ${ours[model].length} probabilities differ by at most ${error}`);
    assert.ok(error < 1e-4);
  }
  assert.ok((await page.evaluate(() => globalThis.listen())) > 1);
});
