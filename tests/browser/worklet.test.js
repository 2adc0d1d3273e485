// An AudioWorklet has no URL, fetch, timers, TextDecoder, TextEncoder or performance.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { root } from '../js/support/process.js';
import { openPage } from './support/chromium.js';
import { ISOLATED, serve } from './support/server.js';
import { renderInWorklet, RENDERED } from './support/worklet.js';

for (const [form, headers] of [
  ['bytes', {}],
  ['a module', {}],
  ['a module', ISOLATED],
]) {
  const page = headers === ISOLATED ? 'an isolated page' : 'an ordinary page';
  test(`a stream filters sound in an AudioWorklet, from ${form} on ${page}`, async (t) => {
    const page = await openPage(t, `${await serve(t, root, { headers })}/blank`);
    assert.deepEqual(await page.evaluate(renderInWorklet, form === 'a module'), RENDERED);
  });
}
